"""Packed sequences, which stay padded while a module is captured and keep their lengths."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any
from unittest import mock

import torch
from torch import Tensor, nn
from torch.nn.utils import rnn

from .values import UnsupportedError

# Those of the sequences that a recurrent layer is being called with.
current_lengths: ContextVar[Tensor | None] = ContextVar("current_lengths", default=None)


@dataclass
class Packed:
    padded: Tensor  # [batch, steps, features]
    lengths: Tensor

    def __getattr__(self, name: str) -> Any:
        if name in rnn.PackedSequence._fields:
            raise UnsupportedError(f"reads a packed sequence's {name}; pad the sequence first")
        raise AttributeError(name)


def pack_padded_sequence(
    input: Tensor, lengths: Any, batch_first: bool = False, enforce_sorted: bool = True
) -> Packed:
    if not isinstance(lengths, Tensor):
        raise UnsupportedError("packs sequences by a list of lengths; give those as a tensor")
    padded = input if batch_first else input.transpose(0, 1)
    return Packed(padded, lengths.long().clamp(1, padded.shape[1]))


def pad_packed_sequence(
    sequence: Packed,
    batch_first: bool = False,
    padding_value: float = 0,
    total_length: int | None = None,
) -> tuple[Tensor, Tensor]:
    """As PyTorch's, for a batch in which some sequence has every step."""
    padded, lengths = sequence.padded, sequence.lengths
    steps = total_length or padded.shape[1]
    padded = nn.functional.pad(padded, (0, 0) * (padded.ndim - 2) + (0, steps - padded.shape[1]))
    is_past = torch.arange(steps, device=lengths.device) >= lengths[:, None]
    is_past = is_past.view(*is_past.shape, *[1] * (padded.ndim - 2)).to(padded.device)
    padded = padded.masked_fill(is_past, padding_value)
    return padded if batch_first else padded.transpose(0, 1), lengths


def taking_packed(usual: Callable[..., Any]) -> Callable[..., Any]:
    def forward(self: nn.RNNBase, input: Tensor | Packed, hx: Any = None) -> Any:
        if not isinstance(input, Packed):
            return usual(self, input, hx)
        dim = int(not self.batch_first)
        token = current_lengths.set(input.lengths)
        try:
            steps, last = usual(self, input.padded.transpose(0, dim), hx)
        finally:
            current_lengths.reset(token)
        return Packed(steps.transpose(0, dim), input.lengths), last

    return forward


@contextmanager
def left_padded(module: nn.Module) -> Iterator[None]:
    """Replaces the two functions in PyTorch, and wherever a layer's file has imported them."""
    ours = {
        id(rnn.pack_padded_sequence): pack_padded_sequence,
        id(rnn.pad_packed_sequence): pad_packed_sequence,
    }
    files = [getattr(layer.forward, "__globals__", {}) for layer in module.modules()]
    with ExitStack() as stack:
        for names in {id(each): each for each in (vars(rnn), *files)}.values():
            for name, value in list(names.items()):
                if id(value) in ours:
                    stack.callback(names.__setitem__, name, value)
                    names[name] = ours[id(value)]
        for kind in (nn.LSTM, nn.GRU, nn.RNN):
            stack.enter_context(mock.patch.object(kind, "forward", taking_packed(kind.forward)))
        yield
