"""The paper's alternative to a written list: each word goes to the class nearest in meaning."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from tracecap.concepts.lexicon import Lexicon
from tracecap.concepts.plurals import plurals
from tracecap.concepts.senses import may_be_noun
from tracecap.concepts.word_list import format_entries, parse_entries

Encoder = Callable[[Sequence[str]], np.ndarray]
"""Gives a unit vector for each phrase."""

_AS_NOUN = "a {}"  # the article finds half as many mentions again
_LEFT_OVER = 100


@dataclass(frozen=True)
class Proposal:
    seeds: Lexicon
    words: list[list[str]]
    """For each class, the nearest first."""
    left_over: list[str]
    """Words that are near no class, the commonest first."""

    def text(self) -> str:
        given = parse_entries(self.seeds.text, "").items()
        classes = {name: [*old, *new] for (name, old), new in zip(given, self.words, strict=True)}
        return (
            "# Proposed by embedding similarity: model-labelled, and meant to be edited.\n"
            "# A line per class and its name first. Each line ends with its least likely words.\n"
            f"{format_entries(classes)}"
            f"# Common words near no class: {' '.join(self.left_over[:_LEFT_OVER])}\n"
        )


def unlisted_words(captions: Iterable[Sequence[str]], seeds: Lexicon) -> Counter[str]:
    """How often each possible noun occurs outside the phrases that `seeds` has already."""
    counts: Counter[str] = Counter()
    for tokens in captions:
        taken = {i for m in seeds.mentions(tokens, literal=True) for i in range(m.start, m.stop)}
        counts.update(
            token.removesuffix("'s")
            for i, token in enumerate(tokens)
            if i not in taken and token[:1].isalpha() and may_be_noun(tokens, i)
        )
    return counts


def propose(words: Sequence[str], seeds: Lexicon, encode: Encoder, threshold: float) -> Proposal:
    """`words` come commonest first. A plural is left out beside its singular, which implies it."""
    implied = {plural for word in words for plural in plurals(word)}
    words = [word for word in words if word not in implied]
    vectors = encode([_AS_NOUN.format(phrase) for phrase in (*seeds.classes, *words)])
    similarity = vectors[len(seeds.classes) :] @ vectors[: len(seeds.classes)].T
    nearest, cosine = similarity.argmax(1), similarity.max(1)
    chosen: list[list[str]] = [[] for _ in seeds.classes]
    for index in np.argsort(-cosine, kind="stable")[: np.sum(cosine >= threshold)]:
        chosen[nearest[index]].append(words[index])
    left_over = [word for word, value in zip(words, cosine, strict=True) if value < threshold]
    return Proposal(seeds, chosen, left_over)
