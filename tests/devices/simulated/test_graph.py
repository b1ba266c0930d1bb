"""What goes to the device for each step of a graph, and the memory that a capture takes."""

import pytest

from tests.devices.simulated.gpu import UPDATES_AN_EPOCH
from tests.end_to_end.program import training

# Its activations take gigabytes, beside which the libraries' workspaces are small.
WIDE = {
    "model.layers": [
        *[{"op": "conv1d", "out_channels": 128, "kernel_size": 1}, "relu"] * 16,
        *["global_avg_pool", "linear"],
    ],
    "dataset.synthetic": {"samples": 128, "shape": [2, 32768], "classes": 4},
}


def test_an_update_is_one_replay(gpu):
    assert gpu.an_update({}, lambda trace: trace.queued("replay", "kernel")) == [1], (
        "not one replay"
    )


NEWER_LAYERS = [
    {"op": "conv_transpose1d", "out_channels": 4, "kernel_size": 4, "stride": 2},
    {"op": "group_norm", "num_groups": 2},
    {"op": "multiply", "branches": [[], [{"op": "amax", "dims": [1]}, "mish"]]},
    *({"op": "clamp", "min": -1}, "flip", {"op": "gru", "hidden_size": 4, "return_sequences": 1}),
    *({"op": "unfold", "size": 4, "step": 4}, {"op": "attention", "num_heads": 2, "causal": True}),
    *({"op": "dropout", "p": 0.1}, "softmax", "flatten", "linear"),
]


def test_an_update_with_constants_and_decomposed_layers_is_one_replay(gpu):
    keys = {"model.layers": NEWER_LAYERS}
    assert gpu.an_update(keys, lambda trace: trace.queued("replay", "kernel")) == [1]
    assert gpu.train(keys).trace.violations == []


def test_a_skipped_replay_is_caught(gpu):
    with pytest.raises(AssertionError, match="not one replay"):
        test_an_update_is_one_replay(gpu.with_fault("replay_skipped"))


def test_each_replay_follows_an_upload_from_page_locked_memory(gpu):
    work = gpu.train({}).trace.queued("upload", "replay")
    replays = [place for place, call in enumerate(work) if call["kind"] == "replay"]
    before = [work[place - 1] for place in replays[-UPDATES_AN_EPOCH:]]
    assert [call.get("pinned") for call in before] == [1] * UPDATES_AN_EPOCH, "not page-locked"


def test_pageable_staging_is_caught(gpu):
    with pytest.raises(AssertionError, match="not page-locked"):
        test_each_replay_follows_an_upload_from_page_locked_memory(
            gpu.with_fault("pageable_staging")
        )


def quantization_steps(gpu):
    keys = {"model.layers": ["batch_norm", {"op": "lstm", "hidden_size": 4}, "linear"]}
    run = gpu.run(keys | training(quantization=1, quantization_epochs=6))
    assert (run.code, run.trace.violations) == (0, []), run.err
    return run.trace.steps[len(gpu.train(keys).trace.steps) :]


def test_the_quantization_stage_replays_a_graph(gpu):
    """It measures batch norm's statistics for two of its six epochs, and then freezes them."""
    assert quantization_steps(gpu).count("replay") >= 2 * UPDATES_AN_EPOCH, "outside a graph"


def test_the_quantization_stage_still_replays_once_it_has_frozen_the_statistics(gpu):
    assert set(quantization_steps(gpu)[-4 * UPDATES_AN_EPOCH :]) == {"replay"}


def test_a_quantization_stage_in_eager_is_caught(gpu):
    with pytest.raises(AssertionError, match="outside a graph"):
        test_the_quantization_stage_replays_a_graph(gpu.with_fault("only_the_first_graph"))


def test_the_cache_is_emptied_before_a_capture(gpu):
    trace = gpu.train(WIDE).trace
    (capture,) = trace.named("cudaStreamBeginCapture")
    assert capture["allocated"] < trace.peak_bytes / 10, "the capture starts on a full cache"


def test_the_peak_of_a_captured_run_is_within_the_prediction(gpu):
    run = gpu.train(WIDE)
    predicted = run.summary["memory"]["predicted_bytes"]
    assert predicted / 2 < run.trace.peak_bytes <= predicted, "the peak is not as predicted"


def test_a_librarys_workspace_keeps_no_freed_activation_from_the_device(gpu):
    """Only the last layer calls cuBLAS, when the first one's large tensors have been freed."""
    layers = [*WIDE["model.layers"][:2], "global_avg_pool", "linear"]
    run = gpu.train(WIDE | {"model.layers": layers} | training(batch_size=64))
    assert run.trace.peak_bytes <= run.summary["memory"]["predicted_bytes"]


def test_a_cache_that_is_kept_is_caught(gpu):
    faulty = gpu.with_fault("cache_kept")
    with pytest.raises(AssertionError, match="starts on a full cache"):
        test_the_cache_is_emptied_before_a_capture(faulty)
    with pytest.raises(AssertionError, match="not as predicted"):
        test_the_peak_of_a_captured_run_is_within_the_prediction(faulty)
