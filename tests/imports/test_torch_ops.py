"""Each op's outputs and gradients against PyTorch's."""

import pytest
import torch
from torch import nn

from tests.imports.op_cases import cases
from tests.imports.parity import assert_trains_as_pytorch

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")


@pytest.mark.sampled(3)
@pytest.mark.parametrize("name", cases())
def test_two_steps_and_the_outputs_are_pytorchs(name):
    module = nn.Sequential(nn.Linear(6, 6), cases()[name], nn.Flatten())
    assert_trains_as_pytorch(module, (torch.randn(10, 4, 6) * 1.5,), batch=5, epochs=1)
