"""Goes through the graph that torch.export gives, and writes each op in trainhost's."""

import inspect
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, fx
from torch._decomp import core_aten_decompositions, decomposition_table
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from torch.utils._pytree import tree_leaves, tree_map_only

from . import (  # noqa: F401 (they fill RULES)
    fourier_rules,
    index_rules,
    moves,
    norm_rules,
    sequence_rules,
    window_rules,
)
from .complex_rules import COMPLEX_RULES, PARTWISE, as_held, partwise
from .rules import RULES
from .values import (
    Place,
    UnsupportedError,
    Value,
    as_real,
    batch_dim_of,
    elementwise,
    held_shape,
    known,
    refused,
    scope,
)
from .writes import View, after_write

LACKING = "is an op that trainhost lacks; write it with others"
# They say how a result is stored, which its own type shows.
STORAGE_ARGUMENTS = {"dtype", "layout", "device", "pin_memory", "memory_format", "non_blocking"}
# Decompositions end in these, which take the arguments of the ATen ops of their names.
ALIKE_PRIMS = {
    f"prims.{name}"
    for name in (
        *("add", "sub", "mul", "div", "neg", "abs", "exp", "log", "sqrt", "lt", "le", "gt", "ge"),
        *("eq", "ne", "where", "maximum", "minimum", "broadcast_in_dim", "convert_element_type"),
    )
}
# With known operands they still draw, or move their statistics.
NEVER_FOLDED = ("dropout", "feature_dropout", "batch_norm", "scaled_dot_product_attention")
DEEPEST_DECOMPOSITION = 12
CORE_DECOMPOSITIONS = core_aten_decompositions()


def tensors_in(tree: Any) -> list[Tensor]:
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, Tensor)]


def memory_of(tensor: Tensor) -> int:
    return int(tensor.untyped_storage()._cdata)


def plain_name(op: Any) -> str:
    """Without the mark of an in-place op."""
    name = str(op.overloadpacket.__name__)
    if name.startswith("__i") and name.endswith("__"):
        return "__" + name[3:]
    return name[:-1] if name.endswith("_") and not name.endswith("__") else name


def writes_first(op: Any) -> bool:
    first = next(iter(op._schema.arguments), None)
    is_written = bool(first and first.alias_info and first.alias_info.is_write)
    return is_written and torch.Tag.inplace_view not in op.tags and plain_name(op) != "detach"


def is_sized(tensor: Tensor) -> bool:
    return all(isinstance(size, int) for size in tensor.shape)


