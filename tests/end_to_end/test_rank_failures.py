"""Ranks that disagree, fail, hang or die: the job ends as one, and can go on."""

import os
import shutil
import signal
import subprocess

import numpy as np
import pytest

from tests.end_to_end.program import BINARY, BUILD, Run, training
from tests.end_to_end.ranks import await_checkpoint, await_end, processes_of, train_apart
from tests.end_to_end.test_against_pytorch import make_data
from tests.end_to_end.test_ranks import UNEVEN, assert_alike
from tests.end_to_end.test_resume import assert_same_run

ENDLESS = UNEVEN | training(num_gpus=2, training_epochs=10**6, early_stopping=False)
ENDLESS |= training(checkpoint_interval="5ms", lr_scheduler="none", learning_rate=0.001)


def disturb(trainhost, keys, rank, number):
    """Signals a rank, or with None the program that has started them."""
    words, folder = trainhost.arguments(keys)
    with trainhost.start(*words, stdout=subprocess.DEVNULL) as process:
        await_checkpoint(process, folder)
        os.kill(process.pid if rank is None else processes_of(folder)[rank], number)
        err = process.communicate(timeout=120)[1]
    await_end(folder)
    return Run(process.returncode, "", err, folder)


def assert_it_goes_on(trainhost, run):
    limit = training(training_epochs=len(run.metrics) + 2)
    resumed = trainhost.resume(run, limit)
    assert_same_run(resumed, trainhost.train(ENDLESS | limit))


@pytest.mark.sampled(2)
@pytest.mark.parametrize("rank", [0, 1])
def test_a_killed_rank_ends_the_job_and_the_checkpoint_is_whole(trainhost, rank):
    run = disturb(trainhost, ENDLESS, rank, signal.SIGKILL)
    assert run.code != 0
    assert "--resume" in run.err
    assert_it_goes_on(trainhost, run)


def test_a_rank_that_hangs_ends_the_job(trainhost):
    run = disturb(trainhost, ENDLESS | training(rank_timeout=8), 1, signal.SIGSTOP)
    assert run.code == 1
    assert "rank 0 has waited 8" in run.err
    assert "training.rank_timeout" in run.err
    assert_it_goes_on(trainhost, run)


@pytest.mark.parametrize("rank", [None, 1])
def test_one_interrupt_stops_all_after_the_same_update(trainhost, rank):
    run = disturb(trainhost, ENDLESS, rank, signal.SIGTERM)
    assert (run.code, run.summary["status"]) == (143, "interrupted")
    assert_it_goes_on(trainhost, run)


@pytest.mark.sampled(2)
@pytest.mark.parametrize(("before", "after"), [(2, 3), (3, 1), (1, 2)])
def test_a_checkpoint_resumes_on_any_number_of_ranks(trainhost, before, after):
    keys = UNEVEN | training(validate_every_steps=5, early_stopping=False)
    run = trainhost.interrupt(keys | training(num_gpus=before), 10)
    assert run.summary["steps"] == 10
    resumed = trainhost.resume(run, training(num_gpus=after))
    assert resumed.summary["ranks"] == after
    assert_alike(resumed, trainhost.train(keys))


def test_the_stop_command_runs_once_and_stops_all(trainhost):
    keys = UNEVEN | training(num_gpus=2, stop_command="echo >> calls; echo stop")
    run = trainhost.train(keys)
    assert (run.summary["status"], run.summary["epochs"]) == ("early_stopped", 1)
    assert (trainhost.folder / "calls").read_text() == "\n"


def test_all_diverge_together(trainhost):
    run = trainhost.train(UNEVEN | training(num_gpus=3, learning_rate=1e30), code=5)
    assert run.err.count("NaN or infinite") == 1
    assert run.summary["status"] == "failed"


def test_one_ranks_refusal_is_the_jobs(trainhost):
    run = train_apart(trainhost, UNEVEN, {}, training(memory_limit="1MB"), code=4)
    assert "rank 1 on " in run.err
    assert not run.folder.exists()


def test_ranks_with_different_configs_are_refused(trainhost):
    run = train_apart(trainhost, UNEVEN, {}, training(seed=7), code=2)
    assert "training.seed" in run.err
    assert "this is 7, but 42 on rank 0" in run.err


def test_a_machines_ranks_share_one_reading_of_the_data(trainhost):
    make_data(trainhost.folder, "data.npz", 60, seed=0)
    keys = UNEVEN | {"dataset.synthetic": None, "dataset.input_data_path": "data.npz"}
    np.savez(trainhost.folder / "unread.npz", nothing=[])
    run = train_apart(trainhost, keys, {}, {"dataset.input_data_path": "unread.npz"})
    assert_alike(run, trainhost.train(keys))


def test_without_mpi_one_process_trains_and_several_are_refused(trainhost):
    assert "libmpi" not in subprocess.check_output(["ldd", BINARY], text=True)
    own = trainhost.folder / "install"
    (own / "bin").mkdir(parents=True)
    (own / "lib/trainhost").mkdir(parents=True)
    shutil.copy(BINARY, own / "bin")
    shutil.copy(BUILD / "lib/libtrainhost.so", own / "lib")
    (own / "share").symlink_to(BUILD / "share")
    for name in ("plugins", "libtrainhost_onnx.so"):
        (own / "lib/trainhost" / name).symlink_to(BUILD / "lib/trainhost" / name)
    trainhost.train(UNEVEN, binary=own / "bin/trainhost")
    run = trainhost.train(UNEVEN | training(num_gpus=2), binary=own / "bin/trainhost", code=3)
    assert "Open MPI" in run.err
