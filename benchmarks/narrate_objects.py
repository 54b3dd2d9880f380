"""Write narratives about the objects of COCO photographs, for want of real ones.

    python benchmarks/narrate_objects.py instances.json captions.json narratives.jsonl

The photographs, the objects and most of the words are real. The traces and the timings are
simulated. A sentence is what a caption says of an object, if the photograph has only one of its
class, or else the class's name. The pointer wanders over the object's mask meanwhile.
"""

import argparse
import contextlib
import json
from collections import defaultdict
from pathlib import Path

import numpy as np
from pycocotools.coco import COCO

from tracecap.concepts.lexicon import Lexicon
from tracecap.model.text.claims import DANGLING, finished, plain_words
from tracecap.model.text.clauses import first_clause

WORD_SECONDS, PAUSE_SECONDS, POINTS_A_WORD = 0.45, 0.8, 12
MOST_OBJECTS, MOST_WORDS = 5, 7
LEXICON = Lexicon.coco().without_stand_ins()


def phrases(name, captions):
    """What the captions say of one thing of a class, each from its article on."""
    for words in map(plain_words, captions):
        for start, stop, concept in LEXICON.mentions(words):
            while start and words[start - 1] not in DANGLING:
                start -= 1
            named = LEXICON.classes[concept] == name and stop - start <= 3
            if named and start and words[start - 1] in ("a", "an"):
                clause = first_clause(words[start - 1 :], name, {name})
                yield clause if len(clause) <= MOST_WORDS else finished(words[start - 1 : stop])


def narrative(coco, image, captions, rng):
    by_class = defaultdict(list)
    for each in coco.imgToAnns[image["id"]]:
        by_class[coco.cats[each["category_id"]]["name"]].append(each)
    things = []
    for name, instances in by_class.items():
        largest = max(instances, key=lambda each: each["area"] * (not each["iscrowd"]))
        share = np.prod(largest["bbox"][2:]) / (image["width"] * image["height"])
        if 0.01 <= share <= 0.7 and not largest["iscrowd"]:
            said = list(phrases(name, captions)) if len(instances) == 1 else []
            things.append((said[rng.integers(len(said))] if said else ["a", name], largest))
    timed, traces, now = [], [], 0.0
    for chosen in rng.permutation(len(things))[:MOST_OBJECTS]:
        words, instance = things[chosen]
        words = (" ".join(words).capitalize().replace(" ,", ",") + ".").split()
        rows, columns = np.nonzero(coco.annToMask(instance))
        picks = rng.integers(len(rows), size=POINTS_A_WORD * len(words))
        x, y = columns[picks] / image["width"], rows[picks] / image["height"]
        t = now + WORD_SECONDS * np.arange(len(picks)) / POINTS_A_WORD
        points = np.column_stack([x, y, t]).round(4).tolist()
        traces.append([dict(zip("xyt", point, strict=True)) for point in points])
        for word in words:
            start, now = now, round(now + WORD_SECONDS, 3)
            timed.append({"utterance": word, "start_time": start, "end_time": now})
        now += PAUSE_SECONDS
    caption = " ".join(each["utterance"] for each in timed)
    return {"caption": caption, "timed_caption": timed, "traces": traces}


def write(instances, captions, out):
    with contextlib.redirect_stdout(None):
        coco, said = COCO(instances), COCO(captions)
    rng, lines = np.random.default_rng(0), []
    for number, image in sorted(coco.imgs.items()):
        texts = [each["caption"] for each in said.imgToAnns[number]]
        if (told := narrative(coco, image, texts, rng))["caption"]:
            lines.append(json.dumps({"image_id": str(number), "annotator_id": 100} | told) + "\n")
    Path(out).write_text("".join(lines))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("instances", "captions", "out"):
        parser.add_argument(name)
    write(**vars(parser.parse_args()))
