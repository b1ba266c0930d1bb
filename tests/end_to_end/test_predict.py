"""trainhost predict and trainhost evaluate."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from PIL import Image

from tests.end_to_end.exported import CModel, export_c, onnx_outputs
from tests.end_to_end.program import FEATURES, SMALL, features, training
from tests.end_to_end.tables import predict
from tests.end_to_end.test_export import CHAINS, write_series
from tests.end_to_end.test_report import write_wave
from tests.end_to_end.test_tasks import write_flagged_series, write_table

FRAMES = features(data_proc_transforms=["SimpleWindow"], frame_size=64, stride_size=0.5)


def evaluate(trainhost, run, data, *more):
    return json.loads(trainhost("evaluate", run.folder, data, "--json", *more).out)


def test_unlabelled_recordings_get_the_stored_preprocessing(trainhost):
    keys = (
        write_series(trainhost)
        | FRAMES
        | features(**CHAINS["binned"])
        | {"dataset.normalize": "zscore"}
    )
    run = trainhost.train(keys | training(model_name="mlp", quantization=1))
    (trainhost.folder / "new").mkdir()
    for name in ("a/0.csv", "b/1.csv"):
        shutil.copy(trainhost.folder / "data" / name, trainhost.folder / "new")
    shutil.rmtree(trainhost.folder / "data")
    for flags in ([], ["--float"]):
        table = predict(trainhost, run, "new", *flags)
        assert list(table.columns) == ["file", "row", "label", "p(a)", "p(b)"]
        assert table.groupby("file")["label"].unique().sum().tolist() == ["ab"]
        assert table["row"][:2].tolist() == [64, 192]
        raw = [
            np.loadtxt(trainhost.folder / f, delimiter=",")[r : r + 128].T
            for f, r in table.values[:, :2]
        ]
        assert_allclose(
            CModel(export_c(trainhost, run, *flags)).answers(raw),
            table.values[:, 3:].astype(float),
            atol=0.02 if not flags else 1e-4,
        )


def test_evaluate_gives_the_runs_own_test_scores(trainhost):
    keys = write_series(trainhost) | FRAMES | training(quantization=1)
    shutil.copytree(trainhost.folder / "data", trainhost.folder / "held")
    run = trainhost.train(keys | {"testing.test_data": "held", "dataset.normalize": "minmax"})
    for flags, expected in (
        ([], run.summary["quantization"]["test"]),
        (["--float"], run.summary["test"]),
    ):
        scores = evaluate(trainhost, run, "held", *flags)
        assert scores["quantized"] == (not flags)
        assert scores["confusion_matrix"] == expected["confusion_matrix"]
        assert scores["loss"] == pytest.approx(expected["loss"], rel=1e-3)
    assert "accuracy" in trainhost("evaluate", run.folder, "held").out
    (trainhost.folder / "held/b").rename(trainhost.folder / "held/c")
    assert 'has no class "c"' in trainhost("evaluate", run.folder, "held", code=2).err


def test_a_table_is_read_by_its_names_with_or_without_its_targets(trainhost):
    run = trainhost.train(write_table(trainhost) | training(loss="gaussian_nll"))
    whole, data = predict(trainhost, run, "t.csv"), pd.read_csv(trainhost.folder / "t.csv")
    answers = ["u", "u low", "u high", "v", "v low", "v high"]
    assert list(whole.columns[2:]) == [*answers, "true u", "true v"]
    assert_allclose(whole[["true u", "true v"]], data[["u", "v"]], rtol=1e-6)
    scores = evaluate(trainhost, run, "t.csv")
    assert np.square(whole[["u", "v"]] - data[["u", "v"]]).values.mean() == pytest.approx(
        scores["mse"], rel=1e-5
    )
    within = [data[name].between(whole[f"{name} low"], whole[f"{name} high"]) for name in "uv"]
    assert np.mean(within) == pytest.approx(scores["coverage"])

    def write(columns, **options):
        data.assign(extra=0)[columns].to_csv(trainhost.folder / "new.csv", index=False, **options)
        return "new.csv"

    for columns, header in (
        (["c", "a", "b"], True),
        (["a", "b", "c"], False),
        (["extra", "a", "b", "c"], True),
    ):
        table = predict(trainhost, run, write(columns, header=header))
        assert table.iloc[:, 1:].equals(whole[["row", *answers]])
    for columns in (["a", "b"], ["a", "b", "u"], ["a", "b", "u", "v", "extra"]):
        error = trainhost("predict", run.folder, write(columns), code=2).err
        assert 'but the model takes ["a", "b", "c"]' in error
    error = trainhost("predict", run.folder, write(["a", "b"], header=False), code=2).err
    assert "new.csv: has 2 data columns, but the model takes 3" in error


@pytest.mark.parametrize("setting", ["training.ensemble_size=2", "training.loss=gaussian_nll"])
def test_a_key_that_changes_what_the_outputs_mean_is_refused(trainhost, setting):
    run = trainhost.train(write_table(trainhost) | training(loss="mse"))
    error = trainhost("predict", run.folder, "t.csv", "--set", setting, code=2).err
    assert "leave those keys as they were in training" in error


def test_channels_are_put_in_the_order_that_they_were_trained_in(trainhost):
    keys = write_series(trainhost) | FRAMES | features(variables=[1, 0])
    shutil.copytree(trainhost.folder / "data", trainhost.folder / "held")
    run = trainhost.train(keys | {"testing.test_data": "held"})
    loss = evaluate(trainhost, run, "held")["loss"]
    assert loss == pytest.approx(run.summary["test"]["loss"], rel=1e-5)


def test_the_last_forecast_is_of_what_follows_the_data(trainhost):
    keys, wave = write_wave(trainhost)
    run = trainhost.train(
        keys | training(loss="mse", training_epochs=30) | features(stride_size=0.3)
    )
    table = predict(trainhost, run, "wave.csv")
    steps = [f"level+{step}" for step in range(1, 7)]
    assert list(table.columns[2:]) == steps + [f"true {step}" for step in steps]
    assert table.filter(like="true").iloc[-1].isna().all()
    longer = f"--set={FEATURES}.forecast_horizon=7"
    assert "gives 6 numbers" in trainhost("predict", run.folder, "wave.csv", longer, code=2).err
    assert table["row"].iloc[-1] == len(wave) - 24
    assert_allclose(table[steps].iloc[-1], 20 + 5 * np.sin(np.arange(600, 606) / 5), atol=1.5)


def test_anomalies_are_scored_against_the_stored_threshold(trainhost):
    keys, flags = write_flagged_series(trainhost)
    run = trainhost.train(keys)
    table = predict(trainhost, run, "s.csv")
    assert table["is_anomalous"].equals(
        (table["score"] > run.summary["test"]["threshold"]).astype(int)
    )
    flagged = np.sum(evaluate(trainhost, run, "s.csv")["confusion_matrix"], 0)[1]
    assert 0 < table["is_anomalous"].sum() == flagged
    assert table["is_anomalous"][flags[table["row"] + 4]].mean() > 0.5


def test_arrays_series_and_images_of_any_size(trainhost):
    run = trainhost.train(SMALL)
    x = np.random.default_rng(0).normal(size=(5, 2, 32)).astype("float32")
    logits = np.exp(onnx_outputs(run.folder / "model.onnx", x))
    np.savez(trainhost.folder / "x.npz", x=x)
    lines = [":".join(",".join(map(str, channel)) for channel in sample) for sample in x]
    (trainhost.folder / "x.ts").write_text("\n".join(["@classLabel false", "@data", *lines]))
    for name in ("x.npz", "x.ts"):
        table = predict(trainhost, run, name)
        assert table["row"].tolist() == [0, 1, 2, 3, 4]
        assert_allclose(table.iloc[:, 3:], logits / logits.sum(1, keepdims=True), atol=1e-5)
    for shape, message in (
        ((5, 3, 32), "has 3 channels, but the model takes 2"),
        ((5, 2, 30), "takes [2, 32]"),
    ):
        np.savez(trainhost.folder / "x.npz", x=np.zeros(shape))
        assert message in trainhost("predict", run.folder, "x.npz", code=2).err

    for index in range(12):
        folder = trainhost.folder / "pictures" / ["=dark()", "light"][index % 2]
        folder.mkdir(parents=True, exist_ok=True)
        Image.new("L", (8, 8), index + 200 * (index % 2)).save(folder / f"{index}.png")
    keys = {"dataset.input_data_path": "pictures"} | features(feat_ext_transform=["RESIZE"])
    run = trainhost.train(
        keys | training(model_name="mlp", training_epochs=40, early_stopping=False)
    )
    Image.new("RGB", (30, 20), (3, 3, 3)).save(trainhost.folder / "new.png")
    assert predict(trainhost, run, "new.png")["label"].tolist() == ["'=dark()"]


def test_images_lose_their_colour_at_the_same_stage_as_in_training(trainhost):
    pixels = np.random.default_rng(0).integers(0, 256, (12, 13, 11, 3), "uint8")
    for index, image in enumerate(pixels):
        folder = trainhost.folder / "pictures" / "ab"[index % 2]
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / f"{index}.png")
    shutil.copytree(trainhost.folder / "pictures", trainhost.folder / "held")
    keys = {"dataset.input_data_path": "pictures", "testing.test_data": "held"}
    keys |= features(feat_ext_transform=["RESIZE", "GRAYSCALE"], image_height=6, image_width=6)
    run = trainhost.train(keys | training(model_name="mlp"))
    loss = evaluate(trainhost, run, "held")["loss"]
    assert loss == pytest.approx(run.summary["test"]["loss"], rel=1e-6)


def test_predict_replaces_no_file_unasked_and_names_what_is_missing(trainhost):
    run = trainhost.train(write_series(trainhost) | FRAMES)
    assert (
        "exists already"
        in trainhost("predict", run.folder, "data", "--output=data/a/0.csv", code=2).err
    )
    assert "wrote 270 predictions" in trainhost("predict", run.folder, "data", "--output=p.csv").out
    assert "does not exist" in trainhost("predict", run.folder, "nothing.csv", code=2).err
    (trainhost.folder / "short.csv").write_text("1,2\n3,4\n")
    assert (
        "has 2 rows, and a sample needs 64"
        in trainhost("predict", run.folder, "short.csv", code=2).err
    )
    assert "a run folder and data" in trainhost("predict", run.folder, code=2).err
