"""Running pycocoevalcap's jars: to completion, under a time limit, with a cause when they fail."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import pycocoevalcap

from tracecap.errors import TracecapError

JARS = Path(next(iter(pycocoevalcap.__path__)))

_OPTIONS = (
    "-Dfile.encoding=UTF-8",
    "-Duser.language=en",  # a Turkish "I" has another lower case, and German writes 0,5
    "-Duser.country=US",
    "-XX:-UsePerfData",  # its lock warnings go to standard output, among the results
)
_CAUSE_LINES = 4


class JavaError(TracecapError):
    """A Java program gave no usable result. The message is the cause."""


def find_java() -> str:
    """The environment's own Java, activated or not; else that of JAVA_HOME, then of PATH."""
    folders = [str(Path(sys.executable).parent)]
    if home := os.environ.get("JAVA_HOME"):
        folders.append(str(Path(home, "bin")))
    java = shutil.which("java", path=os.pathsep.join(folders + os.get_exec_path()))
    if java is None:
        raise JavaError("Java was not found. Install it (conda-forge: openjdk=11) or set JAVA_HOME")
    return str(Path(java).absolute())


def has_java() -> bool:
    try:
        return bool(find_java())
    except JavaError:
        return False


def java_version() -> int:
    """The major version: 8 for "1.8.0_392", 17 for "17.0.9"."""
    banner = run_java(["-version"], timeout=60).stderr
    if version := re.search(r'version "(?:1\.)?(\d+)', banner):
        return int(version[1])
    raise JavaError(f"`java -version` names no version: {_cause(banner)}")


def run_java(
    arguments: Sequence[str | Path], *, timeout: float, stdin: str = ""
) -> subprocess.CompletedProcess[str]:
    """Run Java in a scratch folder, so paths must be absolute. It is killed after `timeout` s."""
    java = find_java()
    try:
        with tempfile.TemporaryDirectory() as scratch:
            result = subprocess.run(
                [java, *_OPTIONS, *arguments],
                input=stdin,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=timeout,
                cwd=scratch,
                env=os.environ | {"LC_ALL": "C.UTF-8"},  # Java decodes file names by the locale
            )
    except subprocess.TimeoutExpired:
        raise JavaError(f"{java} was stopped after {timeout:.0f} s without a result") from None
    except OSError as error:
        raise JavaError(f"{java} could not be started: {error}") from None
    if result.returncode < 0:
        raise JavaError(f"{java} was killed by signal {-result.returncode}. Is memory short?")
    if result.returncode > 0:
        raise JavaError(f"{java} exited with status {result.returncode}: {complaint(result)}")
    return result


def complaint(result: subprocess.CompletedProcess[str]) -> str:
    """What Java said went wrong. The JVM reports its own start-up errors on standard output."""
    return _cause(f"{result.stderr}\n{result.stdout}")


def _cause(output: str) -> str:
    lines = [line for line in output.splitlines() if line and not line[0].isspace()]  # no frames
    errors = [line for line in lines if re.search("error|exception|could not", line, re.I)]
    return " / ".join((errors or lines)[:_CAUSE_LINES])[:600] or "it gave no message"
