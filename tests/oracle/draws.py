"""The weights and data of check-plugin's large cases, and the sums that stand for their results."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from tests.oracle.dropout import mix

INPUT_STREAM, TARGET_STREAM, FIRST_VARIABLE_STREAM = 0, 1, 2
STRETCHES = 64


def drawn_bits(seed: int, stream: int, shape: Sequence[int]) -> Tensor:
    key = mix(mix(np.array([seed], np.uint32)) ^ np.uint32(stream))
    bits = mix(key ^ mix(np.arange(math.prod(shape), dtype=np.uint32))) >> 8
    return torch.from_numpy(bits.astype(np.int64)).view(*shape)


def drawn_around(
    centre: float, spread: float, seed: int, stream: int, shape: Sequence[int]
) -> Tensor:
    return (centre + spread * (drawn_bits(seed, stream, shape).double() / 2**23 - 1)).float()


def drawn_inputs(seed: int, shape: Sequence[int]) -> Tensor:
    return drawn_around(0, 2, seed, INPUT_STREAM, shape)


def drawn_targets(seed: int, samples: int, answers: int, classifies: bool) -> Tensor:
    if classifies:
        return drawn_bits(seed, TARGET_STREAM, [samples]) % answers
    return drawn_around(0, 1, seed, TARGET_STREAM, [samples, answers])


def draw_weights(seed: int, variables: dict[str, Tensor]) -> None:
    for stream, (name, variable) in enumerate(variables.items(), FIRST_VARIABLE_STREAM):
        centre, spread = 0, 0.5
        if variable.ndim > 1:
            spread = math.sqrt(3 * len(variable) / variable.numel())
        elif name.endswith(("weight", "var")):
            centre = 1
        variable.copy_(drawn_around(centre, spread, seed, stream, variable.shape))


def signed_sums(tensor: Tensor) -> Tensor:
    """A long tensor as the sums of its stretches, with a random sign for each element."""
    flat = tensor.detach().flatten().double()
    if len(flat) <= STRETCHES:
        return flat
    is_negated = torch.from_numpy(mix(np.arange(len(flat), dtype=np.uint32)) % 2 == 1)
    ends = [stretch * len(flat) // STRETCHES for stretch in range(1, STRETCHES)]
    stretches = torch.where(is_negated, -flat, flat).tensor_split(ends)
    return torch.stack([stretch.sum() for stretch in stretches])
