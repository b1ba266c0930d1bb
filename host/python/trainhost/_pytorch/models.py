"""A module's model: captured for training and for inference, which must agree."""

import itertools
import linecache
import math
import traceback
import warnings
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch._guards import detect_fake_mode
from torch.export.graph_signature import InputKind

from .._errors import InputError, TrainhostWarning
from . import capture
from .comparison import first_difference
from .examples import Example
from .translation import Translation, memory_of
from .values import (
    Node,
    Place,
    Scope,
    UnsupportedError,
    Value,
    held_shape,
    known,
    needed_by,
    refused,
    scope,
)

# Few sizes in a network are multiples of a prime this large.
FEWEST_SAMPLES = 400
LONGEST_LOOP = 4000


@dataclass
class Model:
    inputs: list[Value]
    output: Value
    samples: int  # in the batch that its shapes are of


class NodeError(InputError):
    """An error that a batch of another size may not have."""


def described(place: Place) -> str:
    text = f"\n  in the layer {place.layer}" if place.layer else ""
    if place.file:
        code = linecache.getline(place.file, place.line).strip()
        text += f"\n  at {place.file}:{place.line}" + (f": {code}" if code else "")
    return text


def error_at(node: Node, reason: str) -> NodeError:
    names = {"trainhost.trainhost_recurrence": "a recurrent layer"}
    return NodeError(
        f"module: {names.get(node.torch_op, node.torch_op)} {reason}{described(node.place)}"
    )


def state_of(module: nn.Module) -> dict[str, Tensor]:
    """Its parameters and buffers, layer by layer. A tied one has its first name."""
    found: dict[int, tuple[str, Tensor]] = {}
    for prefix, layer in module.named_modules():
        for name, tensor in (
            *layer.named_parameters(prefix, False),
            *layer.named_buffers(prefix, False),
        ):
            found.setdefault(id(tensor), (name, tensor))
    return dict(found.values())


def has_fractions(tensor: Tensor) -> bool:
    return tensor.is_floating_point() or tensor.is_complex()


def statistics_of(nodes: list[Node], moves: bool) -> set[str]:
    """The buffers of the batch norms that train, or of those in eval mode."""
    norms = [
        node for node in nodes if node.op == "batch_norm" and node.attributes["moves"] == moves
    ]
    return {x.node.name for node in norms for x in node.operands[3:] if x}


def exported(
    module: nn.Module, example: Example, samples: int, training: bool
) -> torch.export.ExportedProgram:
    try:
        return capture.exported(
            module, example.batch(samples), example.compute, training, example.draw
        )
    except InputError:
        raise
    except Exception as error:
        layers = {id(layer): name for name, layer in module.named_modules()}
        frames = list(traceback.walk_tb(error.__traceback__))
        place = described(capture.place_in(frames, layers))
        if isinstance(error, UnsupportedError):
            raise InputError(f"module: {error}{place}") from None
        if "DataDependent" in type(error).__name__:
            raise InputError(
                "module: decides in Python by a tensor's numbers, which a graph cannot; use "
                f"torch.where, and give a batch norm a momentum{place}"
            ) from None
        first_line = str(error).strip().partition("\n")[0]
        raise InputError(
            f"module: fails in torch.export with a batch of {samples} ({type(error).__name__}: "
            f"{first_line}); it must take the example, and any number of samples{place}"
        ) from error


