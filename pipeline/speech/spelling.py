"""A written word in the letters that it is heard in: "1939," is NINETEEN THIRTY NINE."""

import re

from anyascii import anyascii
from num2words import num2words

ALPHABET = "_|ABCDEFGHIJKLMNOPQRSTUVWXYZ'"
"""CTC's blank, the space between words, and the letters."""
BLANK, SPACE = 0, 1

_SIGNS = str.maketrans({"&": " and ", "%": " percent ", "+": " plus ", "@": " at "})
_TITLES = {"MR": "MISTER", "MRS": "MISSUS", "DR": "DOCTOR", "OK": "OKAY"}
_NUMBER = re.compile(r"(\$)?(\d{1,3}(?:,\d{3}){1,3}|\d{1,12})(\.\d{1,6})?((?:st|nd|rd|th|'?s)\b)?")


def spelt(word: str) -> list[str]:
    """The words that are said for it. Punctuation has none."""
    plain = _NUMBER.sub(_in_words, anyascii(word).lower()).translate(_SIGNS).upper()
    return [_TITLES.get(part, part) for part in re.findall(r"[A-Z]+(?:'[A-Z]+)*", plain)]


def codes(letters: str) -> list[int]:
    return [ALPHABET.index(letter) for letter in letters]


def _in_words(number: re.Match[str]) -> str:
    dollars, whole, fraction, ending = number.groups("")
    is_year = re.fullmatch(r"(1[1-9]|20)\d\d", whole) and not fraction
    form = "ordinal" if ending[-1:] not in "s" else "year" if is_year else "cardinal"
    said = num2words(int(whole.replace(",", "")), to=form)
    if fraction:
        said += " point " + " ".join(num2words(int(digit)) for digit in fraction[1:])
    if ending.endswith("s"):
        said = re.sub("y$", "ie", said) + "s"
    return f" {said} {'dollars' if dollars else ''} "
