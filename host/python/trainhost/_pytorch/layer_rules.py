"""Layers with weights. Each becomes the composite that a zoo model would have."""

from typing import Any

import torch

from . import moves
from .reduction_rules import matmul, reduce
from .rules import result_shape, rule
from .values import (
    MIXES,
    Node,
    UnsupportedError,
    Value,
    call,
    require_shared,
    within_sample,
)
from .values import elementwise as each


def stand_in(leaf: str, size: int, number: float, is_parameter: bool = True) -> Value:
    """A fixed variable that the plain form of a layer has, and the user's lacks."""
    attributes = {"data": torch.full([size], float(number)), "parameter": is_parameter}
    return Value(Node("variable", (size,), attributes=attributes, name=leaf), (size,))


@rule("linear")
def linear(x: Value, weight: Value, bias: Value | None = None) -> Value:
    if weight.rank != 2 or weight.batch_dim is not None:
        result = matmul(x, moves.permute(weight, range(weight.rank)[::-1]))
        return result if bias is None else result + bias
    within_sample(x, [-1])
    return call("linear", [x, weight, bias], (*x.shape[:-1], weight.shape[0]))


@rule("_weight_norm")
def weight_norm(v: Value, g: Value, dim: int = 0) -> Value:
    others = [own for own in range(v.rank) if dim == -1 or own != dim % v.rank]
    return v * (g / each("sqrt", reduce("sum", v * v, others) if others else v * v))


@rule("embedding")
def embedding(
    weight: Value, x: Value, padding_idx: int = -1, by_count: bool = False, *_: Any
) -> Value:
    if by_count:
        raise UnsupportedError("has scale_grad_by_freq, which " + MIXES)
    require_shared(weight)
    rows, width = weight.shape
    padding = padding_idx if padding_idx >= 0 else None
    sizes = {"num_embeddings": rows, "embedding_dim": width}
    return call("embedding", [x, weight], result_shape(), padding_idx=padding, **sizes)
