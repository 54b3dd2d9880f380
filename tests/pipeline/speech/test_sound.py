import os
from pathlib import Path

import numpy as np
import pytest
from voices import beep, encoded, onsets, scene

from tracecap.errors import BadRecord
from tracecap.pipeline.speech import sound
from tracecap.pipeline.speech.activity import FRAME, active_frames
from tracecap.pipeline.speech.sound import RATE, read_sound

BEEPS = scene(3, {0.5: beep(), 2: beep()}, noise=0.01)
KINDS = [
    ("webm", 48_000, "stereo", {}),
    ("webm", 48_000, "mono", {"live": "1"}),  # as a browser writes it, with no duration
    ("ogg", 24_000, "mono", {}),
    ("wav", 8_000, "mono", {}),
    ("wav", 96_000, "stereo", {}),
    ("mp3", 44_100, "stereo", {}),
    ("m4a", 22_050, "mono", {}),
    ("flac", 44_100, "stereo", {}),
]


def refusal(source):
    with pytest.raises(BadRecord) as raised:
        read_sound(source)
    return raised.value.reason


@pytest.mark.parametrize(("suffix", "rate", "layout", "options"), KINDS)
def test_each_format_keeps_time_and_is_refused_if_cut_off(suffix, rate, layout, options):
    whole = encoded(BEEPS, suffix, rate, layout, **options)
    assert onsets(read_sound(whole)) == pytest.approx([0.5, 2], abs=0.005)
    for _ in range(2):  # FFmpeg's log does not repeat itself unless it is asked to
        assert refusal(whole[: len(whole) // 2 + 3]).endswith("recording")


def test_a_hole_in_a_webm_is_not_taken_for_a_pause():
    whole = encoded(BEEPS, "webm", 48_000)
    assert refusal(whole[:9000] + bytes(3000) + whole[12_000:]) == "damaged recording"


def test_tags_that_are_not_utf8_do_no_harm():
    assert len(read_sound(encoded(BEEPS).replace(b"Lavf", b"\xe9t\xe9 "))) == len(BEEPS)


def test_what_is_missing_or_empty_is_told_apart():
    Path("empty.wav").touch()
    Path("text.mp3").write_text("no sound")
    os.mkfifo("pipe.wav")
    found = [refusal(Path(name)) for name in ("gone.wav", "pipe.wav", "empty.wav", "text.mp3")]
    assert [each.split()[0] for each in found] == ["missing", "missing", "empty", "unreadable"]


@pytest.mark.parametrize(
    "playlist",
    [
        "ffconcat version 1.0\nfile other.mp3\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\nother.mp3\n#EXT-X-ENDLIST\n",
    ],
)
def test_a_playlist_is_not_followed(playlist):
    Path("other.mp3").write_bytes(encoded(BEEPS, "mp3"))
    Path("list.m3u8").write_text(playlist)
    assert refusal(Path("list.m3u8")) == "unreadable recording"


@pytest.mark.parametrize("options", [{}, {"live": "1"}])
def test_a_recording_past_the_limit_is_refused(monkeypatch, options):
    monkeypatch.setattr(sound, "MAX_SECONDS", 2)
    assert refusal(encoded(BEEPS, "webm", 48_000, **options)) == "recording too long"


@pytest.mark.parametrize("gain", [1, 0.002])
def test_activity_is_what_rises_above_the_noise_at_any_level(gain):
    times = active_frames(gain * scene(8, {1: beep(), 3: beep(0.01), 6: beep()}, 0.01)) * FRAME
    near = [(abs(times - middle) < 0.5).sum() for middle in (1.15, 6.15)]
    assert min(near) > 0.3 / FRAME and sum(near) == len(times)


@pytest.mark.parametrize("still", [np.zeros(RATE), np.zeros(5), scene(5, {}, noise=0.2)])
def test_silence_and_steady_noise_have_no_activity(still):
    assert not len(active_frames(still))
