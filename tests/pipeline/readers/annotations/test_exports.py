"""Captions as data sets publish them, and as catalogues, ExifTool and spreadsheets export them."""

import gzip
import json
import zipfile

import msgspec
import pytest

from tracecap.errors import BadRecord, TracecapError
from tracecap.files.patterns import expand
from tracecap.pipeline.readers.annotations.formats import json_values
from tracecap.pipeline.readers.annotations.opening import is_plain, open_annotations
from tracecap.pipeline.readers.annotations.options import ReadingOptions
from tracecap.pipeline.readers.annotations.transcript import as_json
from tracecap.store.image_ids import canonical_id

CAT, HEN, OWL = "A cat on a wall.", "A hen in the yard.", "An owl at dusk."
BOTH = [("7", CAT), ("3", HEN)]
SEVERAL = [("7", CAT), ("7", OWL), ("3", HEN)]
NAMESAKES = ["one name in two folders"] * 2


def opened(path, split="train", **options):
    return open_annotations(path, split, ReadingOptions(**options))


def read(path, split="train", **options):
    """Each image with its caption, or the reason for skipping it."""

    def shown(entry):
        try:
            record = json.loads(as_json(entry))
        except BadRecord as problem:
            return problem.reason
        return canonical_id(record["image_id"]), record["caption"]

    return [shown(entry) for place in opened(path, split, **options).places for entry in place]


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.fixture
def saved(tmp_path):
    def save(data, name="given"):
        data = data if isinstance(data, str | bytes) else json.dumps(data)
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data.encode() if isinstance(data, str) else data)
        return path

    return save


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("File,Comment,Photo caption", "{}.jpg,rescan this one please,{}"),
        ("Filename,Title,Description,Comment", "{}.jpg,Summer at the farm,{},ask the donor"),
        ("File,Photographer,Title,Year", "{}.jpg,Ada Stone,{},1938"),
        ("File,Title,Comment", "{}.jpg,,{}"),
        ("File,RAW,Description", "{}.jpg,yes,{}"),
        ("Scan,Caption,Notes", "{}.jpg,{},torn at the top"),
        ("id,photo_id,caption", "1{0},{0},{1}"),
        ("id,user_id,Bild,caption", "1,2,{}.jpg,{}"),
        (",Bild,Satz", "0,{},{}"),
        ("Unnamed: 0,image_id,caption_id,text", "0,{},5,{}"),
        ("file_name,image,caption", "{}.jpg,https://host/other.jpg,{}"),
        ("url,caption", "https://host/{}.jpg?w=640,{}"),
        ("SourceFile,XMP-dc:Description,IPTC:Caption-Abstract", "./a/{0}.jpg,{1},{1}"),
        ("SourceFile,EXIF:ImageDescription,XMP:Description", "{}.jpg,OLYMPUS DIGITAL CAMERA,{}"),
        ("SourceFile,CaptionWriter,Description,Caption-Abstract", "{}.jpg,Ada Stone,-,{}"),
        ("Item Id,Dublin Core:Title,file,Dublin Core:Description", "1,At the farm,{}.jpg,{}"),
        ("https://tropy.org/v1/tropy#path,http://purl.org/dc/terms/description", "/a/{}.jpg,{}"),
        ("image,caption,labels,run,digest", 'a/{}.jpg,{},"cat, hen",run-0123456789ab,0f1e'),
        ("[Image],[Caption]", "{}.jpg,{}"),
        ("\ufeff\nimage,caption", "{}.jpg,{}"),
        ("image, caption, year", "{}.jpg, {}, not known"),
        ("", "./my scans\t{}.jpg\t{}"),
        ("", "{}.jpg\t{}\tcat,hen,owl,fox"),
        ("", "{1};{0}.jpg"),
        ("", "my, old/{}.jpg\t{}"),
        ("", "1,2,3/{}.jpg\t{}"),
        ("", "a.jpg,b;c|d/{}.jpg\t{}"),
        ("File,Caption language,Caption source,Text", "{}.jpg,English,back of the print,{}"),
        ("", "0,5;{}.jpg;{}"),
        ("Captions,,", "cat,{}.jpg,{}"),
    ],
)
def test_the_right_columns(saved, header, row):
    assert read(saved("\n".join([header, *(row.format(*pair) for pair in BOTH)]))) == BOTH


