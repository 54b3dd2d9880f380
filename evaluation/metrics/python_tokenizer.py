"""The PTB tokenizer's rules that matter in captions, for machines without Java.

The word lists are model-labelled. docs/reference/evaluation.md has the measured agreement.
"""

from collections.abc import Sequence

import regex
from pycocoevalcap.tokenizer.ptbtokenizer import PUNCTUATIONS

_ABBREVIATIONS = (
    "mr|mrs|ms|dr|prof|st|ste|mt|ft|jr|sr|vs|etc|inc|co|corp|ltd|bros|dept|ave|blvd|rd|sq"
    "|jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec"
)
_SENTENCE_STARTS = (
    "A|About|After|An|As|At|But|He|Her|Here|However|If|In|It|Many|More|Now|Once|One|Other|Our"
    "|She|Since|So|Some|Such|That|The|Their|Then|There|These|They|This|We|What|When|While|You"
)
_CHARACTER = r"[\p{L}\p{M}\d]"
_WORD = rf"\p{{L}}{_CHARACTER}*"
_PART = rf"(?:[dol]'(?={_CHARACTER}{{2}}))?{_CHARACTER}+"

# As in Stanford's lexer, the longest match wins, and the earlier rule wins a tie. Where a rule has
# a group, that is the token, and the rest is context that counts towards the length.
_RULES = [
    regex.compile(rule, regex.IGNORECASE)
    for rule in (
        r"(can)not|(gon|wan)na|(got)ta|(lem|gim)me",
        r"([a-z]*[a-mo-z])n't",
        r"n't|'(?:s|m|d|re|ve|ll)(?![a-z])|'n'|'n(?!\S)|'em|'[2-9]0s|'\d\d(?!\S)",
        r"[a-z]+[aeiouy]'[aeiou][a-z]*|(?-i:[A-HJ-XZ])'[a-z]{2,}",  # ma'am, O'Neil
        rf"{_PART}(?:[-_]{_PART})*",  # black-and-white, o'clock
        rf"{_WORD}(?:[.!?]{_WORD})+",  # a period without a space does not part words
        r"[a-z\d][a-z\d.,]{0,99}(?:-[a-z\d]+)+",  # 2.5-inch. Unbounded, a,a,a,... is quadratic
        r"[a-z\d]+(?:-[a-z]+){0,2}(?:/[a-z\d]+(?:-[a-z]+){0,2}){1,2}",  # and/or
        r"[-+]?\d*(?:[.:,]\d+)+|[-+]\d+|\d{1,4}[- ]\d{1,4}/\d{1,4}",
        r"(?-i:[A-Z]+(?:[+&][A-Z]+)+)",  # AT&T
        rf"(?:{_ABBREVIATIONS})\.|[a-z](?:\.[a-z])+\.|no\.(?= ?\d)",
        rf"[a-z]\.(?!$| (?-i:{_SENTENCE_STARTS})(?!\S))",  # an initial, unless the sentence ends
        rf"({_WORD}\.)[,;:]",
        rf"</?[a-z][\w.:-]*>|[#@]{_WORD}",  # <unk>
        r"[?!]+|\.{3,}|--+|\*+|_+|\S",
    )
]
_PLAIN_WORD = regex.compile(r"(?!cannot|gonna|wanna|gotta|lemme|gimme)[a-z]+(?!\S)", regex.I)
_UNTOKENIZABLE = regex.compile(r"[\p{C}\ufe00-\ufe0f\U00010000-\U0010ffff]")
_ASCII = str.maketrans(
    {"‘": "`", "’": "'", "“": '"', "”": '"', "–": " -- ", "—": " -- ", "…": "...", "\xad": ""}
)
# pycocoevalcap means to drop brackets, but lists them in capitals and so keeps them.
_SPELLINGS = {
    "(": "-lrb-",
    ")": "-rrb-",
    "[": "-lsb-",
    "]": "-rsb-",
    "{": "-lcb-",
    "}": "-rcb-",
    '"': "''",
}


def tokenize(captions: Sequence[str]) -> list[str]:
    """Each caption as lower-case tokens joined by spaces, without punctuation."""
    return [_tokenize(caption) for caption in captions]


def _tokenize(caption: str) -> str:
    text = _UNTOKENIZABLE.sub(" ", caption.translate(_ASCII)).replace("&amp;", "&")
    text = " ".join(text.split())
    tokens, position = [], 0
    while position < len(text):
        token = _token_at(text, position)
        position += len(token)
        position += text.startswith(" ", position)
        tokens.append(_SPELLINGS.get(token, token.lower().replace(" ", "\xa0")))
    return " ".join(token for token in tokens if token not in PUNCTUATIONS)


def _token_at(text: str, position: int) -> str:
    if plain := _PLAIN_WORD.match(text, position):  # nine tokens in ten need no other rule
        return plain[0]
    matches = (match for rule in _RULES if (match := rule.match(text, position)))
    longest = max(matches, key=lambda match: match.end())
    return longest[longest.lastindex or 0]
