"""What the recording page saves, and what a store makes of it. The models are stood in for."""

import json
import shutil
import tarfile
from pathlib import Path
from unittest import mock

import grids
import made
import pytest
from studio_client import client_of, refusal
from studios import jpeg, recording_app
from voices import Ears, beep, encoded, onsets, scene

from tracecap import StoreDataset, TracecapError
from tracecap.pipeline.speech.sound import read_sound
from tracecap.store.reader import Store

FILE = Path("told/narratives.jsonl")
WAV = encoded(scene(2, {0.3: beep(), 1.3: beep()}), rate=44_100)
TRACES = [[{"x": n / 40, "y": 0.5, "t": n / 20} for n in range(40)]]


@pytest.fixture(autouse=True)
def photographs(in_an_empty_folder):
    add("a.jpg", "b.jpg", "c.jpg")


def add(*names):
    for name in names:
        (path := Path("photos", name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(jpeg([*name.encode()]))


@pytest.fixture
def start(serve):
    def client(folder="photos", ears=None):
        return client_of(serve(recording_app(folder, FILE, ears or Ears())) + "api/recording/")

    return client


def save(client, name, caption="Red barn.", sound=WAV, traces=TRACES, **more):
    take = sound and client.post("take", content=sound).raise_for_status().json()["take"]
    draft = {"name": name, "caption": caption, "take": take, "traces": traces}
    return client.post("narrative", json=draft | more)


def saved():
    return [*map(json.loads, FILE.read_text().splitlines())]


def test_a_record_has_its_voice_its_trace_and_the_times_of_the_corrected_words(start):
    assert save(start(), "b.jpg", "Red\n barn.").json()["next"] == "c.jpg"
    [record] = saved()
    assert (record["image_id"], record["caption"], record["traces"]) == ("b", "Red barn.", TRACES)
    starts = [word["start_time"] for word in record["timed_caption"]]
    voice = read_sound(FILE.parent / record["voice_recording"])
    assert [*starts, *onsets(voice)] == pytest.approx([0.3, 1.3] * 2, abs=0.003)


def test_a_new_studio_goes_on_after_the_last_and_comes_back_for_the_rest(start):
    save(start(), "b.jpg")
    Path("photos").rename("moved")
    client = start("moved")
    assert client.get("folder").json()["next"] == "c.jpg"
    assert save(client, "c.jpg").json()["next"] == "a.jpg"
    assert save(client, "a.jpg").json()["next"] is None


def test_a_saved_narrative_is_replaced_only_by_someone_who_has_seen_it(start):
    client = start()
    save(client, "a.jpg")
    assert save(client, "a.jpg").is_success  # the same again, after an answer was lost
    assert "meanwhile" in refusal(save(start(), "a.jpg", "Old barn."), 409)
    version = client.get("narrative?name=a.jpg").json()["version"]
    voice = client.get("voice?name=a.jpg").content
    assert save(client, "a.jpg", "Old barn.", voice, replaces=version).is_success
    assert [record["caption"] for record in saved()] == ["Old barn."]
    assert len([*FILE.parent.glob("voice/*")]) == 1


def test_mending_the_words_keeps_the_times_though_the_voice_is_away(start):
    save(client := start(), "a.jpg")
    [before], version = saved(), client.get("narrative?name=a.jpg").json()["version"]
    save(client, "a.jpg", "Old barn.", None, replaces=version)
    assert saved() == [before | {"caption": "Old barn."}]


def test_other_lines_keep_their_bytes(start):
    FILE.parent.mkdir()
    FILE.write_bytes(theirs := b'\xef\xbb\xbf{"image_id": "a", "caption": "Hers."}\r\n\n{"cut')
    save(start(), "a.jpg")
    assert FILE.read_bytes().startswith(theirs + b"\n")
    assert json.loads(FILE.read_bytes().splitlines()[-1])["annotator_id"] == 1


def test_a_file_of_something_else_is_refused(start):
    FILE.parent.mkdir()
    FILE.write_text("file,title\na.jpg,A barn\n")
    with pytest.raises(TracecapError, match="not plain JSON Lines"):
        start()


def test_the_voice_is_saved_even_if_the_models_do_not_load(start):
    ears = mock.Mock(listen=mock.Mock(side_effect=TracecapError("No network.")))
    assert "No network." in save(start(ears=ears), "a.jpg").json()["note"]
    [record] = saved()
    assert not record["timed_caption"] and (FILE.parent / record["voice_recording"]).is_file()


def test_bad_requests_save_nothing(start):
    client = start()
    assert "no photograph" in refusal(save(client, "../photos/a.jpg"), 404)
    assert "no words" in refusal(save(client, "a.jpg", " "), 400)
    assert "no longer" in refusal(save(client, "a.jpg", take="forgotten"), 410)
    assert "pixels" in refusal(save(client, "a.jpg", traces=[[{"x": 300, "y": 9, "t": 0}]]), 400)
    assert "damaged" in refusal(client.post("take", content=b"RIFF and no more"), 400)
    assert "no narrative" in refusal(client.post("narrative", content=b"[]"), 400)
    assert not FILE.exists() and not (FILE.parent / "voice").exists()


def test_a_record_cannot_have_another_file_served(start):
    save(client := start(), "a.jpg")
    made.write_lines(FILE, [saved()[0] | {"voice_recording": "../photos/b.jpg"}])
    assert "no recording" in refusal(client.get("voice?name=a.jpg"), 404)


def test_spoken_and_typed_narratives_train_though_two_albums_share_a_name(start, tmp_path):
    add("2019/IMG_1.jpg", "1.0.jpg")
    first = [("a.jpg", "Only typed.", None, []), ("b.jpg", "Typed and pointed.", None)]
    for arguments in (*first, ("2019/IMG_1.jpg", "In Rome."), ("1.0.jpg", "Odd name.")):
        save(start(), *arguments).raise_for_status()
    add("2020/IMG_1.jpg", "2021/IMG_1.jpg")
    client = start()
    save(client, "2020/IMG_1.jpg", "In Oslo."), save(client, "2021/IMG_1.jpg", "In Lima.")

    weights = f"--weights={grids.write_resnet(tmp_path / 'resnet')}"
    made.stage(
        "extract-features", "--images=told/narratives-photographs", "--detector=grid", weights
    )
    made.stage("build-supervision", f"--annotations=train={FILE}", "--max-bad=0")
    store = Store(Path("store"))
    sources = {row["image_id"]: row["source"] for row in store.index(store.features()).to_pylist()}
    items = {item["caption"]: item for item in StoreDataset("store", "train")}
    albums = {c: Path(sources[item["image_id"]]).resolve().parent.name for c, item in items.items()}
    assert [albums[f"In {city}."] for city in ("Rome", "Oslo", "Lima")] == ["2019", "2020", "2021"]
    assert len(items) == 6 and items["In Oslo."]["target_mask"].any()
    assert len(items["Typed and pointed."]["windows"])
    settings = ["--set=data.holdout=0", "--set=data.min_count=1", "--set=model.clock=true"]
    made.tracecap("train", *made.TINY, "--steps=2", *settings)


def test_narratives_that_were_only_typed_are_read_by_their_ids(start):
    add("2019/IMG_1.jpg", "2020/IMG_1.jpg")
    client = start()
    for year in (2019, 2020):
        save(client, f"{year}/IMG_1.jpg", f"A barn in {year}.", None, []).raise_for_status()
    made.stage("build-supervision", f"--annotations=train={FILE}", "--max-bad=0")
    assert "2020" in made.tracecap("inspect", "--image-id=2020-IMG_1").stdout.partition("barn")[2]


def test_a_released_project_opens_and_goes_on(start):
    shutil.rmtree("photos")
    with tarfile.open(Path(__file__).parents[2] / "released/recorded-1.tar.xz") as tar:
        tar.extractall(filter="data")
    client = start()
    assert client.get("folder").json()["next"] == "b.jpg"
    assert client.get("narrative?name=a.jpg").json()["caption"] == "Red barn."
    assert len(onsets(read_sound(client.get("voice?name=a.jpg").content))) == 2