@pytest.mark.parametrize("delimiter", "\t;|")
@pytest.mark.parametrize("caption", ["cat, wall, sun", "cat,wall,sun", "A cat, asleep"])
def test_commas_in_captions_are_not_taken_for_the_delimiter(saved, delimiter, caption):
    assert read(saved(f"7.jpg{delimiter}{caption}\n" * 2)) == [("7", caption)] * 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"File,Title,Comment\n7.jpg,{CAT},{HEN}", "'Title', 'Comment'.*--caption-column"),
        (f"File,Satz,Comment\n7.jpg,{CAT},{HEN}", "'Satz', 'Comment'.*--caption-column"),
        (f"file,caption_en,caption_de\n7.jpg,{CAT},Eine Katze", "'caption_en', 'caption_de'"),
        (
            "file,Description,Caption-Abstract\n" + f"7.jpg,{CAT},\n" * 300 + f"3.jpg,{CAT},{HEN}",
            "'Description', 'Caption-Abstract' differ for 3.jpg",
        ),
        (f"id,object_id,caption\n1,7,{CAT}", "'id', 'object_id'.*--image-column"),
        (f"id,Scan,caption\n1,IMG_07,{CAT}\n2,IMG_03,{HEN}", "'id', 'Scan'.*--image-column"),
        (f"id,Neg. no,caption\n1,2,{CAT}\n2,1,{HEN}", "'id', 'Neg. no'.*--image-column"),
        (f"image_id,file,caption\n7.jpg,3.jpg,{CAT}", "columns 'image_id', 'file' could"),
        (f"id,Bild,Klein,caption\n1,7.jpg,t7.jpg,{CAT}", "'Bild', 'Klein'.*--image-column"),
        (f"photo_id,url,caption\n7,http://host/x.jpg,{CAT}", "'photo_id', 'url'.*--image-column"),
        (f",caption\n0,{CAT}\n1,{HEN}", "no column of images.*--image-column"),
        ("id,file\n1,7.jpg", "no column of captions"),
        ("file,year,box\n7.jpg,1938,4", "no column of captions.*--caption-column"),
        (lines({"file_name": "7.jpg", "en": CAT, "de": HEN}), "'en', 'de'.*--caption-column"),
        (json.dumps({"file_name": ["7.jpg"], "caption": [CAT]}), "orient='records'"),
    ],
    ids=lambda value: value[:30],
)
def test_doubt_names_the_columns_and_the_flag(saved, text, message):
    with pytest.raises(TracecapError, match=f"given.*{message}"):
        read(saved(text))


@pytest.mark.parametrize(
    "text",
    [
        f"Our scans\nNr,Tier,Kurz,XMP:Lang\n1,cat,{CAT},{OWL}\n",
        lines({"Nr": 1, "Tier": "cat", "Kurz": CAT, "XMP:Lang": OWL}),
        json.dumps([{"Nr": 1, "Tier": "cat", "Kurz": CAT, "XMP:Lang": OWL}]),
    ],
    ids=["csv", "lines", "array"],
)
@pytest.mark.parametrize(("image", "captions"), [("tier", ("lang", "KURZ")), ("2", ("4", "3"))])
def test_flags_choose_columns(saved, text, image, captions):
    options = {"image_column": image, "caption_column": captions}
    assert read(saved(text), **options) == [("cat", OWL), ("cat", CAT)]
    [note] = opened(saved(text), **options).notes
    assert "column 'Tier', and the captions from columns 'XMP:Lang', 'Kurz'" in note
    with pytest.raises(TracecapError, match=r"'Nr', 'Tier'.*'Satz'.*--caption-column"):
        read(saved(text), image_column=image, caption_column=("Satz",))


