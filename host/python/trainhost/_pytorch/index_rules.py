"""Reading and writing by indices."""

import math
from collections.abc import Sequence
from typing import Any

import torch

from . import moves
from .pointwise_rules import equal
from .rules import RULES, result_shape, rule
from .values import (
    MIXES,
    Operand,
    Value,
    as_value,
    broadcast,
    call,
    elementwise,
    known,
    refused,
    scope,
    where,
    within_sample,
)


def from_start(places: Value, size: int) -> Value:
    if places.known is not None:
        return moves.with_data(places, places.known % size)
    return where(places < 0, places + size, places)


def is_sample_number(x: Value) -> bool:
    return x.node.op == "refused" and x.node.name == "arange"


@rule("arange")
def sample_numbers(*bounds: float) -> Value:
    """Any other range is known. This one serves to take each sample's own elements."""
    numbers = refused(result_shape(), "gives each sample its place in the batch, and so " + MIXES)
    samples = scope.get().samples
    if bounds in ((samples,), (0, samples), (0, samples, 1)):
        numbers.node.name = "arange"
    return numbers


@rule("detach")
def detach(x: Value) -> Value:
    """PyTorch detaches each tensor that one of its decompositions makes."""
    return x if is_sample_number(x) else elementwise("detach", x)


@rule("index.Tensor", "_unsafe_index")
def index(x: Value, indices: Sequence[Value | None]) -> Any:
    used = {dim: places for dim, places in enumerate(indices) if places is not None}
    if len(used) == 1:
        [(dim, places)] = used.items()
        is_whole = dim == x.batch_dim and is_sample_number(places) and places.rank == 1
        return x if is_whole else moves.gather(x, dim, from_start(places, x.shape[dim]))
    # The indices' shape takes their place if they are neighbours, and else comes first.
    shape, first = result_shape(), min(used)
    start = first if max(used) - first == len(used) - 1 else 0
    end = start + len(broadcast(*(places.shape for places in used.values())))
    others = iter([*range(start), *range(end, len(shape))])
    all_places: list[Value | None] = []
    for dim, size in enumerate(x.shape):
        if dim not in used:
            trailing = len(shape) - 1 - next(others)
            all_places.append(None if dim == x.batch_dim else moves.counting(size, trailing))
        elif dim == x.batch_dim and is_sample_number(used[dim]):
            all_places.append(None)
        else:
            sizes = (*used[dim].shape, *[1] * (len(shape) - end))
            all_places.append(moves.reshape(from_start(used[dim], size), sizes))
    return moves.take(x, all_places, shape)


@rule("gather")
def gather(x: Value, dim: int, places: Value, **_: Any) -> Value:
    [dim] = within_sample(x, [dim])
    all_places = [
        places
        if own == dim
        else None
        if own == x.batch_dim
        else moves.counting(size, x.rank - 1 - own)
        for own, size in enumerate(places.shape)
    ]
    return moves.take(x, all_places, places.shape)


@rule("index_put", "_index_put_impl")
def index_put(
    x: Value, indices: Sequence[Value | None], source: Value, accumulate: bool = False, *_: Any
) -> Any:
    given = [(dim, places) for dim, places in enumerate(indices) if places is not None]
    if len(given) != 1 or accumulate:
        return NotImplemented
    [(dim, places)] = given
    if places.dtype == torch.bool and math.prod(source.shape) == 1:
        trailing = [1] * (x.rank - dim - places.rank)
        return where(
            moves.reshape(places, (*places.shape, *trailing)), moves.reshape(source, ()), x
        )
    if places.known is None or places.rank != 1 or dim == x.batch_dim:
        return NotImplemented
    chosen = places.known.nonzero()[:, 0] if places.dtype == torch.bool else places.known
    order = torch.arange(x.shape[dim])
    order[chosen] = x.shape[dim] + torch.arange(len(chosen))
    source = moves.expand(source, (*x.shape[:dim], len(chosen), *x.shape[dim + 1 :]))
    return moves.gather(moves.concat([x, source], dim), dim, known(order))


def one_hot(places: Value, size: int, dim: int) -> Value:
    """It has a new dimension of that size at `dim`."""
    spread = moves.reshape(places, (*places.shape[:dim], 1, *places.shape[dim:]))
    return equal(spread, moves.counting(size, places.rank - dim))


@rule("scatter.src", "scatter.value", "scatter_add")
def scatter(x: Value, dim: int, places: Value, source: Operand) -> Any:
    [dim] = within_sample(x, [dim])
    source = as_value(source)
    rest = x.shape[:dim] + x.shape[dim + 1 :]
    if places.shape[:dim] + places.shape[dim + 1 :] != rest or source.shape not in (
        (),
        places.shape,
    ):
        return NotImplemented
    hits = one_hot(places, x.shape[dim], dim)

    def total(terms: Value) -> Value:
        kept = (*terms.shape[: dim + 1], 1, *terms.shape[dim + 2 :])
        return moves.reshape(call("sum", [terms], kept, dims=[dim + 1]), x.shape)

    if source.shape == () and "add" not in scope.get().op:
        return where(total(hits), source, x)
    spread = moves.expand(source, places.shape)
    sums = total(hits * moves.reshape(spread, (*places.shape[:dim], 1, *places.shape[dim:])))
    if "add" in scope.get().op:
        return x + sums
    # PyTorch leaves open which of several sources an element gets; here it gets their mean.
    return where(total(hits), sums / where(total(hits), total(hits), 1), x)


RULES.update(
    {
        "index_select": lambda x, dim, places: moves.gather(x, dim, moves.reshape(places, [-1])),
        "one_hot": lambda places, _=-1: one_hot(places, result_shape()[-1], places.rank),
    }
)
