"""Layers with weights or windows. Each becomes the composite that a zoo model would have."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch

from . import moves
from .reduction_rules import matmul, reduce
from .rules import RULES, result_shape, rule
from .values import (
    MIXES,
    Node,
    UnsupportedError,
    Value,
    call,
    refused,
    require_shared,
    scope,
    within_sample,
)
from .values import elementwise as each

Sizes = Sequence[int]


def stand_in(leaf: str, size: int, number: float, is_parameter: bool = True) -> Value:
    """A fixed variable that the plain form of a layer has, and the user's lacks."""
    attributes = {"data": torch.full([size], float(number)), "parameter": is_parameter}
    return Value(Node("variable", (size,), attributes=attributes, name=leaf), (size,))


def for_each(sizes: Sizes, count: int) -> list[int]:
    return list(sizes) * count if len(sizes) == 1 else list(sizes)


def window_dims(x: Value, count: int, what: str) -> None:
    if count > 2:
        raise UnsupportedError(f"is {what} in {count} dimensions, and may have 1 or 2")
    within_sample(x, range(-count, 0))


@rule("linear")
def linear(x: Value, weight: Value, bias: Value | None = None) -> Value:
    if weight.rank != 2 or weight.batch_dim is not None:
        result = matmul(x, moves.permute(weight, range(weight.rank)[::-1]))
        return result if bias is None else result + bias
    within_sample(x, [-1])
    return call("linear", [x, weight, bias], (*x.shape[:-1], weight.shape[0]))


@rule("conv1d", "conv2d", "conv3d")
def conv(
    x: Value,
    weight: Value,
    bias: Value | None = None,
    stride: Sizes = (1,),
    padding: Sizes | str = (0,),
    dilation: Sizes = (1,),
    groups: int = 1,
) -> Value:
    count = weight.rank - 2
    window_dims(x, count, "a convolution")
    within_sample(x, [-count - 1])
    require_shared(weight, bias)
    dilation = for_each(dilation, count)
    if isinstance(padding, str):
        reaches = [(k - 1) * d for k, d in zip(weight.shape[2:], dilation, strict=True)]
        totals = reaches if padding == "same" else [0] * count
    else:
        totals = [2 * width for width in for_each(padding, count)]
    return call(
        "conv",
        [x, weight, bias],
        result_shape(),
        stride=for_each(stride, count),
        padding=[total // 2 for total in totals],
        padding_end=[total - total // 2 for total in totals],
        dilation=dilation,
        groups=groups,
    )


@rule("conv_transpose1d", "conv_transpose2d", "conv_transpose3d")
def conv_transpose(
    x: Value,
    weight: Value,
    bias: Value | None = None,
    stride: Sizes = (1,),
    padding: Sizes = (0,),
    output_padding: Sizes = (0,),
    groups: int = 1,
    dilation: Sizes = (1,),
) -> Value:
    count = weight.rank - 2
    window_dims(x, count, "a convolution")
    within_sample(x, [-count - 1])
    require_shared(weight, bias)
    return call(
        f"conv_transpose{count}d",
        [x, weight, bias],
        result_shape(),
        out_channels=weight.shape[1] * groups,
        kernel_size=weight.shape[2:],
        stride=for_each(stride, count),
        padding=for_each(padding, count),
        output_padding=for_each(output_padding, count),
        dilation=for_each(dilation, count),
        groups=groups,
        bias=bias is not None,
    )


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


def pool(kind: str, count: int, x: Value, kernel: Sizes, stride: Sizes, **more: Any) -> Value:
    window_dims(x, count, "a pool")
    sizes = {"kernel_size": kernel, "stride": stride or kernel, **more}
    attributes = {
        name: given if isinstance(given, bool) else for_each(given, count)
        for name, given in sizes.items()
    }
    return call("pool", [x], result_shape(), kind=kind, **attributes)


def with_no_places(x: Value) -> Any:
    if isinstance(scope.get().result, torch.Tensor):
        return x
    return x, refused(x.shape, "gives the places of its maxima, which trainhost cannot")


def max_pool(
    count: int,
    x: Value,
    kernel: Sizes,
    stride: Sizes = (),
    padding: Sizes = (0,),
    dilation: Sizes = (1,),
    ceil_mode: bool = False,
) -> Any:
    more = {"padding": padding, "dilation": dilation, "ceil_mode": ceil_mode}
    return with_no_places(pool("max", count, x, kernel, stride, **more))


def avg_pool(
    count: int,
    x: Value,
    kernel: Sizes,
    stride: Sizes = (),
    padding: Sizes = (0,),
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Value:
    if divisor_override and ceil_mode:
        raise UnsupportedError("has both divisor_override and ceil_mode; leave one out")
    counts_all = count_include_pad or bool(divisor_override)
    more = {"padding": padding, "ceil_mode": ceil_mode, "count_include_pad": counts_all}
    mean = pool("avg", count, x, kernel, stride, **more)
    return (
        mean * (math.prod(for_each(kernel, count)) / divisor_override) if divisor_override else mean
    )


def adaptive_pool(kind: str, count: int, x: Value, _: Sizes) -> Any:
    within_sample(x, range(-count, 0))
    shape = result_shape()
    return with_no_places(call("adaptive_pool", [x], shape, kind=kind, output_size=shape[-count:]))


def interpolate(mode: str, x: Value, size: Sizes | None, *given: Any) -> Value:
    """`given` has align_corners unless it takes the nearest, and then the scale factors."""
    shape = result_shape()
    dims = within_sample(x, range(2, x.rank))
    if mode == "linear":
        mode, given = "linear_corners" if given[0] else mode, given[1:]
    factors = list(given[0] if given and isinstance(given[0], list) else given)
    factors += [None] * (len(dims) - len(factors))
    is_whole = all(not f or x.shape[d] * f == shape[d] for d, f in zip(dims, factors, strict=True))
    if is_whole and mode in ("nearest", "linear") and len(dims) <= 2 and x.batch_dim == 0:
        return call("upsample", [x], shape, size=shape[2:], mode=mode)
    for dim, factor in zip(dims, factors, strict=True):
        sizes = (*shape[: dim + 1], *x.shape[dim + 1 :])
        scale = 1 / factor if factor else None
        x = call("resample", [x], sizes, dim=dim, size=shape[dim], mode=mode, scale=scale)
    return x


for count, kind in enumerate(("linear1d", "bilinear2d", "trilinear3d"), 1):
    rule(f"max_pool{count}d", f"max_pool{count}d_with_indices")(partial(max_pool, count))
    rule(f"avg_pool{count}d")(partial(avg_pool, count))
    RULES[f"adaptive_avg_pool{count}d"] = partial(adaptive_pool, "avg", count)
    RULES[f"adaptive_max_pool{count}d"] = partial(adaptive_pool, "max", count)
    RULES[f"upsample_{kind}"] = partial(interpolate, "linear")
    RULES[f"upsample_nearest{count}d"] = partial(interpolate, "nearest")
    RULES[f"_upsample_nearest_exact{count}d"] = partial(interpolate, "nearest_exact")
