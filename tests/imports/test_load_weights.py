"""A module that is trained directly, and gets its weights back."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
import trainhost
from torch import nn

from tests.imports import parity
from tests.imports.op_cases import Line
from tests.imports.other_architectures import AttentiveLSTM, CausalTransformer, Tabular

pytestmark = pytest.mark.filterwarnings("ignore:.*no better than")

SHORT = {"training": {"training_epochs": 2}}
RANDOM = np.random.default_rng(0)
X = RANDOM.normal(3, 2, (120, 5)).astype("float32")
Y = np.arange(120) % 4


def mlp(outputs=4, *more):
    return nn.Sequential(
        nn.Linear(5, 8), nn.BatchNorm1d(8), nn.ReLU(), nn.Linear(8, outputs), *more
    )


def trained(module, x=X, y=Y, config=SHORT, **more):
    return trainhost.train(
        config, x, y, model=module, output="run", overwrite=True, verbose=False, **more
    )


def probabilities(module, *inputs):
    return module.eval()(*map(torch.as_tensor, inputs)).softmax(1).detach().numpy()


@pytest.mark.parametrize("kind", [AttentiveLSTM, CausalTransformer, Tabular])
def test_the_example_follows_from_arrays(kind):
    module = kind()
    inputs = parity.random_inputs(module, 120)
    before = parity.predicted(module, inputs)
    x = inputs if len(inputs) > 1 else inputs[0].numpy()
    run = trained(module, x)
    np.testing.assert_array_equal(parity.predicted(module, inputs), before)
    trainhost.load_weights(module, run)
    assert not np.allclose(parity.predicted(module, inputs), before)
    np.testing.assert_allclose(run.predict_proba(x), probabilities(module, *inputs), atol=1e-5)


def test_the_example_follows_from_a_table_and_from_frames():
    table = pd.DataFrame(X, columns=list("abcde"))
    module = mlp()
    run = trainhost.train(module, table.assign(kind=Y), "kind", verbose=False, output="run")
    trainhost.load_weights(module, run.folder / "best.safetensors")
    np.testing.assert_allclose(run.predict_proba(table), probabilities(module, X), atol=1e-5)

    series = np.cumsum(RANDOM.normal(size=(400, 3)), 0) / 10
    frames = {"data_proc_transforms": ["SimpleWindow"], "frame_size": 12, "forecast_horizon": 1}
    config = {"common": {"task_type": "forecasting"}, "data_processing_feature_extraction": frames}
    steps_first = Line(lambda x, gru: gru(x)[1][0], nn.GRU(3, 3, batch_first=True))
    run = trained(steps_first, series, None, config | SHORT)
    trainhost.load_weights(steps_first, "run")
    expected = parity.predicted(steps_first, [torch.tensor(series[None, -12:]).float()])
    np.testing.assert_allclose(run.predict(series, future=True), expected, atol=1e-5)


def test_a_module_that_takes_no_such_sample_asks_for_an_example():
    module = Line(lambda x, layer: layer(x[:, 0, 0]), mlp())
    with pytest.raises(trainhost.InputError, match=r"samples of \[5\].*give example="):
        trained(module)
    assert trained(module, example=torch.zeros(1, 1, 1, 5)).summary["status"] == "completed"
    with pytest.raises(trainhost.InputError, match=r"aten\.lgamma is an op that trainhost lacks"):
        trained(mlp(4, Line(torch.lgamma)))


def test_a_last_softmax_trains_as_logits_do():
    by_mode = Line(lambda x, mode: x if mode.training else x.softmax(1), nn.Identity())
    found = []
    for last in (nn.Identity(), nn.Softmax(1), nn.LogSoftmax(1), by_mode):
        torch.manual_seed(0)
        found.append(trained(mlp(4, last)).predict_proba(X))
    for each in found[1:]:
        np.testing.assert_allclose(each, found[0], atol=1e-3)


def test_a_dozen_classes_keep_their_places():
    module = mlp(12)
    run = trained(module, X, np.arange(120) % 12)
    trainhost.load_weights(module, run)
    np.testing.assert_array_equal(run.predict(X), probabilities(module, X).argmax(1))


def test_a_scaling_is_told_with_its_numbers():
    module, y = mlp(1), X[:, 0] * 50
    keys = {"common": {"task_type": "regression"}, "dataset": {"normalize": "zscore"}}
    run = trained(module, X, y, SHORT | keys)
    with pytest.warns(trainhost.TrainhostWarning, match="dataset.normalize: zscore") as caught:
        trainhost.load_weights(module, run)
    lists = [part.partition("]")[0] for part in str(caught[0].message).split("[")[1:]]
    offset, scale, y_offset, y_scale = (np.array(each.split(","), "float32") for each in lists)
    answers = parity.predicted(module, [torch.from_numpy((X - offset) / scale)])[:, 0]
    parity.assert_close(answers * y_scale + y_offset, run.predict(X), 1e-5)


@pytest.mark.parametrize(
    ("other", "words"),
    [
        (lambda: mlp(3), r"its 3\.\w+ is \[4.*\], and the module's is \[3"),
        (lambda: mlp()[:3], "has 3.bias, which the module lacks"),
        (lambda: mlp(4, nn.PReLU()), "lacks the module's 4.weight"),
    ],
)
def test_another_module_is_refused_and_left_as_it_was(other, words):
    run, module = trained(mlp()), other()
    before = {name: x.clone() for name, x in module.state_dict().items()}
    with pytest.raises(trainhost.InputError, match=words):
        trainhost.load_weights(module, run)
    torch.testing.assert_close(module.state_dict(), before, rtol=0, atol=0)


def test_a_run_of_a_module_resumes_without_its_file():
    module = mlp()
    whole = trained(module, config={"training": {"training_epochs": 4}}).predict_proba(X)
    again = trainhost.train(
        {"training": {"training_epochs": 4}}, X, Y, model=module, output="run", resume=True
    )
    np.testing.assert_array_equal(again.predict_proba(X), whole)


def test_only_a_module_needs_pytorch():
    trainhost.save_model(mlp(), X, "net.safetensors")
    code = """import sys, numpy, trainhost
x, y = numpy.eye(5).repeat(9, 0), numpy.arange(45) % 4
trainhost.train({"model": {"path": "net.safetensors"}}, x, y)
assert "torch" not in sys.modules"""
    package = str(trainhost.__path__[0]).removesuffix("trainhost")
    subprocess.run(
        [sys.executable, "-c", code], check=True, env=os.environ | {"PYTHONPATH": package}
    )
