"""The model that ships: its scores lead, it fits its target, and its exports are `predict`."""

import ctypes
import json
import subprocess

import numpy as np
import onnx
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from PIL import Image
from scipy import special

from tests.end_to_end.exported import CModel, assert_passes, export_c, onnx_outputs
from tests.end_to_end.made_up import (
    MLP,
    frames,
    tone,
    write_columns,
    write_prices,
    write_recordings,
)
from tests.end_to_end.program import SMALL, Run, features, training
from tests.end_to_end.tables import predict
from tests.end_to_end.test_predict import evaluate
from tests.end_to_end.test_quantization import UNMEASURED
from tests.end_to_end.test_sweep import ledger, sweep

BRIEF = MLP | training(training_epochs=5)
NARROW = training(quantization=1, quantization_weight_bitwidth=2, quantization_epochs=0)


def test_a_quantized_run_is_known_by_its_quantized_score(trainhost):
    run = trainhost.train(SMALL | NARROW | training(training_epochs=20, learning_rate=0.01))
    score = run.summary["quantization"]["test"]["accuracy"]
    assert score < run.summary["test"]["accuracy"]
    assert (run.summary["headline"]["model"], run.summary["headline"]["score"]) == (
        "quantized",
        score,
    )
    last = [line for line in run.out.splitlines() if line.startswith("test")][-1]
    assert last.startswith(f"test, quantized: accuracy {score:.2%}")
    page = (run.folder / "report.html").read_text()
    assert f"quantized test accuracy</span><b>{score:.2%}" in page


def test_a_sweep_ranks_the_quantized_models(trainhost):
    space = {"training.quantization_weight_bitwidth": [2, 8]}
    keys = NARROW | training(model_name="CLS_4k_NPU", optimizer="adam", training_epochs=20)
    run = sweep(trainhost, keys | {"sweep.parameters": space})
    assert ledger(run)["ranking"] == ["trial-002", "trial-001"]
    for trial in ledger(run)["trials"]:
        summary = Run(0, "", "", run.folder / trial["folder"]).summary
        assert trial["score"] == summary["quantization"]["validation"]["accuracy"]


def test_trials_of_any_loss_and_scaling_are_ranked_in_the_targets_units(trainhost):
    x = np.random.default_rng(0).normal(size=500)
    keys = write_columns(trainhost, x=x, y=x / 100) | {"common.task_type": "regression"}
    keys |= {"dataset.synthetic": None} | training(optimizer="adam")
    space = {"dataset.normalize": ["none", "zscore"], "training.loss": ["mse", "gaussian_nll"]}
    run = sweep(trainhost, keys | {"sweep.parameters": space})
    errors = {
        folder.name: Run(0, "", "", folder).summary["validation"]["rmse"]
        for folder in run.folder.glob("trial-*")
    }
    assert (ledger(run)["metric"], ledger(run)["ranking"]) == (
        "rmse",
        sorted(errors, key=errors.get),
    )
    by_loss = keys | {"sweep.parameters": space, "sweep.metric": "loss"}
    assert "rank by rmse" in sweep(trainhost, by_loss, name="other", code=2).err


@pytest.mark.parametrize(
    "search", [{}, training(auto_quantization=True, autoquant_tolerance_classification=0)]
)
def test_the_bit_search_narrows_until_the_model_fits(trainhost, search):
    keys = UNMEASURED | training(quantization=1, quantization_epochs=1)
    plain = trainhost.train(keys | {"common.target_flash": "1MiB"}).summary
    assert plain["quantization"]["average_bits"] == 8
    for saved in (1000, 3000):
        budget = plain["target"]["quantized"]["flash_bytes"] - saved
        summary = trainhost.train(keys | search | {"common.target_flash": budget}).summary
        assert summary["target"]["quantized"]["flash_bytes"] <= budget


