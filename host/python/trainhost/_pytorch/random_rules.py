"""Dropouts, and the random masks that modules make for themselves, as for stochastic depth.

A mask that keeps with the probability p is p times a dropout of ones, and so is p in inference.
"""

from collections.abc import Callable, Sequence
from typing import Any

from . import moves, pointwise_rules  # noqa: F401 (their rules are wrapped below)
from .rules import RULES, result_shape, rule
from .values import UnsupportedError, Value, as_value, call, filled, refused, within_sample

NO_NOISE = "draws random numbers that are no mask of zeros and ones, and trainhost draws only those"


@rule("dropout")
def dropout(x: Value, p: float, train: bool) -> Value:
    if not train or p == 0:
        return x
    return call("dropout", [moves.settled(x)], x.shape, p=p) if p < 1 else x * 0


@rule("feature_dropout")
def channel_dropout(x: Value, p: float, train: bool) -> Value:
    if not train or p in (0, 1):
        return dropout(x, p, train)
    within_sample(x, range(2, x.rank))
    return call("channel_dropout", [moves.settled(x)], x.shape, p=p, dim=1)


def mask(shape: Sequence[int], keeps: float) -> Value:
    if not 0 < keeps < 1:
        return filled(shape, keeps >= 1)
    ones = filled(shape, 1)
    # Each position of the batch's dimension is drawn by itself, so they may lie in any order.
    return call("dropout", [ones], shape, p=1 - keeps) * keeps


@rule("bernoulli")
def bernoulli(x: Value, p: Value | float | None = None, **_: Any) -> Value:
    keeps = (x if p is None else as_value(p)).fill
    if keeps is None:
        raise UnsupportedError("needs one probability for all of its elements")
    return mask(x.shape, p if isinstance(p, float) else keeps)


def uniform(shape: Sequence[int], low: float) -> Value:
    """Random numbers from low to low + 1, which are of use only to make a mask."""
    numbers = refused(shape, NO_NOISE)
    numbers.node.attributes["low"] = low
    return numbers


@rule("rand", "rand_like")
def rand(*_: Any) -> Value:
    return uniform(result_shape(), 0)


@rule("uniform")
def uniform_between(x: Value, low: float = 0, high: float = 1) -> Value:
    return uniform(x.shape, low) if high - low == 1 else refused(x.shape, NO_NOISE)


@rule("randn", "randn_like", "normal", "randint", "randint_like", "exponential", "randperm")
def noise(*_: Any, **__: Any) -> Value:
    return refused(result_shape(), NO_NOISE)


@rule("alpha_dropout", "feature_alpha_dropout")
def alpha_dropout(x: Value, p: float, train: bool) -> Value:
    if train and p > 0:
        raise UnsupportedError("is not supported; use nn.Dropout")
    return x


def on_uniform(name: str, special: Callable[[float, float], Value]) -> None:
    """`special` gets the least of the random numbers, and the op's other operand."""
    usual = RULES[name]

    def apply(x: Any, *others: Any, **named: Any) -> Any:
        low = x.node.attributes.get("low") if isinstance(x, Value) and not named else None
        number = None if low is None else as_value(others[0] if others else 0).fill
        return usual(x, *others, **named) if low is None or number is None else special(low, number)

    RULES[name] = apply


def floor_of_uniform(low: float, _: float) -> Value:
    return mask(result_shape(), low) if 0 <= low <= 1 else refused(result_shape(), NO_NOISE)


on_uniform("add", lambda low, number: uniform(result_shape(), low + number))
on_uniform("floor", floor_of_uniform)
for word in ("lt", "le"):
    on_uniform(word, lambda low, bound: mask(result_shape(), bound - low))
for word in ("gt", "ge"):
    on_uniform(word, lambda low, bound: mask(result_shape(), low + 1 - bound))
