import gzip
import json
import logging
from pathlib import Path

import made
import pytest
from made import as_json, tracecap

from tracecap.errors import TracecapError
from tracecap.evaluation.caption_files import MAX_CHARACTERS
from tracecap.evaluation.metrics.standard import score
from tracecap.evaluation.pairing import read_pairs, references_in
from tracecap.pipeline.readers.annotations.options import ReadingOptions
from tracecap.store.image_ids import image_id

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


def write(name, content):
    text = content if isinstance(content, str | bytes) else json.dumps(content)
    Path(name).write_bytes(text.encode() if isinstance(text, str) else text)
    return Path(name)


def pairs(predictions, references, way=None):
    return read_pairs(predictions, references, (ReadingOptions(),) * 2, way)


def read(said, wanted=COCO, way=None):
    items, notes = pairs(write("said", said), write("wanted", wanted), way)
    return {i.key: i.caption for i in items}, {i.key: i.references for i in items}, notes


def results(*images):
    return [{"image_id": image, "caption": "A thing."} for image in images]


def coco(files):
    """Each file's caption is its own name."""
    return {
        "images": [{"id": n, "file_name": name} for n, name in files.items()],
        "annotations": [{"image_id": n, "caption": f"Of {name}"} for n, name in files.items()],
    }


def karpathy(*files):
    def image(n, name):
        fields = {"imgid": n, "cocoid": 70 + n, "split": ("test", "restval")[n % 2]}
        return fields | {"filename": name, "sentences": [{"raw": f"Of {name}"}]}

    return {"images": [image(n, name) for n, name in enumerate(files)]}


@pytest.mark.parametrize("references", [COCO, BY_IMAGE, lines(NARRATIVES)])
def test_without_annotators_a_prediction_has_all_references_of_its_image(references):
    assert read(RESULTS, references) == ({"7": "a café", "8": "a cat"}, BY_IMAGE, [])


def test_a_trace_has_its_own_caption_alone():
    ours = {"image_id": "7", "annotator_id": "0", "caption": "uno", "reference": "not this"}
    said, wanted, [note] = read(lines([ours]), lines(NARRATIVES))
    assert (said, wanted) == ({"7/0": "uno"}, {"7/0": ["one\u2028line"]})
    assert note == "Items of wanted with no prediction or no usable reference (2 of 3): 7/2, 8/0."


def test_our_predictions_against_coco_captions():
    _, wanted, _ = read(lines(NARRATIVES))
    assert wanted == {"7/0": BY_IMAGE["7"], "7/2": BY_IMAGE["7"], "8/0": BY_IMAGE["8"]}


@pytest.mark.parametrize("name", ["7", 7.0, "000000000007", "val/COCO_val2014_000000000007.jpg"])
def test_spellings_of_an_id(name):
    assert read([{"image_id": name, "caption": "x"}])[0] == {"7": "x"}


