"""Speed away from the tuned workloads: other shapes, the whole zoo, a busy machine, and LibTorch.

Run it as: ./dev verify speed
"""

import os
import statistics
import subprocess
import sys
import time
from dataclasses import replace
from typing import Any

import torch

from tests.benchmarks.torch_peers import pytorch
from tests.benchmarks.workloads import (
    BINARY,
    Contender,
    Misses,
    Workload,
    bench,
    interleave,
    load_workload,
    print_heading,
    print_row,
    run_checks,
    trainhost,
)
from tests.oracle.torch_model import ROOT

CORES = torch.get_num_threads()
ROUNDS = 5
SMALL = ["cls1k", "cls13k", "mlp", "lstm", "lenet"]


def pytorches(workload: Workload, *kinds: bool) -> dict[str, Contender]:
    return {
        f"PyTorch {compiled} {threads}": pytorch(workload, threads, compiled=compiled)
        for compiled in kinds
        for threads in {1, CORES}
    }


def best_of(times: dict[str, float]) -> float:
    return min(time for name, time in times.items() if name.startswith("PyTorch"))


def shapes() -> Misses:
    cases = {
        "7, 13 and 27 channels": load_workload("odd"),
        "cls13k": replace(load_workload("cls13k"), shape=[7, 93]),
        "mlp": replace(load_workload("mlp"), shape=[13]),
        "lstm": replace(load_workload("lstm"), shape=[5, 19]),
        "lenet": replace(load_workload("lenet"), shape=[3, 23, 31]),
    }
    batches = (6, 50, 1000)
    print_heading("Times the best PyTorch", "Sample", *(f"Batch {batch}" for batch in batches))
    every = []
    for name, case in cases.items():
        gains = []
        for batch in batches:
            workload = replace(case, batch=batch)
            torch.compiler.reset()
            times = interleave(
                {"own": trainhost(workload)} | pytorches(workload, False, True), ROUNDS
            )
            gains.append(best_of(times) / times["own"])
        print_row(name, "x".join(map(str, case.shape)), *gains)
        if min(gains) < 3.5:
            yield f"{name} gains less than 3.5 times"
        every += gains
    print(f"\nTheir geometric mean is {statistics.geometric_mean(every):.1f}.")
    if statistics.geometric_mean(every) < 11:
        yield "the odd shapes gain less than 11 times in the mean"


def zoo_keys(name: str, batch: int) -> dict[str, Any]:
    """Anything that gives four outputs, or its input back, trains on generated data."""
    images = {
        "Lenet5": [1, 28, 28],
        "DSCNN": [1, 49, 10],
        "Mobile": [3, 96, 96],
        "PIR": [1, 25, 25],
        "mlperf_kws": [1, 49, 10],
        "mlperf_vww": [3, 96, 96],
        "mlperf_ic": [3, 32, 32],
        "resnet18": [3, 64, 64],
    }
    shape = next((shape for start, shape in images.items() if name.startswith(start)), [4, 128])
    keys: dict[str, Any] = {"training.model_name": name, "training.batch_size": batch}
    if "AD_" in name or name == "mlperf_ad":
        keys["common.task_type"] = "anomaly_detection"
    return keys | {
        "dataset.synthetic": {"samples": max(16, 8 * batch), "shape": shape, "classes": 4}
    }


def zoo() -> Misses:
    columns = [(batch, kind) for batch in (1, 32) for kind in ("train", "infer")]
    print_heading("Native over eager", *(f"Batch {batch}, {kind}" for batch, kind in columns))
    for name in sorted(file.stem for file in (ROOT / "configs/models").glob("*.yaml")):
        if name.endswith("_steps"):  # generated data has no label for each step
            continue
        gains = []
        for batch in (1, 32):
            keys = zoo_keys(name, batch)
            try:
                bench(keys, 1)
            except subprocess.CalledProcessError:
                keys = zoo_keys(name, max(batch, 2))  # a batch norm on flat features
            rounds = [
                [
                    bench(keys | {"training.compile_backend": backend}, 5)
                    for backend in ("native", "eager")
                ]
                for _ in range(3)
            ]
            if rounds[0][0][0]["compile_backend"] != "native":
                yield f"{name} does not run in native"
            gains += [
                statistics.median(
                    eager[kind]["median_ms"] / native[kind]["median_ms"] for native, eager in rounds
                )
                for kind in (0, 1)
            ]
        print_row(name, *gains)
        if min(gains) < 1:
            yield f"{name} is slower in native than in eager"


def beside_a_busy_process(contender: Contender) -> float:
    with subprocess.Popen(["sh", "-c", "while :; do :; done"]) as busy:
        try:
            return contender()
        finally:
            busy.kill()


def busy() -> Misses:
    """Two threads on one core stand for a quota, which takes root to set."""
    two, one = (
        ["taskset", "-c", ",".join(map(str, sorted(os.sched_getaffinity(0))[:count]))]
        for count in (2, 1)
    )
    print_heading("Times slower", "Beside a busy process", "With two threads on one core")
    for name in [*SMALL, "fcn"]:
        workload = load_workload(name)
        usual = trainhost(workload)
        contenders: dict[str, Contender] = {
            "idle": usual,
            "busy": lambda usual=usual: beside_a_busy_process(usual),  # type: ignore[misc]
            "two": trainhost(workload, prefix=two, threads=2),
            "one": trainhost(workload, prefix=one, threads=2),
        }
        times = interleave(contenders, ROUNDS)
        losses = times["busy"] / times["idle"], times["one"] / times["two"]
        print_row(name, *losses)
        if max(losses) > 2.5:
            yield f"{name} is over 2.5 times slower on a busy machine"


def libtorch() -> Misses:
    print_heading("Times Python's eager", "eager", "aot_eager")
    for name in [*SMALL, "fcn"]:
        workload = load_workload(name)
        own = {backend: trainhost(workload, backend) for backend in ("eager", "aot_eager")}
        times = interleave(own | pytorches(workload, False), ROUNDS)
        gains = [best_of(times) / times[backend] for backend in own]
        print_row(name, *gains)
        if min(gains) < 1:
            yield f"{name} is slower through LibTorch than in Python"


def start() -> Misses:
    times = []
    for _ in range(21):
        before = time.perf_counter()
        subprocess.run([BINARY, "--help"], stdout=subprocess.DEVNULL, check=True)
        times.append(1000 * (time.perf_counter() - before))
    print(f"\ntrainhost --help: {statistics.median(times):.1f} ms")
    if statistics.median(times) >= 50:
        yield "--help takes 50 ms or more"


if __name__ == "__main__":
    sys.exit(run_checks(__doc__, shapes, zoo, busy, libtorch, start))
