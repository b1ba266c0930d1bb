"""Cross-validation, class weights, and what a run says of each class and its worst samples."""

import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import precision_recall_fscore_support
from sklearn.model_selection import TimeSeriesSplit

from tests.end_to_end.made_up import MLP, frames
from tests.end_to_end.program import training
from tests.end_to_end.tables import UNTRAINED, noise, predict, rows_of, save, splits

BRIEF = MLP | training(training_epochs=3)


def cross_validate(trainhost, keys, folds=4):
    trainhost.train_short(keys, "--folds", str(folds), "--output=cv", command="cv")
    runs = [SimpleNamespace(folder=trainhost.folder / f"cv/fold-{i + 1}") for i in range(folds)]
    return json.loads((trainhost.folder / "cv/cv.json").read_text()), runs


def test_stratified_folds_test_each_row_once_and_give_the_spread(trainhost):
    labels = np.repeat([0, 1], [80, 20])
    keys = save(trainhost, {"x": labels + noise(100), "label": labels}) | BRIEF
    found, runs = cross_validate(trainhost, keys)
    tested = [rows_of(run, "test") for run in runs]
    assert sorted(np.concatenate(tested)) == list(range(100))
    assert [labels[rows].sum() for rows in tested] == [5] * 4
    scores = [json.loads((r.folder / "summary.json").read_text())["test"]["loss"] for r in runs]
    assert found["split_by"] == "stratified"
    expected = {"mean": np.mean, "std": lambda x: np.std(x, ddof=1), "min": min, "max": max}
    assert found["scores"]["loss"] == pytest.approx({k: f(scores) for k, f in expected.items()})
    assert "4 folds, stratified" in (trainhost.folder / "cv/report.html").read_text()
    again = trainhost.train_short(keys, "--folds=4", "--output=cv", command="cv", code=2)
    assert "--overwrite" in again.err
    trainhost.train_short(keys, "--folds=4", "--output=cv", "--resume", command="cv")
    assert json.loads((trainhost.folder / "cv/cv.json").read_text()) == found


def test_folds_keep_groups_whole(trainhost):
    table = {"subject": np.arange(96) % 8, "x": noise(96), "y": noise(96, 1)}
    found, runs = cross_validate(trainhost, save(trainhost, table) | UNTRAINED)
    assert found["split_by"] == "group"
    assert all(splits(run).groupby("group")["split"].nunique().max() == 1 for run in runs)
    assert sorted(np.concatenate([rows_of(run, "test") for run in runs])) == list(range(96))


@pytest.mark.parametrize("keys", [{}, frames(4, forecast_horizon=2)])
def test_folds_in_time_are_a_rolling_backtest(trainhost, keys):
    table = {"date": pd.date_range("2024-01-01", periods=203), "x": noise(203), "y": noise(203, 1)}
    found, runs = cross_validate(trainhost, save(trainhost, table) | UNTRAINED | keys)
    assert found["split_by"] == "time"
    for run, (before, test) in zip(runs, TimeSeriesSplit(4).split(range(203)), strict=True):
        spans = splits(run).groupby("split").agg({"first_row": "min", "last_row": "max"})
        assert spans.loc["test"].tolist() == [test[0], test[-1]]
        assert [spans["first_row"]["training"], spans["last_row"]["validation"]] == [0, before[-1]]


def test_each_classes_scores_and_the_worst_samples(trainhost):
    labels = np.arange(600) % 3
    keys = save(trainhost, {"x": labels + noise(600), "label": np.array([*"ab<"])[labels]})
    run = trainhost.train_short(keys | BRIEF)
    found = predict(trainhost, run, "t.csv").iloc[rows_of(run, "test")]
    expected = precision_recall_fscore_support(found["true label"], found["label"])
    own = pd.DataFrame(run.summary["test"]["per_class"])
    assert_allclose(own[["precision", "recall", "f1", "samples"]].T, expected)
    wrong = found[found["label"] != found["true label"]]
    chance = wrong.apply(lambda row: row[f"p({row['true label']})"], axis=1)
    worst = run.summary["test"]["worst"]
    assert [sample["row"] for sample in worst] == chance.nsmallest(10).index.tolist()
    assert worst[0]["file"].endswith("t.csv")
    page = (run.folder / "report.html").read_text()
    assert all(text in page for text in ("Worst samples", "precision", "How the data was read"))


def test_the_worst_values_are_named(trainhost):
    y = noise(100)
    y[97] = 50
    keys = save(trainhost, {"x": noise(100, 1), "y": y}) | {"dataset.split_order": "given"}
    worst = trainhost.train_short(keys | BRIEF).summary["test"]["worst"][0]
    assert (worst["row"], worst["target"], worst["true"]) == (97, "y", pytest.approx(50))


def test_class_weights_shift_the_probabilities_as_a_weighted_loss_does(trainhost):
    """With nothing to tell the classes apart, a class's probability is its share of the weight."""
    keys = save(trainhost, {"x": 1, "label": ["a"] * 950 + ["b"] * 50}) | MLP
    keys |= {"dataset.split_factor": [1]}
    for weights, ratio in (("none", 1), ("balanced", 19), ("auto", 19**0.5), ({"b": 3}, 3)):
        run = trainhost.train_short(keys | training(class_weights=weights))
        expected = 50 * ratio / (50 * ratio + 950)
        assert predict(trainhost, run, "t.csv")["p(b)"][0] == pytest.approx(expected, abs=0.02)
    refused = trainhost.train_short(keys | training(class_weights={"c": 2}), code=2)
    assert 'has no class "c"' in refused.err
