"""Whether a caption names things in the order in which they were traced."""

import math
from collections.abc import Hashable, Iterable
from itertools import combinations


def in_order(caption: Iterable[Hashable], reference: Iterable[Hashable]) -> float:
    """Of the pairs of words in both, the share that come in the same order. Chance is 0.5.

    A word counts where it first occurs. NaN if fewer than two words are shared.
    """
    spoken = {word: place for place, word in enumerate(dict.fromkeys(reference))}
    places = [spoken[word] for word in dict.fromkeys(caption) if word in spoken]
    pairs = [first < second for first, second in combinations(places, 2)]
    return sum(pairs) / len(pairs) if pairs else math.nan
