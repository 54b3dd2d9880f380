#!/usr/bin/env python3
"""The `tracecap` command. `python cli.py` is the same."""

import sys

try:
    from tracecap.commands.group import tracecap
except ModuleNotFoundError as error:
    sys.exit(
        f"{sys.executable} has no {error.name}. Run `make install` in the checkout, "
        "then use .venv/bin/python or .venv/bin/tracecap."
    )


def main() -> None:
    tracecap(prog_name="tracecap")


if __name__ == "__main__":
    main()
