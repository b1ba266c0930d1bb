"""Builds a device's plugin on this Python's PyTorch, checks it against PyTorch, and times both.

Needs only PyTorch, CMake, a C++ compiler and a built host. From the repository's root:

    python -m tests.devices.check_device cuda --host build/portable/bin/trainhost
"""

import argparse
import json
import os
import statistics
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import torch

from tests.oracle.torch_model import ROOT, Layers, build
from tests.oracle.training import train_in_pytorch

CLASSES = 4
SHAPE = [3, 64]
BLOCK: Layers = [
    {"op": "residual", "layers": ["layer_norm", {"op": "attention", "num_heads": 4}]},
    {"op": "residual", "layers": ["layer_norm", {"op": "linear", "out_features": 64}, "gelu"]},
]
# One of each kind of layer but dropout, which has a check of its own.
LAYERS: Layers = [
    "batch_norm",
    {"op": "conv1d", "out_channels": 64, "kernel_size": 5, "padding": 2, "bias": False},
    "batch_norm",
    "relu",
    {"op": "max_pool1d", "kernel_size": 2},
    {"op": "avg_pool1d", "kernel_size": 2},
    "transpose",
    "position_embedding",
    *BLOCK,
    "transpose",
    "global_avg_pool",
    "linear",
]
# Twenty steps: two an epoch, the second short, with a new rate each epoch.
OPTIONS = {
    "optimizer": "adam",
    "learning_rate": 0.001,
    "weight_decay": 0.01,
    "batch_size": 32,
    "training_epochs": 10,
    "sampler": "sequential",
    "early_stopping": False,
}
SAMPLES = 52
# How far an epoch's loss may be from fp32 PyTorch's on the CPU, as a share of the first epoch's.
TOLERANCES = {"fp32": 0.002, "tf32": 0.01, "fp16": 0.02, "bf16": 0.03, "fp8": 0.1}


def build_plugin(device: str, folder: Path) -> list[str]:
    """Returns the arguments that find it."""
    settings = {
        "CMAKE_PREFIX_PATH": torch.utils.cmake_prefix_path,
        "TRAINHOST_BUILD_HOST": "OFF",
        "TRAINHOST_PLUGINS": device,
    }
    defines = [f"-D{name}={value}" for name, value in settings.items()]
    subprocess.run(["cmake", "-S", ROOT, "-B", folder, "-Wno-dev", *defines], check=True)
    subprocess.run(["cmake", "--build", folder, "--parallel", str(os.cpu_count())], check=True)
    return ["--plugin-dir", str(folder / "lib/trainhost/plugins")]


def read_weights(path: Path) -> dict[str, torch.Tensor]:
    data = path.read_bytes()
    (size,) = struct.unpack_from("<Q", data)
    header = json.loads(data[8 : 8 + size])
    del header["__metadata__"]
    floats = torch.frombuffer(bytearray(data[8 + size :]), dtype=torch.float32)
    return {
        name: floats[entry["data_offsets"][0] // 4 : entry["data_offsets"][1] // 4].view(
            entry["shape"]
        )
        for name, entry in header.items()
    }


def write_data(folder: Path) -> tuple[torch.Tensor, torch.Tensor]:
    y = torch.arange(SAMPLES) // (SAMPLES // CLASSES)
    x = (
        torch.randn(SAMPLES, *SHAPE, generator=torch.Generator().manual_seed(0))
        + y.view(-1, 1, 1) / 4
    )
    for index, sample in enumerate(x):
        file = folder / f"{int(y[index])}/{index:03}.csv"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("".join(",".join(map(repr, row)) + "\n" for row in sample.T.tolist()))
    return x, y


class Host:
    def __init__(self, command: list[str], device: str, folder: Path) -> None:
        self.command, self.device, self.folder = command, device, folder

    def describe(self) -> Any:
        listing = json.loads(subprocess.check_output([*self.command, "backends", "--json"]))
        return next(entry for entry in listing if entry["name"] == self.device)

    def train(self, layers: Layers, dataset: dict[str, Any], **training: Any) -> list[Any]:
        """Returns the epochs' records. Fails if it used another backend or precision."""
        dataset = dataset | {"split_factor": [1, 0, 0]}
        config = {"dataset": dataset, "model": {"layers": layers}, "training": OPTIONS | training}
        (self.folder / "job.yaml").write_text(json.dumps(config))
        words = ["--backend", self.device, "job.yaml", "--output", "run", "--overwrite"]
        environment = {"TRAINHOST_PYTHON": sys.executable} if self.command[1:] else {}
        subprocess.run(
            [*self.command, *words],
            cwd=self.folder,
            env=os.environ | environment,
            stdout=subprocess.DEVNULL,
            check=True,
        )
        summary = json.loads((self.folder / "run/summary.json").read_text())
        for key in ("compile_backend", "precision"):
            if summary[key] != training[key]:
                raise RuntimeError(f"it used {summary[key]}")
        lines = (self.folder / "run/metrics.jsonl").read_text().splitlines()
        return [json.loads(line) for line in lines]


