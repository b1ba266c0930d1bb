"""Finds values so near a kink that rounding could put them on its other side.

One such value changes a gradient by far more than rounding does, so a sound plugin would fail.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

# As a share of the tensor's root mean square. Float32's own step is 1.2e-7.
MARGIN = 3e-5


class KinkError(Exception):
    pass


def require_clear(distances: Tensor, values: Tensor) -> None:
    if distances.abs().min() < MARGIN * values.square().mean().sqrt():
        raise KinkError


def require_clear_winners(windows: Tensor, values: Tensor) -> None:
    """Each window lies along the last dimension."""
    first, second = windows.topk(2).values.unbind(-1)
    require_clear(first - second, values)


def windows_of(pool: nn.MaxPool1d | nn.MaxPool2d, x: Tensor) -> Tensor:
    axes = x.ndim - 2
    sizes, strides, paddings = (
        torch.tensor(each).expand(axes).tolist()
        for each in (pool.kernel_size, pool.stride, pool.padding)
    )
    x = functional.pad(
        x, [side for each in paddings[::-1] for side in (each, each)], value=-math.inf
    )
    for axis in range(axes):
        x = x.unfold(2 + axis, sizes[axis], strides[axis])
    return x.flatten(2 + axes)


def require_no_kink(op: str, module: nn.Module, x: Tensor) -> None:
    """`x` is the input of the layer `module`, whose op is `op`."""
    if op in ("relu", "leaky_relu"):
        require_clear(x, x)
    elif isinstance(module, nn.MaxPool1d | nn.MaxPool2d):
        require_clear_winners(windows_of(module, x), x)
    elif op == "global_max_pool":
        require_clear_winners(x.flatten(2), x)
    elif op in ("relu6", "hardswish"):
        raise NotImplementedError(f"add the kinks of {op} here before it gets a large case")
