"""Twenty steps in each backend and precision, against the same steps in PyTorch on the CPU."""

import json
import struct
from pathlib import Path

import numpy as np
import torch

from tests.benchmarks.workloads import Misses, load_workload, print_heading, print_row
from tests.devices.stages.host import Host, Keys, Run, RunError
from tests.end_to_end.program import training
from tests.oracle.layer_cases import CASES
from tests.oracle.torch_model import Layers, build
from tests.oracle.training import train_in_pytorch

CLASSES = 4
COMMON: Layers = [
    "batch_norm",
    {"op": "conv1d", "out_channels": 64, "kernel_size": 5, "padding": 2, "bias": False},
    "batch_norm",
    "relu",
    {"op": "max_pool1d", "kernel_size": 2},
    {"op": "avg_pool1d", "kernel_size": 2},
    "transpose",
    "position_embedding",
    {"op": "residual", "layers": ["layer_norm", {"op": "attention", "num_heads": 4}]},
    {"op": "residual", "layers": ["layer_norm", {"op": "linear", "out_features": 64}, "gelu"]},
    "transpose",
    "global_avg_pool",
    "linear",
]
# Between them they hold every kind of layer but dropout, which has a check of its own.
MODELS = {"common": (COMMON, [3, 64]), **CASES}
FUSED = {name: (load_workload(name).layers, [3, 64]) for name in ("cls13k", "cls1k", "mlp")}
MODELS |= FUSED
# Two steps an epoch, the second short, with a new rate each epoch.
OPTIONS = {
    "optimizer": "adam",
    "learning_rate": 0.001,
    "weight_decay": 0.01,
    "batch_size": 32,
    "training_epochs": 10,
    "sampler": "sequential",
}
SAMPLES = 52
# How far an epoch's loss may be from fp32 PyTorch's on the CPU, as a share of the first epoch's.
TOLERANCES = {"fp32": 0.002, "tf32": 0.01, "fp16": 0.02, "bf16": 0.03, "fp8": 0.1}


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


def samples_of(name: str) -> tuple[torch.Tensor, torch.Tensor]:
    y = torch.arange(SAMPLES) % CLASSES
    shape = MODELS[name][1]
    noise = torch.randn(SAMPLES, *shape, generator=torch.Generator().manual_seed(0))
    return noise + y.view(-1, *[1] * len(shape)) / 4, y


def write_job(name: str, folder: Path) -> Keys:
    x, y = samples_of(name)
    file = folder / f"{name}.npz"
    np.savez(file, x=x.numpy(), y=y.numpy())
    data = {"dataset.input_data_path": str(file), "dataset.channels_last": False}
    return {**data, "model.layers": MODELS[name][0], **training(**OPTIONS)}


def pytorch_losses(name: str, start: Run) -> list[float]:
    layers, shape = MODELS[name]
    model = build(layers, shape, CLASSES)
    model.load_state_dict(read_weights(start.weights_file))
    return [epoch.loss for epoch in train_in_pytorch(model, *samples_of(name), OPTIONS)]


def precisions_of(host: Host, name: str, backend: str) -> list[str]:
    offered: list[str] = host.facts["precisions"]
    if name in FUSED:
        return ["fp32"] if backend == "fused" else []
    if backend == "fused":
        return []
    if backend == "native":
        return ["fp32"]
    if backend == "inductor":  # each takes a minute
        return [p for p in offered if p == "fp32" or (name == "common" and p in ("bf16", "fp16"))]
    # Only the common model has the sizes that fp8 needs.
    return [p for p in offered if p != "fp8" or name == "common"]


def check_losses(host: Host) -> Misses:
    jobs = {name: write_job(name, host.folder) for name in MODELS}
    untrained = training(training_epochs=0, compile_backend="eager")
    expected = {}
    for name, start in zip(jobs, host.train_all(j | untrained for j in jobs.values()), strict=True):
        if isinstance(start, RunError):
            raise start
        expected[name] = pytorch_losses(name, start)
    cases = [
        (name, backend, precision)
        for backend in sorted(host.backends, key=lambda b: b != "inductor")  # the slowest first
        for name in MODELS
        for precision in precisions_of(host, name, backend)
    ]
    runs = host.train_all(
        jobs[name] | training(compile_backend=backend, precision=precision)
        for name, backend, precision in cases
    )
    print_heading("Model", "Backend", "Precision", "Off PyTorch's losses by", "Skipped steps")
    for (name, backend, precision), run in zip(cases, runs, strict=True):
        if isinstance(run, RunError):
            yield f"{name} in {backend} and {precision}: {run}"
            continue
        error = float(np.abs(np.subtract(run.losses, expected[name])).max()) / expected[name][0]
        print_row(name, backend, precision, error, sum(e["skipped_steps"] for e in run.epochs))
        if not error <= TOLERANCES[precision]:
            yield f"{name} in {backend} and {precision} is off PyTorch's losses by {error:.2g}"


def check_dropout(host: Host) -> Misses:
    """With the weights still, a loss shows its step's masks."""
    keys = {
        "model.layers": ["flatten", "dropout", "linear"],
        "dataset.synthetic": {"samples": 32, "shape": [3, 64], "classes": CLASSES},
    } | training(**OPTIONS | {"learning_rate": 0})
    expected = host.train(keys | training(compile_backend="eager")).losses
    if len(set(expected)) < len(expected):
        yield "dropout repeats a mask"
    others = [backend for backend in host.backends if backend != "eager"]
    runs = host.train_all(keys | training(compile_backend=backend) for backend in others)
    print_heading("Backend", "Dropout has eager's masks")
    for backend, run in zip(others, runs, strict=True):
        agrees = isinstance(run, Run) and np.allclose(run.losses, expected, rtol=1e-4)
        print_row(backend, "yes" if agrees else "no")
        if not agrees:
            yield f"dropout in {backend}: {run if isinstance(run, RunError) else 'other masks'}"


def parity(host: Host) -> Misses:
    yield from check_losses(host)
    yield from check_dropout(host)
