"""A config that names its data and a model learns, and says so when it has not."""

import json
import re

import numpy as np
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from sklearn import metrics
from sklearn.dummy import DummyClassifier

from tests.end_to_end.made_up import (
    MLP,
    frames,
    tone,
    write_columns,
    write_prices,
    write_recordings,
)
from tests.end_to_end.program import FEATURES, ROOT, SMALL, features, training
from tests.oracle.torch_model import build

CLS = training(model_name="CLS_13k_NPU")
SHAPE = {"channels": 3, "level": [0, 0, 9.8], "size": 0.1, "noise": 0.1}
TONES = {"low": tone(0.2, **SHAPE), "high": tone(0.4, **SHAPE)}


def test_the_readmes_first_config_trains_on_native_and_repeats_from_its_folder(trainhost):
    config = re.search(r"```yaml\n(.*?)```", (ROOT / "README.md").read_text(), re.S)[1]
    (trainhost.folder / "fan.yaml").write_text(config)
    write_recordings(trainhost, {"low": tone(0.2, 64), "high": tone(0.4, 64)}, name="fan")
    run = trainhost("fan.yaml", "--output=run", output=trainhost.folder / "run")
    assert len(re.findall(r"^ +\w+:", config, re.M)) == 2
    assert (run.summary["compile_backend"], run.summary["test"]["accuracy"]) == ("native", 1)
    assert run.summary["steps"] >= 1000
    assert re.search(r"^chosen .*optimizer adamw.*^train +[\d,]+ updates", run.out, re.M | re.S)
    assert len(run.out.splitlines()) < 70
    again = trainhost.train({}, config=run.folder / "config.yaml")
    assert again.summary["chosen"] == {}
    assert again.weights_file.read_bytes() == run.weights_file.read_bytes()


@pytest.mark.parametrize("dialect", [{}, {"common.target_device": "F28P55"}])
def test_twenty_epochs_tell_two_clean_tones_apart_on_every_seed(trainhost, dialect):
    keys = write_recordings(trainhost, TONES) | frames(128, stride_size=0.25, variables=3) | CLS
    keys |= training(optimizer="adam", training_epochs=20, quantization=0) | dialect
    for seed in range(4):
        summary = trainhost.train_short(keys | training(seed=seed)).summary
        assert (summary["test"]["accuracy"], summary["status"]) == (1, "completed")
        assert summary["best_epoch"] == 20


@pytest.mark.parametrize(("backend", "ema"), [("native", 0), ("eager", 0), ("aot_eager", 0.5)])
def test_saved_batch_statistics_are_those_of_the_saved_weights(trainhost, backend, ema):
    layers = ["batch_norm", {"op": "conv1d", "out_channels": 4, "kernel_size": 3}, "batch_norm"]
    layers += ["relu", "flatten", "linear"]
    keys = write_recordings(trainhost, TONES) | frames(32, stride_size=1) | {"model.layers": layers}
    keys |= training(compile_backend=backend, ema_decay=ema, learning_rate=0.05, batch_size=192)
    x = torch.from_numpy(trainhost.samples(keys).training.x)
    stopped = trainhost.interrupt(keys | training(early_stopping=False), 4)
    for file in (stopped.weights_file, stopped.checkpoint_file):
        saved = load_file(file)
        model = build(layers, [3, 32], 2)
        model.load_state_dict(saved, strict=False)
        for index in (0, 2):
            given = model[:index].train()(x).transpose(0, 1).flatten(1)
            for name, value in (("mean", given.mean(1)), ("var", given.var(1))):
                torch.testing.assert_close(
                    saved[f"{index}.running_{name}"], value, rtol=1e-3, atol=1e-4
                )


def test_statistics_are_pooled_over_uneven_batches(trainhost):
    keys = write_prices(trainhost, 101) | {"common.task_type": "regression"}
    keys |= {"model.layers": ["batch_norm", "linear"]} | training(batch_size=7, training_epochs=1)
    x, saved = trainhost.samples(keys).training.x, load_file(trainhost.train(keys).weights_file)
    np.testing.assert_allclose(saved["0.running_mean"], x.mean(0), rtol=1e-4)
    np.testing.assert_allclose(saved["0.running_var"], x.var(0, ddof=1), rtol=1e-3)


def test_a_column_of_prices_is_a_regression_that_learns(trainhost):
    run = trainhost.train_short(write_prices(trainhost) | MLP)
    assert (run.summary["task"], run.summary["headline"]["verdict"]) == ("regression", None)
    assert run.summary["test"]["rmse"] < 3000
    assert 'the target "price"' in run.out


