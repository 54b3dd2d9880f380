import gzip
import json

import pytest

from tracecap.errors import TracecapError
from tracecap.evaluation.metrics.standard import Item, score
from tracecap.evaluation.pairing import read_pairs

RESULTS = [{"image_id": 7, "caption": "a café"}, {"image_id": 8, "caption": "a cat"}]
NARRATIVES = [
    {"image_id": "7", "annotator_id": 0, "caption": "one\u2028line", "traces": [[]]},
    {"image_id": "7", "annotator_id": 2, "caption": "two"},
    {"image_id": "8", "annotator_id": 0, "caption": "three"},
]
BY_IMAGE = {"7": ["one\u2028line", "two"], "8": ["three"]}
COCO = {
    "images": [{"id": 7}, {"id": 8}],
    "annotations": [{"image_id": int(n["image_id"]), "caption": n["caption"]} for n in NARRATIVES],
}


def lines(records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


@pytest.fixture
def read(tmp_path):
    def write(name, content):
        text = content if isinstance(content, str | bytes) else json.dumps(content)
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return tmp_path / name

    return lambda said, wanted=COCO: read_pairs(write("said", said), write("wanted", wanted))


@pytest.mark.parametrize("references", [COCO, BY_IMAGE, lines(NARRATIVES)])
def test_without_annotators_a_prediction_has_all_references_of_its_image(read, references):
    assert read(RESULTS, references) == ({"7": "a café", "8": "a cat"}, BY_IMAGE, [])


def test_a_trace_has_its_own_caption_alone(read):
    ours = {"image_id": "7", "annotator_id": "0", "caption": "uno", "reference": "not this"}
    said, wanted, [note] = read(lines([ours]), lines(NARRATIVES))
    assert (said, wanted) == ({"7/0": "uno"}, {"7/0": ["one\u2028line"]})
    assert note.startswith("2 of 3 items in")
    assert note.endswith("have no prediction and are not scored: 7/2, 8/0.")


def test_our_predictions_against_coco_captions(read):
    _, wanted, _ = read(lines(NARRATIVES))
    assert wanted == {"7/0": BY_IMAGE["7"], "7/2": BY_IMAGE["7"], "8/0": BY_IMAGE["8"]}


@pytest.mark.parametrize("name", ["7", 7.0, "000000000007", "val/COCO_val2014_000000000007.jpg"])
def test_spellings_of_an_id(read, name):
    assert read([{"image_id": name, "caption": "x"}])[0] == {"7": "x"}


@pytest.mark.parametrize(
    "text", [lines(RESULTS), json.dumps(RESULTS, indent=1)], ids=["jsonl", "json"]
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_as_other_programs_save_it(read, text, encoding, pack):
    saved = pack(f"\n{text}\n".replace("\n", "\r\n").encode(encoding))
    assert read(saved) == read(RESULTS)


def test_joined_files_with_byte_order_marks(read):
    assert read(b"".join(lines([r]).encode("utf-8-sig") for r in RESULTS)) == read(RESULTS)


@pytest.mark.parametrize(
    ("predictions", "message"),
    [
        ([*RESULTS, {"image_id": "7", "caption": ""}], r"duplicate .* 7 \(entry 1, entry 3\)"),
        (lines(NARRATIVES + NARRATIVES[1:2]), r"duplicate .* 7/2 \(line 2, line 4\)"),
        ([*RESULTS, {"image_id": 9, "caption": ""}], r"1 of 3 .* no reference .*: 9 \(entry 3\)"),
        ([{"image_id": 7, "annotator_id": 5, "caption": ""}], r"no reference .*: 7/5 \(entry 1\)"),
        ([{"image_id": i, "caption": ""} for i in range(10, 35)], r"\(entry 10\) and 15 more"),
        ([{"image_id": 7, "caption": None}], r"entry 1: Expected `str`, got `null`"),
        (lines([RESULTS[0], {"image_id": 8}]), r"line 2: .*missing required field `caption`"),
        (lines(RESULTS)[:-5], r"line 2, column \d+: not valid JSON"),
        ('{"7": ["a"], "7": ["b"]}', 'repeats the key "7"'),
        ({"BLEU-1": 3}, "not a file of captions"),
        ("", "holds no captions"),
        ([], "holds no captions"),
        (lines(RESULTS).encode("cp1252"), "Save it as UTF-8"),
        (gzip.compress(lines(RESULTS).encode(), mtime=0)[:-9], "damaged gzip"),
    ],
    ids=lambda value: "",
)
def test_mistakes_are_named_with_file_and_place(read, predictions, message):
    with pytest.raises(TracecapError, match=f"said.*{message}"):
        read(predictions, lines(NARRATIVES))


def test_a_narrative_given_twice_is_refused(read):
    with pytest.raises(TracecapError, match=r"wanted has duplicate .* 7/0 \(line 1, line 4\)"):
        read(RESULTS, lines(NARRATIVES * 2))


def test_a_missing_file(tmp_path):
    with pytest.raises(TracecapError, match="absent cannot be read"):
        read_pairs(tmp_path / "absent", tmp_path)


def test_known_scores(shared_data, require):
    require("java")
    predictions, references, notes = read_pairs(
        shared_data / "metrics/captions_val2014_fakecap_results.json",
        shared_data / "metrics/references-tokenised.json",
    )
    known = {"BLEU-1": 57.94, "BLEU-2": 40.44, "BLEU-3": 27.85, "BLEU-4": 19.08}
    known |= {"METEOR": 19.53, "ROUGE-L": 39.63, "CIDEr-D": 59.98}
    scores = score([Item(key, None, predictions[key], references[key]) for key in predictions])
    assert {name: scores.values[name] for name in known} == pytest.approx(known, abs=0.05)
    assert (len(predictions), scores.tokenizer, notes + scores.notes) == (1000, "ptb", [])
