"""The plurals of an English noun. A form that is not a word does no harm, as nothing matches it."""

_IRREGULAR_WORDS = {"ox": "oxen", "die": "dice", "louse": "lice"}
_IRREGULAR_ENDINGS = {
    "man": "men",
    "person": "people",
    "child": "children",
    "mouse": "mice",
    "goose": "geese",
    "foot": "feet",
    "tooth": "teeth",
    "cactus": "cacti",
    "fungus": "fungi",
    "ife": "ives",
    "lf": "lves",
    "af": "aves",
    "rf": "rves",
    "oof": "ooves",
}


def plurals(word: str) -> list[str]:
    forms = [_IRREGULAR_WORDS[word]] if word in _IRREGULAR_WORDS else []
    forms += [
        word.removesuffix(singular) + plural
        for singular, plural in _IRREGULAR_ENDINGS.items()
        if word.endswith(singular)
    ]
    if word.endswith(("s", "x", "z", "ch", "sh", "o")):
        forms.append(f"{word}es")
    if word.endswith("us"):
        forms.append(f"{word}ses")
    if word.endswith("y"):
        forms.append(f"{word[:-1]}ies")
    return forms if word.endswith("s") else [*forms, f"{word}s"]
