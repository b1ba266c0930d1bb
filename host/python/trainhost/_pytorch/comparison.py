"""Whether two captures of a module predict the same."""

from typing import TYPE_CHECKING, Any

from .values import Node, Scope, Value, needed_by, of_one, scope

if TYPE_CHECKING:
    from .models import Model

# An expression's number, and a factor of it. The factors of a hand-written dropout cancel so.
Meaning = tuple[int, float]
ONES = -1
TRAINING_ATTRIBUTES = ("dropout", "momentum", "moves")


def meanings(model: "Model", numbers: dict[Any, int]) -> dict[Node, Meaning]:
    """What each node computes in inference. `numbers` has each expression that has been seen."""
    found: dict[Node, Meaning] = {}
    token = scope.set(Scope(model.samples))
    for node in needed_by(model.output):
        found[node] = simplified(node, found) or (
            numbers.setdefault(expression(node, found), len(numbers)),
            1,
        )
    scope.reset(token)
    return found


def rounded(meaning: Meaning) -> tuple[int, float]:
    return meaning[0], float(f"{meaning[1]:.5g}")


def simplified(node: Node, found: dict[Node, Meaning]) -> Meaning | None:
    parts = [found[x.node] for x in node.operands if x is not None]
    if node.op == "known":
        fill = None if node.name else Value(node, node.shape).fill
        return None if fill is None else (ONES, fill)
    if node.op in ("dropout", "channel_dropout"):
        return parts[0]
    if node.op in ("expand", "permute", "slice") and parts[0][0] == ONES:
        return parts[0]
    if node.op == "multiply" and ONES in (parts[0][0], parts[1][0]):
        return max(parts[0][0], parts[1][0]), parts[0][1] * parts[1][1]
    if node.op == "divide" and parts[1][0] == ONES and parts[1][1] != 0:
        return parts[0][0], parts[0][1] / parts[1][1]
    return None


def expression(node: Node, found: dict[Node, Meaning]) -> Any:
    if node.data is not None and not node.name:
        return node.shape, node.data.double().numpy().tobytes()
    operands = tuple(x and (rounded(found[x.node]), of_one(x.shape)) for x in node.operands)
    attributes = {k: v for k, v in node.attributes.items() if k not in TRAINING_ATTRIBUTES}
    return node.op, node.name, node.shape, operands, repr(attributes)


def first_difference(one: "Model", other: "Model") -> Node | None:
    """The first call that one of them has and the other lacks, if their outputs differ."""
    numbers: dict[Any, int] = {}
    own, theirs = meanings(one, numbers), meanings(other, numbers)
    if rounded(own[one.output.node]) == rounded(theirs[other.output.node]):
        return None
    lacking = []
    for these, those in ((own, theirs), (theirs, own)):
        seen = set(map(rounded, those.values()))
        calls = [node for node in these if node.operands and rounded(these[node]) not in seen]
        # A factor alone may be one of those that cancel.
        known = {number for number, _ in seen}
        lacking += [node for node in calls if these[node][0] not in known][:1] or calls[-1:]
    return [*lacking, one.output.node][0]
