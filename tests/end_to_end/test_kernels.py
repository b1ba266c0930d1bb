"""The integer kernels and the transforms of the C. tests/devices runs these on Cortex-M cores."""

import io
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy.signal import get_window

from tests.end_to_end.exported import export_c, onnx_outputs
from tests.end_to_end.firmware import CORES, Firmware, review_target
from tests.end_to_end.made_up import LINEAR, frames, tone, write_recordings
from tests.end_to_end.program import SMALL, features, training
from tests.end_to_end.random_models import predicted_values, train_random_model


def export_for(trainhost, run, cpu, *settings):
    folder = run.folder / "-".join([cpu, *settings])
    words = [f"--set=common.{each}" for each in (f"target_cpu={cpu}", *settings)]
    trainhost("export", run.folder, "--format=c", "--output", folder, *words)
    return folder


def export_unmeasured(trainhost, run, cpu, *settings):
    return export_for(trainhost, run, cpu, "target_compiler=none", *settings)


def arena_bytes(folder):
    return int(re.search(r"th_byte bytes\[(\d+)\]", (folder / "model.c").read_text())[1])


def export_with_less_ram(trainhost, run, cpu, saved=1):
    """For a budget that is under what the fastest code takes."""
    review = review_target(trainhost, run.folder, cpu, "--set=common.target_compiler=none")
    ram = review["quantized"]["ram_bytes"]
    return export_unmeasured(trainhost, run, cpu, f"target_ram={ram - saved}")


@pytest.mark.sampled(7)
@pytest.mark.parametrize("seed", range(60))
def test_a_random_model_gives_predicts_bits(trainhost, seed):
    run, x, expected = train_random_model(trainhost, seed)
    cpu = CORES[seed % 3]
    for folder in (
        export_unmeasured(trainhost, run, cpu),
        export_with_less_ram(trainhost, run, cpu),
    ):
        assert_array_equal(Firmware(folder).answers(x), expected)