def test_ram_counts_the_callers_buffers_and_the_stack(trainhost):
    keys = UNMEASURED | {"dataset.synthetic": {"samples": 40, "shape": [1, 1000], "classes": 4}}
    run = trainhost.train(keys | {"common.target_ram": "1MiB"})
    sizes = run.summary["target"]["float"]
    size = f'_Static_assert(sizeof(model_stream) == {sizes["buffer_bytes"]}, "");'
    words = ["cc", "-fsyntax-only", "-include", export_c(trainhost, run) / "model.h", "-xc", "-"]
    subprocess.run(words, input=size, text=True, check=True)
    variables = sizes["model"]["read_write"] + sizes["features"]["read_write"]
    assert sizes["ram_bytes"] == variables + sizes["buffer_bytes"] + 1024
    assert sizes["buffer_bytes"] > 4 * (1000 + 1000 + 4 + 4)
    assert "does not fit" in trainhost.train(keys | {"common.target_ram": "8KiB"}, code=4).err


@pytest.mark.parametrize(
    ("device", "cpu"),
    [(name, "c28x") for name in ("F2807x", "F28002x", "F28P551x", "F2837xS", "F2838x")]
    + [("CC35X1", "cortex-m33")],
)
def test_modelzoos_devices_are_known(trainhost, device, cpu):
    keys = UNMEASURED | {"common.target_device": device} | training(quantization=0)
    assert trainhost.train(keys).summary["target"]["cpu"] == cpu


def preprocessing_of(run):
    metadata = {e.key: e.value for e in onnx.load(run.folder / "model.onnx").metadata_props}
    return json.loads(metadata["trainhost.preprocessing"])


@pytest.mark.parametrize(
    "more",
    [
        {},
        {"dataset.normalize": "minmax"} | features(scale=8),
        training(quantization=1, quantization_epochs=1),
    ],
)
def test_onnx_takes_a_tables_cells_and_gives_the_targets_units(trainhost, more):
    run = trainhost.train_short(write_prices(trainhost) | BRIEF | more)
    x = pd.read_csv(trainhost.folder / "t.csv").values[:, :3]
    errors = (
        onnx_outputs(run.folder / "model.onnx", x)[:, 0] - predict(trainhost, run, "t.csv")["price"]
    )
    assert np.median(np.abs(errors)) < 0.5
    stored = preprocessing_of(run)
    assert stored["input_scaling"] == {"offset": [0] * 3, "scale": [1] * 3}
    assert stored["target_scaling"] == {"offset": [0], "scale": [1]}
    assert "\n  scale: 1.0\n" in stored["features"]


@pytest.mark.parametrize("unit", [1e-6, 1])
def test_onnx_gives_a_gaussians_variance_in_the_targets_units(trainhost, unit):
    write_prices(trainhost)
    table = pd.read_csv(trainhost.folder / "t.csv")
    keys = write_columns(trainhost, **table.assign(price=table["price"] * unit))
    keys |= {"common.task_type": "regression"} | BRIEF | training(loss="gaussian_nll")
    run = trainhost.train_short(keys)
    mean, spread = onnx_outputs(run.folder / "model.onnx", table.values[:, :3]).astype(float).T
    high = mean + special.ndtri(0.95) * np.sqrt(np.logaddexp(0, spread) + 1e-6)
    assert_allclose(high, predict(trainhost, run, "t.csv")["price high"], rtol=1e-4)


@pytest.mark.parametrize("normalize", ["zscore", "per_sample"])
@pytest.mark.parametrize("task", ["classification", "anomaly_detection"])
def test_onnx_takes_a_series_as_it_was_recorded(trainhost, normalize, task):
    signals = {name: tone(w, 32, 2, [3, -70], 5) for name, w in (("normal", 0.3), ("worn", 0.9))}
    keys = write_recordings(trainhost, signals) | BRIEF
    run = trainhost.train_short(keys | {"dataset.normalize": normalize, "common.task_type": task})
    table = predict(trainhost, run, "data")
    x = np.array([np.loadtxt(trainhost.folder / name, delimiter=",").T for name in table["file"]])
    output = onnx_outputs(run.folder / "model.onnx", x)
    if task == "classification":
        assert_allclose(special.softmax(output, 1), table.filter(like="p("), atol=1e-4)
    else:
        assert_allclose(np.mean((output - x.reshape(20, -1)) ** 2, 1), table["score"], rtol=1e-3)