@pytest.mark.parametrize(
    "data",
    [
        f"file_name,caption_1,caption_2\n7.jpg,{CAT},{OWL}\n3.jpg,{HEN},\n",
        f"File,Caption,Caption 2\n7.jpg,{CAT},{OWL}\n3.jpg,,{HEN}\n",
        f'raw,filename\n"[""{CAT}"", ""{OWL}""]",7.jpg\n"[""{HEN}""]",3.jpg\n',
        f"image;captions\n7.jpg;{[CAT, OWL]}\n3.jpg;{[HEN]}\n",
        f"image;captions\n7.jpg;{(CAT, OWL)}\n3.jpg;{[HEN, None]}\n",
        f"image;sentences\n7.jpg;{[{'raw': CAT}, {'raw': OWL}]}\n3.jpg;{HEN}\n",
        f"image,text\n7.jpg,\"['{CAT}'\n '{OWL}']\"\n3.jpg,['{HEN}']\n",
        lines({"file_name": "a/7.jpg", "text": [CAT, OWL]}, {"file_name": "a/3.jpg", "text": HEN}),
        lines({"image_id": 7, "caption": [CAT, OWL]}, {"image_id": 3, "caption": HEN}),
        lines(*({"bild": f"x/{image}.jpg", "satz": text} for image, text in SEVERAL)),
        [{"image": f"{image}.jpg", "caption": text, "image_id": 0} for image, text in SEVERAL],
        [{"image": f"{i}.jpg", "caption": t, "sentences": [{"text": "A"}]} for i, t in SEVERAL],
        [{"image_id": i, "annotator_id": None, "caption": t, "reference": OWL} for i, t in SEVERAL],
        {"7.jpg": [CAT, OWL], "3.jpg": HEN},
        {"7": [CAT, OWL], "3": [HEN]},
        {"a/7": {"caption": [CAT, OWL], "tags": "cat, wall"}, "a/3": {"caption": HEN}},
        {"annotations": [{"image_id": image, "caption": text} for image, text in SEVERAL]},
        {"images": [{"file_name": f"{image}.jpg", "caption": text} for image, text in SEVERAL]},
        {
            "dataset_name": "textcaps",
            "data": [
                {"image_id": i, "image_path": f"a/{i}.jpg", "caption_id": 1, "caption_str": t}
                | {"caption_tokens": t.split(), "reference_strs": [CAT, OWL]}
                for i, t in SEVERAL
            ],
        },
    ],
    ids=lambda value: str(value)[:30],
)
def test_several_captions_of_an_image(saved, data):
    assert not is_plain(saved(data), ReadingOptions())
    assert read(saved(data)) == SEVERAL


def test_names_with_captions_are_never_swapped(saved):
    assert read(saved({"1": ["Of a.jpg"]})) == read(saved({"1": "Of a.jpg"})) == [("1", "Of a.jpg")]
    assert read(saved({"1": ["-"], "2": [""]})) == ["placeholder", "not described"]
    assert read(saved({"image1": [CAT], "image2": [HEN]})) == [("image1", CAT), ("image2", HEN)]


def test_brackets_that_are_no_list_stay_text(saved):
    captions = ["[Street in winter]", '["Stop" on a sign]', "[1938]", '("Stop")', "[{'a]"]
    text = "".join(f"7.jpg\t{caption}\n" for caption in captions)
    assert read(saved(text)) == [("7", caption) for caption in captions]


def test_a_key_that_only_late_records_have(saved):
    blank = [{"SourceFile": f"{number}.jpg", "Title": "Our trip"} for number in range(300)]
    found = read(saved([*blank, {"SourceFile": "7.jpg", "XMP:Description": CAT}]))
    assert found == ["not described"] * 300 + [("7", CAT)]
    usual = {"image": "7.jpg", "caption": CAT}
    late = [usual | {"is_rejected": True}, usual | {"caption_2": OWL}]
    assert read(saved([usual] * 300 + late))[300:] == ["flagged", ("7", CAT), ("7", OWL)]