def translated(module: nn.Module, example: Example, samples: int, training: bool) -> Model:
    program = exported(module, example, samples, training)
    scope.set(Scope(samples, "a tensor"))
    tensors = [node.meta["val"] for node in program.graph.find_nodes(op="placeholder")]
    translation = Translation(detect_fake_mode(tensors))
    names = {id(tensor): name for name, tensor in state_of(module).items()}
    own = dict(
        itertools.chain(
            module.named_parameters("module", remove_duplicate=False),
            module.named_buffers("module", remove_duplicate=False),
        )
    )
    input_names, inputs = iter(example.inputs), []
    variables: dict[str, Value] = {}
    for spec, tensor in zip(program.graph_signature.input_specs, tensors, strict=True):
        shape = held_shape(tensor)
        if spec.kind == InputKind.USER_INPUT:
            value = Value(
                Node("input", (1, *shape[1:]), name=next(input_names)), shape, 1, tensor.dtype
            )
            inputs.append(value)
        else:
            data = own[spec.target] if spec.target in own else program.constants[spec.target]
            name = names.get(id(data), "")
            if isinstance(data, nn.Parameter) and name and has_fractions(data):
                value = variables.setdefault(name, Value(Node("variable", shape, name=name), shape))
            elif any(size % samples == 0 for size in shape if size):
                value = refused(shape, "has a number for each sample that no input gives")
            else:
                value = variables.setdefault(name or spec.target, known(data.detach().cpu(), name))
            if name:
                translation.state[memory_of(tensor)] = name
        translation.bind(tensor, value)
    output = translation.read(translation.run(program.graph_module, tensors)[-1])
    nodes = needed_by(output)
    misread = [translation.state_readers.get(name) for name in statistics_of(nodes, True)]
    for node in [x.node for x in translation.changed_state + misread if x] + nodes:
        if node.op == "refused":
            raise error_at(node, node.reason)
    if output.dtype.is_complex or any(x.dtype.is_complex for x in inputs):
        raise InputError("module: takes or gives complex numbers; use torch.view_as_real on them")
    if output.shape[:1] != (samples,) or not any(node.op == "input" for node in nodes):
        shape_text = ", ".join(
            str(n) if n % samples else f"{n // samples} * batch".removeprefix("1 * ")
            for n in output.shape
        )
        raise NodeError(
            f"module: gives [{shape_text}], but must give a row for each sample that depends on it"
        )
    return Model(inputs, output, samples)


def without_softmax(model: Model) -> Model:
    node = model.output.node
    if node.op not in ("softmax", "log_softmax") or node.operands[0] is None:
        return model
    return Model(model.inputs, node.operands[0], model.samples)


def compared(module: nn.Module, example: Example, first: int, second: int) -> Model:
    example.draw.return_value, example.calls = 0.0, 1
    model = translated(module, example, first, True)
    # A draw does no harm if neither of its extremes changes anything, as with a rate of 0.
    if example.draw.called:
        example.draw.return_value = math.nextafter(1, 0)
        if first_difference(model, translated(module, example, first, True)):
            raise InputError(f"module: {capture.DRAWS_IN_PYTHON}")
    if example.assigns:
        example.calls = 2
        if own := first_difference(translated(module, example, first, True), model):
            raise error_at(own, "depends on the module's last call; keep no state between batches")
        example.calls = 1
    inference = translated(module, example, second, False)
    # A module may give logits for training, and probabilities otherwise.
    node = first_difference(model, inference)
    if node is not None and first_difference(model, without_softmax(inference)) is not None:
        if own := first_difference(model, translated(module, example, second, True)):
            raise error_at(own, "depends on the number of samples in the batch; it must not")
        raise error_at(
            node,
            "differs between training and eval mode, as only dropout and batch norm may; make it "
            "the same in both",
        )
    for node in needed_by(inference.output):
        if node.op in ("dropout", "channel_dropout") or node.attributes.get("dropout"):
            warnings.warn(
                "module: drops at random in eval mode too, but trainhost predicts without dropout"
                + described(node.place),
                TrainhostWarning,
                stacklevel=5,
            )
            break
    return model


def two_primes(least: int, sizes: set[int]) -> list[int]:
    """They divide none of the sizes."""
    primes = (n for n in itertools.count(least) if all(n % k for k in range(2, n)))
    return list(itertools.islice((n for n in primes if all(size % n for size in sizes)), 2))


def captured(module: nn.Module, example: Example) -> Model:
    tensors = [*state_of(module).values(), *example.inputs.values()]
    sizes = {size for tensor in tensors for size in tensor.shape if size}
    primes = two_primes(FEWEST_SAMPLES, sizes)
    try:
        return compared(module, example, *primes)
    except (NodeError, RuntimeError, IndexError):
        # A size within the module may have been taken for the batch's. A loop over the steps can
        # have each size up to the input's.
        longest = max(max(x.shape) for x in example.inputs.values())
        primes = two_primes(max(primes[1], min(longest, LONGEST_LOOP)) + 1, sizes)
    try:
        return compared(module, example, *primes)
    except NodeError as error:
        raise InputError(str(error)) from None
