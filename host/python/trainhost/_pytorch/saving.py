"""Writes a module's model, as host/store/torch_model.hpp describes the file."""

import json
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from .. import _core
from .._errors import InputError, TrainhostWarning
from .examples import Example
from .models import Model, captured, error_at, has_fractions, state_of, statistics_of
from .values import Node, Scope, Value, as_real, needed_by, of_one, scope

HUGE = 1e30  # what a file holds for infinity
MOST_LISTED = 256  # the numbers of a constant in the graph; more make a buffer
MOST_EXACT = 2**24  # whole numbers are kept in floats


def as_array(tensor: Tensor) -> NDArray[np.float32]:
    return as_real(tensor.detach()).to("cpu", torch.float32).contiguous().numpy()


def as_attribute(value: Any) -> Any:
    if isinstance(value, str):
        return value
    numbers = value if isinstance(value, list | tuple) else [value]
    return [
        int(n) if isinstance(n, int) and abs(n) <= 2**31 else min(max(float(n), -HUGE), HUGE)
        for n in numbers
    ]


class Writer:
    def __init__(self, module: nn.Module, model: Model) -> None:
        self.model, self.state = model, state_of(module)
        self.tensors: dict[str, NDArray[np.float32]] = {}
        self.variables: list[dict[str, Any]] = []
        self.calls: list[dict[str, Any]] = []
        self.numbers = {x.node: number for number, x in enumerate(model.inputs)}
        self.reshapes: dict[tuple[Node, tuple[int, ...]], int] = {}

    def graph(self) -> dict[str, Any]:
        nodes = needed_by(self.model.output)
        self.add_variables(nodes)
        for node in nodes:
            if node not in self.numbers:
                self.numbers[node] = self.add_call(node)
        inputs = [
            {"name": x.node.name, "shape": x.shape[1:], "integer": not x.dtype.is_floating_point}
            for x in self.model.inputs
        ]
        output = self.number_of(self.model.output, self.model.output.node)
        return {
            "inputs": inputs,
            "variables": self.variables,
            "calls": self.calls,
            "output": output,
        }

    def add_variable(self, name: str, data: Tensor, is_parameter: bool, is_frozen: bool) -> int:
        self.tensors[name] = as_array(data)
        self.variables.append({"name": name, "parameter": is_parameter, "frozen": is_frozen})
        return len(self.model.inputs) + len(self.variables) - 1

    def add_variables(self, nodes: list[Node]) -> None:
        """A parameter that no gradient reaches is frozen, since PyTorch would not decay it."""
        learning = {node.name for node in needed_by(self.model.output, ("detach", "less", "equal"))}
        fixed = statistics_of(nodes, False)
        if both := fixed & statistics_of(nodes, True):
            raise InputError(f"module: {min(both)} is used both in training and in eval mode")
        used = {
            node.name: node
            for node in nodes
            if node.op in ("variable", "known") and "data" not in node.attributes
        }
        for name, tensor in self.state.items():
            is_parameter = isinstance(tensor, nn.Parameter)
            if not has_fractions(tensor) or tensor.numel() == 0:
                continue
            if not is_parameter and not bool((tensor.abs() <= HUGE).all()):
                continue
            if is_parameter or name in used:
                is_fixed = (
                    not (tensor.requires_grad and name in learning)
                    if is_parameter
                    else name in fixed
                )
                number = self.add_variable(name, tensor, is_parameter, is_fixed)
                if name in used:
                    self.numbers[used[name]] = number
            else:
                self.tensors[name] = as_array(tensor)
        for node in nodes:
            if node in self.numbers:
                continue
            if node.op == "variable":
                data, is_parameter = node.attributes["data"], True
            elif (
                node.data is not None
                and Value(node, node.shape).fill is None
                and node.data.numel() > MOST_LISTED
            ):
                data, is_parameter = self.finite(node), False
            else:
                continue
            name = f"{node.place.layer or 'model'}:{node.name.rpartition('.')[2] or 'constant'}"
            name += f":{len(self.variables)}" if name in self.tensors else ""
            self.numbers[node] = self.add_variable(name, data, is_parameter, is_parameter)

    def finite(self, node: Node) -> Tensor:
        assert node.data is not None
        data = node.data.double().reshape(node.shape)
        if bool(data.isnan().any()):
            raise error_at(node, f"gives {node.name or 'a constant'} with a NaN")
        if not node.data.is_floating_point() and bool((data.abs() > MOST_EXACT).any()):
            raise error_at(
                node, f"gives a whole number past {MOST_EXACT}, which a float cannot hold"
            )
        return data.clamp(-HUGE, HUGE)

    def add_call(self, node: Node) -> int:
        if node.op != "known":
            attributes = {k: v for k, v in node.attributes.items() if k != "moves"}
            operands = [x and self.number_of(x, node) for x in node.operands]
            return self.append(node, node.op, operands, node.shape, attributes)
        values = self.finite(node).flatten()
        values = values[:1] if bool((values == values[:1]).all()) else values
        attributes = {"shape": node.shape or (1,), "values": values.tolist()}
        return self.append(node, "constant", [], node.shape, attributes)

    def number_of(self, x: Value, user: Node) -> int:
        shape, number = of_one(x.shape), self.numbers[x.node]
        if shape == x.node.shape:
            return number
        if (x.node, shape) not in self.reshapes:
            attributes = {"shape": shape or (1,)}
            self.reshapes[x.node, shape] = self.append(user, "reshape", [number], shape, attributes)
        return self.reshapes[x.node, shape]

    def append(self, node: Node, op: str, operands: Any, shape: Any, attributes: Any) -> int:
        place = node.place
        source = f"{Path(place.file).name}:{place.line}" if place.file else "the module"
        self.calls.append(
            {
                "name": place.layer or "model",
                "op": op,
                "operands": operands,
                "attributes": {key: as_attribute(value) for key, value in attributes.items()},
                "shape": shape,
                "source": source + (f", in the layer {place.layer}" if place.layer else ""),
            }
        )
        return len(self.model.inputs) + len(self.variables) + len(self.calls) - 1


def save(module: nn.Module, example: Any, path: Path, output: int | str | None) -> None:
    if not isinstance(module, nn.Module) or isinstance(module, torch.jit.ScriptModule):
        raise InputError(f"module: is a {type(module).__name__}; give the torch.nn.Module itself")
    for name, tensor in state_of(module).items():
        if nn.parameter.is_lazy(tensor) or tensor.is_meta:
            raise InputError(f"module: {name} has no numbers yet; run the module once first")
    arguments = Example(module, example, output)
    model = captured(module, arguments)
    scope.set(Scope(model.samples))
    writer = Writer(module, model)
    _core.write_model(path, json.dumps(writer.graph(), separators=(",", ":")), writer.tensors)
    if arguments.left_out:
        warnings.warn(
            f"module: returns several results, and only the first is trained, not "
            f"{arguments.left_out}; choose one with output=",
            TrainhostWarning,
            stacklevel=3,
        )
