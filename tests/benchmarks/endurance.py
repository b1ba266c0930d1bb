"""Measures memory over a million steps, and what tracking costs.

Run it as: ./dev verify endurance
"""

import itertools
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from tests.oracle.torch_model import ROOT

Records = list[dict[str, Any]]

STEPS = 1_000_000
MOST_GROWTH = 2**20
MOST_COST = 0.01
ROUNDS = 36
TRACKED = "train_logging.track_performance_metrics=true"


def run(*settings: str) -> tuple[Records, dict[str, Any]]:
    """The epoch records and the summary of a run on generated series."""
    words = [str(ROOT / "build/bin/trainhost"), str(ROOT / "tests/support/pinned.yaml")]
    words += [f"--set={setting}" for setting in ("training.early_stopping=false", *settings)]
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(
            [*words, "--backend=cpu", "--output", folder], check=True, stdout=subprocess.DEVNULL
        )
        with Path(folder, "metrics.jsonl").open() as lines:
            records = [record for record in map(json.loads, lines) if record["record"] == "epoch"]
        return records, json.loads(Path(folder, "summary.json").read_text())


def memory_is_flat(backend: str) -> bool:
    """With every watcher on. The first tenth is left out: buffers fill to their limits in it."""
    records, summary = run(
        TRACKED,
        "dataset.synthetic={samples: 400, shape: [2, 16], classes: 4}",
        "model.layers=[{op: conv1d, out_channels: 4, kernel_size: 3}, batch_norm, relu, dropout, "
        "flatten, linear]",
        f"training.compile_backend={backend}",
        "training.batch_size=12",
        f"training.training_epochs={STEPS // 20}",
        "training.num_threads=1",
        "training.num_workers=1",
        "training.ema_decay=0.99",
        "training.checkpoint_interval=0.5",
        "train_logging.log_every_steps=10",
    )
    early = records[len(records) // 10]["performance.peak_memory_bytes"]
    growth = summary["memory"]["peak_bytes"] - early
    print(
        f"{backend}: {early / 2**20:.1f} MiB after a tenth of {summary['steps']:,} steps, "
        f"and {growth / 2**20:.2f} MiB more at the end"
    )
    return bool(summary["steps"] == STEPS and growth < MOST_GROWTH)


def epoch_seconds(*settings: str) -> list[float]:
    """From one record to the next, so with the validation and the writing."""
    times = [record["time"] for record in run("training.num_threads=1", *settings)[0]]
    return [end - start for start, end in itertools.pairwise(times)]


def tracking_is_cheap(model: str, epochs: int) -> bool:
    """Compares the fastest epochs, since other work on the machine only ever adds time."""
    settings = f"training.model_name={model}", f"training.training_epochs={epochs}"
    seconds: dict[str, list[float]] = {"tracked": [], "plain": [], "control": []}
    for order in itertools.islice(itertools.cycle(itertools.permutations(seconds)), ROUNDS):
        for kind in order:
            seconds[kind] += epoch_seconds(*settings, *[TRACKED] * (kind == "tracked"))
    tracked, plain, control = (statistics.quantiles(times, n=20)[0] for times in seconds.values())
    cost = 2 * tracked / (plain + control) - 1
    print(
        f"{model}: tracking costs {cost:+.2%} of an epoch of {1000 * plain:.1f} ms; "
        f"two sets of untracked runs differ by {abs(control / plain - 1):.2%}"
    )
    return cost < MOST_COST


def main() -> int:
    passed = [tracking_is_cheap("mlp", 100), tracking_is_cheap("CLS_4k_NPU", 20)]
    passed += [memory_is_flat("native"), memory_is_flat("eager")]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
