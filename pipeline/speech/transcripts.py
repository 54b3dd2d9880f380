"""The two fields of a narrative that speech gives."""

import msgspec

from tracecap.errors import BadRecord
from tracecap.pipeline.readers.annotations.narratives import MAX_UTTERANCES

MAX_CHARACTERS = 10 * MAX_UTTERANCES


class Utterance(msgspec.Struct):
    utterance: str
    start_time: float
    end_time: float


class Transcript(msgspec.Struct):
    caption: str
    timed_caption: list[Utterance]

    @property
    def doubt(self) -> str:
        """What a person should be told of it, if anything."""
        if not self.timed_caption:
            return "No words are heard in the recording."
        if 2 * sum(u.start_time < u.end_time for u in self.timed_caption) < len(self.timed_caption):
            return "Most of the caption's words are not heard in the recording."
        return ""


def check_caption(caption: str) -> None:
    if len(caption) > MAX_CHARACTERS or len(caption.split()) > MAX_UTTERANCES:
        limits = f"{MAX_UTTERANCES:,} words and {MAX_CHARACTERS:,} characters"
        raise BadRecord("caption too long", f"the limits are {limits}.")
