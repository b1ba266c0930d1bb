"""The form of a model for TI's NPU in ONNX Runtime, its rules, and the files for TI's firmware."""

import csv
import io
import json
import re
import subprocess

import numpy as np
import onnx
import onnxruntime
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from tests.end_to_end.exported import STRICT, onnx_outputs, output_step
from tests.end_to_end.made_up import MLP, frames, tone, write_prices, write_recordings
from tests.end_to_end.program import PINNED, SMALL, assignments, features, training
from tests.end_to_end.test_export import train_case

NPU = training(quantization=2, auto_quantization=False, quantization_epochs=1)
VECTORS = "npu/golden_vectors/test_vector.c"
CONFIG = "npu/golden_vectors/user_input_config.h"
RESCALING = "Add Mul Mul Floor Clip"


def npu_outputs(run, x):
    file = run.folder / "npu/model.onnx"
    onnx.checker.check_model(file, full_check=True)
    session = onnxruntime.InferenceSession(file, providers=["CPUExecutionProvider"])
    shape = session.get_inputs()[0].shape
    samples = np.asarray(x, "float32").reshape(-1, *shape)
    return np.array([session.run(None, {"input": each})[0].ravel() for each in samples])


def vectors(file, name):
    """A row for each set, whether it is in a comment or not."""
    found = re.findall(rf" {name}\[\d+\] = {{(.*?)}}", file.read_text(), re.S)
    return np.array([text.replace("f", "").split(",")[:-1] for text in found], "float32")


def macros(run):
    found = re.findall(r"#define (\w+) ?(.*)", (run.folder / CONFIG).read_text())
    return {name: float(value) if value else None for name, value in found[1:]}


def assert_golden(run):
    expected = vectors(run.folder / VECTORS, "golden_output")
    found = npu_outputs(run, vectors(run.folder / VECTORS, "model_test_input"))
    assert_allclose(found, expected, rtol=1e-6, atol=1e-6 * np.abs(expected).max())


def run_c(folder, body):
    """Builds the three files with a main of this body, and returns what that prints."""
    headers = "".join(f'#include "{file}"\n' for file in sorted(folder.rglob("*.[ch]")))
    source = folder.parent / "main.c"
    source.write_text(f"#include <stdio.h>\n{headers}int main(void) {{ {body} return 0; }}\n")
    subprocess.run(["cc", *STRICT, source, "-o", folder.parent / "main"], check=True)
    return subprocess.run([folder.parent / "main"], capture_output=True, check=True).stdout


def write_shapes(trainhost, samples=400):
    """Three classes of noisy tones, far from 0 and of very different sizes in their channels."""
    draws = np.random.default_rng(0)
    y = np.arange(samples) % 3
    waves = np.sin(
        (0.3 + 0.2 * y)[:, None, None] * np.arange(50) + draws.uniform(0, 6, (samples, 4, 1))
    )
    x = (waves + draws.normal(size=waves.shape)) * [[1], [30], [0.01], [5]] + [
        [0],
        [900],
        [1],
        [-7],
    ]
    np.savez(trainhost.folder / "d.npz", x=x, y=y)
    keys = {"dataset.input_data_path": "d.npz", "dataset.normalize": "zscore"}
    return x, keys | training(model_name="CLS_1k_NPU", learning_rate=0.02, batch_size=16) | NPU


