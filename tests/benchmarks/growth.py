"""Time and memory at ten times the classes, the columns and the predicted rows.

Run it as: ./dev verify growth
"""

import json
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from tests.benchmarks.cost import cost_of
from tests.benchmarks.published import ROOT

# Ten times the job may cost this many times the time or the memory.
MOST_GROWTH = 13

# CPU seconds and peak megabytes, by the command.
Costs = dict[str, tuple[float, float]]


def cost(folder: Path, *words: str) -> tuple[float, float]:
    return cost_of([ROOT / "build/bin/trainhost", *words, "--backend=cpu"], folder)


def train(folder: Path, **sections: object) -> tuple[float, float]:
    config = {"dataset": {"input_data_path": "t.csv"}} | sections
    config["training"] = {
        "model_name": "mlp",
        "training_epochs": 2,
        "batch_size": 64,
        "num_threads": 1,
    }
    (folder / "c.yaml").write_text(json.dumps(config))
    return cost(folder, "c.yaml", "--output=run")


def use(folder: Path) -> Costs:
    return {command: cost(folder, command, "run", "t.csv") for command in ("evaluate", "predict")}


def classes(folder: Path, count: int) -> Costs:
    """With the same samples, since a model's arithmetic is their product."""
    labels = np.arange(25_000) % count
    table = np.c_[np.random.default_rng(0).normal(size=(count, 8))[labels], labels]
    np.savetxt(folder / "t.csv", table, "%.5g", ",")
    return {"train": train(folder)} | use(folder)


def columns(folder: Path, count: int) -> Costs:
    table = np.c_[np.random.default_rng(0).normal(size=(40, count)), np.arange(40) % 2]
    header = ",".join([*(f"gene_expression_{i}" for i in range(count)), "y"])
    np.savetxt(folder / "t.csv", table, "%.3g", ",", header=header, comments="")
    return {"train": train(folder)} | use(folder)


def predicted_rows(folder: Path, count: int) -> Costs:
    wave = np.sin(np.arange(count) / 7)
    np.savetxt(folder / "t.csv", wave[:3000], "%.4f")
    np.savetxt(folder / "long.csv", wave, "%.4f")
    frames = {"data_proc_transforms": ["SimpleWindow"], "frame_size": 96, "forecast_horizon": 96}
    train(folder, data_processing_feature_extraction=frames)
    return {"predict": cost(folder, "predict", "run", "long.csv")}


CASES: dict[str, tuple[Callable[[Path, int], Costs], int]] = {
    "classes": (classes, 500),
    "columns": (columns, 10_000),
    "predicted rows": (predicted_rows, 50_000),
}


def main() -> int:
    print("| Of | From, to | Command | CPU seconds | Peak MB |\n|---|---|---|---|---|")
    missed = False
    for name, (measure, usual) in CASES.items():
        with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
            small, large = measure(Path(first), usual), measure(Path(second), 10 * usual)
        for command, (seconds, peak) in small.items():
            more_seconds, higher_peak = large[command]
            is_steep = max(more_seconds / seconds, higher_peak / peak) > MOST_GROWTH
            missed |= is_steep
            print(
                f"| {name} | {usual:,}, {10 * usual:,} | {command} "
                f"| {seconds:.1f}, {more_seconds:.1f} "
                f"| {peak:.0f}, {higher_peak:.0f} |{' MISSED' if is_steep else ''}",
                flush=True,
            )
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
