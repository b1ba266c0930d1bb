"""Measured statistics, for batch norms that are not one plain layer."""

import pytest
import torch
import trainhost
from torch import nn

from tests.imports.parity import plain_config, train


class Normed(nn.Module):
    def __init__(self, uses, affine):
        super().__init__()
        self.uses = uses
        self.norm = nn.BatchNorm1d(2, affine=affine)
        self.head = nn.Linear(12, 1)

    def forward(self, x):
        return self.head(sum(self.norm(x) for _ in range(self.uses)).flatten(1))


@pytest.mark.parametrize(("uses", "affine"), [(2, True), (1, False), (2, False)])
def test_they_are_the_inputs_own_for_a_norm_that_is_used_twice_or_has_no_weights(uses, affine):
    module = Normed(uses, affine)
    x = 3 * torch.randn(64, 2, 6) + 5
    trainhost.save_model(module, x[:4], "net.safetensors")
    config = plain_config("net.safetensors", "native", 64, batch_statistics="measured")
    config["dataset"]["normalize"] = "none"
    trainhost.load_weights(module, train(config, [x], torch.randn(64, 1)))
    torch.testing.assert_close(module.norm.running_mean, x.mean((0, 2)), rtol=1e-4, atol=0)
    torch.testing.assert_close(module.norm.running_var, x.var((0, 2)), rtol=1e-4, atol=0)
