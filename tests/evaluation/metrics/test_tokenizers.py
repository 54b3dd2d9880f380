import json

import pytest

from tracecap.evaluation.metrics import ptb_tokenizer, python_tokenizer

SEPARATORS = ["\n", "\r", "\r\n", "\v", "\f", "\x1c", "\x1d", "\x1e", "\x85", "\u2028", "\u2029"]
EXAMPLES = {
    "": "",
    "A man's dog can't, and cannot, sit.": "a man 's dog ca n't and can not sit",
    'The dogs\' "big" bowl (red)!': "the dogs big bowl -lrb- red -rrb-",
    "It’s a “black-and-white” cat…": "it 's a black-and-white cat",
    "1,000 cars at 10:30, 3.5 ft. away": "1,000 cars at 10:30 3.5 ft. away",
    "Mr. Lee of AT&T in the U.S.": "mr. lee of at&t in the u.s.",
    "trees,sky and/or a\xa0pole.Here": "trees sky and/or a pole.here",
    "3 1/2 pies for $5 at 5 o'clock": "3\xa01/2 pies for $ 5 at 5 o'clock",
    "an <unk> ||| a bus": "an <unk> | | | a bus",
    "Café IN 東京 😀": "café in 東京",
    "a\0b\u200bc": "a b c",
    " ... ": "",
}


@pytest.fixture(params=[ptb_tokenizer, python_tokenizer], ids=["ptb", "python"])
def tokenize(request, require):
    if request.param is ptb_tokenizer:
        require("java")
    return request.param.tokenize


def test_examples(tokenize):
    assert tokenize(list(EXAMPLES)) == list(EXAMPLES.values())


def test_no_line_separator_shifts_later_captions(tokenize):
    captions = [f"{end}dog{end}number {i}{end}" for i, end in enumerate(SEPARATORS)]
    assert tokenize(captions) == [f"dog number {i}" for i in range(len(SEPARATORS))]


def test_a_caption_does_not_depend_on_the_next(tokenize):
    assert tokenize(["Gate B.", "The dog", "Gate B.", "dogs", "Gate B."])[::2] == ["gate b"] * 3


def test_half_an_emoji_is_dropped(tokenize):
    assert tokenize(["a \ud83d dog"]) == ["a dog"]


def test_locale_and_default_encoding_do_not_matter(require, monkeypatch):
    require("java")
    monkeypatch.setenv("LC_ALL", "C")
    monkeypatch.setenv("JAVA_TOOL_OPTIONS", "-Duser.language=tr -Dfile.encoding=US-ASCII")
    assert ptb_tokenizer.tokenize(["IN A CAFÉ"]) == ["in a café"]


def coco_captions(data):
    document = json.loads((data / "metrics/captions_val2017.json").read_bytes())
    return [annotation["caption"] for annotation in document["annotations"]]


def narratives(data):
    files = sorted(data.glob("narratives/*.jsonl"))
    return [json.loads(line)["caption"] for f in files for line in f.read_bytes().splitlines()]


@pytest.mark.parametrize("read", [coco_captions, narratives])
def test_agreement_on_real_captions(read, shared_data, require):
    require("java")
    captions = read(shared_data)
    pairs = zip(ptb_tokenizer.tokenize(captions), python_tokenizer.tokenize(captions), strict=True)
    same = sum(ptb == ours for ptb, ours in pairs)
    print(f"{read.__name__}: {same} of {len(captions)} agree")
    assert same / len(captions) >= 0.995
