#!/usr/bin/env python3
"""The `tracecap` command. `python cli.py` is the same."""

import os
import sys

try:
    from tracecap.commands.group import tracecap
except ModuleNotFoundError as error:
    sys.exit(
        f"{sys.executable} has no {error.name}. Run `make install` in the checkout, "
        "then use .venv/bin/python or .venv/bin/tracecap."
    )


def main() -> None:
    if sys.getfilesystemencoding() == "ascii" and os.environ.get("PYTHONUTF8") != "1":
        # Python would be unable to open, or to name in a store, any file with an accent.
        os.execve(sys.executable, sys.orig_argv, os.environ | {"PYTHONUTF8": "1"})
    tracecap(prog_name="tracecap")


if __name__ == "__main__":
    main()