def check_conformance(host: Host, backends: list[str]) -> bool:
    """Inductor would take a minute for each of the suite's models."""
    commands = [
        [*host.command, "check-plugin", host.device, "--compile-backend", backend]
        for backend in backends
        if backend != "inductor"
    ]
    return not sum(subprocess.run(command, check=False).returncode for command in commands)


def check_parity(host: Host, cases: list[tuple[str, str]]) -> bool:
    x, y = write_data(host.folder / "data")
    data = {"input_data_path": "data"}
    plain = {"compile_backend": "eager", "precision": "fp32"}
    host.train(LAYERS, data, learning_rate=0, training_epochs=1, **plain)
    model = build(LAYERS, SHAPE, CLASSES)
    model.load_state_dict(read_weights(host.folder / "run/best.safetensors"))
    expected = [epoch.loss for epoch in train_in_pytorch(model, x, y, OPTIONS)]
    passed = True
    print("| Backend | Precision | Off PyTorch's losses by | |\n|---|---|---|---|")
    for backend, precision in cases:
        try:
            records = host.train(LAYERS, data, compile_backend=backend, precision=precision)
            pairs = zip(records, expected, strict=True)
            error = max(abs(record["train_loss"] - loss) for record, loss in pairs) / expected[0]
            skipped = sum(record["skipped_steps"] for record in records)
            good = error <= TOLERANCES[precision]
            detail = f"{error:.2g}" + (f", with {skipped} steps skipped" if skipped else "")
        except (RuntimeError, subprocess.CalledProcessError) as failure:
            good, detail = False, str(failure)
        print(f"| {backend} | {precision} | {detail} | {'ok' if good else 'FAILED'} |", flush=True)
        passed &= good
    return passed


def check_dropout(host: Host, backends: list[str]) -> bool:
    """With the weights still, a loss shows its step's masks."""
    layers: Layers = ["flatten", "dropout", "linear"]
    data = {"synthetic": {"samples": 32, "shape": SHAPE, "classes": CLASSES}}
    runs = [
        host.train(layers, data, learning_rate=0, compile_backend=backend, precision="fp32")
        for backend in backends
    ]
    losses = torch.tensor([[record["train_loss"] for record in run] for run in runs])
    good = len(set(losses[0].tolist())) == len(runs[0]) and torch.allclose(
        losses, losses[0], rtol=1e-4
    )
    print(f"\nDropout differs between steps and not backends: {'ok' if good else 'FAILED'}\n")
    return good


def time_pytorch(device: str) -> float:
    model = build(LAYERS, SHAPE, CLASSES).to(device)
    optimizer = torch.optim.Adam(model.parameters(), fused=True)
    x, y = torch.randn(32, *SHAPE, device=device), torch.randint(CLASSES, (32,), device=device)
    times = []
    for _ in range(6):
        start = time.perf_counter()
        for _ in range(32):
            optimizer.zero_grad()
            loss = torch.nn.functional.cross_entropy(model(x), y)
            torch.autograd.backward(loss)
            optimizer.step()
        loss.item()
        times.append((time.perf_counter() - start) * 1000 / 32)
    return statistics.median(times[1:])


def benchmark(host: Host, cases: list[tuple[str, str]]) -> None:
    data = {"synthetic": {"samples": 32 * 32, "shape": SHAPE, "classes": CLASSES}}
    print("| Backend | Precision | ms a step | PyTorch eager, fp32 |\n|---|---|---|---|")
    for backend, precision in cases:
        records = host.train(
            LAYERS, data, training_epochs=6, compile_backend=backend, precision=precision
        )
        ours = statistics.median(record["train_seconds"] for record in records[1:]) * 1000 / 32
        print(
            f"| {backend} | {precision} | {ours:.3g} | {time_pytorch(host.device):.3g} |",
            flush=True,
        )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=["cuda", "mps", "cpu"])
    parser.add_argument("--host", type=Path, required=True, help="the trainhost program")
    parser.add_argument("--installed", action="store_true", help="use the host's own plugin")
    parser.add_argument("--skip", action="append", default=[], help="a compile backend")
    arguments = parser.parse_args()
    command = [str(arguments.host.resolve())]
    if not arguments.installed:
        command += build_plugin(arguments.device, ROOT / f"build/check-{arguments.device}")

    with tempfile.TemporaryDirectory() as folder:
        host = Host(command, arguments.device, Path(folder))
        facts = host.describe()
        if not facts["available"]:
            print(facts["problem"], file=sys.stderr)
            return 3
        print(f"{facts['device']}; {facts['runtime']}\n")
        backends = [b for b in facts["compile_backends"] if b not in ("native", *arguments.skip)]
        mixed = [p for p in ("bf16", "fp16") if p in facts["precisions"]][:1]
        cases = [
            (backend, precision)
            for backend in backends
            # Each of Inductor's takes a minute.
            for precision in (["fp32", *mixed] if backend == "inductor" else facts["precisions"])
        ]
        passed = check_conformance(host, backends)
        passed &= check_parity(host, cases)
        passed &= check_dropout(host, backends)
        if passed and getattr(torch, arguments.device).is_available():
            benchmark(host, cases)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
