"""The CUDA plugin's fused backend under the real host, with its kernel emulated on the CPU."""

import pytest
import torch
from safetensors.torch import load_file

from tests.end_to_end.program import BUILD, SMALL, training
from tests.end_to_end.test_conformance import check

EMULATED = BUILD / "tests/emulated/libtrainhost_emulated.so"
BACKEND = ["--backend", EMULATED]


def test_it_passes_check_plugin_and_takes_most_of_the_zoo(trainhost):
    results = check(trainhost, EMULATED)
    assert results["passed"]["kept samples"] == "it keeps them"
    assert {"sizes: conv1d, depthwise", "values: fake_quantize, 4 bits"} <= set(results["passed"])
    assert results["passed"]["zoo"] == "it takes 69 of 97 models"


@pytest.mark.parametrize(
    "more",
    [{}, training(batch_statistics="measured", gradient_accumulation_steps=2, ema_decay=0.5)],
)
def test_it_trains_as_the_cpu_does(trainhost, more):
    ours, theirs = trainhost.train(SMALL | more, *BACKEND), trainhost.train(SMALL | more)
    assert ours.summary["compile_backend"] == "fused"
    torch.testing.assert_close(
        load_file(ours.weights_file), load_file(theirs.weights_file), rtol=0, atol=1e-3
    )


def test_it_runs_the_quantization_stage(trainhost):
    keys = SMALL | training(quantization=1)
    ours, theirs = (trainhost.train(keys, *more).summary["quantization"] for more in (BACKEND, []))
    assert ours["compile_backend"] == "fused"
    assert ours["test"]["loss"] == pytest.approx(theirs["test"]["loss"], rel=0.05)
