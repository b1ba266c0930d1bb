"""Times whole runs, from start to exit, beside the PyTorch script for them.

Run it as: ./dev verify runs
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.benchmarks.published import DATA, FASHION, ROOT

LEAST_GAIN = 5
MOST_MEMORY = 0.5
# The config, its data and settings, and the rounds.
RUNS = {
    "fan": ("ceiling_fan.yaml", DATA / "ceiling-fan", ["training.early_stopping=false"], 5),
    "fashion": (
        "published/fashion_mnist.yaml",
        FASHION,
        ["training.early_stopping=false", "dataset.split_factor=[0.9, 0.1, 0]"],
        3,
    ),
}


def measure(command: list[str]) -> tuple[float, ...]:
    """Seconds, peak MB, steps and accuracy. A child's peak starts at this small process's."""
    with tempfile.TemporaryDirectory() as folder:
        words = [folder if word == "OUTPUT" else word for word in command]
        start = time.perf_counter()
        child = subprocess.Popen(words, stdout=subprocess.DEVNULL)
        _, child.returncode, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        if child.returncode != 0:
            sys.exit(f"{words} failed")
        summary = json.loads((Path(folder) / "summary.json").read_text())
    return seconds, usage.ru_maxrss * 1024 / 1e6, summary["steps"], summary["test"]["accuracy"]


def main() -> int:
    passed = True
    print("| Run | Seconds | Peak MB | Steps | Test accuracy |\n|---|---|---|---|---|")
    for name, (config, data, settings, rounds) in RUNS.items():
        own = [str(ROOT / "build/bin/trainhost"), str(ROOT / "configs" / config), "--backend=cpu"]
        own += [
            "--output",
            "OUTPUT",
            *(f"--set={word}" for word in [f"dataset.input_data_path={data}", *settings]),
        ]
        script = [sys.executable, "-m", "tests.benchmarks.pytorch_run", name, str(data), "OUTPUT"]
        commands = {"trainhost": own} | {
            f"PyTorch with {threads} threads": [*script, str(threads)]
            for threads in sorted({1, len(os.sched_getaffinity(0))})
        }
        found = [[measure(command) for command in commands.values()] for _ in range(rounds)]
        medians = [
            list(map(statistics.median, zip(*each, strict=True)))
            for each in zip(*found, strict=True)
        ]
        for who, (seconds, peak, steps, accuracy) in zip(commands, medians, strict=True):
            print(
                f"| {name}, {who} | {seconds:.2f} | {peak:.0f} | {steps:.0f} | {accuracy:.1%} |",
                flush=True,
            )
        ours, theirs = medians[0], min(medians[1:])
        print(f"| {name}, the ratio | {theirs[0] / ours[0]:.1f} | {ours[1] / theirs[1]:.2f} | | |")
        passed &= theirs[0] >= LEAST_GAIN * ours[0] and ours[1] <= MOST_MEMORY * theirs[1]
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