def test_prices_with_a_currency_sign_do_not_become_classes(trainhost):
    keys = {"dataset.input_data_path": "t.csv"} | MLP | training(training_epochs=1)
    table = trainhost.folder / "t.csv"
    table.write_text("area,price\n" + "".join(f"{i},${100 * (i % 500)}\n" for i in range(600)))
    assert '500 different texts, such as "$0"' in trainhost.train_short(keys, code=2).err
    table.write_text("area,town\n" + "".join(f"{i},town {i % 30}\n" for i in range(600)))
    assert len(trainhost.train_short(keys).summary["data"]["labels"]) == 30


def test_whole_numbers_that_could_be_classes_or_quantities_are_asked_about(trainhost):
    ages = np.round(np.random.default_rng(0).normal(40, 8, 300))
    keys = MLP | training(training_epochs=1)
    level = np.arange(300) % 30
    for columns in ({"x": level / 2, "age": ages}, {"x": level / 2, "level": level}):
        keys |= write_columns(trainhost, **columns)
        assert "could be classes or quantities" in trainhost.train_short(keys, code=2).err
    keys |= write_columns(trainhost, x=ages, digit=np.arange(300) % 30)
    assert trainhost.train_short(keys).summary["task"] == "classification"


@pytest.mark.parametrize(
    "values",
    [np.arange(126), np.arange(18, 66), np.arange(100, 900, 10)],
    ids=["cycles left", "ages", "round prices"],
)
def test_whole_numbers_that_repeat_are_quantities_if_the_rows_follow_them(trainhost, values):
    random = np.random.default_rng(0)
    y = random.choice(values, 3000)
    x = y / y.std() + random.normal(size=3000)
    keys = write_columns(trainhost, x=x, noise=random.normal(0, 1e4, 3000), y=y)
    run = trainhost.train_short(keys | MLP | training(training_epochs=1))
    assert run.summary["task"] == "regression"


@pytest.mark.parametrize("classes", [21, 60, 200])
@pytest.mark.parametrize("first", [0, 101])
def test_many_numbered_classes_stay_classes(trainhost, classes, first):
    """The first is common and unlike the rest, as a normal state is beside faults."""
    random = np.random.default_rng(classes)
    y = random.permutation(np.r_[np.arange(10 * classes) % classes, np.zeros(1000, int)])
    x = random.normal(size=(3, classes))[:, y] + 20 * (y > 0) + random.normal(0, 0.1, (3, len(y)))
    keys = write_columns(trainhost, a=x[0], b=x[1], c=x[2], y=first + y)
    run = trainhost.train_short(keys | MLP | training(training_epochs=1))
    assert len(run.summary["data"]["labels"]) == classes


def test_few_samples_beside_a_test_split_are_all_trained_on(trainhost):
    write_recordings(trainhost, TONES, name="data/train")
    write_recordings(trainhost, TONES, files=1, name="data/test")
    run = trainhost.train_short(
        {"dataset.input_data_path": "data"} | MLP | training(training_epochs=1)
    )
    assert (run.summary["data"]["training_samples"], run.summary["validation"]) == (20, None)


def test_a_perturbed_run_does_not_depend_on_workers_or_on_a_pause(trainhost):
    keys = SMALL | training(perturbation=1, batch_size=50)
    alone = trainhost.train(keys).weights_file.read_bytes()
    assert alone != trainhost.train(keys | training(perturbation=0)).weights_file.read_bytes()
    paused = trainhost.interrupt(keys | training(num_workers=2, validate_every_steps=0), 5)
    assert trainhost.resume(paused).weights_file.read_bytes() == alone


@pytest.mark.parametrize(
    ("task", "hops"),
    [("forecasting", [1, 1]), ("regression", [1, 1]), ("anomaly_detection", [24, 25])],
)
def test_the_hop_changes_smoothly_with_the_frame_and_is_printed(trainhost, task, hops):
    keys = write_columns(trainhost, x=np.arange(1700) % 9, y=np.sin(np.arange(1700) / 7)) | MLP
    keys |= {"common.task_type": task} | training(training_epochs=0)
    for size, hop in zip((99, 100), hops, strict=True):
        assert (
            f"{size} rows, with a hop of {hop}\n" in trainhost.train_short(keys | frames(size)).out
        )


def test_a_model_of_noise_is_called_no_better_than_the_commonest_class(trainhost):
    random = np.random.default_rng(0)
    keys = write_columns(trainhost, x=random.normal(size=2000), y=random.random(2000) < 0.7) | MLP
    run, data = trainhost.train(keys), trainhost.samples(keys)
    guess = DummyClassifier().fit(data.training.x, data.training.labels).predict(data.test.x)
    assert run.summary["test"]["baseline"] == {
        "label": "1",
        "accuracy": pytest.approx(metrics.accuracy_score(data.test.labels, guess)),
        "f1": pytest.approx(metrics.f1_score(data.test.labels, guess, average="macro")),
    }
    words = 'no better than always answering "1"'
    assert words in run.err
    assert words in run.summary["headline"]["verdict"]
    assert "no better than always answering" in (run.folder / "report.html").read_text()
    assert words in trainhost("evaluate", run.folder, "t.csv").err


