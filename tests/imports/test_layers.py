"""The YAML layers beyond ABI 1.0's, trained beside PyTorch's from the same weights."""

import numpy as np
import pytest
import torch
import yaml
from safetensors.torch import load_file
from torch import nn

from tests.end_to_end.program import ROOT, SMALL, Program, training
from tests.imports.composite_cases import CASES, FITTED, SHAPE
from tests.oracle.training import train_in_pytorch


@pytest.fixture
def trainhost(tmp_path):
    return Program(tmp_path)


def check_against_pytorch(trainhost, case, backend):
    layers, make_module = CASES[case]
    torch.manual_seed(0)
    x, y = torch.randn(15, *SHAPE), torch.arange(15) % 3
    # A layer before it takes the gradient that it passes back.
    model = nn.Sequential(nn.Linear(5, 5), make_module(), nn.Flatten(), nn.LazyLinear(3))
    model(x)
    np.savez(trainhost.folder / "data.npz", x=x, y=y)
    options = {"batch_size": 8, "training_epochs": 3, "sampler": "sequential", "optimizer": "sgd"}
    options |= {"learning_rate": 0.001, "weight_decay": 0}
    keys = {"dataset.input_data_path": "data.npz", "dataset.split_factor": [1, 0, 0]}
    keys |= {"model.layers": [{"op": "linear", "out_features": 5}, *layers, "flatten", "linear"]}
    keys |= training(**options)
    start = load_file(trainhost.train(keys | training(training_epochs=0)).weights_file)
    for name, parameter in model.named_parameters():
        # The layers' numbers differ, and their order does not.
        leaf = name.split(".", 1)[1].lstrip("0123456789.")
        own = min((key for key in start if key.endswith(leaf)), key=lambda key: int(key[0]))
        parameter.data.copy_(start.pop(own))
    assert not start

    run = trainhost.train(keys | training(compile_backend=backend))
    assert run.summary["compile_backend"] == backend
    for record, expected in zip(run.metrics, train_in_pytorch(model, x, y, options), strict=True):
        assert (record["train_loss"], record["gradient_norm"]) == pytest.approx(expected[1:3], 1e-4)


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize("case", CASES)
def test_native_steps_match_pytorch(trainhost, case):
    check_against_pytorch(trainhost, case, "native")


@pytest.mark.sampled(6)
@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize("case", CASES)
def test_eager_steps_match_pytorch(trainhost, case):
    check_against_pytorch(trainhost, case, "eager")


def test_every_composite_that_is_a_layer_has_a_case():
    files = (ROOT / "configs/ops").glob("*.yaml")
    assert {file.stem for file in files if yaml.safe_load(file.read_text()).get("layer")} <= {
        *CASES,
        *FITTED,
    }


@pytest.mark.parametrize(
    ("layer", "message"),
    [
        ({"op": "group_norm"}, "group_norm: num_groups is missing"),
        ({"op": "group_norm", "num_groups": 3}, "num_groups must divide its 2 channels"),
        ({"op": "slice", "dim": 1, "start": 30, "length": 3}, "30 to 32 are not all within dim 1"),
        ({"op": "softmax", "dim": 2}, "dim names dimension 2, but the input has 2"),
        ({"op": "mean"}, "mean: dims is missing"),
        ({"op": "multiply", "branches": [[], ["flatten"]]}, "[2, 32] and [64] cannot be broadcast"),
        ({"op": "unfold", "size": 33}, "a window of 33 is longer than dim 1 of [2, 32]"),
        ({"op": "sofmax"}, "did you mean softmax?"),
        ({"op": "softmax", "dims": 1}, "did you mean dim?"),
    ],
)
def test_an_error_names_the_layer_and_the_cause(trainhost, layer, message):
    run = trainhost.train(SMALL | {"model.layers": [layer, "flatten", "linear"]}, code=2)
    assert "model.layers[0]" in run.err
    assert message in run.err


def test_a_block_may_have_the_name_of_a_composite(trainhost):
    keys = {"model.blocks": {"softmax": {"layers": ["relu"]}}}
    own = trainhost.train(SMALL | keys | {"model.layers": ["softmax", "flatten", "linear"]})
    plain = trainhost.train(SMALL | {"model.layers": ["relu", "flatten", "linear"]})
    assert own.weights_file.read_bytes() == plain.weights_file.read_bytes()
