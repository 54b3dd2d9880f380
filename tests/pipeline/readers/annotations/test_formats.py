import gzip
import json

import pytest

from tracecap.errors import BadRecord, TracecapError
from tracecap.files.patterns import expand
from tracecap.pipeline.readers.annotations.formats import json_values
from tracecap.pipeline.readers.annotations.narratives import MAX_LINE_BYTES, parse_narrative
from tracecap.pipeline.readers.annotations.opening import is_plain, open_annotations
from tracecap.pipeline.readers.annotations.options import ReadingOptions
from tracecap.pipeline.readers.annotations.transcript import as_json

RECORDS = [
    {"image_id": "1", "annotator_id": 5, "caption": "A café.", "traces": float("nan")},
    {"image_id": "b", "annotator_id": 6, "caption": "A dog, asleep."},
]
NARRATIVES = [("1", 5, "A café."), ("b", 6, "A dog, asleep.")]
FIRST, SECOND = (json.dumps(record, ensure_ascii=False) for record in RECORDS)
LINES = f"{FIRST}\n\n{SECOND}\n"


def contents(path, split="train"):
    """The unit, and by its number each narrative or the reason for refusing it."""
    file, found = open_annotations(path, split, ReadingOptions()), {}
    for number, place in enumerate(file.places, 1):
        for entry in place:
            try:
                read = parse_narrative(as_json(entry))
                found[number] = read.image_id, read.annotator_id, read.caption
            except BadRecord as problem:
                found[number] = problem.reason
    return file.unit, found


@pytest.fixture
def saved(tmp_path):
    def save(data):
        (path := tmp_path / "given").write_bytes(data.encode() if isinstance(data, str) else data)
        return path

    return save


@pytest.mark.parametrize(
    "text",
    [
        LINES,
        FIRST,
        "\ufeff\r\n" + LINES.replace("\n", "\r\n"),
        FIRST[:18] + "\n" + LINES,
        '{"caption": "' + "a" * MAX_LINE_BYTES + '"}\n' + LINES,
    ],
    ids=["clean", "one line", "windows", "first line cut", "first line too long"],
)
def test_plain_files(saved, text):
    assert is_plain(saved(text), ReadingOptions())


@pytest.mark.parametrize(
    "data",
    [
        gzip.compress(LINES.encode(), mtime=0),
        gzip.compress(LINES.encode("utf-16"), mtime=0),
        LINES.replace("\n", "\r\n").encode("utf-16"),
        LINES.encode("utf-16-le"),
        LINES.encode("cp1252"),
        LINES.replace("\n", "\r").encode(),
    ],
    ids=["gzip", "gzip of utf-16", "utf-16", "no mark", "cp1252", "cr"],
)
def test_json_lines_keep_their_numbers(saved, data):
    assert not is_plain(saved(data), ReadingOptions())
    assert contents(saved(data)) == ("line", {1: NARRATIVES[0], 3: NARRATIVES[1]})


@pytest.mark.parametrize("block", [1, 7, 1 << 20])
@pytest.mark.parametrize(
    "text",
    [
        json.dumps(RECORDS),
        json.dumps(RECORDS, indent=2),
        f"[\n{FIRST},\n{SECOND}\n]",
        "\n".join(json.dumps(record, indent=2, sort_keys=True) for record in RECORDS),
    ],
    ids=["array", "indented", "one to a line", "indented records"],
)
def test_arrays_and_pretty_records(saved, monkeypatch, text, block):
    monkeypatch.setattr(json_values, "_BLOCK", block)
    assert not is_plain(saved(text), ReadingOptions())
    assert contents(saved(text)) == ("record", dict(enumerate(NARRATIVES, 1)))


def test_coco_ids_come_from_file_names(saved):
    coco = {
        "annotations": [
            {"image_id": image, "caption": caption}
            for image, caption in [(1, "a"), (2, "b"), (3, "c"), (1, "d"), (2, None)]
        ],
        "images": [{"id": 1, "file_name": "x/cat.png"}, {"id": 2, "file_name": "000000000042.jpg"}],
    }
    assert not is_plain(saved(json.dumps(coco)), ReadingOptions())
    assert contents(saved(json.dumps(coco))) == (
        "annotation",
        {
            1: ("cat", 0, "a"),
            2: ("42", 0, "b"),
            3: "bad image id",
            4: ("cat", 1, "d"),
            5: "no caption",
        },
    )


