"""The part of a caption that a picture can show, which is all that a pretrained model is taught.

A catalogue's title names places, people and years. A model that is taught those learns to invent
them. And a narrator's "In this image we can see" says nothing at all.
"""

from collections.abc import Callable, Sequence

from tracecap.model.text.claims import plain_words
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
    articles = [at for at in range(start) if words[at] in _ARTICLES]
    start = articles[-1] + 1 if articles else start
    # In "Farmers At Auction" and "FARMERS AT AUCTION" a capital tells nothing.
    titled = len(words) > 2 and not any(w.islower() and is_content(w) for w in sentence)
    capitals = [word != word.lower() and word != "I" for word in sentence]
    names = [
        is_name(word, capital) or (capital and at > 0 and not titled)
        for at, (word, capital) in enumerate(zip(words, capitals, strict=True))
    ]
    if names[1:2] == [True] and capitals[0] and start == 0:  # as in "Little Fork"
        names[0] = True
    marked = [w.capitalize() if name else w for w, name in zip(words, names, strict=True)]
    # The article keeps a first name from passing for the sentence's own capital.
    said = plain_words(" ".join(["a", *marked[start:]]))[1:]
    if not any(map(is_content, said)):
        return []
    placed = [("a", articles[-1])] if articles else []
    for word in said:
        found = word in words[start:]
        start = words.index(word, start) + 1 if found else start
        placed.append((word, start - 1 if found else -1))
    return placed
