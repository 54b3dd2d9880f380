"""Which files a store reads, and how: moved stores, remembered flags, and shards of version 1."""

import shutil
from pathlib import Path

import made
import pytest
from made import as_json, rebuilt, stage, written

from tracecap.pipeline.readers.annotations import narratives as reader
from tracecap.pipeline.stages import narratives, sentences
from tracecap.store.reader import Store
from tracecap.store.tables import read_rows

STORE = Path("store")


def captions():
    return [row["caption"] for path in Store(STORE).paths("narratives") for row in read_rows(path)]


def stale():
    return {each["stale"] for each in as_json("status")["stages"]}


@pytest.mark.parametrize("pattern", ["captions.csv", "*.csv"])
@pytest.mark.parametrize("original", ["kept", "gone"])
def test_a_store_in_another_project_leaves_its_files_alone(
    tmp_path, monkeypatch, pattern, original
):
    for project, text in (("first", "A dog."), ("other", "A stranger.")):
        Path(project).mkdir()
        Path(project, "captions.csv").write_text(f"image,caption\n1,{text}\n")
    Path("other/more.csv").write_text("image,caption\n2,Another stranger.\n")
    monkeypatch.chdir("first")
    stage("build-supervision", f"--annotations=train={pattern}")
    shutil.copytree(STORE, tmp_path / "other/store")
    monkeypatch.chdir(tmp_path / "other")
    if original == "gone":
        shutil.rmtree(tmp_path / "first")
    # Another command publishes the moved store first.
    stage("import-features", made.write_features(Path("features.tsv"), [1, 2]))
    assert "other/captions.csv is not the file that the store" in stage("build-supervision")
    stage("build-supervision")
    assert captions() == ["A dog."]
    stage("build-supervision", "--annotations=train=captions.csv")
    assert captions() == ["A stranger."]


def test_a_files_encoding_is_remembered_until_it_is_saved_as_unicode():
    Path("a.csv").write_bytes("image,caption\n1,Café à côté\n".encode("mac_roman"))
    stage("build-supervision", "--annotations=train=a.csv", "--encoding=macintosh")
    assert "Nothing to do" in stage("build-supervision")
    assert "Nothing to do" in stage("build-supervision", "--annotations=train=a.csv")
    assert (captions(), stale()) == (["Café à côté"], {None})
    Path("a.csv").write_bytes("image,caption\n1,Un été\n".encode())
    stage("build-supervision")
    assert captions() == ["Un été"]


@pytest.mark.parametrize(
    ("caption", "spoken", "again"),
    [
        ("A dog. A cat.", "A dog. A cat.", set()),
        ("Mrs. Hale waits.", "Mrs. Hale waits.", {"sentences", "windows"}),
        ("A fox.", "A box.", {"narratives", "alignment", "sentences", "windows"}),
    ],
)
def test_shards_of_version_1_stay_unless_they_are_wrong(monkeypatch, caption, spoken, again):
    timed = [
        {"utterance": word, "start_time": at, "end_time": at + 1}
        for at, word in enumerate(spoken.split())
    ]
    record = made.narrative(0) | {"caption": caption, "timed_caption": timed}
    made.write_lines(Path("a.jsonl"), [record])
    with monkeypatch.context() as version_1:
        for module in (narratives, sentences):
            version_1.setattr(module, "VERSION", 1)
        version_1.setattr(reader, "agrees", lambda *_: True)
        version_1.setattr(
            sentences,
            "sentence_ends",
            lambda words: [n for n, w in enumerate(words, 1) if w == "."],
        )
        stage("build-supervision", "--annotations=train=a.jsonl")
    before = written(STORE)
    assert (stale() == {None}) == (not again)
    assert ("earlier version" in stage("build-supervision")) == bool(again)
    assert rebuilt(STORE, before).keys() - {"catalog", "vocabulary"} == again
    assert stale() == {None}


def test_captions_are_numbered_around_the_annotators_that_are_given():
    records = [{"image_id": 1, "caption": "A dog."}] * 4 + [made.narrative(1, annotator=2)]
    stage("build-supervision", f"--annotations=train={made.write_lines(Path('a.jsonl'), records)}")
    assert Store(STORE).catalog()["annotator_id"].to_pylist() == [0, 1, 3, 4, 2]