def narrow_model(trainhost, seed):
    keys = training(quantization_weight_bitwidth=[4, 2][seed // 2 % 2])
    keys |= training(quantization_activation_bitwidth=[8, 8, 5][seed % 3])
    return train_random_model(trainhost, 100 + seed, keys)


def assert_like_predict(found, expected):
    """`predict` sums narrow weights in floats, which may tip a rounding in a few samples."""
    is_close = np.abs(found - expected).max(axis=1) <= 1e-5 * np.abs(expected).max()
    assert is_close.mean() >= 0.8


@pytest.mark.sampled(5)
@pytest.mark.parametrize("seed", range(12))
def test_narrow_weights_give_predicts_values(trainhost, seed):
    run, x, expected = narrow_model(trainhost, seed)
    found = Firmware(export_unmeasured(trainhost, run, CORES[seed % 3])).answers(x)
    assert_like_predict(found, expected)


def test_a_lack_of_ram_shrinks_the_arena_and_changes_no_output(trainhost):
    layers = [{"op": "conv1d", "out_channels": 48, "kernel_size": 9, "padding": 4}, "relu"]
    layers += [{"op": "max_pool1d", "kernel_size": 3, "stride": 2, "padding": 1}, *layers]
    keys = SMALL | {"model.layers": [*layers, "global_avg_pool", "linear"]}
    run = trainhost.train(keys | training(quantization=1, quantization_epochs=1))
    fast = export_unmeasured(trainhost, run, "cortex-m4")
    smaller, least = (export_with_less_ram(trainhost, run, "cortex-m4", n) for n in (1, 2500))
    assert arena_bytes(least) + 2500 <= arena_bytes(fast) > arena_bytes(smaller)
    x = np.random.default_rng(0).normal(size=(8, 2, 32))
    expected = onnx_outputs(run.folder / "model.onnx", x)
    for folder in (fast, smaller, least):
        assert_array_equal(Firmware(folder).outputs(x), expected)


def test_layers_that_can_work_in_place_share_their_memory(trainhost):
    layers = [{"op": "conv2d", "out_channels": 16, "kernel_size": 1}, "relu"]
    layers += [{"op": "separable2d", "out_channels": 32}, {"op": "separable2d", "out_channels": 8}]
    keys = {"dataset.synthetic": {"samples": 40, "shape": [1, 20, 20], "classes": 2}}
    keys |= {"model.layers": [*layers, "global_avg_pool", "linear"]}
    run = trainhost.train(keys | training(quantization=1, quantization_epochs=0, training_epochs=1))
    assert arena_bytes(export_c(trainhost, run)) < 1.1 * 32 * 20 * 20


def check_large_input(trainhost, cores, is_emulated):
    """Its offsets need more than 16 bits."""
    random = np.random.default_rng(0)
    x = random.normal(size=(12, 4, 150, 150)).astype("float32")
    np.savez(trainhost.folder / "d.npz", x=x, y=random.normal(size=(12, 2)))
    layers = [{"op": "conv2d", "out_channels": 2, "kernel_size": 3, "stride": 16, "padding": 1}]
    keys = {"dataset.input_data_path": "d.npz", "common.task_type": "regression"}
    keys |= {"model.layers": [*layers, "flatten", "linear"]}
    run = trainhost.train(keys | training(quantization=1, quantization_epochs=0, training_epochs=1))
    for cpu in cores:
        found = Firmware(export_unmeasured(trainhost, run, cpu), cpu if is_emulated else None)
        assert_array_equal(found.answers(x[:2]), predicted_values(trainhost, run, x[:2]))


def test_a_large_input_gives_predicts_bits(trainhost):
    check_large_input(trainhost, ["cortex-m4"], is_emulated=False)


def train_on_images(trainhost, first):
    pixels = np.random.default_rng(0).integers(0, 256, (12, 6, 9, 3), "uint8")
    for index, image in enumerate(pixels):
        (trainhost.folder / "data" / "ab"[index // 6]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(trainhost.folder / f"data/{'ab'[index // 6]}/{index:02}.png")
    layers = [*first, {"op": "conv2d", "out_channels": 5, "kernel_size": 3}, "flatten", "linear"]
    keys = {"dataset.input_data_path": "data", "dataset.normalize": "zscore"}
    keys |= features(image_mean=[0.4, 0.5, 0.6], image_scale=0.2) | {"model.layers": layers}
    keys |= training(quantization=1, quantization_epochs=1, output_int=False)
    return trainhost.train(keys), pixels


@pytest.mark.parametrize("first", [[], ["batch_norm"]])
def test_pixels_as_bytes_give_predicts_answers(trainhost, first):
    run, pixels = train_on_images(trainhost, first)
    table = pd.read_csv(io.StringIO(trainhost("predict", run.folder, "data").out))
    found = Firmware(export_c(trainhost, run)).answers(pixels.transpose(0, 3, 1, 2), "pixels")
    assert_allclose(found, table[["p(a)", "p(b)"]], rtol=2e-6)


# Powers of two and four, each small prime, larger ones, odd lengths, and those that fill no vector.
LENGTHS = [256, 2, 3, 480, 8, 16, 75, 98, 100, 127, 176, 240, 441, 512, 600, 1024, 1144, 4096]


def check_spectrum(trainhost, length, cores, is_emulated):
    has_window = LENGTHS.index(length) % 2 == 1 and length > 3
    transforms = ["WINDOWING"] * has_window + ["FFT_FE", "ABS"]
    keys = write_recordings(trainhost, {"a": tone(1, length), "b": tone(2, length)}, 3)
    keys |= frames(length, feat_ext_transform=transforms) | LINEAR | training(training_epochs=0)
    run = trainhost.train(keys)
    noise = np.random.default_rng(length).normal(size=length)
    loud = 1000 * np.sin(0.3 * np.arange(length)) + noise
    x = np.float32(
        [noise, noise * 1e-9, noise * 1e12, loud, 101325 + noise, 0 * noise, 0 * noise + 7]
    )
    window = get_window("hann", length, fftbins=False) if has_window else 1
    expected = np.abs(np.fft.fft(x.astype(float) * window))
    peaks = 1e-30 + expected.max(1, keepdims=True)
    for cpu in cores:
        folder = export_unmeasured(trainhost, run, cpu)
        found = Firmware(folder, cpu if is_emulated else None).features(x)
        # Fixed point keeps a bit free for each doubling of the length.
        share = 2e-6 + 4e-9 * length
        assert_allclose(found / peaks, expected / peaks, rtol=0, atol=share, err_msg=cpu)
        # An offset costs the other bins no precision, even where it leaks through a window.
        noise_size = np.sqrt(length) * 3
        assert_allclose(found[4, 1:], expected[4, 1:], rtol=1e-6, atol=1e-5 * noise_size)
        assert has_window or not found[6, 1:].any()


@pytest.mark.sampled(3)
@pytest.mark.parametrize("length", LENGTHS)
def test_a_spectrum_of_any_length_is_numpys(trainhost, length):
    check_spectrum(trainhost, length, CORES[:2], is_emulated=False)


def check_halves(trainhost, cores, is_emulated):
    """Inputs that a leading batch norm brings within a few floats of a half between two levels."""
    random = np.random.default_rng(0)
    x = 5 + 3 * random.normal(size=(24, 1, 64))
    np.savez(trainhost.folder / "d.npz", x=x, y=random.normal(size=(24, 6)))
    keys = {"dataset.input_data_path": "d.npz", "common.task_type": "regression"}
    keys |= {"model.layers": ["batch_norm", "flatten", "linear"]}
    run = trainhost.train(keys | training(quantization=1, quantization_epochs=1, batch_size=4))
    folders = [export_unmeasured(trainhost, run, cpu) for cpu in cores]
    source = (folders[0] / "model.c").read_text()
    factor, shift = (
        float(re.search(rf"float {name}_\d+\[1\] = {{\s+(.+)f,", source)[1])
        for name in ("factors", "shifts")
    )
    step = float(re.search(r"  th_quantize\(.*, ([^,]+)f, &grid", source)[1]) / (1.5 * 2**23)
    x = np.float32(((random.integers(-100, 100, (50, 1, 64)) + 0.5) * step - shift) / factor)
    x = (x.view("int32") + random.integers(-1, 2, x.shape, "int32")).view("float32")
    for cpu, folder in zip(cores, folders, strict=True):
        found = Firmware(folder, cpu if is_emulated else None).answers(x)
        assert_array_equal(found, predicted_values(trainhost, run, x), err_msg=cpu)


def test_inputs_at_a_half_round_as_they_do_in_predict(trainhost):
    check_halves(trainhost, CORES[:1], is_emulated=False)
