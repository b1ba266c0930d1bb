"""Functions of each element at 0, at their kinks and far out, where a careless formula fails."""

import pytest
import torch
import trainhost
from torch.nn import functional as F

from tests.imports import parity
from tests.imports.op_cases import ACTIVATIONS, Line

POINTS = torch.tensor([0, 1e-6, -1e-6, 1e-3, -1e-3, 0.5, -0.5, 1, -1, 3, -3, 6, 30, -30, 200, -200])
NAMES = (
    *("abs", "acos", "acosh", "asin", "asinh", "atan", "atanh", "cos", "cosh", "erf", "erfc"),
    *("exp", "exp2", "expm1", "log", "log1p", "log2", "logit", "reciprocal", "rsqrt", "sigmoid"),
    *("sin", "sinc", "sinh", "sqrt", "square", "tan", "tanh"),
)
FUNCTIONS = {
    **{name: getattr(torch, name) for name in NAMES},
    **{
        repr(layer): lambda x, layer=layer: layer(x * 1)
        for layer in ACTIVATIONS
        if not hasattr(layer, "dim")
    },
    "clamp": lambda x: x.clamp(0, 1) + x.clamp(-3, -0.5),
    "clamp by a tensor": lambda x: x.clamp(min=torch.ones_like(x)),
    "cube": lambda x: x**3,
    "hypot": lambda x: torch.hypot(x, x * 0 + 1),
    "logaddexp": lambda x: torch.logaddexp(x, -x),
    "maximum": lambda x: torch.maximum(x, -x),
    "normalize": lambda x: F.normalize(torch.stack([x, x], -1), dim=-1, eps=0.1)[..., 0],
    "prelu": lambda x: F.prelu(x, x.new_tensor([0.25])),
    "xlogy": lambda x: torch.xlogy(x, x * x + 1),
}


@pytest.mark.sampled(3)
@pytest.mark.parametrize("backend", parity.BACKENDS)
@pytest.mark.parametrize("name", FUNCTIONS)
def test_values_and_gradients_are_those_of_doubles(name, backend):
    function = FUNCTIONS[name]
    exact = POINTS.double().requires_grad_()
    values = function(exact)
    [slopes] = torch.autograd.grad(values.sum(), exact)
    is_usual = (values.abs() < 1e15) & (slopes.abs() < 1e15)
    points, values, slopes = POINTS[is_usual], values[is_usual].detach(), slopes[is_usual]

    # The weights are 0, so that one step of this loss leaves minus the gradient in them.
    module = Line(lambda x, weight: function(x + weight), torch.zeros_like(points))
    inputs = (points.expand(2, -1),)
    trainhost.save_model(module, inputs, "net.safetensors")
    config = parity.plain_config("net.safetensors", backend, 2, 0, len(points), loss="mae")
    y = torch.full_like(inputs[0], -1e16)
    found = parity.answers(parity.train(config, inputs, y), inputs)[0]
    torch.testing.assert_close(torch.tensor(found).double(), values, rtol=1e-4, atol=3e-7)
    config["training"]["training_epochs"] = 1
    trainhost.load_weights(module, parity.train(config, inputs, y))
    torch.testing.assert_close(-module.weights[0].double(), slopes, rtol=1e-4, atol=3e-6)
