"""A recording of any usual format, rate and number of channels, as one channel at 16 kHz."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, groupby
from pathlib import Path
from typing import Any, BinaryIO

import av
import av.logging
import numpy as np

from tracecap.errors import BadRecord
from tracecap.pipeline.readers.annotations.traces import MAX_SECONDS

RATE = 16_000
SUFFIXES = (".webm", ".ogg", ".oga", ".opus", ".wav", ".mp3", ".m4a", ".mp4", ".flac")
MAX_BYTES = 1 << 30
"""The longest recording takes 0.9 GiB as a stereo WAV of 96 kHz and 32 bits."""
TOO_LONG = f"the limit is {MAX_SECONDS // 60} minutes, as for any narrative. Cut it into parts."

_FORMATS = "WebM, Ogg, WAV, MP3, M4A and FLAC"
# FFmpeg also reads playlists, which would have it open other files and addresses.
_ONLY = {"format_whitelist": "matroska,ogg,wav,mp3,mov,flac", "protocol_whitelist": "none"}
# PyAV 18, the last for Python 3.11, refuses tags that are not UTF-8. Later ones lack the option.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if av.__version__ < "19" else {}
_GAP = RATE // 20  # a frame this late follows lost sound; less is the jitter of its timestamps
_OGG_PAGE = 1 << 16  # bytes at the most
_LOST = 0.5  # seconds that a file may fall short of the length that it states


def read_sound(source: Path | bytes) -> np.ndarray:
    """(samples,) float32, from the recording's start, as a player counts it. Raises BadRecord."""
    try:
        with io.BytesIO(source) if isinstance(source, bytes) else _opened(source) as file:
            with _refusing_damage():
                pieces = list(_pieces(file))
            if pieces and _is_cut_off(file):
                raise BadRecord("cut-off recording", "its end is missing. Copy it again.")
    except av.FFmpegError as error:
        detail = f"it is damaged, or none of {_FORMATS}. Copy it again, or convert it."
        raise BadRecord("unreadable recording", detail) from error
    except OSError as error:
        raise BadRecord("unreadable recording", f"{error.strerror}.") from error
    if not pieces:
        raise BadRecord("empty recording", "it holds no sound. Copy or record it again.")
    return np.nan_to_num(np.concatenate(pieces), copy=False, posinf=0, neginf=0)


def check_recording(path: Path) -> None:
    """What can be known without reading it."""
    if not path.is_file():  # which a pipe is not, and reading one might never end
        raise BadRecord("missing recording", "there is no such file.")
    if not path.stat().st_size:
        raise BadRecord("empty recording", "the file has no bytes. Copy or record it again.")
    if path.stat().st_size > MAX_BYTES:
        raise BadRecord("recording too long", f"it is over {MAX_BYTES >> 30} GiB; {TOO_LONG}")


def _opened(path: Path) -> BinaryIO:
    check_recording(path)
    return path.open("rb")


@contextmanager
def _refusing_damage() -> Iterator[None]:
    """FFmpeg passes over what is damaged in these formats, and says so only in its log."""
    av.logging.set_level(av.logging.ERROR)
    av.logging.set_skip_repeated(False)
    with av.logging.Capture() as log:
        try:
            yield
        finally:
            if any(reader in ("matroska,webm", "ogg", "flac") for _, reader, _ in log):
                raise BadRecord("damaged recording", "a part is missing or spoilt. Copy it again.")


def _is_cut_off(file: BinaryIO) -> bool:
    """For WAV and Ogg, of which FFmpeg takes what there is for the whole."""
    size, _ = file.seek(0, io.SEEK_END), file.seek(0)
    if (head := file.read(8)).startswith(b"RIFF"):  # one that was piped states about 2 or 4 GiB
        return size + 1024 < int.from_bytes(head[4:], "little") <= MAX_BYTES
    if not head.startswith(b"OggS"):
        return False
    file.seek(max(0, size - _OGG_PAGE))
    page = file.read().rpartition(b"OggS\0")[2][21:]  # from its table of segments' lengths
    return not page or len(page) < 1 + page[0] + sum(page[1 : 1 + page[0]])


def _pieces(file: BinaryIO) -> Iterator[np.ndarray]:
    with av.open(file, "r", container_options=_ONLY, **_ANY_TAGS) as container:
        if not container.streams.audio:
            return
        stream = container.streams.audio[0]
        stated = _stated_seconds(container, file)
        _check_length(stated)
        zero, count = (container.start_time or 0) / av.time_base, 0
        for time, samples in _resampled(container.decode(stream)):
            _check_length(max(time - zero, count / RATE))  # a browser's WebM states no length
            if (late := round((time - zero) * RATE) - count) > _GAP:
                samples = np.pad(samples, (late, 0))  # or every later word would be early
            count += len(samples)
            yield samples
    if count and stated - zero > count / RATE + _LOST:
        raise BadRecord(
            "cut-off recording",
            f"it ends after {count / RATE:.1f} of its {stated:.1f} seconds. Copy it again.",
        )


def _stated_seconds(container: av.container.InputContainer, file: BinaryIO) -> float:
    """0 if the file does not say."""
    stream = container.streams.audio[0]
    if container.format.name == "mp3" and not stream.start_time:
        return 0  # it has no encoder's header, and FFmpeg guesses from the first frames
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    return (container.duration or 0) / av.time_base if len(container.streams) == 1 else 0


def _resampled(frames: Iterator[av.AudioFrame]) -> Iterator[tuple[float, np.ndarray]]:
    """Each piece's time and samples. Files that were joined may change their rate midway."""
    for _, alike in groupby(frames, lambda f: (f.sample_rate, f.layout.name, f.format.name)):
        resampler = av.AudioResampler("fltp", rate=RATE)
        for frame in chain(alike, [None]):
            for piece in resampler.resample(frame):
                yield piece.time or 0.0, piece.to_ndarray().mean(0)


def _check_length(seconds: float) -> None:
    if seconds > MAX_SECONDS:
        raise BadRecord("recording too long", TOO_LONG)
