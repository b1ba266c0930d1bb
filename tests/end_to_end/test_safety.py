"""What a received config or run may do, and what becomes of the files that are already there."""

import os
import stat
import subprocess

import pytest

from tests.end_to_end.made_up import MLP
from tests.end_to_end.program import BINARY, SMALL, training

TINY = {"dataset.synthetic": {"samples": 128, "shape": [2], "classes": 2}} | MLP
TINY |= training(training_epochs=2)


@pytest.fixture
def tool(trainhost):
    """A program that leaves a file called `ran`."""
    file = trainhost.folder / "tool"
    file.write_text(f"#!/bin/sh\n: > {trainhost.folder}/ran\nexit 1\n")
    file.chmod(0o755)
    return file


def has_run(tool):
    return tool.with_name("ran").exists()


@pytest.mark.parametrize("command", ["export", "check", "train"])
def test_a_compiler_that_a_file_names_needs_the_users_say(trainhost, tool, command):
    run = trainhost.train(
        TINY | {"common.target_cpu": "cortex-m4", "common.target_compiler": "none"}
    )
    config = run.folder / "config.yaml"
    config.write_text(config.read_text().replace('compiler: "none"', f"compiler: {tool}"))
    words = {
        "export": ["export", run.folder, "--format=c", "--overwrite"],
        "check": ["check", config],
        "train": [config, "--output=again", "--overwrite"],
    }[command]
    assert "is not run; if you trust it, add --allow-programs" in trainhost(*words).err
    assert not has_run(tool)
    trainhost(*words, "--allow-programs")
    assert has_run(tool)


def test_a_stop_command_that_a_file_names_needs_the_users_say(trainhost, tool):
    keys = TINY | training(stop_command=str(tool))
    assert "add --allow-programs" in trainhost.train_short(keys, code=2).err
    stopped = trainhost.interrupt(TINY, 1)
    (trainhost.folder / "interrupt.sh").write_text(str(tool))
    assert "is not run" in trainhost("--resume", stopped.folder).err
    space = {"sweep.parameters": {"training.stop_command": [str(tool)]}}
    assert (
        "add --allow-programs" in trainhost.train_short(TINY | space, command="sweep", code=2).err
    )
    assert not has_run(tool)
    trainhost.train_short(keys, "--allow-programs")
    assert has_run(tool)


def test_overwriting_a_run_removes_its_exports_and_nothing_of_the_users(trainhost):
    run = trainhost.train(SMALL | training(quantization=1, quantization_epochs=1))
    trainhost("export", run.folder, "--format=c")
    trainhost("export", run.folder, "--format=onnx", "--float")
    (run.folder / "c/main.c").write_text("mine")
    trainhost(run.folder / "config.yaml", "--output", run.folder, "--overwrite")
    assert [file.name for file in run.folder.glob("c/*")] == ["main.c"]
    assert not (run.folder / "model_float.onnx").exists()


def test_an_output_is_written_through_links_and_pipes_and_keeps_its_mode(trainhost):
    run, folder = trainhost.train(TINY), trainhost.folder
    (folder / "x.csv").write_text("0.5,0.5\n0.1,0.2\n")
    expected = trainhost("predict", run.folder, "x.csv").out
    for name in ("real.csv", "twin.csv", "private.csv", "out.csv.partial"):
        (folder / name).write_text("mine")
    (folder / "link.csv").symlink_to("real.csv")
    (folder / "hard.csv").hardlink_to(folder / "twin.csv")
    (folder / "private.csv").chmod(0o600)
    os.mkfifo(folder / "pipe")
    reader = os.open(folder / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    for name in ("pipe", "link.csv", "hard.csv", "private.csv", "out.csv"):
        trainhost("predict", run.folder, "x.csv", "--output", name, "--overwrite")
    assert os.read(reader, 9999).decode() == expected
    os.close(reader)
    assert {(folder / f"{name}.csv").read_text() for name in ("real", "twin", "private")} == {
        expected
    }
    assert (folder / "link.csv").is_symlink()
    assert stat.S_IMODE((folder / "private.csv").stat().st_mode) == 0o600
    assert (folder / "out.csv.partial").read_text() == "mine"


def test_a_link_within_a_received_run_is_not_written_through(trainhost):
    run = trainhost.train(TINY)
    (trainhost.folder / "mine").write_text("mine")
    (run.folder / "model.onnx").unlink()
    (run.folder / "model.onnx").symlink_to(trainhost.folder / "mine")
    trainhost("export", run.folder, "--format=onnx")
    assert (trainhost.folder / "mine").read_text() == "mine"


def test_a_closed_stdout_leaves_the_log_whole(trainhost):
    words, folder = trainhost.arguments(TINY)
    command = ["sh", "-c", '"$@" >&- 2>&-', "sh", BINARY, *words]
    subprocess.run(command, env=trainhost.environment, check=True)
    first, *rest = (folder / "run.log").read_text().splitlines()
    assert first == "# The log of a trainhost run"
    assert all(line[:4].isdigit() for line in rest)