@pytest.mark.parametrize("mark", ["-", "N/A", "#N/A", "nan", "[Untitled]", "SONY DSC"])
@pytest.mark.parametrize("row", ["{}.jpg\t{}", '{{"image_id": {}, "caption": "{}"}}'])
def test_placeholders_are_skipped(saved, mark, row):
    path = saved("\n".join([row.format(7, CAT)] * 30 + [row.format(3, mark)]))
    assert not is_plain(path, ReadingOptions())
    assert read(path) == [("7", CAT)] * 30 + ["placeholder"]


def test_flagged_references_are_skipped_and_take_no_number(saved):
    flags = [{"is_rejected": True}, {"is_precanned": True}, {"is_rejected": False}]
    annotations = [{"image_id": 0, "caption": CAT} | flag for flag in flags]
    coco = {"images": [{"id": 0, "file_name": "7.jpg"}], "annotations": annotations}
    [rejected], [canned], [kept] = opened(saved(coco)).places
    assert (rejected.reason, canned.reason) == ("flagged", "flagged")
    assert rejected.entry.other_ids == kept.other_ids == {"id": "0"}
    assert kept.record["annotator_id"] == 0
    table = f"image,caption,is_rejected\n7.jpg,{CAT},False\n3.jpg,{HEN},True\n"
    assert read(saved(table)) == [("7", CAT), "flagged"]
    listed = [{"text": HEN, "is_rejected": True}, {"text": CAT, "is_rejected": False}]
    assert read(saved([{"image": "7.jpg", "captions": listed}])) == ["flagged", ("7", CAT)]


@pytest.mark.parametrize(
    "caption",
    [
        "A cat, asleep",
        "A cat,asleep on a wall.",
        "Lyon, France",
        "A cat, 2 hens",
        "Main St., looking north",
    ],
)
def test_an_unquoted_comma_does_not_cut_a_caption(saved, caption):
    text = f"file,caption,year\n7.jpg,{caption}\n3.jpg,{HEN},1950\n"
    assert read(saved(text)) == ["unquoted comma", ("3", HEN)]


def test_a_first_row_without_its_id_is_not_taken_for_a_header(saved):
    assert read(saved(f"\t{OWL}\n7\t{CAT}\n3\t{HEN}\n")) == ["bad image id", *BOTH]


def test_quotation_marks_in_tsv(saved):
    captions = ['"Open all night, says a sign', 'A ruler of 12"', '"Stop" on a 9" sign', CAT]
    text = "id\tcaption\n" + "".join(f"7\t{caption}\n" for caption in captions)
    assert read(saved(text + '3\t"Two\nlines"\n')) == [
        *(("7", caption) for caption in captions),
        ("3", "Two\nlines"),
    ]


def test_a_guessed_encoding_is_said_and_can_be_named(saved):
    path = saved("file;caption\n7.jpg;Kočka na střeše.\n".encode("cp1250"))
    assert "--encoding" in opened(path).notes[-1]
    assert read(path, encoding="cp1250") == [("7", "Kočka na střeše.")]
    assert read(path, encoding="cp1252") == [("7", "Koèka na støeše.")]
    assert len(opened(path, encoding="cp1250").notes) == 1