@pytest.mark.parametrize("bits", [8, 4, 2])
def test_the_graph_has_tis_ops_and_ranges_and_answers_as_predict_does(trainhost, bits):
    x, keys = write_shapes(trainhost)
    run = trainhost.train(keys | training(quantization_weight_bitwidth=bits))
    model = onnx.load(run.folder / "npu/model.onnx")
    graph = model.graph
    conv = f"Conv {RESCALING} Relu Clip"
    assert " ".join(node.op_type for node in graph.node) == (
        f"{RESCALING} {conv} {conv} MaxPool {conv} ReduceSum Round {RESCALING} MatMul {RESCALING}"
    )
    ports = [port.type.tensor_type.shape.dim for port in (*graph.input, *graph.output)]
    assert [[dim.dim_value for dim in port] for port in ports] == [[1, 4, 50, 1], [1, 3]]
    assert [entry.version for entry in model.opset_import] == [18]
    constants = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    for index, node in enumerate(graph.node):
        if node.op_type not in ("Conv", "MatMul"):
            continue
        weight, offset, scale, power = (
            constants[n.input[1]] for n in graph.node[index : index + 4]
        )
        assert len(node.input) == 2
        assert set(weight.ravel()) <= set(range(1 - 2 ** (bits - 1), 2 ** (bits - 1)))
        assert_array_equal(offset, offset.round())
        assert set(scale.ravel()) <= ({1} if bits == 8 else set(range(128, 256)))
        assert set(-np.log2(power.ravel())) <= set(range(32))
        shape = (1, len(weight), 1, 1) if node.op_type == "Conv" else (1, 3)
        assert offset.shape == scale.shape == power.shape == shape
    assert_golden(run)
    assert "int8_t golden_output[3]" in (run.folder / VECTORS).read_text()

    levels = npu_outputs(run, x)
    file = run.folder / "model.onnx"
    misses = np.abs(levels - onnx_outputs(file, x) / output_step(file))
    assert misses.max() <= 3
    assert misses.mean() < 0.5
    rows = csv.DictReader(io.StringIO(trainhost("predict", run.folder, "d.npz").out))
    assert np.mean(levels.argmax(1) == [int(row["label"]) for row in rows]) >= 0.98

    with (run.folder / "splits.csv").open() as splits:
        is_test = np.array([row["split"] == "test" for row in csv.DictReader(splits)])
    right = levels.argmax(1) == np.arange(len(x)) % 3
    reported = run.summary["quantization"]["npu"]["test"]["accuracy"]
    assert reported == pytest.approx(right[is_test].mean())
    assert "test, NPU form:" in run.out


FORMS = ["CLS_ResAdd_3k", "CLS_ResCat_3k", "moving", "planar", "AD_2k_NPU", "Lenet5", "branched"]
FORMS += ["CLS_13k_NPU", "AD_1k", "AD_Linear", "REGR_3k", "DSCNN_NPU", "Pose_and_Fall_model"]
FORMS += ["AD_17k", "resnet", "tcn", "dlinear", "mlp"]


@pytest.mark.sampled(2)
@pytest.mark.parametrize("name", FORMS)
def test_the_form_gives_the_golden_outputs_and_nearly_those_of_the_run(trainhost, name):
    run = train_case(trainhost, name, NPU)
    assert run.summary["not_run"] == []
    assert_golden(run)
    x = np.load(trainhost.folder / "d.npz")["x"]
    expected = onnx_outputs(run.folder / "model.onnx", x)
    misses = np.abs(npu_outputs(run, x) - expected) / output_step(run.folder / "model.onnx")
    assert np.ptp(expected) > 0
    # Half of a sum's levels may be ties, which all go up here. A wrong op is tens of steps off.
    assert misses.mean() < 2
    assert run_c(run.folder / "npu", 'printf("%d", FE_NN_OUT_SIZE);') == b"%d" % expected.shape[1]


def test_a_branch_that_is_always_zero_adds_nothing(trainhost):
    nothing = {"op": "subtract", "branches": [[], []]}
    layers = ["flatten", linear(16), {"op": "add", "branches": [[], [nothing]]}, "linear"]
    run = trainhost.train(SMALL | NPU | {"model.layers": layers})
    x = vectors(run.folder / VECTORS, "model_test_input")
    file = run.folder / "model.onnx"
    assert_allclose(npu_outputs(run, x), onnx_outputs(file, x) / output_step(file), atol=1)


def test_a_regression_takes_and_gives_the_datas_own_units(trainhost):
    keys = write_prices(trainhost) | MLP | NPU | {"common.task_type": "regression"}
    run = trainhost.train_short(keys | training(training_epochs=5))
    assert_golden(run)
    x = np.loadtxt(trainhost.folder / "t.csv", delimiter=",", skiprows=1)[:, :3]
    expected = onnx_outputs(run.folder / "model.onnx", x)
    assert np.abs(npu_outputs(run, x) - expected).max() < 0.03 * expected.std()
    scores = run.summary["quantization"]
    assert scores["npu"]["test"]["r2"] == pytest.approx(scores["test"]["r2"], abs=0.002)
    assert "unless output_int is true" in run.out
    assert "OUTPUT_INT" not in macros(run)
    assert not (run.folder / "npu/model_aux.h").exists()


