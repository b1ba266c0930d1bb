"""The layers that are fitted to the data, from their definitions, in double precision."""

import itertools
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Array = NDArray[np.float64]


def dilations_of(length: int, count: int, taps: int) -> list[int]:
    return [int(step + 1e-9) for step in np.geomspace(1, max((length - 1) / (taps - 1), 1), count)]


def longest_run(flags: Any) -> int:
    return max((len(list(run)) for flag, run in itertools.groupby(flags) if flag), default=0)


def pool_runs(z: Array, level: float) -> list[float]:
    places = np.flatnonzero(z > level)
    if len(places) == 0:
        return [0, 0, 0, 0]
    share, excess = len(places) / len(z), np.mean(z[places] - level)
    return [share, excess, (places.mean() + 1) / len(z), longest_run(z > level) / len(z)]


def pool_winners(z: Array) -> Array:
    wins, losses = np.zeros((2, len(z)))
    for first, step in itertools.product(range(0, len(z), 8), range(z.shape[1])):
        group = z[first : first + 8, step]
        wins[first + group.argmax()] += group.max()
        losses[first + group.argmin()] += 1
    return np.asarray(np.sqrt(np.maximum([wins, losses], 0) / z.shape[1] + 0.001))


def pool_match(z: Array, level: float) -> list[float]:
    near = np.maximum(z - z.max() + 0.05, 0)
    place = np.average(np.arange(1, len(z) + 1), weights=near) / len(z)
    return [np.sqrt(max(1 - z.max(), 0) + 0.001), np.mean(z > level), place]


def random_kernels(x: Array, weight: Array, threshold: Array, pooling: str) -> Array:
    """The features of one series of [channels, length]."""
    count, taps = len(weight), weight.shape[-1]
    parts: list[Any] = []
    for i, dilation in enumerate(dilations_of(x.shape[1], count, taps)):
        pads = x.shape[1] < taps or pooling == "winner" or (pooling != "match" and i % 2 == 0)
        padded = np.pad(x, [(0, 0), (pads * dilation * (taps // 2),) * 2])
        windows = sliding_window_view(padded, (taps - 1) * dilation + 1, 1)[..., ::dilation]
        z = np.einsum("cts,kcs->kt", windows, weight[i])
        if pooling == "share":
            parts.append((z[:, None] > threshold[i][..., None]).mean(-1))
        elif pooling == "runs":
            found = [
                [pool_runs(own, level) for level in levels]
                for own, levels in zip(z, threshold[i], strict=True)
            ]
            parts.append(np.moveaxis(np.array(found), -1, 0))
        elif pooling == "winner":
            parts.append(pool_winners(z + threshold[i]))
        else:
            z = z / np.sqrt(taps * windows.var(-1).sum(0) + 0.01)
            parts.append(
                np.transpose(
                    [pool_match(own, level[0]) for own, level in zip(z, threshold[i], strict=True)]
                )
            )
    return np.concatenate([np.ravel(part) for part in parts])


def robust_scale(x: Array) -> Array:
    """Of all the training rows."""
    low, median, high = np.quantile(x, [0.25, 0.5, 0.75], axis=0)
    z = (x - median) / np.where(high > low, high - low, np.ptp(x, axis=0) / 2)
    return np.asarray(z / np.sqrt(1 + (z / 3) ** 2))


def piecewise_linear(x: Array, bins: int) -> Array:
    """Of all the training rows, whose values all differ."""
    edges = np.quantile(x, np.linspace(0, 1, bins + 1), axis=0).T
    return np.asarray(np.clip((x[..., None] - edges[:, :-1]) / np.diff(edges), 0, 1) - 0.5)


def fourier(x: Array, bins: int, hann: bool) -> Array:
    length = x.shape[-1]
    window = 2 * np.sin(np.pi * (np.arange(length) + 0.5) / length) ** 2 if hann else 1
    spectrum = np.fft.rfft(x * window, norm="ortho")[..., :bins]
    return np.concatenate([spectrum.real, -spectrum.imag], -1)