def test_a_karpathy_file_gives_the_named_split(saved):
    images = [
        {
            "filename": "a.jpg",
            "split": "train",
            "sentences": [{"raw": "A"}, {"tokens": ["b", "c"]}],
        },
        {"filename": "d.jpg", "split": "val", "sentences": [{"raw": "D"}]},
        {"filename": "e.jpg", "split": "restval", "sentences": [{"raw": "E"}]},
    ]
    path = saved(json.dumps({"dataset": "coco", "images": images}))
    assert contents(path) == ("sentence", {1: ("a", 0, "A"), 2: ("a", 1, "b c"), 4: ("e", 0, "E")})
    assert contents(path, "val") == ("sentence", {3: ("d", 0, "D")})
    with pytest.raises(TracecapError, match=r"no image in the split 'test'.*restval, train, val"):
        contents(path, "test")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ('file_name,caption\n1.jpg,A café.\n1.jpg,"A dog, asleep."', [2, 3]),
        ("1.jpg;A café.\r\n;\r\n1.jpg;A dog, asleep.\r\n", [1, 3]),
        ("1.jpg#0\tA café.\n1.jpg#1\tA dog, asleep.\n", [1, 2]),
        ("1\tA café.\n1\tA dog, asleep.\n", [1, 2]),
        ("sep=;\nImage;Caption\n1.jpg;A café.\n1.jpg;A dog, asleep.\n", [3, 4]),
        ("My set, 2024;\n\nBild;Satz\n1.jpg;A café.\n1.jpg;A dog, asleep.\n", [4, 5]),
        (
            ',Caption,id,File Name,note\n0,A café.,8,1.jpg,"a\nb"\n1,"A dog, asleep.",9,1.jpg\n',
            [2, 3],
        ),
        (
            "image_name| comment_number| comment\n1.jpg| 0| A café.\n1.jpg| 1| A dog, asleep.",
            [2, 3],
        ),
        ("image_id;url;caption\n1;x.jpg;A café.\0\n1;x.jpg;A dog, asleep.\n", [2, 3]),
        ("id;Bild;caption\n8;1.jpg;A café.\n9;1.jpg;A dog, asleep.\n", [2, 3]),
        ("7;A café.;1.jpg;ok\n8;A dog, asleep.;1.jpg;ok\n", [1, 2]),
        ('file,text\n1.jpg,A café.\nfile,text\n1.jpg, "A dog, asleep." \n', [2, 4]),
    ],
)
def test_tables(saved, text, rows, encoding):
    expected = {rows[0]: ("1", 0, "A café."), rows[1]: ("1", 1, "A dog, asleep.")}
    assert not is_plain(saved(text.encode(encoding)), ReadingOptions())
    assert contents(saved(text.encode(encoding))) == ("row", expected)


@pytest.mark.parametrize(
    ("caption", "encoding"),
    [
        ("Un niño pequeño", "cp1252"),
        ("Größe der Tür", "cp1252"),
        ("The dog’s “bed” – 5 €, 3 m²", "cp1252"),
        ("Crème brûlée à l'hôtel, un cœur", "cp1252"),
        ("Não há informação", "cp1252"),
        ("Большая собака лежит на диване рядом с окном", "cp1251"),
        ("Mały pies leży na łóżku, a duża dziewczynka głaszcze go ręką", "cp1250"),
        ("大きな犬が窓のそばのソファで寝ています", "cp932"),
        ("一只大狗躺在窗户旁边的沙发上睡觉，我们在看它", "gb18030"),
    ],
)
def test_code_pages(saved, caption, encoding):
    path = saved(f"file;caption\na.jpg;{caption}\n".encode(encoding))
    assert contents(path)[1] == {2: ("a", 0, caption)}


def test_a_bad_row_spoils_no_other(saved):
    rows = [
        b"file,caption",
        b'a.jpg,"Open quote',
        b'b.jpg,"Stop" on a sign',
        b"c.jpg,One, two",
        b"d.jpg,",
        b",No name",
        b"e.jpg,\xff",
        b"f.jpg," + b"long " * 30_000,
        'g.jpg,"Déjà\nvu"'.encode(),
    ]
    assert contents(saved(b"\n".join(rows)))[1] == {
        2: "unclosed quote",
        3: ("b", 0, '"Stop" on a sign'),
        4: "too many cells",
        5: "not described",
        6: "bad image id",
        7: "not UTF-8",
        8: "line too long",
        9: ("g", 0, "Déjà\nvu"),
    }


