"""Sounds for the tests: espeak-ng's speech, files of each format, and ears that need no model."""

import io
import subprocess
from functools import cache

import av
import numpy as np

from tracecap.errors import BadRecord
from tracecap.pipeline.speech.sound import RATE, read_sound
from tracecap.pipeline.speech.transcripts import Transcript, Utterance

FORMATS = {
    "webm": ("webm", "libopus"),
    "ogg": ("ogg", "libopus"),
    "wav": ("wav", "pcm_s16le"),
    "mp3": ("mp3", "libmp3lame"),
    "m4a": ("ipod", "aac"),
    "flac": ("flac", "flac"),
}


@cache
def spoken(text):
    """It begins with its first sound."""
    command = ["espeak-ng", "-v", "en-us", "-s", "150", "--stdout", text]
    sound = read_sound(subprocess.check_output(command))
    loud = np.flatnonzero(np.abs(sound) > 0.01)
    return sound[loud[0] : loud[-1]] * 0.7


def scene(seconds, sounds, noise=0.001):
    """`sounds` has each one's time as its key."""
    whole = np.random.default_rng(0).normal(0, noise, round(seconds * RATE)).astype(np.float32)
    for time, sound in sounds.items():
        whole[round(time * RATE) :][: len(sound)] += sound
    return whole


def beep(seconds=0.3):
    return 0.5 * np.sin(2 * np.pi * 700 * np.arange(round(seconds * RATE)) / RATE, dtype=np.float32)


def onsets(sound):
    """In seconds, where it grows loud after a third of a second of quiet."""
    loud = np.flatnonzero(np.abs(sound) > 0.1)
    return loud[np.diff(loud, prepend=-RATE) > RATE // 3] / RATE


def encoded(sound, suffix="wav", rate=RATE, layout="mono", **options):
    muxer, codec = FORMATS[suffix]
    with av.open(file := io.BytesIO(), "w", muxer, options=options) as container:
        stream = container.add_stream(codec, rate, layout=layout)
        frame = av.AudioFrame.from_ndarray(sound[None].astype(np.float32), "fltp", "mono")
        frame.sample_rate, frame.pts = RATE, 0
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return file.getvalue()


class Ears:
    """In a Transcriber's place. It hears the word "beep" at each onset."""

    letters = recognizer = None

    def listen(self, sound):
        return onsets(sound).round(3).tolist()

    def transcript(self, speech, caption=""):
        if caption and not speech:
            raise BadRecord("no speech", "no words are heard in it.")
        caption = caption or " ".join(["beep"] * len(speech))
        times = speech + speech[-1:] * len(caption)
        words = zip(caption.split(), times, strict=False)
        return Transcript(caption, [Utterance(word, time, time + 0.25) for word, time in words])
