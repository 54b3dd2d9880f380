"""Makes the archive of today's search index: python tests/released/indexed.py"""

import json
import os
import sys
import tarfile
import tempfile
from pathlib import Path

import tracecap
from tracecap.pipeline.search.indexing import FORMAT

QUERY = "A barn, Ohio"


def opened(index="index"):
    return tracecap.Index("images", index=index, encoder="siglip", workers=0)


def main():
    here = Path(__file__).resolve().parent
    sys.path.append(str(here.parent / "support"))
    from searching import photographs, tiny_siglip

    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        tiny_siglip(Path("siglip"))
        photographs(Path("images"), 4)
        Path("results.json").write_text(json.dumps(opened().search(QUERY)))
        with tarfile.open(here / f"index-{FORMAT}.tar.xz", "x:xz") as tar:
            for path in sorted(Path().iterdir()):
                tar.add(path)


if __name__ == "__main__":
    main()
