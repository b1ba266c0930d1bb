"""The table of how each ATen op is written in trainhost's ops."""

from collections.abc import Callable
from typing import Any, TypeVar

from .values import Shape, scope

Rule = TypeVar("Rule", bound=Callable[..., Any])

# By an op's name, or by "name.overload". A rule takes the op's own arguments, with a Value for each
# tensor, and also serves its in-place form. It returns NotImplemented to leave a case to PyTorch's
# decomposition, as is done for an op that has no rule.
RULES: dict[str, Callable[..., Any]] = {}


def rule(*names: str) -> Callable[[Rule], Rule]:
    def add(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(names, function))
        return function

    return add


def result_shape() -> Shape:
    """That of the op's result, or of the first of several."""
    result = scope.get().result
    return tuple((result[0] if isinstance(result, list | tuple) else result).shape)
