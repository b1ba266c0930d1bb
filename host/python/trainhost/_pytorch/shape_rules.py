"""Views, joins, paddings and new tensors."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import torch

from . import moves
from .rules import RULES, result_shape, rule
from .values import (
    Operand,
    Value,
    call,
    filled,
    known,
    scope,
    within_sample,
)

RESHAPES = (
    *("view.default", "reshape", "_unsafe_view", "_reshape_alias", "view_as", "reshape_as"),
    *("flatten", "unflatten", "squeeze", "unsqueeze", "ravel"),
    *("contiguous", "clone", "alias", "lift_fresh", "lift_fresh_copy", "positive", "resolve_conj"),
)


@rule(*RESHAPES)
def reshape(x: Value, *_: Any) -> Value:
    return moves.reshape(x, result_shape())


@rule("expand", "expand_as", "broadcast_to")
def expand(x: Value, *_: Any, **__: Any) -> Value:
    return moves.expand(x, result_shape())


@rule("broadcast_in_dim")
def broadcast_in_dim(x: Value, shape: Sequence[int], dims: Sequence[int]) -> Value:
    sizes = dict(zip(dims, x.shape, strict=True))
    return moves.expand(moves.reshape(x, (sizes.get(dim, 1) for dim in range(len(shape)))), shape)


@rule("transpose", "swapaxes", "swapdims")
def transpose(x: Value, first: int, second: int) -> Value:
    order = list(range(x.rank))
    if order:
        order[first], order[second] = order[second], order[first]
    return moves.permute(x, order)


@rule("slice.Tensor")
def slice_of(
    x: Value, dim: int = 0, start: int | None = None, end: int | None = None, step: int = 1
) -> Value:
    taken = range(x.shape[dim])[start:end:step]
    return moves.narrow(x, dim, taken.start, len(taken), step)


@rule("split", "split_with_sizes", "chunk", "unsafe_split", "unsafe_chunk")
def split(x: Value, _: Any, dim: int = 0) -> list[Value]:
    lengths = [part.shape[dim] for part in scope.get().result]
    starts = itertools.accumulate(lengths, initial=0)
    return [moves.narrow(x, dim, *span) for span in zip(starts, lengths, strict=False)]


@rule("repeat")
def repeat(x: Value, repeats: Sequence[int]) -> Value:
    sizes = (1,) * (len(repeats) - x.rank) + x.shape
    x = moves.reshape(x, sizes)
    for dim, times in enumerate(repeats):
        x = repeated(x, dim, times, dim) if times > 1 else x
    return x


@rule("repeat_interleave.self_int")
def repeat_interleave(x: Value, repeats: int, dim: int | None = None, **_: Any) -> Value:
    x, dim = (moves.reshape(x, [-1]), 0) if dim is None else (x, dim % x.rank)
    return repeated(x, dim, repeats, dim + 1)


def repeated(x: Value, dim: int, times: int, place: int) -> Value:
    """The copies lie along a new dimension at `place`, which is then merged with `dim`."""
    before, after = x.shape[:place], x.shape[place:]
    copies = moves.expand(moves.reshape(x, (*before, 1, *after)), (*before, times, *after))
    return moves.reshape(copies, (*x.shape[:dim], x.shape[dim] * times, *x.shape[dim + 1 :]))


@rule("flip")
def flip(x: Value, dims: Sequence[int]) -> Value:
    for dim in within_sample(x, dims):
        x = call("flip", [x], x.shape, dim=dim)
    return x


@rule("roll")
def roll(x: Value, shifts: Sequence[int], dims: Sequence[int] = ()) -> Any:
    if not dims:
        return NotImplemented
    for shift, dim in zip(shifts, within_sample(x, dims), strict=True):
        size, cut = x.shape[dim], -shift % x.shape[dim]
        x = moves.concat([moves.narrow(x, dim, cut, size - cut), moves.narrow(x, dim, 0, cut)], dim)
    return x


@rule("unfold")
def unfold(x: Value, dim: int, size: int, step: int) -> Value:
    [dim] = within_sample(x, [dim])
    return call("unfold", [x], result_shape(), dim=dim, size=size, step=step)


@rule("diagonal")
def diagonal(x: Value, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Value:
    dims = within_sample(x, [dim1, dim2])
    x = moves.permute(x, [dim for dim in range(x.rank) if dim not in dims] + dims)
    places = torch.arange(math.prod(x.shape[-2:])).reshape(x.shape[-2:]).diagonal(offset)
    return moves.gather(moves.reshape(x, (*x.shape[:-2], -1)), -1, known(places))


@rule("pad")
def pad(x: Value, widths: Sequence[int], mode: str = "constant", value: float | None = 0) -> Value:
    for back, (before, after) in enumerate(zip(widths[::2], widths[1::2], strict=True)):
        if before == after == 0:
            continue
        [dim] = within_sample(x, [-1 - back])
        shape = (*x.shape[:dim], x.shape[dim] + before + after, *x.shape[dim + 1 :])
        if mode == "constant":
            x = call("constant_pad", [x], shape, dim=dim, before=before, after=after, value=value)
        elif mode == "replicate" and back == 0 and min(before, after) >= 0 and x.rank == 3:
            x = call("pad", [x], shape, padding=[before, after], mode=mode)
        else:
            x = call("copy_pad", [x], shape, dim=dim, before=before, after=after, mode=mode)
    return x


for rank in "123":
    RULES[f"reflection_pad{rank}d"] = lambda x, widths: pad(x, widths, "reflect")
    RULES[f"replication_pad{rank}d"] = lambda x, widths: pad(x, widths, "replicate")


def new_tensor(number: Operand) -> Value:
    if isinstance(number, Value):
        return moves.expand(number, result_shape())
    return filled(result_shape(), torch.tensor(number).to(scope.get().result.dtype).item())


for name, number in (("zeros", 0), ("empty", 0), ("ones", 1)):
    rule(name, f"new_{name}", f"{name}_like")(lambda *_, number=number: new_tensor(number))

RULES.update(
    {
        "permute": moves.permute,
        "t": lambda x: moves.permute(x, range(x.rank)[::-1]),
        "numpy_T": lambda x: moves.permute(x, range(x.rank)[::-1]),
        "mT": lambda x: transpose(x, -1, -2),
        "select.int": moves.select,
        "unbind": lambda x, dim=0: [moves.select(x, dim, i) for i in range(x.shape[dim])],
        "cat": lambda parts, dim=0: moves.concat(parts, dim),
        "stack": lambda parts, dim=0: moves.stack(parts, dim),
        "constant_pad_nd": lambda x, widths, value=0: pad(x, widths, "constant", value),
        "zero": lambda _: new_tensor(0),
        "full": lambda _, number: new_tensor(number),
        "full_like": lambda _, number: new_tensor(number),
        "new_full": lambda _, __, number: new_tensor(number),
    }
)
