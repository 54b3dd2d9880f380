"""The part of a caption that a picture can show, which is all that a pretrained model is taught.

A catalogue's title names places, people and years. A model that is taught those learns to invent
them. And a narrator's "In this image we can see" says nothing at all.
"""

from collections.abc import Callable, Sequence

from tracecap.model.text.claims import DANGLING, plain_words
from tracecap.model.text.vocabulary import is_content

_ARTICLES = ("a", "an", "one")


def visible_words(
    sentence: Sequence[str], is_name: Callable[[str, bool], bool]
) -> list[tuple[str, int]]:
    """The words to teach, in lower case, each with its place in `sentence` (-1: none).

    `is_name` is given a word in lower case, and whether it may have had a capital for being one.
    """
    words = [word.lower() for word in sentence]
    start = next((at for at, word in enumerate(words) if is_content(word)), len(words))
    articles = [
        at for at in range(start) if words[at] in _ARTICLES and words[at + 1 : at + 2] != ["of"]
    ]
    start = articles[-1] + 1 if articles else start
    names = _names(sentence, is_name)
    if all(name for name, word in zip(names, words, strict=True) if word[0].isalpha()):
        return []  # even "Buffalo, New York", although a buffalo is a thing
    first = next((at for at in range(start, len(words)) if names[at]), 0)
    # All after the comma goes from "Wheat stubble, central Ohio".
    end = max((at for at in range(start, first) if words[at] == ","), default=None)
    marked = [w.capitalize() if name else w for w, name in zip(words, names, strict=True)]
    # The article keeps a first name from passing for the sentence's own capital.
    said = plain_words(" ".join(["a", *marked[start:end]]))[1:]
    if not any(map(is_content, said)):
        return []
    placed = [("a", articles[-1])] if articles else []
    for word in said:
        found = word in words[start:]
        start = words.index(word, start) + 1 if found else start
        placed.append((word, start - 1 if found else -1))
    return placed


def _names(sentence: Sequence[str], is_name: Callable[[str, bool], bool]) -> list[bool]:
    """In doubt a word is a name: a word lost does less harm than a place learnt."""
    words = [word for word in sentence if word[0].isalpha()]
    if not any(map(str.islower, words)):
        # In "Farmers At Auction" and "FARMERS" a capital tells nothing. "Decatur, Alabama" differs.
        if "".join(words).isupper() or not DANGLING.isdisjoint(map(str.lower, words)):
            return [is_name(word.lower(), False) for word in sentence]
        if len(words) > 1:
            return [word in words for word in sentence]
    capitals = [word != word.lower() and word != "I" for word in sentence]
    names = [
        is_name(word.lower(), capital) or (capital and (at > 0 or word[1:].isupper()))
        for at, (word, capital) in enumerate(zip(sentence, capitals, strict=True))
    ]
    if names[1:2] == [True] and capitals[0] and is_content(sentence[0].lower()):
        names[0] = True  # as in "Little Fork"
    return names
