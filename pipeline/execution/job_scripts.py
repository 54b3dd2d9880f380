"""dask-jobqueue pastes settings into a job's script as they are. Paths and names must stay text."""

import os
import re
import shlex
from typing import Any

from dask_jobqueue.slurm import SLURMJob

from tracecap.errors import TracecapError

_IN_DIRECTIVES = ("job_name", "log_directory", "queue", "account", "project", "walltime", "job_mem")
# A node's scratch folder is known only there, as in $TMPDIR or /scratch/$USER.
_NODES_OWN = re.compile(r"(^~/|\$[A-Z_a-z]\w*|\$\{\w+\})", re.ASCII)


def as_text(options: dict[str, Any]) -> dict[str, Any]:
    """The settings, with those of the worker's command quoted for the shell."""
    for name in _IN_DIRECTIVES:
        if re.search(r"[\x00-\x1f\\]", str(options.get(name))):
            raise TracecapError(f"cluster.{name} cannot hold a line break, a tab or a backslash.")
    words = ["name", "interface"]
    if os.path.lexists(str(options["python"])):  # or else a command, such as `srun python`
        words.append("python")
    quoted = {name: shlex.quote(str(options[name])) for name in words if options.get(name)}
    if folder := options.get("local_directory"):
        quoted["local_directory"] = "".join(map(_shell_part, _NODES_OWN.split(str(folder))))
    return options | quoted


def _shell_part(part: str) -> str:
    if part in ("", "~/"):
        return part
    return f'"{part}"' if _NODES_OWN.fullmatch(part) else shlex.quote(part)


class SlurmJob(SLURMJob):
    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.job_header: str = re.sub(r"(?m)^#SBATCH (-[JpAeo]) (.*)", self._quote, self.job_header)

    def _quote(self, directive: re.Match[str]) -> str:
        """`sbatch` reads quotes as a shell does, and a % in a log's path as a pattern."""
        flag, text = directive.groups()
        if f"{flag} {text}" in self.job_extra_directives:
            return directive[0]
        if flag in ("-e", "-o"):  # each ends with -%J.err or -%J.out, and a name is no folder
            name = f"{self.job_name or 'worker'}".replace("/", "-")
            text = f"{self.log_directory}/{name}".replace("%", "%%") + text[text.rindex("-") :]
        return f"#SBATCH {flag} {shlex.quote(text)}"
