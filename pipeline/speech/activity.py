"""Where in a sound there may be a voice. Narrators are silent for most of a recording."""

import numpy as np
from scipy import ndimage, signal

from tracecap.pipeline.speech.sound import RATE

HOP = 320
"""Samples to a frame, which is wav2vec2's step."""
FRAME = HOP / RATE
"""Seconds to a frame."""

_VOICE_BAND = signal.butter(2, (150, 4000), "bandpass", fs=RATE, output="sos")
_ABOVE_NOISE = 6  # dB. It is lenient, since the letters decide afterwards what was speech.
_BELOW_PEAK = 55  # dB, for where a noise gate or an editor left no noise at all
_NOISE_FRAMES, _SHORTEST, _MARGIN = 500, 4, 12


def framed(sound: np.ndarray) -> np.ndarray:
    """(frames, HOP)."""
    return sound[: len(sound) // HOP * HOP].reshape(-1, HOP)


def active_frames(sound: np.ndarray) -> np.ndarray:
    """The numbers of the frames in and around whatever rises above the noise near it."""
    if len(sound) < _SHORTEST * HOP:
        return np.empty(0, int)
    power = np.square(framed(signal.sosfilt(_VOICE_BAND, sound))).mean(1)
    level = 10 * np.log10(np.convolve(power, np.ones(3) / 3, "same") + 1e-12)
    noise = ndimage.percentile_filter(level, 5, min(_NOISE_FRAMES, len(level)))
    loud = level > np.maximum(noise + _ABOVE_NOISE, level.max() - _BELOW_PEAK)
    lasting = ndimage.binary_opening(loud, np.ones(_SHORTEST))  # which a mouse's click is not
    return np.flatnonzero(ndimage.maximum_filter1d(lasting, 2 * _MARGIN + 1))


def after_pauses(frames: np.ndarray) -> np.ndarray:
    """The places in `frames` before which something was left out."""
    return np.flatnonzero(np.diff(frames) > 1) + 1
