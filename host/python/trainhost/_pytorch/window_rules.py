"""Convolutions, pools and resizing. Each becomes the composite that a zoo model would have."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch

from . import moves
from .reduction_rules import NO_PLACES
from .rules import RULES, result_shape, rule
from .shape_rules import pad
from .values import (
    Shape,
    UnsupportedError,
    Value,
    call,
    known,
    refused,
    require_shared,
    scope,
    within_sample,
)

Sizes = Sequence[int]


def for_each(sizes: Sizes, count: int) -> list[int]:
    return list(sizes) * count if len(sizes) == 1 else list(sizes)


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
    within_sample(x, range(-count - 1, 0))
    require_shared(weight, bias)
    dilation = for_each(dilation, count)
    if isinstance(padding, str):
        reaches = [(k - 1) * d for k, d in zip(weight.shape[2:], dilation, strict=True)]
        totals = reaches if padding == "same" else [0] * count
    else:
        totals = [2 * width for width in for_each(padding, count)]
    window = {
        "stride": for_each(stride, count),
        "padding": [total // 2 for total in totals],
        "padding_end": [total - total // 2 for total in totals],
        "dilation": dilation,
    }
    if count == 3:
        return conv_of_volume(x, weight, bias, groups, window)
    return call("conv", [x, weight, bias], result_shape(), groups=groups, **window)


def conv_of_volume(
    x: Value, weight: Value, bias: Value | None, groups: int, window: dict[str, list[int]]
) -> Value:
    """The slices of the depth that an output sees become the channels of one image."""
    *leading, channels, depth, height, width = result_shape()
    stride, before, after, dilation = (sizes[0] for sizes in window.values())
    places = stride * torch.arange(depth)[:, None] + dilation * torch.arange(weight.shape[2])
    slices = moves.gather(pad(x, [0, 0, 0, 0, before, after]), -3, known(places))
    images = moves.reshape(moves.move(slices, -4, -5), (*leading, depth, -1, *x.shape[-2:]))
    kernels = moves.reshape(weight, (channels, -1, *weight.shape[3:]))
    flat = {name: sizes[1:] for name, sizes in window.items()}
    shape = (*leading, depth, channels, height, width)
    return moves.move(call("conv", [images, kernels, bias], shape, groups=groups, **flat), -3, -4)


@rule("conv_transpose1d", "conv_transpose2d")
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
    within_sample(x, range(-count - 1, 0))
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


@rule("col2im")
def fold(
    x: Value, size: Sizes, kernel: Sizes, dilation: Sizes, padding: Sizes, stride: Sizes
) -> Value:
    """A transposed convolution, in which each place of a patch has a kernel with a single 1."""
    within_sample(x, [-1, -2])
    windows = list(zip(size, kernel, dilation, padding, stride, strict=True))
    counts, spare = zip(
        *(divmod(n + 2 * p - d * (k - 1) - 1, s) for n, k, d, p, s in windows), strict=True
    )
    channels = result_shape()[-3]
    ones = torch.eye(math.prod(kernel)).view(-1, 1, *kernel).repeat(channels, 1, 1, 1)
    patches = moves.reshape(x, (*x.shape[:-1], *(count + 1 for count in counts)))
    return conv_transpose(patches, known(ones), None, stride, padding, spare, channels, dilation)


def pool(kind: str, count: int, x: Value, kernel: Sizes, stride: Sizes, **more: Any) -> Value:
    within_sample(x, range(-count, 0))
    given = {"kernel_size": kernel, "stride": stride or kernel, **more}

    def over(y: Value, dims: slice, shape: Shape) -> Value:
        attributes = {
            name: own if isinstance(own, bool) else for_each(own, count)[dims]
            for name, own in given.items()
        }
        return call("pool", [y], shape, kind=kind, **attributes)

    if count < 3:
        return over(x, slice(None), result_shape())
    # A volume is pooled in each slice of its depth, and then along that.
    *leading, depth, height, width = result_shape()
    images = moves.move(over(x, slice(1, None), (*x.shape[:-2], height, width)), -3, -1)
    return moves.move(over(images, slice(1), (*leading, height, width, depth)), -1, -3)


def with_no_places(x: Value) -> Any:
    if isinstance(scope.get().result, torch.Tensor):
        return x
    return x, refused(x.shape, NO_PLACES)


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
