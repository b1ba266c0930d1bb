"""Several labels for one sample, and a label for each step, from arrays and DataFrames."""

import numpy as np
import pytest
import trainhost
from numpy.testing import assert_array_equal
from sklearn.metrics import f1_score

from tests.end_to_end.test_several_labels import LABELS, as_tags, weather
from tests.end_to_end.test_step_labels import STATES, recording

pytestmark = pytest.mark.filterwarnings("ignore::trainhost.TrainhostWarning")

MULTILABEL = {"common": {"task_type": "multilabel"}, "training": {"training_epochs": 20}}
STEPS = {"common": {"task_type": "sequence_labeling"}, "training": {"training_epochs": 10}}
FRAMES = {
    "data_processing_feature_extraction": {
        "data_proc_transforms": ["SimpleWindow"],
        "frame_size": 32,
    }
}


@pytest.mark.parametrize("has_names", [False, True])
@pytest.mark.parametrize("form", ["flags", "booleans", "lists", "sets"])
def test_labels_as_an_indicator_or_as_collections(form, has_names):
    x, flags = weather()
    y = {"flags": flags, "booleans": flags > 0}.get(form)
    if y is None:
        y = as_tags(flags, list if form == "lists" else set)
    elif not has_names:
        y = y.to_numpy()
    x = x if has_names else x.to_numpy()
    run = trainhost.train(MULTILABEL, x, y, verbose=False)
    assert list(run.classes) == ([0, 1, 2] if isinstance(y, np.ndarray) else LABELS)
    score = f1_score(flags, run.predict(x), average="macro")
    assert score > 0.9
    assert run.evaluate(x, y)["f1"] == pytest.approx(score)
    assert run.evaluate(x, flags.to_numpy())["f1"] == pytest.approx(score)


def test_the_classifier_takes_an_indicator():
    x, flags = weather()
    model = trainhost.Classifier(epochs=20).fit(x, flags)
    assert model.predict_proba(x).shape == (600, 3)
    assert model.score(x, flags) > 0.85


@pytest.mark.parametrize("are_texts", [False, True])
def test_samples_with_a_label_for_each_step(are_texts):
    table = recording(3200)
    x = table[["u", "v"]].to_numpy().reshape(100, 32, 2).transpose(0, 2, 1)
    y = table["state"].to_numpy().reshape(100, 32)
    y = y.tolist() if are_texts else np.searchsorted(STATES, y)
    run = trainhost.train(STEPS, x, y, verbose=False)
    assert run.summary["model"] == "tcn_steps"
    assert run.predict_proba(x).shape == (100, 32, 3)
    assert run.evaluate(x, y)["accuracy"] == pytest.approx((run.predict(x) == y).mean())
    assert (run.predict(x) == y).mean() > 0.8


@pytest.mark.parametrize("has_names", [False, True])
def test_a_recording_gets_a_label_for_each_row(has_names):
    table = recording(1003)
    x = table[["u", "v"]] if has_names else table[["u", "v"]].to_numpy()
    run = trainhost.train(STEPS | FRAMES, x, table["state"], verbose=False)
    assert (run.predict(x) == table["state"]).mean() > 0.8
    assert_array_equal(run.predict_columns(x)["row"], np.arange(1003))


def test_rows_without_an_answer_are_not_passed_over_in_silence():
    table = recording(1003).assign(time=np.arange(1003))
    run = trainhost.train(STEPS | FRAMES, table, "state", verbose=False)
    with pytest.raises(trainhost.InputError, match="993 of its 1003 rows have an answer"):
        run.predict(table.assign(time=np.arange(1003) + 99 * (np.arange(1003) > 9)))


def test_a_plain_classification_names_both_tasks():
    with pytest.raises(trainhost.InputError, match=r"multilabel_classification.*sequence_labeling"):
        trainhost.train(None, np.zeros((9, 2, 5)), np.zeros((9, 5)), verbose=False)
