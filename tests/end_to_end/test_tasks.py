"""Each task's losses, metrics and calibration, against PyTorch, scikit-learn and SciPy."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from safetensors.torch import load_file
from scipy import integrate, stats
from sklearn import metrics
from torch.nn import functional
from torch.optim import lr_scheduler

from tests.end_to_end.program import SMALL, features, training
from tests.oracle.torch_model import build

LAYERS = ["flatten", {"op": "linear", "out_features": 16}, "tanh", "linear"]
LEVELS = [0.1, 0.5, 0.9]


def write_table(trainhost, rows=300):
    """Two targets, in other units than the inputs, with noise that depends on them."""
    random = np.random.default_rng(0)
    x = random.normal(size=(rows, 3))
    y = 50 + 10 * x[:, :2] + random.normal(size=(rows, 2)) * (1 + np.abs(x[:, 2:]))
    np.savetxt(
        trainhost.folder / "t.csv", np.c_[x, y], "%.6g", ",", header="a,b,c,u,v", comments=""
    )
    return {
        "common.task_type": "regression",
        "dataset.input_data_path": "t.csv",
        "dataset.normalize": "zscore",
        "dataset.split_order": "given",
        "model.layers": LAYERS,
        "training.learning_rate": 0.02,
    } | features(target_variables=["u", "v"])


def member(run, shape, outputs, prefix="", layers=LAYERS):
    model = build(layers, list(shape), outputs)
    saved = load_file(run.weights_file).items()
    model.load_state_dict({k.removeprefix(prefix): v for k, v in saved if k.startswith(prefix)})
    return model


def predict(model, x):
    return model.eval()(torch.from_numpy(x)).detach().double().numpy()


def in_units(trainhost, values):
    targets = np.loadtxt(trainhost.folder / "t.csv", delimiter=",", skiprows=1)[:180, 3:]
    return values * targets.std(0) + targets.mean(0), targets.std(0)


def pinball(output, target):
    excess = target[:, None] - output.reshape(len(target), 3, -1)
    levels = torch.tensor(LEVELS)[:, None]
    return torch.maximum(levels * excess, (levels - 1) * excess).mean()


def gaussian(output, target):
    mean, spread = output.chunk(2, 1)
    return functional.gaussian_nll_loss(mean, target, functional.softplus(spread) + 1e-6)


LOSSES = {
    "mse": (2, functional.mse_loss),
    "mae": (2, functional.l1_loss),
    "huber": (2, lambda output, target: functional.huber_loss(output, target, delta=0.7)),
    "gaussian_nll": (4, gaussian),
    "quantile": (6, pinball),
}


@pytest.mark.parametrize("backend", ["eager", "aot_eager"])
@pytest.mark.parametrize("loss", LOSSES)
def test_each_loss_trains_each_member_as_pytorch_would_alone(trainhost, loss, backend):
    keys = write_table(trainhost) | training(loss=loss, quantiles=LEVELS, huber_delta=0.7)
    keys |= training(optimizer="sgd", momentum=0, weight_decay=0, lr_scheduler="none")
    keys |= training(batch_size=1000, ensemble_size=2, compile_backend=backend, lambda_reg=0.001)
    start = trainhost.train(keys | training(training_epochs=0))
    run = trainhost.train(keys | training(training_epochs=4))
    assert (start.summary["best_epoch"], run.summary["compile_backend"]) == (0, backend)
    data = trainhost.samples(keys)
    outputs, function = LOSSES[loss]

    def loss_on(model, split):
        return function(model(torch.from_numpy(split.x)), torch.from_numpy(split.targets).float())

    expected = np.zeros((4, 2))
    for index in range(2):
        model = member(start, [3], outputs, f"members.{index}.")
        optimizer = torch.optim.SGD(model.parameters(), 0.02)
        for epoch in range(4):
            optimizer.zero_grad()
            penalty = sum((p.abs() + p * p).sum() for p in model.parameters())
            total = loss_on(model, data.training) + 0.001 * penalty
            total.backward()
            optimizer.step()
            expected[epoch] += total.item() / 2, loss_on(model, data.validation).item() / 2
    found = [(record["train_loss"], record["validation"]["loss"]) for record in run.metrics]
    assert_allclose(found, expected, rtol=1e-5)


def test_regression_scores_are_in_the_targets_units(trainhost):
    keys = write_table(trainhost)
    run, test = trainhost.train(keys), trainhost.samples(keys).test
    output = predict(member(run, [3], 2), test.x)
    predicted, _ = in_units(trainhost, output)
    y = np.loadtxt(trainhost.folder / "t.csv", delimiter=",", skiprows=1)[270:, 3:]
    scores = run.summary["test"]
    per_target = {row["target"]: row["mse"] for row in scores.pop("per_target")}
    assert per_target == pytest.approx(
        dict(zip("uv", ((y - predicted) ** 2).mean(0), strict=True)), 1e-5
    )
    assert scores.pop("baseline")["rmse"] > scores["rmse"]
    assert scores.pop("worst")[0]["row"] == 270 + ((test.targets - output) ** 2).sum(1).argmax()
    assert scores == pytest.approx(
        {
            "samples": 30,
            "loss": metrics.mean_squared_error(test.targets, output),
            "mse": metrics.mean_squared_error(y, predicted),
            "mae": metrics.mean_absolute_error(y, predicted),
            "rmse": metrics.mean_squared_error(y, predicted) ** 0.5,
            "r2": metrics.r2_score(y, predicted),
            "smape": 200 * np.mean(np.abs(y - predicted) / (np.abs(y) + np.abs(predicted))),
            "mse_normalized": metrics.mean_squared_error(test.targets, output),
            "mae_normalized": metrics.mean_absolute_error(test.targets, output),
        },
        rel=1e-5,
    )


def test_an_ensemble_of_gaussians_is_scored_as_its_mixtures_moments(trainhost):
    keys = write_table(trainhost) | training(loss="gaussian_nll", ensemble_size=3)
    run, test = trainhost.train(keys), trainhost.samples(keys).test
    outputs = np.array([predict(member(run, [3], 4, f"members.{i}."), test.x) for i in range(3)])
    means, variances = outputs[..., :2], np.logaddexp(0, outputs[..., 2:]) + 1e-6
    (y, unit), (mean, _) = in_units(trainhost, test.targets), in_units(trainhost, means.mean(0))
    belief = stats.norm(mean, unit * np.sqrt(variances.mean(0) + means.var(0)))
    low, high = belief.interval(0.9)
    steps = np.linspace(0, 150, 30001)[:, None, None]
    crps = integrate.simpson(
        belief.sf(y + steps) ** 2 + belief.cdf(y - steps) ** 2, dx=0.005, axis=0
    )
    levels = np.arange(1, 20) / 20
    expected = {
        "nll": -belief.logpdf(y).mean(),
        "crps": crps.mean(),
        "coverage": np.mean((low <= y) & (y <= high)),
        "interval_width": np.mean(high - low),
        "calibration_error": np.mean([abs(np.mean(belief.cdf(y) <= p) - p) for p in levels]),
    }
    assert {name: run.summary["test"][name] for name in expected} == pytest.approx(expected, 1e-5)


def test_quantiles_are_scored_by_their_pinball_losses(trainhost):
    keys = write_table(trainhost) | training(loss="quantile", quantiles=LEVELS)
    run, test = trainhost.train(keys), trainhost.samples(keys).test
    output = np.sort(predict(member(run, [3], 6), test.x).reshape(-1, 3, 2), 1).swapaxes(0, 1)
    (y, _), (values, _) = in_units(trainhost, test.targets), in_units(trainhost, output)
    pairs = list(zip(LEVELS, values, strict=True))
    expected = {
        "mae": metrics.mean_absolute_error(y, values[1]),
        "crps": 2 * np.mean([metrics.mean_pinball_loss(y, own, alpha=p) for p, own in pairs]),
        "coverage": np.mean((values[0] <= y) & (y <= values[2])),
        "interval_level": 0.8,
        "calibration_error": np.mean([abs(np.mean(y <= own) - p) for p, own in pairs]),
    }
    assert {name: run.summary["test"][name] for name in expected} == pytest.approx(expected, 1e-5)


@pytest.mark.parametrize("loss", ["mse", "gaussian_nll", "quantile"])
@pytest.mark.parametrize("level", [0.5, 0.8, 0.95])
def test_conformal_intervals_cover_within_three_points_even_of_a_poor_model(trainhost, loss, level):
    keys = write_table(trainhost, 12000) | {"dataset.split_rows": [100, 6000]}
    keys |= {"testing.conformal": True, "testing.interval_level": level}
    run = trainhost.train(keys | training(loss=loss, training_epochs=3))
    assert run.summary["validation"]["samples"] == 3000
    assert run.summary["test"]["coverage"] == pytest.approx(level, abs=0.03)


def test_a_conformal_interval_is_the_residual_of_the_right_rank(trainhost):
    keys = write_table(trainhost) | {"testing.conformal": True}
    run, held = trainhost.train(keys), trainhost.samples(keys).validation
    residuals = np.abs(predict(member(run, [3], 2), held.x) - held.targets)[::2]
    widths = 2 * np.sort(residuals, 0)[41] * in_units(trainhost, 0)[1]  # the ceil(46 * 0.9)th
    assert run.summary["test"]["interval_width"] == pytest.approx(widths.mean(), 1e-5)
    refused = trainhost.train(keys | {"dataset.split_rows": [100, 16]}, code=2)
    assert "needs 17 validation samples, and there are 16" in refused.err


def test_forecasts_look_back_past_their_split_and_stand_beside_the_baseline(trainhost):
    rows = np.random.default_rng(1).normal(size=(200, 3)).cumsum(0).astype("float32")
    np.savetxt(trainhost.folder / "s.csv", rows, delimiter=",")
    keys = {"common.task_type": "forecasting", "dataset.input_data_path": "s.csv"}
    keys |= {"dataset.split_rows": [120, 40, 30], "dataset.normalize": "minmax"}
    keys |= features(data_proc_transforms=["SimpleWindow"], frame_size=10, stride_size=0.1)
    keys |= features(forecast_horizon=4, target_variables=[2, 0]) | {"model.layers": LAYERS}
    run, data = trainhost.train(keys), trainhost.samples(keys)
    assert [len(split.x) for split in (data.training, data.validation, data.test)] == [107, 37, 27]

    low, span = rows[:120].min(0), np.ptp(rows[:120], axis=0)
    starts = np.arange(160, 187)
    assert_allclose(data.test.x, [((rows[i - 10 : i] - low) / span).T for i in starts], atol=1e-6)
    y = np.array([rows[i : i + 4, [2, 0]] for i in starts])
    output = predict(member(run, [3, 10], 8), data.test.x).reshape(-1, 4, 2)
    squares = (output * span[[2, 0]] + low[[2, 0]] - y) ** 2
    scores = run.summary["test"]
    assert_allclose([row["mse"] for row in scores["per_step"]], squares.mean((0, 2)), 1e-5)
    assert_allclose([row["mse"] for row in scores["per_target"]], squares.mean((0, 1)), 1e-5)
    repeated = np.abs(rows[starts - 1][:, None, [2, 0]] - y).mean()
    assert scores["baseline"]["mae"] == pytest.approx(repeated, 1e-5)
    assert "repeating the last value" in run.out


def write_flagged_series(trainhost, size=1.5):
    rows = np.sin(np.arange(600) / 3) + np.random.default_rng(2).normal(0, 0.2, 600)
    flags = (np.arange(600) // 40 == 11) | (np.arange(600) // 20 == 27)
    rows += flags * np.random.default_rng(3).normal(0, size, 600)
    np.savetxt(
        trainhost.folder / "s.csv", np.c_[flags, rows], "%g", ";", header="bad;v", comments=""
    )
    keys = {"common.task_type": "anomaly_detection", "dataset.input_data_path": "s.csv"}
    keys |= {
        "dataset.label_column": "bad",
        "dataset.split_rows": [250, 100],
        "model.layers": LAYERS,
    }
    keys |= features(data_proc_transforms=["SimpleWindow"], frame_size=8, stride_size=0.125)
    return keys | training(learning_rate=0.02), flags


@pytest.mark.parametrize("unit", ["frame", "row"])
def test_anomalies_are_flagged_by_a_threshold_from_normal_data(trainhost, unit):
    keys, flags = write_flagged_series(trainhost)
    keys |= {"testing.anomaly_unit": unit}
    if unit == "row":
        keys |= {"testing.threshold_quantile": 0.9, "testing.threshold_factor": 1.1}
    run, data = trainhost.train(keys), trainhost.samples(keys)
    model = member(run, [1, 8], 8)
    normal, scores = (
        ((predict(model, s.x) - s.x[:, 0]) ** 2).mean(1) for s in (data.validation, data.test)
    )
    if unit == "row":
        threshold, y = 1.1 * np.quantile(normal, 0.9), flags[350:]
        scores = np.array([scores[i : i + 8].min() for i in range(250)])
    else:
        threshold = normal.mean() + 3 * normal.std(ddof=1)
        y = np.array([flags[i : i + 8].any() for i in range(350, 593)])
    flagged = scores > threshold
    expected = {
        "threshold": threshold,
        "f1": metrics.f1_score(y, flagged),
        "precision": metrics.precision_score(y, flagged),
        "recall": metrics.recall_score(y, flagged),
        "false_alarm_rate": flagged[~y].mean(),
        "auroc": metrics.roc_auc_score(y, scores),
    }
    assert {name: run.summary["test"][name] for name in expected} == pytest.approx(expected, 1e-5)
    alarms = [i for first, end in run.summary["test"]["alarms"] for i in range(first, end)]
    assert alarms == np.flatnonzero(flagged).tolist()
    assert 0.3 < expected["f1"] < 1
    assert "false_alarm_rate" in run.out

    write_flagged_series(trainhost, size=9)
    assert trainhost.train(keys).summary["test"]["threshold"] == run.summary["test"]["threshold"]


def test_a_trained_run_is_scored_with_its_own_scaling_and_calibration(trainhost):
    keys = write_table(trainhost) | {"testing.conformal": True}
    run = trainhost.train(keys)
    table = np.loadtxt(trainhost.folder / "t.csv", delimiter=",", skiprows=1)
    table[:270] *= 5  # all but the test rows
    np.savetxt(trainhost.folder / "t.csv", table, "%.6g", ",", header="a,b,c,u,v", comments="")
    keys |= {"testing.skip_train": True, "testing.model_path": str(run.folder)}
    again = trainhost.train(keys).summary
    assert (again["test"], again["steps"]) == (run.summary["test"], 0)

    other = trainhost.train(keys | {"model.layers": ["linear"]}, code=2)
    assert "this run has another model" in other.err
    assert not other.folder.exists()
    words, _ = trainhost.arguments(keys)
    words[2] = run.folder
    assert "would replace this run" in trainhost(*words, "--overwrite", code=2).err
    run.weights_file.write_bytes(run.weights_file.read_bytes()[:-4])
    assert "best.safetensors" in trainhost.train(keys, code=2).err


SCHEDULES = {
    "cosine": lambda o: lr_scheduler.CosineAnnealingLR(o, 10, 1e-4),
    "step": lambda o: lr_scheduler.StepLR(o, 3, 0.6),
    "exponential": lambda o: lr_scheduler.ExponentialLR(o, 0.6),
    "one_cycle": lambda o: lr_scheduler.OneCycleLR(o, 0.05, 40, cycle_momentum=False),
    "plateau": lambda o: lr_scheduler.ReduceLROnPlateau(o, factor=0.6, patience=1),
    "none": lambda o: lr_scheduler.ConstantLR(o, 1),
}


@pytest.mark.filterwarnings("ignore:Detected call of")
@pytest.mark.parametrize("name", SCHEDULES)
def test_schedules_are_pytorchs_after_the_warm_up(trainhost, name):
    keys = SMALL | training(lr_scheduler=name, learning_rate=0.05, lr_min=1e-4, lr_gamma=0.6)
    keys |= training(lr_step_size=3, lr_patience=1, warmup_epochs=2, warmup_factor=0.2)
    keys |= training(training_epochs=12, batch_size=60, early_stopping=False, model_name="mlp")
    records = trainhost.train(keys).metrics
    optimizer = torch.optim.SGD([torch.zeros(1)], 0.05)
    schedule, expected = SCHEDULES[name](optimizer), [0.01, 0.03]
    for record in records[2:]:
        expected.append(optimizer.param_groups[0]["lr"])
        for _ in range(4 if name == "one_cycle" else 1):
            schedule.step(*[record["validation"]["loss"]] * (name == "plateau"))
    assert [record["learning_rate"] for record in records] == pytest.approx(expected)
    assert (expected[-1] < 0.05) == (name != "none")


def test_the_monitor_is_any_of_the_tasks_metrics(trainhost):
    keys = write_table(trainhost) | training(learning_rate=0.5, lr_scheduler="none")
    run = trainhost.train(keys | training(monitor="R2"))
    assert run.summary["best_epoch"] == 1 + np.argmax([r["validation"]["r2"] for r in run.metrics])
    refused = trainhost.train(keys | training(monitor="accuracy"), code=2)
    assert 'no metric "accuracy"; use one of: train_loss, loss, mse' in refused.err


def test_augmented_copies_do_not_raise_the_threshold(trainhost):
    keys, _ = write_flagged_series(trainhost)
    keys |= {"dataset.split_rows": [250]} | training(training_epochs=0)
    plain = trainhost.train(keys)
    noisy = trainhost.train(keys | training(augment_config={"AddNoise": {"scale": 2}}))
    assert noisy.summary["data"]["training_samples"] == 2 * 243
    assert noisy.summary["test"]["threshold"] == pytest.approx(plain.summary["test"]["threshold"])