class Decomposing(TorchDispatchMode):
    """Hands on the ops that one of PyTorch's decompositions calls."""

    def __init__(self, translate: Callable[..., None]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.translate = translate

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = op(*args, **(kwargs or {}))
        if tensors_in(result):
            with _disable_current_modes():
                self.translate(op, args, kwargs or {}, result)
        return result


class Translation:
    """Keeps the Value of each of the graph's tensors, which have shapes but no numbers."""

    def __init__(self, fake_mode: Any) -> None:
        self.fake_mode = fake_mode
        self.views: dict[int, View] = {}
        self.writes: dict[int, list[View]] = defaultdict(list)  # by memory
        self.state: dict[int, str] = {}  # by memory, the module's own tensors
        self.state_readers: dict[str, Value] = {}  # by buffer, an op that is no batch norm
        self.changed_state: list[Value] = []
        self.with_gradient: set[int] = set()  # inside no_grad, the memory from outside it
        self.depth = 0

    def bind(self, tensor: Tensor, value: Value, is_detached: bool = False) -> View:
        dtype = tensor.dtype.to_real()
        if value.known is not None and value.known.dtype != dtype and not value.node.name:
            value = moves.with_data(value, value.known.to(dtype))
        seen = len(self.writes[memory_of(tensor)])
        view = View(tensor, replace(value, dtype=tensor.dtype), seen, is_detached)
        self.views[id(tensor)] = view
        return view

    def read(self, tensor: Tensor) -> Value:
        if id(tensor) not in self.views:  # a number that a decomposition has wrapped
            return known(getattr(tensor, "constant", tensor))
        view = self.views[id(tensor)]
        for writer in self.writes[memory_of(tensor)][view.writes_seen :]:
            own = scope.get()
            token = scope.set(replace(own, op=writer.op, place=writer.place))
            try:
                value = after_write(view, writer)
            except UnsupportedError as error:
                value = refused(held_shape(tensor), str(error), [view.value, writer.value])
            scope.reset(token)
            view = self.bind(tensor, value, view.is_detached)
        return view.value

    def run(self, module: fx.GraphModule, inputs: Sequence[Any]) -> Any:
        results: dict[fx.Node, Any] = {}
        waiting = iter(inputs)
        for node in module.graph.nodes:
            args, kwargs = fx.node.map_arg((node.args, node.kwargs), results.__getitem__)
            args, kwargs = tree_map_only(
                fx.immutable_collections.immutable_list, list, (args, kwargs)
            )
            if node.op == "output":
                return args[0]
            if node.op == "placeholder":
                results[node] = next(waiting)
            elif node.op == "get_attr":
                results[node] = getattr(module, node.target)
            else:
                results[node] = self.step(node, args, kwargs)
        raise AssertionError("a graph ends in its output")

    def step(self, node: fx.Node, args: Any, kwargs: Any) -> Any:
        op: Any = node.target
        result = node.meta.get("val")
        own = scope.get()
        own.place = node.meta.get("trainhost", Place())
        own.op = str(getattr(op, "overloadpacket", getattr(op, "__name__", op)))
        if own.op == "wrap_with_set_grad_enabled":
            return self.run(args[1], args[2:]) if args[0] else self.run_detached(args[1], args[2:])
        if own.op == "wrap_with_autocast":
            return self.run(args[4], args[5:])
        if isinstance(op, torch._ops.HigherOrderOperator):
            return self.bind_all(result, self.refusals(result, LACKING, args))
        if not isinstance(op, torch._ops.OpOverload):  # Python's, on numbers or on a list
            unknown = [leaf for leaf in args if isinstance(leaf, Value)]
            return unknown[0] if unknown else op(*args, **kwargs)
        if plain_name(op) in ("item", "_local_scalar_dense"):
            value = self.read(args[0])
            return elementwise("detach", value) if value.known is None else value.known.item()
        if tensors_in(result):
            self.translate(op, args, kwargs, result)
        return result

    def run_detached(self, module: fx.GraphModule, inputs: Sequence[Any]) -> Any:
        outer = self.with_gradient
        self.with_gradient = {
            memory_of(x) for x in tensors_in(inputs) if self.read(x).known is None
        }
        results = self.run(module, inputs)
        self.with_gradient = outer
        for tensor in tensors_in(results):
            value = self.read(tensor)
            if value.known is None:
                self.bind(tensor, elementwise("detach", value))
        return results

    def refusals(self, result: Any, reason: str, args: Any) -> list[Value]:
        operands = [self.read(tensor) for tensor in tensors_in(args)]
        shapes = [held_shape(x) if is_sized(x) else () for x in tensors_in(result)]
        return [refused(shape, reason, operands) for shape in shapes]

    def bind_all(self, result: Any, values: Sequence[Value]) -> Any:
        for tensor, value in zip(tensors_in(result), values, strict=True):
            self.bind(tensor, value)
        return result

    def translate(self, op: Any, args: Any, kwargs: Any, result: Any) -> None:
        try:
            values = self.values_of(op, args, kwargs, result)
        except UnsupportedError as error:
            values = self.refusals(result, str(error), (args, kwargs))
        first = self.views.get(id(args[0])) if args and isinstance(args[0], Tensor) else None
        if first is not None and writes_first(op):
            self.write(first, values[0])
        for tensor, value in zip(tensors_in(result), values, strict=True):
            is_view = first is not None and memory_of(first.tensor) == memory_of(tensor)
            is_detached = plain_name(op) == "detach" or bool(first and first.is_detached)
            self.bind(tensor, value, is_view and is_detached)

    def write(self, target: View, value: Value) -> None:
        memory = memory_of(target.tensor)
        name = self.state.get(memory, "")
        if name and not name.endswith("num_batches_tracked"):
            reason = f"changes {name} as the module runs, which only a batch norm may do"
            self.changed_state.append(refused((), reason))
        own = scope.get()
        is_detached = target.is_detached or memory in self.with_gradient
        self.writes[memory].append(View(target.tensor, value, 0, is_detached, own.op, own.place))
        self.bind(target.tensor, value, target.is_detached)

    def values_of(self, op: Any, args: Any, kwargs: Any, result: Any) -> list[Value]:
        given, named = tree_map_only(Tensor, self.read, (args, kwargs))
        operands = [leaf for leaf in tree_leaves((given, named)) if isinstance(leaf, Value)]
        if "out" in named:
            self.changed_state.append(refused((), "has the argument out=; use what it returns"))
        name = plain_name(op)
        if name in ("to", "type_as", "contiguous") and memory_of(result) == memory_of(args[0]):
            return [given[0]]
        for buffer in (
            x.node.name for x in operands if x.known is not None and name != "batch_norm"
        ):
            reason = f"reads {buffer}, which a batch norm moves; only that may use it"
            self.state_readers.setdefault(buffer, refused((), reason))
        if (folded := fold(op, given, named, operands, result)) is not None:
            return folded
        if not all(is_sized(tensor) for tensor in tensors_in((args, result))):
            raise UnsupportedError(
                "gives a shape that depends on the data; use a mask of a fixed shape"
            )
        is_complex = any(tensor.is_complex() for tensor in tensors_in((args, kwargs, result)))
        essential = {key: value for key, value in named.items() if key not in STORAGE_ARGUMENTS}
        rule = rule_for(op, is_complex, given, essential)
        scope.get().result = result
        values = NotImplemented if rule is None else as_held(rule(*given, **essential))
        if values is NotImplemented:
            return self.decomposed(op, args, kwargs)
        if torch.Tag.pointwise in op.tags and all(x.known is not None for x in operands):
            return [moves.with_data(values, as_real(computed(op, given, named)))]
        return list(tree_leaves(values))

    def decomposed(self, op: Any, args: Any, kwargs: Any) -> list[Value]:
        if writes_first(op):
            op = getattr(getattr(torch.ops.aten, plain_name(op), None), op._overloadname, None)
        if op is None or self.depth >= DEEPEST_DECOMPOSITION:
            raise UnsupportedError(LACKING)
        ways = [op.decompose, CORE_DECOMPOSITIONS.get(op), decomposition_table.get(op)]
        self.depth += 1
        try:
            for way in filter(None, ways):
                # Below autograd, ops such as linear arrive whole.
                with (
                    self.fake_mode,
                    torch._C._AutoDispatchBelowAutograd(),
                    Decomposing(self.translate),
                ):
                    parts = way(*args, **kwargs)
                if parts is not NotImplemented:
                    return [self.read(tensor) for tensor in tensors_in(parts)]
        except (RuntimeError, AssertionError) as error:
            raise UnsupportedError(LACKING) from error
        finally:
            self.depth -= 1
        raise UnsupportedError(LACKING)


def rule_for(op: Any, is_complex: bool, given: Any, named: Any) -> Callable[..., Any] | None:
    if op.namespace not in ("aten", "trainhost") and str(op.overloadpacket) not in ALIKE_PRIMS:
        return None
    name = plain_name(op)
    is_partwise = is_complex and name in PARTWISE
    table = COMPLEX_RULES if is_complex and not is_partwise else RULES
    rule = table.get(f"{name}.{op._overloadname}", table.get(name))
    if rule is None or not accepts(rule, given, named):
        return None
    return partial(partwise, rule) if is_partwise else rule


def accepts(rule: Callable[..., Any], given: Any, named: Any) -> bool:
    try:
        inspect.signature(rule).bind(*given, **named)
    except TypeError:
        return False
    return True


def computed(op: Any, given: Any, named: Any) -> Any:
    """The op's result for known operands, which it does not change."""

    def numbers(x: Value) -> Tensor:
        assert x.known is not None
        data = x.known.to(x.dtype.to_real()).clone(memory_format=torch.contiguous_format)
        return torch.view_as_complex(data) if x.dtype.is_complex else data

    given, named = tree_map_only(Value, numbers, (given, named))
    given, named = tree_map_only(torch.device, lambda _: torch.device("cpu"), (given, named))
    return op(*given, **named)


def fold(
    op: Any, given: Any, named: Any, operands: Sequence[Value], result: Any
) -> list[Value] | None:
    """The results, if they follow from known numbers and have nothing to do with the batch."""
    shapes = [x.shape for x in operands] + [x.shape for x in tensors_in(result) if is_sized(x)]
    if (
        any(x.known is None for x in operands)
        or any(batch_dim_of(shape) is not None for shape in shapes)
        or torch.Tag.nondeterministic_seeded in op.tags
        or op.namespace == "trainhost"
        or plain_name(op) in NEVER_FOLDED
    ):
        return None
    results = tensors_in(computed(op, given, named))
    return [known(x.zero_() if "empty" in plain_name(op) else x) for x in results]
