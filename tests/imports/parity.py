"""Trains a module in trainhost and in PyTorch, from the same weights and on the same batches."""

import copy
import json
import warnings

import numpy as np
import pytest
import torch
import trainhost
import yaml
from torch import nn
from trainhost._pytorch.examples import USUAL_OUTPUTS
from trainhost._pytorch.values import as_real

from tests.end_to_end.exported import CModel, assert_passes, onnx_outputs

BACKENDS = ("native", "eager")


def random_inputs(module, samples):
    first, *others = (torch.randn(samples, *shape) for shape in module.inputs)
    return torch.randint(module.tokens, first.shape) if hasattr(
        module, "tokens"
    ) else first, *others


def outputs_of(module, inputs):
    result = module(*inputs)
    if isinstance(result, dict):
        result = next(result[name] for name in USUAL_OUTPUTS if name in result)
    return result.flatten(1)


def predicted(module, inputs):
    with torch.no_grad():
        return outputs_of(copied(module).eval(), inputs).numpy()


def copied(module):
    """The old weight_norm keeps a computed weight, which cannot be copied."""
    computed = [x for layer in module.modules() for x in vars(layer).values() if torch.is_tensor(x)]
    return copy.deepcopy(module, {id(x): x.detach() for x in computed if not x.is_leaf})


def plain_config(path, backend, batch, epochs=1, rate=0.02, **more):
    """SGD on the samples in their order, with nothing chosen from the data."""
    training = {
        **{"optimizer": "sgd", "learning_rate": rate, "weight_decay": 0.01, "lr_scheduler": "none"},
        **{"batch_size": batch, "training_epochs": epochs, "sampler": "sequential"},
        **{"batch_statistics": "running", "keep_weights": "last", "early_stopping": False},
        **{"label_smoothing": 0, "lambda_reg": 0, "perturbation": 0, "compile_backend": backend},
    }
    return {
        "common": {"task_type": "regression"},
        "dataset": {"split_factor": [1, 0, 0]},
        "model": {"path": path},
        "training": training | {"loss": "mse"} | more,
    }


def train(config, inputs, y, name="run"):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*(no better than|validation)")
        x = tuple(each.numpy() for each in inputs)
        return trainhost.train(
            config, x, y.numpy(), output=name, overwrite=True, backend="cpu", verbose=False
        )


def answers(run, inputs):
    return run.predict(tuple(each.numpy() for each in inputs)).reshape(len(inputs[0]), -1)


def records(run):
    return [json.loads(line) for line in (run.folder / "metrics.jsonl").read_text().splitlines()]


def train_in_pytorch(module, inputs, y, batch, epochs, rate):
    """Gives each epoch's loss."""
    optimizer = torch.optim.SGD(module.parameters(), rate, momentum=0.9, weight_decay=0.01)
    for _ in range(epochs):
        losses = []
        for rows in torch.arange(len(y)).split(batch):
            optimizer.zero_grad()
            loss = nn.functional.mse_loss(outputs_of(module, [x[rows] for x in inputs]), y[rows])
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
        yield np.mean(losses)


def assert_close(found, expected, tolerance):
    """Within that share of the largest number."""
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance * np.abs(expected).max())


def step_errors(start, trained, expected):
    """For each tensor, how far its move is from PyTorch's, as a share of that move."""
    before, found, after = (
        {name: as_real(x) for name, x in each.state_dict().items()}
        for each in (start, trained, expected)
    )
    moves = {name: x - before[name] for name, x in after.items() if x.is_floating_point()}
    moves = {name: move.nan_to_num() for name, move in moves.items() if move.numel()}
    # A bias before a norm has a gradient of 0, and a mean after one is 0: they move by rounding.
    learned = {name for name, _ in start.named_parameters(remove_duplicate=False)}
    step = max(moves[name].abs().max() for name in learned)
    assert step > 0
    errors = {}
    for name, move in moves.items():
        noise = 1e-3 * (step if name in learned else 1)
        rounding = 1e-6 * before[name].nan_to_num(0, 0, 0).abs().max()
        error = ((found[name] - before[name]).nan_to_num() - move).abs().max()
        errors[name] = float((error - rounding) / (move.abs().max() + noise))
    return errors


def assert_same_steps(start, trained, expected, tolerance):
    errors = step_errors(start, trained, expected)
    assert {name: error for name, error in errors.items() if not error <= tolerance} == {}


def assert_trains_as_pytorch(
    module, inputs, batch, epochs, rate=0.02, tolerance=1e-3, backends=BACKENDS, y=None
):
    """Returns the last backend's run."""
    trainhost.save_model(module, tuple(x[:1] for x in inputs), "net.safetensors")
    y = torch.randn(predicted(module, inputs).shape) if y is None else y
    expected = copied(module)
    losses = list(train_in_pytorch(expected, inputs, y, batch, epochs, rate))
    for backend in backends:
        run = train(plain_config("net.safetensors", backend, batch, epochs, rate), inputs, y)
        assert (run.summary["compile_backend"], run.summary["steps"]) == (
            backend,
            epochs * len(y) // batch,
        )
        assert [each["train_loss"] for each in records(run)] == pytest.approx(
            losses, rel=max(1e-4, tolerance / 100)
        )
        trained = copied(module)
        trainhost.load_weights(trained, run)
        assert_same_steps(module, trained, expected, tolerance)
        assert_close(answers(run, inputs), predicted(trained, inputs), 1e-4)
    return run


def assert_exports(run, inputs):
    expected = answers(run, inputs)
    # Exports take a sample with the channels first, wherever the module has them.
    if yaml.safe_load((run.folder / "config.yaml").read_text())["dataset"]["channels_last"]:
        inputs = [inputs[0].movedim(-1, 1)]
    rows = np.hstack([x.flatten(1).numpy() for x in inputs])
    assert_close(onnx_outputs(run.export("onnx"), rows), expected, 1e-4)
    folder = run.export("c")
    assert_passes(folder)
    assert_close(CModel(folder).outputs(rows), expected, 1e-4)