@pytest.mark.parametrize(
    "text", [lines(RESULTS), json.dumps(RESULTS, indent=1)], ids=["jsonl", "json"]
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_as_other_programs_save_it(text, encoding, pack):
    saved = pack(f"\n{text}\n".replace("\n", "\r\n").encode(encoding))
    assert read(saved) == read(RESULTS)


def test_joined_files_with_byte_order_marks():
    assert read(b"".join(lines([r]).encode("utf-8-sig") for r in RESULTS)) == read(RESULTS)


@pytest.mark.parametrize(
    ("predictions", "message"),
    [
        (
            [*RESULTS, {"image_id": "7", "caption": ""}],
            r"duplicate .* 7 \(7 at record 1, 7 at record 3\)",
        ),
        (lines(NARRATIVES + NARRATIVES[1:2]), r"duplicate .* 7/2 \(7 at line 2, 7 at line 4\)"),
        ([*RESULTS, {"image_id": 9, "caption": ""}], r"1 of 3 .* no reference .*: 9 \(record 3\)"),
        ([{"image_id": 7, "annotator_id": 5, "caption": ""}], r"no reference .*: 7/5 \(record 1\)"),
        ([{"image_id": i, "caption": ""} for i in range(10, 35)], r"\(record 10\) and 15 more"),
        ([{"image_id": 7, "caption": None}], "record 1: no caption: it is null"),
        (lines([RESULTS[0], {"image_id": 8}]), "line 2: no caption: it is null or missing"),
        (lines(RESULTS)[:-5], r"line 2: not JSON.* column \d+"),
        ('{"7": ["a"], "7": ["b"]}', "duplicate captions for 7"),
        ({"BLEU-1": 3}, "no reference in wanted: BLEU-1"),
        ([{"image_id": 7, "caption": "a," * MAX_CHARACTERS}], "record 1: .*limit is 30,000"),
        ("", "is empty"),
        ([], "holds no captions"),
        (gzip.compress(lines(RESULTS).encode(), mtime=0)[:-9], "damaged or cut-off gzip"),
    ],
    ids=lambda value: "",
)
def test_mistakes_are_named_with_file_and_place(predictions, message):
    with pytest.raises(TracecapError, match=f"said.*{message}"):
        read(predictions, lines(NARRATIVES))


def test_a_narrative_given_twice_is_refused():
    with pytest.raises(
        TracecapError, match=r"wanted has duplicate .* 7/0 \(7 at line 1, 7 at line 4\)"
    ):
        read(RESULTS, lines(NARRATIVES * 2))


def test_a_missing_file():
    with pytest.raises(TracecapError, match="Cannot read absent"):
        pairs(Path("absent"), Path())


@pytest.mark.parametrize(
    ("said", "wanted", "way"),
    [
        (results("b.jpg", "a.jpg"), coco({1: "a.jpg", 2: "b.jpg"}), "name"),
        (results("b", "a"), coco({1: "a.jpg", 2: "b.jpg"}), "name"),
        (results(2, 1), coco({1: "a.jpg", 2: "b.jpg"}), "id"),
        (results(2.0, 1.0), coco({1: "a.jpg", 2: "b.jpg"}), "id"),
        (results(1, 0), karpathy("a.jpg", "b.jpg"), "imgid"),
        (results(71, "70"), karpathy("a.jpg", "b.jpg"), "cocoid"),
        (results("x/b.jpg", "x/a.jpg"), karpathy("a.jpg", "b.jpg"), "name"),
        (coco({1: "b.jpg", 2: "a.jpg"}), coco({1: "a.jpg", 2: "b.jpg"}), "name"),
        (
            coco({2: "y.jpg", 1: "x.jpg"}),
            {"1": ["Of a.jpg"], "2": ["Of b.jpg"]},
            "id",
        ),
    ],
)
def test_one_way_of_matching_is_found_and_named(said, wanted, way, caplog):
    with caplog.at_level(logging.INFO, "tracecap"):
        assert [*read(said, wanted)[1].values()] == [["Of b.jpg"], ["Of a.jpg"]]
    assert f"matched by their {way}." in caplog.text


@pytest.mark.parametrize(
    ("wanted", "way"),
    [(coco({0: "1.jpg", 1: "0.jpg"}), "id"), (karpathy("1.jpg", "0.jpg"), "imgid")],
)
def test_two_ways_that_disagree_are_left_to_the_user(wanted, way):
    with pytest.raises(
        TracecapError, match=f"0.jpg by its name, and 1.jpg by its {way}.*--match-by"
    ):
        read(results(0, 1), wanted)
    assert read(results(0, 1), wanted, way)[1]["0"] == ["Of 1.jpg"]
    assert read(results(0, 1), wanted, "name")[1]["0"] == ["Of 0.jpg"]
    assert read(results("0.jpg", "1.jpg"), wanted)[1]["0"] == ["Of 0.jpg"]


def test_results_that_also_name_their_files_still_match_by_id():
    said = [{"image_id": 8, "file_name": "z.jpg", "caption": "A cat."}]
    assert read(said, BY_IMAGE)[1] == {"8": ["three"]}


def test_a_placeholder_keeps_its_annotator():
    said = [{"image_id": 7, "annotator_id": 2, "caption": "-"}]
    assert read(said, lines(NARRATIVES))[:2] == ({"7/2": "-"}, {"7/2": ["two"]})


@pytest.mark.parametrize("form", [json.dumps, lambda said: "\n".join(map(json.dumps, said))])
def test_a_prediction_that_was_cut_within_an_emoji_is_scored(form):
    said = form([{"image_id": 8, "caption": "three \ud83d"}])
    items, _ = pairs(write("said", said), write("wanted", COCO))
    assert [(each.caption[:5], each.references) for each in items] == [("three", ["three"])]


def test_ways_are_not_mixed():
    with pytest.raises(TracecapError, match="1 of 2 predictions have no reference"):
        read(results("a.jpg", 2), coco({1: "a.jpg", 2: "b.jpg"}))


def test_pictures_with_one_name_are_kept_apart_by_id_or_else_refused():
    wanted = coco({5: "x/a.jpg", 6: "y/a.jpg", 7: "y/b.jpg"})
    assert read(results(5, 6), wanted)[1] == {"5": ["Of x/a.jpg"], "6": ["Of y/a.jpg"]}
    assert read(results("b.jpg"), wanted)[1] == {"b": ["Of y/b.jpg"]}
    with pytest.raises(TracecapError, match=r"wanted.*x/a\.jpg and y/a\.jpg"):
        read(results("a.jpg"), wanted)
    with pytest.raises(TracecapError, match=r"said.*x/a\.jpg.*y/a\.jpg"):
        read(results("x/a.jpg", "y/a.jpg"), coco({5: "a.jpg"}))
    with pytest.raises(TracecapError, match=r"x/a\.jpg and y/a\.jpg"):
        references_in(write("wanted", wanted), ReadingOptions(), ["a"])


def test_photographs_are_matched_by_file_name_and_else_by_id():
    wanted = write("wanted", coco({1: "2.jpg", 2: "b.jpg"}))
    assert references_in(wanted, ReadingOptions(), ["1", "2"])["2"] == ["Of 2.jpg"]
    assert references_in(wanted, ReadingOptions(), ["1"])["1"] == ["Of 2.jpg"]


def test_an_annotation_needs_no_entry_among_the_images():
    assert read(RESULTS, COCO | {"images": [{"id": 7}]})[1] == BY_IMAGE


def test_flagged_references_and_placeholders_are_skipped_and_counted():
    wanted = coco({1: "a.jpg", 2: "b.jpg"})
    wanted["annotations"][1]["is_precanned"] = True
    wanted["annotations"] += [
        {"image_id": 1, "caption": "spam spam", "is_rejected": True},
        {"image_id": 1, "caption": "N/A"},
        {"image_id": 1, "caption": None},
    ]
    _, references, notes = read(results(1, 2), wanted)
    assert references == {"1": ["Of a.jpg"]}
    assert notes[:3] == [
        "References skipped as flagged (2), first at wanted, annotation 2.",
        "References skipped as placeholder (1), first at wanted, annotation 4.",
        "References skipped as not described (1), first at wanted, annotation 5.",
    ]
    assert notes[3].endswith("no usable reference (1 of 2): 2.")
    with pytest.raises(TracecapError, match="wanted has no usable caption: each is placeholder"):
        read(results(1), {"1": ["-"]})


@pytest.mark.parametrize(
    "said",
    [
        "image,caption\n7.jpg,\n8.jpg,none\n",
        "7.jpg\t\n8.jpg\tnone\n9.jpg\tA cat.\n",
        [{"image_id": 7, "caption": ""}, {"image_id": 8, "caption": "none"}],
        lines([{"image": "7.jpg", "caption": ""}, {"image": "8.jpg", "caption": "none"}]),
    ],
)
def test_a_prediction_counts_whatever_it_says(said):
    found, *_ = read(said, results(7, 8, 9))
    assert (found["7"], found["8"]) == ("", "none")


def test_a_narrative_may_have_only_its_timed_words():
    record = made.narrative(7)
    caption = record.pop("caption")
    assert read(RESULTS[:1], lines([record]))[1] == {"7": [caption]}


def test_a_folder_of_sidecars_serves_on_either_side():
    folder = made.write_photographs(Path("photos"), [7, 8])
    for image in (7, 8):
        (folder / f"{image:012}.txt").write_text(f"Number {image}.")
    assert pairs(folder, folder) == (
        [(i, None, f"Number {i}.", [f"Number {i}."]) for i in "78"],
        [],
    )


def test_each_file_has_its_own_column_flags():
    write(
        "both.csv", "file,ours,theirs\na.jpg,a café in a town,a café in the town\n".encode("cp1250")
    )
    command = ["score", "--no-meteor", "--predictions=both.csv", "--references=both.csv"]
    command += ["--encoding=cp1250", "--caption-column=theirs"]
    assert "--prediction-caption-column" in tracecap(*command, code=1).stderr
    found = tracecap(*command, "--prediction-caption-column=2", "--json")
    assert json.loads(found.stdout)["BLEU-1"] == pytest.approx(80)
    ours, theirs = found.stderr.splitlines()[:2]
    assert "ours" in ours and "theirs" in theirs and "guess" not in found.stderr


def test_whatever_caption_writes_can_be_scored(pictured):
    command = ("caption", "--run", pictured / "gradcam", pictured / "images")
    listed = as_json(*command)
    write("out.json", listed)
    write("out.txt", tracecap(*command).stdout)
    for name in ("out.csv", "out.jsonl"):
        tracecap(*command, "--output", name)
    wanted = {image_id(each["image"]): each["caption"] for each in listed}
    assert len(wanted) > 2 and all(wanted.values())
    for path in map(Path, ("out.json", "out.txt", "out.csv", "out.jsonl")):
        items, _ = pairs(path, path)
        assert {i.key: (i.caption, i.references) for i in items} == {
            image: (text, [text]) for image, text in wanted.items()
        }


def test_known_scores(shared_data, require):
    require("java")
    items, notes = pairs(
        shared_data / "metrics/captions_val2014_fakecap_results.json",
        shared_data / "metrics/references-tokenised.json",
    )
    known = {"BLEU-1": 57.94, "BLEU-2": 40.44, "BLEU-3": 27.85, "BLEU-4": 19.08}
    known |= {"METEOR": 19.53, "ROUGE-L": 39.63, "CIDEr-D": 59.98}
    scores = score(items)
    assert {name: scores.values[name] for name in known} == pytest.approx(known, abs=0.05)
    assert (len(items), scores.tokenizer, notes + scores.notes) == (1000, "ptb", [])
