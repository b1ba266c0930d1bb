"""The generator that trainhost/dropout.h specifies, as a torch module."""

import numpy as np
import numpy.typing as npt
import torch
from torch import nn

Words = npt.NDArray[np.uint32]


def mix(x: Words) -> Words:
    x = x + np.uint32(0x9E3779B9)
    x = (x ^ (x >> np.uint32(16))) * np.uint32(0x7FEB352D)
    x = (x ^ (x >> np.uint32(15))) * np.uint32(0x846CA68B)
    return x ^ (x >> np.uint32(16))


class CounterDropout(nn.Module):
    def __init__(self, p: float, seed: int, node: int) -> None:
        super().__init__()
        self.p, self.seed, self.node = p, seed, node
        self.update = 0
        self.first_place = 0

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        if not self.training:
            return x
        key = np.zeros(1, np.uint32)
        for word in (self.seed, 0, self.update, 0, self.node):
            key = mix(key ^ np.uint32(word))
        places = np.arange(self.first_place, self.first_place + len(x), dtype=np.uint32)
        bits = mix(mix(key ^ places)[:, None] ^ mix(np.arange(x[0].numel(), dtype=np.uint32)))
        kept = torch.from_numpy((bits >> 8) >= int(self.p * 2**24))
        return x * kept.view(x.shape) / (1 - self.p)
