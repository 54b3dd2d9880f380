"""Makes sidecars-1.tar.xz: a photograph, its row, and that row exported in both formats.

Run it from `tests/`, as `PYTHONPATH=support python -m released.sidecars /empty/folder`. An archive
that has been released is never made again.
"""

import os
import sys
import tarfile
from pathlib import Path

from exports import catalogue, export, photograph, region

if __name__ == "__main__":
    archive = Path(__file__).absolute().with_name("sidecars-1.tar.xz")
    os.chdir(sys.argv[1])
    photograph()
    catalogue(keywords=["cat", "Zoë"], regions=[region()])
    for format in ("xmp", "txt"):
        export("--format", format)
    with tarfile.open(archive, "x:xz") as tar:
        tar.add(".")
