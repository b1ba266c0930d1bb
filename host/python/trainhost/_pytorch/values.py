"""Tensors of a captured module, as calls of trainhost's ops, and where the samples lie in them.

A module is captured with a prime number of samples, so the dimension that holds them is the one
whose size that prime divides. It may hold more, as when channels are folded into the batch. The
file has the shapes of a batch of one, which is sound as long as no call mixes samples.
"""

import itertools
import math
from collections.abc import Iterable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import torch

Shape = tuple[int, ...]
MIXES = "mixes the samples of a batch, which only a batch norm may do; keep them apart"


class UnsupportedError(Exception):
    """Its text follows an op's name in a message."""


@dataclass(frozen=True)
class Place:
    layer: str = ""  # the module's path
    file: str = ""
    line: int = 0


@dataclass
class Scope:
    """The call of PyTorch's that is being translated."""

    samples: int
    op: str = ""
    place: Place = Place()
    result: Any = None  # PyTorch's, with shapes and types but no numbers


scope: ContextVar[Scope] = ContextVar("scope")
serials = itertools.count()


@dataclass(eq=False)
class Node:
    """A call; or an "input", a "variable", "known" numbers, or what is "refused" if it is used."""

    op: str
    shape: Shape  # for a batch of one
    operands: Sequence["Value | None"] = ()
    attributes: dict[str, Any] = field(default_factory=dict)
    name: str = ""  # of an input or a variable, or of the buffer that has the known numbers
    data: torch.Tensor | None = None
    reason: str = ""
    torch_op: str = field(default_factory=lambda: scope.get().op)
    place: Place = field(default_factory=lambda: scope.get().place)
    serial: int = field(default_factory=lambda: next(serials))


@dataclass(frozen=True, eq=False)
class Value:
    """A node's elements, in their order but in any shape."""

    node: Node
    shape: Shape
    # How many positions of the batch's dimension lie between one sample and the next. None where
    # all positions are alike, or there is no such dimension.
    spacing: int | None = None
    dtype: torch.dtype = torch.float32

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def batch_dim(self) -> int | None:
        return batch_dim_of(self.shape)

    @property
    def known(self) -> torch.Tensor | None:
        """For a batch of one, the numbers that depend on neither an input nor a parameter."""
        data = self.node.data
        return None if data is None else data.reshape(of_one(self.shape))

    @property
    def fill(self) -> float | None:
        """The number that each element is known to be."""
        data = self.node.data
        if data is None or data.numel() == 0:
            return None
        first = data[(0,) * data.ndim]
        return float(first) if bool((data == first).all()) else None

    def __add__(self, other: "Operand") -> "Value":
        return elementwise("plus", self, other)

    def __sub__(self, other: "Operand") -> "Value":
        return elementwise("minus", self, other)

    def __rsub__(self, other: "Operand") -> "Value":
        return elementwise("minus", other, self)

    def __mul__(self, other: "Operand") -> "Value":
        return elementwise("multiply", self, other)

    def __truediv__(self, other: "Operand") -> "Value":
        return elementwise("divide", self, other)

    def __rtruediv__(self, other: "Operand") -> "Value":
        return elementwise("divide", other, self)

    def __lt__(self, other: "Operand") -> "Value":
        return elementwise("less", self, other)

    def __gt__(self, other: "Operand") -> "Value":
        return elementwise("less", other, self)


Operand = Value | float


def holds_samples(size: int) -> bool:
    return size > 0 and size % scope.get().samples == 0


def batch_dim_of(shape: Sequence[int]) -> int | None:
    return next((dim for dim, size in enumerate(shape) if holds_samples(size)), None)


def of_one(shape: Iterable[int]) -> Shape:
    """The shape for a batch of one."""
    return tuple(size // scope.get().samples if holds_samples(size) else size for size in shape)


def checked(shape: Iterable[int]) -> Shape:
    """Refuses a shape that has a place for each pair of samples."""
    sizes = tuple(shape)
    if math.prod(size or 1 for size in sizes) % scope.get().samples ** 2 == 0:
        raise UnsupportedError(MIXES)
    return sizes


def as_real(tensor: torch.Tensor) -> torch.Tensor:
    return torch.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor


def held_shape(tensor: torch.Tensor) -> Shape:
    """That of its Value, in which a complex number has two places."""
    return (*tensor.shape, 2) if tensor.is_complex() else tuple(tensor.shape)


def known(data: torch.Tensor, name: str = "") -> Value:
    shape = held_shape(data)
    if batch_dim_of(shape) is not None:
        raise UnsupportedError("has a number for each sample that no input gives; make it an input")
    return Value(Node("known", shape, name=name, data=as_real(data)), shape, None, data.dtype)


def filled(shape: Iterable[int], number: float) -> Value:
    sizes = checked(shape)
    data = torch.tensor(float(number)).expand(of_one(sizes))
    return Value(Node("known", of_one(sizes), data=data), sizes)


def as_value(operand: Operand) -> Value:
    return operand if isinstance(operand, Value) else filled((), operand)


def refused(shape: Iterable[int], reason: str, operands: Sequence[Value] = ()) -> Value:
    """An error only if the model's output turns out to need it."""
    sizes = tuple(shape)
    return Value(Node("refused", of_one(sizes), operands, reason=reason), sizes)


def call(
    op: str, operands: Sequence[Value | None], shape: Iterable[int], /, **attributes: Any
) -> Value:
    """The samples must lie alike in each operand that has them, and stay so in the result."""
    sizes = checked(shape)
    batched = [x for x in operands if x is not None and x.batch_dim is not None]
    spacings = {x.spacing for x in batched} - {None}
    if len(spacings) > 1 or (batched and batch_dim_of(sizes) is None):
        raise UnsupportedError(MIXES)
    given = {name: value for name, value in attributes.items() if value is not None}
    return Value(Node(op, of_one(sizes), operands, given), sizes, next(iter(spacings), None))


def elementwise(op: str, *operands: Operand, **attributes: Any) -> Value:
    values = [as_value(operand) for operand in operands]
    return call(op, values, broadcast(*(x.shape for x in values)), **attributes)


def broadcast(*shapes: Shape) -> Shape:
    columns = itertools.zip_longest(*(shape[::-1] for shape in shapes), fillvalue=1)
    return tuple(max(sizes) if min(sizes) else 0 for sizes in columns)[::-1]


def where(condition: Operand, chosen: Operand, other: Operand) -> Value:
    return elementwise("where", condition, chosen, other)


def within_sample(x: Value, dims: Iterable[int]) -> list[int]:
    """The dimensions, counted from the start. None of them may hold the samples."""
    counted = [dim % max(x.rank, 1) for dim in dims]
    if x.batch_dim in counted:
        raise UnsupportedError(MIXES)
    return counted


def require_shared(*weights: Value | None) -> None:
    if any(x is not None and x.batch_dim is not None for x in weights):
        raise UnsupportedError("needs weights that are the same for every sample")


def needed_by(output: Value, stops: Iterable[str] = ()) -> list[Node]:
    """The nodes that it is computed from, but not through the ops `stops`, in their order."""
    found, waiting = {output.node}, [output.node]
    while waiting:
        node = waiting.pop()
        fresh = {x.node for x in node.operands if x is not None and node.op not in stops} - found
        found |= fresh
        waiting += fresh
    return sorted(found, key=lambda node: node.serial)
