"""Twenty steps of each solver, schedule and option, against PyTorch from the same weights."""

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from torch import nn
from torch.optim.optimizer import register_optimizer_step_post_hook
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from tests.end_to_end.program import SMALL, training
from tests.end_to_end.test_against_pytorch import ADAM, CLASSES, OWN, SGD, make_data
from tests.oracle.dropout import CounterDropout
from tests.oracle.torch_model import build
from tests.oracle.training import train_in_pytorch

BACKENDS = ["eager", "aot_eager", "native"]
RMSPROP = {"optimizer": "rmsprop", "learning_rate": 0.002, "weight_decay": 0.01}
CASES = {
    "sgd": SGD | {"momentum": 0},
    "momentum": SGD | {"lr_scheduler": "step", "lr_step_size": 3, "lr_gamma": 0.5},
    "nesterov": SGD | {"optimizer": "sgd_nesterov", "lr_scheduler": "one_cycle"},
    "adam": ADAM | {"betas": [0.8, 0.95], "optimizer_eps": 1e-4, "lr_scheduler": "none"},
    "adamw": ADAM | {"optimizer": "adamw", "lr_scheduler": "exponential", "lr_gamma": 0.8},
    "rmsprop": RMSPROP,
    "plain_rmsprop": RMSPROP | {"momentum": 0, "rmsprop_alpha": 0.99, "optimizer_eps": 1e-5},
    "plateau": SGD | {"lr_scheduler": "plateau", "lr_patience": 0, "lr_gamma": 0.5},
    "clipped_norm": SGD | {"grad_clip_norm": 0.3, "learning_rate": 0.1},
    "clipped_value": RMSPROP | {"grad_clip_value": 0.02},
    "accumulated": SGD | {"gradient_accumulation_steps": 3, "batch_size": 3},
    "smoothed": ADAM | {"label_smoothing": 0.2},
}
SMOOTH = ["flatten", {"op": "linear", "out_features": 6}, "batch_norm", "relu", "linear"]


def prepare(trainhost, layers, options, samples=15):
    """The keys, the data, and a PyTorch model with the run's first weights."""
    x, y = make_data(trainhost.folder, "data.npz", samples, seed=0)
    keys = training(early_stopping=False, batch_statistics="running", **options) | {
        "dataset.input_data_path": "data.npz",
        "dataset.split_factor": [1, 0, 0],
        "model.layers": layers,
    }
    start = trainhost.train(keys | training(training_epochs=0, compile_backend="eager"))
    model = build(layers, [3, 29], CLASSES)
    model.load_state_dict(load_file(start.weights_file), strict=True)
    for index, module in enumerate(model):
        if isinstance(module, nn.Dropout):
            model[index] = CounterDropout(module.p, seed=42, node=index)
    return keys, x, y, model


def twenty_steps(options):
    return {"batch_size": 8, "training_epochs": 10, "sampler": "sequential"} | options


def assert_same_weights(file, model, tolerance=1e-4):
    state = {k: v for k, v in model.state_dict().items() if "num_batches" not in k}
    saved = {name: load_file(file)[name] for name in state}
    torch.testing.assert_close(saved, state, rtol=tolerance, atol=tolerance / 10)


def check_twenty_steps(trainhost, keys, expected, model, backend):
    run = trainhost.train(keys | training(compile_backend=backend))
    assert (run.summary["compile_backend"], run.summary["steps"]) == (backend, 20), run.err
    found = [(r["learning_rate"], r["train_loss"], r["gradient_norm"]) for r in run.metrics]
    np.testing.assert_allclose(found, [epoch[:3] for epoch in expected], rtol=2e-4)
    assert_same_weights(run.checkpoint_file, model)
    return run


@pytest.mark.sampled(2)
@pytest.mark.parametrize("case", CASES)
def test_twenty_steps_match_pytorch(trainhost, case):
    options = twenty_steps(CASES[case])
    keys, x, y, model = prepare(trainhost, OWN, options)
    expected = list(train_in_pytorch(model, x, y, options))
    assert (expected[-1].rate == expected[0].rate) == (case == "adam")
    for backend in BACKENDS:
        check_twenty_steps(trainhost, keys, expected, model, backend)


@pytest.mark.parametrize("backend", BACKENDS)
def test_accumulation_equals_the_large_batch(trainhost, backend):
    layers = [layer for layer in OWN if "batch_norm" not in str(layer)]
    keys = SMALL | {"model.layers": layers} | training(compile_backend=backend, optimizer="sgd")
    whole = trainhost.train(keys | training(batch_size=35))
    parts = trainhost.train(keys | training(batch_size=7, gradient_accumulation_steps=5))
    assert whole.summary["steps"] == parts.summary["steps"] == 21
    torch.testing.assert_close(load_file(parts.checkpoint_file), load_file(whole.checkpoint_file))


