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
PART = 100_000  # rows of the mixed table, whose cells repeat after these
MIXED = "50 mixed columns"
MOST_GROWTH = 13  # for ten times the data
FRAMES = {"data_proc_transforms": ["SimpleWindow"], "frame_size": 128, "stride_size": 0.5}


def write_table(file: Path, rows: int, random: np.random.Generator) -> None:
    """Eight channels of six digits, and a label that changes half way."""
    file.parent.mkdir(parents=True, exist_ok=True)
    table = np.c_[random.normal(size=(rows, 8)), np.arange(rows) * 2 // rows]
    np.savetxt(file, table, "%.6g", ",", header="a,b,c,d,e,f,g,h,label", comments="")


def write_mixed(file: Path, rows: int, random: np.random.Generator) -> None:
    """Fifty columns: an identifier, a time, 28 of fractions of which 4 have holes, 10 of whole
    numbers, 7 of categories, 2 of booleans, and a label."""
    words = np.array([f"kind {i}" for i in range(12)])
    for first in range(0, rows, PART):
        times = pd.date_range("2020-01-01", periods=PART, freq="s") + pd.Timedelta(seconds=first)
        table = pd.DataFrame({"id": first + np.arange(PART), "timestamp": times})
        if first == 0:
            fractions = random.normal(size=(28, PART)).round(4)
            fractions[:4][random.random((4, PART)) < 0.05] = np.nan
            rest = pd.DataFrame(
                {f"x{i}": own for i, own in enumerate(fractions)}
                | {f"n{i}": random.integers(0, 1000, PART) for i in range(10)}
                | {f"c{i}": random.choice(words, PART) for i in range(7)}
                | {f"b{i}": random.random(PART) < 0.5 for i in range(2)}
                | {"label": random.choice(words[:3], PART)}
            )
            cells = rest.to_csv(index=False).splitlines()
        starts = table.to_csv(index=False).splitlines()
        with file.open("a") as out:
            lines = list(zip(starts, cells, strict=True))[first > 0 :]
            out.writelines(f"{start},{end}\n" for start, end in lines)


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
            (write_mixed if layout == MIXED else write_table)(file, rows // len(files), random)
        features = {} if layout in ("a sample a row", MIXED) else FRAMES
        repeats = range(REPEATS if rows < 10**7 else 1)
        seconds, peak = min(in_trainhost(data, features) for _ in repeats)
        return seconds, peak, min(in_pandas(files) for _ in repeats)


def main() -> int:
    passed = True
    print(f"{'Layout':<17}{'Rows':>11}{'trainhost':>11}{'pandas':>9}{'Peak':>10}")
    for layout in ("class folders", "one series", "a sample a row", MIXED):
        results = []
        for rows in (10**6, 10**7) if layout == MIXED else (300_000, 3_000_000):
            seconds, peak, theirs = measure(layout, rows)
            print(
                f"{layout:<17}{rows:>11,}{seconds:>9.3f} s{theirs:>7.3f} s{peak / 2**20:>6.0f} MiB"
            )
            passed &= seconds <= theirs
            results.append((seconds, peak))
        passed &= bool((np.divide(results[1], results[0]) <= MOST_GROWTH).all())
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
