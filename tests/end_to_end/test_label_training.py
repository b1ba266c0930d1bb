"""Training on several labels and on labels of steps: against PyTorch, and with each way to run."""

import json

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from torch.nn import functional

from tests.end_to_end.program import training
from tests.end_to_end.tables import dataset
from tests.end_to_end.test_ranks import assert_alike
from tests.oracle.torch_model import build
from tests.oracle.training import make_optimizer

BODY = [{"op": "conv1d", "out_channels": 5, "kernel_size": 3, "padding": 1}, "tanh"]
HEADS = {
    "multilabel_classification": ["flatten", "linear"],
    "sequence_labeling": [{"op": "conv1d", "out_channels": 4, "kernel_size": 1}],
}
SGD = {"optimizer": "sgd", "learning_rate": 0.2, "weight_decay": 0.01, "lr_scheduler": "none"}


def write_arrays(trainhost, task, samples):
    x = np.random.default_rng(0).normal(size=(samples, 4, 9)).astype("float32")
    y = x.argmax(axis=1) if task == "sequence_labeling" else (x.sum(axis=2) > 0.5).astype(int)
    if task == "sequence_labeling":
        y[::3, 6:] = -100
    np.savez(trainhost.folder / "a.npz", x=x, y=y)
    keys = {"common.task_type": task, "model.layers": BODY + HEADS[task]}
    return keys | dataset(input_data_path="a.npz"), torch.from_numpy(x), torch.from_numpy(y)


def pytorchs_loss(task, logits, y, smoothing):
    if task == "sequence_labeling":
        total = functional.cross_entropy(logits, y, reduction="sum", label_smoothing=smoothing)
        return total / y.numel()
    return functional.binary_cross_entropy_with_logits(logits, y * (1 - smoothing) + smoothing / 2)


@pytest.mark.parametrize(
    ("backend", "smoothing"), [("native", 0), ("native", 0.2), ("eager", 0), ("aot_eager", 0.2)]
)
@pytest.mark.parametrize("task", HEADS)
def test_twenty_steps_match_pytorch(trainhost, task, backend, smoothing):
    keys, x, y = write_arrays(trainhost, task, 19)
    keys |= dataset(split_factor=[1, 0, 0]) | training(
        **SGD, compile_backend=backend, label_smoothing=smoothing, keep_weights="last"
    )
    model = build(keys["model.layers"], [4, 9], 4)
    untrained = trainhost.train(keys | training(training_epochs=0, compile_backend="native"))
    model.load_state_dict(load_file(untrained.weights_file))
    run = trainhost.train(keys | training(training_epochs=20, early_stopping=False))
    assert (run.summary["compile_backend"], run.summary["steps"]) == (backend, 20)
    optimizer = make_optimizer(model, SGD)
    for record in run.metrics:
        optimizer.zero_grad()
        loss = pytorchs_loss(task, model(x), y, smoothing)
        loss.backward()
        optimizer.step()
        assert record["train_loss"] == pytest.approx(loss.item(), rel=1e-4)
    torch.testing.assert_close(
        load_file(run.weights_file), model.state_dict(), rtol=1e-4, atol=1e-5
    )


@pytest.mark.parametrize("task", HEADS)
def test_a_resumed_run_and_two_ranks_match_one_whole_run(trainhost, task):
    keys = write_arrays(trainhost, task, 100)[0] | training(**SGD, batch_size=16, training_epochs=4)
    whole = trainhost.train(keys)
    assert whole.summary["monitor"] == "f1"
    assert_alike(trainhost.resume(trainhost.interrupt(keys, 6)), whole, tolerance=1e-7)
    assert_alike(trainhost.train(keys | training(num_gpus=2)), whole)


@pytest.mark.parametrize("task", HEADS)
def test_check_folds_and_a_sweep(trainhost, task):
    keys = write_arrays(trainhost, task, 100)[0] | training(batch_size=16, training_epochs=6)
    described = "4 classes at each step" if task == "sequence_labeling" else "4 labels"
    assert described in trainhost.train_short(keys, "--backend=cpu", command="check").out
    trainhost.train_short(keys, "--folds=2", "--output=cv", command="cv")
    folds = [json.loads(f.read_text()) for f in trainhost.folder.glob("cv/*/summary.json")]
    assert sum(fold["test"]["samples"] for fold in folds) == 100
    mean = json.loads((trainhost.folder / "cv/cv.json").read_text())["scores"]["f1"]["mean"]
    assert mean == pytest.approx(np.mean([fold["test"]["f1"] for fold in folds]))
    space = {"sweep.parameters": {"training.learning_rate": [1e-6, 0.03]}}
    trainhost.train_short(keys | space, "--output=sweep", command="sweep")
    ranking = json.loads((trainhost.folder / "sweep/sweep.json").read_text())["ranking"]
    assert ranking == ["trial-002", "trial-001"]
