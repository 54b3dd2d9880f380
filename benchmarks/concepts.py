"""How well our word list finds objects in COCO's val2017 captions.

The target: at least 95% of the mentions that the attention-penalty paper's list finds. The list and
its rules were tuned on images with even ids, so the other figures come from those with odd ids.
"""

import argparse
import gzip
import json
import sys
from pathlib import Path

from tracecap.concepts.lexicon import Lexicon
from tracecap.store.tokens import tokenize

TARGET = 0.95

# Model-labelled, after the rules were fixed: the ids of the captions of odd images in which
# "orange" is the fruit or a piece of it. In the others it is a colour, a juice, a tree or a cake.
FRUIT = frozenset(
    """
    74822 77963 78548 79208 110291 115469 120792 128423 129470 130443 130548 130665 133797 136136
    152262 155682 162174 162651 163812 321580 322639 368801 369434 375701 375806 562378 573960
    587396 671721 671842 672532 675912 676261 677262 677344 677506 679593 738534
    """.split()  # noqa: SIM905
)


def read_captions(data):
    """Each caption's id, image and tokens."""
    annotations = json.loads((data / "metrics/captions_val2017.json").read_bytes())["annotations"]
    return [(str(a["id"]), a["image_id"], tokenize(a["caption"])) for a in annotations]


def read_objects(data):
    """The classes that COCO's annotators found in each image."""
    with gzip.open(data / "replay-source/coco-val-words-tags-boxes.jsonl.gz") as lines:
        records = map(json.loads, lines)
        return {r["image_id"]: {o[0].replace("-", " ") for o in r["objects"]} for r in records}


def coverage(ours, theirs, captions, literal):
    """Their mentions that one of ours overlaps with the same class, and all their mentions.

    Both lists have COCO's order of classes.
    """
    found = total = 0
    for _, _, tokens in captions:
        classes = {i: m.concept for m in ours.mentions(tokens) for i in range(m.start, m.stop)}
        for start, stop, concept in theirs.mentions(tokens, literal=literal):
            found += any(classes.get(i) == concept for i in range(start, stop))
            total += 1
    return found, total


def called_fruit(lexicon, captions, literal=False):
    """The captions whose word "orange" is taken for the fruit."""
    return [
        (name, image)
        for name, image, tokens in captions
        if any(tokens[m.start] == "orange" for m in lexicon.mentions(tokens, literal=literal))
    ]


def present(lexicon, captions, objects, literal):
    """The mentions whose class is annotated in the image, and all mentions."""
    names = Lexicon.coco().classes
    hits = [
        names[mention.concept] in objects[image]
        for _, image, tokens in captions
        if image in objects
        for mention in lexicon.mentions(tokens, literal=literal)
    ]
    return sum(hits), len(hits)


def show(name, part, whole):
    print(f"{name}: {part:,} of {whole:,} ({part / whole:.1%})")


def show_proposal(proposed, ours, captions, objects):
    names = Lexicon.parse("\n".join(ours.classes))
    agreed = [
        [mention.concept for mention in ours.mentions([word])] == [concept]
        for concept, line in enumerate(proposed.text.splitlines())
        for word in line.split(", ")[1:]
    ]
    show("Proposed words that our list gives the same class", sum(agreed), len(agreed))
    for title, lexicon in (("The class names alone", names), ("The unedited proposal", proposed)):
        show(f"{title}: our mentions found", *coverage(lexicon, ours, captions, False))
        show("  the class is in the image", *present(lexicon, captions, objects, False))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds metrics/, lexicon/ and replay-source/")
    parser.add_argument("--proposal", type=Path, help="also judge this list from propose-concepts")
    arguments = parser.parse_args()
    data = arguments.data
    ours, theirs = Lexicon.coco(), Lexicon.read(data / "lexicon/coco_class_name.txt")
    captions, objects = read_captions(data), read_objects(data)
    unseen = [caption for caption in captions if caption[1] % 2]

    found, total = coverage(ours, theirs, captions, literal=True)
    show("Found, of all that the paper's list matches", found, total)
    show("  on odd images", *coverage(ours, theirs, unseen, literal=True))
    show("  of those that are no colour or modifier", *coverage(ours, theirs, captions, False))

    for title, literal in (("Every 'orange' as a fruit", True), ("With the rules", False)):
        called = called_fruit(ours, unseen, literal)
        right = sum(name in FRUIT for name, _ in called)
        annotated = ["orange" in objects[image] for _, image in called if image in objects]
        show(f"{title}: is the fruit", right, len(called))
        show("  fruits found", right, len(FRUIT))
        show("  the image has an annotated orange", sum(annotated), len(annotated))

    show("The class is in the image: the paper's list", *present(theirs, unseen, objects, True))
    show("  ours", *present(ours, unseen, objects, False))
    show("  ours without stand-ins", *present(ours.without_stand_ins(), unseen, objects, False))
    if arguments.proposal:
        show_proposal(Lexicon.read(arguments.proposal), ours, unseen, objects)
    return found / total < TARGET


if __name__ == "__main__":
    sys.exit(main())
