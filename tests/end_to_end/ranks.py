"""Starts the program as several ranks, and finds them."""

import os
import shutil
import subprocess
import time
from pathlib import Path

from tests.end_to_end.program import BINARY

MPIRUN = [shutil.which("mpirun"), "--oversubscribe", "--bind-to", "none"]
MPIRUN += ["--allow-run-as-root"] if os.geteuid() == 0 else []


def train_apart(trainhost, keys, *own_keys, code=0, backend="cpu"):
    """One rank for each of `own_keys`, which it alone has."""
    words, output = trainhost.arguments(keys, backend=backend)
    command = []
    for own in own_keys:
        settings = [f"--set={key}={value}" for key, value in own.items()]
        command += [":", "-n", "1", BINARY, *words, *settings]
    trainhost.environment["HOME"] = str(trainhost.folder)
    return trainhost(*MPIRUN[1:], *command[1:], binary=MPIRUN[0], code=code, output=output)


def processes_of(folder):
    """The process of each rank that trains into `folder`."""
    found = {}
    for process in Path("/proc").glob("[0-9]*"):
        try:
            words = (process / "cmdline").read_bytes().split(b"\0")
            variables = (process / "environ").read_bytes().split(b"\0")
        except OSError:
            continue
        for variable in variables:
            if bytes(folder) in words and variable.startswith(b"OMPI_COMM_WORLD_RANK="):
                found[int(variable.partition(b"=")[2])] = int(process.name)
    return found


def await_checkpoint(process: subprocess.Popen, folder):
    while not (folder / "last.safetensors").exists():
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.005)


def await_end(folder):
    deadline = time.monotonic() + 60
    while processes_of(folder):
        assert time.monotonic() < deadline, "a rank has outlived its job"
        time.sleep(0.05)