@pytest.mark.parametrize(
    "data",
    [
        f"url,caption\nhttp://host/a/7.jpg?w=1,{CAT}\nhttp://host/b/7.jpg?w=1,{HEN}",
        f"url,caption\nhttp://host/7.jpg?in=a/,{CAT}\nhttp://host/7.jpg?in=b/,{HEN}",
        f"SourceFile,FileName,Description\na/7.jpg,7.jpg,{CAT}\nb/7.jpg,7.jpg,{HEN}",
        f"Folder,File,Caption\na,7.jpg,{CAT}\nb,7.jpg,{HEN}",
        f"./a\t7.jpg\t{CAT}\n./b\t7.jpg\t{HEN}",
        lines(*({"image_id": f"{folder}/7.jpg", "caption": CAT} for folder in "ab")),
        lines(*({"image_id": f"{f}/7.jpg", "caption": CAT, "traces": [[]]} for f in "ab")),
        {"a/7.jpg": CAT, "b/7.png": HEN},
        {
            "images": [{"id": folder, "file_name": f"{folder}/7.jpg"} for folder in "ab"],
            "annotations": [{"image_id": folder, "caption": CAT} for folder in "ab"],
        },
        {
            "images": [
                {"filepath": f, "filename": "7.jpg", "split": "train", "sentences": [{"raw": CAT}]}
                for f in "ab"
            ]
        },
    ],
    ids=lambda value: str(value)[:40],
)
def test_pictures_that_share_a_name_are_both_named(saved, data):
    assert not is_plain(saved(data), ReadingOptions())
    assert read(saved(data)) == NAMESAKES
    assert next(filter(None, opened(saved(data)).places))[0].detail.count("7.") == 2


def test_karpathy_gives_every_split_and_its_other_ids(saved):
    images = [
        {"filename": f"{n}.jpg", "split": split, "imgid": n, "sentences": [{"raw": CAT}]}
        for n, split in enumerate(["train", "test"])
    ]
    entries = [entry for [entry] in opened(saved({"images": images}), None).places]
    assert [each.other_ids for each in entries] == [{"imgid": "0"}, {"imgid": "1"}]


def test_a_karpathy_split_may_be_typed_in_any_case(saved):
    images = [
        {"filename": f"{image}.jpg", "split": split, "sentences": [{"raw": text}]}
        for (image, text), split in zip(BOTH, ["train", " Train "], strict=True)
    ]
    assert read(saved({"images": images})) == BOTH


def test_our_own_records_are_kept_as_they_are(saved):
    """A store's shards are named by them."""
    record = {"id": 4, "caption": f" {CAT}\n", "image_id": 7, "file_name": "7.jpg", "score": 0.1}
    [[entry]] = opened(saved([record])).places
    assert msgspec.json.encode(entry.record) == msgspec.json.encode(record)
    [[entry]] = opened(saved(gzip.compress(lines(record).encode()))).places
    assert entry.record == json.dumps(record).encode()


@pytest.mark.parametrize("block", [1, 5, 1 << 18])
def test_json_as_python_and_people_write_it(saved, monkeypatch, block):
    monkeypatch.setattr(json_values, "_BLOCK", block)
    text = rb"""[{"image_id": 1, "caption": "NaN, [\"NaN\",] \\", "x": NaN, "y": -Infinity},
        {"image_id": 18446744073709551616, "caption": "Two
lines \ud83d\ude00"},
        {"image_id": 3, "caption": "Half \ud83d"},
    ]"""
    assert read(saved(text)) == [
        ("1", 'NaN, ["NaN",] \\'),
        ("18446744073709551616", "Two\nlines 😀"),
        "not UTF-8",
    ]


def test_a_huge_json_value_is_refused(saved):
    text = '[{"image_id": 7, "caption": [' + f'"{"a" * 1000}",' * 10_000 + '"a"]}]'
    with pytest.raises(TracecapError, match="over the limit of 8 MiB"):
        read(saved(text))


def test_many_captions_of_one_image(saved):
    [place] = opened(saved({"7.jpg": [CAT] * 20_000})).places
    assert [entry.record["annotator_id"] for entry in place] == list(range(20_000))


def test_sidecars(saved, tmp_path):
    saved(f"{CAT}\n\n{OWL}\n", "set/a/7.txt")
    saved(HEN.replace(" the", "\nthe").encode("utf-16"), "set/b/3.jpg.caption")
    saved("hen, yard", "set/b/3.jpg.txt")
    saved("", "set/b/5.txt")
    saved("About this set.", "set/README.txt")
    saved(CAT, "set/.hidden/9.txt")
    [folder] = expand(str(tmp_path / "set"))
    assert not is_plain(folder, ReadingOptions())
    assert read(folder) == [*SEVERAL, "not described"]
    assert "README.txt, b/3.jpg.txt" in opened(folder).notes[1]


