"""A caption that differs from its timed words is the text, and they only give it times."""

from collections import Counter
from itertools import groupby

import numpy as np
import regex
from rapidfuzz.distance import Levenshtein

from tracecap.store.sentences import STOPS
from tracecap.store.tokens import tokenize

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
# A word with its punctuation. In a script without spaces, that is a character.
_WORD = regex.compile(
    rf"(?=[{_UNSPACED}])\X\p{{P}}*|[^\s{_UNSPACED}]+?(?:[,.;:!?](?=\p{{L}})|(?![^\s{_UNSPACED}]))"
)


def agrees(caption: str, utterances: list[str]) -> bool:
    """Whether they have the same words and punctuation."""
    spoken = " ".join(utterances)
    return spoken == caption or tokenize(spoken) == tokenize(caption)


def retimed(caption: str, utterances: list[str], times: np.ndarray) -> tuple[list[str], np.ndarray]:
    """The caption as utterances, and their (2, U) starts and ends.

    A word takes the time of the one that it matches or replaces. One that was added takes no
    time, and so has no points and no target.
    """
    written = list(_WORD.finditer(caption))
    spoken = [(u, word) for u, text in enumerate(utterances) for word in _WORD.findall(text)]
    owners = [-1] * len(written)
    edits = Levenshtein.opcodes([_bare(w[0]) for w in written], [_bare(w) for _, w in spoken])
    for _, first, stop, source, last in edits.as_list():
        for word, (owner, _) in zip(range(first, stop), spoken[source:last], strict=False):
            owners[word] = owner
    # Words that were spoken together stay together, unless a sentence may end between them.
    stops = np.cumsum([0, *(word[0][-1] in STOPS for word in written)])
    words, used = Counter(owners), Counter[int]()
    texts, spans = list[str](), list[list[int]]()
    for (owner, _), group in groupby(range(len(written)), lambda at: (owners[at], stops[at])):
        members = list(group)
        texts.append(caption[written[members[0]].start() : written[members[-1]].end()])
        if owner < 0:
            spans.append([spans[-1][1] if spans else times[0, 0]] * 2)
            continue
        start, end = times[:, owner].tolist()
        counts = used[owner], used[owner] + len(members)
        spans.append([start + (end - start) * count // words[owner] for count in counts])
        used[owner] += len(members)
    return texts, np.array(spans, np.int32).T


def _bare(word: str) -> str:
    return "".join(filter(str.isalnum, word.casefold()))
