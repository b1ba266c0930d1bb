"""report.html, as markup. `./dev verify watching` opens it in a browser."""

import json
from html.parser import HTMLParser

import numpy as np
import pytest

from tests.end_to_end.program import SMALL, features, logging, training
from tests.end_to_end.test_tasks import write_flagged_series, write_table

LABELS = ["<script>", '"><img src=x onerror=alert(1)>', "a&amp;b", "\u00fc</table>"]


class Page(HTMLParser):
    def __init__(self, file):
        super().__init__()
        self.tags, self.texts, self.rows, self.open = [], [], [], []
        self.feed(file.read_text())
        assert self.open == []

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))
        if tag != "meta":
            self.open.append(tag)
        if tag == "tr":
            self.rows.append([])

    def handle_endtag(self, tag):
        assert self.open.pop() == tag

    def handle_data(self, data):
        self.texts.append(data)
        if "tr" in self.open:
            self.rows[-1].append(data)

    def paths(self, style):
        return [a["d"] for tag, a in self.tags if tag == "path" and style in a["class"].split()]

    def reloads(self):
        return any(attrs.get("http-equiv") == "refresh" for _, attrs in self.tags)


def train_on_hostile_names(trainhost, keys=(), *more):
    draws = np.random.default_rng(0)
    y = np.arange(200) % 4
    x = draws.normal(size=(200, 6)) + np.eye(6)[y] * 2
    np.savez(trainhost.folder / "<b>.npz", x=x, y=np.array(LABELS)[y])
    own = {"dataset.input_data_path": "<b>.npz"} | training(model_name="mlp", learning_rate=0.01)
    return trainhost.train(own | training(early_stopping=False) | dict(keys), *more)


def test_the_report_stands_alone_and_names_stay_text(trainhost):
    run = train_on_hostile_names(trainhost, {}, "--profile")
    page = Page(run.folder / "report.html")
    assert not {tag for tag, _ in page.tags} & {"script", "img", "link", "a", "iframe"}
    assert not [name for _, attrs in page.tags for name in attrs if name in ("src", "href")]
    assert not page.reloads()
    summary = run.summary
    for label, counts in zip(
        summary["data"]["labels"], summary["test"]["confusion_matrix"], strict=True
    ):
        assert [label, *map(str, counts)] in [row[:-1] for row in page.rows]
    assert sorted(summary["data"]["labels"]) == sorted(LABELS)
    scores = [f"{100 * summary[split]['accuracy']:.2f}%" for split in ("validation", "test")]
    assert ["accuracy", *scores] in page.rows
    titles = {"Loss", "Validation accuracy", "Learning rate", "Samples a second"}
    assert titles | {"Predicted memory", "Time by phase"} <= set(page.texts)
    assert (run.folder / "config.yaml").read_text() in page.texts

    # The first curve is the training loss, up to the axes' scales.
    points = np.array([point.split() for point in page.paths("line")[0][1:].split("L")], float)
    losses = [record["train_loss"] for record in run.metrics]
    assert np.corrcoef(points[:, 1], losses)[0, 1] < -0.9999

    written = (run.folder / "report.html").read_text()
    (run.folder / "report.html").unlink()
    trainhost("report", run.folder)
    assert (run.folder / "report.html").read_text() == written


def write_wave(trainhost):
    time = np.arange(600)
    wave = 20 + 5 * np.sin(time / 5) + np.random.default_rng(0).normal(size=600) / 2
    np.savetxt(trainhost.folder / "wave.csv", wave, "%.4f", header="level", comments="")
    keys = {"common.task_type": "forecasting", "dataset.input_data_path": "wave.csv"}
    keys |= {"dataset.normalize": "zscore", "dataset.split_type": "within_files"}
    keys |= features(data_proc_transforms=["SimpleWindow"], frame_size=24, stride_size=0.05)
    keys |= features(forecast_horizon=6, target_variables=["level"])
    return keys | training(model_name="mlp", loss="quantile", learning_rate=0.01), wave


