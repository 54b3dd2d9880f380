"""Where a sentence ends: the one rule, for narratives and for what a model writes."""

from bisect import bisect_right
from collections.abc import Sequence

STOPS = frozenset(".!?。")
_CLOSERS = STOPS | frozenset(")]»”」』")
# These lists are model-labelled. These stand before a name, and so end no sentence.
_TITLES = frozenset(
    """
    mr mrs ms messrs mme mlle dr prof rev fr sr jr st ste mt ft capt col gen lt sgt cpl pvt maj
    adm cmdr gov sen rep pres hon supt ave blvd rd hwy co corp inc ltd bros dept univ bldg assn
    vs cf ca circa approx jan feb aug sept oct nov dec
    """.split()  # noqa: SIM905
)
# These are words too, and are abbreviations only before a number.
_BEFORE_NUMBERS = frozenset("no nos fig vol pp nr est mar apr jun jul sep".split())  # noqa: SIM905
# These end many a sentence, and share its period.
_EITHER = frozenset("etc lb lbs oz yd yds sq gal qt mi hr hrs yr yrs doz".split())  # noqa: SIM905
_OPENINGS = ("a ", "the ", "there ", "this ", "it ", "in the", "in this")


def sentence_ends(tokens: Sequence[str]) -> list[int]:
    """The place after each stop that ends a sentence, with any marks that close along with it.

    The tokens are those of `tokenize`, in lower case.
    """
    ends: list[int] = []
    for at in [at for at, token in enumerate(tokens) if token in STOPS]:
        if (ends and at < ends[-1]) or (tokens[at] == "." and _abbreviates(tokens, at)):
            continue
        while at < len(tokens) and (
            tokens[at] in _CLOSERS or (tokens[at] == '"' and tokens[:at].count('"') % 2)
        ):
            at += 1
        ends.append(at)
    return ends


def sentence_numbers(tokens: Sequence[str]) -> list[int]:
    """Each token's sentence, from 0."""
    ends = sentence_ends(tokens)
    return [bisect_right(ends, at) for at in range(len(tokens))]


def _abbreviates(tokens: Sequence[str], period: int) -> bool:
    """Whether the period follows a title, an initial or a common abbreviation."""
    word, after = tokens[period - 1] if period else "", " ".join(tokens[period + 1 : period + 3])
    if word == "www" or after.partition(" ")[0] in ("com", "org", "gov", "edu"):
        return True
    if word in _EITHER:
        return bool(after) and not after.startswith(_OPENINGS)
    if word in _BEFORE_NUMBERS:
        return after[:1].isdigit()
    return word in _TITLES or (len(word) == 1 and word.upper() != word)