def test_onnx_takes_an_images_pixels(trainhost):
    pixels = np.random.default_rng(0).integers(0, 256, (20, 5, 4, 3), "uint8")
    for index, image in enumerate(pixels):
        (trainhost.folder / f"data/{index // 10}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(trainhost.folder / f"data/{index // 10}/{index:02}.png")
    keys = {"dataset.input_data_path": "data"} | BRIEF | features(image_mean=[0.4, 0.5, 0.6])
    run = trainhost.train_short(keys)
    output = onnx_outputs(run.folder / "model.onnx", pixels.transpose(0, 3, 1, 2))
    assert_allclose(
        special.softmax(output, 1), predict(trainhost, run, "data").filter(like="p("), atol=1e-4
    )


@pytest.mark.parametrize("conformal", [False, True])
@pytest.mark.parametrize("loss", ["quantile", "gaussian_nll"])
def test_the_cs_answers_and_intervals_are_predicts_where_quantiles_cross(
    trainhost, loss, conformal
):
    keys = write_prices(trainhost) | {
        "common.task_type": "regression",
        "testing.conformal": conformal,
    }
    run = trainhost.train_short(
        keys | MLP | training(loss=loss, training_epochs=0, ensemble_size=2)
    )
    folder = export_c(trainhost, run)
    assert_passes(folder)
    model, table = CModel(folder), predict(trainhost, run, "t.csv")[:50]
    raw = pd.read_csv(trainhost.folder / "t.csv").values[:50, :3]
    assert_allclose(model.answers(raw)[:, 0], table["price"], rtol=1e-5)
    ends = np.zeros((50, 2, 1), "float32")
    for output, pair in zip(
        model.outputs(model.call("model_features", "INPUT_SIZE", raw)), ends, strict=True
    ):
        model.library.model_intervals(*(a.ctypes.data_as(ctypes.c_void_p) for a in (output, *pair)))
    assert_allclose(ends[..., 0], table[["price low", "price high"]], rtol=1e-5)


def test_evaluate_scores_the_test_list_alone(trainhost):
    keys = write_recordings(
        trainhost, {"a": tone(0.3, 32), "b": tone(0.9, 32)}, name="data/classes"
    )
    for name, numbers in (("train", range(6)), ("val", [6, 7]), ("test", [8, 9])):
        lines = [f"{label}/{number}.csv" for label in "ab" for number in numbers]
        (trainhost.folder / f"data/{name}_list.txt").write_text("\n".join(lines))
    run = trainhost.train(keys | {"dataset.input_data_path": "data"} | BRIEF)
    scores = evaluate(trainhost, run, "data")
    assert (scores["samples"], scores["loss"]) == (
        4,
        pytest.approx(run.summary["test"]["loss"], 1e-4),
    )


def test_evaluate_cuts_the_frames_that_the_runs_test_had(trainhost):
    signals = {"a": tone(0.3, 128), "b": tone(0.9, 128)}
    write_recordings(trainhost, signals, files=1, name="held")
    keys = write_recordings(trainhost, signals) | frames(32, stride_size=1, offset=8) | BRIEF
    run = trainhost.train(keys | {"testing.test_data": "held"})
    assert evaluate(trainhost, run, "held")["samples"] == run.summary["test"]["samples"] == 2 * 13


def test_evaluate_takes_a_file_of_anomalies_alone(trainhost):
    x = np.random.default_rng(0).normal(size=(2, 300))
    keys = write_columns(trainhost, a=x[0], b=x[1], bad=np.arange(300) > 290) | BRIEF
    run = trainhost.train(
        keys | {"common.task_type": "anomaly_detection", "dataset.label_column": "bad"}
    )
    write_columns(trainhost, "faults.csv", a=x[0] + 500, b=x[1], bad=np.ones(300))
    assert evaluate(trainhost, run, "faults.csv")["recall"] == 1
