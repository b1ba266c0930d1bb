"""trainhost's layer lists as torch.nn modules, written from the docs and not from its code."""

from pathlib import Path
from typing import Any

import torch
import yaml
from torch import nn

ROOT = Path(__file__).resolve().parents[2]

Layers = list[str | dict[str, Any]]


def zoo_layers(name: str) -> Layers:
    layers: Layers = yaml.safe_load((ROOT / f"configs/models/{name}.yaml").read_text())["layers"]
    return layers


def make_module(op: str, arguments: dict[str, Any], x: torch.Tensor, classes: int) -> nn.Module:
    if op == "conv1d":
        return nn.Conv1d(x.shape[1], **arguments)
    if op == "linear":
        return nn.Linear(x.shape[-1], **{"out_features": classes, **arguments})
    if op == "batch_norm":
        return nn.BatchNorm1d(x.shape[1], **arguments)
    if op == "global_avg_pool":
        return nn.Sequential(nn.AdaptiveAvgPool1d(1), nn.Flatten())
    plain: dict[str, type[nn.Module]] = {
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