def test_an_autoencoder_has_its_threshold_and_says_what_is_left_to_the_firmware(trainhost):
    keys = write_recordings(trainhost, {"Normal": tone(0.3), "Anomaly": tone(1)}) | NPU
    keys |= {"common.task_type": "anomaly_detection", "dataset.normalize": "zscore"}
    run = trainhost.train(keys | frames(32, stride_size=1) | training(model_name="AD_2k_NPU"))
    assert_golden(run)
    scores = run.summary["quantization"]
    assert macros(run)["RECONSTRUCTION_ERROR_THRESHOLD"] == pytest.approx(
        scores["test"]["threshold"]
    )
    assert "takes inputs that are normalised already" in run.err


def test_the_macros_and_the_last_frame_lead_to_the_models_input(trainhost):
    signals = {"slow": tone(0.3, 1024, 2), "fast": tone(1, 1024, 2)}
    keys = write_recordings(trainhost, signals) | NPU | training(training_epochs=1)
    keys |= features(feature_extraction_name="Generic_32Input_FFTBIN_4Feature_8Frame")
    run = trainhost.train(keys | features(variables=2, scale=4, stride_size=1))
    flags = ["SKIP_NORMALIZE", "OUTPUT_INT", "FE_FFT", "FE_DC_REM", "FE_BIN", "FE_LOG", "FE_CONCAT"]
    numbers = {"VARIABLES": 2, "FRAME_SIZE": 32, "HL": 1, "FEATURE_SIZE_PER_FRAME": 4}
    numbers |= {"STACKING_CHANNELS": 2, "STACKING_FRAME_WIDTH": 32, "NN_OUT_SIZE": 2, "OFFSET": 0}
    numbers |= {"SCALE": 4, "FFT_STAGES": 5, "MIN_FFT_BIN": 1, "FFT_BIN_SIZE": 4}
    numbers |= {"BIN_NORMALIZE": 1, "LOG_MUL": 20, "LOG_BASE": 10, "LOG_TOL": 1e-100}
    numbers |= {"NUM_FRAME_CONCAT": 8}
    assert macros(run) == dict.fromkeys(flags) | {f"FE_{k}": v for k, v in numbers.items()}
    raw = vectors(run.folder / VECTORS, "raw_input_test").reshape(-1, 2, 32)
    sizes = np.pad(np.abs(np.fft.rfft(raw))[..., 2:], [(0, 0), (0, 0), (0, 1)])
    inputs = vectors(run.folder / VECTORS, "model_test_input").reshape(-1, 2, 8, 4)
    assert_allclose(inputs[:, :, -1], 20 * np.log10(sizes.reshape(-1, 2, 4, 4).mean(-1)), atol=1e-3)


def test_images_have_their_macros_and_class_names_stay_text(trainhost):
    labels = ['a"b\\', "c*??=", "größe %s"]
    draws = np.random.default_rng(0)
    for label in labels:
        (trainhost.folder / "data" / label).mkdir(parents=True)
        for index in range(10):
            pixels = draws.integers(0, 256, (12, 16), "uint8")
            Image.fromarray(pixels).save(trainhost.folder / "data" / label / f"{index}.png")
    keys = {"dataset.input_data_path": "data", "common.task_type": "image_classification"}
    keys |= features(image_mean=0.5, image_scale=0.25) | NPU
    run = trainhost.train(keys | training(model_name="Lenet5", training_epochs=1))
    assert_golden(run)
    sizes = {"IMG_HEIGHT": 12, "IMG_WIDTH": 16, "FE_HL": 12, "FE_STACKING_FRAME_WIDTH": 16}
    assert macros(run).items() >= (sizes | {"IMG_MEAN_0": 0.5, "IMG_SCALE_0": 0.25}).items()
    raw = vectors(run.folder / VECTORS, "raw_input_test")
    assert_allclose(vectors(run.folder / VECTORS, "model_test_input"), (raw - 0.5) * 4, atol=1e-5)
    printed = run_c(
        run.folder / "npu", "for (int i = 0; i < NUMBER_OF_CLASSES; ++i) puts(classIdToName[i]);"
    )
    assert printed.decode().splitlines() == labels


