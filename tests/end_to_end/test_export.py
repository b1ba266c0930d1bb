"""model.onnx in ONNX Runtime, and the C on this machine. tests/devices has it on a Cortex-M."""

import ctypes
import json
import os
import re
import subprocess

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose
from PIL import Image
from scipy.io import wavfile

from tests.end_to_end.exported import (
    STRICT,
    CModel,
    assert_passes,
    export_c,
    golden,
    onnx_outputs,
    output_step,
    self_test,
)
from tests.end_to_end.program import BINARY, ROOT, SMALL, features, training
from tests.end_to_end.test_report import LABELS, train_on_hostile_names, write_wave
from tests.end_to_end.test_tasks import write_flagged_series, write_table
from tests.oracle.layer_cases import CASES, conv

INT8 = training(quantization=1, auto_quantization=False, quantization_epochs=1, output_int=True)
FAMILIES = ["CLS_1k_NPU", "CLS_13k_NPU", "CLS_ResAdd_3k", "CLS_ResCat_3k", "REGR_3k", "FCST_3k"]
FAMILIES += ["FCST_LSTM8", "AD_1k", "AD_2k_NPU", "AD_Linear", "ECG_55k_NPU", "DSCNN_NPU", "Lenet5"]
FAMILIES += ["ElectricalFault_model_40k_t", "GearboxFault_model_1.2k_t", "PIRDetection_model_1_t"]
FAMILIES += ["MobileNetV1_58k_NPU", "MobileNetV2_58k_NPU", "Pose_and_Fall_model"]
FAMILIES += ["dlinear", "fcn", "inception", "mlp", "resnet", "transformer"]
# Each op that moves values, on rounded ones, and averages with padding.
MOVING = [
    conv("conv1d", 4, 3, dilation=2, padding=3, bias=False),
    {"op": "max_pool1d", "kernel_size": 3, "stride": 2, "padding": 1},
    "relu",
    {"op": "pad", "padding": [2, 1]},
    {"op": "upsample", "size": 17},
    {"op": "pad", "padding": [1, 2], "mode": "replicate"},
    {"op": "avg_pool1d", "kernel_size": 3, "stride": 1, "padding": 1},
    "transpose",
    {"op": "linear", "out_features": 5},
    {"op": "subtract", "branches": [[], [{"op": "linear", "out_features": 5}, "relu6"]]},
    {"op": "concat", "dim": 1, "branches": [[], ["relu"]]},
    "global_max_pool",
    "linear",
]
OWN = CASES | {"moving": (MOVING, [2, 11])}


def train_case(trainhost, name, keys=()):
    if name in OWN:
        layers, shape = OWN[name]
        own = {"model.layers": layers}
    else:
        planar = "2d" in (ROOT / f"configs/models/{name}.yaml").read_text()
        shape, own = (
            [1, 32, 32] if planar else [2, 64 if "AD_" in name else 256],
            training(model_name=name),
        )
    draws = np.random.default_rng(0)
    data = {"x": draws.normal(size=(24, *shape)), "y": draws.normal(size=(24, 2))}
    own |= {"dataset.input_data_path": "d.npz", "common.task_type": "regression"}
    if "AD_" in name or name == "mlperf_ad":
        own["common.task_type"] = "anomaly_detection"
        del data["y"]
    np.savez(trainhost.folder / "d.npz", **data)
    return trainhost.train(own | INT8 | training(training_epochs=2, batch_size=4) | dict(keys))


def check_exports(trainhost, run, *flags):
    """The golden outputs are the plugin's own."""
    folder = export_c(trainhost, run, *flags)
    assert_passes(folder, "-fsanitize=address,undefined", "-fno-sanitize-recover")
    assert not re.search(
        r"alloc\(|#include <(?!math|stdint|arm_mve)", (folder / "model.c").read_text()
    )
    file = run.folder / "model.onnx"
    if flags:
        trainhost("export", run.folder, "--format=onnx", *flags)
        file = run.folder / "model_float.onnx"
    found = onnx_outputs(file, golden(folder, "inputs")).ravel()
    expected = golden(folder, "outputs")
    assert np.ptp(expected) > 0
    assert_allclose(found, expected, rtol=0, atol=1e-4 if flags else output_step(file))


