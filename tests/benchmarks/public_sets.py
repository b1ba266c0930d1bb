"""Each public data set, as the shortest configs that name it and a model."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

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


def tables(_: Path) -> Iterator[Case]:
    for name, target in (
        ("titanic", "survived"),
        ("penguins", "species"),
        ("mpg", "mpg"),
        ("houses", "SalePrice"),
    ):
        yield Case(name, "mlp", [data(DATA / f"tables/{name}.csv", label_column=target)])
    adult = data(DATA / "tables/adult-train.csv.xz") | {
        "testing.test_data": str(DATA / "tables/adult-test.csv.xz")
    }
    yield Case("adult", "mlp", [adult])


def forecasts(_: Path) -> Iterator[Case]:
    def ahead(path: Path, look_back: int, horizon: int, **more: Any) -> Keys:
        return data(path) | frames(look_back, forecast_horizon=horizon, **more)

    yield Case("ETTh1", "dlinear", [ahead(DATA / "ETTh1/ETTh1.csv", 336, 96)])
    yield Case("page views", "mlp", [ahead(DATA / "forecasting/peyton_manning.csv", 28, 7)])
    prices = ahead(
        DATA / "forecasting/electricity-short-with-ex-vars.csv",
        168,
        24,
        variables=["y"],
        future_variables=["Exogenous1", "Exogenous2"],
    )
    yield Case("electricity", "mlp", [prices])


def engines(work: Path) -> Iterator[Case]:
    """The file has no target, so the cycles left, at most 125, become its last column."""
    table = np.loadtxt(DATA / "cmapss/train_FD001.txt.xz")
    last = dict(table[:, :2].tolist())
    left = [min(last[unit] - cycle, 125) for unit, cycle in table[:, :2]]
    np.savetxt(work / "cmapss.txt", np.c_[table, left], "%.10g")
    keys = data(work / "cmapss.txt") | task("regression") | frames(32)
    yield Case("cmapss", "mlp", [keys])


def people(_: Path) -> Iterator[Case]:
    keys = data(DATA / "chest-accelerometer.tar.xz", label_column=4, label_map={"0": None})
    yield Case("chest-accelerometer", "CLS_13k_NPU", [keys | frames(128)])


def digits(_: Path) -> Iterator[Case]:
    keys = data(DATA / "spoken-digits.tar.xz", label_pattern=r"^(\d)_", group_pattern=r"_(\w+)_")
    yield Case("spoken-digits", "DSCNN_NPU", [keys | task("audio_classification")])


def skab(_: Path) -> Iterator[Case]:
    keys = task("anomaly_detection") | frames(64, variables=8)
    files = [
        file for part in ("valve1", "valve2", "other") for file in (DATA / "SKAB" / part).iterdir()
    ]
    runs = [data(file, label_column="anomaly", split_rows=[400]) | keys for file in sorted(files)]
    yield Case("SKAB", "AD_4k", runs)


def images(_: Path) -> Iterator[Case]:
    yield Case("Fashion-MNIST", "Lenet5", [data(FASHION)])


def literature(work: Path) -> Iterator[Case]:
    for name in ("ArrowHead", "JapaneseVowels"):
        for model in ("tcn", "lite", "gru"):
            yield Case(name, model, [data(DATA / name)])
    yield Case("spoken-digits", "mlperf_kws", next(digits(work)).runs)
    months = data(DATA / "ETTh1/ETTh1.csv", split_rows=[8640, 2880, 2880])
    yield Case("ETTh1, as published", "patchtst", [months | frames(336, forecast_horizon=96)])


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
        literature,
    )
}
