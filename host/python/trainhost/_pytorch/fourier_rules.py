"""Fourier transforms, as products with fixed matrices. torch.fft's functions end in three ops."""

import math
from collections.abc import Sequence

import torch

from . import moves
from .complex_rules import COMPLEX_RULES, Pair, held, pair, product
from .reduction_rules import matmul
from .rules import result_shape, rule
from .shape_rules import pad
from .values import UnsupportedError, Value, call, known, within_sample

LONGEST_TRANSFORM = 2048


def waves(size: int, frequencies: int, sign: int, normalization: int) -> torch.Tensor:
    """[size, frequencies]. A normalization of 1 divides by the size's root, and one of 2 by it."""
    if size > LONGEST_TRANSFORM:
        raise UnsupportedError(
            f"transforms {size} points, and may transform {LONGEST_TRANSFORM}; cut them into frames"
        )
    turns = torch.outer(torch.arange(size), torch.arange(frequencies)).remainder(size).double()
    angles = sign * 2 * math.pi / size * turns
    # Exact zeros keep the first and the middle frequency of a real signal real.
    cosines, sines = (part.round(decimals=12) for part in (angles.cos(), angles.sin()))
    return torch.complex(cosines, sines) / math.sqrt(size) ** normalization


def along(x: Pair, dim: int, matrix: torch.Tensor) -> Pair:
    within_sample(x.real, [dim])
    rows = x.map(lambda part: moves.move(part, dim, -1))
    fixed = Pair(known(matrix.real.float()), known(matrix.imag.float()))
    return product(matmul, rows, fixed).map(lambda part: moves.move(part, -1, dim))


def from_complex(x: Pair | Value, dims: Sequence[int], normalization: int, forward: bool) -> Pair:
    result = pair(x)
    for dim in dims:
        size = result.real.shape[dim]
        result = along(result, dim, waves(size, size, -1 if forward else 1, normalization))
    return result


def from_real(x: Value, dims: Sequence[int], normalization: int, onesided: bool) -> Pair:
    size = x.shape[dims[-1]]
    matrix = waves(size, size // 2 + 1 if onesided else size, -1, normalization)
    return from_complex(along(pair(x), dims[-1], matrix), dims[:-1], normalization, True)


def to_real(x: Value, dims: Sequence[int], normalization: int, size: int) -> Value:
    matrix = waves(size, size // 2 + 1, 1, normalization).T.clone()
    matrix[1 : (size + 1) // 2] *= 2  # for the mirrored frequencies
    return along(from_complex(x, dims[:-1], normalization, False), dims[-1], matrix).real


@rule("stft.default")  # without return_complex, no tensor of it is complex
def stft(
    x: Value,
    size: int,
    hop: int | None = None,
    width: int | None = None,
    window: Value | None = None,
    normalized: bool = False,
    onesided: bool | None = None,
    return_complex: bool | None = None,
    align_to_window: bool | None = None,
) -> Pair | Value:
    """PyTorch's own function has already padded a signal whose frames are centred."""
    if align_to_window or x.dtype.is_complex or (window and window.dtype.is_complex):
        raise UnsupportedError("must have a real signal and window, and no align_to_window")
    [dim] = within_sample(x, [-1])
    hop, width = hop or size // 4, width or size
    shape = (*x.shape[:-1], (x.shape[-1] - size) // hop + 1, size)
    frames = call("unfold", [x], shape, dim=dim, size=size, step=hop)
    if window or width < size:
        before = (size - width) // 2
        frames = frames * pad(window or known(torch.ones(width)), [before, size - width - before])
    spectra = from_real(frames, [-1], normalized, onesided is not False)
    spectra = spectra.map(lambda part: moves.move(part, -1, -2))
    return spectra if return_complex else held(spectra, result_shape()[:-1])


COMPLEX_RULES.update(_fft_c2c=from_complex, _fft_r2c=from_real, _fft_c2r=to_real, stft=stft)