@pytest.mark.sampled(5)
@pytest.mark.parametrize("name", [*FAMILIES, *OWN])
def test_onnx_runtime_and_the_c_give_trainhosts_outputs(trainhost, name):
    run = train_case(trainhost, name)
    check_exports(trainhost, run)
    check_exports(trainhost, run, "--float")


@pytest.mark.parametrize(("weights", "activations"), [(4, 8), (2, 8), (8, 5)])
def test_narrow_weights_are_packed_and_give_the_same_outputs(trainhost, weights, activations):
    keys = training(
        quantization_weight_bitwidth=weights, quantization_activation_bitwidth=activations
    )
    run = train_case(trainhost, "CLS_1k_NPU", keys)
    check_exports(trainhost, run)
    constants = onnx.load(run.folder / "model.onnx").graph.initializer
    levels = [
        onnx.numpy_helper.to_array(t)
        for t in constants
        if t.name.endswith(".weight") and len(t.dims) > 1
    ]
    assert max(np.abs(each).max() for each in levels) in range(
        2 ** (weights - 2), 2 ** (weights - 1)
    )
    # A row is padded to 4 weights, or to 16 in a linear layer, and a narrow layer by 3 bytes more.
    sizes = re.findall(r"_t weights_\d+\[(\d+)\]", (run.folder / "c/model.c").read_text())
    multiples = [4 if each.ndim > 2 else 16 for each in levels]
    rows = [-(-each[0].size // n) * n for each, n in zip(levels, multiples, strict=True)]
    assert list(map(int, sizes)) == [
        len(each) * row * weights // 8 + 3 * (weights < 8)
        for each, row in zip(levels, rows, strict=True)
    ]


def test_the_scores_are_those_of_both_exports_and_the_layers_between_are_whole_numbers(trainhost):
    keys = SMALL | INT8 | {"dataset.split_factor": [0.4, 0.1, 0.5]}
    run = trainhost.train(keys)
    test, file = trainhost.samples(keys).test, run.folder / "model.onnx"
    folder = export_c(trainhost, run)
    in_c, in_onnx = CModel(folder).outputs(test.x), onnx_outputs(file, test.x)
    assert_allclose(in_c, in_onnx, rtol=0, atol=output_step(file))
    assert (in_c == in_onnx).mean() > 0.95
    accuracy = run.summary["quantization"]["test"]["accuracy"]
    assert (in_c.argmax(1) == test.labels).mean() == pytest.approx(accuracy, abs=0.0051)
    assert run.summary["quantization"]["float_layers"] == ["0 (batch_norm)"]
    body = (folder / "model.c").read_text().partition("void model_run")[2].partition("\n}")[0]
    first, *middle, last = re.findall(r"^  (\w+)", body, re.M)
    assert (first, last) == ("th_quantize", "th_dequantize")
    assert all(call.endswith(("_levels", "_bytes", "_rows")) for call in middle)


def test_every_run_has_an_onnx_file_with_its_labels_and_preprocessing(trainhost):
    run = train_on_hostile_names(trainhost, {"dataset.normalize": "zscore"})
    model = onnx.load(run.folder / "model.onnx")
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    assert json.loads(metadata["trainhost.labels"]) == sorted(LABELS)
    assert len(json.loads(metadata["trainhost.preprocessing"])["input_scaling"]["scale"]) == 6
    assert metadata["trainhost.epoch"] == str(run.summary["best_epoch"])
    assert model.graph.input[0].type.tensor_type.shape.dim[0].dim_param == "batch"
    stopped = trainhost.interrupt(SMALL, 4)
    assert onnx_outputs(stopped.folder / "model.onnx", np.ones((3, 2, 32))).shape == (3, 4)


def test_names_stay_text_in_c(trainhost):
    names = ['*/ #error "x"', "??/\\", "th_mfcc", "\u00fc%s\\n"]
    rows = [f'{i % 4},{i % 3},"{names[i % 4].replace(chr(34), 2 * chr(34))}"' for i in range(80)]
    (trainhost.folder / "t.csv").write_text("\n".join(["*/a,/*b,class", *rows]))
    folder = export_c(
        trainhost,
        trainhost.train({"dataset.input_data_path": "t.csv"} | training(model_name="mlp")),
    )
    assert_passes(folder, "-trigraphs")
    labels = (ctypes.c_char_p * 4).in_dll(CModel(folder).library, "model_labels")
    assert [label.decode() for label in labels] == sorted(names)


def test_the_self_test_fails_for_other_weights_or_features(trainhost):
    folder = export_c(trainhost, trainhost.train(SMALL | {"dataset.normalize": "zscore"}))
    for name, line in (("model.c", "outputs"), ("features.c", "features")):
        good = (folder / name).read_text()
        (folder / name).write_text(
            re.sub(r"(= {\n  (\(th_real\))?)[^,]+", r"\g<1>9", good, count=1)
        )
        code, output = self_test(folder)
        assert code == 1
        assert re.search(f"{line}: .* differ: FAILED", output)
        (folder / name).write_text(good)


def write_series(trainhost, rows=1500):
    draws = np.random.default_rng(0)
    for index in range(6):
        file = trainhost.folder / "data" / "ab"[index % 2] / f"{index}.csv"
        file.parent.mkdir(parents=True, exist_ok=True)
        wave = 60 * np.sin(np.arange(rows)[:, None] * (0.3 + index % 2) + [0, 1])
        np.savetxt(file, np.round(128 + wave + draws.normal(0, 9, (rows, 2))), "%d", ",")
    return {"dataset.input_data_path": "data"}


SPECTRUM = ["FFT_FE", "FFT_POS_HALF", "ABS"]
Q15 = ["RAW_FE", "TO_Q15", "FFT_Q15", "Q15_SCALE", "Q15_MAG", "DC_REMOVE", "BIN_Q15"]
PIR = {
    "frame_size": 125,
    "stride_size": 0.032,
    "window_count": 25,
    "chunk_size": 8,
    "fft_size": 64,
    "sampling_rate": 33,
}
CHAINS = {
    "raw": {"feat_ext_transform": [], "scale": 3},
    "binned": {
        "feat_ext_transform": [*SPECTRUM, "WINDOWING", "DC_REMOVE", "BINNING", "LOG_DB", "CONCAT"],
        "feature_size_per_frame": 16,
        "normalize_bin": True,
        "num_frame_concat": 3,
        "frame_skip": 4,
    },
    "any_length": {
        "feat_ext_transform": ["FFT_FE", "NORMALIZE", "ROUND_OFF", "ABS"],
        "frame_size": 75,
        "stacking": "1D",
    },
    "q15_radix_four": {
        "feat_ext_transform": Q15,
        "frame_size": 128,
        "scale": 256,
        "feature_size_per_frame": 16,
    },
    "q15_radix_two": {"feat_ext_transform": ["FFT_Q15", "Q15_SCALE"], "frame_size": 256},
    "downsampled": {
        "data_proc_transforms": ["Downsample", "SimpleWindow"],
        "sampling_rate": 3,
        "feat_ext_transform": ["RAW_FE"],
    },
    **{
        name: PIR | {"feat_ext_transform": [name]}
        for name in ("PIR_FE", "PIR_FE_Q15", "KURT_FE", "ENT_FE", "ZCR_FE", "DOM_FE", "SLOPE_FE")
    },
}


def train_chain(trainhost, chain, more=()):
    settings = {"data_proc_transforms": ["SimpleWindow"], "frame_size": 64, "stride_size": 0.5}
    keys = write_series(trainhost) | features(**settings | CHAINS[chain])
    keys["dataset.normalize"] = "per_sample" if chain in ("raw", "any_length") else "zscore"
    return trainhost.train(keys | training(model_name="mlp", training_epochs=0) | dict(more))


@pytest.mark.sampled(3)
@pytest.mark.parametrize("chain", CHAINS)
def test_the_features_in_c_are_trainings(trainhost, chain):
    folder = export_c(trainhost, train_chain(trainhost, chain))
    assert_passes(folder, "-DMODEL_DOUBLE", "-fsanitize=address,undefined", "-fno-sanitize-recover")
    assert_passes(folder)


@pytest.mark.parametrize("kind", ["MFCC", "RAW", "image"])
def test_sound_and_pixels_are_prepared_in_c(trainhost, kind):
    draws = np.random.default_rng(0)
    for index in range(6):
        file = trainhost.folder / "data" / "ab"[index % 2] / str(index)
        file.parent.mkdir(parents=True, exist_ok=True)
        if kind == "image":
            Image.fromarray(draws.integers(0, 256, (6, 9, 3), "uint8")).save(
                file.with_suffix(".png")
            )
        else:
            wavfile.write(
                file.with_suffix(".wav"), 16000, draws.integers(-9000, 9000, 4000, "int16")
            )
    keys = {"common.task_type": "audio_classification"} | features(
        audio_feature=kind, audio_duration_ms=200
    )
    if kind == "image":
        keys = features(image_mean=[0.4, 0.5, 0.6], image_scale=0.2, feat_ext_transform=["INVERT"])
    run = trainhost.train(
        keys | {"dataset.input_data_path": "data"} | training(model_name="mlp", training_epochs=0)
    )
    done = trainhost("export", run.folder, "--format=c")
    assert ("have had their INVERT already" in done.err) == (kind == "image")
    assert_passes(run.folder / "c", "-DMODEL_DOUBLE")
    assert_passes(run.folder / "c")


@pytest.mark.parametrize("task", ["ensemble", "quantiles", "anomalies"])
def test_answers_are_in_the_targets_units(trainhost, task):
    keys = {
        "ensemble": lambda: write_table(trainhost) | training(loss="gaussian_nll", ensemble_size=2),
        "quantiles": lambda: write_wave(trainhost)[0],
        "anomalies": lambda: write_flagged_series(trainhost)[0],
    }[task]()
    run = trainhost.train(
        keys | training(quantization=1, quantization_epochs=1, training_epochs=30)
    )
    folder = export_c(trainhost, run)
    assert_passes(folder)
    if task == "anomalies":
        threshold = re.search(r"MODEL_THRESHOLD (.*)f", (folder / "model.h").read_text())[1]
        assert float(threshold) == pytest.approx(run.summary["quantization"]["test"]["threshold"])
    else:
        assert golden(folder, "answers").min() > 10


def test_export_replaces_nothing_unasked(trainhost):
    run = trainhost.train(SMALL)
    assert "--format onnx, c, tflite" in trainhost("export", run.folder, code=2).err
    assert "holds no trained model" in trainhost("export", ".", "--format=c", code=2).err
    (trainhost.folder / "model.c").write_text("mine")
    assert (
        "exists already" in trainhost("export", run.folder, "--format=c", "--output=.", code=2).err
    )
    assert not (trainhost.folder / "model.h").exists()
    trainhost("export", run.folder, "--format=onnx", "--output=deep/m.onnx")
    assert (trainhost.folder / "deep/m.onnx").read_bytes() == (
        run.folder / "model.onnx"
    ).read_bytes()


def follow_page(trainhost, page, files, export, skipped="\0"):
    """Runs its commands, but for those that mention `skipped`, and returns what they print. `files`
    names the block of each other language, and the C's is compiled against the folder `export`."""
    blocks = re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)
    (trainhost.folder / "qemu_startup.c").symlink_to(ROOT / "docs/qemu_startup.c")
    for language, text in blocks:
        if language in files:
            (trainhost.folder / files[language]).write_text(text)
    script = "".join(text for language, text in blocks if language == "sh" and skipped not in text)
    script += f"cc {' '.join(STRICT)} -I{export} -c {files['c']}"
    environment = trainhost.environment | {"PATH": f"{BINARY.parent}:{os.environ['PATH']}"}
    return subprocess.check_output(
        ["sh", "-ec", script],
        cwd=trainhost.folder,
        env=environment,
        text=True,
        stdin=subprocess.DEVNULL,
        timeout=600,
    )


def follow_guide(trainhost, skipped):
    write_series(trainhost)
    (trainhost.folder / "data").rename(trainhost.folder / "fan")
    files = {"yaml": "fan.yaml", "c": "classify.c"}
    return follow_page(trainhost, "microcontroller.md", files, "firmware", skipped)


def test_the_guide_works_as_far_as_this_machine_goes(trainhost):
    assert follow_guide(trainhost, skipped="qemu").count("the self-test passed") == 1
