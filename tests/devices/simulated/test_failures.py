"""A GPU that is full, is lost, or has a driver that is too old."""

import re

import pytest

from tests.devices.simulated.gpu import BATCH, UPDATES_AN_EPOCH
from tests.end_to_end.program import training

BACKEND_FAILED, REFUSED = 3, 4
LOST = "unspecified launch failure"
FUSED = training(compile_backend="fused")
# Nine updates, each of which leaves a checkpoint.
THREE_EPOCHS = training(
    training_epochs=3, batch_size=BATCH * UPDATES_AN_EPOCH // 3, checkpoint_interval=1e-6
)
# A moment of a run is named by the call of a healthy run that comes next, and its occurrence.
MOMENTS = {
    "warm-up": ("cudaDeviceSynchronize", 1),
    "capture": ("cudaStreamBeginCapture", 0),
    "third epoch": ("cudaGraphLaunch", -4),
}


def message_of(run):
    """From the first error on, without the warnings before it."""
    return f"\n{run.err}".partition("\nerror: ")[2]


def check_ending(run, code, cause):
    assert not re.search("crashed|terminate called", run.err), f"it crashes:\n{run.err}"
    assert run.code == code, f"the exit code is wrong:\n{run.err}"
    assert cause in message_of(run), f"the cause is missing:\n{run.err}"


def check_remedy(run, remedy):
    assert remedy in message_of(run), f"the remedy is missing:\n{run.err}"


def run_until(gpu, moment, failure):
    """`failure` is the stand-in's lost_at or full_at."""
    healthy = gpu.with_fault("").train(THREE_EPOCHS)
    return gpu.run(THREE_EPOCHS, **{failure: healthy.trace.work_before(*MOMENTS[moment])})


def test_an_old_driver_is_named_before_anything_is_written(gpu):
    run = gpu.run({}, driver=11040)
    check_ending(run, BACKEND_FAILED, "driver version is insufficient")
    check_remedy(run, "update NVIDIA's driver to one for CUDA 12, or use --backend cpu")
    assert not run.folder.exists()


ERROR_FAULTS = {
    "crash_on_error": "it crashes",
    "success_on_error": "the exit code is wrong",
    "hang_on_error": "the run hangs",
    "no_cause": "the cause is missing",
    "remedy_crowded_out": "the remedy is missing",
}


@pytest.mark.parametrize("fault", ERROR_FAULTS)
def test_a_mishandled_error_is_caught(gpu, fault):
    faulty = gpu.with_fault(fault, **({"seconds": 5} if fault == "hang_on_error" else {}))
    with pytest.raises(AssertionError, match=ERROR_FAULTS[fault]):
        test_an_old_driver_is_named_before_anything_is_written(faulty)


def test_a_gpu_that_is_too_small_is_refused_with_a_batch_that_fits(gpu):
    keys = {"dataset.synthetic": {"samples": 8 * BATCH, "shape": [2, 1 << 16], "classes": 4}}
    memory = gpu.train(keys).summary["memory"]["predicted_bytes"] * 4 // 5
    run = gpu.run(keys, memory=memory)
    check_ending(run, REFUSED, "free GPU memory")
    assert not run.folder.exists()
    (batch,) = re.findall(r"batch_size\D{1,20}(\d+)", message_of(run))
    assert gpu.train(keys | training(batch_size=int(batch)), memory=memory).trace.queued("replay")


def test_a_pre_flight_that_overstates_the_free_memory_is_caught(gpu):
    with pytest.raises(AssertionError, match="the exit code is wrong"):
        test_a_gpu_that_is_too_small_is_refused_with_a_batch_that_fits(
            gpu.with_fault("free_memory_overstated")
        )


@pytest.mark.parametrize("moment", ["warm-up", "capture"])
def test_memory_that_another_process_takes_ends_the_run_with_the_cause(gpu, moment):
    run = run_until(gpu, moment, "full_at")
    check_ending(run, BACKEND_FAILED, "out of memory")
    assert run.trace.violations == []
    assert run.summary["status"] == "failed"
    assert "out of memory" in run.summary["error"]


def test_running_out_of_memory_advises_a_smaller_batch(gpu):
    check_remedy(run_until(gpu, "capture", "full_at"), "batch_size")


@pytest.mark.parametrize("moment", ["warm-up", "capture"])
def test_a_gpu_that_is_lost_while_compiling_ends_the_run_with_the_cause(gpu, moment):
    run = run_until(gpu, moment, "lost_at")
    check_ending(run, BACKEND_FAILED, LOST)
    assert not run.folder.exists()


def test_a_gpu_that_is_lost_while_training_ends_the_run_with_the_cause(gpu):
    check_ending(run_until(gpu, "third epoch", "lost_at"), BACKEND_FAILED, LOST)


def test_a_lost_gpu_advises_checking_it(gpu):
    check_remedy(run_until(gpu, "warm-up", "lost_at"), "nvidia-smi")


@pytest.mark.parametrize(("failure", "cause"), [("full_at", "out of memory"), ("lost_at", LOST)])
def test_the_fused_backend_ends_with_the_cause(gpu, failure, cause):
    check_ending(gpu.run(FUSED, **{failure: 1}), BACKEND_FAILED, cause)


@pytest.mark.parametrize(
    ("failure", "remedy"), [("full_at", "batch_size"), ("lost_at", "nvidia-smi")]
)
def test_the_fused_backend_advises_as_the_others_do(gpu, failure, remedy):
    check_remedy(gpu.run(FUSED, **{failure: 1}), remedy)


def test_a_gpu_that_is_lost_in_a_fused_epoch_ends_the_run_with_the_cause(gpu):
    keys = FUSED | training(training_epochs=3)
    middle = len(gpu.train(keys).trace.queued("kernel", "upload", "download")) // 2
    run = gpu.run(keys, lost_at=middle)
    check_ending(run, BACKEND_FAILED, LOST)
    assert run.summary["status"] == "failed"


def test_a_run_that_lost_its_gpu_resumes_on_another(gpu):
    run = run_until(gpu, "third epoch", "lost_at")
    assert run.code == BACKEND_FAILED
    assert run.summary["status"] == "failed"
    assert LOST in run.summary["error"]
    first_epochs = run.metrics  # they hold their times, so a run that started again would differ
    assert [record["epoch"] for record in first_epochs] == [1, 2]
    resumed = gpu.with_fault("").run(THREE_EPOCHS, "--resume", output=run.folder)
    assert resumed.code == 0, f"the run folder is damaged:\n{resumed.err}"
    assert resumed.summary["steps"] == 9
    assert resumed.metrics[:2] == first_epochs, "the run folder is damaged"


def test_a_damaged_checkpoint_is_caught(gpu):
    with pytest.raises(AssertionError, match="the run folder is damaged"):
        test_a_run_that_lost_its_gpu_resumes_on_another(gpu.with_fault("checkpoint_cut_on_error"))
