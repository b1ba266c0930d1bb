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
PAIRS = 41
TRACKED = "train_logging.track_performance_metrics=true"


def run(*settings: str) -> tuple[Records, dict[str, Any]]:
    """The quickstart's epoch records and summary."""
    words = [str(ROOT / "build/bin/trainhost"), str(ROOT / "configs/quickstart.yaml")]
    words += [f"--set={setting}" for setting in ("training.early_stopping=false", *settings)]
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([*words, "--backend=cpu", "--output", folder], check=True, stdout=subprocess.DEVNULL)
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
    print(f"{backend}: {early / 2**20:.1f} MiB after a tenth of {summary['steps']:,} steps, "
          f"and {growth / 2**20:.2f} MiB more at the end")
    return bool(summary["steps"] == STEPS and growth < MOST_GROWTH)


def epoch_seconds(*settings: str) -> float:
    """From one record to the next, so with the writing; the lower quartile, against noise."""
    times = [record["time"] for record in run("training.num_threads=1", *settings)[0]]
    return float(statistics.quantiles([b - a for a, b in itertools.pairwise(times)])[0])


def tracking_is_cheap(model: str, epochs: int) -> bool:
    settings = f"training.model_name={model}", f"training.training_epochs={epochs}"
    pairs = []
    for pair in range(PAIRS):
        order = (True, False) if pair % 2 else (False, True)
        seconds = {on: epoch_seconds(*settings, *[TRACKED] * on) for on in order}
        pairs.append((seconds[True] / seconds[False] - 1, seconds[False]))
    low, cost, high = statistics.quantiles([cost for cost, _ in pairs])
    print(f"{model}: tracking costs {cost:+.2%} (quartiles {low:+.2%} to {high:+.2%}) of an epoch "
          f"of {1000 * statistics.median(plain for _, plain in pairs):.1f} ms")
    return cost < MOST_COST


def main() -> int:
    passed = [tracking_is_cheap("mlp", 100), tracking_is_cheap("CLS_4k_NPU", 20)]
    passed += [memory_is_flat("native"), memory_is_flat("eager")]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
