"""The stand-in's rules for streams, captures and launches, which Gpu.train holds every run to."""

import pytest

from tests.end_to_end.program import training
from tests.oracle.layer_cases import CASES

KIT_BACKENDS = ("eager", "aot_eager", "cuda_graph")


@pytest.mark.parametrize("backend", KIT_BACKENDS)
def test_each_backend_keeps_the_rules_over_short_and_accumulated_batches(gpu, backend):
    keys = training(
        compile_backend=backend, batch_size=20, gradient_accumulation_steps=2, training_epochs=2
    )
    run = gpu.train(keys)
    assert run.summary["status"] == "completed"
    assert len(run.trace.named("cudaStreamBeginCapture")) == (backend == "cuda_graph")


@pytest.mark.parametrize("precision", ["tf32", "fp16", "bf16", "fp8"])
def test_each_precision_can_be_captured(gpu, precision):
    run = gpu.train(training(model_name="transformer", precision=precision, max_steps=4))
    assert run.summary["precision"] == precision
    assert run.trace.queued("replay")


@pytest.mark.parametrize("case", CASES)
def test_each_kind_of_layer_can_be_captured(gpu, case):
    layers, shape = CASES[case]
    data = {"samples": 64, "shape": shape, "classes": 4}
    assert gpu.train({"model.layers": layers, "dataset.synthetic": data}).trace.queued("replay")


def test_an_lstm_is_one_call_of_cudnn_each_way(gpu):
    calls = gpu.train(training(model_name="FCST_LSTM8", max_steps=4)).trace.calls
    assert [c["call"] for c in calls if "captured" in c and c["call"].startswith("cudnn")] == [
        "cudnnRNNForward",
        "cudnnRNNBackwardData_v8",
        "cudnnRNNBackwardWeights_v8",
    ]


FAULTS = {
    "no_wait_for_staging": "changed a staging buffer before its upload had ended",
    "no_wait_for_results": "the loss (is|became)",
    "no_wait_between_streams": "two streams use the same memory",
    "replay_before_upload": "two streams use the same memory",
    "wait_in_capture": "cudaStreamSynchronize: a capture forbids",
    "allocation_in_capture": "cudaMalloc: a capture forbids",
    "read_in_capture": "cudaMemcpyAsync: a capture forbids",
    "outer_event_in_capture": "cudaStreamWaitEvent: a capture forbids",
    "default_stream_captured": "cudaStreamBeginCapture: a capture forbids",
    "default_stream_in_capture": "left out of the graph",
    "copy_past_the_end": "past the end of its allocation",
    "block_too_large": "cudaLaunchKernel: a launch exceeds",
    "shared_memory_not_asked_for": "cudaLaunchKernel: a launch exceeds",
    "cooperative_grid_too_large": "cudaLaunchCooperativeKernel: a launch exceeds",
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_broken_rule_is_caught(gpu, fault):
    with pytest.raises(AssertionError, match=FAULTS[fault]):
        gpu.with_fault(fault).train({})


def test_the_library_of_faults_is_harmless_by_itself(gpu):
    assert gpu.with_fault("none").train({}).trace.calls == gpu.train({}).trace.calls
