"""A workload's step in PyTorch and in Lightning, with the batch already in memory."""

import logging
import time
import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch import nn

from tests.benchmarks.workloads import SECONDS, Contender, Workload
from tests.oracle.torch_model import build


def time_steps(step: Callable[[], object]) -> float:
    start = time.perf_counter()
    for _ in range(3):
        if time.perf_counter() - start < SECONDS:
            step()
    steps, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < SECONDS:
        step()
        steps += 1
    return 1000 * elapsed / steps


def make_module(workload: Workload) -> nn.Module:
    if workload.module is None:
        return build(workload.layers, workload.shape, workload.classes)
    module: nn.Module = workload.module()
    return module


def set_up(
    workload: Workload, device: str = "cpu", *, capturable: bool = False
) -> tuple[nn.Module, torch.optim.Adam, torch.Tensor, torch.Tensor]:
    model = make_module(workload).to(device)
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-4, fused=True, capturable=capturable)
    x = torch.randn(workload.batch, *workload.shape, device=device)
    return model, optimizer, x, torch.randint(workload.classes, (workload.batch,), device=device)


def make_step(
    workload: Workload,
    device: str = "cpu",
    *,
    compiled: dict[str, Any] | None = None,
    capturable: bool = False,
) -> Callable[[], None]:
    """`compiled` holds torch.compile's arguments; without it, the step is eager."""
    model, optimizer, x, y = set_up(workload, device, capturable=capturable)

    def eager_loss() -> torch.Tensor:
        return nn.functional.cross_entropy(model(x), y)

    loss = eager_loss if compiled is None else torch.compile(eager_loss, **compiled)

    def step() -> None:
        optimizer.zero_grad()
        torch.autograd.backward(loss())
        optimizer.step()

    return step


def pytorch(workload: Workload, threads: int, *, compiled: bool = False) -> Contender:
    torch.set_num_threads(threads)
    step = make_step(workload, compiled={"dynamic": False} if compiled else None)

    def measure() -> float:
        torch.set_num_threads(threads)
        return time_steps(step)

    step()  # compiles
    return measure


def lightning(workload: Workload, threads: int) -> Contender:
    """With its logger, checkpoints and progress bar off."""
    from lightning import pytorch as pl  # here, since the rest runs without it

    logging.getLogger("lightning.pytorch").setLevel(logging.ERROR)
    logging.getLogger("lightning.pytorch.utilities.rank_zero").setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", module="lightning")
    model, optimizer, x, y = set_up(workload)
    starts: list[float] = []

    def training_step(_: Any, batch: list[torch.Tensor]) -> torch.Tensor:
        starts.append(time.perf_counter())
        return nn.functional.cross_entropy(model(batch[0]), batch[1])

    methods = {"training_step": training_step, "configure_optimizers": lambda _: optimizer}
    module = type("Module", (pl.LightningModule,), methods)()
    module.model = model

    def measure() -> float:
        torch.set_num_threads(threads)
        starts.clear()
        trainer = pl.Trainer(
            accelerator="cpu", max_epochs=1, max_time={"seconds": 2 * SECONDS}, barebones=True
        )
        trainer.fit(module, ([x, y] for _ in range(10**9)))
        return 1000 * (starts[-1] - starts[3]) / (len(starts) - 4)

    return measure


def step_flops(workload: Workload) -> float:
    """Of the products: 2 for each multiply-add forward, and twice that backward."""
    model, _, x, _ = set_up(workload)
    total = 0
    for module in model.children():
        x, before = module(x), x
        if isinstance(module, nn.Conv1d | nn.Conv2d | nn.Linear):
            total += x.numel() * module.weight[0].numel()
        if isinstance(module, nn.LSTM):
            total += before[:, 0].numel() * sum(
                p.numel() for p in module.parameters() if p.ndim == 2
            )
    return 6 * total
