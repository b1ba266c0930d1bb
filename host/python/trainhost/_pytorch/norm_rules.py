"""Normalisations."""

from collections.abc import Sequence
from typing import Any

import torch

from . import moves
from .layer_rules import stand_in
from .reduction_rules import reduce
from .rules import rule
from .values import UnsupportedError, Value, call, require_shared, within_sample
from .values import elementwise as each


def affine(x: Value, weight: Value | None, bias: Value | None) -> Value:
    x = x if weight is None else x * weight
    return x if bias is None else x + bias


@rule("batch_norm")
def batch_norm(
    x: Value,
    weight: Value | None,
    bias: Value | None,
    mean: Value | None,
    variance: Value | None,
    training: bool,
    momentum: float,
    eps: float,
    *_: Any,
) -> Value:
    by_channel = (-1, *[1] * (x.rank - 2))
    if mean is None and x.batch_dim is None:  # as in a convolution that standardises its weight
        x = call("standardize", [x], x.shape, dims=[0, *range(2, x.rank)], eps=eps)
        return affine(x, *(part and moves.reshape(part, by_channel) for part in (weight, bias)))
    if mean is None or variance is None:
        raise UnsupportedError(
            "has no running statistics, so a prediction would depend on the rest of its batch; "
            "set track_running_stats=True"
        )
    within_sample(x, [1])
    require_shared(weight, bias)
    if not (mean.node.name and variance.node.name):
        if training:
            raise UnsupportedError("needs running statistics that are the module's own buffers")
        scale = affine(1 / each("sqrt", variance + eps), weight, None)
        shift = affine(mean * -1, scale, bias)
        return affine(x, moves.reshape(scale, by_channel), moves.reshape(shift, by_channel))
    if x.batch_dim is None and training:
        raise UnsupportedError("gets an input that is the same for every sample; leave it out")
    weight = weight or stand_in("weight", x.shape[1], 1)
    bias = bias or stand_in("bias", x.shape[1], 0)
    operands = [x, weight, bias, mean, variance]
    return call("batch_norm", operands, x.shape, dim=1, eps=eps, momentum=momentum, moves=training)


@rule("layer_norm")
def layer_norm(
    x: Value,
    shape: Sequence[int],
    weight: Value | None = None,
    bias: Value | None = None,
    eps: float = 1e-5,
    *_: Any,
) -> Value:
    dims = within_sample(x, range(-len(shape), 0))
    if len(shape) > 1 or not 0 < eps <= 1 or (weight and weight.batch_dim is not None):
        return affine(call("standardize", [x], x.shape, dims=dims, eps=eps), weight, bias)
    weight = weight or stand_in("weight", shape[0], 1)
    return call("layer_norm", [x, weight, bias or stand_in("bias", shape[0], 0)], x.shape, eps=eps)


@rule("rms_norm")
def rms_norm(
    x: Value, shape: Sequence[int], weight: Value | None = None, eps: float | None = None
) -> Value:
    dims = within_sample(x, range(-len(shape), 0))
    eps = torch.finfo(x.dtype).eps if eps is None else eps
    if len(shape) == 1 and weight is not None:
        return call("rms_norm", [x, weight], x.shape, eps=eps)
    return affine(x / each("sqrt", reduce("mean", x * x, dims) + eps), weight, None)


@rule("group_norm")
def group_norm(
    x: Value,
    groups: int,
    weight: Value | None = None,
    bias: Value | None = None,
    eps: float = 1e-5,
    *_: Any,
) -> Value:
    within_sample(x, range(1, x.rank))
    more = {"num_groups": groups, "affine": weight is not None}
    return call("group_norm", [x, weight, bias], x.shape, dim=1, eps=eps, **more)


@rule("instance_norm")
def instance_norm(
    x: Value,
    weight: Value | None,
    bias: Value | None,
    mean: Value | None,
    variance: Value | None,
    own_statistics: bool,
    momentum: float,
    eps: float,
    *_: Any,
) -> Value:
    if not own_statistics:
        return batch_norm(x, weight, bias, mean, variance, False, momentum, eps)
    if mean is not None:
        raise UnsupportedError("keeps running statistics; set track_running_stats=False")
    within_sample(x, range(1, x.rank))
    return call("instance_norm", [x, weight, bias], x.shape, dim=1, eps=eps, affine=bool(weight))
