from pathlib import Path

import pytest

from tracecap.errors import TracecapError
from tracecap.files.patterns import expand


def test_a_tilde_is_a_home_folder_only_where_there_is_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    Path("~captions.csv").touch()
    assert expand("~captions.csv") == [Path("~captions.csv")]
    assert expand("~/*.csv") == [tmp_path / "~captions.csv"]
    with pytest.raises(TracecapError, match="No file matches ~nobody-at-all"):
        expand("~nobody-at-all/captions.csv")
