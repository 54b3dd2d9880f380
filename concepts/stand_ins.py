"""Words that a list gives to the nearest of COCO's classes, for want of their own.

A classifier learns "plate" along with "bowl", so Grad-CAM can guide attention for it. But a caption
that says "plate" claims no bowl, so the measures that use annotations pass over these words.
"""

from __future__ import annotations

from tracecap.concepts.lexicon import Lexicon
from tracecap.concepts.word_list import format_entries, parse_entries

_STAND_INS = {  # model-labelled
    "bowl": ("plate",),
    "sports ball": ("baseball", "football", "basketball", "volleyball", "softball"),
    "stop sign": ("street sign",),
    "traffic light": ("street light", "streetlight"),
    "chair": ("seat",),
    "dining table": ("desk", "computer desk"),
    "laptop": ("computer",),
    "potted plant": ("plant",),
    "baseball glove": ("glove",),
    "sheep": ("goat",),
    "cake": ("muffin",),
}


def without_stand_ins(lexicon: Lexicon) -> Lexicon:
    """The same classes, in the same order."""
    classes = {
        name: [entry for entry in entries if entry.lower() not in _STAND_INS.get(name.lower(), ())]
        for name, entries in parse_entries(lexicon.text, "").items()
    }
    return Lexicon.parse(format_entries(classes))
