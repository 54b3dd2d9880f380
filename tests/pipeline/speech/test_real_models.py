"""Whisper and wav2vec2 themselves, on espeak-ng's voice."""

import json
from pathlib import Path

import made
import numpy as np
import pytest
from voices import encoded, scene, spoken

import tracecap


def test_a_long_recording_is_written_down_and_timed_and_noise_is_not(require):
    require("espeak-ng")
    voice = scene(36, {2: spoken("There is a green tree."), 32: spoken("I can see twelve horses.")})
    knocks = scene(4, {time: np.random.default_rng(1).normal(0, 0.2, 4000) for time in (1, 3)})
    Path("voice.webm").write_bytes(encoded(voice, "webm", 48_000, "stereo", live="1"))
    Path("knocks.wav").write_bytes(encoded(knocks))
    given = "There is a trée. Furthermore, I can see 12 horses!"
    records = [
        {"image_id": "a", "voice_recording": "voice.webm"},
        {"image_id": "b", "voice_recording": "voice.webm", "caption": given},
        {"image_id": "c", "voice_recording": "knocks.wav"},
    ]
    done = tracecap.transcribe(made.write_lines(Path("in.jsonl"), records), "out.jsonl", workers=0)

    assert done == {"transcribed": 3, "kept": 0, "skipped": {}}
    written, kept, noise = map(json.loads, Path("out.jsonl").read_text().splitlines())
    assert written["caption"].replace("12", "twelve") == (
        "There is a green tree. I can see twelve horses."
    )
    assert kept["caption"] == given
    for record in (written, kept):
        starts = {word["utterance"]: word["start_time"] for word in record["timed_caption"]}
        assert [starts["There"], starts["I"]] == pytest.approx([2, 32], abs=0.12)
    assert (noise["caption"], noise["timed_caption"]) == ("", [])
