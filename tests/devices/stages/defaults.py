"""What the defaults rest on: steps in the graph and fused, and a whole run beside the CPU's."""

import json
import subprocess
import time
from pathlib import Path

import yaml

from tests.benchmarks.workloads import Misses, print_heading, print_row
from tests.devices.stages.host import Host, RunError
from tests.oracle.torch_model import ROOT

MODELS = ("mlp", "CLS_1k_NPU", "CLS_13k_NPU", "CLS_55k_NPU", "CLS_ResCat_3k", "FCST_13k", "fcn")
# The batch, and a sample's shape.
SIZES = ((16, [3, 128]), (128, [3, 512]), (1024, [3, 512]))
MOST_LOST_ACCURACY = 0.02


def write_configs(folder: Path) -> list[Path]:
    files = []
    for model in MODELS:
        for batch, shape in SIZES:
            data = {"samples": 2 * batch, "shape": shape, "classes": 4}
            config = {
                "dataset": {"synthetic": data, "split_factor": [1, 0, 0]},
                "training": {"model_name": model, "batch_size": batch, "learning_rate": 1e-4},
            }
            files.append(folder / f"{model} on {batch} of {shape[0]}x{shape[1]}.yaml")
            files[-1].write_text(yaml.safe_dump(config))
    return files


def bench(host: Host, configs: list[Path], backend: str) -> dict[str, float]:
    """Each config's milliseconds."""
    report = host.folder / f"bench-{backend}.json"
    words = [*host.command, "bench", *map(str, configs), f"--backend={host.device}"]
    words += ["--iterations=9", "--warmup=2", f"--set=training.compile_backend={backend}"]
    done = subprocess.run([*words, f"--output={report}"], capture_output=True, check=False)
    if done.returncode != 0:
        raise RunError(f"bench in {backend}: {done.stderr.decode()}")
    cases = [case for case in json.loads(report.read_text())["cases"] if case["kind"] == "train"]
    if any(case.get("compile_backend") != backend for case in cases):
        raise RunError(f"bench did not stay in {backend}: {done.stderr.decode()}")
    return {case["name"]: case["median_ms"] for case in cases}


def compare_backends(host: Host) -> None:
    configs = write_configs(host.folder)
    times = {backend: bench(host, configs, backend) for backend in ("cuda_graph", "fused")}
    print_heading("ms a step, each waited for", *times)
    for config in configs:
        print_row(config.stem, *(own[config.stem] for own in times.values()))


def compare_whole_runs(host: Host) -> Misses:
    """The quickstart as a user runs it, with a quantization stage."""
    print_heading("The quickstart on", "Backend", "In quantization", "Accuracy", "Seconds")
    scores = []
    for device in dict.fromkeys(("cpu", host.device)):
        folder = host.folder / f"quickstart-{device}"
        words = [str(ROOT / "configs/quickstart.yaml"), f"--backend={device}", f"--output={folder}"]
        start = time.perf_counter()
        done = subprocess.run(
            [*host.command, *words, "--set=training.quantization=1"],
            capture_output=True,
            text=True,
            check=False,
        )
        seconds = time.perf_counter() - start
        if done.returncode != 0:
            raise RunError(f"the quickstart on {device}: {done.stderr}")
        summary = json.loads((folder / "summary.json").read_text())
        backends = summary["compile_backend"], summary["quantization"]["compile_backend"]
        scores.append(summary["headline"]["score"])
        print_row(device, *backends, f"{scores[-1]:.1%}", seconds)
        if device == "cuda" and "eager" in backends:
            yield f"the quickstart fell back to eager: {done.stderr}"
    if scores[-1] < scores[0] - MOST_LOST_ACCURACY:
        yield f"the quickstart scores {scores[-1]:.1%}, and {scores[0]:.1%} on the CPU"


def defaults(host: Host) -> Misses:
    if "fused" in host.backends:
        compare_backends(host)
    yield from compare_whole_runs(host)
