"""Classifier and Regressor, as scikit-learn uses them."""

import pickle

import numpy as np
import pandas as pd
import pytest
import trainhost
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

pytestmark = pytest.mark.filterwarnings("ignore::trainhost.TrainhostWarning")


@parametrize_with_checks([trainhost.Classifier(), trainhost.Regressor()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_a_grid_search_over_a_pipeline_in_other_processes():
    x, y = load_iris(return_X_y=True)
    pipeline = make_pipeline(StandardScaler(), trainhost.Classifier())
    search = GridSearchCV(pipeline, {"classifier__epochs": [0, 100]}, cv=3, n_jobs=2).fit(x, y)
    assert search.best_params_ == {"classifier__epochs": 100}
    assert search.best_score_ > 0.9


def test_series_with_channels_first_whatever_their_shape():
    random = np.random.default_rng(0)
    y = random.choice(["slow", "fast"], 120)
    x = np.sin(
        np.where(y == "slow", 0.3, 1.2)[:, None, None] * np.arange(24)
        + random.normal(size=(120, 30, 1))
    )
    model = trainhost.Classifier("CLS_1k_NPU", epochs=30).fit(x[:80], y[:80])
    assert model.run_.summary["data"]["sample_shape"] == [30, 24]
    assert model.score(x[80:], y[80:]) > 0.9
    pitch = trainhost.Regressor("mlp").fit(x[:80], x[:80, 0, 0])
    assert pitch.predict(x[80:]).shape == (40,)


def test_a_dataframe_keeps_its_categories_and_its_order_and_a_pickle_needs_no_folder():
    random = np.random.default_rng(1)
    table = pd.DataFrame(
        {
            "when": pd.date_range("2024-01-01", periods=300)[random.permutation(300)],
            "colour": pd.Categorical(random.choice(["red", "blue"], 300)),
            "size": pd.array(random.normal(size=300), dtype="Float64"),
        }
    )
    y = 10 * (table["colour"] == "red") + table["size"].astype(float)
    table.loc[::50, "size"] = pd.NA
    model = trainhost.Regressor().fit(table, y)
    assert model.score(table, y) > 0.95
    expected, folder, pickled = model.predict(table), model.run_.folder, pickle.dumps(model)
    del model
    assert not folder.exists()
    np.testing.assert_array_equal(pickle.loads(pickled).predict(table), expected)


def test_every_row_is_trained_on_and_labels_come_back_as_given():
    x, y = load_iris(return_X_y=True)
    labels = np.array([f"class {k}." if k % 2 else f"Class {k}" for k in range(12)])[
        y * 4 + np.arange(150) % 4
    ]
    model = trainhost.Classifier().fit(x, labels)
    assert model.run_.summary["data"]["training_samples"] == 150
    assert list(model.classes_) == sorted(set(labels))
    species = {label: int(label.strip(".").split()[1]) // 4 for label in labels}
    assert np.mean([species[each] for each in model.predict(x)] == y) > 0.9
