"""The quantization stage, and the target's pre-flight."""

import json

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from torch import nn

from tests.end_to_end.exported import CModel, export_c, onnx_outputs
from tests.end_to_end.program import FAN, PINNED, ROOT, SMALL, Run, assignments, training
from tests.end_to_end.test_against_pytorch import CLASSES, make_data
from tests.end_to_end.test_report import Page
from tests.oracle.dropout import CounterDropout
from tests.oracle.torch_model import build
from tests.oracle.training import train_in_pytorch

INT8 = SMALL | training(quantization=1, auto_quantization=False)
LAYERS = [
    "batch_norm",
    {"op": "conv1d", "out_channels": 5, "kernel_size": 4, "bias": False},
    "batch_norm",
    "relu",
    {"op": "max_pool1d", "kernel_size": 2},
    "flatten",
    {"op": "dropout", "p": 0.2},
    "linear",
]


def stage_of(run):
    return Run(0, "", "", run.folder / "quantization")


class RoundedWeight(nn.Module):
    def __init__(self, steps, bits):
        super().__init__()
        self.steps, self.high = steps, 2 ** (bits - 1) - 1

    def forward(self, weight):
        zeros = torch.zeros(len(self.steps), dtype=torch.int32)
        rounded = torch.fake_quantize_per_channel_affine(
            weight, self.steps, zeros, 0, -self.high, self.high
        )
        return weight + (rounded - weight).detach()


def with_pytorchs_fake_quantization(state, bits):
    model = build(LAYERS, [3, 29], CLASSES)
    model.load_state_dict({k: v for k, v in state.items() if k in model.state_dict()}, strict=True)
    model[6] = CounterDropout(0.2, seed=42, node=8)
    for index in (1, 7):
        rounding = RoundedWeight(state[f"{index}.weight_step"], bits)
        nn.utils.parametrize.register_parametrization(model[index], "weight", rounding)
    for index, levels in {0: (-128, 127), 3: (0, 255), 7: (-128, 127)}.items():
        step = state[f"{index}:quantize.step"].item()
        model[index].register_forward_hook(
            lambda _, __, y, step=step, levels=levels: torch.fake_quantize_per_tensor_affine(
                y, step, 0, *levels
            )
        )
    return model


@pytest.mark.parametrize("bits", [8, 4, 2])
@pytest.mark.parametrize("backend", ["native", "eager"])
def test_an_epoch_matches_pytorchs_fake_quantization(trainhost, backend, bits):
    x, y = make_data(trainhost.folder, "data.npz", 40, seed=0)
    x[-1] *= 4  # beyond the ranges, which it moves only by a tenth
    np.savez(trainhost.folder / "data.npz", x=x, y=y)
    options = {"optimizer": "sgd", "weight_decay": 0.01, "batch_size": 8, "sampler": "sequential"}
    keys = {
        "dataset.input_data_path": "data.npz",
        "dataset.split_factor": [1, 0, 0],
        "model.layers": LAYERS,
    }
    keys |= training(**options, compile_backend=backend, quantization=1, auto_quantization=False)
    keys |= training(quantization_weight_bitwidth=bits, quantization_learning_rate=0.02)
    start = load_file(
        stage_of(trainhost.train(keys | training(quantization_epochs=0))).weights_file
    )
    run = trainhost.train(keys | training(quantization_epochs=4))
    assert run.summary["quantization"]["compile_backend"] == backend

    model = with_pytorchs_fake_quantization(start, bits)
    peaks = [batch.abs().max() for batch in torch.split(model[0].eval().forward(x), 8)]
    average = peaks[0]
    for peak in peaks[1:]:
        average = torch.lerp(average, peak, 0.1)
    assert start["0:quantize.range"].item() == pytest.approx(average.item(), rel=1e-5)
    assert start["0:quantize.step"].item() == 2 ** np.ceil(np.log2(average.item() / 128))
    assert max(peaks) > 128 * start["0:quantize.step"]

    expected = next(
        train_in_pytorch(
            model.train(), x, y, options | {"learning_rate": 0.02, "training_epochs": 4}
        )
    )
    record = stage_of(run).metrics[0]
    assert (record["train_loss"], record["gradient_norm"]) == pytest.approx(expected[1:3], rel=2e-3)