@pytest.mark.parametrize("rest", ["", ",", ",1932"])
def test_a_few_captions_under_an_unknown_heading(saved, rest):
    notes = ["", "A dog asleep", "", ""]
    rows = "".join(f"{n}.jpg,{note}{rest}\n" for n, note in enumerate(notes))
    found = contents(saved(f"Scan,Notes{rest and ',Date taken'}\n{rows}"))[1]
    assert found == dict.fromkeys([2, 4, 5], "not described") | {3: ("1", 0, "A dog asleep")}


def test_namesakes_in_different_folders_get_neither_caption(saved):
    rows = ["a/1.jpg", "b/1.jpg", "a/2.jpg", "./a/2.jpg", "C:\\scans\\A\\2.jpg", "2.jpg"]
    found = contents(saved("file,caption\n" + "".join(f"{row},A cat\n" for row in rows)))[1]
    assert [found.pop(row) for row in (2, 3)] == ["one name in two folders"] * 2
    assert [record[0] for record in found.values()] == ["2"] * 4


UNUSABLE = [
    ("is empty", b"\n"),
    ("holds no captions", "[]"),
    ("holds no captions", "file,caption\n"),
    ("cut-off gzip", gzip.compress(LINES.encode())[:-12]),
    ("line 2: not JSON", f"[{FIRST},\n{SECOND[:19]}"),
    ("line 1: not JSON", f"```json\n[{FIRST}]\n```"),
    ("nested too deeply", "[" * 200_000),
    ("over the limit of 8 MiB", '["' + "a" * 2 * MAX_LINE_BYTES + '"]'),
    ("xlsx.*Save it as CSV", b"PK\x03\x04rest"),
    ("object annotations", '{"images": [], "annotations": [{"image_id": 1, "category_id": 1}]}'),
    ("orient='records'", '{"image_id": {"0": 1}, "caption": {"0": "a"}}'),
    ("columns 2, 3 could each be the captions", "a.jpg,A dog,Ein Hund\n"),
    ("2, 3 could each be", "a.jpg,Our trip,\nb.jpg,Our trip,\nc.jpg,Our trip,A dog\n"),
    ("'caption', 'caption' differ for a.jpg", "file,caption,caption\na.jpg,a,b\n"),
    ("traces and timings", "image_id,caption,traces\n1,a,[]\n"),
    ("neither JSON nor a table", "<html>\n<body>Not found</body>\n"),
]


@pytest.mark.parametrize(("message", "data"), UNUSABLE, ids=[message for message, _ in UNUSABLE])
def test_unusable_files_are_explained(saved, message, data):
    assert not is_plain(saved(data), ReadingOptions())
    with pytest.raises(TracecapError, match=f"given.*{message}"):
        contents(saved(data))


@pytest.fixture
def shards(tmp_path):
    (folder := tmp_path / "my data [v2]").mkdir()
    paths = [folder / f"x-0000{number}-of-00003.jsonl" for number in range(3)]
    for path in (*paths, folder / "._x.jsonl"):
        path.touch()
    return paths


@pytest.mark.parametrize(
    ("pattern", "count"),
    [
        ("x-00000-of-00003.jsonl", 1),
        ("*.jsonl", 3),
        ("x@3.jsonl", 3),
        ("x-0000{0..2}-of-00003.jsonl", 3),
        ("x-{00001,00000}-*", 2),
        ("x-0000[01]-of-*", 2),
    ],
)
def test_patterns(shards, pattern, count):
    assert expand(f"{shards[0].parent}/{pattern}") == shards[:count]


@pytest.mark.parametrize("pattern", ["*.jsonl", "x@3.jsonl", "x-0000{0..2}-of-00003.jsonl"])
def test_a_missing_shard_is_named(shards, pattern):
    shards[1].unlink()
    with pytest.raises(TracecapError, match="x-00001-of-00003"):
        expand(f"{shards[0].parent}/{pattern}")


def test_no_match_is_an_error(tmp_path):
    with pytest.raises(TracecapError, match="No file matches"):
        expand(f"{tmp_path}/nowhere/*.jsonl")


@pytest.mark.parametrize(
    ("name", "split", "count"),
    [
        ("narratives/ade20k_validation_captions.jsonl", "val", 2053),
        ("metrics/captions_val2017.json", "val", 25_014),
        ("features/self-critical-npy/dataset_coco_testing.json", "test", 5),
    ],
)
def test_real_files(shared_data, name, split, count):
    found = contents(shared_data / name, split)[1].values()
    assert len({narrative[:2] for narrative in found}) == count
    assert all(isinstance(narrative, tuple) for narrative in found)
