import gzip
import json
import shutil
import sys

import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pycocoevalcap.rouge.rouge import Rouge

from tracecap.errors import TracecapError
from tracecap.evaluation.metrics import java, meteor, ptb_tokenizer, standard
from tracecap.evaluation.metrics.rouge import rouge_l
from tracecap.evaluation.metrics.standard import MAX_WORDS, METRICS, Item
from tracecap.evaluation.metrics.validation import cider

PYTHON = sys.executable
SAID = {"z": "A dog runs on the beach.", "a": "two red buses"}
WANTED = {"a": ["Two cats sleep.", "a sofa"], "z": ["a dog runs on the beach"], "unused": ["x"]}

# Stands in for SPICE: it scores an item by its number of words, and answers in reverse order.
MOCK_SPICE = """
if "-version" in sys.argv:
    print('openjdk version "{version}" 2024-01-16', file=sys.stderr)
elif "-out" in sys.argv:
    out = sys.argv.index("-out")
    jars = sys.argv[sys.argv.index("-cp") + 1].split(os.pathsep)
    assert len(jars) == 3 and all(map(os.path.isfile, jars))
    results = [
        dict(image_id=i["image_id"], scores=dict(All=dict(f=len(i["test"].split()) / 10 or None)))
        for i in json.load(open(sys.argv[out - 1]))
    ]
    json.dump(results[::-1][:{answers}], open(sys.argv[out + 1], "w"))
    print("SPICE evaluation took: 1 s")
"""


def score(said, wanted, **options):
    return standard.score([Item(key, None, said[key], wanted[key]) for key in said], **options)


@pytest.fixture
def no_java(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "executable", str(tmp_path / "env" / "python"))
    monkeypatch.setenv("PATH", str(tmp_path / "path"))
    monkeypatch.delenv("JAVA_HOME", raising=False)


@pytest.fixture
def mock_java(no_java, tmp_path):
    def install(body, folder="path"):
        program = tmp_path / folder / "java"
        program.parent.mkdir(parents=True)
        program.write_text(f"#!/usr/bin/env -S '{PYTHON}'\nimport json, os, sys, time\n{body}")
        program.chmod(0o755)
        return str(program)

    return install


@pytest.fixture
def corenlp(tmp_path):
    folder = tmp_path / "core nlp" / "stanford-corenlp-full-2015-12-09"
    folder.mkdir(parents=True)
    for name in ("stanford-corenlp-3.6.0.jar", "stanford-corenlp-3.6.0-models.jar"):
        (folder / name).touch()
    return folder.parent


def test_worked_out_on_paper(no_java):
    values = score({"k": "the the the cat"}, {"k": ["the cat sat on a mat"]}).values
    assert values["BLEU-1"] == pytest.approx(100 * 2 / 4 * 0.60653, abs=0.01)  # e^(1 - 6/4)
    assert values["ROUGE-L"] == pytest.approx(100 * 2.44 * (1 / 2 * 1 / 3) / (1 / 3 + 1.44 / 2))
    assert values["ROUGE-1-F1"] == pytest.approx(40)
    assert values["ROUGE-1-F1-unclipped"] == pytest.approx(100 * 2.44 * (1 / 3) / (1 / 3 + 1.44))
    assert values["length-error"] == 2


def test_per_item_follows_the_predictions_and_averages_to_the_value(no_java):
    scores = score(SAID, WANTED)
    assert scores.per_item["ROUGE-1-F1"] == pytest.approx([100, 100 / 3])
    assert scores.per_item["length-error"] == pytest.approx([0, 0.5])
    assert scores.per_item["CIDEr-D"][0] == pytest.approx(1000)
    assert all(scores.values[name] == terms.mean() for name, terms in scores.per_item.items())


def test_without_java_the_rest_runs_and_prints_nothing(no_java, capfd):
    result = json.loads(json.dumps(score(SAID, WANTED).to_json(), allow_nan=False))
    assert list(result) == [*METRICS, "skipped", "tokenizer", "notes", "items"]
    assert [name for name in METRICS if result[name] is None] == list(result["skipped"])
    assert list(result["skipped"]) == ["METEOR", "SPICE"]
    assert "Java was not found" in result["skipped"]["METEOR"]
    assert (result["tokenizer"], result["items"]) == ("python", 2)
    assert capfd.readouterr().out == ""


def test_meteor_can_be_turned_off(no_java):
    assert score(SAID, WANTED, meteor=False).skipped["METEOR"] == "turned off"


