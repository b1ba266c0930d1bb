"""Recurrences and attention."""

import math
from collections.abc import Sequence

import torch

from . import moves
from .layer_rules import stand_in
from .pointwise_rules import HUGE
from .random_rules import dropout
from .reduction_rules import reduce
from .rules import result_shape, rule
from .shape_rules import repeat_interleave
from .values import UnsupportedError, Value, call, require_shared, where, within_sample

MOST_PLAIN_LAYERS = 16


def plain_layers(kind: str, x: Value, layers: Sequence[Sequence[Sequence[Value]]]) -> Value:
    """From and to [batch, steps, features]. `layers` has the weights of each direction of each."""
    rows, steps, _ = x.shape
    hidden, directions = layers[0][0][1].shape[1], len(layers[0])
    states = call(
        kind,
        [moves.move(x, 1, 2), *(weight for layer in layers for own in layer for weight in own)],
        (rows, directions * hidden, steps),
        num_layers=len(layers),
        bidirectional=directions == 2,
        return_sequences=True,
    )
    return moves.move(states, 1, 2)


def at_steps(x: Value, places: Value) -> Value:
    """From [batch, steps, features], by each sample's own [batch, places]."""
    each_place = [None, moves.reshape(places, (*places.shape, 1)), moves.counting(x.shape[2])]
    return moves.take(x, each_place, (*places.shape, x.shape[2]))


def turned(x: Value, lengths: Value | None) -> Value:
    """The steps of each sequence in reverse, within its length. Without lengths it stays."""
    if lengths is None:
        return x
    steps, ends = moves.counting(x.shape[1]), moves.reshape(lengths, (-1, 1))
    return at_steps(x, where(steps < ends, ends - 1 - steps, steps))


def ending(states: Value, reverse: int, lengths: Value | None) -> Value:
    if reverse or lengths is None:
        return moves.select(states, 1, 0 if reverse else -1)
    return moves.select(at_steps(states, moves.reshape(lengths, (-1, 1)) - 1), 1, 0)


@rule("trainhost_recurrence")
def recurrence(
    kind: str,
    x: Value,
    first_states: Sequence[Value],
    weights: Sequence[Value],
    has_biases: bool,
    count: int,
    p: float,
    train: bool,
    bidirectional: bool,
    batch_first: bool,
    lengths: Value | None,
) -> list[Value]:
    """The steps' states, the last hidden ones and an LSTM's last cells. Most go unused.

    With `lengths`, each sequence ends at its own, and what comes after that is of no use.
    """
    directions, each = 1 + bidirectional, 4 if has_biases else 2
    if len(weights) != count * directions * each:
        raise UnsupportedError("has a proj_size; put a linear layer after it instead")
    require_shared(*weights)
    x = x if batch_first else moves.move(x, 0, 1)
    within_sample(x, [1, 2])
    (rows, steps, _), (gates, hidden) = x.shape, weights[1].shape
    cells = [list(weights[start : start + each]) for start in range(0, len(weights), each)]
    for place, own in enumerate(cells):
        own += [stand_in(f"bias_{part}_{place}", gates, 0) for part in ("ih", "hh")][: 4 - each]
    layers = [cells[start : start + directions] for start in range(0, len(cells), directions)]
    is_plain = kind in ("lstm", "gru") and all(state.fill == 0 for state in first_states)
    whole, last_hidden, last_cells = x, [], []
    for level, layer in enumerate(layers):
        x = dropout(x, p, train) if level > 0 else x
        stepped, plain = [], []
        for reverse, own in enumerate(layer):
            given = [moves.select(state, 0, level * directions + reverse) for state in first_states]
            # Sequences of several lengths are each turned round, and then run forward.
            turns = lengths if reverse else None
            source = turned(x, turns)
            operands = [source, *given, *[None] * (2 - len(given)), *own]
            shape = (rows, steps, len(given) * hidden)
            more = {"kind": kind, "reverse": reverse and not turns, "with_cells": kind == "lstm"}
            stepped.append(turned(call("recurrence", operands, shape, **more), turns))
            if is_plain and lengths:
                plain.append(turned(plain_layers(kind, source, [[own]]), turns))
        if not is_plain or lengths:
            x = moves.concat(plain or [moves.narrow(own, 2, 0, hidden) for own in stepped], 2)
        elif p == 0 and count <= MOST_PLAIN_LAYERS:
            x = plain_layers(kind, whole, layers[: level + 1])
        else:
            x = plain_layers(kind, x, [layer])
        for reverse, states in enumerate(stepped):
            last_hidden.append(
                moves.narrow(ending(x, reverse, lengths), 1, reverse * hidden, hidden)
            )
            if kind == "lstm":
                last_cells.append(moves.narrow(ending(states, reverse, lengths), 1, hidden, hidden))
    lasts = [moves.stack(parts, 0) for parts in (last_hidden, last_cells) if parts]
    return [x if batch_first else moves.move(x, 0, 1), *lasts]


def as_scores(mask: Value) -> Value:
    """What a mask adds to the scores. A boolean one is true where a key is seen."""
    if mask.dtype != torch.bool:
        return mask
    if mask.known is None:
        return where(mask, 0, -math.inf)
    return moves.with_data(mask, torch.where(mask.known.bool(), 0, -math.inf))


def is_causal_mask(scores: Value, queries: int, keys: int) -> bool:
    if scores.known is None or scores.shape[-2:] != (queries, keys):
        return False
    is_later = torch.ones(queries, keys, dtype=torch.bool).triu(1)
    return bool(torch.where(is_later, scores.known < -HUGE, scores.known == 0).all())


@rule("scaled_dot_product_attention")
def scaled_dot_product_attention(
    query: Value,
    key: Value,
    value: Value,
    mask: Value | None = None,
    p: float = 0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Value:
    for x in (query, key, value):
        within_sample(x, [-1, -2])
    if enable_gqa:
        key, value = (
            repeat_interleave(x, query.shape[-3] // x.shape[-3], -3) for x in (key, value)
        )
    mask = mask and as_scores(mask)
    if mask and is_causal_mask(mask, query.shape[-2], key.shape[-2]):
        mask, is_causal = None, True
    mask = None if mask is None or mask.fill == 0 else mask
    operands = [query, key, value, mask and moves.unexpanded(mask)]
    more = {"scale": scale, "causal": is_causal, "dropout": p}
    mixed = call("scaled_dot_product_attention", operands, result_shape(), **more)
    if mask is None or (mask.known is not None and bool((mask.known > -math.inf).any(-1).all())):
        return mixed
    # A query that sees no key gives zeros.
    return mixed * (reduce("amax", moves.unexpanded(mask), -1) > -HUGE)


@rule("trainhost_attention")
def self_attention(
    by_parts: Value,
    x: Value,
    weights: Sequence[Value],
    mask: Value | None,
    heads: int,
    p: float,
) -> Value:
    """nn.MultiheadAttention of [steps, batch, features]. `by_parts` is from PyTorch's code."""
    steps = x.shape[0]
    if mask is not None and mask.dtype == torch.bool and mask.known is not None:
        mask = as_scores(moves.with_data(mask, ~mask.known))
    if x.batch_dim != 1 or (mask is not None and not is_causal_mask(mask, steps, steps)):
        return by_parts
    rows = moves.move(x, 0, 1)
    more = {"num_heads": heads, "causal": mask is not None, "dropout": p}
    return moves.move(call("attention", [rows, *weights], rows.shape, **more), 0, 1)
