"""Ops that move elements, and so may move the samples. Known numbers stay known."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import torch

from .values import (
    MIXES,
    Node,
    UnsupportedError,
    Value,
    batch_dim_of,
    call,
    checked,
    filled,
    known,
    of_one,
    scope,
    within_sample,
)


def with_data(x: Value, data: torch.Tensor) -> Value:
    return replace(x, node=Node("known", of_one(x.shape), data=data))


def settled(x: Value) -> Value:
    """Where all positions of the batch's dimension are alike, any order of them is right."""
    dim = x.batch_dim
    return replace(x, spacing=of_one(x.shape)[dim]) if dim is not None and not x.spacing else x


def reshape(x: Value, shape: Iterable[int]) -> Value:
    sizes = list(shape)
    if -1 in sizes:
        sizes[sizes.index(-1)] = math.prod(x.shape) // -math.prod(sizes)
    old, new = x.batch_dim, batch_dim_of(sizes)
    if old is None or new is None:
        return replace(x, shape=tuple(sizes))
    after, size = math.prod(sizes[new + 1 :]), of_one(sizes)[new]
    is_kept = x.shape[old] == sizes[new] and math.prod(x.shape[old + 1 :]) == after
    if is_kept or (x.spacing is None and x.fill is not None):
        return replace(x, shape=tuple(sizes))
    between = (settled(x).spacing or 1) * math.prod(x.shape[old + 1 :])
    if between % after or size % (between // after):
        raise UnsupportedError(MIXES)
    return replace(x, shape=tuple(sizes), spacing=between // after)


def permute(x: Value, order: Iterable[int]) -> Value:
    dims = [dim % x.rank for dim in order]
    if dims == sorted(dims):
        return x
    result = call("permute", [x], (x.shape[dim] for dim in dims), order=dims)
    return result if x.known is None else with_data(result, x.known.permute(dims))


def move(x: Value, source: int, target: int) -> Value:
    order = list(range(x.rank))
    order.insert(target % x.rank, order.pop(source))
    return permute(x, order)


def expand(x: Value, shape: Iterable[int]) -> Value:
    sizes = checked(shape)
    if x.known is not None:
        return with_data(replace(x, shape=sizes), x.known.expand(of_one(sizes)))
    if of_one(sizes) == (1,) * (len(sizes) - x.rank) + of_one(x.shape):
        return replace(x, shape=sizes)
    result = call("expand", [x], sizes)
    result.node.attributes["shape"] = of_one(sizes)
    return result


def unexpanded(x: Value) -> Value:
    """What was expanded to it, for an op that broadcasts by itself."""
    if x.node.op != "expand" or x.node.shape != of_one(x.shape):
        return x
    source = x.node.operands[0]
    assert source is not None
    return source if source.batch_dim is None or x.spacing == source.spacing else x


def pieces(x: Value, dim: int) -> list[Value]:
    """What was joined along `dim` to make it."""
    node = x.node
    if node.op != "concat" or node.attributes["dim"] != dim or node.shape != of_one(x.shape):
        return [x]
    parts = [part for part in node.operands if part is not None]
    return parts if sum(part.shape[dim] for part in parts) == x.shape[dim] else [x]


def narrow(x: Value, dim: int, start: int, length: int, step: int = 1) -> Value:
    dim %= x.rank
    if length == x.shape[dim]:
        return x
    shape = (*x.shape[:dim], length, *x.shape[dim + 1 :])
    if length == 0:
        return filled(shape, 0)
    offset = start
    for part in pieces(x, dim):
        if part is not x and 0 <= offset < part.shape[dim] - (length - 1) * step:
            return narrow(part, dim, offset, length, step)
        offset -= part.shape[dim]
    if dim == x.batch_dim:
        # Whole batches, as after two were joined to go through one network.
        samples = scope.get().samples
        batch = samples * (x.spacing or 1)
        if start % batch or length % batch or step != 1:
            raise UnsupportedError(MIXES)
        start, length = start // samples, length // samples
    result = call("slice", [x], shape, dim=dim, start=start, length=length, step=step)
    if x.known is None:
        return result
    return with_data(result, x.known.index_select(dim, start + step * torch.arange(length)))


def select(x: Value, dim: int, index: int) -> Value:
    dim %= x.rank
    return reshape(narrow(x, dim, index % x.shape[dim], 1), x.shape[:dim] + x.shape[dim + 1 :])


def concat(parts: Sequence[Value], dim: int) -> Value:
    parts = [part for part in parts if 0 not in part.shape] or parts[:1]
    if len(parts) == 1:
        return parts[0]
    shape = list(parts[0].shape)
    dim %= len(shape)
    shape[dim] = sum(part.shape[dim] for part in parts)
    if any(part.batch_dim == dim for part in parts):
        parts = [settled(part) for part in parts]
        if any(part.batch_dim != dim for part in parts):
            raise UnsupportedError(MIXES)
    result = call("concat", parts, shape, dim=dim)
    data = [part.known for part in parts if part.known is not None]
    return with_data(result, torch.cat(data, dim)) if len(data) == len(parts) else result


def stack(parts: Sequence[Value], dim: int) -> Value:
    dim %= parts[0].rank + 1
    return concat([reshape(x, (*x.shape[:dim], 1, *x.shape[dim:])) for x in parts], dim)


def gather(x: Value, dim: int, places: Value) -> Value:
    """The shape of `places` takes the place of `dim`."""
    [dim] = within_sample(x, [dim])
    shape = (*x.shape[:dim], *places.shape, *x.shape[dim + 1 :])
    return call("gather", [x, places], shape, dim=dim)


def take(x: Value, places: Sequence[Value | None], shape: Sequence[int]) -> Value:
    """Elements of `x` by their place along each dimension, all broadcast to `shape`.

    None stands for the batch's dimension, along which each sample takes from its own elements.
    """
    sizes = of_one(x.shape)
    fixed, flat = torch.zeros((), dtype=torch.int64), None
    for dim, place in enumerate(places):
        stride = math.prod(sizes[dim + 1 :])
        if place is None:
            own = batch_dim_of(shape)
            if own is None or shape[own] != x.shape[dim]:
                raise UnsupportedError(MIXES)
            steps = torch.arange(sizes[dim]).reshape(-1, *[1] * (len(shape) - own - 1))
            fixed = fixed + steps * stride
        elif dim == x.batch_dim:
            raise UnsupportedError(MIXES)
        elif place.known is not None:
            fixed = fixed + place.known.long() % sizes[dim] * stride
        else:
            flat = place * stride if flat is None else flat + place * stride
    fixed = fixed.expand(of_one(shape))
    where = with_data(Value(x.node, tuple(shape), x.spacing), fixed)
    if flat is not None:
        where = flat + where
    return call("gather", [replace(x, shape=(math.prod(sizes),)), where], shape, dim=0)


def counting(size: int, trailing: int = 0) -> Value:
    """0 to size - 1, with that many dimensions of size 1 after it."""
    return known(torch.arange(size).reshape(size, *[1] * trailing))
