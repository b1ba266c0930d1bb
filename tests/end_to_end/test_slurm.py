"""Whether a process under srun takes itself for a rank. The variables are those that srun sets."""

import os
import pty
import shlex
import subprocess

import pytest

from tests.end_to_end.program import BINARY, SMALL, Run, training

STEP = {"SLURM_STEP_NUM_TASKS": "4", "SLURM_PTY_PORT": "40000"}


def run_as_task(trainhost, keys, script, has_terminal, **environment):
    """Runs a bash `script` as the step's task. {} in it stands for the command."""
    words, folder = trainhost.arguments(SMALL | keys)
    command = shlex.join(map(str, [BINARY, *words]))
    master, terminal = pty.openpty()
    # A session's leader takes the first terminal that it opens.
    attach = f"exec <>{os.ttyname(terminal)}; " if has_terminal else ""
    try:
        done = subprocess.run(
            ["bash", "-c", f"{attach}export SLURM_TASK_PID=$$; {script.format(command)}"],
            cwd=trainhost.folder,
            env=trainhost.environment | STEP | {"HOME": str(trainhost.folder)} | environment,
            start_new_session=True,
            capture_output=True,
            text=True,
            timeout=120,
            check=False,
        )
    finally:
        os.close(master)
        os.close(terminal)
    return Run(done.returncode, done.stdout, done.stderr, folder)


# With job control, a script runs each command as an interactive shell does.
TYPED = "set -m; {}; exit $?"


@pytest.mark.parametrize(("ranks", "environment"), [(1, {}), (1, {"PMI_SIZE": "4"}), (2, {})])
def test_a_command_typed_into_sruns_shell_is_no_rank(trainhost, ranks, environment):
    run = run_as_task(trainhost, training(num_gpus=ranks), TYPED, True, **environment)
    assert run.code == 0, run.err
    assert run.summary["ranks"] == ranks


@pytest.mark.parametrize(
    ("script", "has_terminal"),
    [("exec {}", True), ("{}; exit $?", True), (TYPED, False)],
    ids=["the task itself", "a wrapper script", "an srun typed into that shell"],
)
def test_a_true_task_looks_for_the_others(trainhost, script, has_terminal):
    run = run_as_task(trainhost, {}, script, has_terminal)
    assert run.code == 2
    assert "4 processes were started, but MPI joins 1" in run.err