def npu_files(folder):
    return {file.relative_to(folder): file.read_bytes() for file in folder.rglob("*.*")}


def test_export_gives_the_runs_files_and_holds_the_data_only_if_asked(trainhost):
    x, keys = write_shapes(trainhost, 60)
    run = trainhost.train(keys | training(training_epochs=1))
    plain = trainhost.train(keys | training(training_epochs=1, quantization=1))
    assert not (plain.folder / "npu").exists()
    assert (plain.folder / "model.onnx").read_bytes() == (run.folder / "model.onnx").read_bytes()
    trainhost("export", plain.folder, "--format=npu")
    assert len(npu_files(run.folder / "npu")) == 4
    assert npu_files(plain.folder / "npu") == npu_files(run.folder / "npu")

    def are_of_the_data():
        inputs = vectors(run.folder / VECTORS, "model_test_input")
        return {np.isclose(x.reshape(60, -1), each, atol=1e-3).all(1).any() for each in inputs}

    assert are_of_the_data() == {False}
    words = ["export", run.folder, "--format=npu", "--embed-samples"]
    assert "exists already" in trainhost(*words, code=2).err
    trainhost(*words, "--overwrite")
    assert are_of_the_data() == {True}
    assert_golden(run)
    assert "takes a quantized model" in trainhost(*words, "--float", code=2).err


def test_a_run_that_is_overwritten_takes_only_its_own_files_away(trainhost):
    run = trainhost.train(SMALL | NPU)
    words = [PINNED, "--output", run.folder, "--overwrite"]
    words += [f"--set={each}" for each in assignments(SMALL)]
    trainhost(*words)
    assert not (run.folder / "npu").exists()
    (run.folder / "npu").mkdir()
    (run.folder / "npu/model_aux.h").write_text("mine")
    again = trainhost(*words, *(f"--set={each}" for each in assignments(NPU)))
    assert "there is no model for TI's NPU" in again.err
    assert run.summary["not_run"] == ["npu"]
    assert (run.folder / "npu/model_aux.h").read_text() == "mine"


@pytest.mark.parametrize(("name", "op"), [("FCST_LSTM8", "lstm"), ("transformer", "attention")])
def test_a_model_without_a_form_trains_and_exports_as_with_mode_1(trainhost, name, op):
    run = trainhost.train(SMALL | NPU | training(model_name=name, training_epochs=1))
    assert f"({op}) has no form for TI's NPU" in run.err
    assert run.summary["quantization"]["npu"]["has_form"] is False
    assert run.summary["not_run"] == []
    assert (run.folder / "model.onnx").exists()
    assert not (run.folder / "npu").exists()
    assert "export it as onnx or c" in trainhost("export", run.folder, "--format=npu", code=2).err


def conv(channels=8, kernel=3, **more):
    return {"op": "conv2d", "out_channels": channels, "kernel_size": kernel} | more


def pool(kind, kernel):
    return {"op": f"{kind}_pool2d", "kernel_size": kernel}


def residual(kernel):
    return {"op": "add", "branches": [[], [conv(8, kernel, padding="same")]]}


def linear(outputs):
    return {"op": "linear", "out_features": outputs}


