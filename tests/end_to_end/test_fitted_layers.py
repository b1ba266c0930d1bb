"""The layers that are set from the data, and the ridge head, against NumPy and scikit-learn."""

import itertools
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose
from safetensors.numpy import load_file
from sklearn.linear_model import Ridge

from tests.end_to_end.exported import CModel, export_c, onnx_outputs
from tests.end_to_end.made_up import frames, write_columns
from tests.end_to_end.program import features, training
from tests.end_to_end.tables import predict
from tests.end_to_end.test_decomposing import LOOPS
from tests.oracle import fitted_layers as oracle

POOLINGS = ["share", "runs", "winner", "match"]


def arrays(trainhost, x, y, task="regression"):
    np.savez(trainhost.folder / "d.npz", x=x, y=y)
    keys = {"dataset.input_data_path": "d.npz", "common.task_type": task}
    return keys | {
        "dataset.split_factor": [1, 0, 0],
        "dataset.channels_last": False,
        "dataset.normalize": "none",
    }


def probe(trainhost, layers, x):
    """A run whose untrained last layer mixes all that `layers` give into six numbers."""
    keys = arrays(trainhost, x, np.zeros((len(x), 6))) | training(training_epochs=0)
    run = trainhost.train_short(
        keys | {"model.layers": [*layers, "flatten", {"op": "linear", "name": "head"}]}
    )
    return run, {name: tensor.astype(float) for name, tensor in load_file(run.weights_file).items()}


def predicted(trainhost, run, *more):
    return predict(trainhost, run, "d.npz", *more).filter(regex="^(?!file|row|true )").to_numpy()


def assert_every_runtime_gives(trainhost, run, weights, x, values):
    expected = values.reshape(len(x), -1) @ weights["head.weight"].T + weights["head.bias"]
    for found in (
        predicted(trainhost, run),
        predicted(trainhost, run, *LOOPS),
        onnx_outputs(run.folder / "model.onnx", x),
        CModel(export_c(trainhost, run)).outputs(x),
    ):
        assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize(("pooling", "seed"), list(itertools.product(POOLINGS, range(3))))
def test_every_runtime_pools_random_kernels_as_defined(trainhost, pooling, seed):
    random = np.random.default_rng([seed, POOLINGS.index(pooling)])
    shape = (
        19,
        random.integers(1, 5),
        random.integers(3, 9) if seed == 2 else random.integers(20, 90),
    )
    x = random.normal(size=shape).astype("float32")
    layer = {"op": "random_kernels", "name": "k", "pooling": pooling, "kernels": 16, "dilations": 5}
    layer |= {
        "kernel_size": [9, 11, 21][seed],
        "thresholds": 5 if pooling in ("share", "runs") else 1,
    }
    run, weights = probe(trainhost, [layer], x)
    values = [
        oracle.random_kernels(
            own.astype(float), weights["k.weight"], weights["k.threshold"], pooling
        )
        for own in x
    ]
    assert_every_runtime_gives(trainhost, run, weights, x, np.array(values))


@pytest.mark.parametrize("pooling", POOLINGS)
def test_a_flat_and_coarse_signal_gives_no_ties_that_runtimes_break_otherwise(trainhost, pooling):
    steps = np.random.default_rng(0).integers(0, 3, (17, 2, 4))
    x = (0.7 + 0.1 * np.repeat(steps, 20, -1)).astype("float32")
    run, _ = probe(
        trainhost, [{"op": "random_kernels", "pooling": pooling, "kernels": 32, "dilations": 4}], x
    )
    own = predicted(trainhost, run)
    assert_allclose(onnx_outputs(run.folder / "model.onnx", x), own, atol=1e-4)
    assert_allclose(CModel(export_c(trainhost, run)).outputs(x), own, atol=1e-4)


def test_minirocket_has_the_84_kernels_and_thresholds_that_spread_over_their_outputs(trainhost):
    x = np.random.default_rng(0).normal(size=(12, 1, 200))
    keys = arrays(trainhost, x, np.arange(12) % 2, "classification")
    weights = load_file(
        trainhost.train_short(keys | training(model_name="minirocket")).weights_file
    )
    wanted = {
        tuple(2 if tap in three else -1 for tap in range(9))
        for three in itertools.combinations(range(9), 3)
    }
    assert all({tuple(kernel[0]) for kernel in own} == wanted for own in weights["0.weight"])
    shares = oracle.random_kernels(x[0], weights["0.weight"], weights["0.threshold"], "share")
    assert_allclose(np.quantile(shares, [0.1, 0.5, 0.9]), [0.1, 0.5, 0.9], atol=0.03)


def test_the_encodings_of_tables(trainhost):
    random = np.random.default_rng(0)
    x = np.c_[random.lognormal(size=(41, 3)), random.random(41) < 0.1].astype("float32")
    run, weights = probe(trainhost, ["robust_scale"], x)
    assert_every_runtime_gives(trainhost, run, weights, x, oracle.robust_scale(x))
    x = x[:, [0, 3, 1, 2]]
    run, weights = probe(
        trainhost, [{"op": "richest_inputs", "count": 3}, {"op": "piecewise_linear", "bins": 5}], x
    )
    assert_every_runtime_gives(
        trainhost, run, weights, x, oracle.piecewise_linear(x[:, [0, 2, 3]], 5)
    )


