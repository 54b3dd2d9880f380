from pathlib import Path

import pytest

from tracecap.collection.vocabulary import MAX_TERMS, read_vocabulary
from tracecap.errors import TracecapError


def read(text, encoding="utf-8"):
    Path("terms.csv").write_bytes(text.encode(encoding))
    return read_vocabulary(Path("terms.csv"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        "Porch\nCafé\ndirt road\n",
        "# ours\r\n\r\n  Porch \r\nCafé\r\nporch\r\ndirt  road",
        "Porch, Café, dirt road",
        "Porch;Café;dirt road\n",
        "- Porch\n- Café\n- dirt road\n",
        "Keywords\nPorch\nCafé\ndirt road\n",
        "Our list\n\nTerm\nPorch\nCafé\ndirt road\n",
        "1,Porch\n2,Café\n3,dirt road\n",
        'Our list;;\nNo;Preferred term;Note\n1;Porch;"roofed; open"\n;;\n2;Café;\n3;dirt road;x\n',
    ],
)
def test_it_reads_the_same_however_it_was_saved(text, encoding, caplog):
    assert read(text, encoding) == ("Porch", "Café", "dirt road")
    assert not caplog.text


def test_a_comma_parts_terms_with_a_warning_unless_it_is_quoted(caplog):
    assert read('"Bridges, Iron"\nbarn\n') == ("Bridges, Iron", "barn")
    assert not caplog.text
    assert read("barn\nBridges, Iron\n") == ("barn", "Bridges", "Iron")
    assert "row 2" in caplog.text


def test_a_term_that_could_be_a_heading_is_kept_within_a_list():
    assert read("barn, label") == ("barn", "label")
    assert read("barn\nporch\nlabel\nfence\n") == ("barn", "porch", "label", "fence")
    assert read("barn, porch\nlabel, fence\nmule\n") == ("barn", "porch", "label", "fence", "mule")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("\n# none\n", "lists no terms"),
        ("Term,Note\n", "lists no terms"),
        ('["barn", "porch"]', "JSON"),
        ("barn " * 30, "100 characters"),
        ("".join(f"term {n}\n" for n in range(MAX_TERMS + 1)), "10,000 terms"),
    ],
    ids=["empty", "header", "json", "prose", "many"],
)
def test_what_is_no_vocabulary_is_refused(text, said):
    with pytest.raises(TracecapError, match=f"terms.csv.*{said}"):
        read(text)
