"""Word lists, the mentions that they find, and `propose-concepts`."""

import runpy
import string
from pathlib import Path

import made
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made import tracecap

from tracecap.concepts.lexicon import Lexicon
from tracecap.concepts.proposals import propose, unlisted_words
from tracecap.errors import TracecapError
from tracecap.store.tokens import tokenize

LIST = "dog, puppy\nCafé table, guéridon\n"


def found(text, lexicon=None):
    lexicon, tokens = lexicon or Lexicon.coco(), tokenize(text)
    return {" ".join(tokens[a:b]): lexicon.classes[c] for a, b, c in lexicon.mentions(tokens)}


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("A dog eats hot dogs.", {"dog": "dog", "hot dogs": "hot dog"}),
        ("Teddy-bears and a bear", {"teddy-bears": "teddy bear", "bear": "bear"}),
        ("The women’s knives", {"women's": "person", "knives": "knife"}),
        ("Mice, geese and puppies", {"mice": "mouse", "geese": "bird", "puppies": "dog"}),
        ("Buses, glasses of wine", {"buses": "bus", "glasses of wine": "wine glass"}),
        ("A tabby cat who cares", {"tabby cat": "cat"}),
        ("A horse-drawn cart and a dog-shaped kite", {"horse-drawn": "horse", "kite": "kite"}),
        ("A mother and her baby elephant", {"elephant": "elephant"}),
        ("A baby and a dog", {"baby": "person", "dog": "dog"}),
        ("Passenger trains at train stations", {"trains": "train"}),
        ("A couple of rolls of toilet paper", {}),
        ("An orange cat", {"cat": "cat"}),
        ("Orange cat sleeping", {"cat": "cat"}),
        ("An orange, black and white flag", {}),
        ("The walls are orange.", {}),
        ("An orange and a banana", {"orange": "orange", "banana": "banana"}),
        ("Some orange slices", {"orange": "orange"}),
    ],
)
def test_mentions(text, wanted):
    assert found(text) == wanted


def test_other_languages():
    lexicon = Lexicon.parse("éléphant\norange\n犬，子犬\nСобака; собаку\nhot_dog")
    assert found("L'éléphant a une orange sur la tête", lexicon) == {
        "l'éléphant": "éléphant",
        "orange": "orange",
    }
    assert found("子犬がいる", lexicon) == {"子 犬": "犬"}
    assert found("Вижу СОБАКУ, hot dog", lexicon) == {"собаку": "Собака", "hot dog": "hot_dog"}


def test_a_name_outranks_an_entry_and_an_entry_a_plural():
    lexicon = Lexicon.parse("animal, cat, pet\ncat, pet\nglass\nspectacles, glasses")
    wanted = {"cat": "cat", "pet": "animal", "glasses": "spectacles"}
    assert found("cat, pet, glasses", lexicon) == wanted


def test_only_marked_words_are_stand_ins():
    assert found("A plate") == {"plate": "bowl"}
    assert found("A plate", Lexicon.coco().without_stand_ins()) == {}
    own = Lexicon.parse("bowl, plate, ~cup")
    assert found("A plate and cups", own) == {"plate": "bowl", "cups": "bowl"}
    assert found("A plate and cups", own.without_stand_ins()) == {"plate": "bowl"}


def test_passing_over_a_stand_in_uncovers_no_other_class():
    assert found("A baby goat", Lexicon.coco().without_stand_ins()) == {}
    own = Lexicon.parse("toy, ~teddy bear\nbear").without_stand_ins()
    assert found("Teddy bears and a bear", own) == {"bear": "bear"}


def test_relatives_are_people():
    said = found("Aunt Mary, her niece, two cousins and the grandchildren")
    assert said == dict.fromkeys(["aunt", "niece", "cousins", "grandchildren"], "person")


