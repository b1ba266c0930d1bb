"""How a module is called with its inputs, and which of its results is the model's output."""

import inspect
import operator
from collections.abc import Mapping, Sequence
from dataclasses import fields, is_dataclass
from typing import Any
from unittest import mock

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_flatten_with_path, tree_unflatten

from .._errors import InputError

# What libraries call the output that a loss is computed from.
USUAL_OUTPUTS = ("logits", "prediction_logits", "prediction_outputs", "regression_outputs", "out")


def binds(module: nn.Module, *args: Any, **kwargs: Any) -> bool:
    try:
        inspect.signature(module.forward).bind(*args, **kwargs)
    except TypeError:
        return False
    return True


def attributes_of(module: nn.Module) -> list[Any]:
    """But for those in which a recurrent layer lists its weights."""
    layers = (vars(layer).items() for layer in module.modules())
    return [value for own in layers for name, value in own if not name.startswith("_flat_weight")]


class Example:
    """The tensors among a module's arguments are the model's inputs. All else stays as it is."""

    def __init__(self, module: nn.Module, example: Any, output: int | str | None) -> None:
        self.output = output
        self.calls = 1  # of the module in a row, of which the last gives the output
        self.assigns = False  # whether those have changed an attribute of the module
        self.draw = mock.Mock(return_value=0.0)  # in place of random.random
        self.left_out: list[Any] = []  # the other results, where the choice was a guess
        arguments: tuple[tuple[Any, ...], dict[str, Any]] = ((example,), {})
        if isinstance(example, Mapping):
            named = dict(example)
            arguments = ((), named) if binds(module, **named) else ((named,), {})
        elif isinstance(example, tuple | list) and binds(module, *example):
            arguments = (tuple(example), {})
        parameters = inspect.signature(module.forward).parameters.values()
        words = [
            p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)
        ]
        leaves, self.structure = tree_flatten_with_path(arguments)
        self.leaves = [leaf for _, leaf in leaves]
        arrays = [(path, leaf) for path, leaf in leaves if isinstance(leaf, Tensor | np.ndarray)]
        shapes = [list(leaf.shape) for _, leaf in arrays]
        if not all(shapes) or len({own[0] for own in shapes}) != 1:
            raise InputError(
                f"example: has tensors of the shapes {shapes}; give a batch, or a tuple or dict of "
                "batches, whose first dimension counts the same samples"
            )
        like = next((p for p in module.parameters() if p.is_floating_point()), torch.empty(0))
        self.device = like.device
        self.inputs: dict[str, Tensor] = {}  # each with no samples
        for path, leaf in arrays:
            keys = [getattr(key, "idx", getattr(key, "key", "")) for key in path[1:]]
            if isinstance(keys[0], int):
                keys[0] = words[keys[0]] if keys[0] < len(words) else f"x{keys[0]}"
            is_named = isinstance(keys[-1], str) and keys[-1] not in self.inputs
            empty = leaf[:0].detach() if isinstance(leaf, Tensor) else torch.tensor(leaf[:0])
            name = keys[-1] if is_named else "_".join(map(str, keys))
            self.inputs[name] = empty.to(like.dtype) if empty.is_floating_point() else empty

    def batch(self, samples: int) -> list[Tensor]:
        """Inputs for so many samples, whose memory is never touched."""
        return [
            torch.empty(samples, *x.shape[1:], dtype=x.dtype, device=self.device)
            for x in self.inputs.values()
        ]

    def compute(self, module: nn.Module, inputs: Sequence[Tensor]) -> Tensor:
        given = iter(inputs)
        leaves = [next(given) if isinstance(x, Tensor | np.ndarray) else x for x in self.leaves]
        args, kwargs = tree_unflatten(leaves, self.structure)
        before = attributes_of(module)
        for _ in range(self.calls):
            result = module(*args, **kwargs)
        after = attributes_of(module)
        self.assigns = len(before) != len(after) or any(map(operator.is_not, before, after))
        return self.chosen(result, self.output)

    def chosen(self, result: Any, key: int | str | None) -> Tensor:
        if isinstance(result, Tensor) and key in (None, 0):
            return result
        parts: dict[Any, Any] = {}
        if isinstance(result, Mapping):
            parts = dict(result)
        elif is_dataclass(result):
            parts = {field.name: getattr(result, field.name) for field in fields(result)}
        elif isinstance(result, tuple | list):
            parts = dict(zip(getattr(result, "_fields", range(len(result))), result, strict=True))
        parts = {name: part for name, part in parts.items() if part is not None}
        if key is None:
            key = next((name for name in USUAL_OUTPUTS if name in parts), None)
        if key is None and parts:
            key, *others = parts
            self.left_out = self.left_out or others
        if key not in parts and isinstance(key, int) and 0 <= key < len(parts):
            key = list(parts)[key]
        if key not in parts:
            what = f"the parts {list(parts)}" if parts else f"a {type(result).__name__}"
            raise InputError(f"module: returns {what}; give output= one that is a tensor")
        return self.chosen(parts[key], None)
