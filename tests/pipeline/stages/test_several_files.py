"""What holds between the annotation files of one store."""

from pathlib import Path

from made import as_json, narrative, stage, write_lines


def table(name, *rows, split="train"):
    return f"--annotations={split}={write_lines(Path(name), ['file,caption', *rows])}"


def test_namesakes_in_two_files_are_refused_and_both_are_named():
    first, second = table("a.csv", "1950/1.jpg,A dog."), table("b.csv", "1951/1.jpg,A hen.")
    said = stage("build-supervision", first, second, code=1)
    assert "b.csv list 1950/1.jpg and 1951/1.jpg" in said


def test_two_tables_may_caption_one_photograph_but_not_alike():
    first = table("a.csv", "1950/1.jpg,A dog.")
    stage("build-supervision", first, table("b.csv", "scans/1950/1.jpg,A pup.", "1.jpg,A hound."))
    assert as_json("status")["narratives"] == {"train": 3}
    said = stage("build-supervision", first, table("b.csv", "1.jpg,A dog."), code=1)
    assert "duplicate key" in said


def test_a_flagged_narrative_is_skipped_and_counted():
    records = [narrative(1) | {"is_rejected": True}, narrative(2) | {"is_rejected": False}]
    said = stage(
        "build-supervision", f"--annotations=train={write_lines(Path('n.jsonl'), records)}"
    )
    assert "flagged (1)" in said
    assert as_json("status")["narratives"] == {"train": 1}
