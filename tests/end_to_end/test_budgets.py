"""The estimates of time, and the code that a budget picks. tests/devices has the counts."""

import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.end_to_end.firmware import Firmware, review_target
from tests.end_to_end.made_up import frames, tone, write_recordings
from tests.end_to_end.program import SMALL, training
from tests.end_to_end.test_export import INT8, SPECTRUM
from tests.end_to_end.test_kernels import export_unmeasured

UNMEASURED = SMALL | INT8 | {"common.target_compiler": "none"}


def test_the_layers_add_up_to_the_estimate_and_the_clock_scales_it(trainhost):
    run = trainhost.train(UNMEASURED | {"common.target_clock": "50 MHz"})
    sizes = run.summary["target"]["quantized"]
    layers, instructions = sizes["layers"], sizes["estimated_instructions"]
    assert [layer["op"] for layer in layers].count("conv1d") == 4
    total = sum(layer["estimated_instructions"] for layer in layers)
    assert total == pytest.approx(instructions["features"] + instructions["model"], abs=len(layers))
    assert sizes["estimated_seconds"] == pytest.approx(total * 1.6 / 50e6, rel=1e-3)
    assert max(layer["ram_bytes"] for layer in layers) <= sizes["model"]["read_write"]
    assert 0.7 < sum(layer["flash_bytes"] for layer in layers) / sizes["model"]["read_only"] <= 1
    assert "takes an estimated" in run.out
    assert "est. instructions" in (run.folder / "report.html").read_text()
    assert "est. instructions" in trainhost("check", run.folder / "config.yaml").out
    faster = review_target(trainhost, run.folder, "cortex-m4", "--set=common.target_clock=2e8")
    assert faster["quantized"]["estimated_seconds"] == pytest.approx(
        sizes["estimated_seconds"] / 4, rel=0.05
    )


def test_a_model_that_is_too_slow_is_refused_before_training(trainhost):
    refused = trainhost.train(UNMEASURED | {"common.target_latency": "100us"}, code=4)
    assert re.search(
        r"takes too long. Its slowest layers are \w+ \(conv1d, .* [mu]s\)", refused.err
    )
    assert not refused.weights_file.exists()
    assert trainhost.train(UNMEASURED | {"common.target_latency": "0.1s"}).summary["target"]["fits"]
    in_floats = UNMEASURED | training(quantization=0) | {"common.target_latency": "1ms"}
    assert "set training.quantization: 1" in trainhost.train(in_floats, code=4).err
    assert "such as 80MHz" in trainhost.train(SMALL | {"common.target_clock": 80}, code=2).err


def test_a_stream_that_cannot_keep_up_is_named(trainhost):
    keys = write_recordings(trainhost, {"a": tone(0.2), "b": tone(1)}, 4)
    keys |= {"common.target_cpu": "cortex-m0plus", "common.target_compiler": "none"}
    for rate, is_late in ((10, False), (50_000, True)):
        settings = frames(64, hop=16, sampling_rate=rate, feat_ext_transform=SPECTRUM)
        run = trainhost.train(keys | settings | training(training_epochs=0))
        assert run.summary["target"]["float"]["seconds_between_results"] == 16 / rate
        assert ("cannot keep up" in run.err) == is_late


def test_a_lack_of_flash_takes_the_portable_kernels_and_changes_no_output(trainhost):
    run = trainhost.train(UNMEASURED | {"common.target_cpu": "cortex-m55"})
    flash = run.summary["target"]["quantized"]["flash_bytes"]
    fast = export_unmeasured(trainhost, run, "cortex-m55", f"target_flash={flash}")
    small = export_unmeasured(trainhost, run, "cortex-m55", f"target_flash={flash - 1}")
    assert ["vmladava" in (each / "model.c").read_text() for each in (fast, small)] == [True, False]
    x = np.random.default_rng(0).normal(size=(8, 2, 32))
    assert_array_equal(Firmware(small).outputs(x), Firmware(fast).outputs(x))


def test_an_export_warns_of_a_budget_that_it_misses(trainhost):
    run = trainhost.train(UNMEASURED)
    warning = trainhost("export", run.folder, "--format=c", "--set=common.target_flash=1KiB").err
    assert "It does not fit" in warning
    assert "its own buffers" not in warning


def test_a_devices_buffers_count_where_the_ram_is_given(trainhost):
    keys = UNMEASURED | {"common.target_device": "MSPM0G3507", "common.target_cpu": "cortex-m0+"}
    ram = trainhost.train(keys).summary["target"]["quantized"]["ram_bytes"]
    assert "It does not fit" in trainhost.train(keys | {"common.target_ram": ram - 900}, code=4).err
