"""Several labels for one sample: how they are read, scored, predicted and exported."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn import metrics

from tests.end_to_end.exported import CModel, assert_passes, export_c, onnx_outputs
from tests.end_to_end.made_up import MLP, frames
from tests.end_to_end.program import training
from tests.end_to_end.tables import UNTRAINED, dataset, inspect, noise, predict, rows_of, save

MULTILABEL = {"common.task_type": "multilabel_classification"}
LABELS = ["hot", "loud", "wet"]
COLUMNS = MULTILABEL | dataset(label_column=LABELS)


def weather(rows=600, seed=0, doubt=0.0):
    """Each label follows from the inputs alone, but for `doubt`."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, 3)).round(1)  # which repeat, so that some scores tie
    seen = x + doubt * random.normal(size=x.shape)
    flags = np.column_stack([seen[:, 0] > 0, seen[:, 1] > 0.8, seen[:, 0] + seen[:, 2] < -0.3])
    return pd.DataFrame(x, columns=list("abc")), pd.DataFrame(flags.astype(int), columns=LABELS)


def as_tags(flags, write=";".join):
    return [write([label for label in flags if row[label]]) for _, row in flags.iterrows()]


def probabilities(table):
    return table[[f"p({label})" for label in LABELS]].to_numpy()


def test_labels_are_learnt_with_the_defaults_and_predicted_in_columns(trainhost):
    x, flags = weather()
    run = trainhost.train_short(save(trainhost, x.join(flags)) | COLUMNS | MLP)
    assert not run.err
    assert run.summary["data"]["labels"] == LABELS
    assert run.summary["headline"]["score"] > 0.9 > 0.7 > run.summary["headline"]["baseline"]
    found = predict(trainhost, run, "t.csv").fillna("")
    assert list(found) == ["file", "row", "labels", "p(hot)", "p(loud)", "p(wet)", "true labels"]
    assert list(found["true labels"]) == as_tags(flags)
    assert list(found["labels"]) == as_tags(
        pd.DataFrame(probabilities(found) > 0.5, columns=LABELS)
    )
    save(trainhost, x, "new.csv")
    assert_array_equal(probabilities(predict(trainhost, run, "new.csv")), probabilities(found))


@pytest.mark.parametrize("members", [1, 2])
def test_the_scores_are_scikit_learns(trainhost, members):
    x, flags = weather(doubt=0.7)
    x = x.round()
    keys = save(trainhost, x.join(flags)) | COLUMNS | MLP
    run = trainhost.train_short(keys | training(training_epochs=5, ensemble_size=members))
    rows = rows_of(run, "test")
    truth, chances = flags.to_numpy()[rows], probabilities(predict(trainhost, run, "t.csv"))[rows]
    given, everything = chances > 0.5, np.ones_like(truth)
    expected = {
        "loss": metrics.log_loss(truth.ravel(), chances.ravel()),
        "f1": metrics.f1_score(truth, given, average="macro"),
        "micro_f1": metrics.f1_score(truth, given, average="micro"),
        "exact_match": metrics.accuracy_score(truth, given),
        "average_precision": metrics.average_precision_score(truth, chances),
        "auroc": metrics.roc_auc_score(truth, chances),
    }
    scores = run.summary["test"]
    assert {name: scores[name] for name in expected} == pytest.approx(expected, rel=1e-5)
    assert scores["baseline"] == pytest.approx(
        {
            "f1": metrics.f1_score(truth, everything, average="macro"),
            "micro_f1": metrics.f1_score(truth, everything, average="micro"),
            "average_precision": metrics.average_precision_score(truth, everything),
        }
    )
    each = pd.DataFrame(scores["per_class"])
    assert_allclose(
        each[["precision", "recall", "f1", "samples"]].T,
        metrics.precision_recall_fscore_support(truth, given),
    )
    assert_allclose(
        each["average_precision"], metrics.average_precision_score(truth, chances, average=None)
    )
    save(trainhost, x.join(flags).iloc[rows, ::-1], "test.csv")
    again = json.loads(trainhost("evaluate", run.folder, "test.csv", "--json").out)
    assert {name: again[name] for name in expected} == pytest.approx(expected, rel=1e-5)


def test_noise_is_no_better_than_the_baseline(trainhost):
    x, _ = weather()
    run = trainhost.train_short(save(trainhost, x.join(weather(seed=1)[1])) | COLUMNS | MLP)
    assert "no better than giving every label" in run.err


