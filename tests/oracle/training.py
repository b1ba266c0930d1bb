"""trainhost's training loop as a PyTorch user would write it."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from torch import nn


class Epoch(NamedTuple):
    rate: float
    loss: float
    norm: float  # of its last update
    skipped: int


def make_optimizer(model: nn.Module, options: dict[str, Any]) -> torch.optim.Optimizer:
    common = {"lr": options["learning_rate"], "weight_decay": options["weight_decay"]}
    name = options["optimizer"]
    if name.startswith("sgd"):
        nesterov = name == "sgd_nesterov"
        return torch.optim.SGD(model.parameters(), momentum=0.9, nesterov=nesterov, **common)
    kind = torch.optim.AdamW if name == "adamw" else torch.optim.Adam
    return kind(model.parameters(), **common)


def train_in_pytorch(
    model: nn.Module,
    x: torch.Tensor,
    y: torch.Tensor,
    options: dict[str, Any],
    dtype: torch.dtype | None = None,
) -> Iterator[Epoch]:
    """`options` are the config's training keys, and `dtype` is autocast's."""
    optimizer = make_optimizer(model, options)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, options["training_epochs"])
    scaler = torch.amp.GradScaler(x.device.type, enabled=dtype == torch.float16)
    size, accumulation = options["batch_size"], options.get("gradient_accumulation_steps", 1)
    dropouts: list[Any] = [module for module in model.modules() if hasattr(module, "first_place")]
    update = 0
    for _ in range(options["training_epochs"]):
        total, skipped = 0.0, 0
        for window in torch.split(torch.arange(len(x)), size * accumulation):
            optimizer.zero_grad()
            for batch in torch.split(window, size):
                for module in dropouts:
                    module.update, module.first_place = update, int(batch[0] - window[0])
                with torch.autocast(x.device.type, dtype, enabled=dtype is not None):
                    loss = nn.functional.cross_entropy(model(x[batch]), y[batch], reduction="sum")
                torch.autograd.backward(scaler.scale(loss / len(window)))
                total += loss.item()
            scaler.unscale_(optimizer)
            norm = nn.utils.clip_grad_norm_(model.parameters(), options.get("grad_clip_norm", 1e9))
            nn.utils.clip_grad_value_(model.parameters(), options.get("grad_clip_value", 1e9))
            scale = scaler.get_scale()
            scaler.step(optimizer)
            scaler.update()
            skipped += scaler.get_scale() < scale
            update += 1
        yield Epoch(float(schedule.get_last_lr()[0]), total / len(x), norm.item(), skipped)
        schedule.step()
