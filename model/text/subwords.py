"""A pretrained model's vocabulary, and a caption's words spelt in it."""

from collections.abc import Iterable, Sequence

import numpy as np

from tracecap.files.hub import ModelFiles
from tracecap.model.text.visible import visible_words
from tracecap.model.text.vocabulary import SPECIAL, Vocabulary
from tracecap.store.tokens import tokenize
from tracecap.vlm.published import read_processor

SHIFT = len(SPECIAL)
"""Our own special tokens come first, so an id is the tokenizer's plus this."""
OPENING = " A"
"""The answer is made to begin so. Left alone, the model often answers with a title or a slogan."""


class Subwords(Vocabulary):
    def __init__(self, base: ModelFiles) -> None:
        self._tokenizer = tokenizer = read_processor(base).tokenizer
        self.tokens = [*SPECIAL, *tokenizer.convert_ids_to_tokens(range(len(tokenizer)))]
        # Whether a subword is guided depends on its word, so `spell`'s caller decides that.
        self.content = np.arange(len(self.tokens)) >= SHIFT
        self._spelt: dict[str, list[int]] = {}

    def words(self, ids: Iterable[int]) -> list[str]:
        """Of an answer that goes on from the opening."""
        text = self._tokenizer.decode([each - SHIFT for each in ids if each >= SHIFT])
        return list(tokenize(OPENING + text))

    def spell(self, sentence: Sequence[str]) -> list[tuple[int, int]]:
        """The ids of what is taught of a sentence, each with its word's place in it (-1: none)."""
        if not (words := visible_words(sentence, self._is_name)):
            return []
        words[0] = words[0][0].capitalize(), words[0][1]
        texts = [(" " * (word != ",") + word, place) for word, place in words]
        return [(each, place) for text, place in [*texts, (".", -1)] for each in self._ids(text)]

    def _ids(self, text: str) -> list[int]:
        if text not in self._spelt:
            ids = self._tokenizer(text, add_special_tokens=False).input_ids
            self._spelt[text] = [each + SHIFT for each in ids]
        return self._spelt[text]

    def _is_name(self, word: str, capital: bool) -> bool:
        """The tokenizer has seen much text. A word that it knows better with a capital is a name,
        and so is a rare one that has one here."""
        small, large = (len(self._ids(f" {each}")) for each in (word, word.capitalize()))
        rare = small > 2 or small == large == 2
        return word.isalpha() and (large < small or (capital and rare))