def test_sidecars_beside_photographs_are_known_by_them(saved):
    for name in ("7.txt", "7.jpg", "sources.txt"):
        folder = saved(CAT, name).parent
    assert read(folder) == [("7", CAT)]
    saved(HEN, "more/7.txt")
    assert read(folder) == NAMESAKES


def test_a_folder_without_sidecars_is_explained(saved):
    with pytest.raises(TracecapError, match=r"without sidecars.*\*\.jsonl"):
        read(saved(lines({"image_id": 7}), "a.jsonl").parent)


def xlsx(path, sheets, more=""):
    def cell(value):
        if isinstance(value, str):
            return f'<c t="inlineStr"><is><t>{value}</t></is></c>'
        return f"<c><v>{value}</v></c>"

    kinds = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as book:
        names = "".join(f'<sheet name="{name}" r:id="{name}"/>' for name in sheets)
        links = "".join(
            f'<Relationship Id="{n}" Type="{kinds}/worksheet" Target="worksheets/{n}.xml"/>'
            for n in sheets
        )
        root = f'<Relationship Id="a" Type="{kinds}/officeDocument" Target="xl/workbook.xml"/>'
        book.writestr("_rels/.rels", f"<Relationships>{root}</Relationships>")
        book.writestr(
            "xl/workbook.xml", f'<workbook xmlns:r="{kinds}"><sheets>{names}</sheets></workbook>'
        )
        book.writestr("xl/_rels/workbook.xml.rels", f"<Relationships>{links}</Relationships>")
        for name, rows in sheets.items():
            data = "".join(f"<row>{''.join(map(cell, row))}</row>" for row in rows) + more
            text = f"<worksheet><sheetData>{data}</sheetData></worksheet>"
            book.writestr(f"xl/worksheets/{name}.xml", text)
    return path


