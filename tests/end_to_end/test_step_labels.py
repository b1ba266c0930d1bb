"""A label for each time step: how they are read, scored, predicted and exported."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn import metrics

from tests.end_to_end.exported import CModel, assert_passes, export_c, onnx_outputs
from tests.end_to_end.made_up import MLP, frames
from tests.end_to_end.program import SPLITS, features, training
from tests.end_to_end.tables import dataset, inspect, predict, save

STEPS = {"common.task_type": "sequence_labeling"}
STATES = np.array(["fast", "rest", "slow"])
CHANCES = [f"p({state})" for state in STATES]
TINY = {
    "model.layers": [
        {"op": "conv1d", "out_channels": 8, "kernel_size": 5, "padding": "same"},
        "relu",
        {"op": "conv1d", "kernel_size": 3, "padding": "same"},
    ]
} | training(training_epochs=4)


def recording(rows=1003, seed=0):
    """Only the rows around one tell its state."""
    random = np.random.default_rng(seed)
    state = np.repeat(random.integers(0, 3, rows), random.integers(15, 40, rows))[:rows]
    wave = np.sin(np.cumsum(np.array([2.0, 0, 0.7])[state])) * (state != 1)
    x = np.column_stack([wave, np.abs(wave)]) + 0.05 * random.normal(size=(rows, 2))
    return pd.DataFrame(x.round(4), columns=["u", "v"]).assign(state=STATES[state])


def test_states_are_learnt_and_each_row_is_predicted_once(trainhost):
    keys = save(trainhost, recording(3000)) | STEPS | frames(64)
    run = trainhost.train_short(keys | training(model_name="tcn_steps", training_epochs=15))
    assert run.summary["headline"]["score"] > 0.9 > 0.6 > run.summary["headline"]["baseline"]
    assert "The class at each step, test split" in (run.folder / "report.html").read_text()
    later = recording(500, seed=1)
    save(trainhost, later, "later.csv")
    found = predict(trainhost, run, "later.csv")
    assert list(found) == ["file", "row", "label", *CHANCES, "true label"]
    assert_array_equal(found["row"], np.arange(500))
    assert_array_equal(found["true label"], later["state"])
    assert (found["label"] == later["state"]).mean() > 0.9


@pytest.mark.parametrize("members", [1, 2])
def test_the_scores_are_scikit_learns_over_the_rows(trainhost, members):
    later = recording(333, seed=1)
    save(trainhost, later, "later.csv")
    keys = save(trainhost, recording()) | STEPS | frames(32) | {"testing.test_data": "later.csv"}
    run = trainhost.train_short(keys | TINY | training(ensemble_size=members))
    found = predict(trainhost, run, "later.csv")
    truth, given = later["state"], found["label"]
    expected = {
        "loss": metrics.log_loss(truth, found[CHANCES].astype("float32")),
        "accuracy": metrics.accuracy_score(truth, given),
        "f1": metrics.f1_score(truth, given, average="macro"),
        "auroc": metrics.roc_auc_score(truth, found[CHANCES], multi_class="ovr"),
    }
    evaluated = json.loads(trainhost("evaluate", run.folder, "later.csv", "--json").out)
    commonest = recording()["state"][:664].mode()[0]  # the rows of the training frames
    for scores in (run.summary["test"], evaluated):
        assert {name: scores[name] for name in expected} == pytest.approx(expected, rel=1e-5)
        assert scores["confusion_matrix"] == metrics.confusion_matrix(truth, given).tolist()
        assert (scores["samples"], scores["labelled"]["steps"]) == (11, 333)
        assert scores["baseline"]["accuracy"] == pytest.approx((truth == commonest).mean())


@pytest.mark.parametrize("is_learnable", [True, False])
def test_a_few_frames_are_enough_for_a_verdict(trainhost, is_learnable):
    table = recording(2400)
    table["state"] = (table if is_learnable else recording(2400, seed=1))["state"] == "rest"
    keys = save(trainhost, table) | STEPS | frames(48) | TINY | training(training_epochs=30)
    run = trainhost.train_short(keys)
    assert run.summary["test"]["samples"] == 5
    assert ("no better than always answering" not in run.err) == is_learnable


@pytest.mark.parametrize("step", [1, 3])
def test_labels_stay_with_their_rows_and_no_row_is_in_two_splits(trainhost, step):
    table = recording().assign(u=np.arange(1003))
    keys = save(trainhost, table) | STEPS | frames(20, hop=3, variables=["u", "v"])
    if step > 1:
        keys |= features(
            data_proc_transforms=["Downsample", "SimpleWindow"],
            sampling_rate=step,
            new_sr=1,
            resampling="plain",
        )
    data = trainhost.samples(keys)
    rows = [getattr(data, split).x[:, 0].astype(int) for split in SPLITS]
    for split, own in zip(SPLITS, rows, strict=True):
        assert_array_equal(
            STATES[getattr(data, split).targets.astype(int)], table["state"].to_numpy()[own]
        )
    assert rows[0].max() < rows[1].min()
    assert rows[1].max() + step == rows[2].min()
    assert rows[2].max() == 1002


def test_rows_out_of_order_with_a_gap_keep_their_places(trainhost):
    table = recording(400).assign(time=np.arange(400) + 50 * (np.arange(400) > 170))
    run = trainhost.train_short(
        save(trainhost, table[["time", "u", "v", "state"]]) | STEPS | frames(32) | TINY
    )
    ordered = predict(trainhost, run, "t.csv")
    shuffled = table.sample(frac=1, random_state=0).reset_index(drop=True)
    save(trainhost, shuffled, "shuffled.csv")
    found = predict(trainhost, run, "shuffled.csv")
    assert_array_equal(found["time"], table["time"])
    assert_array_equal(shuffled["time"][found["row"]], table["time"])
    assert_array_equal(found["true label"], table["state"])
    assert_array_equal(found[CHANCES], ordered[CHANCES])


def test_downsampled_steps_name_the_rows_that_they_stand_for(trainhost):
    table = recording()
    slower = features(
        data_proc_transforms=["Downsample", "SimpleWindow"], sampling_rate=5, new_sr=2
    )
    run = trainhost.train_short(save(trainhost, table) | STEPS | frames(16) | slower | TINY)
    found = predict(trainhost, run, "t.csv")
    assert len(found) == 402
    assert np.abs(found["row"] - 2.5 * np.arange(402)).max() <= 0.5
    assert_array_equal(found["true label"], table["state"][found["row"]])
    scores = json.loads(trainhost("evaluate", run.folder, "t.csv", "--json").out)
    assert scores["accuracy"] == pytest.approx(
        (found["label"] == found["true label"]).mean(), abs=0.02
    )


def test_arrays_may_leave_steps_without_a_label(trainhost):
    table = recording(1200)
    x = table[["u", "v"]].to_numpy().reshape(40, 30, 2)
    y = np.searchsorted(STATES, table["state"]).reshape(40, 30) * 5
    y[:, 26:] = -100
    np.savez(trainhost.folder / "a.npz", x=x, y=y)
    run = trainhost.train_short(dataset(input_data_path="a.npz") | STEPS | TINY)
    assert run.summary["data"]["labels"] == ["0", "5", "10"]
    found = predict(trainhost, run, "a.npz")
    assert_array_equal(found[["row", "step"]], list(np.ndindex(40, 30)))
    scores = json.loads(trainhost("evaluate", run.folder, "a.npz", "--json").out)
    assert scores["labelled"]["steps"] == 40 * 26
    assert scores["accuracy"] == pytest.approx((found["label"] == y.ravel()).sum() / (40 * 26))


def test_files_go_whole_to_a_split_and_inspect_counts_their_steps(trainhost):
    tables = [recording(100, seed) for seed in range(10)]
    for index, table in enumerate(tables):
        save(trainhost, table, f"data/{index}.csv")
    found = inspect(trainhost, dataset(input_data_path="data") | STEPS)
    assert (found["sample_shape"], found["split_by"]) == ([2, 100], "file")
    counts = pd.concat(tables[6:9])["state"].value_counts()
    assert {row["class"]: row["validation"] for row in found["classes"]} == counts.to_dict()


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        (STEPS | TINY, "one recording must be cut into frames"),
        (STEPS | frames(32) | MLP, "3 classes at each of 32 steps need [3, 32]; choose tcn_steps"),
        (
            STEPS | frames(32, feat_ext_transform=["FFT_FE"]) | TINY,
            "part the rows from their labels",
        ),
        (STEPS | frames(32) | TINY | training(perturbation=1), "part the rows from their labels"),
        (
            STEPS | frames(32) | TINY | training(augment_config={"Reverse": {}}),
            "Reverse would part",
        ),
        (STEPS | frames(32) | TINY | training(augment_config={"Shift": {}}), "Shift would part"),
        (STEPS | TINY | dataset(unequal_lengths="resample"), "cut the series into frames"),
        (frames(200) | MLP, "set common.task_type: sequence_labeling"),
    ],
)
def test_mistakes_are_named(trainhost, keys, words):
    assert words in trainhost.train_short(save(trainhost, recording()) | keys, code=2).err


@pytest.mark.parametrize("more", [training(ensemble_size=2), training(quantization=1)])
def test_the_exports_give_what_predict_does(trainhost, more):
    table = recording(640)
    run = trainhost.train_short(save(trainhost, table) | STEPS | frames(32) | TINY | more)
    expected = predict(trainhost, run, "t.csv")[CHANCES].to_numpy().reshape(20, 32, 3)
    x = table[["u", "v"]].to_numpy().reshape(20, 32, 2).transpose(0, 2, 1)
    logits = onnx_outputs(run.folder / "model.onnx", x).reshape(20, -1, 3, 32)
    assert_allclose(softmax(logits, axis=2).mean(axis=1).transpose(0, 2, 1), expected, atol=1e-4)
    folder = export_c(trainhost, run)
    assert_passes(folder)
    assert_allclose(CModel(folder).answers(x).reshape(20, 32, 3), expected, atol=1e-4)