SPELLINGS = {
    "booleans": lambda flags: flags.astype(bool),
    "words": lambda flags: flags.map({0: "no", 1: "Yes"}.get),
    "reals": lambda flags: flags.astype(float),
    "semicolons": lambda flags: {"tags": as_tags(flags)},
    "bars": lambda flags: {"tags": as_tags(flags, " | ".join)},
    "commas": lambda flags: {"tags": as_tags(flags, lambda tags: ", ".join(tags[::-1]))},
    "lists": lambda flags: {"tags": as_tags(flags, list)},
    "tuples": lambda flags: {"tags": as_tags(flags, tuple)},
    "sets": lambda flags: {"tags": as_tags(flags, set)},
    "json": lambda flags: {"tags": as_tags(flags, json.dumps)},
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_each_spelling_gives_the_same_targets(trainhost, spelling):
    x, flags = weather(40)
    written = pd.DataFrame(SPELLINGS[spelling](flags))
    keys = save(trainhost, x.join(written)) | MULTILABEL | dataset(split_factor=[1, 0, 0])
    data = trainhost.samples(keys | (COLUMNS if "hot" in written else {}))
    assert data.labels == LABELS
    assert_array_equal(data.training.targets, flags)


def test_tags_may_be_numbers_or_quoted_and_are_mapped(trainhost):
    def counts(tags, **keys):
        table = {"x": noise(4 * len(tags)), "tags": tags * 4}
        found = inspect(
            trainhost, save(trainhost, table) | MULTILABEL | dataset(split_factor=[1, 0, 0], **keys)
        )
        return [(row["class"], row["training"] // 4) for row in found["classes"]]

    assert counts(["10;2", "2", ""]) == [("2", 2), ("10", 1)]
    assert counts(["1,2", "2", "1,10"]) == [("1", 2), ("2", 2), ("10", 1)]
    assert counts(["['a, b', \"c's\"]", "c's;d", "NA"]) == [("a, b", 1), ("c's", 2), ("d", 1)]
    assert counts(["a;b", "A;c"], label_map={"A": "a", "c": None}) == [("a", 2), ("b", 1)]


def test_a_rare_spelling_is_the_usual_tag_in_a_column_found_by_its_name(trainhost):
    table = {"tags": ["hot;wet", "hot"] * 20 + ["HOT;wet.", "Loud", "loud"], "x": noise(43)}
    data = trainhost.samples(save(trainhost, table) | MULTILABEL | dataset(split_factor=[1, 0, 0]))
    assert data.labels == ["Loud", "hot", "loud", "wet"]
    assert data.training.targets.sum(axis=0).tolist() == [1, 41, 1, 21]


def test_a_frame_has_the_labels_of_its_last_row(trainhost):
    x, flags = weather(200)
    keys = save(trainhost, x.join(flags)) | COLUMNS | frames(8, hop=3)
    data = trainhost.samples(keys)
    assert_allclose(data.training.x[:, :, -1], x[7:120:3], rtol=1e-6)
    assert_array_equal(data.training.targets, flags[7:120:3])
    assert_array_equal(data.test.targets, flags[187::3])


def test_a_tag_that_only_the_test_has_is_left_out_with_a_warning(trainhost):
    x, flags = weather(60)
    save(trainhost, x.assign(tags=["hot;new", "wet"] * 30), "later.csv")
    keys = save(trainhost, x.assign(tags=as_tags(flags))) | {"testing.test_data": "later.csv"}
    run = trainhost.train_short(keys | MULTILABEL | UNTRAINED)
    assert 'leave out 1 label that the training data lacks, such as "new"' in run.err
    assert [row["samples"] for row in run.summary["test"]["per_class"]] == [30, 0, 30]


@pytest.mark.parametrize(
    ("change", "keys", "words"),
    [
        ({"wet": 2}, COLUMNS, 't.csv:2: column 6 ("wet") holds "2", but a column for a label'),
        ({"wet": [1, None] * 20}, COLUMNS, "write 0 where a sample lacks the label"),
        ({}, MULTILABEL, "list every label's column here"),
        ({}, dataset(label_column=LABELS), "common.task_type: multilabel_classification"),
        ({}, COLUMNS | training(loss="cross_entropy"), "is no loss for multilabel_classification"),
        ({}, COLUMNS | training(class_weights="balanced"), "training.class_weights"),
        ({}, COLUMNS | frames(4, target_at="mean"), "labels have no mean"),
    ],
)
def test_mistakes_are_named(trainhost, change, keys, words):
    x, flags = weather(40)
    keys = save(trainhost, x.join(flags).assign(**change)) | keys | UNTRAINED
    assert words in trainhost.train_short(keys, code=2).err


def test_a_plain_classification_of_tags_gets_a_hint(trainhost):
    x, flags = weather(200)
    run = trainhost.train_short(save(trainhost, x.assign(tags=as_tags(flags))) | UNTRAINED)
    assert "if it is several labels, set common.task_type: multilabel_classification" in run.err


@pytest.mark.parametrize("more", [training(ensemble_size=2), training(quantization=1)])
def test_the_exports_give_what_predict_does(trainhost, more):
    x, flags = weather(200)
    keys = save(trainhost, x.join(flags)) | COLUMNS | MLP | training(training_epochs=5)
    run = trainhost.train_short(keys | more)
    expected = probabilities(predict(trainhost, run, "t.csv"))
    logits = onnx_outputs(run.folder / "model.onnx", x).reshape(200, -1, 3)
    assert_allclose(expit(logits).mean(axis=1), expected, atol=1e-4)
    folder = export_c(trainhost, run)
    assert_passes(folder)
    assert_allclose(CModel(folder).answers(x.to_numpy()), expected, atol=1e-4)
