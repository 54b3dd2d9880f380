"""A tiny SigLIP and a tiny DETR with random weights, for search and keywords."""

import numpy as np
import torch
import transformers as hf
from PIL import Image
from tokenizers import Tokenizer, models, pre_tokenizers

_SIZES = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2}
_SIZES |= {"num_attention_heads": 2}


@torch.no_grad()
def _random(kind, config, seed):
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        model = kind(config)
        for name, weight in model.named_parameters():
            if weight.ndim > 1:
                weight.normal_(std=weight[0].numel() ** -0.5)
            else:
                weight.normal_(float("norm" in name and name.endswith("weight")), 0.1)
    return model


def tiny_siglip(folder, seed=0):
    letters = ["<pad>", *sorted(pre_tokenizers.ByteLevel.alphabet())]
    core = Tokenizer(models.Unigram([(letter, -1.0) for letter in letters]))
    core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    hf.PreTrainedTokenizerFast(tokenizer_object=core, pad_token="<pad>").save_pretrained(folder)
    text = {"vocab_size": len(letters), "max_position_embeddings": 32, "pad_token_id": 0}
    config = hf.SiglipConfig(
        text_config=_SIZES | text | {"bos_token_id": None, "eos_token_id": None},
        vision_config=_SIZES | {"image_size": 32, "patch_size": 8},
    )
    model = _random(hf.SiglipModel, config, seed)
    model.logit_scale.data.fill_(3)
    model.save_pretrained(folder)
    return folder


def tiny_detr(folder):
    """It sees a dog all over any picture."""
    stages = {"hidden_sizes": [8] * 4, "depths": [1] * 4, "out_features": ["stage4"]}
    sizes = {
        f"{half}_{name}": size
        for half in ("encoder", "decoder")
        for name, size in {"layers": 1, "attention_heads": 2, "ffn_dim": 16}.items()
    }
    config = hf.DetrConfig(
        backbone_config=hf.ResNetConfig(embedding_size=8, **stages),
        d_model=16,
        num_queries=4,
        id2label={0: "person", 1: "dog", 2: "car"},
        **sizes,
    )
    model = _random(hf.DetrForObjectDetection, config, seed=0)
    model.class_labels_classifier.bias.data[1] = 30
    model.bbox_predictor.layers[-1].bias.data[2:] = 30
    model.save_pretrained(folder)
    return folder


def photographs(folder, count, first=0):
    """Each of its own coloured squares."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{number}.png" for number in range(first, first + count)]
    for number, path in enumerate(paths, first):
        squares = np.random.default_rng(number).integers(0, 256, (3, 4, 3), np.uint8)
        Image.fromarray(squares).resize((48, 36), Image.Resampling.NEAREST).save(path)
    return paths
