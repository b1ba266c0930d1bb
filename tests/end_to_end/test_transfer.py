"""Starting from PyTorch's weights, or from another run's."""

import pytest
import torch
from safetensors.torch import load_file, save_file
from torch import nn

from tests.end_to_end.program import SMALL, assignments, training
from tests.end_to_end.test_against_pytorch import make_data

LAYERS = [
    {"op": "conv1d", "out_channels": 6, "kernel_size": 3},
    "batch_norm",
    "relu",
    "flatten",
    {"op": "linear", "name": "classifier"},
]
KEYS = {"dataset.input_data_path": "data.npz", "model.layers": LAYERS} | training(
    init_from="model.safetensors",
    init_rename={"features": "", "fc": "classifier"},
    training_epochs=0,
)


class Theirs(nn.Module):
    def __init__(self, classes=3):
        super().__init__()
        self.features = nn.Sequential(nn.Conv1d(3, 6, 3), nn.BatchNorm1d(6), nn.ReLU())
        self.fc = nn.Linear(6 * 27, classes)

    def forward(self, x):
        return self.fc(self.features(x).flatten(1))


def save_theirs(trainhost, model, changes=()):
    x, _ = make_data(trainhost.folder, "data.npz", 30, seed=0)
    model.train()(x.to(model.fc.weight.dtype))  # so that the running statistics say something
    state = {k: v for k, v in (model.state_dict() | dict(changes)).items() if v is not None}
    save_file(state, trainhost.folder / "model.safetensors")


@pytest.mark.parametrize(
    ("backend", "dtype"),
    [
        ("native", torch.float32),
        ("eager", torch.float64),
        ("native", torch.float16),
        ("eager", torch.bfloat16),
    ],
)
def test_pytorchs_weights_give_pytorchs_outputs_and_ours_load_back(trainhost, backend, dtype):
    torch.manual_seed(0)
    model = Theirs().to(dtype)
    save_theirs(trainhost, model)
    x, y = make_data(trainhost.folder, "test.npz", 50, seed=1)
    keys = KEYS | {"testing.test_data": "test.npz"} | training(compile_backend=backend)

    def assert_same_outputs(run):
        logits = model.float().eval()(x)
        loss = nn.functional.cross_entropy(logits, y).item()
        assert run.summary["test"]["loss"] == pytest.approx(loss, rel=1e-5)
        counts = torch.bincount(3 * y + logits.argmax(1), minlength=9).view(3, 3)
        assert run.summary["test"]["confusion_matrix"] == counts.tolist()

    assert_same_outputs(trainhost.train(keys))
    trained = trainhost.train(keys | training(training_epochs=3))
    ours = load_file(trained.weights_file)
    assert not torch.equal(ours["classifier.weight"], model.fc.weight)
    names = {k: k.replace("classifier", "fc") if k[0] == "c" else f"features.{k}" for k in ours}
    model.load_state_dict({names[k]: v for k, v in ours.items()}, strict=True)
    assert_same_outputs(trained)


@pytest.mark.parametrize(
    ("changes", "message", "excuse"),
    [
        ({"features.1.bias": None}, "1.bias is not in the file", training(init_skip="1")),
        (
            {"aux.weight": torch.ones(2)},
            "the file's aux.weight, [2], is not",
            training(init_skip="aux"),
        ),
        (
            {"fc.weight": torch.ones(9, 162), "fc.bias": torch.ones(9)},
            "classifier.weight is [9, 162] in the file, and [3, 162] in the model",
            training(replace_head=True),
        ),
        (
            {"fc.bias": torch.ones(3, dtype=torch.int8)},
            "whole numbers",
            training(init_skip="*.bias"),
        ),
        ({"fc.bias": torch.ones(3) / 0}, "a NaN or an infinity", training(init_skip="head")),
    ],
)
def test_a_misfit_is_an_error_unless_it_is_excused(trainhost, changes, message, excuse):
    model = Theirs()
    save_theirs(trainhost, model, changes)
    refused = trainhost.train(KEYS, code=2)
    assert message in refused.err
    assert not refused.folder.exists()
    run = trainhost.train(KEYS | excuse)
    assert torch.equal(load_file(run.weights_file)["0.weight"], model.features[0].weight)


def test_the_longest_prefix_renames_whatever_the_order(trainhost):
    model = Theirs()
    save_theirs(trainhost, model)
    layers = [LAYERS[0], {"op": "batch_norm", "name": "norm"}, *LAYERS[2:]]
    renames = {"features": "", "features.1": "norm", "fc": "classifier"}
    for order in (renames, dict(reversed(renames.items()))):
        run = trainhost.train(KEYS | {"model.layers": layers} | training(init_rename=order))
        saved = load_file(run.weights_file)
        assert torch.equal(saved["norm.running_mean"], model.features[1].running_mean)


def test_slips_in_the_excuses_are_errors_too_and_check_finds_them(trainhost):
    save_theirs(trainhost, Theirs())
    (trainhost.folder / "model.pt").write_bytes(b"PK")
    cases = {
        "names no layer": training(init_skip="nothing"),
        "no tensor of the file starts so": training(init_rename={"feature": ""}),
        "a pickle is not read": training(init_from="model.pt"),
        "there is no file": training(init_from="absent"),
        "needs training.init_from": training(init_from=None),
    }
    for message, keys in cases.items():
        assert message in trainhost.train(KEYS | keys, code=2).err
    words, _ = trainhost.arguments({})
    settings = [f"--set={a}" for a in assignments(KEYS | training(init_rename=None))]
    assert "do not fit the model" in trainhost("check", words[0], *settings, code=2).err


def test_a_run_starts_from_another_with_a_new_head_for_other_classes(trainhost):
    first = trainhost.train(SMALL)
    keys = {"dataset.synthetic": {"samples": 400, "shape": [2, 32], "classes": 3}}
    keys |= training(init_from=str(first.folder), freeze="backbone", training_epochs=3)
    assert "set training.replace_head: true" in trainhost.train(keys, code=2).err
    second = trainhost.train(keys | training(replace_head=True))
    before, after = load_file(first.weights_file), load_file(second.weights_file)
    changed = [name for name in before if not torch.equal(before[name], after[name])]
    assert sorted(len(after[name]) for name in changed) == [3, 3]
    assert second.metrics[-1]["train_loss"] < second.metrics[0]["train_loss"]

    scaled = trainhost.train(keys | training(replace_head=True) | {"dataset.normalize": "zscore"})
    assert (second.warnings, "another dataset.normalize" in scaled.err) == ([], True)

    last = trainhost.train(
        SMALL | training(init_from=str(first.checkpoint_file), training_epochs=0)
    )
    assert last.summary["validation"]["loss"] == first.metrics[-1]["validation"]["loss"]
    words, _ = trainhost.arguments(SMALL | training(init_from=str(first.folder)))
    words[2] = first.folder
    assert "would replace those weights" in trainhost(*words, "--overwrite", code=2).err
