"""Sums, extremes, norms, orders and products of matrices."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch

from . import moves
from .index_rules import one_hot
from .pointwise_rules import equal, safe_sqrt, truth
from .rules import RULES, result_shape, rule
from .values import (
    MIXES,
    UnsupportedError,
    Value,
    broadcast,
    call,
    holds_samples,
    known,
    refused,
    where,
    within_sample,
)
from .values import elementwise as each

Dims = int | Sequence[int] | None
# An order compares each pair of elements.
MOST_ORDERED = 1024
NO_PLACES = "gives the places of its extremes, which trainhost cannot"


def reduce(op: str, x: Value, dim: Dims, **attributes: Any) -> Value:
    """The dimensions stay, with size 1."""
    x = x if x.rank else moves.reshape(x, [1])
    dims = sorted(within_sample(x, [dim] if isinstance(dim, int) else dim or range(x.rank)))
    shape = [1 if own in dims else size for own, size in enumerate(x.shape)]
    return call(op, [x], shape, dims=dims, **attributes)


def as_result(x: Value) -> Value:
    return moves.reshape(x, result_shape())


def simple(op: str, x: Value, dim: Dims = None, keepdim: bool = False) -> Value:
    return as_result(reduce(op, x, dim))


def first_largest(x: Value, dim: int) -> Value:
    [dim] = within_sample(x, [dim])
    size = x.shape[dim]
    from_end = known(torch.arange(size, 0, -1).reshape(size, *[1] * (x.rank - 1 - dim)))
    return size - reduce("amax", equal(x, reduce("amax", x, dim)) * from_end, dim)


@rule("argmax")
def argmax(x: Value, dim: int | None = None, keepdim: bool = False) -> Value:
    return as_result(first_largest(moves.reshape(x, [-1]) if dim is None else x, dim or 0))


@rule("var")
def variance(
    x: Value, *given: Any, correction: float | None = None, keepdim: bool = False
) -> Value:
    """`given` is a part of (dim, unbiased, keepdim), or `unbiased` alone."""
    dim, unbiased = (
        (None, *given) if given and isinstance(given[0], bool) else (*given, None, None)[:2]
    )
    if correction is None:
        correction = 0 if unbiased is False else 1
    return as_result(reduce("variance", x, dim, correction=correction))


def with_mean(spread: Value, x: Value, *given: Any) -> tuple[Value, Value]:
    return spread, simple("mean", x, given[0] if given and not isinstance(given[0], bool) else None)


@rule("linalg_vector_norm", "norm")
def norm(x: Value, order: float | None = 2, dim: Dims = None, keepdim: bool = False) -> Value:
    if order in (2, None):
        return as_result(safe_sqrt(reduce("sum", x * x, dim)))
    assert order is not None
    if order == 0:
        return simple("sum", truth(x), dim)
    sizes = each("abs", x)
    if math.isinf(order):
        return simple("amax", sizes, dim) if order > 0 else simple("amax", sizes * -1, dim) * -1
    total = simple("sum", each("power", sizes, exponent=order), dim)
    return each("power", total, exponent=1 / order)


@rule("logsumexp")
def logsumexp(x: Value, dim: Dims, keepdim: bool = False) -> Value:
    largest = each("detach", reduce("amax", x, dim))
    return as_result(each("log", reduce("sum", each("exp", x - largest), dim)) + largest)


def along(op: str, x: Value, dim: int, *_: Any) -> Value:
    return call(op, [x], x.shape, dim=within_sample(x, [dim])[0])


@rule("prod.dim_int")
def product(x: Value, dim: int, keepdim: bool = False) -> Value:
    within_sample(x, [dim])
    while (size := x.shape[dim]) > 1:
        half = size // 2
        pairs = moves.narrow(x, dim, 0, half) * moves.narrow(x, dim, half, half)
        x = moves.concat([pairs, moves.narrow(x, dim, 2 * half, size % 2)], dim)
    return as_result(x)


def scan(op: str, neutral: float, x: Value, dim: int) -> Value:
    """Each pass doubles how far back an element reaches."""
    [dim] = within_sample(x, [dim])
    for doublings in range((x.shape[dim] - 1).bit_length()):
        reach = 2**doublings
        widths = {"before": reach, "after": -reach}
        x = each(op, x, call("constant_pad", [x], x.shape, dim=dim, value=neutral, **widths))
    return x


def ordered(x: Value, dim: int, first: int, count: int, descending: bool) -> tuple[Value, Value]:
    """Those of these ranks, and their places. Of equal elements, the earlier comes first."""
    [dim] = within_sample(x, [dim])
    size = x.shape[dim]
    if size > MOST_ORDERED:
        raise UnsupportedError(f"orders {size} elements, and may order {MOST_ORDERED}")
    x = moves.move(x, dim, -1)
    own, other = moves.reshape(x, (*x.shape, 1)), moves.reshape(x, (*x.shape[:-1], 1, size))
    beats, loses = (other > own, other < own) if descending else (other < own, other > own)
    is_ahead = where(known(torch.ones(size, size).tril(-1)), 1 - loses, beats)
    ranks = moves.reshape(reduce("sum", is_ahead, -1), x.shape)
    picks = one_hot(ranks - first, count, x.rank - 1)
    values, places = (
        moves.move(moves.reshape(reduce("sum", terms, -1), (*x.shape[:-1], count)), -1, dim)
        for terms in (where(picks, other, 0), picks * moves.counting(size))
    )
    return values, places


def of_rank(x: Value, dim: int, rank: int) -> list[Value]:
    return [as_result(part) for part in ordered(x, dim, rank, 1, False)]


@rule("quantile")
def quantile(
    x: Value, q: Value | float, dim: int | None = None, keepdim: bool = False, **named: str
) -> Value:
    levels = q.known if isinstance(q, Value) else torch.tensor(q, dtype=torch.float64)
    if levels is None or dim is None or named.get("interpolation", "linear") != "linear":
        raise UnsupportedError("needs a dim, fixed levels and linear interpolation")
    size = x.shape[dim]
    rising = moves.move(ordered(x, dim, 0, size, False)[0], dim, -1)
    distances = levels.reshape(1, -1) * (size - 1) - torch.arange(size)[:, None]
    shares = (1 - distances.abs()).clamp(min=0).float()
    return as_result(moves.move(matmul(rising, known(shares)), -1, 0))


@rule("sort")
def sort(x: Value, dim: int = -1, descending: bool = False, stable: bool = False) -> Any:
    return ordered(x, dim, 0, x.shape[dim], descending)


@rule("topk")
def topk(x: Value, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> Any:
    return ordered(x, dim, 0, k, largest)


@rule("matmul", "mm", "bmm", "mv", "dot")
def matmul(a: Value, b: Value) -> Value:
    left = a if a.rank > 1 else moves.reshape(a, (1, -1))
    right = b if b.rank > 1 else moves.reshape(b, (-1, 1))
    if holds_samples(left.shape[-1]):
        raise UnsupportedError(MIXES)
    leading = broadcast(left.shape[:-2], right.shape[:-2])
    rows, columns = a.shape[-2:-1], b.shape[-1:] if b.rank > 1 else ()
    whole = call("matmul", [left, right], (*leading, left.shape[-2], right.shape[-1]))
    return moves.reshape(whole, (*leading, *rows, *columns))


@rule("addmm", "baddbmm", "addmv")
def add_product(x: Value, a: Value, b: Value, beta: float = 1, alpha: float = 1) -> Value:
    result = matmul(a, b) if alpha == 1 else matmul(a, b) * alpha
    return result if beta == 0 else result + (x if beta == 1 else x * beta)


@rule("bilinear")
def bilinear(a: Value, b: Value, weight: Value, bias: Value | None = None) -> Value:
    pairs = moves.reshape(a, (*a.shape, 1)) * moves.reshape(b, (*b.shape[:-1], 1, -1))
    rows = moves.reshape(weight, (weight.shape[0], -1))
    return call("linear", [moves.reshape(pairs, (*a.shape[:-1], -1)), rows, bias], result_shape())


@rule("cdist", "_cdist_forward")
def distances(a: Value, b: Value, p: float = 2, _: Any = None) -> Value:
    left = moves.reshape(a, (*a.shape[:-1], 1, a.shape[-1]))
    return norm(left - moves.reshape(b, (*b.shape[:-2], 1, *b.shape[-2:])), p, -1)


@rule("cosine_similarity")
def cosine_similarity(a: Value, b: Value, dim: int = 1, eps: float = 1e-8) -> Value:
    shape = broadcast(a.shape, b.shape)
    a, b = (
        x / each("clamp", safe_sqrt(reduce("sum", x * x, dim)), min=eps)
        for x in (moves.expand(a, shape), moves.expand(b, shape))
    )
    return simple("sum", a * b, dim)


RULES.update(
    {
        "sum": partial(simple, "sum"),
        "mean": partial(simple, "mean"),
        "amax": partial(simple, "amax"),
        "max.default": partial(simple, "amax"),
        "amin": lambda x, *given: simple("amax", x * -1, *given) * -1,
        "min.default": lambda x: simple("amax", x * -1) * -1,
        "max.dim": lambda x, dim, _=False: (simple("amax", x, dim), argmax(x, dim)),
        "min.dim": lambda x, dim, _=False: (simple("amax", x * -1, dim) * -1, argmax(x * -1, dim)),
        "argmin": lambda x, *given: argmax(x * -1, *given),
        "any": lambda x, *given: simple("amax", truth(x), *given),
        "all": lambda x, *given: 1 - simple("amax", 1 - truth(x), *given),
        "std": lambda *given, **named: safe_sqrt(variance(*given, **named)),
        "var_mean": lambda *given, **named: with_mean(variance(*given, **named), *given),
        "std_mean": lambda *given, **named: with_mean(safe_sqrt(variance(*given, **named)), *given),
        "softmax": partial(along, "softmax"),
        "_softmax": partial(along, "softmax"),
        "log_softmax": partial(along, "log_softmax"),
        "_log_softmax": partial(along, "log_softmax"),
        "cumsum": partial(scan, "plus", 0),
        "cumprod": partial(scan, "multiply", 1),
        "cummax": lambda x, dim: (scan("maximum", -math.inf, x, dim), refused(x.shape, NO_PLACES)),
        "cummin": lambda x, dim: (scan("minimum", math.inf, x, dim), refused(x.shape, NO_PLACES)),
        "median.dim": lambda x, dim, _=False: of_rank(x, dim, (x.shape[dim] - 1) // 2),
        "kthvalue": lambda x, k, dim=-1, _=False: of_rank(x, dim, k - 1),
    }
)
