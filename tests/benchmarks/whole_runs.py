"""Times whole runs, from start to exit: beside a PyTorch script, and beside their own training.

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

from tests.benchmarks.defaults import write_config
from tests.benchmarks.public_sets import GROUPS, Case
from tests.benchmarks.published import DATA, FASHION, ROOT
from tests.benchmarks.workloads import BINARY, Misses, print_heading, print_row, run_checks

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


def timed_run(case: Case, work: Path) -> tuple[float, float]:
    """The seconds of training and of all else, with nothing cached."""
    with tempfile.TemporaryDirectory(dir=work) as name:
        folder = Path(name)
        words = [str(BINARY), str(write_config(case.model, case.runs[0], folder)), "--backend=cpu"]
        words += [f"--output={folder / 'run'}", "--set=training.num_threads=auto"]
        environment = os.environ | {"TRAINHOST_CACHE": str(folder / "cache")}
        start = time.perf_counter()
        subprocess.run(words, env=environment, capture_output=True, check=True)
        seconds = time.perf_counter() - start
        training = float(json.loads((folder / "run/summary.json").read_text())["train_seconds"])
    return training, seconds - training


def shares() -> Misses:
    """The shortest config for each public set."""
    print_heading("Data", "Training, s", "All else, s")
    with tempfile.TemporaryDirectory() as work:
        for group in (name for name in GROUPS if name not in ("ucr", "literature")):
            for case in GROUPS[group](Path(work)):
                rounds = [timed_run(case, Path(work))]
                rounds += [
                    timed_run(case, Path(work)) for _ in range(4 if sum(rounds[0]) < 3 else 0)
                ]
                training, rest = map(statistics.median, zip(*rounds, strict=True))
                print_row(case.name, training, rest)
                if rest > training:
                    yield f"{case.name} spends more time around its training than in it"


def against_pytorch() -> Misses:
    print("| Run | Seconds | Peak MB | Steps | Test accuracy |\n|---|---|---|---|---|")
    for name, (config, data, settings, rounds) in RUNS.items():
        own = [str(BINARY), str(ROOT / "configs" / config), "--backend=cpu"]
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
        if theirs[0] < LEAST_GAIN * ours[0] or ours[1] > MOST_MEMORY * theirs[1]:
            yield f"{name} gains less than {LEAST_GAIN} times, or takes over half the memory"


if __name__ == "__main__":
    sys.exit(run_checks(__doc__, against_pytorch, shares))
