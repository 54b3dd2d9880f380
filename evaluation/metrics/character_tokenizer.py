"""Scripts that put no spaces between words are scored by characters, as sacreBLEU can."""

import unicodedata
from collections.abc import Sequence

import regex

_SCRIPTS = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_CHARACTER = regex.compile(rf"(?V1)[[{_SCRIPTS}]&&[\p{{L}}\p{{M}}\p{{Nl}}]]")
_WORD = regex.compile(r"\d+(?:[.,:]\d+)+|\w+(?:['-]\w+)*")
_LEAST_SHARE = 0.05  # of the references, so that a stray one changes no English score


def is_unspaced(caption: str) -> bool:
    """Whether it is mostly in such a script, and does not just quote a sign."""
    rest, characters = _CHARACTER.subn(" ", caption)
    return characters > 0 and characters > 1.5 * len(_WORD.findall(rest))


def suits(references: Sequence[Sequence[str]]) -> bool:
    found = [is_unspaced(text) for group in references for text in group]
    return sum(found) > _LEAST_SHARE * len(found)


def tokenize(captions: Sequence[str]) -> list[str]:
    """Each character is a token, and so is each other word or number. Punctuation is dropped."""
    plain = (unicodedata.normalize("NFKC", caption).lower() for caption in captions)
    return [" ".join(_WORD.findall(_CHARACTER.sub(r" \g<0> ", text))) for text in plain]
