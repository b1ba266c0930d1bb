"""Inverse trigonometry, which no primitive has."""

import math

from .rules import RULES, rule
from .values import Operand, Value, as_value, where
from .values import elementwise as each


@rule("atan2", "arctan2")
def atan2(y: Operand, x: Operand) -> Value:
    """A fixed guess within 0.004, plus the tangent of what is left, which has the gradient."""
    y, x = as_value(y), as_value(x)
    height, width = each("abs", y), each("abs", x)
    larger = each("maximum", height, width)
    is_origin = each("equal", larger, 0)
    x = where(is_origin, 1, x)
    ratio = each("minimum", height, width) / where(is_origin, 1, larger)
    guess = ratio * ((1 - ratio) * 0.273 + math.pi / 4)
    guess = where(height > width, math.pi / 2 - guess, guess)
    guess = where(x < 0, math.pi - guess, guess)
    guess = each("detach", where(y < 0, guess * -1, guess))
    sine, cosine = each("sin", guess), each("cos", guess)
    return where(is_origin, 0, guess + (y * cosine - x * sine) / (x * cosine + y * sine))


def other_side(x: Value) -> Value:
    return each("sqrt", (1 - x) * (x + 1))


@rule("asinh", "arcsinh")
def asinh(x: Value) -> Value:
    sign = where(x < 0, -1, 1)
    return each("log", x * sign + each("sqrt", x * x + 1)) * sign


@rule("sinc")
def sinc(x: Value) -> Value:
    angle = x * math.pi
    # The quotient's gradient would cancel near 0, and be NaN at 0.
    is_small = each("abs", angle) < 0.1
    safe, square = where(is_small, 1, angle), angle * angle
    return where(is_small, 1 - square * (1 / 6 - square / 120), each("sin", safe) / safe)


for prefix in ("a", "arc"):
    RULES[f"{prefix}tan"] = lambda x: atan2(x, 1)
    RULES[f"{prefix}sin"] = lambda x: atan2(x, other_side(x))
    RULES[f"{prefix}cos"] = lambda x: atan2(other_side(x), x)
    RULES[f"{prefix}cosh"] = lambda x: each("log", x + each("sqrt", (x - 1) * (x + 1)))