def test_cider_on_one_item_is_explained(no_java):
    scores = score({"z": SAID["z"]}, WANTED)
    assert scores.values["CIDEr-D"] == 0
    assert "always 0 on a single item" in scores.notes[-1]


def test_empty_captions_are_named_and_earn_nothing(no_java):
    scores = score({"a": "", "b": " . ", "c": "dog"}, {"a": ["cat"], "b": ["!"], "c": ["dog"]})
    assert scores.per_item["ROUGE-L"] == pytest.approx([0, 0, 100])
    assert scores.notes[1:] == [
        "Empty predictions, scored as 0 (2 of 3): a, b.",
        "Items with an empty reference (1 of 3): b.",
    ]


def test_nothing_to_compare(no_java):
    with pytest.raises(TracecapError, match="No reference holds a word"):
        score({"a": "dog"}, {"a": ["."]})


CAPTIONS = st.lists(st.sampled_from(["a", "b", "c", "1\xa01/2"]), max_size=80).map(" ".join)


@settings(derandomize=True, deadline=None)
@given(CAPTIONS.filter(bool), st.lists(CAPTIONS, min_size=1, max_size=3))
def test_rouge_l_is_exactly_that_of_pycocoevalcap(prediction, references):
    assert rouge_l(prediction, references) == Rouge().calc_score([prediction], references)


@pytest.mark.parametrize(
    ("said", "wanted", "bleu"),
    [
        ("一只猫在草地上。", "一只狗在草地上", 6 / 7),
        ("一只 猫 在 草地 上", "一只狗，在草地上", 6 / 7),
        ("2个人拿着iPad", "３个人拿着 IPAD", 5 / 6),
        ("ネコがボールで遊ぶ", "ｲﾇがﾎﾞｰﾙで遊ぶ", 7 / 9),
        ("𠮷野家的门", "𠮷野家的窗", 4 / 5),
        ("แมวนอน", "หมานอน", 4 / 6),
        ("ແມວນອນ", "ຫມານອນ", 4 / 6),
        ("ឆ្មាដេក។", "ឆ្កែដេក", 5 / 7),
        ("ခွေးနီ။", "ခွေးဝါ", 4 / 6),
    ],
)
def test_a_script_without_spaces_is_scored_by_characters(mock_java, corenlp, said, wanted, bleu):
    mock_java("sys.exit('Java was asked')")
    scores = score({"k": said}, {"k": [wanted]}, spice=corenlp)
    assert scores.values["BLEU-1"] == pytest.approx(100 * bleu)
    assert scores.tokenizer == "character" and "scored by characters" in scores.notes[0]
    reason = "it cannot take characters, as it matches English words"
    assert scores.skipped == {"METEOR": reason, "SPICE": reason}


def test_english_that_quotes_a_sign_or_has_a_stray_reference_is_scored_by_words(no_java):
    scores = score({"k": "a sign says 東京駅"}, {"k": ["a sign says 京都駅"]})
    assert (scores.tokenizer, scores.values["BLEU-1"]) == ("python", pytest.approx(75))
    scores = score({"k": "a dog"}, {"k": ["a dog"] * 30 + ["一只狗"]})
    assert scores.tokenizer == "python"
    assert "too few to score all by characters (1 of 1): k." in scores.notes[1]


@pytest.mark.parametrize(
    ("said", "wanted"),
    [
        (["一只狗躺在草地上", "港口里有三条船"], [["一只狗躺在门廊上"], ["港口里有两条船"]]),
        (["A dog lies on grass.", "Three boats."], [["A dog lies on a porch."], ["Two boats."]]),
    ],
)
def test_the_trainer_validates_by_the_same_cider(no_java, said, wanted):
    scores = score(dict(zip("ab", said, strict=True)), dict(zip("ab", wanted, strict=True)))
    assert cider(said, wanted) == pytest.approx(scores.values["CIDEr-D"])
    assert cider(said, wanted) > 100


@pytest.mark.parametrize("joint", [" ", ",", "-"])
def test_meteor_and_spice_are_skipped_past_their_limit(no_java, corenlp, joint):
    long = joint.join("a" * (MAX_WORDS + 1))
    for said, wanted in ((long, "a"), ("a", long), (long, long)):
        scores = score(SAID | {"k": said}, WANTED | {"k": ["b", wanted]}, spice=corenlp)
        assert scores.skipped["METEOR"] == scores.skipped["SPICE"]
        assert scores.skipped["METEOR"].endswith(f"over {MAX_WORDS} words. Shorten those of k")
    at_the_limit = score({"k": "a " * MAX_WORDS}, {"k": ["a"]})
    assert "Java was not found" in at_the_limit.skipped["METEOR"]


