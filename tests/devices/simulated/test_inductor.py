"""Inductor on CUDA, for one small model. sweep.py takes the whole zoo as far as Triton."""

import json
from dataclasses import replace

import pytest

from tests.devices.simulated.compiler import triton_compiler
from tests.devices.simulated.gpu import JOB, UPDATES_AN_EPOCH
from tests.devices.simulated.recordings import CompileError, record
from tests.devices.simulated.sweep import check
from tests.end_to_end.program import training

DROPOUT = {"model.layers": ["flatten", "dropout", "linear"]}
MIX_INCREMENT = 0x9E3779B9


@pytest.fixture(scope="module")
def compile_step():
    with triton_compiler() as function:
        yield function


@pytest.fixture(scope="module")
def recording():
    return record(JOB | DROPOUT)


def test_a_step_with_dropout_compiles_once_and_is_then_remembered(
    compile_step, recording, tmp_path
):
    assert "kernels" in check(recording, compile_step, tmp_path)
    assert check(record(JOB | DROPOUT), compile_step, tmp_path) == "the same step has passed"


def test_a_scalar_out_of_int32s_range_is_caught(compile_step, recording, tmp_path):
    """The kit gives dropout's constant as a negative int32. Unsigned, Triton cannot add it."""
    signed = str(MIX_INCREMENT - 2**32)
    assert signed in recording.step
    faulty = replace(recording, step=recording.step.replace(signed, str(MIX_INCREMENT)))
    with pytest.raises(CompileError, match=f"{MIX_INCREMENT} is out of range for type int32"):
        check(faulty, compile_step, tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_step_with_2d_max_pooling_compiles(compile_step):
    layers = [{"op": "conv2d", "out_channels": 2, "kernel_size": 1}]
    layers += [{"op": "max_pool2d", "kernel_size": 2}, "flatten", "linear"]
    data = {"samples": 64, "shape": [1, 4, 4], "classes": 4}
    assert compile_step(record(JOB | {"model.layers": layers, "dataset.synthetic": data})) > 0


def test_a_pass_is_forgotten_when_the_step_the_helper_or_pytorch_changes(recording):
    changed = [
        record(JOB | DROPOUT | training(precision="bf16")),
        replace(recording, helper=recording.helper + "\n"),
        replace(recording, settings=["0.0.0", *recording.settings[1:]]),
    ]
    assert len({each.digest for each in [recording, *changed]}) == 4


def test_the_recording_is_of_the_gpus_step(recording):
    assert {each["device"] for each in json.loads(recording.step)["inputs"]} == {"cuda:0"}


def test_inductors_package_is_built_loaded_and_replayed_from_a_graph(gpu):
    trace = gpu.train(DROPOUT | training(compile_backend="inductor")).trace
    assert trace.steps == ["replay"] * UPDATES_AN_EPOCH
    captured = [call.get("name", "") for call in trace.calls if "captured" in call]
    assert any(name.startswith("triton_") for name in captured)