@given(st.text("ab !#\"',;-=\n\r\t\ufeff"))
def test_the_canonical_text_reads_back(text):
    try:
        lexicon = Lexicon.parse(text)
    except TracecapError:
        return
    assert Lexicon.parse(lexicon.text) == lexicon


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("dog,  puppy , dog,\r\rCafé  table, guéridon", "utf-8"),
        ('sep=;\r\n"# ours; new";\r\ndog;puppy;;\r\n;;\r\nCafé table;guéridon\r\n', "cp1252"),
        ("dog\tpuppy\r\nCafé table\tguéridon # small\r\n", "utf-16"),
        (
            'Our list\nClass,Synonyms\ndog,"dog,\npuppy"\nCafé table\ncafé table,guéridon',
            "utf-8-sig",
        ),
    ],
)
def test_lists_as_editors_and_spreadsheets_save_them(text, encoding):
    Path("list").write_bytes(text.encode(encoding))
    lexicon = Lexicon.read(Path("list"))
    assert lexicon.classes == ("dog", "Café table")
    assert lexicon.text.replace("café table, ", "") == LIST


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"# nothing\n", "lists no classes"),
        (b'dog,"a\nb"\n1,cat', "line 3: '1' is no name"),
        (b'{"dog": ["puppy"]}', "line 1: this is JSON"),
        (b"PK\x03\x04\x14\x00\x00\x00\x08", "a workbook"),
        (b"dog " * 50, "limit of 100 characters"),
        (b"dog\n" * 300_000, "limit of 1 MiB"),
        (b'words,class\n"puppy, pup",dog', "line 1: 'words, class' is a header of other"),
        (b"class;words;Remarks\ndog;puppy;checked", "is a header of other columns"),
        (b"\nCategory\ndog\ncat", "line 2: 'Category' is a header"),
    ],
    ids=range(9),
)
def test_what_is_no_list_is_refused(data, cause):
    Path("list").write_bytes(data)
    with pytest.raises(TracecapError, match=cause):
        Lexicon.read(Path("list"))


def test_a_class_may_have_the_name_of_a_heading():
    Path("list").write_text("label, tag, note\nobject")
    assert Lexicon.read(Path("list")).classes == ("label", "object")
    assert Lexicon.parse("class\ndog").classes == ("class", "dog")  # as a classifier has kept it


def test_ours_finds_what_the_papers_list_finds(shared_data):
    benchmark = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/concepts.py"))
    theirs = Lexicon.read(shared_data / "lexicon/coco_class_name.txt")
    assert theirs.classes == Lexicon.coco().classes
    captions = benchmark["read_captions"](shared_data)
    hits, total = benchmark["coverage"](Lexicon.coco(), theirs, captions, literal=True)
    assert hits / total >= 0.95


def test_each_word_goes_to_the_nearest_class():
    angles = {"dog": 0, "cart": 90, "hound": 20, "puppy": 10, "wagon": 80, "sky": 200}

    def encode(phrases):
        radians = np.radians([angles[phrase.split()[-1]] for phrase in phrases])
        return np.column_stack([np.cos(radians), np.sin(radians)])

    seeds = Lexicon.parse("dog, pug\ncart")
    counts = unlisted_words([tokenize("The dog's pugs are pulling 2 wagons.")], seeds)
    assert list(counts) == ["the", "are", "wagons"]
    text = propose(["hound", "sky", "wagons", "wagon", "puppy"], seeds, encode, 0.6).text()
    assert Lexicon.parse(text).text == "dog, pug, puppy, hound\ncart, wagon\n"
    assert "model-labelled" in text
    assert text.endswith("near no class: sky\n")


def test_propose_concepts_never_overwrites_unasked(tmp_path):
    from transformers import BertConfig, BertModel

    pieces = [*string.ascii_lowercase, *(f"##{letter}" for letter in string.ascii_lowercase)]
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *pieces]
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    BertModel(BertConfig(vocab_size=len(vocabulary), **sizes)).save_pretrained("encoder")
    made.write_lines(tmp_path / "encoder/vocab.txt", vocabulary)
    Path("sheet.csv").write_text("file,caption\na.jpg,A dog and a puppy.\nb.jpg,Two puppy dogs.\n")
    command = ["propose-concepts", "dog", "--annotations=train=sheet.csv", "--threshold=0"]

    Path("concepts.txt").write_text("mine")
    assert "--overwrite" in tracecap(*command, "--encoder=encoder", code=1).stderr
    assert "Cannot load" in tracecap(*command, "--overwrite", "--encoder=.", code=1).stderr
    assert Path("concepts.txt").read_text() == "mine"
    tracecap(*command, "--overwrite", "--encoder=encoder")
    assert Lexicon.read(Path("concepts.txt")).text == "dog, puppy\n"
