"""A step of each workload of configs/bench, beside PyTorch's on the same device."""

import multiprocessing
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import replace
from threading import Barrier

import torch

from tests.benchmarks.torch_peers import make_step
from tests.benchmarks.workloads import Misses, Workload, load_workload, print_heading, print_row
from tests.devices.stages.host import Host, Keys
from tests.end_to_end.program import training

NAMES = ("mlp", "cls1k", "cls13k", "lenet", "lstm", "fcn")
NOT_FUSED = ("lenet", "lstm")
# Times torch.compile(mode="reduce-overhead"), on an H100 or its like.
FUSED_AIMS = {"mlp": 5, "cls1k": 5, "cls13k": 5}
STEPS = 64  # of a round
ROUNDS = 5  # after one that warms up

Step = Callable[[], object]


def job_of(workload: Workload, **more: object) -> Keys:
    data = {"samples": STEPS * workload.batch, "shape": workload.shape, "classes": workload.classes}
    keys = {"dataset.synthetic": data, "model.layers": workload.layers}
    options = {"batch_size": workload.batch, "learning_rate": 1e-4, "weight_decay": 0}
    return {**keys, **training(**options, training_epochs=1 + ROUNDS, **more)}


def time_trainhost(host: Host, keys: Keys) -> float:
    """Milliseconds a step in the real loop, with shuffling, batch assembly and the upload."""
    seconds: float = statistics.median(e["train_seconds"] for e in host.train(keys).epochs[1:])
    return 1000 * seconds / STEPS


def pytorch_step(workload: Workload, device: str, way: str) -> Step:
    """With fused Adam, and the batch already on the device."""
    compiled = {"mode": "reduce-overhead"} if way == "compile" else None
    step = make_step(workload, device, compiled=compiled, capturable=way == "graph")
    if way != "graph":
        step()  # compiles
        return step
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()  # type: ignore[no-untyped-call]
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        for _ in range(3):
            step()
    with torch.cuda.graph(graph, stream=stream):
        step()

    def replay() -> Step:
        graph.replay()
        return step  # which keeps the graph's tensors alive

    return replay


def time_pytorch(
    name: str, device: str, ready: Barrier, turn: AbstractContextManager[object]
) -> dict[str, float]:
    """Runs in a process of its own. All compile at once, and are then timed one at a time."""
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    ways = ["eager", "compile", "graph"] if device == "cuda" else ["eager"]
    try:
        steps = {way: pytorch_step(load_workload(name), device, way) for way in ways}
    finally:
        ready.wait()

    def time_round(step: Step) -> float:
        start = time.perf_counter()
        for _ in range(STEPS):
            step()
        getattr(torch, device).synchronize()
        return 1000 * (time.perf_counter() - start) / STEPS

    with turn:
        return {
            way: statistics.median([time_round(step) for _ in range(1 + ROUNDS)][1:])
            for way, step in steps.items()
        }


def compare_with_pytorch(host: Host) -> Misses:
    backends = [backend for backend in host.backends if backend != "aot_eager"]
    workloads = {name: load_workload(name) for name in NAMES}
    context = multiprocessing.get_context("spawn")
    with context.Manager() as shared, ProcessPoolExecutor(len(NAMES), context) as pool:
        ready, turn = shared.Barrier(1 + len(NAMES)), shared.Lock()
        peers = [pool.submit(time_pytorch, name, host.device, ready, turn) for name in NAMES]
        if "inductor" in backends:  # fills the cache
            list(host.train_all(job_of(w, compile_backend="inductor") for w in workloads.values()))
        ready.wait()
        theirs = [peer.result() for peer in peers]
    print_heading("ms a step, fp32", *backends, *(f"PyTorch {way}" for way in theirs[0]))
    for (name, workload), times in zip(workloads.items(), theirs, strict=True):
        ours = {
            backend: time_trainhost(host, job_of(workload, compile_backend=backend))
            for backend in backends
            if backend != "fused" or name not in NOT_FUSED
        }
        print_row(name, *(ours.get(backend, "") for backend in backends), *times.values())
        if "fused" in ours and (gain := times["compile"] / ours["fused"]) < FUSED_AIMS.get(name, 0):
            yield f"fused trains {name} {gain:.1f} times as fast as torch.compile"


def compare_precisions(host: Host) -> None:
    workload = replace(load_workload("fcn"), batch=512)
    modes = ("default", "max-autotune")
    print_heading(f"ms a step of fcn at batch {workload.batch}", *modes)
    for precision in ("fp32", "tf32", "bf16"):
        if precision in host.facts["precisions"]:
            jobs = (job_of(workload, precision=precision, compile_mode=mode) for mode in modes)
            print_row(precision, *(time_trainhost(host, job) for job in jobs))


def speed(host: Host) -> Misses:
    yield from compare_with_pytorch(host)
    if host.device != "cpu":
        compare_precisions(host)