def check_finetuning(trainhost, backends, freeze_statistics):
    """Frozen and slowed layers, smoothed labels and the weights' average, all at once."""
    options = twenty_steps(RMSPROP | {"label_smoothing": 0.1, "grad_clip_norm": 0.5})
    keys, x, y, model = prepare(trainhost, OWN, options)
    keys |= training(freeze=["0-1"], freeze_statistics=freeze_statistics, ema_decay=0.8)
    keys |= training(lr_scales={"7": 0.5, "*.bias": 0.25, "head": 1})
    model[:2].requires_grad_(False)
    model[1].train(not freeze_statistics)
    model[7].weight.rate_scale, model[7].bias.rate_scale = 0.5, 0.25
    average = AveragedModel(model, multi_avg_fn=get_ema_multi_avg_fn(0.8))
    average.update_parameters(model)
    expected, averages = [], []
    with register_optimizer_step_post_hook(lambda *_: average.update_parameters(model)):
        for epoch in train_in_pytorch(model, x, y, options):
            expected.append(epoch)
            averages.append({k: v.clone() for k, v in average.module.state_dict().items()})
    for backend in backends:
        run = check_twenty_steps(trainhost, keys, expected, model, backend)
        assert "70 of them frozen" in run.out
        average.module.load_state_dict(averages[run.summary["best_epoch"] - 1])
        assert_same_weights(run.weights_file, average.module)


@pytest.mark.parametrize("freeze_statistics", [True, False])
def test_groups_and_the_weight_average_match_pytorch(trainhost, freeze_statistics):
    check_finetuning(trainhost, BACKENDS, freeze_statistics)


def test_the_average_is_what_is_validated_and_leaves_training_alone(trainhost):
    plain = trainhost.train(SMALL)
    averaged = trainhost.train(SMALL | training(ema_decay=0.999))
    assert "will still be 99% the first ones" in averaged.err
    for ours, theirs in zip(averaged.metrics, plain.metrics, strict=True):
        assert ours["train_loss"] == theirs["train_loss"]
        assert ours["validation"]["loss"] != theirs["validation"]["loss"]


def lbfgs_in_pytorch(model, x, y, decay, history):
    optimizer = torch.optim.LBFGS(
        model.parameters(),
        max_iter=1,
        max_eval=26,
        history_size=history,
        line_search_fn="strong_wolfe",
    )

    def closure():
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(x), y)
        loss = loss + decay / 2 * sum(p.square().sum() for p in model.parameters())
        loss.backward()
        return loss

    for _ in range(20):
        optimizer.step(closure)
        length = optimizer.state[next(model.parameters())]["t"]
        yield float(length), nn.functional.cross_entropy(model(x), y).item()


@pytest.mark.parametrize(
    ("layers", "batch_size", "backend"),
    [
        (["flatten", "linear"], 64, "native"),
        (SMOOTH, 200, "native"),
        (["flatten", {"op": "linear", "out_features": 6}, "tanh", "linear"], 64, "eager"),
        (["flatten", {"op": "linear", "out_features": 6}, "tanh", "linear"], 200, "aot_eager"),
    ],
)
def test_lbfgs_takes_pytorchs_steps(trainhost, layers, batch_size, backend):
    options = {"optimizer": "lbfgs", "weight_decay": 0.02, "lbfgs_history": 5}
    options |= {"training_epochs": 20, "batch_size": batch_size}
    keys, x, y, model = prepare(trainhost, layers, options, samples=200)
    run = trainhost.train(keys | training(compile_backend=backend))
    assert (run.summary["compile_backend"], run.summary["steps"]) == (backend, 20)
    expected = list(lbfgs_in_pytorch(model.double(), x.double(), y, 0.02, 5))
    assert len({length for length, _ in expected}) > 1
    found = [(record["learning_rate"], record["train_loss"]) for record in run.metrics]
    np.testing.assert_allclose(found, expected, rtol=2e-3)


def test_lbfgs_stops_at_the_least_squares_solution(trainhost):
    random = np.random.default_rng(0)
    x = random.normal(size=(100, 4))
    y = x @ [1, -2, 3, 0.5] + 4 + random.normal(size=100)
    np.savez(trainhost.folder / "data.npz", x=x, y=y)
    keys = {"dataset.input_data_path": "data.npz", "dataset.split_factor": [1, 0, 0]}
    keys |= {"common.task_type": "regression", "model.layers": ["linear"]}
    keys |= training(optimizer="lbfgs", weight_decay=0, training_epochs=500, early_stopping=False)
    run = trainhost.train(keys)
    assert run.summary["stop_reason"] == "lbfgs finds no lower loss"
    weights = load_file(run.weights_file)
    exact = np.linalg.lstsq(np.c_[x, np.ones(100)], y)[0]
    np.testing.assert_allclose([*weights["0.weight"][0], *weights["0.bias"]], exact, atol=1e-3)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"model.layers": OWN}, "layer 3 is a dropout"),
        (training(grad_clip_norm=1), "training.grad_clip_norm: lbfgs searches"),
        (training(precision="bf16"), "training.precision: lbfgs searches"),
    ],
)
def test_lbfgs_refuses_what_would_mislead_its_search(trainhost, keys, message):
    assert message in trainhost.train(SMALL | keys | training(optimizer="lbfgs"), code=2).err
