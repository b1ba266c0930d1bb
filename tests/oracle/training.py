"""trainhost's training loop as a PyTorch user would write it."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from torch import nn
from torch.optim import lr_scheduler


class Epoch(NamedTuple):
    rate: float
    loss: float
    norm: float  # of its last update
    skipped: int


def make_optimizer(model: nn.Module, options: dict[str, Any]) -> torch.optim.Optimizer:
    """A parameter's `rate_scale`, if it has one, multiplies its rate."""
    rate = options["learning_rate"]
    groups: Any = list(model.parameters())
    if any(hasattr(p, "rate_scale") for p in groups):
        groups = [{"params": [p], "lr": rate * getattr(p, "rate_scale", 1)} for p in groups]
    common = {"lr": rate, "weight_decay": options["weight_decay"]}
    name, momentum = options["optimizer"], options.get("momentum", 0.9)
    if name.startswith("sgd"):
        return torch.optim.SGD(groups, momentum=momentum, nesterov=name == "sgd_nesterov", **common)
    if name == "rmsprop":
        alpha, eps = options.get("rmsprop_alpha", 0.9), options.get("optimizer_eps", 0.0316)
        return torch.optim.RMSprop(groups, alpha=alpha, eps=eps, momentum=momentum, **common)
    first, second = options.get("betas", (0.9, 0.999))
    kind = torch.optim.AdamW if name == "adamw" else torch.optim.Adam
    return kind(groups, betas=(first, second), eps=options.get("optimizer_eps", 1e-8), **common)


def make_schedule(
    optimizer: torch.optim.Optimizer, options: dict[str, Any], updates: int
) -> lr_scheduler.LRScheduler:
    name, gamma = options.get("lr_scheduler", "cosine"), options.get("lr_gamma", 0.1)
    if name == "step":
        return lr_scheduler.StepLR(optimizer, options["lr_step_size"], gamma)
    if name == "exponential":
        return lr_scheduler.ExponentialLR(optimizer, gamma)
    if name == "one_cycle":
        rate = options["learning_rate"]
        return lr_scheduler.OneCycleLR(optimizer, rate, updates, cycle_momentum=False)
    if name == "plateau":
        patience = options["lr_patience"]
        return lr_scheduler.ReduceLROnPlateau(optimizer, factor=gamma, patience=patience)
    if name == "none":
        return lr_scheduler.ConstantLR(optimizer, 1)
    return lr_scheduler.CosineAnnealingLR(optimizer, options["training_epochs"])


def train_in_pytorch(
    model: nn.Module,
    x: torch.Tensor,
    y: torch.Tensor,
    options: dict[str, Any],
    dtype: torch.dtype | None = None,
) -> Iterator[Epoch]:
    """`options` are the config's training keys, and `dtype` is autocast's."""
    optimizer = make_optimizer(model, options)
    scaler = torch.amp.GradScaler(x.device.type, enabled=dtype == torch.float16)
    size, accumulation = options["batch_size"], options.get("gradient_accumulation_steps", 1)
    windows = torch.split(torch.arange(len(x)), size * accumulation)
    schedule = make_schedule(optimizer, options, options["training_epochs"] * len(windows))
    moves_each_update = isinstance(schedule, lr_scheduler.OneCycleLR)
    criterion = nn.CrossEntropyLoss(
        reduction="sum", label_smoothing=options.get("label_smoothing", 0)
    )
    dropouts: list[Any] = [module for module in model.modules() if hasattr(module, "first_place")]
    update = 0
    for _ in range(options["training_epochs"]):
        total, skipped, rate = 0.0, 0, max(group["lr"] for group in optimizer.param_groups)
        for window in windows:
            optimizer.zero_grad()
            for batch in torch.split(window, size):
                for module in dropouts:
                    module.update, module.first_place = update, int(batch[0] - window[0])
                with torch.autocast(x.device.type, dtype, enabled=dtype is not None):
                    loss = criterion(model(x[batch]), y[batch])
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
            if moves_each_update:
                schedule.step()
        yield Epoch(float(rate), total / len(x), norm.item(), skipped)
        if isinstance(schedule, lr_scheduler.ReduceLROnPlateau):
            schedule.step(total / len(x))
        elif not moves_each_update:
            schedule.step()
