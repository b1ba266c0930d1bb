"""Whole runs against the same training written in PyTorch, from the same weights and batches."""

import json

import numpy as np
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file
from sklearn.metrics import accuracy_score, confusion_matrix, f1_score, log_loss, roc_auc_score
from torch import nn

from tests.oracle.dropout import CounterDropout
from tests.oracle.torch_model import build, zoo_layers
from tests.oracle.training import train_in_pytorch

CLASSES = 3
OWN = [
    {"op": "conv1d", "out_channels": 5, "kernel_size": 4, "stride": 3, "padding": 1, "bias": False},
    {"op": "batch_norm", "momentum": 0.3, "eps": 0.001},
    "relu",
    {"op": "dropout", "p": 0.2},
    {"op": "avg_pool1d", "kernel_size": 3, "stride": 2, "padding": 1},
    {"op": "max_pool1d", "kernel_size": 2},
    "flatten",
    {"op": "linear", "out_features": 11},
    {"op": "dropout", "p": 0.1},
    "linear",
]
GROUPED = [
    {"op": "conv1d", "out_channels": 6, "kernel_size": 3, "dilation": 2, "groups": 3},
    "tanh",
    {"op": "linear", "out_features": 4},
    "sigmoid",
    "flatten",
    "linear",
]
SGD = {"optimizer": "sgd", "learning_rate": 0.02, "weight_decay": 0.01}
ADAM = {"optimizer": "adam", "learning_rate": 0.002, "weight_decay": 0.01}
CASES = {
    "cls1k": (zoo_layers("CLS_1k_NPU"), ADAM),
    "cls4k": (zoo_layers("CLS_4k_NPU"), SGD | {"optimizer": "sgd_nesterov"}),
    "cls13k": (zoo_layers("CLS_13k_NPU"), SGD | {"grad_clip_norm": 0.5}),
    "mlp": (zoo_layers("mlp"), ADAM | {"optimizer": "adamw", "weight_decay": 0.5}),
    "own": (OWN, SGD | {"grad_clip_value": 0.02, "learning_rate": 0.1}),
    "accumulated": (OWN, ADAM | {"gradient_accumulation_steps": 2, "batch_size": 4}),
    "grouped": (GROUPED, ADAM),
    "transformer": (zoo_layers("transformer"), SGD | {"learning_rate": 0.005}),
}


def make_data(folder, name, samples, seed):
    random = np.random.default_rng(seed)
    y = np.arange(samples) % CLASSES
    x = (random.normal(size=(samples, 3, 29)) + y[:, None, None] / 2).astype("float32")
    np.savez(folder / name, x=x, y=y)
    return torch.from_numpy(x), torch.from_numpy(y)


