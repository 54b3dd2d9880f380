"""A subword vocabulary, sorted into the kinds of token that decoding treats differently."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import Any

import torch
from torch import Tensor

from tracecap.concepts.lexicon import Lexicon
from tracecap.model.text.claims import ASSERTING
from tracecap.model.vocabulary import SPECIAL, is_content

SHIFT = len(SPECIAL)
"""The search's own tokens come first, so its ids are the tokenizer's plus this."""


def spellings(tokenizer: Any, size: int) -> list[str]:
    """Each token's text. It is empty for a special token, and past the tokenizer's last."""
    known = [[token] for token in range(min(size, len(tokenizer)))]
    return [*tokenizer.batch_decode(known, skip_special_tokens=True), *[""] * (size - len(known))]


class Tokens:
    def __init__(self, tokenizer: Any, size: int, device: torch.device) -> None:
        self._tokenizer, self._device = tokenizer, device
        texts = spellings(tokenizer, size)
        self.ends = self._where([not text or _ends_sentence(text) for text in texts])
        """In the model's ids. All else here is in the search's."""
        self.texts = [""] * SHIFT + texts
        self.asserting = self._where([bool(ASSERTING.search(text)) for text in self.texts])
        self.content = torch.tensor([*map(_is_content_word, self.texts)], device=device)
        self.names = cache(self._names)

    def text(self, tokens: Sequence[int]) -> str:
        return self._tokenizer.decode([token - SHIFT for token in tokens if token >= SHIFT])

    def _names(self, concept: str) -> list[list[int]]:
        """The tokens of each word or phrase for one of COCO's classes."""
        phrases = [f" {phrase}" for phrase in Lexicon.coco().phrases(concept)]
        found = self._tokenizer(phrases, add_special_tokens=False).input_ids if phrases else []
        return [[token + SHIFT for token in tokens] for tokens in found]

    def _where(self, truths: list[bool]) -> Tensor:
        return torch.tensor(truths, device=self._device).nonzero().flatten()


def _ends_sentence(text: str) -> bool:
    return text.lstrip(" ")[:1] in (".", "!", "?", "\n")


def _is_content_word(text: str) -> bool:
    return text.startswith(" ") and len(text) > 3 and is_content(text[1:])
