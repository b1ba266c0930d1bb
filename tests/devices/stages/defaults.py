"""Whether the device's default backend is about its fastest, and a whole run beside the CPU's."""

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
# The default comes from estimates, so near a tie it may be the slower one.
MOST_OVER_FASTEST = 1.6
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


def bench(host: Host, configs: list[Path], backend: str) -> dict[str, tuple[str, float]]:
    """The backend that each config ran in, and its milliseconds."""
    report = host.folder / f"bench-{backend}.json"
    words = [*host.command, "bench", *map(str, configs), f"--backend={host.device}"]
    words += ["--iterations=9", "--warmup=2", f"--set=training.compile_backend={backend}"]
    done = subprocess.run([*words, f"--output={report}"], capture_output=True, check=False)
    if done.returncode != 0:
        raise RunError(f"bench in {backend}: {done.stderr.decode()}")
    cases = [case for case in json.loads(report.read_text())["cases"] if case["kind"] == "train"]
    return {case["name"]: (case["compile_backend"], case["median_ms"]) for case in cases}


def compare_backends(host: Host) -> Misses:
    configs = write_configs(host.folder)
    rivals = [backend for backend in ("cuda_graph", "fused") if backend in host.backends]
    if len(rivals) < 2:
        return
    times = {backend: bench(host, configs, backend) for backend in rivals}
    print_heading("ms a step, each waited for", *rivals, "Default")
    for name, (default, _) in bench(host, configs, "auto").items():
        own = {backend: times[backend][name][1] for backend in rivals}
        print_row(name, *own.values(), default)
        if (ratio := own[default] / min(own.values())) > MOST_OVER_FASTEST:
            yield f"{name}: the default, {default}, takes {ratio:.1f} times the fastest's time"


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
    yield from compare_backends(host)
    yield from compare_whole_runs(host)
