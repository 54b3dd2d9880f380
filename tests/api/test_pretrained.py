"""A pretrained model through `caption` and `load`: tiny random ones, with no store and no run."""

import csv
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import made
import numpy as np
import pytest
from PIL import Image, ImageOps
from vlms import loops, tiny_llava

import tracecap
from tracecap import Regions, TracecapError
from tracecap.vlm import published
from tracecap.vlm.decoder import Decoder
from tracecap.vlm.encoder import Encoder

A, B, C = [0.05, 0.1, 0.35, 0.5], [0.6, 0.1, 0.95, 0.45], [0.3, 0.65, 0.7, 0.95]


@pytest.fixture(scope="module")
def captioner(tiny_vlm):
    return tracecap.load(model=tiny_vlm)


@pytest.fixture(scope="module")
def llava(tmp_path_factory):
    return tiny_llava(tmp_path_factory.mktemp("llava"))


@pytest.fixture
def photos():
    return sorted(made.write_photographs(Path("photos"), range(5)).iterdir())


def counted(monkeypatch, owner, name):
    """The first argument of each call."""
    calls, real = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda self, x, *rest: calls.append(x) or real(self, x, *rest))
    return calls


def test_each_circled_thing_gets_its_boxs_sentence_in_order_and_once(captioner, photos):
    caption = captioner.caption(photos[0], loops(B, A, B, C))
    assert caption.sentences == captioner.caption(photos[0], boxes=[B, A, C]).sentences
    assert [list(each.box) for each in caption.stretches] == [B, A, C]
    assert [each.start for each in caption.stretches] == [0, 2, 6]
    assert caption.point_sentences.reshape(4, -1)[:, 20].tolist() == [0, 1, 0, 2]
    assert all(word.window < len(captioner.windows(loops(B, A, B, C))) for word in caption.words)
    assert captioner.caption(photos[0], loops(B, A, B, C, seconds=0.3)).text == caption.text
    assert len({captioner.caption(photos[0], boxes=[box]).text for box in (A, B, C)}) == 3


def test_a_photograph_is_encoded_once_and_a_new_stroke_costs_one_sentence(
    captioner, photos, monkeypatch
):
    regions = captioner.regions(photos[0])
    encoded = counted(monkeypatch, Encoder, "first_half")
    prompts = counted(monkeypatch, Decoder, "prefill")
    captioner.caption(regions, loops(A, B))
    growing = list(captioner.stream(regions, loops(A, B, C)))
    assert (encoded, [*map(len, prompts)]) == ([], [2, 1])
    assert [len(each.sentences) for each in growing] == [1, 2, 3]
    assert growing[-1] == captioner.caption(photos[0], loops(A, B, C))
    assert len(encoded) == 1


def test_batches_and_threads_agree_with_one_at_a_time(captioner, photos):
    traces = [None, loops(A), loops(B, C), None, []]
    alone = list(map(captioner.caption, photos, traces))
    assert captioner.caption_many(photos, traces) == alone
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(captioner.caption, photos, traces)) == alone
    assert [each.stretches == [None] for each in alone] == [True, False, False, True, True]


def test_a_toned_photograph_is_known_to_have_no_colours(captioner, photos):
    with Image.open(photos[0]) as colour:
        grey = colour.convert("L")
        sepia = ImageOps.colorize(grey, "#1e1408", "#fff0d8", "#96785a")
        spotted = grey.convert("RGB")
        spotted.paste("red", (10, 10, 25, 25))
        found = [captioner.regions(each).monochrome for each in (colour, grey, sepia, spotted)]
    assert found == [False, True, True, False]


def test_a_blank_scan_is_called_blank(captioner):
    assert captioner.caption(Image.new("RGB", (600, 400), "#f4ecd8")).text == "A blank picture."


def test_with_no_run_the_default_model_is_used_and_named(tiny_vlm, captioner, photos, monkeypatch):
    monkeypatch.setattr(published, "DEFAULT", str(tiny_vlm))
    result = made.tracecap("caption", photos[0])
    assert result.stdout == f"{captioner.caption(photos[0]).text}\n"
    assert f"default model is used: {tiny_vlm}" in result.stderr
    assert "not a run" in made.tracecap("caption", photos[0], "--run", "run", code=1).stderr
    Path("run").write_text("#!/bin/sh")
    assert made.tracecap("caption", photos[0]).stdout == result.stdout
    Path("run").unlink()
    Path("run").mkdir()
    assert "--model" in made.tracecap("caption", photos[0], code=1).stderr


def test_a_flag_wins_over_the_settings(tiny_vlm, captioner, photos):
    Path("tracecap.yaml").write_text(
        "run: gone\nweights: faster.pkl\ntrace: gone.json\nset: {decode.no_repeat_ngram: 3}"
    )
    said = made.tracecap("caption", photos[0], "--model", tiny_vlm, "--box", "0,0,1,1").stdout
    assert said.strip() == captioner.caption(photos[0], boxes=[[0, 0, 1, 1]]).text


def test_json_has_each_sentences_stretch_and_png_draws_it(tiny_vlm, photos):
    Path("trace.json").write_text(json.dumps(loops(A, B)))
    command = ["caption", photos[0], "--model", tiny_vlm]
    [drawn] = made.as_json(*command, "--trace", "trace.json", "--png", "out.png")
    assert drawn["stretches"] == [
        {"start": 0, "end": 1, "box": A},
        {"start": 2, "end": 3, "box": B},
    ]
    with Image.open("out.png") as figure:
        colours = {colour[:3] for _, colour in figure.getcolors(1 << 24)}
    assert {(0, 114, 178), (230, 159, 0)} <= colours
    [given] = made.as_json(*command, "--box", "0.05,0.1,0.35,0.5", "--box", "[.6, .1, .95, .45]")
    assert given["stretches"] == [{"start": None, "end": None, "box": box} for box in (A, B)]
    assert given["sentences"] == drawn["sentences"]
    assert made.as_json(*command)[0]["stretches"] == [None]


