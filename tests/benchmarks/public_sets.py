"""Each public data set, as the shortest configs that name it and a model.

A set that trainhost cannot read as it comes is first written again in a form that it can.
"""

import shutil
import tarfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tests.benchmarks.published import DATA, FASHION

Keys = dict[str, Any]
FEATURES = "data_processing_feature_extraction"


@dataclass
class Case:
    name: str
    model: str
    runs: list[Keys]  # whose scores are averaged


def data(path: Path, **more: Any) -> Keys:
    return {"dataset.input_data_path": str(path)} | {f"dataset.{k}": v for k, v in more.items()}


def frames(size: int, **more: Any) -> Keys:
    own = {"data_proc_transforms": ["SimpleWindow"], "frame_size": size} | more
    return {f"{FEATURES}.{key}": value for key, value in own.items()}


def task(name: str) -> Keys:
    return {"common.task_type": name}


def ucr(_: Path) -> Iterator[Case]:
    for file in sorted((DATA / "ucr").glob("*.tar.xz")):
        yield Case(f"ucr/{file.name.partition('.')[0]}", "CLS_13k_NPU", [data(file)])


def series(_: Path) -> Iterator[Case]:
    for name in ("GunPoint", "ArrowHead", "JapaneseVowels", "BasicMotions", "ceiling-fan"):
        yield Case(name, "CLS_13k_NPU", [data(DATA / name)])


def regressions(_: Path) -> Iterator[Case]:
    for name in ("uci-concrete", "uci-energy"):
        folder = DATA / name
        splits = [
            {f"{part}_indices": str(folder / f"index_{part}_{i}.txt") for part in ("train", "test")}
            for i in range(20)
        ]
        yield Case(name, "mlp", [data(folder / "data.txt", **split) for split in splits])


def encoded(table: Any, target: str) -> Any:
    """One column for each category, a column's median in its empty cells, and the target last."""
    inputs = pd.get_dummies(table.drop(columns=target), dtype=int)
    return pd.concat([inputs.fillna(inputs.median()), table[target]], axis=1)


def tables(work: Path) -> Iterator[Case]:
    for name, target, idle in (
        ("titanic", "survived", ["name", "ticket", "cabin"]),
        ("penguins", "species", []),
        ("mpg", "mpg", ["name"]),
        ("houses", "SalePrice", ["Id"]),
    ):
        table = pd.read_csv(DATA / f"tables/{name}.csv").drop(columns=idle)
        encoded(table, target).to_csv(work / f"{name}.csv", index=False)
        yield Case(name, "mlp", [data(work / f"{name}.csv")])
    parts = {
        part: pd.read_csv(DATA / f"tables/adult-{part}.csv.xz", header=None, skipinitialspace=True)
        for part in ("train", "test")
    }
    whole = pd.concat(parts).add_prefix("c")
    whole = encoded(whole.assign(c14=whole["c14"].str.rstrip(".")), "c14")
    (work / "adult").mkdir()
    for part in parts:
        whole.loc[part].to_csv(work / f"adult/{part}.csv", index=False)
    yield Case("adult", "mlp", [data(work / "adult")])


def forecasts(work: Path) -> Iterator[Case]:
    def ahead(path: Path, look_back: int, horizon: int) -> Keys:
        return data(path) | task("forecasting") | frames(look_back, forecast_horizon=horizon)

    yield Case("ETTh1", "dlinear", [ahead(DATA / "ETTh1/ETTh1.csv", 336, 96)])
    yield Case("page views", "mlp", [ahead(DATA / "forecasting/peyton_manning.csv", 28, 7)])
    markets = pd.read_csv(DATA / "forecasting/electricity-short-with-ex-vars.csv")
    runs = []
    for name, rows in markets.groupby("unique_id"):
        rows[["y"]].to_csv(work / f"{name}.csv", index=False)
        runs.append(ahead(work / f"{name}.csv", 168, 24))
    yield Case("electricity", "dlinear", runs)


def engines(work: Path) -> Iterator[Case]:
    table = np.loadtxt(DATA / "cmapss/train_FD001.txt.xz")
    (work / "cmapss").mkdir()
    for unit in np.unique(table[:, 0]):
        rows = table[table[:, 0] == unit]
        left = np.minimum(rows[-1, 1] - rows[:, 1], 125)
        np.savetxt(work / f"cmapss/{unit:03.0f}.csv", np.c_[rows[:, 5:], left], "%g", ",")
    yield Case("cmapss", "REGR_4k", [data(work / "cmapss") | task("regression") | frames(32)])


def people(work: Path) -> Iterator[Case]:
    with tarfile.open(DATA / "chest-accelerometer.tar.xz") as archive:
        archive.extractall(work, filter="data")
    for file in (work / "chest-accelerometer").glob("*.csv"):
        table = np.loadtxt(file, delimiter=",")
        for label in range(1, 8):
            (work / f"chest/{label}").mkdir(parents=True, exist_ok=True)
            np.save(work / f"chest/{label}/{file.stem:0>2}.npy", table[table[:, 4] == label, 1:4])
    yield Case("chest-accelerometer", "CLS_13k_NPU", [data(work / "chest") | frames(128)])


def digits(work: Path) -> Iterator[Case]:
    with tarfile.open(DATA / "spoken-digits.tar.xz") as archive:
        archive.extractall(work, filter="data")
    for file in (work / "spoken-digits").glob("*.wav"):
        (work / "digits" / file.name[0]).mkdir(parents=True, exist_ok=True)
        shutil.move(file, work / "digits" / file.name[0])
    yield Case("spoken-digits", "DSCNN_NPU", [data(work / "digits") | task("audio_classification")])


def skab(_: Path) -> Iterator[Case]:
    keys = task("anomaly_detection") | frames(64, variables=8)
    files = [
        file for part in ("valve1", "valve2", "other") for file in (DATA / "SKAB" / part).iterdir()
    ]
    runs = [data(file, label_column="anomaly", split_rows=[400]) | keys for file in sorted(files)]
    yield Case("SKAB", "AD_4k", runs)


def images(_: Path) -> Iterator[Case]:
    yield Case("Fashion-MNIST", "Lenet5", [data(FASHION)])


GROUPS: dict[str, Callable[[Path], Iterator[Case]]] = {
    group.__name__: group
    for group in (
        ucr,
        series,
        regressions,
        tables,
        forecasts,
        engines,
        people,
        digits,
        skab,
        images,
    )
}