def test_java_beside_python_wins_then_java_home_then_path(mock_java, tmp_path, monkeypatch):
    monkeypatch.setenv("JAVA_HOME", str(tmp_path / "home"))
    for folder in ("path", "home/bin", "env"):
        assert mock_java("", folder) == java.find_java()


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("sys.exit('java.lang.OutOfMemoryError: heap\\n\\tat Aligner')", "OutOfMemoryError: heap"),
        ("print('Could not reserve enough space'); sys.exit(1)", "Could not reserve enough space"),
        ("os.kill(os.getpid(), 9)", "killed by signal 9"),
        ("print('Test and reference differ')", "without a score: Test and reference differ"),
    ],
)
def test_a_failing_java_costs_one_metric_and_shows_the_cause(mock_java, body, cause):
    mock_java(body)
    scores = score(SAID, WANTED)
    assert scores.values["METEOR"] is None
    assert cause in scores.skipped["METEOR"]
    assert scores.tokenizer == "python"
    assert scores.values["ROUGE-1-F1"] == pytest.approx(200 / 3)


def test_a_hung_java_is_stopped(mock_java):
    mock_java("time.sleep(600)")
    before = set(psutil.Process().children())
    with pytest.raises(java.JavaError, match="stopped after 1 s"):
        java.run_java([], timeout=1)
    assert set(psutil.Process().children()) <= before


def test_real_jars_on_awkward_captions_paths_and_locales(require, tmp_path, monkeypatch, capfd):
    require("java")
    jars = tmp_path / "my jars é"
    for jar in ("meteor/meteor-1.5.jar", "tokenizer/stanford-corenlp-3.4.1.jar"):
        (jars / jar).parent.mkdir(parents=True)
        shutil.copy(java.JARS / jar, jars / jar)
    (jars / "meteor/data").mkdir()
    table = gzip.compress(b"0.5\ncouch\nsofa\n")  # the real one takes most of METEOR's time
    (jars / "meteor/data/paraphrase-en.gz").write_bytes(table)
    for module in (meteor, ptb_tokenizer):
        monkeypatch.setattr(module, "JARS", jars)
    monkeypatch.setattr("tempfile.tempdir", str(jars))
    monkeypatch.setenv("LC_ALL", "C")
    monkeypatch.setenv("JAVA_TOOL_OPTIONS", "-Duser.language=de -Dfile.encoding=US-ASCII")
    installed = {path: path.stat().st_mtime_ns for path in jars.rglob("*")}

    said = {"a": "a dog\r\nin a\u2028café", "b": "a cat ||| a bus", "c": "red kites", "d": ""}
    wanted = {
        "a": ["a dog in\va café"],
        "b": ["sky", "a\nboat", "a cat ||| a bus"],
        "c": ["", "red kites"],
        "d": [""],
    }
    scores = score(said, wanted)
    assert (scores.tokenizer, list(scores.skipped)) == ("ptb", ["SPICE"])
    assert scores.values["METEOR"] == pytest.approx(100)
    assert {path: path.stat().st_mtime_ns for path in jars.rglob("*")} == installed
    assert capfd.readouterr().out == ""


@pytest.mark.parametrize("version", ["1.8.0_392", "11.0.22"])
def test_spice_on_a_mock(mock_java, corenlp, version):
    mock_java(MOCK_SPICE.format(version=version, answers=3))
    scores = score(SAID | {"unused": ""}, WANTED, meteor=False, spice=corenlp)
    assert scores.per_item["SPICE"] == pytest.approx([60, 30, 0])
    assert scores.values["SPICE"] == pytest.approx(30)


@pytest.mark.parametrize(
    ("version", "answers", "cause"),
    [("17.0.9", 2, "Java 11 or older, and this is Java 17"), ("11", 1, "not score every item")],
)
def test_spice_that_cannot_finish(mock_java, corenlp, version, answers, cause):
    mock_java(MOCK_SPICE.format(version=version, answers=answers))
    scores = score(SAID, WANTED, meteor=False, spice=corenlp)
    assert scores.values["SPICE"] is None
    assert cause in scores.skipped["SPICE"]


def test_spice_names_the_missing_jar(no_java, tmp_path):
    reason = score(SAID, WANTED, spice=tmp_path).skipped["SPICE"]
    assert f"stanford-corenlp-3.6.0.jar is not in {tmp_path}" in reason
