"""A tiny DINOv2 with random weights, and where a record points."""

import torch
import transformers as hf


def tiny_dino(folder):
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    with torch.random.fork_rng(), torch.no_grad():
        torch.manual_seed(0)
        model = hf.Dinov2Model(hf.Dinov2Config(image_size=10, patch_size=2, **sizes))
        for weight in model.parameters():
            weight.normal_(std=0.3)
    model.save_pretrained(folder)
    return folder


def pointer_during(record, word):
    """The points of a record while a word is said."""
    [said] = [each for each in record["timed_caption"] if each["utterance"].strip(",.") == word]
    points = (point for stroke in record["traces"] for point in stroke)
    return [(p["x"], p["y"]) for p in points if said["start_time"] <= p["t"] <= said["end_time"]]


def all_inside(points, box):
    x1, y1, x2, y2 = box
    return len(points) > 5 and all(x1 < x < x2 and y1 < y < y2 for x, y in points)
