"""Whole networks: PyTorch's outputs and steps, and then ONNX, C and int8."""

import inspect

import numpy as np
import pytest
import torch
import trainhost

from tests.end_to_end.exported import assert_passes
from tests.imports import architectures, other_architectures, parity

KINDS = {
    name: kind
    for file in (architectures, other_architectures)
    for name, kind in vars(file).items()
    if hasattr(kind, "inputs")
}


def without_dropout(kind):
    return kind(dropout=0) if "dropout" in inspect.signature(kind).parameters else kind()


@pytest.mark.parametrize("name", KINDS)
def test_twenty_steps_are_pytorchs(name):
    module = without_dropout(KINDS[name])
    parity.assert_trains_as_pytorch(module, parity.random_inputs(module, 16), batch=8, epochs=10)


def trained_with_dropout(name, **keys):
    module = KINDS[name]()
    inputs = parity.random_inputs(module, 32)
    trainhost.save_model(module, inputs, "net.safetensors")
    y = torch.randn(parity.predicted(module, inputs).shape)
    run = parity.train(parity.plain_config("net.safetensors", "native", 8, **keys), inputs, y)
    trainhost.load_weights(module, run)
    return run, inputs, parity.predicted(module, inputs)


@pytest.mark.sampled(4)
@pytest.mark.parametrize("name", KINDS)
def test_onnx_and_c_predict_as_the_module_does(name):
    run, inputs, expected = trained_with_dropout(name)
    parity.assert_close(parity.answers(run, inputs), expected, 1e-4)
    parity.assert_exports(run, inputs)


@pytest.mark.sampled(5)
@pytest.mark.parametrize("name", KINDS)
def test_int8_stays_near_the_module(name):
    # Quantizing measures the batch norms' statistics, so the float model must have such ones too.
    keys = {"quantization": 2, "quantization_method": "PTQ", "batch_statistics": "measured"}
    run, inputs, expected = trained_with_dropout(name, **keys)
    error = parity.answers(run, inputs) - expected
    assert 0 < np.sqrt(np.mean(error**2)) < 0.1 * np.sqrt(np.mean(expected**2))
    assert_passes(run.export("c"))
