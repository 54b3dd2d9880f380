"""Paths and names in job scripts, which bash runs here with stand-ins for Slurm and Python."""

import os
import shlex
import subprocess
from pathlib import Path

import pytest
from torch.distributed.elastic.utils import macros

from tracecap import TracecapError
from tracecap.pipeline.execution.job_scripts import SlurmJob, as_text

ODD = """my "own" it's $(touch ran) `touch ran`; * #1 100%j"""
PRINT_ARGUMENTS = r'printf "%s\0" "$@"'


def script_of(**options):
    options = as_text({"cores": 1, "memory": "1GB", "python": "python"} | options)
    return SlurmJob("tcp://127.0.0.1:1", **options).job_script()


def program(path, body):
    Path(path).write_text(f"#!/bin/sh\n{body}\n")
    Path(path).chmod(0o755)
    return str(Path(path).absolute())


def printed_by(script, *arguments, **environment):
    command = ["bash", "-c", script, "job", *arguments]
    printed = subprocess.check_output(command, env=os.environ | environment, text=True)
    assert not Path("ran").exists()
    return printed.split("\0")[:-1]


def test_a_directive_has_one_value():
    names = dict.fromkeys(["queue", "account", "log_directory"], ODD)
    lines = script_of(**names, job_name=f"a/{ODD}").splitlines()
    directives = [shlex.split(line[8:], comments=True) for line in lines if "#SBATCH" in line]
    log = f"{ODD}/a-{ODD}".replace("%", "%%")
    assert directives[:5] == [
        ["-J", f"a/{ODD}"],
        ["-e", f"{log}-%J.err"],
        ["-o", f"{log}-%J.out"],
        ["-p", ODD],
        ["-A", ODD],
    ]
    assert os.listdir() == [ODD]  # noqa: PTH208


def test_the_workers_command_keeps_its_words():
    odd = f"{ODD}\\\ntouch ran"
    python = program(odd, PRINT_ARGUMENTS)
    words = printed_by(script_of(python=python, local_directory=odd, name=odd, interface=odd))
    for flag in ("--local-directory", "--name", "--interface"):
        assert words[words.index(flag) + 1] == odd


@pytest.mark.parametrize(
    ("folder", "meant"), [("$TMPDIR/a b", "/t mp/a b"), ("~/${TMPDIR}$", "/home//t mp$")]
)
def test_a_scratch_folder_may_use_the_nodes_variables(folder, meant):
    script = script_of(python=program("python", PRINT_ARGUMENTS), local_directory=folder)
    assert printed_by(script, TMPDIR="/t mp", HOME="/home")[-1] == meant


def test_settings_that_are_shell_stay_shell():
    script = script_of(
        job_script_prologue=["SAID=$(echo hello)"],
        python=f"env {program('python', PRINT_ARGUMENTS)}",
        worker_extra_args=["--resources $SAID"],
        job_extra_directives=["-o %x.log --gres=gpu:1"],
    )
    assert printed_by(script)[-2:] == ["--resources", "hello"]
    assert "#SBATCH -o %x.log --gres=gpu:1\n" in script


@pytest.mark.parametrize("name", ["job_name", "log_directory", "queue", "account", "walltime"])
@pytest.mark.parametrize("value", ["a\ntouch ran", "a\\b"])
def test_what_a_directive_cannot_hold_is_refused(name, value):
    with pytest.raises(TracecapError, match=f"cluster.{name} cannot hold"):
        script_of(**{name: value})


def test_the_trainer_gets_the_job_files_arguments_as_they_were_given():
    program("srun", 'shift 2; exec "$@"')
    program("torchrun", PRINT_ARGUMENTS)
    script = (Path(__file__).parents[3] / "workflows/train.sbatch").read_text()
    given = ["--run", f"{ODD}\n& $$ ${{local_rank}}", "--store", ""]
    job = {f"SLURM_{name}": "1" for name in ("CPUS_PER_TASK", "NODEID", "JOB_NUM_NODES", "JOB_ID")}
    words = printed_by(script, *given, **job, PATH=f"{Path.cwd()}:{os.environ['PATH']}")
    assert macros.substitute(words[words.index("train") + 1 :], "0") == given
