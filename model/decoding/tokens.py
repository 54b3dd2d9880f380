"""A subword vocabulary, sorted into the kinds of token that decoding treats differently."""

from collections.abc import Sequence, Set
from functools import cache
from typing import Any

import torch
from torch import Tensor

from tracecap.concepts.lexicon import Lexicon
from tracecap.model.text.claims import COLOURS, DANGLING, is_asserting
from tracecap.model.text.subwords import SHIFT
from tracecap.model.text.vocabulary import is_content


def _spellings(tokenizer: Any, size: int) -> list[str]:
    """Each token's text. It is empty for a special token, and past the tokenizer's last."""
    known = [[token] for token in range(min(size, len(tokenizer)))]
    return [*tokenizer.batch_decode(known, skip_special_tokens=True), *[""] * (size - len(known))]


class Tokens:
    def __init__(self, tokenizer: Any, size: int, device: torch.device) -> None:
        self._tokenizer, self._device = tokenizer, device
        texts = _spellings(tokenizer, size)
        self.ends = self._where([not text or _ends_sentence(text) for text in texts])
        """In the model's ids. All else here is in the search's."""
        self.texts = [""] * SHIFT + texts
        self.asserting = self._where([*map(is_asserting, self.texts)])
        self.suffixes = self._where([text[:1].isalpha() and text != "s" for text in self.texts])
        self.content = torch.tensor([*map(_is_content_word, self.texts)], device=device)
        self.dangling, self.colours = self._among(DANGLING), self._among(COLOURS)
        self.linking = self._among(DANGLING - {"of"})
        """They end a sentence's subject, which may be "a pile of rocks"."""
        self.men = self._among({"man", "guy", "boy"})
        self.women = self._among({"woman", "lady", "girl"})
        self.person = self._among({"person"})
        self.black = self._among({"black"})
        self.medium = self._among({"photo", "photograph", "image"})
        self.names = cache(self._names)
        self.twins = self._twins()

    def text(self, tokens: Sequence[int]) -> str:
        return self._tokenizer.decode([token - SHIFT for token in tokens if token >= SHIFT])

    def _names(self, concept: str) -> list[list[int]]:
        """The tokens of each word or phrase for one of COCO's classes."""
        phrases = [f" {phrase}" for phrase in Lexicon.coco().phrases(concept)]
        found = self._tokenizer(phrases, add_special_tokens=False).input_ids if phrases else []
        return [[token + SHIFT for token in tokens] for tokens in found]

    def _twins(self) -> Tensor:
        """(2, any): words' beginnings without and with a capital. Not those of COCO's things."""
        ids = {text: token for token, text in enumerate(self.texts) if text.startswith(" ")}
        common = {name[0] for concept in Lexicon.coco().classes for name in self.names(concept)}
        pairs = [
            (ids.get(text.lower(), token), token) for text, token in ids.items() if text.istitle()
        ]
        kept = [pair for pair in pairs if pair[0] != pair[1] and pair[0] not in common]
        return torch.tensor(kept, dtype=torch.long, device=self._device).view(-1, 2).T

    def _among(self, words: Set[str]) -> Tensor:
        whole = [text[:1] == " " and text[1:] in words for text in self.texts]
        return torch.tensor(whole, device=self._device)

    def _where(self, truths: list[bool]) -> Tensor:
        return torch.tensor(truths, device=self._device).nonzero().flatten()


def _ends_sentence(text: str) -> bool:
    return text.lstrip(" ")[:1] in (".", "!", "?", "\n")


def _is_content_word(text: str) -> bool:
    return text.startswith(" ") and len(text) > 3 and is_content(text[1:])