# The input's channels, the layers up to the one in question, a case that keeps the rule and one
# that breaks it, where that one runs, and why.
RULES = {
    "first_outputs": (1, [], conv(4), conv(6), "cpu", "6 output channels"),
    "first_width": (1, [], conv(8, [10, 8]), conv(8, [3, 9]), "cpu", "9 wide, and over 8"),
    "inputs": (6, [], None, conv(), "unsure", "6 input channels"),
    "outputs": (8, [], conv(12), conv(10), "cpu", "10 output channels"),
    "height": (8, [], conv(8, [7, 3]), conv(8, [8, 3]), "cpu", "8 high, and over 7"),
    "series_height": (8, [], conv(8, [7, 1]), conv(8, [9, 1]), "unsure", "9 high, and over 7"),
    "stride": (8, [], conv(stride=[2, 1]), conv(stride=[1, 2]), "cpu", "stride is (1, 2)"),
    "long_stride": (8, [], conv(stride=2), conv(stride=3), "cpu", "stride is (3, 3)"),
    "dilation": (8, [], None, conv(dilation=2), "unsure", "dilated"),
    "groups": (8, [], conv(groups=8), conv(groups=2), "cpu", "has groups"),
    "depthwise_channels": (6, [], None, conv(6, groups=6), "cpu", "6 channels"),
    "depthwise_width": (8, [], conv(8, 7, groups=8), conv(8, 8, groups=8), "cpu", "8 wide"),
    "max_pool": (8, [], pool("max", 4), pool("max", 5), "cpu", "5 high, and over 4"),
    "max_pool_channels": (3, [], None, pool("max", 2), "cpu", "3 channels"),
    "average": (8, [], pool("avg", 7), pool("avg", 8), "cpu", "8 wide, and over 7"),
    "global": (8, [conv(8, [16, 14])], "global_avg_pool", None, "", ""),
    "small_global": (8, [conv(8, [16, 15])], None, "global_avg_pool", "cpu", "2 positions"),
    "linear": (1, ["flatten", linear(16)], linear(4), None, "", ""),
    "narrow_linear": (1, ["flatten", linear(15)], None, linear(4), "cpu", "at least 16"),
    "rows": (1, [], None, linear(4), "cpu", "several rows"),
    "residual": (8, [conv()], None, residual(3), "cpu", "1x1 convolution"),
    "pointwise_residual": (8, [conv()], None, residual(1), "unsure", "two steps"),
    "other": (8, [], None, "sigmoid", "cpu", "no such layer"),
}


def review(trainhost, channels, layers, keys=()):
    """What `check` says of the layers, before an end that takes any shape."""
    data = {"dataset.synthetic": {"samples": 20, "shape": [channels, 16, 16], "classes": 2}}
    keys = data | NPU | {"model.layers": [*layers, "flatten", "linear"]} | dict(keys)
    settings = [f"--set={each}" for each in assignments(keys)]
    return json.loads(trainhost("check", PINNED, "--json", "--backend=cpu", *settings).out)


@pytest.mark.parametrize("rule", RULES)
def test_check_names_the_rule_that_a_layer_breaks(trainhost, rule):
    channels, before, keeping, breaking, place, reason = RULES[rule]
    if keeping:
        layer = review(trainhost, channels, [*before, keeping])["npu"]["layers"][-2]
        assert (layer["runs_on"], layer["reasons"]) == ("npu", [])
    if breaking:
        found = review(trainhost, channels, [*before, breaking])
        layer = found["npu"]["layers"][-2]
        assert layer["runs_on"] == place
        assert any(reason in text and " on the CPU: " in text for text in found["npu_findings"])


def test_the_rules_go_by_the_widths_and_by_what_is_rounded(trainhost):
    def places(layers, **keys):
        found = review(trainhost, 1, layers, training(**keys))["npu"]["layers"]
        return [layer["runs_on"] for layer in found]

    layers = ["flatten", linear(8), linear(7)]
    assert places(layers, quantization_weight_bitwidth=4) == ["npu", "npu", "cpu"]
    assert places([conv()], quantization_activation_bitwidth=4) == ["unsure", "unsure"]
    assert places([conv()], output_int=False) == ["npu", "cpu"]
    assert places([conv(), "tanh"]) == ["cpu", "cpu", "npu"]
    assert review(trainhost, 1, [conv()], training(quantization=1))["npu"] is None


def test_a_run_says_before_training_what_falls_back_and_still_has_a_form(trainhost):
    layers = [{"op": "conv1d", "out_channels": 6, "kernel_size": 3}, "relu", "flatten", "linear"]
    run = trainhost.train(SMALL | NPU | {"model.layers": layers})
    before = run.out.partition("\nrun ")[0]
    assert "TI's NPU can take 1 of 2 layers: 3." in before
    assert "Layer 0 (conv1d) runs on the CPU: it has 6 output channels" in before
    assert_golden(run)
