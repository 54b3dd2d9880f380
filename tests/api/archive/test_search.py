import errno
import json
import os
import shutil
import tarfile
from pathlib import Path

import pytest
from made import as_json, tracecap
from PIL import Image
from released import indexed
from searching import photographs, tiny_siglip

from tracecap import Index, TracecapError, search
from tracecap.collection.catalogue import Catalogue
from tracecap.pipeline.search import indexing, shards

RELEASED = sorted(Path(indexed.__file__).parent.glob("index-*.tar.xz"))


@pytest.fixture
def photos(tiny_search):
    return photographs(Path("photos"), 5)


def scores(index, query="a barn"):
    return {each["image"]: each["score"] for each in index.search(query, 1000)}


def stored():
    (folder,) = Path("index").iterdir()
    return sorted(Path(os.fsdecode(row.path)).name for row in shards.Shards(folder).rows())


def test_the_command_answers_each_query_and_leaves_the_folder_alone(photos):
    answers = as_json("search", "a barn", "two pigs", "--images=photos", "--top=3")
    assert [each["query"] for each in answers] == ["a barn", "two pigs"]
    assert answers == search(["a barn", "two pigs"], "photos", top=3)
    everything = sorted(scores(Index("photos")).items(), key=lambda pair: -pair[1])
    assert answers[0]["results"] == [{"image": i, "score": s} for i, s in everything[:3]]
    assert tracecap("search", "a barn", "--images=photos").stdout.split()[1] == everything[0][0]
    assert sorted(Path("photos").iterdir()) == photos


def test_only_new_or_changed_photographs_are_read(photos, monkeypatch):
    before, was = scores(Index("photos", index="index")), photos[0].stat()
    photographs(Path("photos"), 1, first=9)
    photographs(Path("other"), 1, first=7)[0].replace(photos[0])
    os.utime(photos[0], ns=(was.st_atime_ns, was.st_mtime_ns))
    photos[1].unlink()
    photos[2].rename("photos/moved.png")
    photos[3].touch()

    index = Index("photos", index="index")
    assert index.encoded == 2
    assert scores(index) == scores(Index("photos", index="fresh"))
    assert scores(index)["photos/0.png"] != before["photos/0.png"]
    assert stored() == ["0.png", "3.png", "4.png", "9.png", "moved.png"]
    monkeypatch.setattr(indexing, "file_digest", None)  # no photograph is even opened
    assert scores(Index("photos", index="index")) == scores(index)


def test_a_folder_is_known_by_any_name_and_keeps_its_rows_while_others_are_searched(photos):
    photographs(Path("photos/album"), 2, first=5)
    Path("link").symlink_to("photos")
    assert Index("photos/album").encoded == 2
    assert Index("link").encoded == 5
    assert len(Index(["photos/album", "link/album"]).photographs) == 2
    assert Index(Path("photos").absolute()).encoded == 0


def test_another_model_has_an_index_of_its_own(photos):
    Index("photos")
    assert Index("photos", encoder=tiny_siglip(Path("other"), seed=1)).encoded == 5
    assert Index("photos").encoded == 0


def test_bad_photographs_are_named_and_odd_ones_are_found(photos):
    photos[0].write_bytes(photos[0].read_bytes()[:60])
    Path("photos/gone.png").symlink_to("nowhere")
    Image.new("L", (1, 900)).save(odd := os.fsdecode(b"photos/caf\xe9.png"))
    result = tracecap("search", "a barn", "--images=photos", "--json")
    found = {each["image"] for each in json.loads(result.stdout)[0]["results"]}
    assert found == {odd, *map(str, photos[1:])}
    assert "Skipped photos/0.png" in result.stderr
    assert Index("photos").skipped.keys() == {"photos/0.png", "photos/gone.png"}


