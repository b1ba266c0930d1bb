"""trainhost's layer lists as torch.nn modules, written from the docs and not from its code."""

from pathlib import Path
from typing import Any

import torch
from torch import nn

ROOT = Path(__file__).resolve().parents[2]

Layers = list[str | dict[str, Any]]


def zoo_layers(name: str) -> Layers:
    import yaml  # here, since a machine that only checks its GPU may not have it

    layers: Layers = yaml.safe_load((ROOT / f"configs/models/{name}.yaml").read_text())["layers"]
    return layers


class Transpose(nn.Module):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x.transpose(1, 2).contiguous()


class PositionEmbedding(nn.Module):
    def __init__(self, shape: torch.Size) -> None:
        super().__init__()
        self.weight = nn.Parameter(0.02 * torch.randn(shape))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x + self.weight


class SelfAttention(nn.MultiheadAttention):
    def forward(self, x: torch.Tensor) -> torch.Tensor:  # type: ignore[override]
        return super().forward(x, x, x, need_weights=False)[0]


class Residual(nn.Sequential):
    def forward(self, input: torch.Tensor) -> torch.Tensor:
        branch = input
        for module in self:
            branch = module(branch)
        return input + branch


def make_module(op: str, arguments: dict[str, Any], x: torch.Tensor, classes: int) -> nn.Module:
    if op == "conv1d":
        return nn.Conv1d(x.shape[1], **arguments)
    if op == "linear":
        return nn.Linear(x.shape[-1], **{"out_features": classes, **arguments})
    if op == "batch_norm":
        return nn.BatchNorm1d(x.shape[1], **arguments)
    if op == "global_avg_pool":
        return nn.Sequential(nn.AdaptiveAvgPool1d(1), nn.Flatten())
    if op == "layer_norm":
        return nn.LayerNorm(x.shape[-1], **arguments)
    if op == "position_embedding":
        return PositionEmbedding(x.shape[1:])
    if op == "attention":
        return SelfAttention(x.shape[-1], batch_first=True, **arguments)
    if op == "residual":
        return Residual(*build(arguments["layers"], list(x.shape[1:]), classes))
    plain: dict[str, type[nn.Module]] = {
        "gelu": nn.GELU,
        "transpose": Transpose,
        "relu": nn.ReLU,
        "tanh": nn.Tanh,
        "sigmoid": nn.Sigmoid,
        "dropout": nn.Dropout,
        "flatten": nn.Flatten,
        "max_pool1d": nn.MaxPool1d,
        "avg_pool1d": nn.AvgPool1d,
    }
    return plain[op](**arguments)


def build(layers: Layers, shape: list[int], classes: int) -> nn.Sequential:
    model = nn.Sequential()
    x = torch.zeros(2, *shape)
    for layer in layers:
        arguments = {"op": layer} if isinstance(layer, str) else dict(layer)
        module = make_module(arguments.pop("op"), arguments, x, classes)
        x = module.eval()(x)
        model.append(module)
    return model.train()
