"""trainhost.auto, and the estimators' time."""

import json
import signal

import numpy as np
import pytest
import trainhost
from sklearn.base import clone
from sklearn.datasets import load_diabetes, load_iris


def test_auto_takes_a_data_frame_and_a_budget():
    table = load_iris(as_frame=True).frame
    keys = {"common.target_compiler": "none"}
    run = trainhost.auto(
        x=table,
        y="target",
        flash="16KiB",
        time=120,
        candidates=3,
        overrides=keys,
        output="run",
        verbose=False,
    )
    assert run.summary["target"]["flash_bytes"] == 16384
    assert np.mean(run.predict(table.drop(columns="target")) == table.target) > 0.9


def test_the_estimators_take_a_time():
    x, y = load_iris(return_X_y=True)
    model = clone(trainhost.Classifier(time=1)).fit(x[::2], np.array(["a", "b", "c"])[y[::2]])
    assert model.score(x[1::2], np.array(["a", "b", "c"])[y[1::2]]) > 0.75
    assert model.run_.summary["model"] == "ensemble"
    assert model.run_.summary["data"]["training_samples"] == 75
    x, y = load_diabetes(return_X_y=True)
    assert trainhost.Regressor(time=1).fit(x[::2], y[::2]).score(x[1::2], y[1::2]) > 0.35
    with pytest.raises(trainhost.InputError, match="auto chooses the model"):
        trainhost.Regressor("mlp", time=1).fit(x, y)
    with pytest.raises(trainhost.InputError, match="give a number of seconds"):
        trainhost.Regressor(time="1s").fit(x, y)


def test_ctrl_c_keeps_the_best_so_far(tmp_path, monkeypatch):
    def interrupt_once_scored(self, text, is_warning):
        if " accuracy " in text and not seen:
            seen.append(text)
            signal.raise_signal(signal.SIGINT)

    seen = []
    monkeypatch.setattr("trainhost._reporting.Reporter.message", interrupt_once_scored)
    x, y = load_iris(return_X_y=True)
    with pytest.raises(KeyboardInterrupt):
        trainhost.auto(x=x, y=y, time=600, output="run")
    assert json.loads((tmp_path / "run/search.json").read_text())["status"] == "interrupted"
    assert np.mean(trainhost.load("run").predict(x) == y) > 0.7
