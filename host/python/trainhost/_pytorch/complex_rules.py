"""Complex tensors. Each is held as torch.view_as_real shows it, with a last dimension of 2."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch

from . import moves
from .angle_rules import atan2
from .layer_rules import linear
from .pointwise_rules import converted, safe_sqrt
from .reduction_rules import matmul
from .rules import result_shape
from .shape_rules import RESHAPES, pad
from .values import Value, as_value, filled, scope, where
from .values import elementwise as each

# The ops that move or sum the elements of their first operand, and so treat both parts alike.
PARTWISE = {
    *(name.partition(".")[0] for name in RESHAPES),
    *("expand", "expand_as", "broadcast_to", "permute", "transpose", "swapaxes", "t", "mT"),
    *("slice", "select", "split", "split_with_sizes", "chunk", "unbind", "cat", "stack", "repeat"),
    *("flip", "roll", "index", "index_select", "gather", "sum", "mean", "cumsum", "neg", "detach"),
}


@dataclass(frozen=True)
class Pair:
    real: Value
    imag: Value

    def map(self, function: Callable[[Value], Value]) -> "Pair":
        return Pair(function(self.real), function(self.imag))

    def conjugate(self) -> "Pair":
        return Pair(self.real, self.imag * -1)

    def squared_size(self) -> Value:
        return self.real * self.real + self.imag * self.imag


Number = Pair | Value | complex


def pair(x: Number) -> Pair:
    if isinstance(x, Pair):
        return x
    if not isinstance(x, Value):
        return Pair(as_value(x.real), as_value(x.imag))
    if not x.dtype.is_complex:
        return Pair(x, filled(x.shape, 0))
    both = replace(x, dtype=torch.float32)
    return Pair(moves.select(both, -1, 0), moves.select(both, -1, 1))


def held(x: Pair, shape: Sequence[int]) -> Value:
    return moves.stack([moves.expand(x.real, shape), moves.expand(x.imag, shape)], -1)


def product(times: Callable[[Value, Value], Value], left: Number, right: Number) -> Pair:
    """`times` is linear in each of its two operands."""
    a, b = pair(left), pair(right)
    if b.imag.fill == 0:
        return a.map(lambda part: times(part, b.real))
    if a.imag.fill == 0:
        return b.map(lambda part: times(a.real, part))
    return Pair(
        times(a.real, b.real) - times(a.imag, b.imag), times(a.real, b.imag) + times(a.imag, b.real)
    )


def combined(combine: Callable[[Value, Value], Value], left: Number, right: Number) -> Pair:
    a, b = pair(left), pair(right)
    return Pair(combine(a.real, b.real), combine(a.imag, b.imag))


def add(a: Number, b: Number, alpha: complex = 1) -> Pair:
    return combined(operator.add, a, b if alpha == 1 else product(operator.mul, b, alpha))


def divide(a: Number, b: Number) -> Pair:
    divisor = pair(b)
    if divisor.imag.fill == 0:
        return pair(a).map(lambda part: part / divisor.real)
    size = divisor.squared_size()
    return product(operator.mul, a, divisor.conjugate()).map(lambda part: part / size)


def polar(size: Value, angle: Value) -> Pair:
    return Pair(size * each("cos", angle), size * each("sin", angle))


def linear_layer(x: Value, weight: Value, bias: Value | None = None) -> Pair:
    result = product(linear, x, weight)
    return result if bias is None else add(result, bias)


def convert(x: Value, *_: Any) -> Pair | Value:
    dtype = scope.get().result.dtype
    if dtype == torch.bool:
        return pair(x).squared_size() > 0
    return pair(x) if dtype.is_complex else converted(pair(x).real, dtype)


def copy(target: Value, source: Number, *_: Any) -> Pair | Value:
    return pair(source) if target.dtype.is_complex else NotImplemented


def pad_with_zeros(x: Value, widths: Sequence[int], value: complex | None = 0) -> Pair:
    return NotImplemented if value else pair(x).map(lambda part: pad(part, widths))


def chosen(condition: Value, a: Number, b: Number) -> Pair:
    return combined(lambda one, other: where(condition, one, other), a, b)


# As RULES, for the ops with a complex operand or result. A rule gives such a result as a Pair.
COMPLEX_RULES: dict[str, Callable[..., Any]] = {
    "view_as_real": lambda x: x,
    "view_as_complex": lambda x: x,
    "complex": Pair,
    "polar": polar,
    "real": lambda x: pair(x).real,
    "imag": lambda x: pair(x).imag,
    "abs": lambda x: safe_sqrt(pair(x).squared_size()),
    "angle": lambda x: atan2(pair(x).imag, pair(x).real),
    "exp": lambda x: polar(each("exp", pair(x).real), pair(x).imag),
    "add": add,
    "sub": lambda a, b, alpha=1: add(a, b, -alpha),
    "rsub": lambda a, b, alpha=1: add(b, a, -alpha),
    "mul": lambda a, b: product(operator.mul, a, b),
    "pow": lambda x, n: product(operator.mul, x, x) if n == 2 else NotImplemented,
    "div": divide,
    "reciprocal": lambda x: divide(1, x),
    "linear": linear_layer,
    "where": chosen,
    "masked_fill": lambda x, mask, value: chosen(mask, value, x),
    "constant_pad_nd": pad_with_zeros,
    "copy": copy,
    "fill": copy,
    **dict.fromkeys(("conj", "_conj", "conj_physical"), lambda x: pair(x).conjugate()),
    **dict.fromkeys(("matmul", "mm", "bmm"), lambda a, b: product(matmul, a, b)),
    **dict.fromkeys(("to", "_to_copy", "type_as"), convert),
    **dict.fromkeys(("zeros", "zeros_like", "new_zeros", "zero"), lambda *_: pair(0)),
    **dict.fromkeys(("empty", "empty_like", "new_empty"), lambda *_: pair(0)),
    **dict.fromkeys(("ones", "ones_like", "new_ones"), lambda *_: pair(1)),
}


def partwise(rule: Callable[..., Any], x: Any, *others: Any, **named: Any) -> Any:
    pairs = [pair(each) for each in (x if isinstance(x, list) else [x])]
    real, imag = (
        rule(parts if isinstance(x, list) else parts[0], *others, **named)
        for parts in ([each.real for each in pairs], [each.imag for each in pairs])
    )
    if real is NotImplemented:
        return real
    if isinstance(real, Value):
        return Pair(real, imag)
    return [moves.stack(parts, -1) for parts in zip(real, imag, strict=True)]


def as_held(result: Any) -> Any:
    """A rule's result, with a Value in place of a Pair."""
    if not isinstance(result, Pair):
        return result
    # A complex operand may only lend its shape, as to expand_as.
    if not scope.get().result.is_complex():
        return moves.expand(result.real, result_shape())
    return held(result, result_shape())