def test_a_regressions_baseline_is_the_training_mean(trainhost):
    y = np.random.default_rng(0).normal(size=300) + np.arange(300) / 100
    keys = (
        write_columns(trainhost, x=np.arange(300) % 7, y=y) | MLP | {"dataset.split_order": "given"}
    )
    run = trainhost.train_short(keys | training(training_epochs=3))
    expected = np.sqrt(np.mean((y[270:] - y[:180].mean()) ** 2))
    assert run.summary["test"]["baseline"]["rmse"] == pytest.approx(expected, 1e-5)
    assert "no better than always answering the mean" in run.err
    write_columns(trainhost, "last.csv", x=np.zeros(30), y=y[270:])
    scores = json.loads(trainhost("evaluate", run.folder, "last.csv", "--json").out)
    assert scores["baseline"]["rmse"] == pytest.approx(expected, 1e-5)


@pytest.mark.parametrize("value", ["9.9e+37", "-4e+12"])
def test_an_overload_is_named_in_training_and_in_predict(trainhost, value):
    keys = write_recordings(trainhost, {"a": tone(0.3), "b": tone(0.9)}) | frames(64) | CLS
    run = trainhost.train_short(keys | training(training_epochs=1))
    file = trainhost.folder / "data/a/0.csv"
    lines = file.read_text().splitlines()
    file.write_text("\n".join([*lines[:5], value, *lines[6:]]))
    refused = trainhost.train_short(keys, code=2)
    assert not refused.folder.exists()
    predicted = trainhost("predict", run.folder, file, code=2)
    assert predicted.out == ""
    for error in (refused.err, predicted.err):
        assert f"0.csv: data row 6 of column 1 is {value}" in error


def test_large_values_that_are_all_alike_are_no_overload(trainhost):
    x = np.random.default_rng(0).normal(size=400)
    keys = write_columns(trainhost, atoms=6e23 * (5 + x), y=x > 0) | MLP
    assert trainhost.train_short(keys).summary["test"]["accuracy"] > 0.9
    unscaled = trainhost.train_short(
        keys | {"dataset.normalize": "none", "model.layers": None} | training(optimizer="sgd"),
        code=5,
    )
    assert re.search(r"the inputs reach [\d.]+e\+24, so set dataset.normalize", unscaled.err)


def test_statistics_that_overflow_are_never_saved(trainhost):
    x = np.random.default_rng(0).normal(size=200)
    keys = write_columns(trainhost, x=1e22 * x, y=x > 0) | {
        "model.layers": ["batch_norm", "linear"]
    }
    run = trainhost.train(keys, code=5)
    assert "NaN or infinite" in run.err
    assert not [*run.folder.glob("[bl]*.safetensors"), *run.folder.glob("*.onnx")]


def test_stored_weights_that_are_not_finite_are_no_model(trainhost):
    run = trainhost.train(SMALL)
    with safe_open(run.weights_file, "pt") as file:
        metadata = {k: v for k, v in file.metadata().items() if k != "trainhost.checksum"}
    weights = {name: values.clone() for name, values in load_file(run.weights_file).items()}
    weights["0.running_var"][0] = torch.inf
    save_file(weights, run.weights_file, metadata)
    np.savez(trainhost.folder / "x.npz", x=np.ones((1, 2, 32)))
    for words in (["predict", run.folder, "x.npz"], ["export", run.folder, "--format=onnx"]):
        assert "0.running_var is NaN or infinite" in trainhost(*words, code=2).err


def test_a_copy_of_a_training_file_is_not_tested_on(trainhost):
    keys = write_recordings(trainhost, TONES) | MLP | training(training_epochs=1)
    (trainhost.folder / "data/low/9.csv").write_bytes(
        (trainhost.folder / "data/low/0.csv").read_bytes()
    )
    assert trainhost.train_short(keys).summary["test"]["samples"] == 1


def test_modelzoos_dialect_keeps_its_recipe(trainhost):
    keys = (
        write_recordings(trainhost, TONES) | frames(100) | CLS | {"common.target_device": "F28P55"}
    )
    config = trainhost.train_short(keys | training(quantization=0)).config
    expected = {"optimizer": "sgd", "learning_rate": 0.002, "batch_size": 64, "training_epochs": 10}
    assert expected.items() <= config["training"].items()
    assert (config["dataset"]["normalize"], config[FEATURES]["stride_size"]) == ("none", 0.01)
    assert config["training"]["batch_statistics"] == "measured"


def test_weights_that_start_a_run_keep_their_preprocessing(trainhost):
    keys = write_recordings(trainhost, TONES) | frames(128) | CLS
    first = trainhost.train_short(
        keys | {"dataset.normalize": "none"} | features(stride_size=1) | training(training_epochs=5)
    )
    second = trainhost.train_short(keys | training(init_from=str(first.folder), training_epochs=0))
    assert second.summary["test"] == first.summary["test"]
