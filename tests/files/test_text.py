"""Opening text: encodings, gzip, and what is refused."""

import gzip
from pathlib import Path

import pytest

from tracecap.errors import TracecapError
from tracecap.files.text import guessed_encoding, open_text

PLAIN = "".join(f"p{number}.jpg;A dog lies on a porch.\n" for number in range(4000))


def read(data, encoding=None):
    Path("a.csv").write_bytes(data)
    with open_text(Path("a.csv"), encoding) as file:
        return "".join(file)


@pytest.mark.parametrize("before", ["", PLAIN], ids=["alone", "after 100 kB of ASCII"])
@pytest.mark.parametrize(
    ("caption", "encoding"),
    [
        ("A naïve dog – asleep by a £5 note.", "cp1252"),
        ("Una città è bella.", "cp1252"),
        ("Stará žena před kostelem, děti na návsi.", "cp1250"),
        ("Nehir kıyısında oynayan çocuklar.", "cp1254"),
        ("Старый дом у озера.", "cp1251"),
        ("大きな犬が窓のそばで寝ています。", "cp932"),
    ],
)
def test_a_code_page_is_guessed_and_said_to_be(before, caption, encoding):
    text = f"{before}q.jpg;{caption}\n"
    assert read(text.encode(encoding)) == text
    assert guessed_encoding(Path("a.csv")) == encoding


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_unicode_is_no_guess(encoding):
    assert read(gzip.compress("p1.jpg;Děti\r\n".encode(encoding))) == "p1.jpg;Děti\n"
    assert guessed_encoding(Path("a.csv")) is None


def test_an_encoding_that_is_named_is_used_unless_the_file_is_unicode():
    assert read("Café à côté".encode("mac_roman"), "macintosh") == "Café à côté"
    assert read("Café".encode("utf-8-sig"), "cp1250") == "Café"
    assert read("Děti".encode(), "cp1250") == "Děti"
    for unknown in ("klingon", "base64"):
        with pytest.raises(TracecapError, match=f"--encoding {unknown} is unknown"):
            read(b"a", unknown)
    with pytest.raises(TracecapError, match=r"a\.csv is not valid text"):
        read(b"p1.jpg;A dog\n", "utf-16")


def test_one_damaged_byte_leaves_the_rest_utf_8():
    assert read("café crème\n".encode() + b"\xff\n") == "café crème\n\udcff\n"


@pytest.mark.parametrize(
    ("line", "encoding"), [("\n", "utf-8"), (" \r", "utf-8"), (" " * 25, "utf-8"), ("\n", "utf-16")]
)
def test_a_small_file_of_endless_lines_is_refused(line, encoding):
    with pytest.raises(TracecapError, match=r"a\.csv unpacks to over 1,048,576 lines"):
        read(gzip.compress((PLAIN + line * 3_000_000).encode(encoding)))
