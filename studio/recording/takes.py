"""Recordings that are not saved yet, and the words in them."""

from __future__ import annotations

import io
import logging
import threading
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import av
from cachetools import LRUCache

from tracecap.errors import TracecapError
from tracecap.files.digests import bytes_digest
from tracecap.pipeline.speech.sound import read_sound
from tracecap.pipeline.speech.transcripts import Transcript, check_caption
from tracecap.studio.guards import Refused

if TYPE_CHECKING:
    from tracecap.pipeline.speech.passages import Passage
    from tracecap.pipeline.speech.transcriber import Transcriber

MAX_BYTES = 256 << 20
"""The longest recording, as the page sends it from a microphone of 96 kHz."""
TOO_LARGE = f"The recording is over {MAX_BYTES >> 20} MiB."
_HELD = 8
_OPUS = {"rate": 48_000, "bit_rate": 64_000, "layout": "mono"}

log = logging.getLogger(__name__)


@dataclass
class _Take:
    webm: bytes
    speech: Passage | None = None
    """What the transcriber heard, so that a correction is timed at once."""


class Takes:
    """Any thread may call any method. The page sends a take again if it has been forgotten."""

    def __init__(self, transcriber: Transcriber | None = None) -> None:
        self._transcriber = transcriber
        self._held: LRUCache[str, _Take] = LRUCache(_HELD)
        self._listing, self._hearing = threading.Lock(), threading.Lock()
        self.is_ready = False

    def start_loading(self) -> None:
        """The models load while the person speaks. If that fails, each take tries again."""
        if not (self.is_ready or self._hearing.locked()):
            threading.Thread(target=self._load, name="loading", daemon=True).start()

    def _load(self) -> None:
        try:
            with self._hearing:
                _ = self._ears().letters, self._ears().recognizer
            self.is_ready = True
        except (TracecapError, OSError) as error:
            log.error(f"Error: {error} Recordings can still be saved, and transcribed later.")

    def add(self, sound: bytes) -> str:
        """A WAV from the microphone, or a WebM that was saved before. Raises BadRecord."""
        read_sound(sound)
        webm = sound if sound.startswith(b"\x1aE\xdf\xa3") else _as_webm(sound)
        with self._listing:
            self._held.setdefault(key := bytes_digest(sound), _Take(webm))
        return key

    def webm(self, key: str) -> bytes:
        return self._take(key).webm

    def transcript(self, key: str, caption: str) -> Transcript:
        check_caption(caption)
        take = self._take(key)
        with self._hearing:
            if take.speech is None:
                take.speech = self._ears().listen(read_sound(take.webm))
            return self._ears().transcript(take.speech, caption)

    def _take(self, key: str) -> _Take:
        with self._listing:
            if key not in self._held:
                raise Refused(410, "The studio no longer holds this recording.")
            return self._held[key]

    def _ears(self) -> Transcriber:
        if self._transcriber is None:
            from tracecap.pipeline.speech.transcriber import Transcriber  # the page need not wait

            self._transcriber = Transcriber()
        return self._transcriber


def _as_webm(wav: bytes) -> bytes:
    if not wav.startswith(b"RIFF"):
        raise Refused(415, "The studio takes a recording as WAV or WebM.")
    same_each_time = {"fflags": "+bitexact"}
    with (
        av.open(io.BytesIO(wav), "r", "wav") as source,
        av.open(webm := io.BytesIO(), "w", "webm", container_options=same_each_time) as target,
    ):
        stream: Any = target.add_stream("libopus", **_OPUS)  # type: ignore[call-overload]
        for frame in source.decode(audio=0):
            target.mux(stream.encode(frame))
        target.mux(stream.encode(None))
    return webm.getvalue()
