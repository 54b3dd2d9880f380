"""Token ids, which of them carry content, and the way back to text."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import regex

from tracecap.store.sentences import sentence_ends

PAD, START, END, UNKNOWN = range(4)
SPECIAL = ("<pad>", "<start>", "<end>", "<unknown>")

# Model-labelled: English function words, and the phrases with which narrators frame a picture.
STOP_WORDS = frozenset(
    """
    a about above after again all along also am an and another any are around as at be been behind
    being below beside besides between both but by can could do does each few for from had has have
    having he her here hers him his how i i'm if in inside into is it it's its like many may me
    might more most my near next no not of off on one only onto or other our out over own same seems
    she so some something such than that the their them then there there's these they this those
    through to too under up upon us very was we were what where which while who whom will with would
    you back background bottom center centre corner foreground front image left middle observe photo
    picture right see seen side top visible
    """.split()  # noqa: SIM905
)

# Model-labelled: English words that call for another. Not those that often end a sentence as
# adverbs, nouns or pronouns, such as "down", "behind", "can", "her" and "it".
UNFINISHED = frozenset(
    """
    a an the its his their my your our some few several many each every very and or but while as
    because that which who whose where when of with to in on at for from into onto near next under
    beside between among atop toward towards upon against during is are was were be been being has
    have having there's it's i we they he she see , ; : - & ( 、
    """.split()  # noqa: SIM905
)

_NO_SPACE = regex.compile(
    r" (?=[.,;:!?%)\]。、])|(?<=[(\[。、]) "
    r"|(?<=[\p{Han}\p{Hiragana}\p{Katakana}]) (?=[\p{Han}\p{Hiragana}\p{Katakana}])"
)
_I = regex.compile(r"\bi\b(?!-)")


def is_content(token: str) -> bool:
    """Not a stop word, a punctuation mark or a special token."""
    return token[:1].isalnum() and token not in STOP_WORDS


class Vocabulary:
    def __init__(self, tokens: Sequence[str]) -> None:
        self.tokens = list(tokens)
        self.content = np.array([is_content(token) for token in tokens])

    @classmethod
    def from_counts(cls, counts: Mapping[str, int], min_count: int) -> Vocabulary:
        return cls([*SPECIAL, *(token for token, count in counts.items() if count >= min_count)])

    def __len__(self) -> int:
        return len(self.tokens)

    def words(self, ids: Iterable[int]) -> list[str]:
        return [self.tokens[number] for number in ids if number not in (PAD, START, END)]


def spellings(tokens: Sequence[str]) -> list[str]:
    """Each token as it stands in text: a sentence's first with a capital, most after a space."""
    firsts, spelt = {0, *sentence_ends(tokens)}, []
    for at, token in enumerate(tokens):
        space = "" if at == 0 or _NO_SPACE.search(f"{tokens[at - 1]} {token}") else " "
        spelt.append(space + _I.sub("I", token[:1].upper() + token[1:] if at in firsts else token))
    return spelt


def detokenize(words: Iterable[str]) -> str:
    return "".join(spellings(list(words)))
