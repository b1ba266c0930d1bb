"""The workloads of configs/bench, and trainhost's time for them."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from tests.oracle.torch_model import ROOT, Layers, zoo_layers

BINARY = ROOT / "build/bin/trainhost"
SECONDS = 0.5  # of one contender's round

# Returns the milliseconds that a step takes.
Contender = Callable[[], float]
# Each check prints a table, and yields what misses its bound.
Misses = Iterator[str]


@dataclass
class Workload:
    layers: Layers
    batch: int
    shape: list[int]
    classes: int
    module: Callable[[], Any] | None = None  # makes PyTorch's model, in place of the layers


def plain_layers(layers: Layers, classes: int) -> Layers:
    """Writes out the convolution blocks, and the one size that these models compute."""
    plain: Layers = []
    for layer in layers:
        if isinstance(layer, dict) and layer["op"].endswith("_bn_relu"):
            own = {"padding": layer["kernel_size"] // 2, **layer, "op": layer["op"][:6]}
            plain += [own, "batch_norm", "relu"]
        elif isinstance(layer, dict) and layer.get("out_features") == "12 * $outputs":
            plain.append(layer | {"out_features": 12 * classes})
        else:
            plain.append(layer)
    return plain


def odd_workload() -> Workload:
    """No size of it is a multiple of a vector or of a register tile."""
    layers: Layers = ["batch_norm"]
    for channels, size, stride in ((7, 7, 1), (13, 5, 3), (27, 3, 2)):
        convolution = {"op": "conv1d", "out_channels": channels, "kernel_size": size}
        layers += [convolution | {"stride": stride}, "batch_norm", "relu"]
    return Workload([*layers, "global_avg_pool", "linear"], 50, [5, 101], 3)


def load_workload(name: str) -> Workload:
    if name == "odd":
        return odd_workload()
    config = yaml.safe_load((ROOT / f"configs/bench/{name}.yaml").read_text())
    data, training = config["dataset"]["synthetic"], config["training"]
    layers = config["model"]["layers"] if "model" in config else zoo_layers(training["model_name"])
    classes = data["classes"]
    return Workload(plain_layers(layers, classes), training["batch_size"], data["shape"], classes)


def bench(
    keys: dict[str, Any], iterations: int, prefix: Sequence[str] = (), options: Sequence[str] = ()
) -> Any:
    """The training and the inference case of one config."""
    keys = {"training.learning_rate": 1e-4, **keys}
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "report.json"
        command = [*prefix, str(BINARY), "bench", str(ROOT / "configs/bench/mlp.yaml")]
        command += ["--backend=cpu", f"--iterations={iterations}", f"--output={report}", *options]
        command += [f"--set={key}={json.dumps(value)}" for key, value in keys.items()]
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        return json.loads(report.read_text())["cases"]


def keys_of(workload: Workload) -> dict[str, Any]:
    data = {"samples": 32 * workload.batch, "shape": workload.shape, "classes": workload.classes}
    return {
        "dataset.synthetic": data,
        "model.layers": workload.layers,
        "training.batch_size": workload.batch,
    }


def trainhost(
    workload: Workload,
    backend: str = "native",
    prefix: Sequence[str] = (),
    threads: int | None = None,
) -> Contender:
    """The program's own loop, with shuffling, batch assembly and the ABI."""
    keys = keys_of(workload) | {"training.compile_backend": backend}
    keys |= {"training.num_threads": threads} if threads else {}
    return timed(keys, prefix)


def timed(keys: dict[str, Any], prefix: Sequence[str] = (), *, is_large: bool = False) -> Contender:
    """A large model's step takes seconds, so it gets few of them."""
    least, options = (2, ["--warmup=1"]) if is_large else (5, [])
    first = bench(keys, least, options=options)[0]
    iterations = max(least, int(1000 * SECONDS / first["median_ms"]))
    return lambda: float(bench(keys, iterations, prefix, options)[0]["mean_ms"])


def interleave(contenders: dict[str, Contender], rounds: int) -> dict[str, float]:
    times = [{name: contender() for name, contender in contenders.items()} for _ in range(rounds)]
    return {name: statistics.median(each[name] for each in times) for name in contenders}


def print_heading(*cells: str) -> None:
    print(f"\n| {' | '.join(cells)} |\n|{'---|' * len(cells)}")


def print_row(*cells: object) -> None:
    texts = (f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells)
    print(f"| {' | '.join(texts)} |", flush=True)


def report_misses(misses: Sequence[str]) -> int:
    """Returns the exit code."""
    for miss in misses:
        print(f"missed: {miss}", file=sys.stderr)
    return 1 if misses else 0


def run_checks(description: str | None, *known: Callable[[], Misses]) -> int:
    """Those that the command line names."""
    checks = {check.__name__: check for check in known}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("checks", nargs="*", choices=list(checks), help="default: all")
    names = parser.parse_args().checks or checks
    return report_misses([miss for name in names for miss in checks[name]()])