def test_predictions_are_plotted_in_the_targets_units_with_their_intervals(trainhost):
    run = trainhost.train(write_table(trainhost) | training(loss="gaussian_nll"))
    panels = json.loads((run.folder / "plot.json").read_text())["panels"]
    errors = [np.subtract(panel["predicted"], panel["actual"]) for panel in panels]
    assert np.square(errors).mean() == pytest.approx(run.summary["test"]["mse"])
    widths = [np.subtract(panel["high"], panel["low"]) for panel in panels]
    assert np.mean(widths) == pytest.approx(run.summary["test"]["interval_width"])
    page = Page(run.folder / "report.html")
    assert "Predicted against true: v, test split" in page.texts
    assert [path.count("M") for path in page.paths("spans")] == [30, 30]


def test_forecasts_follow_their_history(trainhost):
    keys, wave = write_wave(trainhost)
    run = trainhost.train(keys | {"testing.enable": False})
    panels = json.loads((run.folder / "plot.json").read_text())["panels"]
    windows = np.lib.stride_tricks.sliding_window_view(wave, 30)
    for panel in panels:
        assert np.abs(windows - (panel["history"] + panel["actual"])).max(1).min() < 1e-3
    page = Page(run.folder / "report.html")
    assert len(page.paths("band")) == page.texts.count("Forecast of level, validation split") == 6


def test_anomaly_scores_are_plotted_against_the_threshold(trainhost):
    run = trainhost.train(write_flagged_series(trainhost)[0])
    plot = json.loads((run.folder / "plot.json").read_text())
    flagged = [sum(s > plot["threshold"] for _, s in plot[k]) for k in ("normal", "anomalous")]
    assert flagged == [row[1] for row in run.summary["test"]["confusion_matrix"]]
    assert "threshold" in Page(run.folder / "report.html").texts


def test_the_report_is_refreshed_during_the_run_and_stays_small(trainhost):
    keys = SMALL | training(model_name="mlp", training_epochs=10**8, early_stopping=False)
    report, copy = trainhost.folder / "run1/report.html", trainhost.folder / "during.html"
    command = f"cp {report} {copy} 2> /dev/null && echo stop; true"
    keys |= training(stop_command=command, validate_every_epochs=500) | logging(log_every_steps=1)
    run = trainhost.train(keys)
    assert Page(copy).reloads()
    assert not Page(report).reloads()
    assert len(run.metrics) > 2000
    assert max(path.count("L") for path in Page(report).paths("line")) <= 600


def test_a_failed_run_has_a_report_that_says_why(trainhost):
    run = trainhost.train(
        SMALL | training(learning_rate=1e30, optimizer="sgd", model_name="mlp"), code=5
    )
    assert run.summary["error"] in Page(run.folder / "report.html").texts


def test_runs_are_compared_side_by_side(trainhost):
    first = train_on_hostile_names(trainhost)
    second = train_on_hostile_names(trainhost, training(learning_rate=0.001))
    unfinished = trainhost.interrupt(SMALL, 8, number="KILL")
    out = trainhost("report", first.folder, second.folder, unfinished.folder).out
    page = Page(trainhost.folder / "comparison.html")
    a, b = (run.summary["test"]["calibration_error"] for run in (first, second))
    row = ["test calibration_error", f"{a:.4f}", f"{b:.4f} ({b - a:+.4f})"]
    assert row in page.rows
    assert all(cell in out for cell in row)
    assert ["status", "completed", "completed", "unfinished"] in page.rows
    assert ["training.learning_rate", "0.01", "0.001"] in [row[:3] for row in page.rows]
    assert "training.seed" not in page.texts
    assert "script" not in {tag for tag, _ in page.tags}


def test_report_refuses_what_is_no_run_and_replaces_no_other_file(trainhost):
    run = trainhost.train(SMALL)
    assert "holds no run" in trainhost("report", ".", code=2).err
    (trainhost.folder / "mine.html").write_text("mine")
    assert "would be replaced" in trainhost("report", run.folder, "--output=mine.html", code=2).err
    with (run.folder / "metrics.jsonl").open("a") as file:
        file.write("oops\n")
    assert "metrics.jsonl:4: is no record" in trainhost("report", run.folder).err
    (run.folder / "summary.json").write_text("{")
    assert "summary.json: is damaged" in trainhost("report", run.folder, code=2).err
