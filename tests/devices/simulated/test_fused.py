"""The fused backend's calls. What its kernel reads from the host's memory is out of sight here."""

import pytest

from tests.devices.simulated.gpu import BATCH, UPDATES_AN_EPOCH
from tests.end_to_end.program import training

FUSED = training(compile_backend="fused")


def test_a_launch_takes_many_updates(gpu):
    (launches,) = gpu.an_update(FUSED, lambda trace: trace.queued("kernel", "replay"))
    assert launches < 0.25, "too many launches"


def test_further_launches_are_caught(gpu):
    with pytest.raises(AssertionError, match="too many launches"):
        test_a_launch_takes_many_updates(gpu.with_fault("launch_repeated"))


def test_it_keeps_the_rules_and_uses_none_of_libtorchs_kernels(gpu):
    run = gpu.train(FUSED | training(training_epochs=2))
    assert run.summary["steps"] == 2 * UPDATES_AN_EPOCH
    assert {call["call"] for call in run.trace.queued("kernel")} == {"cudaLaunchCooperativeKernel"}


def test_the_quantization_stage_stays_in_it(gpu):
    run = gpu.train(FUSED | training(quantization=1, quantization_epochs=2))
    assert run.summary["quantization"]["compile_backend"] == "fused"


def test_its_peak_is_as_predicted(gpu):
    run = gpu.train(FUSED)
    predicted = run.summary["memory"]["predicted_bytes"]
    samples = BATCH * UPDATES_AN_EPOCH * (2 * 32 + 1) * 4  # bytes, which the prediction leaves out
    assert run.trace.peak_bytes - samples == pytest.approx(predicted, rel=0.01), "not as predicted"


def test_memory_beyond_the_prediction_is_caught(gpu):
    with pytest.raises(AssertionError, match="not as predicted"):
        test_its_peak_is_as_predicted(gpu.with_fault("allocations_doubled"))


def test_staging_that_is_reused_early_is_caught(gpu):
    with pytest.raises(AssertionError, match="changed a staging buffer"):
        gpu.with_fault("no_wait_for_staging").train(FUSED)
