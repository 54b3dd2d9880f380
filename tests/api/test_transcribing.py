"""What `transcribe` does with files. The models are stood in for."""

import json
from pathlib import Path
from unittest import mock

import made
import pytest
from voices import Ears, beep, encoded, scene

import tracecap
from tracecap.api.narratives.transcribed_file import open_transcribed
from tracecap.pipeline.speech import published, transcriber

IN, OUT = Path("project/in.jsonl"), Path("project/out.jsonl")


@pytest.fixture(autouse=True)
def ears(in_an_empty_folder, monkeypatch):
    ears = Ears()
    monkeypatch.setattr(transcriber, "transcriber", lambda _: ears)
    monkeypatch.setattr(published, "whisper_files", mock.Mock())
    monkeypatch.setattr(published, "letter_files", mock.Mock())
    Path("project/voice").mkdir(parents=True)
    for n in range(3):
        record_beeps(n, n + 1)
    made.write_lines(IN, [*map(record, range(3))])
    return ears


def record_beeps(n, count):
    beeps = scene(count + 1, {time + 0.5: beep() for time in range(count)})
    Path(f"project/voice/{n}.wav").write_bytes(encoded(beeps))


def record(n, **more):
    return {"image_id": str(n), "voice_recording": f"voice/{n}.wav", "mine": {"é": [1.5]}} | more


def run():
    done = tracecap.transcribe(IN, OUT, workers=0)
    return done["transcribed"], done["kept"]


def output():
    return [*map(json.loads, OUT.read_text().splitlines())]


def captions():
    return [each.get("caption") for each in output()]


def test_a_caption_is_written_or_kept_and_so_is_every_other_field():
    made.write_lines(IN, [record(0, caption=None), record(1, caption=" Two  things. ")])
    assert run() == (2, 0)
    word = {"utterance": "beep", "start_time": 0.5, "end_time": 0.75}
    assert output()[0] == record(0, caption="beep", timed_caption=[word])
    assert output()[1]["caption"] == " Two  things. "


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("indent", [None, 2])
def test_an_array_and_other_encodings_are_read(encoding, indent):
    IN.write_text(json.dumps([record(0), record(1)], indent=indent), encoding)
    run()
    assert captions() == ["beep", "beep beep"]


def test_bad_records_are_named_and_kept_and_the_rest_go_on():
    Path("project/voice/0.wav").write_text("damaged")
    Path("project/voice/1.wav").write_bytes(b"")
    bad = [record(0), record(1), record(7), {"image_id": "8"}]
    bad += [record(9, voice_recording="https://example.invalid/a.wav"), record(2, caption=5)]
    made.write_lines(IN, [*bad, '{"cut', record(2)])
    said = made.stage("transcribe", IN, "--output", OUT, code=1)
    reasons = ["unreadable", "empty", "missing", "no recording", "not a local", "wrong", "not JSON"]
    for line, reason in enumerate(reasons, 1):
        assert reason in said.split(f"Skipped {IN}, line {line}")[1].splitlines()[0]
    assert "voice/7.wav" in said and "Skipped 7 of" in said
    assert output()[:-1] == bad and captions()[-1] == "beep beep beep"

    record_beeps(0, 2)
    assert run() == (1, 1) and captions()[0] == "beep beep"


def test_a_stopped_run_goes_on_to_the_same_file(ears):
    run()
    unbroken = OUT.read_bytes()
    OUT.unlink(), Path("project/.out.jsonl.journal").unlink()
    with mock.patch.object(ears, "listen", side_effect=[[0.5], KeyboardInterrupt]):
        made.stage("transcribe", IN, "--output", OUT, code=130)
    assert captions() == ["beep"]
    with Path("project/.out.jsonl.journal").open("a") as journal:
        journal.write('\n{"type":"made","requ')  # as a kill leaves it
    assert run() == (2, 1) and OUT.read_bytes() == unbroken
    assert run() == (0, 3) and OUT.read_bytes() == unbroken


def test_only_what_has_changed_is_done_again():
    run()
    record_beeps(0, 2)
    made.write_lines(IN, [record(0), record(1, caption="New words"), record(2, mine="new")])
    Path("project/voice/2.wav").unlink()
    assert run() == (2, 1)
    assert captions() == ["beep beep", "New words", "beep beep beep"]
    assert output()[2]["mine"] == "new"


def test_corrections_stay_and_corrected_words_are_timed_again():
    run()
    first, second, third = output()
    first["timed_caption"][0]["start_time"] = 0.4
    made.write_lines(
        OUT, [first, second | {"caption": "Red barn"}, third, record(5, caption="Own")]
    )
    record_beeps(0, 3)
    assert run() == (1, 2) and run() == (0, 3)
    assert output()[0] == first
    assert [word["utterance"] for word in output()[1]["timed_caption"]] == ["Red", "barn"]
    assert captions() == ["beep", "Red barn", "beep beep beep", "Own"]


def test_a_correction_that_is_saved_during_the_run_stays(ears):
    made.write_lines(IN, [record(0)])
    run()
    made.write_lines(IN, [record(0), record(1)])

    def correct(sound):
        OUT.write_text(OUT.read_text().replace("beep", "Barn"))
        return [0.5]

    with mock.patch.object(ears, "listen", correct):
        run()
    assert captions() == ["Barn", "beep"]


@pytest.mark.parametrize("held", ["My notes\n", '{"image_id": "x", "caption": "Mine."}\n'])
def test_a_persons_file_is_not_overwritten(held):
    OUT.write_text(held)
    assert "another output" in made.stage("transcribe", IN, "--output", OUT, code=1)
    assert "would overwrite" in made.stage("transcribe", IN, "--output", IN, code=1)
    assert OUT.read_text() == held and not [*Path("project").glob(".*")]


def test_the_output_of_another_file_is_not_overwritten():
    run()
    made.write_lines(IN, [record(0, image_id="other")])
    assert "not from" in made.stage("transcribe", IN, "--output", OUT, code=1)


def test_two_commands_do_not_write_one_file():
    with open_transcribed(OUT):
        assert "Another command" in made.stage("transcribe", IN, "--output", OUT, code=1)


def test_a_recording_in_the_place_of_records_is_explained():
    said = made.stage("transcribe", "project/voice/0.wav", "--output", OUT, code=1)
    assert "voice_recording" in said


def test_a_workers_refusal_comes_back():
    Path("project/voice/0.wav").write_text("damaged")
    made.write_lines(IN, [record(0)])
    [reason] = tracecap.transcribe(IN, OUT, workers=1)["skipped"].values()
    assert reason.startswith("unreadable recording")
