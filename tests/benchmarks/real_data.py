"""Compares the defaults with scikit-learn on the public tables and series, on each run's own split.

Run it as: ./dev verify data
"""

import argparse
import io
import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from tests.benchmarks import public_sets
from tests.benchmarks.defaults import write_config
from tests.benchmarks.public_sets import FEATURES, Case
from tests.benchmarks.published import DATA, ROOT

PENALTIES = np.logspace(-2, 5, 15)
SEEDS = (1, 2, 3)


class Runs:
    """A case, trained with each seed. The split does not depend on that."""

    def __init__(self, case: Case, work: Path, settings: list[str]) -> None:
        self.keys = case.runs[0]
        self.summaries = []
        config = write_config(case.model, self.keys, work)
        for seed in SEEDS:
            run = work / f"{case.name}-{seed}"
            words = [f"--set={setting}" for setting in (f"training.seed={seed}", *settings)]
            words += ["--backend=cpu", "--output", str(run)]
            subprocess.run(
                [ROOT / "build/bin/trainhost", config, *words], capture_output=True, check=True
            )
            self.summaries.append(json.loads((run / "summary.json").read_text()))
        self.splits = pd.read_csv(io.StringIO((run / "splits.csv").read_text()))

    def score(self, metric: str) -> float:
        return float(statistics.mean(summary["test"][metric] for summary in self.summaries))

    def rows(self, split: str) -> list[Any]:
        """The rows of each of the split's stretches."""
        own = self.splits[self.splits["split"] == split]
        return [np.arange(a, b + 1) for a, b in zip(own.first_row, own.last_row, strict=True)]


def report(name: str, metric: str, own: float, peer: str, theirs: float) -> float:
    """Prints a row, and returns our error as a share of the peer's."""
    form = ".1%" if metric == "accuracy" else ",.0f" if theirs > 1000 else ".3g"
    print(f"| {name} | {metric} | {own:{form}} | {peer} | {theirs:{form}} |", flush=True)
    return error_share(metric, own, theirs)


def read_table(path: str, has_header: bool) -> Any:
    table = pd.read_csv(path, header=0 if has_header else None, skipinitialspace=True)
    return table.rename(columns=str)


def linear_model(is_regression: bool) -> Any:
    return make_pipeline(
        make_column_transformer(
            (
                make_pipeline(SimpleImputer(add_indicator=True), StandardScaler()),
                make_column_selector(dtype_include="number"),
            ),
            remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
        ),
        RidgeCV(PENALTIES) if is_regression else LogisticRegression(max_iter=2000),
    )


def score_of(predicted: Any, actual: Any, is_regression: bool) -> float:
    """The RMSE or the accuracy."""
    if is_regression:
        return float(np.sqrt(np.mean((predicted - actual) ** 2)))
    return float(np.mean(predicted == actual))


def error_share(metric: str, own: float, theirs: float) -> float:
    return (1 - own + 1e-3) / (1 - theirs + 1e-3) if metric == "accuracy" else own / theirs


def linear_score(runs: Runs, is_regression: bool) -> float:
    target = runs.keys.get("dataset.label_column", "14")
    table = read_table(runs.keys["dataset.input_data_path"], target != "14")
    training = table.iloc[np.concatenate(runs.rows("training"))]
    if "testing.test_data" in runs.keys:
        test = read_table(runs.keys["testing.test_data"], False)
        test[target] = test[target].str.rstrip(".")
    else:
        test = table.iloc[np.concatenate(runs.rows("test"))]
    idle = [name for name in (target, "name", "ticket", "cabin", "Id") if name in table]
    model = linear_model(is_regression).fit(training.drop(columns=idle), training[target])
    return score_of(model.predict(test.drop(columns=idle)), test[target], is_regression)


def tables(work: Path, settings: list[str]) -> list[str]:
    shares = []
    for case in public_sets.tables(work):
        runs = Runs(case, work, settings)
        metric = runs.summaries[0]["headline"]["metric"]
        theirs = linear_score(runs, metric == "rmse")
        shares.append(report(case.name, metric, runs.score(metric), "linear", theirs))
    mean = statistics.geometric_mean(shares)
    print(f"| tables, geometric mean | error | {mean:.3f} | linear | 1 |")
    return [] if mean < 1 else ["the tables do not beat a linear model on average"]


def electricity(work: Path, settings: list[str]) -> list[str]:
    case = next(case for case in public_sets.forecasts(work) if case.name == "electricity")
    runs = Runs(case, work, settings)
    table = pd.read_csv(runs.keys["dataset.input_data_path"])
    prices = table["y"].to_numpy()
    known = table[runs.keys[f"{FEATURES}.future_variables"]].to_numpy()
    back, ahead = (runs.keys[f"{FEATURES}.{key}"] for key in ("frame_size", "forecast_horizon"))

    def samples(split: str, has_future: bool) -> tuple[Any, Any]:
        origins = [
            origin
            for rows in runs.rows(split)
            for origin in rows[back if split == "training" else 0 : len(rows) - ahead + 1]
        ]
        x = [
            np.r_[prices[o - back : o], known[o : o + ahead * has_future].ravel()] for o in origins
        ]
        return np.array(x), np.array([prices[o : o + ahead] for o in origins])

    errors = []
    for has_future in (False, True):
        model = make_pipeline(StandardScaler(), RidgeCV(PENALTIES))
        x, y = samples("test", has_future)
        assert len(x) == runs.summaries[0]["test"]["samples"]
        errors.append(np.abs(model.fit(*samples("training", has_future)).predict(x) - y).mean())
    share = report(case.name, "mae", runs.score("mae"), "ridge", float(min(errors)))
    return [] if share < 1 else ["the electricity prices do not beat ridge"]


def engines(work: Path, settings: list[str]) -> list[str]:
    case = next(public_sets.engines(work))
    runs = Runs(case, work, settings)
    table = np.loadtxt(runs.keys["dataset.input_data_path"])
    size = runs.keys[f"{FEATURES}.frame_size"]

    def samples(split: str) -> tuple[Any, Any]:
        """Each sensor's last value, mean and slope over a frame."""
        frames = np.array(
            [
                table[rows[start : start + size]]
                for rows in runs.rows(split)
                for start in range(0, len(rows) - size + 1)
            ]
        )
        sensors = frames[:, :, 2:-1]
        slopes = np.einsum("ftc,t->fc", sensors, np.arange(size) - (size - 1) / 2)
        return np.c_[sensors[:, -1], sensors.mean(1), slopes], frames[:, -1, -1]

    x, y = samples("test")
    assert len(x) == runs.summaries[0]["test"]["samples"]
    trees = HistGradientBoostingRegressor(random_state=0).fit(*samples("training"))
    theirs = float(np.sqrt(np.mean((trees.predict(x) - y) ** 2)))
    share = report(case.name, "rmse", runs.score("rmse"), "boosted trees", theirs)
    return [] if share <= 1.1 else ["C-MAPSS is not within 10% of boosted trees"]


PARTS: dict[str, Callable[[Path, list[str]], list[str]]] = {
    part.__name__: part for part in (tables, electricity, engines)
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=PARTS, help="(default: all)")
    parser.add_argument("--set", action="append", default=[], help="a key for every run")
    arguments = parser.parse_args()
    if not DATA.exists():
        sys.exit(f"{DATA} is missing; docs/performance.md says where the data goes")
    print("| Data | Metric | trainhost | Peer | Its score |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        misses = [
            miss
            for part in arguments.parts or PARTS
            for miss in PARTS[part](Path(name), arguments.set)
        ]
    for miss in misses:
        print("MISSED:", miss)
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
