"""Text as the tokens that a store holds, a model writes and a word list matches."""

import unicodedata
from functools import lru_cache

import regex

_TOKEN = regex.compile(
    r"""(?V1x)
    [\p{Han}\p{Hiragana}\p{Katakana}]          # scripts without spaces: a character each
    | \d+ (?:[.,:]\d+)+                        # 3.5, 1,000 and 10:30
    | (?<word>[\w--[\p{Han}\p{Hiragana}\p{Katakana}]]+) (?:['-](?&word))*   # t-shirt, it's
    | [^\s\p{C}]                               # any other visible mark
    """
)


@lru_cache(maxsize=1 << 16)  # utterances are mostly single, common words
def tokenize(text: str) -> tuple[str, ...]:
    """Lower-case words, numbers and punctuation marks."""
    return as_written(unicodedata.normalize("NFKC", text).lower())


def as_written(text: str) -> tuple[str, ...]:
    """The same tokens, with their capitals."""
    plain = unicodedata.normalize("NFKC", text).replace("’", "'")
    return tuple(match[0] for match in _TOKEN.finditer(plain))
