"""Runs torch.export on a module, and leaves the module as it was."""

import io
import logging
import os
import random
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stderr
from pathlib import Path
from types import FrameType
from typing import Any
from unittest import mock

import numpy as np
import torch
from torch import Tensor, nn
from torch.fx.experimental.proxy_tensor import get_proxy_mode
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from .packing import current_lengths, left_padded
from .values import Place, UnsupportedError

NOT_THE_USERS = tuple(f"{Path(file).parent}{os.sep}" for file in (torch.__file__, __file__))
DRAWS_IN_PYTHON = (
    "draws from Python's or NumPy's generator, so one draw would be kept for every step; use "
    "nn.Dropout or Tensor.bernoulli_"
)
RECURRENCES = {torch.lstm: "lstm", torch.gru: "gru", torch.rnn_tanh: "tanh", torch.rnn_relu: "relu"}

# Ops that keep a layer whole in the graph, and that only ever run without numbers.
library = torch.library.Library("trainhost", "DEF")  # type: ignore[no-untyped-call]
library.define(  # type: ignore[no-untyped-call]
    "trainhost_recurrence(str kind, Tensor x, Tensor[] states, Tensor[] weights, bool has_biases, "
    "int layers, float p, bool train, bool bidirectional, bool batch_first, Tensor? lengths)"
    " -> Tensor[]"
)
library.define(  # type: ignore[no-untyped-call]
    "trainhost_attention(Tensor by_parts, Tensor x, Tensor[] weights, Tensor? mask, int heads, "
    "float p) -> Tensor"
)


def recurrence_shapes(_: str, x: Tensor, states: list[Tensor], *more: Any) -> list[Tensor]:
    *_more, bidirectional, batch_first, _lengths = more
    sizes = (
        x.shape[batch_first],
        x.shape[not batch_first],
        (1 + bidirectional) * states[0].shape[2],
    )
    steps = x.new_empty(sizes)
    return [steps.transpose(0, 1) if batch_first else steps, *map(torch.empty_like, states)]


torch.library.register_fake("trainhost::trainhost_recurrence", recurrence_shapes, lib=library)
torch.library.register_fake(
    "trainhost::trainhost_attention", lambda by_parts, *_: torch.empty_like(by_parts), lib=library
)


def place_in(frames: Sequence[tuple[FrameType, int]], layers: dict[int, str]) -> Place:
    """The innermost layer, and the innermost line that is not PyTorch's own, of these frames."""
    layer, file, line = "", "", 0
    for frame, number in frames:
        if frame.f_code.co_name in ("forward", "_call_impl"):
            layer = layers.get(id(frame.f_locals.get("self")), layer)
        if not frame.f_code.co_filename.startswith(NOT_THE_USERS):
            file, line = frame.f_code.co_filename, number
    return Place(layer, file, line)


def attention(*args: Any, **named: Any) -> Any:
    """Marks nn.MultiheadAttention where it may be what trainhost's `attention` is."""
    result, weights = functional.multi_head_attention_forward(*args, **named)
    x, key, value, _, heads, in_weight, in_bias, bias_k, _, adds_zeros, p, out_weight, out_bias = (
        args
    )
    own = [in_weight, in_bias, out_weight, out_bias]
    unusual = (bias_k, *(named[name] for name in ("key_padding_mask", "static_k", "static_v")))
    if (
        x is key
        and x is value
        and x.ndim == 3
        and not adds_zeros
        and all(each is not None for each in own)
        and all(each is None for each in unusual)
    ):
        p = p if named["training"] else 0.0
        result = torch.ops.trainhost.trainhost_attention(
            result, x, own, named["attn_mask"], heads, p
        )
    return result, weights


def embedding_bag(x: Tensor, weight: Tensor, **named: Any) -> Tensor:
    """Bags of one length need none of the offsets by which PyTorch would find them."""
    unusual = ("max_norm", "scale_grad_by_freq", "per_sample_weights", "padding_idx")
    if x.ndim != 2 or any(named[name] is not None and named[name] is not False for name in unusual):
        raise UnsupportedError("has bags that need offsets, weights or padding; use nn.Embedding")
    reduce: Any = getattr(torch, "amax" if named["mode"] == "max" else named["mode"])
    result: Tensor = reduce(functional.embedding(x, weight), 1)
    return result


