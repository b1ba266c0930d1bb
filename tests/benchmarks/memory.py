"""Compares the pre-flight's predicted peak with the measured one, and times a refusal.

Run it as: ./dev verify memory
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from tests.oracle.torch_model import ROOT, Layers, zoo_layers

TOLERANCE = 0.15
REFUSAL_SECONDS = 2


def dense(*widths: int) -> Layers:
    layers: Layers = ["flatten"]
    for width in widths:
        layers += [{"op": "linear", "out_features": width}, "relu"]
    return [*layers, "linear"]


def convolutions(*widths: int) -> Layers:
    layers: Layers = []
    for width in widths:
        conv = {"op": "conv1d", "out_channels": width, "kernel_size": 3, "padding": 1}
        layers += [conv, "batch_norm", "relu"]
    return [*layers, "global_avg_pool", "linear"]


def gated(width: int, blocks: int) -> Layers:
    """Mostly composites that the backends have no kernel for."""
    linear = {"op": "linear", "out_features": width}
    gate = {"op": "multiply", "branches": [[linear, "mish"], [linear, "gelu_tanh"]]}
    block = {"op": "residual", "layers": ["rms_norm", gate, "softmax"]}
    return [linear, *[block] * blocks, "global_avg_pool", "linear"]


ATTENDING: Layers = [{"op": "attention", "num_heads": 4, "causal": True, "dropout": 0.1}] * 2

# Layers, batch and sample shape.
MODELS: dict[str, tuple[Layers, int, list[int]]] = {
    "CLS_13k_NPU": (zoo_layers("CLS_13k_NPU"), 256, [3, 512]),
    "CLS_1k_NPU": (zoo_layers("CLS_1k_NPU"), 512, [1, 4096]),
    "3 convolutions of 64": (convolutions(64, 64, 64), 512, [3, 2560]),
    "3 gated blocks, decomposed": (gated(64, 3), 256, [128, 8]),
    "2 attentions with dropout": ([*ATTENDING, "global_avg_pool", "linear"], 64, [256, 16]),
    "2 linear of 4096": (dense(4096, 4096), 64, [1024]),
    "3 linear of 7168": (dense(7168, 7168, 7168), 32, [2048]),
}


def run(layers: Layers, batch: int, shape: list[int], backend: str) -> tuple[int, Any]:
    """Returns the exit code and the summary."""
    data = {"samples": 4 * batch, "shape": shape, "classes": 4}
    config = {
        "dataset": {"synthetic": data, "split_factor": [0.75, 0.25, 0]},
        "model": {"layers": layers},
        "training": {
            "batch_size": batch,
            "training_epochs": 2,
            "optimizer": "adam",
            "learning_rate": 1e-5,
            "compile_backend": backend,
        },
    }
    with tempfile.TemporaryDirectory() as name:
        (Path(name) / "job.yaml").write_text(json.dumps(config))
        command = [
            str(ROOT / "build/bin/trainhost"),
            "--backend",
            "cpu",
            "job.yaml",
            "--output",
            "run",
        ]
        code = subprocess.run(command, cwd=name, capture_output=True, check=False).returncode
        summary = Path(name) / "run/summary.json"
        return code, json.loads(summary.read_text()) if code == 0 else None


def main() -> int:
    passed = True
    print(
        "| Model | Batch | Backend | Predicted MB | Peak MB | Off by |\n|---|---|---|---|---|---|"
    )
    for name, (layers, batch, shape) in MODELS.items():
        for backend in ("native", "eager"):
            code, summary = run(layers, batch, shape, backend)
            if code != 0:
                sys.exit(f"{name} in {backend} ended with exit code {code}")
            predicted, peak = summary["memory"]["predicted_bytes"], summary["memory"]["peak_bytes"]
            error = predicted / peak - 1
            passed &= abs(error) <= TOLERANCE
            sizes = f"{predicted / 1e6:.0f} | {peak / 1e6:.0f}"
            print(f"| {name} | {batch} | {backend} | {sizes} | {error:+.1%} |", flush=True)
    for backend in ("native", "eager"):
        start = time.perf_counter()
        code, _ = run(dense(354_000, 354_000), 64, [8], backend)
        seconds = time.perf_counter() - start
        print(f"500 GB of parameters in {backend}: exit code {code} after {seconds:.2f} s")
        passed &= code == 4 and seconds < REFUSAL_SECONDS
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
