"""Browsing a store, and replaying its narratives."""

import io
import shutil
from pathlib import Path

import made
import numpy as np
import pytest
from PIL import Image
from studio_client import ask, record, refusal
from studios import MARKUP, jpeg


def test_a_moved_project_finds_its_photographs(connect, pictured, tmp_path):
    for name in ("store", "images"):
        shutil.copytree(pictured / name, tmp_path / name)
    (tmp_path / "images" / "000000000001.jpg").write_bytes(jpeg(0, (2400, 600)))
    client = connect(pictured / "traced", tmp_path / "store")
    shown = (client.get(f"api/picture?picture=store:1&thumbnail={n}").content for n in (0, 1))
    assert [Image.open(io.BytesIO(each)).size for each in shown] == [(1600, 400), (240, 60)]


def test_paging_and_searching(imported):
    def ids(**query):
        return [each["id"] for each in imported.get("api/images", params=query).json()["images"]]

    paged = [image for start in range(0, 84, 12) for image in ids(start=start)]
    assert sorted(map(int, paged)) == list(range(70))
    assert paged[:10] == ids(split="val") == [str(n) for n in range(60, 70)]
    assert ids(search="7") == ["7", "67", "17", "27", "37", "47", "57"]
    assert ids(search="COCO_val2014_000000000042.jpg") == ["42"]
    assert ids(search=".*") == ids(start=10**30) == []
    assert "start" in refusal(imported.get("api/images?start=-1"), 400)


def test_a_replay_shows_what_inspect_does(imported, built):
    shown = imported.get("api/narrative?image=5&annotator=1").json()
    stored = made.as_json("inspect", "--store", built, "--image-id=5", "--annotator-id=1")
    assert (shown["annotator"], shown["annotators"]) == (1, [0, 1])
    assert shown["t"] == [round(1000 * each["t"]) for each in made.narrative(5, 1)["traces"][0]]
    assert shown["windowSentences"] == stored["window_sentence"]
    assert np.allclose(shown["windows"], np.array(stored["windows"])[:, :4])
    assert [w["weights"] for w in shown["words"]] == [u["scores"] for u in stored["utterances"]]
    assert "only by 0, 1" in refusal(imported.get("api/narrative?image=5&annotator=9"), 400)


def test_a_replay_of_gradcam_targets(photos):
    shown = photos.get("api/narrative", params={"image": MARKUP}).json()
    targets = {word["text"]: sum(word["weights"]) for word in shown["words"] if word["weights"]}
    assert (shown["source"], targets) == ("gradcam", {" cat.": pytest.approx(1, abs=0.01)})


def test_a_store_of_other_features_can_be_browsed_but_not_captioned(connect, steered, pictured):
    client = connect(steered, pictured / "store")
    assert client.get("api/narrative?image=1").json()["words"]
    assert "was trained on the features imported-8" in refusal(ask(client, "store:1"), 400)


def test_a_store_without_narratives(connect, steered, corpus):
    made.stage("import-features", corpus / "features.tsv", "--store", "bare")
    client = connect(steered, Path("bare"))
    assert record(client, "store:3")["caption"] == made.narrative(3, 1)["caption"]
    assert "no narrative" in refusal(client.get("api/narrative?image=3"), 404)
