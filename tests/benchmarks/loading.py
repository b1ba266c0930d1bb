"""Times the loading of CSV files against pandas.read_csv, and at ten times the size.

Run it as: ./dev verify loading
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

ROOT = Path(__file__).resolve().parents[2]
REPEATS = 3
MOST_GROWTH = 13  # for ten times the data
FRAMES = {"data_proc_transforms": ["SimpleWindow"], "frame_size": 128, "stride_size": 0.5}


def write_table(file: Path, rows: int, random: np.random.Generator) -> None:
    """Eight channels of six digits, and a label that changes half way."""
    file.parent.mkdir(parents=True, exist_ok=True)
    table = np.c_[random.normal(size=(rows, 8)), np.arange(rows) * 2 // rows]
    np.savetxt(file, table, "%.6g", ",", header="a,b,c,d,e,f,g,h,label", comments="")


def in_trainhost(data: Path, features: object) -> tuple[float, int]:
    """From the path to the split samples in seconds, and the process's peak in bytes."""
    config = {
        "dataset": {"input_data_path": str(data)},
        "data_processing_feature_extraction": features,
        "model": {"layers": ["flatten", "linear"]},
        "training": {"training_epochs": 0, "num_threads": 1},
    }
    with tempfile.TemporaryDirectory() as name:
        file = Path(name) / "job.yaml"
        file.write_text(json.dumps(config))
        command = [str(ROOT / "build/bin/trainhost"), "--backend", "cpu", str(file)]
        subprocess.run([*command, "--output", f"{name}/run"], check=True, capture_output=True)
        summary = json.loads((Path(name) / "run/summary.json").read_text())
    return summary["data"]["load_seconds"], summary["memory"]["peak_bytes"]


def in_pandas(files: list[Path]) -> float:
    start = time.perf_counter()
    for file in files:
        pd.read_csv(file)
    return time.perf_counter() - start


def measure(layout: str, rows: int) -> tuple[float, int, float]:
    random = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as name:
        data = Path(name) / "table.csv"
        files = [data]
        if layout == "class folders":
            data = Path(name)
            files = [data / f"{i % 2}/{i}.csv" for i in range(rows // 1000)]
        for file in files:
            write_table(file, rows // len(files), random)
        features = {} if layout == "a sample a row" else FRAMES
        seconds, peak = min(in_trainhost(data, features) for _ in range(REPEATS))
        return seconds, peak, min(in_pandas(files) for _ in range(REPEATS))


def main() -> int:
    passed = True
    print(f"{'Layout':<16}{'Rows':>11}{'trainhost':>11}{'pandas':>9}{'Peak':>10}")
    for layout in ("class folders", "one series", "a sample a row"):
        results = []
        for rows in (300_000, 3_000_000):
            seconds, peak, theirs = measure(layout, rows)
            print(
                f"{layout:<16}{rows:>11,}{seconds:>9.3f} s{theirs:>7.3f} s{peak / 2**20:>6.0f} MiB"
            )
            passed &= seconds <= theirs
            results.append((seconds, peak))
        passed &= bool((np.divide(results[1], results[0]) <= MOST_GROWTH).all())
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
