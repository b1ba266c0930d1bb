"""trainhost's layer lists as torch.nn modules, written from the docs and not from its code."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import nn

from tests.oracle.more_layers import OF_BRANCHES, OF_ONE, Combined, MaskedAttention, with_weights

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


class Branches(nn.ModuleList):
    def __init__(self, op: str, branches: list[nn.Sequential], dim: int) -> None:
        super().__init__(branches)
        self.op, self.dim = op, dim

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        first, *others = (branch(x) for branch in self)
        if self.op == "concat":
            return torch.cat([first, *others], self.dim + 1)
        return torch.add(first, torch.stack(others).sum(0), alpha=1 if self.op == "add" else -1)


class Function(nn.Module):
    def __init__(self, function: Callable[[torch.Tensor], torch.Tensor]) -> None:
        super().__init__()
        self.function = function

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.function(x)


def recurrent(
    op: str, channels: int, return_sequences: bool = False, **arguments: Any
) -> nn.Module:
    module = (nn.LSTM if op == "lstm" else nn.GRU)(channels, batch_first=True, **arguments)
    module.register_forward_pre_hook(lambda _, inputs: inputs[0].transpose(1, 2))

    def result(_: nn.Module, __: object, outputs: tuple[Any, Any]) -> Any:
        if return_sequences:
            return outputs[0].transpose(1, 2)
        # The backward direction ends at the first step.
        final_states = outputs[1][0] if op == "lstm" else outputs[1]
        return final_states[-1 - module.bidirectional :].transpose(0, 1).flatten(1)

    module.register_forward_hook(result)
    return module


PLAIN: dict[str, type[nn.Module]] = {
    "gelu": nn.GELU,
    "transpose": Transpose,
    "relu": nn.ReLU,
    "relu6": nn.ReLU6,
    "leaky_relu": nn.LeakyReLU,
    "elu": nn.ELU,
    "silu": nn.SiLU,
    "hardswish": nn.Hardswish,
    "softplus": nn.Softplus,
    "tanh": nn.Tanh,
    "sigmoid": nn.Sigmoid,
    "dropout": nn.Dropout,
    "flatten": nn.Flatten,
    "max_pool1d": nn.MaxPool1d,
    "avg_pool1d": nn.AvgPool1d,
    "max_pool2d": nn.MaxPool2d,
    "avg_pool2d": nn.AvgPool2d,
}
FUNCTIONS: dict[str, Callable[..., torch.Tensor]] = {
    "global_avg_pool": lambda x: x.flatten(2).mean(2),
    "global_max_pool": lambda x: x.flatten(2).max(2).values,
    "upsample": nn.functional.interpolate,
    "pad": lambda x, padding, mode="constant": nn.functional.pad(x, padding, mode),
    "reshape": lambda x, shape: x.reshape(-1, *shape),
}


def make_module(op: str, arguments: dict[str, Any], x: torch.Tensor, classes: int) -> nn.Module:
    shape = list(x.shape[1:])
    if op in ("conv1d", "conv2d"):
        return (nn.Conv1d if op == "conv1d" else nn.Conv2d)(x.shape[1], **arguments)
    if op == "linear":
        return nn.Linear(x.shape[-1], **{"out_features": classes, **arguments})
    if op in ("lstm", "gru"):
        return recurrent(op, x.shape[1], **arguments)
    if op == "batch_norm":
        return (nn.BatchNorm2d if x.ndim == 4 else nn.BatchNorm1d)(x.shape[1], **arguments)
    if op == "layer_norm":
        return nn.LayerNorm(x.shape[-1], **arguments)
    if op == "position_embedding":
        return PositionEmbedding(x.shape[1:])
    if op == "attention" and arguments.keys() & {"causal", "dropout"}:
        return MaskedAttention(x.shape[-1], **arguments)
    if op == "attention":
        return SelfAttention(x.shape[-1], batch_first=True, **arguments)
    if op == "residual":
        return Residual(*build(arguments["layers"], shape, classes))
    if op in ("add", "subtract", "concat"):
        branches = [build(layers, shape, classes) for layers in arguments["branches"]]
        return Branches(op, branches, arguments.get("dim", 0))
    if op == "global_avg_pool" and x.ndim == 3:
        return nn.Sequential(nn.AdaptiveAvgPool1d(1), nn.Flatten())
    if op in OF_BRANCHES:
        branches = [build(layers, shape, classes) for layers in arguments.pop("branches")]
        return Combined(partial(OF_BRANCHES[op], **arguments), branches)
    if op in FUNCTIONS | OF_ONE:
        return Function(partial((FUNCTIONS | OF_ONE)[op], **arguments))
    return with_weights(op, x.shape[1], arguments) or PLAIN[op](**arguments)


def build(layers: Layers, shape: list[int], classes: int) -> nn.Sequential:
    model = nn.Sequential()
    x = torch.zeros(2, *shape)
    for layer in layers:
        arguments = {"op": layer} if isinstance(layer, str) else dict(layer)
        module = make_module(arguments.pop("op"), arguments, x, classes)
        x = module.eval()(x)
        model.append(module)
    return model.train()