class Marking(TorchFunctionMode):
    """Notes on each node of the graph where it comes from, and keeps some layers whole."""

    def __init__(self, layers: dict[int, str], root: FrameType) -> None:
        super().__init__()
        self.layers, self.root = layers, root

    def __torch_function__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = self.compute(op, args, kwargs or {})
        tracing: Any = get_proxy_mode()
        place = None
        for node in reversed(tracing.tracer.graph.nodes) if tracing else ():
            if "trainhost" in node.meta:
                break
            place = node.meta["trainhost"] = place or self.place()
        return result

    def place(self) -> Place:
        frames, frame = [], sys._getframe()
        while frame is not self.root and frame.f_back is not None:
            frames.append((frame, frame.f_lineno))
            frame = frame.f_back
        return place_in(frames[::-1], self.layers)

    def compute(self, op: Any, args: Any, kwargs: Any) -> Any:
        if op in RECURRENCES and isinstance(args[3], bool):
            x, states, *more = args
            states = list(states) if op is torch.lstm else [states]
            whole = torch.ops.trainhost.trainhost_recurrence
            return tuple(whole(RECURRENCES[op], x, states, *more, current_lengths.get()))
        if op is torch._pack_padded_sequence:
            raise UnsupportedError(
                "packs sequences where trainhost cannot see it; call "
                "torch.nn.utils.rnn.pack_padded_sequence by that whole name"
            )
        if op is functional.multi_head_attention_forward:
            return attention(*args, **kwargs)
        if op is functional.embedding_bag:
            return embedding_bag(*args, **kwargs)
        if getattr(op, "__self__", None) is Tensor.data:
            if op.__name__ == "__set__":
                raise UnsupportedError("assigns to a tensor's .data, which trainhost cannot follow")
            return args[0].detach()
        if op is Tensor.register_hook:
            raise UnsupportedError("has a hook on a gradient, which trainhost cannot follow")
        return op(*args, **kwargs)


class Wrapper(nn.Module):
    """Takes the inputs one by one, and gives one tensor."""

    def __init__(self, module: nn.Module, compute: Callable[..., Tensor]) -> None:
        super().__init__()
        self.module, self.compute = module, compute

    def forward(self, *inputs: Tensor) -> Tensor:
        layers = {id(layer): name for name, layer in self.module.named_modules()}
        with Marking(layers, sys._getframe()):
            return self.compute(self.module, inputs)


@contextmanager
def restoring(module: nn.Module) -> Iterator[None]:
    """Puts back each layer's attributes, and what its lists and dicts held."""
    attributes = [vars(layer) for layer in module.modules()]
    held = [each for own in attributes for each in own.values() if isinstance(each, list | dict)]
    saved: list[tuple[Any, Any]] = [
        (container, list(container) if isinstance(container, list) else dict(container))
        for container in attributes + held
    ]
    try:
        yield
    finally:
        for container, content in saved:
            if isinstance(container, list):
                container[:] = content
            elif list(map(id, container.values())) != list(map(id, content.values())):
                container.clear()
                container.update(content)


def refuse_function(kind: type, *_: Any, **__: Any) -> None:
    raise UnsupportedError(
        f"calls {kind.__name__}, an autograd.Function whose backward trainhost cannot follow; "
        "write it with PyTorch's ops and detach()"
    )


def drawn_state() -> Any:
    state: Any = np.random.get_state()
    return random.getstate(), (state[0], state[1].copy(), *state[2:])


@contextmanager
def quietly() -> Iterator[None]:
    """torch.export prints the graph that it could not finish, and warns of what does no harm."""
    earlier = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(earlier)


def exported(
    module: nn.Module,
    inputs: Sequence[Tensor],
    compute: Callable[..., Tensor],
    training: bool,
    draw: Callable[[], float],
) -> torch.export.ExportedProgram:
    """A module that is in training mode keeps the layers that its user has put in eval mode.

    `draw` takes the place of random.random.
    """
    python_state, numpy_state = drawn_state()
    with ExitStack() as stack:
        contexts: tuple[Any, ...] = (
            restoring(module),
            quietly(),
            left_padded(module),
            torch.inference_mode(False),
            torch.enable_grad(),
            mock.patch.object(torch.autograd.Function, "apply", classmethod(refuse_function)),
            mock.patch("random.random", draw),
            # It compares a mask's numbers, of which there are none yet, only to save time.
            mock.patch("torch.nn.modules.transformer._detect_is_causal_mask", return_value=False),
        )
        for context in contexts:
            stack.enter_context(context)
        stack.callback(torch.set_rng_state, torch.get_rng_state())
        stack.callback(random.setstate, python_state)
        stack.callback(np.random.set_state, numpy_state)
        if not (training and module.training):
            module.train(training)
        program = torch.export.export(Wrapper(module, compute), tuple(inputs), strict=False)
        python_now, numpy_now = drawn_state()
    if python_now != python_state or not all(map(np.array_equal, numpy_now, numpy_state)):
        raise UnsupportedError(DRAWS_IN_PYTHON)
    return program
