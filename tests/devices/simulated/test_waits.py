"""How often in an update the host waits until the device has nothing left to compute."""

import pytest

from tests.end_to_end.program import training

TWO_RANKS = training(num_gpus=2)


def stalls(trace):
    return trace.stalls


@pytest.mark.parametrize("backend", ["eager", "aot_eager", "cuda_graph"])
def test_one_process_never_waits_in_an_update(gpu, backend):
    assert gpu.an_update(training(compile_backend=backend), stalls) == [0], "the host waits"


def test_a_wait_for_each_result_is_caught(gpu):
    with pytest.raises(AssertionError, match="the host waits"):
        test_one_process_never_waits_in_an_update(gpu.with_fault("wait_for_each_result"), "eager")


@pytest.mark.parametrize("backend", ["eager", "cuda_graph"])
def test_ranks_wait_once_in_an_update(gpu, backend):
    """They add up the loss on the host."""
    keys = TWO_RANKS | training(compile_backend=backend)
    assert gpu.an_update(keys, stalls, count=2) == [1, 1], "the ranks wait more often"


def test_further_waits_of_ranks_are_caught(gpu):
    with pytest.raises(AssertionError, match="wait more often"):
        test_ranks_wait_once_in_an_update(gpu.with_fault("wait_before_each_kernel"), "eager")


def test_each_rank_sums_on_a_gpu_of_its_own(gpu):
    first, second = gpu.train(TWO_RANKS | training(max_steps=4), count=2).traces
    joined = first.named("ncclCommInitRank") + second.named("ncclCommInitRank")
    assert {call["rank"]: call["device"] for call in joined} == {0: 0, 1: 1}, "they share a GPU"
    assert len(first.queued("sum")) == len(second.queued("sum")) >= 4


def test_ranks_on_one_gpu_are_caught(gpu):
    with pytest.raises(AssertionError, match="they share a GPU"):
        test_each_rank_sums_on_a_gpu_of_its_own(gpu.with_fault("always_the_first_gpu"))
