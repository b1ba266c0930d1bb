"""Arithmetic, comparisons, activations and conversions. A boolean is 0 or 1, in a float."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from . import moves
from .rules import RULES, result_shape, rule
from .values import Operand, Value, as_value, call, known, scope, where, within_sample
from .values import elementwise as each

# Past this, a number counts as the infinity that a file holds as 1e30.
HUGE = 5e29

SAME_NAMES = (
    *("exp", "log", "sqrt", "erf", "sin", "cos", "tanh", "abs", "floor", "maximum", "minimum"),
    *("relu", "relu6", "sigmoid", "silu", "mish", "selu", "hardswish", "hardsigmoid"),
)
RULES.update({name: partial(each, name) for name in SAME_NAMES})


def equal(a: Operand, b: Operand) -> Value:
    return each("equal", a, b)


def truth(x: Operand) -> Value:
    x = as_value(x)
    return x if x.dtype == torch.bool else 1 - equal(x, 0)


def ceil(x: Value) -> Value:
    return 0 - each("floor", 0 - x)


def trunc(x: Value) -> Value:
    return where(x < 0, ceil(x), each("floor", x))


def is_nan(x: Value) -> Value:
    return where(x < 1, 0, 1 - (x > 0))


def safe_sqrt(x: Value) -> Value:
    """With a gradient of 0 at 0, as PyTorch gives a norm and a deviation."""
    is_positive = x > 0
    return where(is_positive, each("sqrt", where(is_positive, x, 1)), 0)


def clamp(x: Value, min: Operand | None = None, max: Operand | None = None) -> Value:
    if not isinstance(min, Value) and not isinstance(max, Value):
        return each("clamp", x, min=min, max=max)
    x = x if min is None else each("maximum", x, min)
    return x if max is None else each("minimum", x, max)


def logical(combine: Callable[[Value, Value], Value], is_bitwise: bool) -> Callable[..., Any]:
    def apply(a: Value, b: Operand) -> Any:
        if is_bitwise and scope.get().result.dtype != torch.bool:
            return NotImplemented
        return combine(truth(a), truth(b))

    return apply


COMBINATIONS: dict[str, Callable[[Value, Value], Value]] = {
    "and": lambda a, b: a * b,
    "or": lambda a, b: where(a, 1, b),
    "xor": lambda a, b: where(a, 1 - b, b),
}
for word, combination in COMBINATIONS.items():
    rule(f"logical_{word}")(logical(combination, False))
    rule(f"bitwise_{word}", f"__{word}__")(logical(combination, True))

RULES.update(
    {
        "neg": lambda x: x * -1,
        "reciprocal": lambda x: 1 / x,
        "rsqrt": lambda x: 1 / each("sqrt", x),
        "square": lambda x: x * x,
        "exp2": lambda x: each("exp", x * math.log(2)),
        "expm1": lambda x: each("exp", x) - 1,
        "log1p": lambda x: each("log", x + 1),
        "log2": lambda x: each("log", x) * (1 / math.log(2)),
        "log10": lambda x: each("log", x) * (1 / math.log(10)),
        "erfc": lambda x: 1 - each("erf", x),
        "tan": lambda x: each("sin", x) / each("cos", x),
        "sinh": lambda x: (each("exp", x) - each("exp", x * -1)) * 0.5,
        "cosh": lambda x: (each("exp", x) + each("exp", x * -1)) * 0.5,
        "atanh": lambda x: each("log", (x + 1) / (1 - x)) * 0.5,
        "xlogy": lambda a, b: where(equal(a, 0), 0, each("log", b) * a),
        "hypot": lambda a, b: each("sqrt", a * a + b * b),
        "ceil": ceil,
        "trunc": trunc,
        "round.default": partial(each, "round"),
        "sign": lambda x: (x > 0) - (x < 0),
        "sgn": lambda x: (x > 0) - (x < 0),
        "lt": lambda a, b: as_value(a) < b,
        "gt": lambda a, b: as_value(a) > b,
        "le": lambda a, b: 1 - (as_value(a) > b),
        "ge": lambda a, b: 1 - (as_value(a) < b),
        "eq": equal,
        "ne": lambda a, b: 1 - equal(a, b),
        "logical_not": lambda x: 1 - truth(x),
        "bitwise_not": lambda x: 1 - x if x.dtype == torch.bool else -1 - x,
        "isnan": is_nan,
        "isinf": lambda x: each("abs", x) > HUGE,
        "isposinf": lambda x: x > HUGE,
        "isneginf": lambda x: x < -HUGE,
        "isfinite": lambda x: each("abs", x) < HUGE,
        "where": lambda *operands: where(*operands) if len(operands) == 3 else NotImplemented,
        "masked_fill": lambda x, mask, value: where(moves.unexpanded(mask), value, x),
        "clamp": clamp,
        "clip": clamp,
        "clamp_min": clamp,
        "clamp_max": lambda x, max: clamp(x, None, max),
        "max.other": partial(each, "maximum"),
        "min.other": partial(each, "minimum"),
        "floor_divide": lambda a, b: each("floor", as_value(a) / b),
        "remainder": lambda a, b: a - each("floor", as_value(a) / b) * b,
        "fmod": lambda a, b: a - trunc(a / b) * b,
        "lerp": lambda a, b, weight: a + (b - a) * weight,
        "log_sigmoid": lambda x: each("softplus", x * -1) * -1,
        "threshold": lambda x, threshold, value: where(x > threshold, x, value),
    }
)


def arithmetic(op: str, a: Operand, b: Operand) -> Value:
    a, b = as_value(a), as_value(b)
    # One operand has the whole shape, and the other needs no expanding to it.
    if a.shape == result_shape():
        b = moves.unexpanded(b)
    if b.shape == result_shape():
        a = moves.unexpanded(a)
    return each(op, a, b)


def scaled(x: Operand, factor: float) -> Operand:
    return x if factor == 1 else x * factor


@rule("add")
def add(a: Operand, b: Operand, alpha: float = 1) -> Value:
    total = arithmetic("plus", a, scaled(b, alpha))
    return total > 0 if scope.get().result.dtype == torch.bool else total


@rule("sub", "subtract")
def sub(a: Operand, b: Operand, alpha: float = 1) -> Value:
    return arithmetic("minus", a, scaled(b, alpha))


@rule("rsub")
def rsub(a: Operand, b: Operand, alpha: float = 1) -> Value:
    return sub(b, a, alpha)


@rule("mul", "multiply")
def mul(a: Operand, b: Operand) -> Value:
    return arithmetic("multiply", a, b)


@rule("div", "divide", "true_divide")
def div(a: Operand, b: Operand, rounding_mode: str | None = None) -> Value:
    ratio = arithmetic("divide", a, b)
    if rounding_mode is None:
        return ratio
    return each("floor", ratio) if rounding_mode == "floor" else trunc(ratio)


@rule("pow")
def power(base: Operand, exponent: Operand) -> Value:
    base, exponent = as_value(base), as_value(exponent)
    if exponent.fill is not None and abs(exponent.fill) <= 64:
        return moves.expand(each("power", base, exponent=exponent.fill), result_shape())
    # A negative base has a power only where the exponent is whole.
    is_zero = equal(base, 0)
    size = each("exp", each("log", where(is_zero, 1, each("abs", base))) * exponent)
    is_odd = equal(exponent - each("floor", exponent * 0.5) * 2, 1)
    return where(is_zero, equal(exponent, 0), where((base < 0) * is_odd, size * -1, size))


@rule("nan_to_num")
def nan_to_num(
    x: Value, nan: float | None = None, posinf: float | None = None, neginf: float | None = None
) -> Value:
    x = where(is_nan(x), nan or 0, x)
    x = where(x > HUGE, math.inf if posinf is None else posinf, x)
    return where(x < -HUGE, -math.inf if neginf is None else neginf, x)


@rule("hardtanh")
def hardtanh(x: Value, min_val: float = -1, max_val: float = 1) -> Value:
    if (min_val, max_val) == (0, 6):
        return each("relu6", x)
    return where(x > min_val, where(x < max_val, x, max_val), min_val)


@rule("leaky_relu")
def leaky_relu(x: Value, negative_slope: float = 0.01) -> Value:
    if 0 <= negative_slope <= 1:
        return each("leaky_relu", x, negative_slope=negative_slope)
    return where(x > 0, x, x * negative_slope)


@rule("elu")
def elu(x: Value, alpha: float = 1, scale: float = 1, input_scale: float = 1) -> Value:
    if input_scale == 1 and 0 <= alpha <= 100:
        return as_value(scaled(each("elu", x, alpha=alpha), scale))
    return where(x > 0, x, each("elu", x * input_scale, alpha=1) * alpha) * scale


@rule("celu")
def celu(x: Value, alpha: float = 1) -> Value:
    return elu(x, alpha, 1, 1 / alpha)


@rule("gelu")
def gelu(x: Value, approximate: str = "none") -> Value:
    return each("gelu" if approximate == "none" else "gelu_tanh", x)


@rule("softplus")
def softplus(x: Value, beta: float = 1, threshold: float = 20) -> Value:
    steep = as_value(scaled(x, beta))
    smooth = as_value(scaled(each("softplus", steep), 1 / beta))
    return smooth if threshold >= 20 else where(steep > threshold, x, smooth)


@rule("prelu")
def prelu(x: Value, weight: Value) -> Value:
    if x.rank < 2 or x.batch_dim != 0:
        slopes = moves.reshape(weight, (-1, *[1] * (x.rank - 2)))
        return where(x > 0, x, x * slopes)
    return call("prelu", [x, weight], x.shape, dim=1, num_parameters=math.prod(weight.shape))


@rule("glu")
def glu(x: Value, dim: int = -1) -> Value:
    return call("glu", [x], result_shape(), dim=within_sample(x, [dim])[0])


def converted(x: Operand, dtype: torch.dtype) -> Value:
    x = as_value(x)
    if dtype == torch.bool:
        return truth(x)
    if x.known is not None and not dtype.is_floating_point:
        return moves.with_data(x, x.known.to(dtype))
    return trunc(x) if x.dtype.is_floating_point and not dtype.is_floating_point else x


@rule("to", "_to_copy", "type_as", "convert_element_type")
def convert(x: Value, *_: Any, **__: Any) -> Value:
    return converted(x, scope.get().result.dtype)


@rule("copy", "fill")
def copy(target: Value, source: Operand, *_: Any) -> Value:
    return moves.expand(converted(source, target.dtype), target.shape)


def triangle(keep: Callable[..., torch.Tensor], x: Value, diagonal: int = 0) -> Value:
    within_sample(x, [-1, -2])
    return where(known(keep(torch.ones(x.shape[-2:]), diagonal)), x, 0)


RULES.update(tril=partial(triangle, torch.tril), triu=partial(triangle, torch.triu))
