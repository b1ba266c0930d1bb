"""Times a training step of trainhost beside PyTorch's. docs/performance.md gives the method.

Run it as: ./dev exec python -m tests.benchmarks.against_pytorch
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch

from tests.oracle.torch_model import ROOT, build, zoo_layers

BINARY = ROOT / "build/bin/trainhost"
CLASSES = 4
BATCHES_AN_EPOCH = 32
HELP_LIMIT_MS = 50

# Returns the milliseconds that a step takes.
Contender = Callable[[], float]


@dataclass
class Workload:
    model: str
    batch: int
    shape: list[int]
    epochs: int  # about half a second of trainhost
    floor: float | None = None  # the least speed-up that --check accepts


WORKLOADS = {
    "cls1k": Workload("CLS_1k_NPU", 256, [1, 512], 8, floor=3),
    "cls13k": Workload("CLS_13k_NPU", 64, [3, 128], 50, floor=3),
    "mlp": Workload("mlp", 64, [8], 800, floor=8),
}


def time_trainhost(workload: Workload) -> float:
    """The program's own loop, with shuffling, batch assembly and the ABI, after its first epoch."""
    samples = BATCHES_AN_EPOCH * workload.batch
    config = {
        "dataset": {
            "synthetic": {"samples": samples, "shape": workload.shape, "classes": CLASSES},
            "split_factor": [1, 0, 0],
        },
        "training": {
            "model_name": workload.model,
            "batch_size": workload.batch,
            "training_epochs": workload.epochs + 1,
            "optimizer": "adam",
            "weight_decay": 0,
            "lr_scheduler": "none",
            "early_stopping": False,
        },
    }
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "job.yaml").write_text(json.dumps(config))
        with (folder / "out.txt").open("w") as out:
            command = [str(BINARY), "--backend", "cpu", "job.yaml", "--output", "run"]
            subprocess.run(command, cwd=folder, stdout=out, check=True)
        records = (folder / "run/metrics.jsonl").read_text().splitlines()[1:]
    seconds: float = sum(json.loads(record)["train_seconds"] for record in records)
    return 1000 * seconds / (len(records) * BATCHES_AN_EPOCH)


def pytorch_contender(workload: Workload, threads: int, *, compiled: bool) -> Contender:
    torch.set_num_threads(threads)
    model = build(zoo_layers(workload.model), workload.shape, CLASSES)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.002, fused=True)
    x = torch.randn(workload.batch, *workload.shape)
    y = torch.randint(CLASSES, (workload.batch,))

    def eager_loss() -> torch.Tensor:
        return torch.nn.functional.cross_entropy(model(x), y)

    loss = torch.compile(eager_loss, dynamic=False) if compiled else eager_loss

    def step() -> None:
        optimizer.zero_grad()
        torch.autograd.backward(loss())
        optimizer.step()

    def measure() -> float:
        torch.set_num_threads(threads)
        for _ in range(3):
            step()
        steps, start = 0, time.perf_counter()
        while (elapsed := time.perf_counter() - start) < 0.5:
            step()
            steps += 1
        return 1000 * elapsed / steps

    measure()  # compiles
    return measure


def compare(workload: Workload, rounds: int, cores: int) -> dict[str, float]:
    torch.compiler.reset()
    contenders: dict[str, Contender] = {"trainhost": lambda: time_trainhost(workload)}
    for kind in ("eager", "torch.compile"):
        for threads in sorted({1, cores}):
            name = f"{kind}, {threads} thread{'s' if threads > 1 else ''}"
            contenders[name] = pytorch_contender(workload, threads, compiled=kind != "eager")
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, contender in contenders.items():
            times[name].append(contender())
    return {name: statistics.median(values) for name, values in times.items()}


def time_help() -> float:
    times = []
    for _ in range(21):
        start = time.perf_counter()
        subprocess.run([BINARY, "--help"], stdout=subprocess.DEVNULL, check=True)
        times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", choices=list(WORKLOADS), help="default: all")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--check", action="store_true", help="fail below a workload's floor")
    arguments = parser.parse_args()

    backends = json.loads(subprocess.check_output([BINARY, "backends", "--json"]))
    device = next(entry["device"] for entry in backends if entry["name"] == "cpu")
    print(
        f"{device}; PyTorch {torch.__version__}; ms a step, median of {arguments.rounds} rounds\n"
    )
    cores = torch.get_num_threads()
    misses = []
    for index, name in enumerate(arguments.workloads or WORKLOADS):
        workload = WORKLOADS[name]
        times = compare(workload, arguments.rounds, cores)
        best = min(value for contender, value in times.items() if contender != "trainhost")
        speed_up = best / times["trainhost"]
        if index == 0:
            print(f"| Workload | {' | '.join(times)} | Speed-up |\n|{'---|' * (len(times) + 2)}")
        cells = " | ".join(f"{value:.3g}" for value in times.values())
        print(f"| {name} | {cells} | {speed_up:.1f}x |", flush=True)
        if workload.floor is not None and speed_up < workload.floor:
            misses.append(f"{name} is under {workload.floor}x")
    help_ms = time_help()
    print(f"\ntrainhost --help: {help_ms:.1f} ms")
    if help_ms >= HELP_LIMIT_MS:
        misses.append(f"--help takes {HELP_LIMIT_MS} ms or more")
    for miss in misses:
        print(f"missed: {miss}", file=sys.stderr)
    return 1 if misses and arguments.check else 0


if __name__ == "__main__":
    sys.exit(main())