def test_a_folder_resumes_past_a_bad_photograph_and_refuses_other_boxes(
    tiny_vlm, captioner, photos
):
    photos[1].write_bytes(b"torn")
    command = ["caption", "photos", "--model", tiny_vlm, "--output", "out.csv"]
    assert made.as_json(*command, code=1)["captioned"] == 4
    made.write_photographs(Path("photos"), [1])
    shutil.copytree(tiny_vlm, "moved")
    done = tracecap.caption_folder(tracecap.load(model="moved"), "photos", "out.csv")
    assert done == {"captioned": 1, "kept": 4, "skipped": {}}
    with Path("out.csv").open(encoding="utf-8-sig") as file:
        rows = {row["image"]: row["caption"] for row in csv.DictReader(file)}
    assert rows == {str(path): captioner.caption(path).text for path in photos}
    assert "boxes" in made.tracecap(*command, "--box", "0,0,1,1", code=1).stderr


@pytest.mark.parametrize("chats", [True, False])
def test_any_other_model_is_shown_crops(llava, chats):
    shutil.copytree(llava, "other", ignore=None if chats else shutil.ignore_patterns("*.jinja"))
    other = tracecap.load(model="other")
    blocks = np.random.default_rng(0).integers(0, 256, (4, 4, 3), np.uint8)
    picture = Image.fromarray(blocks).resize((256, 256), Image.Resampling.NEAREST)
    changed = picture.copy()
    changed.paste("white", (128, 0, 256, 256))
    left, right = [[0, 0, 0.5, 1]], [[0.5, 0, 1, 1]]
    assert other.caption(picture, boxes=left) == other.caption(changed, boxes=left)
    assert other.caption(picture, boxes=right) != other.caption(changed, boxes=right)
    assert len(other.caption(other.regions(picture), loops(A, B)).sentences) == 2


@pytest.mark.parametrize(
    ("flags", "code", "complaint"),
    [
        (["--run", "run"], 2, "--run or --model, and not both"),
        (["--box", "0,0,1,1", "--trace", "t.json"], 2, "--trace or --box, and not both"),
        (["--box", "0,0,1"], 2, "not four numbers"),
        (["--box", "0,0,1,1", "--box", "10,20,300,200"], 1, "Box 2 (10,20,300,200) is not within"),
        (["--box", "nan,0,1,1"], 1, "is not within"),
        (["--box", "0.5,0.1,0.2,0.3"], 1, "is empty"),
        (["--maps", "maps"], 1, "trained from scratch"),
        (["--set", "decode.temperature=1"], 1, "is for trained runs"),
        (["--set", "decode.beam=1000"], 1, "the limit is 16"),
        (["--weights", "photos"], 1, "no config.json"),
    ],
)
def test_a_slip_gets_one_message(tiny_vlm, photos, flags, code, complaint):
    result = made.tracecap("caption", photos[0], "--model", tiny_vlm, *flags, code=code)
    assert complaint in result.stderr


def test_what_a_model_cannot_read_is_refused(captioner, llava, trained, photos):
    for image in (
        Regions(made.CORNERS, np.ones((4, 32))),
        tracecap.load(model=llava).regions(photos[0]),
    ):
        with pytest.raises(TracecapError, match="did not make"):
            captioner.caption(image)
    with pytest.raises(TracecapError, match="not windows"):
        captioner.caption(photos[0], captioner.windows(loops(A)))
    with pytest.raises(TracecapError, match=r"shape \(4,\)"):
        captioner.caption(photos[0], boxes=A)
    with pytest.raises(TracecapError, match="not trained to read boxes"):
        tracecap.load(trained).caption(photos[0], boxes=[A])


@pytest.mark.parametrize(
    ("file", "content", "complaint"),
    [
        ("config.json", '{"model_type": "bert"}', "of the type 'bert'"),
        ("model.safetensors", "cut short", "Cannot load copy"),
        ("tokenizer.json", "{", "Cannot load copy"),
    ],
)
def test_a_wrong_or_damaged_model_is_named(tiny_vlm, file, content, complaint):
    Path(shutil.copytree(tiny_vlm, "copy"), file).write_text(content)
    with pytest.raises(TracecapError, match=complaint):
        tracecap.load(model="copy")


def test_running_out_of_memory_is_one_message(captioner, photos, monkeypatch):
    import torch

    monkeypatch.setattr(Encoder, "first_half", lambda *_: torch.empty(1 << 60, dtype=torch.int8))
    with pytest.raises(TracecapError, match="ran out of memory"):
        captioner.caption(photos[0])


def test_a_trained_runs_sentences_have_stretches_too(trained):
    record = next(r for n in range(60, 70) if (r := made.narrative(n))["caption"].count(".") > 1)
    features = made.features_of(int(record["image_id"]))
    caption = tracecap.load(trained).caption(
        Regions(made.CORNERS[: len(features)], features), record
    )
    assert len(caption.stretches) == len(caption.sentences) > 1
    for number, stretch in enumerate(caption.stretches):  # a sentence takes 1.2 s
        assert stretch.start <= 1.2 * number + 0.6 <= stretch.end
