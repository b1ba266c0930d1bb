"""The layers, branches and blocks of docs/models.md, trained beside PyTorch's."""

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from tests.end_to_end.program import ROOT, SMALL, training
from tests.oracle.layer_cases import CASES, conv, write_zoo_data
from tests.oracle.torch_model import build
from tests.oracle.training import train_in_pytorch


def check_against_pytorch(trainhost, case, backend, **environment):
    layers, shape = CASES[case]
    y = np.arange(15) % 3
    x = np.random.default_rng(0).normal(size=(*shape, 15)) + y / 2
    x = np.moveaxis(x, -1, 0).astype("float32")
    np.savez(trainhost.folder / "data.npz", x=x, y=y)
    options = {"batch_size": 8, "training_epochs": 5, "sampler": "sequential", "optimizer": "sgd"}
    options |= {"learning_rate": 0.01, "weight_decay": 0.01}
    keys = {"dataset.input_data_path": "data.npz", "dataset.split_factor": [1, 0, 0]}
    keys |= {"model.layers": layers} | training(**options)
    start = trainhost.train(keys | training(training_epochs=0, compile_backend="eager"))
    run = trainhost.train(keys | training(compile_backend=backend), **environment)
    assert run.summary["compile_backend"] == backend

    model = build(layers, shape, 3)
    model.load_state_dict(load_file(start.weights_file), strict=True)
    assert run.summary["parameters"] == sum(p.numel() for p in model.parameters())
    epochs = train_in_pytorch(model, torch.from_numpy(x), torch.from_numpy(y), options)
    for record, expected in zip(run.metrics, epochs, strict=True):
        assert (record["train_loss"], record["gradient_norm"]) == pytest.approx(expected[1:3], 1e-4)


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize("backend", ["eager", "aot_eager", "native"])
@pytest.mark.parametrize("case", CASES)
def test_ten_steps_match_pytorch(trainhost, case, backend):
    check_against_pytorch(trainhost, case, backend)


def test_a_block_is_its_layers_written_out(trainhost):
    inner = [conv("conv1d", "$channels * $growth", "$size", padding="$size / 2"), "relu"]
    blocks = {"grow": {"arguments": {"size": None, "growth": 2}, "layers": inner}}
    used = [{"op": "grow", "size": 5}, {"op": "grow", "size": 3, "growth": 3}]
    written = [conv("conv1d", 4, 5, padding=2), "relu", conv("conv1d", 12, 3, padding=1), "relu"]
    end = ["global_avg_pool", "linear"]
    first = trainhost.train(SMALL | {"model.blocks": blocks, "model.layers": used + end})
    second = trainhost.train(SMALL | {"model.layers": written + end})
    assert first.weights_file.read_bytes() == second.weights_file.read_bytes()
    assert ["2", "conv1d", "[12,", "32]", "156"] in [
        line.split() for line in first.out.splitlines()
    ]
    repeated = trainhost(
        first.folder / "config.yaml", "--output", "again", output=trainhost.folder / "again"
    )
    assert repeated.summary["test"] == first.summary["test"]


@pytest.mark.sampled(3)
@pytest.mark.parametrize("file", sorted((ROOT / "configs/models").iterdir()), ids=lambda f: f.stem)
def test_every_model_of_the_zoo_takes_steps_that_lower_its_loss(trainhost, file):
    keys = write_zoo_data(file, trainhost.folder / "d.npz", 8)
    keys |= training(training_epochs=8, learning_rate=0.001)
    if "optimizer: ridge" in file.read_text():
        # Adam moves an output by the rate for each of its up to 50,000 features.
        keys |= training(optimizer="adamw", learning_rate=1e-6)
    records = trainhost.train(keys).metrics
    assert min(record["train_loss"] for record in records[1:]) < records[0]["train_loss"]
