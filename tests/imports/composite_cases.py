"""A YAML layer of each composite and primitive, on samples of [4, 6, 5], and PyTorch's own."""

import torch
from torch import nn
from torch.nn import functional

from tests.oracle.torch_model import Function, SelfAttention

SHAPE = [4, 6, 5]
FLAT = {"op": "reshape", "shape": [4, 30]}
POSITIVE = ["softplus"]
ROWS = [{"op": "clamp", "min": 2, "max": 2}]
MEANS = [{"op": "mean", "dims": [1]}]
SWAPPED = [{"op": "permute", "order": [0, 2, 1]}]


def layer(op, **arguments):
    return {"op": op, **arguments}


def flat(module):
    return lambda: nn.Sequential(nn.Flatten(2), module())


def function(body):
    return lambda: Function(body)


def of_two(op, body):
    """The second operand is broadcast."""
    return [layer(op, branches=[[], MEANS])], function(lambda x: body(x, x.mean(2, keepdim=True)))


def trend_filters(x):
    """As Ismail-Fawaz et al. describe them."""
    rises = [torch.tensor([-1.0, 1.0]).repeat(2**power) for power in range(6)]
    halves = [torch.linspace(0, 1, 2**power + 1)[1:] ** 2 for power in range(5)]
    bumps = [torch.cat([half, half.flip(0)]) for half in halves]
    filters = rises + [-taps for taps in rises] + [torch.cat([-b, 2 * b, -b]) for b in bumps]
    weights = [taps.expand(1, x.shape[1], -1) for taps in filters]
    return torch.cat([functional.conv1d(x, weight, padding="same") for weight in weights], 1)


class CausalConvolution(nn.Conv1d):
    def forward(self, x):
        return super().forward(x)[..., : x.shape[-1]]


class CausalAttention(SelfAttention):
    def forward(self, x):
        rows = x.flatten(0, 1)
        mask = nn.Transformer.generate_square_subsequent_mask(rows.shape[1])
        return nn.MultiheadAttention.forward(self, rows, rows, rows, attn_mask=mask)[0].view_as(x)


class ConstantRows(nn.Embedding):
    def forward(self, x):
        return super().forward(torch.full_like(x, 2).long()) * x.unsqueeze(-1)


def interval_statistics(x):
    parts = []
    for y in (x, x.unfold(-1, 15, 7), x.unfold(-1, 7, 3)):
        ramp = torch.linspace(-1, 1, y.shape[-1]) * (1 - 1 / y.shape[-1])
        deviation = (y.var(-1, correction=0) + 1e-5).sqrt()
        parts += [y.mean(-1), deviation, y.amax(-1), y.amin(-1), (y * ramp).mean(-1)]
    return torch.cat([part.flatten(1) for part in parts], 1)


def log_power(x):
    return 0.25 * torch.log(x.unflatten(-1, (2, 3)).square().mean((-3, -2)) + 1e-5)


class Learned(nn.Module):
    def __init__(self, body, **shapes):
        super().__init__()
        self.body = body
        for name, shape in shapes.items():
            self.register_parameter(name, nn.Parameter(torch.zeros(shape)))

    def forward(self, x):
        return self.body(x, *self.parameters())


def periodic(x, frequency, phase, weight):
    return torch.sin(x[..., None, None] * frequency + phase) @ weight


# These have no module in PyTorch, and tests/end_to_end/test_fitted_layers.py tries them.
FITTED = {"fourier", "piecewise_linear", "random_kernels", "richest_inputs", "robust_scale"}
TRANSPOSED = {"kernel_size": 3, "stride": 2, "padding": 1, "output_padding": 1, "groups": 2}
ATTEND = functional.scaled_dot_product_attention

