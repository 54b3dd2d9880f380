"""Whether a caption asserts what no picture shows: a name, a year or another number in digits."""

from collections.abc import Iterable, Sequence, Set
from itertools import groupby

import numpy as np

from tracecap.concepts.lexicon import Lexicon
from tracecap.evaluation.measures.measure import FACTS, Measure
from tracecap.model.text.vocabulary import is_content
from tracecap.store.sentences import sentence_ends
from tracecap.store.tokens import as_written, tokenize

Name = tuple[str, ...]


def names_in(captions: Iterable[str]) -> set[Name]:
    """What people wrote with capitals, and never without: "Ohio" or "Little Fork", in lower case.

    A model that was trained from scratch writes no capitals, so its names are known only by these.
    """
    names, common = set[Name](), set[str]()
    for caption in captions:
        words = as_written(caption)
        common.update(word for word in words if word.islower())
        if any(word.islower() and is_content(word) for word in words):  # or it is all a title
            names.update(_capitalised(words))
    return {name for name in names if len(name) > 1 or name[0] not in common}


def asserts(caption: str, names: Set[Name], longest: int) -> bool:
    """`longest` is the most words that one of the names has."""
    words = tokenize(caption)
    runs = (words[at : at + n + 1] for at in range(len(words)) for n in range(longest))
    has_digit = any(letter.isdigit() for letter in caption)
    return has_digit or bool(_capitalised(as_written(caption))) or not names.isdisjoint(runs)


def invented_facts(captions: Sequence[str], by_people: Iterable[str]) -> dict[str, Measure]:
    names = names_in(by_people)
    longest = max(map(len, names), default=0)
    return {FACTS: Measure(np.array([100.0 * asserts(each, names, longest) for each in captions]))}


def _capitalised(words: Sequence[str]) -> list[Name]:
    """Runs of capitals, but for a sentence's first word alone, and for such things as "TV"."""
    small = [word.lower() for word in words]
    firsts, names = {0, *sentence_ends(small)}, []
    marked = groupby(range(len(words)), lambda at: words[at] != small[at] and is_content(small[at]))
    for run in (list(places) for capital, places in marked if capital):
        name = tuple(small[at] for at in run)
        things = Lexicon.coco().mentions(name, literal=True)
        if not (firsts.issuperset(run) or any(a == 0 and b == len(name) for a, b, _ in things)):
            names.append(name)
    return names