@pytest.mark.parametrize("stop", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space")])
def test_it_goes_on_from_where_it_was_stopped(photos, monkeypatch, stop):
    write, written = shards.pa.ipc.new_file, []

    def twice(file, schema):
        writer = write(file, schema)
        written.append(file)
        if len(written) == 3:
            raise stop
        return writer

    monkeypatch.setattr(indexing, "_SHARD", 2)
    monkeypatch.setattr(shards.pa.ipc, "new_file", twice)
    with pytest.raises((KeyboardInterrupt, TracecapError)):
        Index("photos")
    told = []
    index = Index("photos", progress=lambda *counts: told.append(counts))
    assert (index.encoded, told) == (1, [(4, 5), (5, 5)])
    assert scores(index) == scores(Index("photos", index="unbroken"))


def test_small_shards_are_merged_and_a_damaged_one_is_made_again(tiny_search, monkeypatch):
    monkeypatch.setattr(indexing, "_SHARD", 1)
    photographs(Path("photos"), 18)
    before = scores(Index("photos", index="index"))
    (shard,) = Path("index").glob("*/*.arrow")
    assert Index("photos", index="index").encoded == 0
    os.truncate(shard, 1000)
    index = Index("photos", index="index")
    assert (index.encoded, scores(index)) == (18, before)


def test_a_worker_gives_the_same_vectors(photos):
    assert scores(Index("photos", workers=1)) == scores(Index("photos", index="here", workers=0))


def test_a_catalogues_words_find_a_name_even_as_it_is_edited(photos):
    rows = [f"{path},A barn,Lee" for path in photos[:4]] + ["photos/lost.png,Mill at Taos,Vachon"]
    Path("c.csv").write_text("\n".join(["image,caption,Photographer", *rows, ""]))
    alone = as_json("search", "vachon", "--catalogue=c.csv")[0]["results"]
    assert [each["image"] for each in alone][:1] == ["photos/lost.png"]
    assert len(alone) == 5

    index, catalogue = Index("photos", catalogue="c.csv"), Catalogue(Path("c.csv"))
    assert scores(index, "Nyssa") == scores(Index("photos"), "Nyssa")
    last = [name for name in scores(index, "Nyssa") if name != "photos/4.png"][-1]
    with catalogue.editing() as edit:
        edit.put(last, caption="The camp at Nyssa")
    assert index.search("Nyssa")[0]["image"] == last
    entries = catalogue.entries()
    assert entries[index.matches("Nyssa", entries)[0]].image == last


@pytest.mark.parametrize(
    ("arguments", "code", "said"),
    [
        (["barn"], 2, "--images"),
        ([" ", "--images=photos"], 1, "empty"),
        (["barn", "--images=nowhere"], 1, "nowhere does not exist"),
        (["barn", "--images=photos", "--index=c.csv"], 1, "Cannot keep the index"),
        (["barn", "--images=photos", "--catalogue=c.csv"], 1, "No row of c.csv"),
        (["barn", "--images=bad.png"], 1, "None of the photographs"),
    ],
)
def test_a_slip_is_named(photos, arguments, code, said):
    Path("c.csv").write_text("image,caption\nelsewhere.png,A barn\n")
    Path("bad.png").touch()
    assert said in tracecap("search", *arguments, code=code).stderr


@pytest.mark.parametrize("archive", RELEASED, ids=lambda path: path.name)
def test_a_released_index_is_used_as_it_is(archive):
    assert f"index-{indexing.FORMAT}.tar.xz" in [path.name for path in RELEASED]
    with tarfile.open(archive) as tar:
        tar.extractall(filter="data")
    then = {each["image"]: each["score"] for each in json.loads(Path("results.json").read_text())}
    index = indexed.opened()
    assert index.encoded == 0
    assert scores(index, indexed.QUERY) == pytest.approx(then, abs=0.3)  # processors round apart
    shutil.rmtree("index")
    assert scores(indexed.opened(), indexed.QUERY) == pytest.approx(then, abs=0.3)