def test_a_common_value_takes_no_more_than_its_bin(trainhost):
    x = np.r_[np.zeros(900), np.arange(1, 101)][:, None]
    _, weights = probe(trainhost, [{"op": "piecewise_linear", "name": "p", "bins": 10}], x)
    assert len(np.unique(weights["p.edge"])) >= 9


@pytest.mark.parametrize(("length", "bins", "hann"), [(30, 7, False), (21, 99, True)])
def test_fourier(trainhost, length, bins, hann):
    x = np.random.default_rng(0).normal(size=(5, 3, length)).astype("float32")
    run, weights = probe(trainhost, [{"op": "fourier", "bins": bins, "hann": hann}], x)
    assert_every_runtime_gives(trainhost, run, weights, x, oracle.fourier(x, bins, hann))


def penalty_of(run):
    return float(re.search(r"with a penalty of (\S+)", run.out)[1])


@pytest.mark.parametrize(("rows", "columns"), [(300, 29), (40, 130)])
def test_ridge_is_scikit_learns(trainhost, rows, columns):
    random = np.random.default_rng(0)
    x = 3 + random.normal(size=(rows, columns))
    y = x @ random.normal(size=(columns, 2)) + random.normal(5, 3, (rows, 2))
    run = trainhost.train_short(arrays(trainhost, x, y) | training(model_name="ridge"))
    theirs, ours = Ridge(penalty_of(run)).fit(x, y), load_file(run.weights_file)
    assert_allclose(ours["1.weight"], theirs.coef_, atol=2e-3)
    assert_allclose(predicted(trainhost, run), theirs.predict(x), atol=0.05)


def test_ridge_within_revin_is_the_least_squares_of_the_errors_in_the_datas_units(trainhost):
    random = np.random.default_rng(0)
    series = (
        np.cumsum(random.normal(size=(400, 2)), 0) * [1, 3] + np.sin(np.arange(400) / 2)[:, None]
    )
    keys = (
        write_columns(trainhost, a=series[:, 0], b=series[:, 1])
        | frames(12)
        | features(forecast_horizon=3)
    )
    keys |= {"dataset.split_factor": [1, 0, 0], "dataset.normalize": "none"}
    run = trainhost.train_short(keys | training(model_name="rlinear"))
    windows = np.lib.stride_tricks.sliding_window_view(series, 15, 0).reshape(-1, 15)
    centred = windows - windows[:, :12].mean(1, keepdims=True)
    theirs = Ridge(penalty_of(run), fit_intercept=False).fit(centred[:, :12], centred[:, 12:])
    (ours,) = load_file(run.weights_file).values()
    assert_allclose(ours, theirs.coef_, atol=2e-3)


def test_a_ridge_classifiers_probabilities_are_calibrated(trainhost):
    random = np.random.default_rng(0)
    x = random.normal(size=(6000, 4))
    y = random.random(6000) < 1 / (1 + np.exp(-2 * x[:, 0]))
    keys = arrays(trainhost, x, y.astype(int), "classification") | {
        "dataset.split_factor": [0.5, 0, 0.5]
    }
    assert (
        trainhost.train_short(keys | training(model_name="ridge")).summary["test"][
            "calibration_error"
        ]
        < 0.03
    )


def test_pruning_keeps_kernels_that_are_better_than_a_single_draws(trainhost):
    random = np.random.default_rng(0)
    y = np.arange(600) % 2
    x = random.normal(size=(600, 12, 40))
    x[:, 7] += 1.5 * y[:, None] * np.sin(np.arange(40))
    keys = arrays(trainhost, x, y, "classification") | {
        "dataset.split_factor": [0.5, 0, 0.5],
        "model.width": 0.5,
    }
    keys |= training(model_name="minirocket_pruned")
    pruned, drawn = (
        trainhost.train_short(keys | training(kernel_draws=draws)) for draws in (12, 1)
    )
    assert pruned.summary["parameters"] == drawn.summary["parameters"]
    assert pruned.summary["test"]["loss"] < 0.8 * drawn.summary["test"]["loss"]
    reading = [
        np.any(load_file(run.weights_file)["0.weight"][:, :, 7], -1).mean()
        for run in (pruned, drawn)
    ]
    assert reading[0] > reading[1] + 0.1


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (
            {"model.layers": ["flatten", "linear", "tanh"]},
            "ridge needs a model that ends in `linear`",
        ),
        ({"training.model_name": "ridge", "training.kernel_draws": 2}, "this needs random_kernels"),
        ({"training.model_name": "ridge", "training.loss": "quantile"}, "this is not for quantile"),
        (
            {"training.model_name": "ridge", "training.ensemble_size": 2},
            "list such models in model.members",
        ),
        (
            {
                "model.layers": [
                    {"op": "random_kernels", "pooling": "winner", "kernels": 9},
                    "linear",
                ]
            },
            "groups of 8",
        ),
        ({"model.layers": ["flatten", "random_kernels", "linear"]}, "it needs a series"),
    ],
)
def test_what_ridge_cannot_fit_is_refused(trainhost, keys, message):
    x = np.random.default_rng(0).normal(size=(20, 2, 16))
    run = trainhost.train_short(
        arrays(trainhost, x, x[:, :, 0]) | training(optimizer="ridge") | keys, code=2
    )
    assert message in run.err
    assert not run.folder.exists()
