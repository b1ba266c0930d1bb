"""The pre-flight's prediction against the peak that NVIDIA's driver sees."""

import os
import subprocess
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from tests.benchmarks.memory import MODELS
from tests.benchmarks.workloads import Misses, print_heading, print_row
from tests.devices.stages.host import Host, Keys, RunError
from tests.end_to_end.program import training
from tests.oracle.torch_model import Layers, zoo_layers

MIB = 2**20
# A run that takes more than was predicted may fail. One that takes less is only refused early.
MOST_UNDER, MOST_OVER = 0.15, 0.5
# What the libraries load varies with the model, by up to about this.
SLACK_BYTES = 128 * MIB
LARGEST_RUN_BYTES = 10 * 2**30
FUSED_MODELS = ("mlp", "CLS_13k_NPU", "CLS_1k_NPU")
MORE_MODELS = {
    "mlp": (zoo_layers("mlp"), 64, [8]),
    "MobileNetV2_58k_NPU": (zoo_layers("MobileNetV2_58k_NPU"), 256, [3, 96, 96]),
    "transformer": (zoo_layers("transformer"), 512, [3, 1024]),
    "LSTM of 256": ([{"op": "lstm", "hidden_size": 256}, "linear"], 512, [8, 512]),
}


def bytes_by_process() -> Counter[int]:
    query = ["nvidia-smi", "--query-compute-apps=pid,used_memory", "--format=csv,noheader,nounits"]
    rows = (line.split(",") for line in subprocess.check_output(query, text=True).splitlines())
    return Counter({int(process): int(size) * MIB for process, size in rows})


@contextmanager
def watching_peaks() -> Iterator[Counter[int]]:
    """The allocator keeps what it has taken, so a peak lasts until the run ends."""
    peaks: Counter[int] = Counter()
    done = threading.Event()

    def watch() -> None:
        while not done.wait(0.02):
            for process, size in bytes_by_process().items():
                peaks[process] = max(peaks[process], size)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield peaks
    finally:
        done.set()
        watcher.join()


def job_of(layers: Layers, batch: int, shape: list[int]) -> Keys:
    return {
        "model.layers": layers,
        "dataset.synthetic": {"samples": 9 * batch // 2, "shape": shape, "classes": 4},
        "dataset.split_factor": [0.8, 0.2, 0],
        **training(batch_size=batch, training_epochs=3, learning_rate=1e-5),
    }


def memory(host: Host) -> Misses:
    if host.device != "cuda":
        print("\nSkipped: it asks NVIDIA's driver. For the CPU, run ./dev verify memory.")
        return
    # The budget is what is free once the GPU is open, so opening it is no part of the prediction.
    torch.cuda.mem_get_info()
    opening = bytes_by_process()[os.getpid()]
    print(f"\nOpening the GPU takes {opening / 1e6:.0f} MB, which the peaks leave out.")
    models = MODELS | MORE_MODELS
    cases = [
        (name, backend)
        for name in models
        for backend in ("eager", "cuda_graph", "fused")
        if backend in host.backends and (backend != "fused" or name in FUSED_MODELS)
    ]
    jobs = (job_of(*models[name]) | training(compile_backend=backend) for name, backend in cases)
    with watching_peaks() as peaks:
        runs = list(host.train_all(jobs, max(host.facts["memory_bytes"] // LARGEST_RUN_BYTES, 1)))
    print_heading("Model", "Backend", "Predicted MB", "The plugin's peak", "Driver's", "Off by")
    for (name, backend), run in zip(cases, runs, strict=True):
        if isinstance(run, RunError):
            yield f"{name} in {backend}: {run}"
            continue
        if run.process not in peaks:
            yield f"{name} in {backend}: nvidia-smi does not list its process"
            continue
        predicted, reported = (run.summary["memory"][k] for k in ("predicted_bytes", "peak_bytes"))
        peak = max(peaks[run.process] - opening, 1)
        sizes = (round(size / 1e6) for size in (predicted, reported, peak))
        print_row(name, backend, *sizes, f"{predicted / peak - 1:+.0%}")
        if (
            not -MOST_UNDER * peak - SLACK_BYTES
            <= predicted - peak
            <= MOST_OVER * peak + SLACK_BYTES
        ):
            yield f"the prediction for {name} in {backend} is off by {predicted / peak - 1:+.0%}"