# The layers, of which the last is the one that is tried, and what makes PyTorch's module.
CASES = {
    "abs": (["abs"], function(torch.abs)),
    "adaptive_pool": (
        [layer("adaptive_pool", output_size=[4, 3])],
        lambda: nn.AdaptiveAvgPool2d((4, 3)),
    ),
    "amax": ([layer("amax", dims=[0, -1])], function(lambda x: x.amax((1, -1)))),
    "attention": (
        [layer("attention", num_heads=1, causal=True)],
        lambda: CausalAttention(5, 1, batch_first=True),
    ),
    "channel_dropout": ([layer("channel_dropout", p=0)], lambda: nn.Dropout2d(0)),
    "clamp": ([layer("clamp", min=-0.3, max=0.5)], function(lambda x: x.clamp(-0.3, 0.5))),
    "constant_pad": (
        [layer("constant_pad", dim=1, before=2, after=-1, value=0.5)],
        lambda: nn.ConstantPad2d((0, 0, 2, -1), 0.5),
    ),
    "conv1d": (
        [FLAT, layer("conv1d", out_channels=3, kernel_size=3, dilation=2, padding="causal")],
        flat(lambda: CausalConvolution(4, 3, 3, dilation=2, padding=4)),
    ),
    "conv_transpose1d": (
        [FLAT, layer("conv_transpose1d", out_channels=6, dilation=2, **TRANSPOSED)],
        flat(lambda: nn.ConvTranspose1d(4, 6, dilation=2, **TRANSPOSED)),
    ),
    "conv_transpose2d": (
        [layer("conv_transpose2d", out_channels=2, bias=False, **TRANSPOSED)],
        lambda: nn.ConvTranspose2d(4, 2, bias=False, **TRANSPOSED),
    ),
    "copy_pad": ([layer("copy_pad", before=3, after=1)], lambda: nn.ReflectionPad2d((3, 1, 0, 0))),
    "cos": (["cos"], function(torch.cos)),
    "deviation": (
        [layer("deviation", dims=[-1], eps=0.1)],
        function(lambda x: (x.var(-1, correction=0) + 0.1).sqrt()),
    ),
    "divide": (
        [layer("divide", branches=[[], MEANS + POSITIVE])],
        function(lambda x: x / functional.softplus(x.mean(2, keepdim=True))),
    ),
    "embedding": (
        [
            layer(
                "multiply",
                branches=[
                    [*ROWS, layer("embedding", num_embeddings=5, embedding_dim=3)],
                    [layer("unfold", dim=2, size=1)],
                ],
            )
        ],
        lambda: ConstantRows(5, 3),
    ),
    "centre": ([layer("centre", dims=[-1])], function(lambda x: x - x.mean(-1, keepdim=True))),
    "difference": (["difference"], function(torch.diff)),
    "interval_statistics": (
        [FLAT, layer("interval_statistics", levels=5)],
        flat(function(interval_statistics)),
    ),
    "log_power": (
        [layer("reshape", shape=[4, 5, 6]), "log_power"],
        function(lambda x: log_power(x.reshape(-1, 4, 5, 6))),
    ),
    "member_linear": (
        [layer("member_linear", out_features=2)],
        lambda: Learned(
            lambda x, weight, bias: (x[..., None, :] @ weight)[..., 0, :] + bias,
            weight=[4, 6, 5, 2],
            bias=[4, 6, 2],
        ),
    ),
    "member_scale": (
        [layer("member_scale", members=3)],
        lambda: Learned(lambda x, weight: x.flatten(1)[:, None] * weight, weight=[3, 120]),
    ),
    "periodic_embedding": (
        [layer("periodic_embedding", waves=4, embedding_dim=2)],
        lambda: Learned(
            periodic, frequency=[*SHAPE, 1, 4], phase=[*SHAPE, 1, 4], weight=[*SHAPE, 4, 2]
        ),
    ),
    "erf": (["erf"], function(torch.erf)),
    "exp": (["exp"], function(torch.exp)),
    "flip": ([layer("flip", dim=1)], function(lambda x: x.flip(2))),
    "gelu_tanh": (["gelu_tanh"], lambda: nn.GELU("tanh")),
    "glu": ([layer("glu", dim=1)], lambda: nn.GLU(2)),
    "group_norm": ([layer("group_norm", num_groups=2)], lambda: nn.GroupNorm(2, 4)),
    "hardsigmoid": (["hardsigmoid"], nn.Hardsigmoid),
    "instance_norm": (
        [layer("instance_norm", affine=True)],
        lambda: nn.InstanceNorm2d(4, affine=True),
    ),
    "log": ([*POSITIVE, "log"], function(lambda x: functional.softplus(x).log())),
    "log_softmax": ([layer("log_softmax", dim=0)], lambda: nn.LogSoftmax(1)),
    "matmul": ([layer("matmul", branches=[[], SWAPPED])], function(lambda x: x @ x.mT)),
    "maximum": of_two("maximum", torch.maximum),
    "mean": ([layer("mean", dims=[0, 2])], function(lambda x: x.mean((1, 3)))),
    "minimum": of_two("minimum", torch.minimum),
    "minus": of_two("minus", torch.sub),
    "mish": (["mish"], nn.Mish),
    "multiply": of_two("multiply", torch.mul),
    "permute": ([layer("permute", order=[2, 0, 1])], function(lambda x: x.permute(0, 3, 1, 2))),
    "plus": of_two("plus", torch.add),
    "power": (
        [*POSITIVE, layer("power", exponent=-1.5)],
        function(lambda x: functional.softplus(x) ** -1.5),
    ),
    "prelu": ([layer("prelu", num_parameters=4)], lambda: nn.PReLU(4)),
    "rms_norm": (["rms_norm"], lambda: nn.RMSNorm(5)),
    "scaled_dot_product_attention": (
        [layer("scaled_dot_product_attention", causal=True, branches=[[], ["tanh"], ["sin"]])],
        function(lambda x: ATTEND(x, x.tanh(), x.sin(), is_causal=True)),
    ),
    "selu": (["selu"], nn.SELU),
    "sin": (["sin"], function(torch.sin)),
    "slice": ([layer("slice", dim=1, start=-5, step=2)], function(lambda x: x[:, :, -5::2])),
    "softmax": (["softmax"], lambda: nn.Softmax(-1)),
    "sqrt": ([*POSITIVE, "sqrt"], function(lambda x: functional.softplus(x).sqrt())),
    "standardize": (
        [layer("standardize", dims=[1, 2])],
        lambda: nn.LayerNorm([6, 5], elementwise_affine=False),
    ),
    "sum": ([layer("sum", dims=[1])], function(lambda x: x.sum(2))),
    "trend_filters": ([FLAT, "trend_filters"], flat(function(trend_filters))),
    "unfold": ([layer("unfold", dim=1, size=3, step=2)], function(lambda x: x.unfold(2, 3, 2))),
    "variance": ([layer("variance", dims=[0, 1])], function(lambda x: x.var((1, 2)))),
}
