"""What a second rank gains, what a reduction costs, and a data set of 10 GB.

Run it as: ./dev verify ranks
"""

import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from tests.benchmarks.workloads import (
    BINARY,
    Misses,
    interleave,
    print_heading,
    print_row,
    run_checks,
)
from tests.oracle.torch_model import ROOT

ROUNDS = 7


def command(config: str, folder: Path, keys: dict[str, Any]) -> list[str]:
    words = [str(BINARY), str(ROOT / "configs" / config), "--backend=cpu", f"--output={folder}"]
    return words + [f"--set={key}={json.dumps(value)}" for key, value in keys.items()]


def update_time(config: str, keys: dict[str, Any], ranks: int, links: str = "sm") -> float:
    """Milliseconds, after the first epoch."""
    keys = keys | {"training.num_gpus": ranks, "training.num_threads": 1}
    keys |= {"dataset.split_factor": [1, 0, 0], "training.early_stopping": False}
    keys |= {"training.training_epochs": 4, "training.learning_rate": 1e-4}
    environment = os.environ | {
        "OMPI_MCA_btl": f"{links},self",
        "OMPI_MCA_btl_tcp_if_include": "lo",
    }
    with tempfile.TemporaryDirectory() as name:
        words = command(config, Path(name), keys)
        subprocess.run(words, env=environment, stdout=subprocess.DEVNULL, check=True)
        lines = (Path(name) / "metrics.jsonl").read_text().splitlines()
    first, *later = map(json.loads, lines)
    return 1000 * statistics.median(float(r["train_seconds"]) for r in later) / int(first["steps"])


def scaling() -> Misses:
    print_heading("fcn, ms an update", "One rank", "Two ranks", "Gain")
    for batch in (16, 32, 128):
        data = {"samples": 256, "shape": [1, 150], "classes": 4}
        keys = {"training.batch_size": batch, "dataset.synthetic": data}
        contenders = {str(n): partial(update_time, "bench/fcn.yaml", keys, n) for n in (1, 2)}
        one, two = interleave(dict(contenders), ROUNDS).values()
        print_row(f"A batch of {batch}", one, two, one / two)
        if one / two < 1.7:
            yield f"two ranks gain less than 1.7 times at a batch of {batch}"


def reduction() -> Misses:
    """What a second rank adds to an update in which each has one block of samples."""
    print_heading("Parameters", "One rank, ms", "Shared memory adds", "TCP on loopback adds")
    for width in (32, 256, 1024):
        layers = [{"op": "linear", "out_features": width}, "relu", "linear"]

        def timer(
            ranks: int, links: str, layers: Sequence[Any] = layers, width: int = width
        ) -> Any:
            data = {"samples": 16 * 64 * ranks, "shape": [width], "classes": 4}
            keys = {"model.layers": layers, "dataset.synthetic": data}
            keys |= {"training.batch_size": 16 * ranks}  # type: ignore[dict-item]
            return partial(update_time, "bench/mlp.yaml", keys, ranks, links)

        contenders = {"one": timer(1, "sm"), "sm": timer(2, "sm"), "tcp": timer(2, "tcp")}
        one, shared, tcp = interleave(contenders, ROUNDS).values()
        print_row(f"{width * (width + 5) + 4:,}", one, shared - one, tcp - one)
    yield from ()


def anonymous_bytes(folder: Path) -> int:
    """Of all the processes that train into `folder`, with their shared memory."""
    total = 0
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if bytes(folder) in (process / "cmdline").read_bytes():
                found = re.findall(r"Rss(?:Anon|Shmem):\s+(\d+)", (process / "status").read_text())
                total += 1024 * sum(map(int, found))
    return total


def large() -> Misses:
    """Noise, with a tone in the second class."""
    with tempfile.TemporaryDirectory(dir=ROOT / "build") as name:
        folder, random = Path(name), np.random.default_rng(0)
        tone = np.sin(np.arange(6_250_000, dtype="float32") % 16 * np.pi / 8)[:, None]
        for index in range(100):
            (folder / f"data/{index % 2}").mkdir(parents=True, exist_ok=True)
            values = random.standard_normal((len(tone), 4), "float32") + index % 2 * tone
            np.save(folder / f"data/{index % 2}/{index}.npy", values)
        section = "data_processing_feature_extraction"
        keys = {
            "dataset.synthetic": None,
            "dataset.input_data_path": str(folder / "data"),
            f"{section}.data_proc_transforms": ["SimpleWindow"],
            f"{section}.frame_size": 1024,
            f"{section}.stride_size": 0.5,
            "training.model_name": "CLS_1k_NPU",
            "training.batch_size": 256,
            "training.training_epochs": 1,
        }
        environment = os.environ | {"TRAINHOST_CACHE": str(folder / "cache")}
        print_heading("10 GB", "Samples", "Anonymous MB", "Loading, s", "An epoch, s", "Accuracy")
        for ranks in (1, 2):
            output, peak = folder / f"run{ranks}", 0
            words = command(
                "../tests/support/pinned.yaml", output, keys | {"training.num_gpus": ranks}
            )
            with subprocess.Popen(words, env=environment, stdout=subprocess.DEVNULL) as process:
                while process.poll() is None:
                    peak = max(peak, anonymous_bytes(output))
                    time.sleep(0.05)
            summary = json.loads((output / "summary.json").read_text())
            accuracy = summary["test"]["accuracy"]
            seconds = summary["data"]["load_seconds"], summary["train_seconds"]
            print_row(f"{ranks} ranks", summary["samples"], peak / 1e6, *seconds, accuracy)
            if peak >= 1e9 or accuracy < 0.99:
                yield f"{ranks} ranks take 1 GB or more, or learn nothing"


if __name__ == "__main__":
    sys.exit(run_checks(__doc__, scaling, reduction, large))
