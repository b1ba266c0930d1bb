"""Speed of models that come from PyTorch: beside PyTorch, beside the zoo's own, and ResNet-18.

Run it as: ./dev verify imported-speed
"""

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import nn
from trainhost import save_model

from tests.benchmarks.torch_peers import make_module, pytorch
from tests.benchmarks.workloads import (
    Contender,
    Misses,
    Workload,
    bench,
    interleave,
    load_workload,
    print_heading,
    print_row,
    run_checks,
    timed,
    trainhost,
)
from tests.imports.architectures import TCN, PatchTST, SqueezeExciteGRU

CORES = torch.get_num_threads()
ROUNDS = 5
CLASSES = 4


def data_keys(workload: Workload, batches: int) -> dict[str, Any]:
    data = {
        "samples": batches * workload.batch,
        "shape": workload.shape,
        "classes": workload.classes,
    }
    return {
        "dataset.synthetic": data,
        "training.batch_size": workload.batch,
        "training.compile_backend": "native",
    }


def imported(workload: Workload, folder: str) -> Contender:
    path = Path(folder) / "model.safetensors"
    save_model(make_module(workload), torch.randn(2, *workload.shape), path)
    keys = data_keys(workload, 32) | {"model.path": str(path), "training.model_name": None}
    if bench(keys, 1)[0]["compile_backend"] != "native":
        raise RuntimeError("an imported model does not run in native")
    return timed(keys)


def pytorches(workload: Workload, threads: set[int]) -> dict[str, Contender]:
    torch.compiler.reset()
    return {
        f"{kind} {count}": pytorch(workload, count, compiled=kind == "compiled")
        for kind in ("eager", "compiled")
        for count in threads
    }


def best(times: dict[str, float], kind: str) -> float:
    return min(time for name, time in times.items() if name.startswith(kind))


def small() -> Misses:
    models: dict[str, Callable[[], Any]] = {
        "TCN": TCN,
        "SqueezeExciteGRU": SqueezeExciteGRU,
        "PatchTST": lambda: PatchTST(classes=CLASSES),
    }
    print_heading(
        "Imported, batch 64", "trainhost", "PyTorch eager", "torch.compile", "Times PyTorch"
    )
    for name, make in models.items():
        workload = Workload([], 64, list(make().inputs[0]), CLASSES, make)
        with tempfile.TemporaryDirectory() as folder:
            own = {"own": imported(workload, folder)}
            times = interleave(own | pytorches(workload, {1, CORES}), ROUNDS)
        peers = best(times, "eager"), best(times, "compiled")
        gain = min(peers) / times["own"]
        print_row(name, times["own"], *peers, gain)
        if gain < 4:
            yield f"{name} is under 4 times PyTorch"


def copies() -> Misses:
    print_heading("Workload", "Its own", "Imported", "Times as long")
    for name in ("cls1k", "cls13k", "mlp", "lstm", "lenet"):
        workload = load_workload(name)
        with tempfile.TemporaryDirectory() as folder:
            contenders = {"own": trainhost(workload), "copy": imported(workload, folder)}
            times = interleave(contenders, ROUNDS)
        print_row(name, times["own"], times["copy"], times["copy"] / times["own"])
        if times["copy"] > 1.1 * times["own"]:
            yield f"an imported {name} is over 10% slower"


class BasicBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.main = nn.Sequential(
            *normed(inputs, outputs, 3, stride),
            nn.ReLU(inplace=True),
            *normed(outputs, outputs, 3, 1),
        )
        self.shortcut = nn.Sequential(*(normed(inputs, outputs, 1, stride) if stride > 1 else []))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.relu_(self.main(x) + self.shortcut(x))


def normed(inputs: int, outputs: int, size: int, stride: int) -> list[nn.Module]:
    return [
        nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False),
        nn.BatchNorm2d(outputs),
    ]


def resnet18() -> nn.Module:
    widths = [64, 64, 64, 128, 128, 256, 256, 512, 512]
    return nn.Sequential(
        *normed(3, 64, 7, 2),
        nn.ReLU(inplace=True),
        nn.MaxPool2d(3, 2, 1),
        *map(BasicBlock, widths, widths[1:]),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(512, CLASSES),
    )


def resnet() -> Misses:
    """PyTorch has all threads, since one is never its best on a model of this size."""
    print_heading("ResNet-18", "trainhost", "PyTorch eager", "torch.compile", "Times PyTorch")
    for side in (64, 224):
        workload = Workload([], 32, [3, side, side], CLASSES, resnet18)
        keys = data_keys(workload, 4) | {"training.model_name": "resnet18"}
        own = {"own": timed(keys, is_large=True)}
        times = interleave(own | pytorches(workload, {CORES}), ROUNDS)
        peers = best(times, "eager"), best(times, "compiled")
        print_row(f"32 of 3x{side}x{side}", times["own"], *peers, min(peers) / times["own"])
        if times["own"] > min(peers):
            yield f"ResNet-18 is slower than PyTorch at {side} pixels"


if __name__ == "__main__":
    sys.exit(run_checks(__doc__, small, copies, resnet))