def test_the_stage_follows_modelzoos_recipe_and_reports_both_models(trainhost):
    plain, run = (
        trainhost.train(SMALL),
        trainhost.train(INT8 | training(compile_backend="aot_eager")),
    )
    assert "aot_eager in fp32 is skipped for this stage, which runs in native" in run.out
    assert run.summary["compile_backend"] == "aot_eager"
    assert run.summary["test"]["loss"] == pytest.approx(plain.summary["test"]["loss"], rel=1e-3)
    assert plain.summary["quantization"] is None
    records = stage_of(run).metrics
    assert (len(records), records[0]["learning_rate"]) == (10, pytest.approx(0.002 / 100))
    for name, values in load_file(run.folder / "quantized.safetensors").items():
        if name.endswith("step"):
            assert torch.equal(values.log2(), values.log2().round())
    scores = run.summary["test"], run.summary["quantization"]["test"]
    assert ["accuracy", *(f"{100 * s['accuracy']:.2f}%" for s in scores)] in Page(
        run.folder / "report.html"
    ).rows
    assert "test, quantized: accuracy" in run.out
    # What was trained with live batch norms is what the folded model does.
    best = stage_of(run).summary["validation"]["loss"]
    assert run.summary["quantization"]["validation"]["loss"] == pytest.approx(best, rel=0.02)


def test_statistics_and_then_steps_freeze_at_half_time(trainhost):
    def after(epochs):
        keys = INT8 | training(quantization_learning_rate=0.01)
        command = f"grep -q '\"epoch\":{epochs},' && [ -d {trainhost.folder}/now/quantization ]"
        keys |= training(stop_command=f"if {command}; then echo stop; fi")
        words, _ = trainhost.arguments(keys)
        words[2] = trainhost.folder / "now"
        return load_file(
            stage_of(trainhost(*words, "--overwrite", output=words[2])).checkpoint_file
        )

    states = {epochs: after(epochs) for epochs in (3, 4, 6, 10)}
    assert not torch.equal(states[3]["2.running_mean"], states[4]["2.running_mean"])
    assert torch.equal(states[4]["2.running_mean"], states[10]["2.running_mean"])
    steps = [name for name in states[6] if name.endswith(":quantize.step")]
    assert [states[6][name] for name in steps] == [states[10][name] for name in steps]
    assert not torch.equal(states[6]["1.weight"], states[10]["1.weight"])


def test_ptq_changes_no_weight(trainhost):
    run = trainhost.train(INT8 | training(quantization_method="PTQ", batch_statistics="running"))
    before, after = load_file(run.weights_file), load_file(stage_of(run).checkpoint_file)
    for name, values in before.items():
        assert torch.equal(after[name], values) == ("running" not in name), name


def test_the_bit_search_goes_as_far_as_its_tolerance(trainhost):
    keys = SMALL | training(
        quantization=2,
        auto_quantization=True,
        training_epochs=20,
        quantization_epochs=0,
        learning_rate=0.01,
    )
    loose = trainhost.train(keys | training(autoquant_tolerance_classification=1)).summary[
        "quantization"
    ]
    assert 4 <= loose["average_bits"] < 4.6
    summary = trainhost.train(keys | training(autoquant_tolerance_classification=0.02)).summary
    assert summary["quantization"]["average_bits"] >= loose["average_bits"]
    assert (
        summary["quantization"]["validation"]["accuracy"]
        >= 0.96 * summary["validation"]["accuracy"]
    )


def test_a_search_that_may_lose_nothing_keeps_eight_bits(trainhost):
    draws = np.random.default_rng(0)
    x = draws.normal(size=(200, 8))
    np.savez(trainhost.folder / "d.npz", x=x, y=x @ draws.normal(size=8))
    keys = {
        "dataset.input_data_path": "d.npz",
        "common.task_type": "regression",
        "model.layers": ["linear"],
    }
    keys |= training(
        optimizer="lbfgs", quantization=1, auto_quantization=True, quantization_epochs=1
    )
    exact = trainhost.train(keys | training(autoquant_tolerance_regression=0))
    assert exact.summary["quantization"]["weight_bits"] == {"0": 8}
    assert "beyond its tolerance" in exact.err
    assert trainhost.train(keys).summary["quantization"]["weight_bits"] == {"0": 4}


