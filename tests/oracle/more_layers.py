"""Layers beyond ABI 1.0's as torch.nn modules, as far as check-plugin's cases need them."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional


def after_batch(dim: int) -> int:
    return dim + 1 if dim >= 0 else dim


def sliced(x: Tensor, dim: int = 0, start: int = 0, length: int = 2**31, step: int = 1) -> Tensor:
    return x.movedim(after_batch(dim), 0)[start::step][:length].movedim(0, after_batch(dim))


def padded(x: Tensor, dim: int, before: int, after: int, value: float) -> Tensor:
    last = x.movedim(after_batch(dim), -1)
    return functional.pad(last, (before, after), value=value).movedim(-1, after_batch(dim))


def attended(*parts: Tensor, causal: bool = False) -> Tensor:
    query, key, value, *mask = parts
    return functional.scaled_dot_product_attention(
        query, key, value, mask[0] if mask else None, is_causal=causal
    )


class Combined(nn.ModuleList):
    """A function of its branches, which are broadcast as samples are."""

    def __init__(self, function: Callable[..., Tensor], branches: list[nn.Sequential]) -> None:
        super().__init__(branches)
        self.function = function

    def forward(self, x: Tensor) -> Tensor:
        parts = [branch(x) for branch in self]
        rank = max(part.ndim for part in parts)
        return self.function(
            *(p.reshape(len(p), *[1] * (rank - p.ndim), *p.shape[1:]) for p in parts)
        )


class ClampedEmbedding(nn.Embedding):
    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.clamp(0, self.num_embeddings - 1).long())


class MaskedAttention(nn.MultiheadAttention):
    """Step by step, so that another dropout can take the place of `drop`."""

    def __init__(
        self, width: int, num_heads: int, causal: bool = False, dropout: float = 0
    ) -> None:
        super().__init__(width, num_heads)
        self.causal = causal
        self.drop: nn.Module = nn.Dropout(dropout)

    def forward(self, x: Tensor) -> Tensor:  # type: ignore[override]
        parts = functional.linear(x, self.in_proj_weight, self.in_proj_bias).chunk(3, -1)
        query, key, value = (
            p.view(*x.shape[:2], self.num_heads, -1).transpose(1, 2) for p in parts
        )
        scores = query @ key.mT / math.sqrt(self.head_dim)
        if self.causal:
            scores = scores + torch.full_like(scores, -math.inf).triu(1)
        mixed = self.drop(scores.softmax(-1)) @ value
        return functional.linear(mixed.transpose(1, 2).flatten(2), *self.out_proj.parameters())


OF_ONE: dict[str, Callable[..., Tensor]] = {
    "exp": torch.exp,
    "log": torch.log,
    "sqrt": torch.sqrt,
    "erf": torch.erf,
    "sin": torch.sin,
    "sum": lambda x, dims: x.sum([after_batch(dim) for dim in dims], keepdim=True),
    "mean": lambda x, dims: x.mean([after_batch(dim) for dim in dims], keepdim=True),
    "amax": lambda x, dims: x.amax([after_batch(dim) for dim in dims], keepdim=True),
    "softmax": lambda x, dim=-1: x.softmax(after_batch(dim)),
    "permute": lambda x, order: x.permute(0, *map(after_batch, order)),
    "slice": sliced,
    "constant_pad": padded,
}
OF_BRANCHES: dict[str, Callable[..., Tensor]] = {
    "plus": torch.add,
    "minus": torch.sub,
    "multiply": torch.mul,
    "divide": torch.div,
    "matmul": torch.matmul,
    "scaled_dot_product_attention": attended,
}


def with_weights(op: str, channels: int, arguments: dict[str, Any]) -> nn.Module | None:
    makers: dict[str, Callable[[], nn.Module]] = {
        "conv_transpose1d": lambda: nn.ConvTranspose1d(channels, **arguments),
        "conv_transpose2d": lambda: nn.ConvTranspose2d(channels, **arguments),
        "group_norm": lambda: nn.GroupNorm(num_channels=channels, **arguments),
        "instance_norm": lambda: nn.InstanceNorm1d(channels, **arguments),
        "embedding": lambda: ClampedEmbedding(**arguments),
    }
    return makers[op]() if op in makers else None
