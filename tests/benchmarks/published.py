"""Trains configs/published on the public data, and checks docs/performance.md's scores.

Run it as: ./dev verify published
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
DATA = Path(os.environ.get("TRAINHOST_DATA", ROOT.parent / "shared/data"))
FASHION = Path(os.environ.get("TRAINHOST_FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))

# A line of scores, and whether they are good enough.
Result = tuple[str, bool]


def scores(config: str, data: Path, *assignments: str) -> Any:
    if not data.exists():
        sys.exit(f"{data} is missing; docs/performance.md says where the data goes")
    with tempfile.TemporaryDirectory() as folder:
        words = [f"dataset.input_data_path={data}", "training.num_threads=1", *assignments]
        command = [
            str(ROOT / "build/bin/trainhost"),
            str(ROOT / f"configs/published/{config}.yaml"),
        ]
        command += ["--backend", "cpu", "--output", folder, *(f"--set={word}" for word in words)]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            sys.exit(done.stderr)
        summary = json.loads((Path(folder) / "summary.json").read_text())
    if summary["compile_backend"] != "native":
        sys.exit(f"{config} ran in {summary['compile_backend']}, and not in native")
    return summary["test"]


def accuracy(config: str, data: Path, least: float, *assignments: str) -> Result:
    found = scores(config, data, *assignments)["accuracy"]
    return f"accuracy {found:.2%} (at least {least:.1%})", found >= least


def fcn(name: str, batch: int, least: float, *assignments: str) -> Result:
    return accuracy("fcn", DATA / name, least, f"training.batch_size={batch}", *assignments)


def etth1() -> Result:
    test = scores("etth1_dlinear", DATA / "ETTh1/ETTh1.csv")
    model, baseline = (
        (own["mse_normalized"], own["mae_normalized"]) for own in (test, test["baseline"])
    )
    return (
        f"MSE {model[0]:.4f} (at most 0.385), MAE {model[1]:.4f}; "
        f"the last value's {baseline[0]:.4f} and {baseline[1]:.4f} (1.2944 and 0.7132)",
        model[0] <= 0.385 and np.allclose(baseline, (1.2944, 0.7132), rtol=0, atol=1e-4),
    )


def concrete() -> Result:
    folder = DATA / "uci-concrete"
    tests = [
        scores(
            "concrete_ensemble",
            folder / "data.txt",
            *(
                f"dataset.{part}_indices={folder}/index_{part}_{i}.txt"
                for part in ("train", "test")
            ),
        )
        for i in range(20)
    ]
    rmse, nll, covered = (
        float(np.mean([test[key] for test in tests])) for key in ("rmse", "nll", "coverage")
    )
    return (
        f"RMSE {rmse:.2f} (at most 6.0), NLL {nll:.2f} (at most 3.1), coverage {covered:.1%}",
        rmse <= 6 and nll <= 3.1,
    )


def skab_rows(file: Path) -> np.ndarray:
    """For each test row: whether it is anomalous, is flagged, and may be flagged."""
    anomalous = np.loadtxt(file, delimiter=";", skiprows=401, usecols=9) > 0
    flagged, decided = np.zeros((2, len(anomalous)), bool)
    for first, end in scores("skab", file)["alarms"]:
        flagged[first:end] = True
    decided[59:-118] = True  # its notebook calls the rows before and after these normal
    return np.array([anomalous, flagged, decided])


def detection(anomalous: np.ndarray, flagged: np.ndarray) -> tuple[float, float]:
    """F1, and the share of false alarms."""
    f1 = 2 * np.sum(anomalous & flagged) / (anomalous.sum() + flagged.sum())
    return float(f1), float(flagged[~anomalous].mean())


def skab() -> Result:
    parts = [DATA / "SKAB" / part for part in ("valve1", "valve2", "other")]
    files = [file for part in parts for file in part.glob("*.csv")]
    if len(files) != 34:
        sys.exit(f"{DATA / 'SKAB'} has {len(files)} of the 34 labelled files")
    anomalous, flagged, decided = np.concatenate([skab_rows(file) for file in files], axis=1)
    (f1, rate), whole = detection(anomalous, flagged & decided), detection(anomalous, flagged)
    return (
        f"F1 {f1:.3f} (at least 0.74), false alarms {rate:.1%} (under 30%); "
        f"with every row decided, {whole[0]:.3f} and {whole[1]:.1%}",
        f1 >= 0.74 and rate < 0.3,
    )


CASES: dict[str, Callable[[], Result]] = {
    "ETTh1": etth1,
    "concrete": concrete,
    "Fashion-MNIST": partial(accuracy, "fashion_mnist", FASHION, 0.895),
    "SKAB": skab,
    "JapaneseVowels": partial(fcn, "JapaneseVowels", 16, 0.98, "dataset.normalize=none"),
    "ArrowHead": partial(fcn, "ArrowHead", 3, 0.81),
    "GunPoint": partial(fcn, "GunPoint", 5, 0.98),
}


def check(name: str) -> bool:
    start = time.monotonic()
    line, passed = CASES[name]()
    seconds = time.monotonic() - start
    print(f"{name:<16}{line}, in {seconds:.0f} s{'' if passed else '  MISSED'}", flush=True)
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", choices=CASES, help="(default: all)")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    arguments = parser.parse_args()
    with ThreadPoolExecutor(arguments.jobs) as pool:
        results = list(pool.map(check, arguments.cases or CASES))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
