"""Memory and files stay in proportion to the job. `./dev verify growth` has the times."""

import numpy as np
import pytest
from sklearn import metrics

from tests.benchmarks.cost import cost_of
from tests.end_to_end.made_up import MLP, frames, write_columns
from tests.end_to_end.program import BINARY, training
from tests.end_to_end.tables import predict
from tests.end_to_end.test_predict import evaluate


def test_thousands_of_classes_keep_a_small_summary_and_their_scores(trainhost):
    labels = np.repeat(np.arange(2000), 4)
    centres = np.random.default_rng(0).normal(size=(3, 2000))
    keys = write_columns(trainhost, **dict(zip("abc", centres[:, labels], strict=True)), y=labels)
    run = trainhost.train_short(keys | MLP | training(training_epochs=3))
    assert (run.folder / "summary.json").stat().st_size < 1_000_000
    assert (
        sum(count for *_, count in run.summary["test"]["confusions"])
        == run.summary["test"]["samples"]
    )
    assert "Commonest mistakes" in (run.folder / "report.html").read_text()
    write_columns(trainhost, "one.csv", **dict(zip("abc", centres, strict=True)), y=np.arange(2000))
    scores, table = evaluate(trainhost, run, "one.csv"), predict(trainhost, run, "one.csv")
    assert scores["f1"] == pytest.approx(
        metrics.f1_score(range(2000), table["label"], average="macro")
    )
    shares = table.filter(like="p(").values
    assert scores["auroc"] == pytest.approx(
        (shares < shares.diagonal()).sum() / 2000 / 1999, abs=0.005
    )


def test_a_wide_tables_columns_are_found_by_name_in_any_order(trainhost):
    """At this width, a search of all the names for each of them would outlast the test's limit."""
    x = np.random.default_rng(0).integers(0, 9, size=(120_000, 6))
    columns = {f"gene_expression_{i}": column for i, column in enumerate(x)}
    keys = write_columns(trainhost, **columns, y=np.arange(6) % 2) | {"model.layers": ["linear"]}
    run = trainhost.train(keys | training(training_epochs=1, batch_size=2))
    write_columns(trainhost, "turned.csv", **{k.upper(): columns[k] for k in reversed(columns)})
    straight, turned = (
        predict(trainhost, run, name).iloc[:, 1:] for name in ("t.csv", "turned.csv")
    )
    assert turned.equals(straight.drop(columns="true label"))


def test_predict_holds_no_more_for_ten_times_the_answers(trainhost):
    wave = np.sin(np.arange(60_000) / 7)
    keys = write_columns(trainhost, y=wave[:3000]) | MLP | {"common.task_type": "forecasting"}
    run = trainhost.train(keys | frames(100, forecast_horizon=100) | training(training_epochs=0))
    peaks = []
    for rows in (6000, 60_000):
        write_columns(trainhost, "long.csv", y=wave[:rows])
        command = [BINARY, "predict", run.folder, "long.csv"]
        peaks.append(cost_of(command, trainhost.folder, trainhost.environment)[1])
    assert peaks[1] < peaks[0] + 40
    table = predict(trainhost, run, "t.csv")
    assert table["row"].tolist() == list(range(2901))