@pytest.mark.sampled(2)
@pytest.mark.parametrize("number", ["TERM", "KILL"])
def test_a_run_stopped_in_the_stage_goes_on_to_the_same_model(trainhost, number):
    keys = SMALL | training(quantization=1, checkpoint_interval=0)
    reference = trainhost.train(keys)
    run = trainhost.interrupt(keys, 20, number)  # the float stage has only 12
    assert not (run.folder / "quantized.safetensors").exists()
    resumed = trainhost.resume(run)
    assert "starts again" not in resumed.err
    assert stage_of(run).untimed_metrics == stage_of(reference).untimed_metrics
    for name in ("quantized.safetensors", "model.onnx"):
        assert (run.folder / name).read_bytes() == (reference.folder / name).read_bytes()

    other = trainhost.interrupt(keys, 20, number)
    assert "starts again" in trainhost.resume(other, training(quantization_method="PTQ")).err
    other = trainhost.interrupt(keys, 20, number)
    assert "starts again" in trainhost.resume(other, training(quantization_weight_bitwidth=2)).err
    assert other.summary["quantization"]["average_bits"] == 2
    trainhost(PINNED, "--backend=cpu", "--output", other.folder, "--overwrite")
    assert not list(other.folder.glob("quantiz*"))


@pytest.mark.skipif(not FAN.exists(), reason="the ceiling-fan data is not in ../shared")
def test_int8_is_within_a_point_of_float_on_the_fan(trainhost):
    keys, config = (
        training(quantization=1, auto_quantization=False),
        ROOT / "configs/ceiling_fan.yaml",
    )
    run, test = trainhost.train(keys, config=config), trainhost.samples({}, config).test
    raw = trainhost.samples({"dataset.normalize": "none"}, config).test.x
    for outputs in (
        onnx_outputs(run.folder / "model.onnx", raw),
        CModel(export_c(trainhost, run)).outputs(test.x),
    ):
        assert (outputs.argmax(1) == test.labels).mean() >= run.summary["test"]["accuracy"] - 0.01


UNMEASURED = SMALL | {"common.target_compiler": "none"} | training(model_name="mlp")


def test_without_a_compiler_weights_and_arena_are_exact_and_code_is_an_estimate(trainhost):
    run = trainhost.train(UNMEASURED | {"common.target_flash": "1MiB"})
    sizes = run.summary["target"]
    labels = 4 * (4 + len(run.summary["data"]["labels"][0]) + 1)
    assert sizes["float"]["model"]["read_only"] == 4 * run.summary["parameters"] + labels
    assert sizes["float"]["model"]["read_write"] == 4 * (64 + 64)
    # The DSP extension widens a layer's inputs to 16 bits.
    assert sizes["quantized"]["model"]["read_write"] == 64 + 64 + 2 * 64
    assert sizes["quantized"]["flash_bytes"] < sizes["float"]["flash_bytes"] / 2
    assert sizes["float"]["code_is_estimate"]
    assert "code is an estimate" in run.out
    wide = trainhost.train(UNMEASURED | {"common.target_cpu": "c28x"}).summary["target"]
    assert wide["quantized"]["model"]["read_write"] == 2 * (64 + 64)


def test_a_model_too_large_for_the_target_is_refused_unless_the_check_is_skipped(trainhost):
    keys = UNMEASURED | {"common.target_flash": "20KiB"}
    refused = trainhost.train(keys, code=4)
    assert "Its largest layers are 1 (linear, 16.2 KiB of weights), 3 (linear" in refused.err
    assert "set training.quantization: 1" in refused.err
    assert not refused.folder.exists()
    settings = [f"--set={assignment}" for assignment in assignments(keys)]
    assert "Its largest layers are 1 (linear" in trainhost("check", PINNED, *settings, code=4).out
    assert not json.loads(trainhost("check", PINNED, *settings, "--json", code=4).out)["target"][
        "fits"
    ]
    assert trainhost.train(keys | {"common.target_check": False}).summary["target"] is None
    assert trainhost.train(keys | training(quantization=1)).summary["target"]["fits"]
    assert "of activations" in trainhost.train(UNMEASURED | {"common.target_ram": 100}, code=4).err


def test_a_device_is_known_by_name(trainhost):
    keys = UNMEASURED | {"common.target_device": "mspm0g3507"}
    target = trainhost.train(keys).summary["target"]
    assert [target[key] for key in ("cpu", "flash_bytes", "ram_bytes")] == [
        "cortex-m0plus",
        2**17,
        2**15,
    ]
    error = trainhost.train(keys | {"common.target_device": "MSPM0G350"}, code=2).err
    assert "did you mean MSPM0G3507?" in error
    broken = trainhost.train(keys | {"common.target_compiler": "/bin/false"})
    assert "cannot build the model, so its code is estimated" in broken.err