def ods(path, sheets):
    def cell(value):
        kind = "string" if isinstance(value, str) else "float"
        number = "" if isinstance(value, str) else f' office:value="{value}"'
        start = f'<table:table-cell office:value-type="{kind}"{number}>'
        return f"{start}<text:p>{value}</text:p></table:table-cell>"

    empty = '<table:table-row table:number-rows-repeated="1000000"><table:table-cell/>'
    tables = "".join(
        f'<table:table table:name="{name}">'
        + "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in rows)
        + f"{empty}</table:table-row></table:table>"
        for name, rows in sheets.items()
    )
    with zipfile.ZipFile(path, "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        book.writestr("content.xml", f"<office:spreadsheet>{tables}</office:spreadsheet>")
    return path


@pytest.mark.parametrize("write", [xlsx, ods])
def test_workbooks(tmp_path, write):
    header = ["Photo ID", "Year", "Description"]
    sheets = {
        "About": [["Name", "Description"], ["Year", "When it was taken"]],
        "Box": [["Our farm"], [""], header, [7, 1938, CAT], [1.5e17, 1939, OWL]],
        "Val": [header, [3, 1940, HEN]],
    }
    path = write(tmp_path / "given", sheets)
    assert read(path) == [("7", CAT), "bad image id", ("3", HEN)]
    assert read(path, "val", caption_column=("2",)) == [("3", "1940")]
    about, box, val = opened(path).notes
    assert about.startswith("Not read:")
    assert "sheet 'Box'" in box
    assert val.endswith("Its rows count from 6.")


def test_a_workbook_that_is_vast_or_damaged_is_refused(saved, tmp_path):
    corner = '<row r="1048576"><c r="XFD1048576"><v>1</v></c></row>'
    vast = xlsx(tmp_path / "vast", {"a": [["file", "caption"], ["7.jpg", CAT]]}, corner)
    for path in (vast, saved(vast.read_bytes()[:-40])):
        with pytest.raises(TracecapError, match=r"is damaged.*limit of 1 GiB"):
            read(path)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"file,Caption,Second caption\n7.jpg,{CAT},{OWL}\n3.jpg,{HEN},\n", SEVERAL),
        (f"file,caption,caption_alt\n7.jpg,{CAT},{OWL}\n3.jpg,{HEN},\n", SEVERAL),
        (f'["{CAT}", "{OWL}"]\t7.jpg\n["{HEN}"]\t3.jpg\n', SEVERAL),
        (f"file,annotator_id,caption\n7.jpg,A3X9,{CAT}\n3.jpg,A1B,{HEN}\n", BOTH),
        (
            '"Open all night\t7.jpg\nA pipe of 5"\t3.jpg\n',
            [("7", '"Open all night'), ("3", 'A pipe of 5"')],
        ),
        ("file,caption,notes\n7.jpg,A cat,scanned in 2001.\n", [("7", "A cat")]),
        (
            "file,caption,year\n7.jpg,A cat,not known\n3.jpg,A hen,1950\n",
            [("7", "A cat"), ("3", "A hen")],
        ),
        (
            "file,caption,year\n7.jpg,Two cats,one red\n3.jpg,A hen,1950\n",
            ["unquoted comma", ("3", "A hen")],
        ),
        ("file,caption,notes\n7.jpg,A crowd of 1,000 people\n", ["unquoted comma"]),
        (f"album,file,caption\nRome,1.jpg,{CAT}\nOslo,1.jpg,{HEN}\n", NAMESAKES),
        (f"SourceFile,Description\n./old/1.jpg,{CAT}\n./1.jpg,{HEN}\n", NAMESAKES),
    ],
)
def test_tables_that_are_close_to_others(saved, text, expected):
    assert read(saved(text)) == expected


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        (f"file,Caption,Description\n7.jpg,Fig. 1,{CAT}\n", "'Caption', 'Description'"),
        (f"image,prediction,caption\n7.jpg,{OWL},{CAT}\n", "'prediction', 'caption'"),
        (f"row_id,scan,caption\n1,IMG_0012,{CAT}\n", "'row_id', 'scan'"),
        (f"ID,Bild,Caption\n2,IMG_0012.DNG,{CAT}\n5,IMG_0013.DNG,{HEN}\n", "'ID', 'Bild'"),
        (f"id,negative,caption\n4,1950-17,{CAT}\n", "'id', 'negative'"),
    ],
)
def test_a_column_does_not_win_by_its_name_alone(saved, text, columns):
    with pytest.raises(TracecapError, match=f"columns {columns} could each be"):
        read(saved(text))


def test_a_column_of_prose_that_is_not_read_is_named(saved):
    [note] = opened(saved(f"file,caption,Description\n7.jpg,{CAT},{OWL}\n")).notes
    assert "from column 'caption', not column 'Description'" in note


def test_a_flagged_karpathy_sentence_is_skipped(saved):
    sentences = [{"raw": HEN, "is_rejected": True}, {"raw": CAT, "is_rejected": False}]
    images = [{"filename": "7.jpg", "split": "train", "sentences": sentences}]
    assert read(saved({"images": images})) == ["flagged", ("7", CAT)]


@pytest.mark.parametrize(
    ("text", "captions"),
    [
        ("A man walks in\nNew York with a dog.", ["A man walks in New York with a dog."]),
        ("a man walks\nslowly home.\nA hen.\n", ["a man walks slowly home.", "A hen."]),
        (f"{'A long ' * 8}road to New\nYork.", [f"{'A long ' * 8}road to New York."]),
        ("A dog on a porch\na pup asleep\n", ["A dog on a porch", "a pup asleep"]),
        ("0 0.5 0.5 0.2 0.2\n", []),
    ],
)
def test_a_sidecars_wrapped_lines_are_joined_and_no_others(tmp_path, text, captions):
    (tmp_path / "7.txt").write_text(text)
    assert read(tmp_path) == ([("7", each) for each in captions] or ["not described"])