@pytest.mark.sampled(2)
@pytest.mark.parametrize("backend", ["eager", "aot_eager", "native"])
@pytest.mark.parametrize("case", CASES)
def test_ten_steps_match_pytorch(trainhost, case, backend):
    layers, options = CASES[case]
    # Two updates an epoch, of 8 samples and of 7.
    options = {"batch_size": 8, "training_epochs": 5, "sampler": "sequential"} | options
    x, y = make_data(trainhost.folder, "data.npz", 15, seed=0)
    keys = {f"training.{key}": value for key, value in options.items()} | {
        "dataset.input_data_path": "data.npz",
        "dataset.split_factor": [1, 0, 0],
        "model.layers": layers,
        "training.batch_statistics": "running",
        "training.compile_backend": backend,
    }
    untrained = trainhost.train(keys | {"training.learning_rate": 0, "training.training_epochs": 1})
    run = trainhost.train(keys)
    assert run.summary["compile_backend"] == backend
    assert run.summary["steps"] == 10

    model = build(layers, [3, 29], CLASSES)
    model.load_state_dict(load_file(untrained.weights_file), strict=True)
    for index, module in enumerate(model):
        if isinstance(module, nn.BatchNorm1d):
            module.reset_running_stats()
        if isinstance(module, nn.Dropout):
            model[index] = CounterDropout(module.p, seed=42, node=index)
    assert run.summary["parameters"] == sum(p.numel() for p in model.parameters())

    assert run.summary["best_epoch"] >= 3
    saved = load_file(run.weights_file)
    for record, expected in zip(run.metrics, train_in_pytorch(model, x, y, options), strict=True):
        found = (record["learning_rate"], record["train_loss"], record["gradient_norm"])
        assert found == pytest.approx(expected[:3], rel=1e-4)
        if record["epoch"] == run.summary["best_epoch"]:
            state = {name: model.state_dict()[name] for name in saved}
            torch.testing.assert_close(saved, state, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("backend", ["eager", "native"])
def test_the_test_scores_are_scikit_learns_for_the_best_weights(trainhost, backend):
    make_data(trainhost.folder, "data.npz", 60, seed=1)
    x, y = make_data(trainhost.folder, "test.npz", 101, seed=2)
    run = trainhost.train(
        {
            "dataset.input_data_path": "data.npz",
            "testing.test_data": "test.npz",
            "training.model_name": "CLS_13k_NPU",
            "training.compile_backend": backend,
            "training.batch_size": 10,
            "training.training_epochs": 60,
            "training.monitor": "loss",
        }
    )
    summary = run.summary
    losses = [record["validation"]["loss"] for record in run.metrics]
    assert summary["status"] == "early_stopped"
    assert summary["best_epoch"] == np.argmin(losses) + 1 == summary["epochs"] - 5

    model = build(zoo_layers("CLS_13k_NPU"), [3, 29], CLASSES).eval()
    model.load_state_dict(load_file(run.weights_file), strict=True)
    probabilities = model(x).double().softmax(1).detach().numpy()
    predicted = probabilities.argmax(1)
    assert 0.4 < summary["test"]["accuracy"] < 1
    assert summary["test"].pop("confusion_matrix") == confusion_matrix(y, predicted).tolist()
    baseline = summary["test"].pop("baseline")
    assert baseline["accuracy"] == pytest.approx(np.mean(y.numpy() == int(baseline["label"])))
    recalls = [own["recall"] for own in summary["test"].pop("per_class")]
    assert recalls == pytest.approx(confusion_matrix(y, predicted, normalize="true").diagonal())
    assert summary["test"].pop("worst")[0]["row"] == probabilities[range(101), y].argmin()
    confidence = probabilities.max(1)
    excess = np.bincount((confidence * 15).astype(int), confidence - (predicted == y.numpy()))
    assert summary["test"] == pytest.approx(
        {
            "samples": 101,
            "loss": log_loss(y, probabilities),
            "accuracy": accuracy_score(y, predicted),
            "f1": f1_score(y, predicted, average="macro"),
            "auroc": roc_auc_score(y, probabilities, multi_class="ovr"),
            "calibration_error": np.abs(excess).sum() / 101,
        },
        rel=1e-5,
    )
    with safe_open(run.weights_file, "pt") as file:
        metadata = file.metadata()
    assert metadata["trainhost.format_version"] == "2"
    assert metadata["trainhost.epoch"] == str(summary["best_epoch"])
    assert json.loads(metadata["trainhost.labels"]) == ["0", "1", "2"]
    assert len(json.loads(metadata["trainhost.graph"])["nodes"]) == len(model)


@pytest.mark.sampled(3)
@pytest.mark.parametrize("backend", ["eager", "aot_eager"])
@pytest.mark.parametrize(
    ("precision", "model_name", "input_scale"),
    [
        ("bf16", "CLS_4k_NPU", 1),
        ("bf16", "transformer", 1),
        ("fp16", "CLS_4k_NPU", 1),
        ("fp16", "transformer", 1),
        ("fp16", "mlp", 40),  # large enough that the first scaled gradients overflow
    ],
)
def test_reduced_precision_tracks_autocast_and_gradscaler(
    trainhost, precision, model_name, input_scale, backend
):
    x, y = make_data(trainhost.folder, "data.npz", 16, seed=3)
    x *= input_scale
    np.savez(trainhost.folder / "data.npz", x=x, y=y)
    # An epoch is one step, so that each step has a record.
    options = SGD | {"batch_size": 16, "training_epochs": 12, "sampler": "sequential"}
    options |= {"learning_rate": 0.01 / input_scale, "grad_clip_norm": 2, "early_stopping": False}
    keys = {f"training.{key}": value for key, value in options.items()} | {
        "dataset.input_data_path": "data.npz",
        "dataset.split_factor": [1, 0, 0],
        "training.model_name": model_name,
        "training.compile_backend": backend,
    }
    untrained = trainhost.train(keys | {"training.learning_rate": 0, "training.training_epochs": 1})
    run = trainhost.train(keys | {"training.precision": precision})
    assert (run.summary["precision"], run.summary["compile_backend"]) == (precision, backend)

    def in_pytorch(dtype):
        model = build(zoo_layers(model_name), [3, 29], CLASSES)
        model.load_state_dict(load_file(untrained.weights_file), strict=True)
        return list(train_in_pytorch(model, x, y, options, dtype))

    expected = in_pytorch({"bf16": torch.bfloat16, "fp16": torch.float16}[precision])
    assert [record["skipped_steps"] for record in run.metrics] == [e.skipped for e in expected]
    assert run.summary["steps"] + run.summary["skipped_steps"] == 12
    if input_scale > 1:
        assert 0 < run.summary["skipped_steps"] < 9
    for record, epoch in zip(run.metrics, expected, strict=True):
        assert record["train_loss"] == pytest.approx(epoch.loss, rel=0.01)
        if not epoch.skipped:
            assert record["gradient_norm"] == pytest.approx(epoch.norm, rel=0.05)
    # The first loss is autocast's own, and not merely near fp32's.
    first = run.metrics[0]["train_loss"]
    assert abs(first - expected[0].loss) < abs(first - in_pytorch(None)[0].loss) / 3
