"""One line of PyTorch for each op or form of one. `x` is [batch, 4, 6], and depends on weights."""

import math

import torch
from torch import nn
from torch.nn import functional as F
from torch.nn.utils import parametrizations
from torch.nn.utils.rnn import pack_padded_sequence


class Line(nn.Module):
    """The code gets `x`, and then each of the layers or parameters."""

    def __init__(self, code, *parts):
        super().__init__()
        self.code = code
        self.layers = nn.ModuleList(part for part in parts if isinstance(part, nn.Module))
        self.weights = nn.ParameterList(part for part in parts if isinstance(part, torch.Tensor))

    def forward(self, x):
        return self.code(x, *self.layers, *self.weights)


def on_image(layer):
    return Line(lambda x, layer: layer(x.view(-1, 1, 4, 6).repeat(1, 2, 2, 1).cumsum(1)), layer)


def first(layer):
    return Line(lambda x, layer: layer(x)[0], layer)


def assigned(x, index, source):
    y = x.clone()
    y[index] = source
    return y


def filled_by_steps(x):
    out = torch.zeros(len(x), 4, 6)
    for t in range(6):
        out[:, :, t] = x[:, :, t] * (out[:, :, t - 1].clone() + 1)
    return out


def changed_through_a_view(x):
    y = x * 2
    view, other = y.transpose(1, 2)[:, 1:4], y[:, 2]
    view.mul_(3)
    y += 1
    return view.sum(1) + other[:, :4]


def without_gradient(x, layer):
    with torch.no_grad():
        fixed = layer(x)
    return x * fixed


def stepped(x, cell):
    state = None
    for step in x.unbind(1):
        state = cell(step, state)
    return torch.cat(state, 1) if isinstance(state, tuple) else state


def with_last_states(steps, last):
    parts = [each.transpose(0, 1) for each in (last if isinstance(last, tuple) else [last])]
    return torch.cat([part.flatten(1) for part in (steps, *parts)], 1)


def all_states(x, layer, first=None):
    steps, last = layer(x if layer.batch_first else x.transpose(0, 1), first)
    return with_last_states(steps if layer.batch_first else steps.transpose(0, 1), last)


def complex_arithmetic(x):
    a, b = torch.complex(x, x.flip(1)), torch.polar(x.abs() + 1, x * 2)
    mixed = (a - 2j) / b + (1j * x).exp() * x - a**2 / 4 + torch.where(x > 0, a, 1)
    joined = torch.cat([mixed @ b.mH, x[..., :4]], 1).mean(1)
    return torch.view_as_real(joined * torch.view_as_complex(x.view(-1, 4, 3, 2))[..., 0])


def lowest_frequencies(x):
    spectrum = torch.fft.rfft(x)
    kept = torch.zeros(len(x), 4, 5, dtype=torch.cfloat)
    kept[..., :3] = spectrum[..., :3]
    kept.imag[:, 1] *= 2
    spectrum[:, 2:] = 0
    return torch.fft.irfft(kept)[..., :6] + torch.fft.irfft(spectrum)


def packed(x, layer, first=None):
    lengths = (x[:, 0, 0].abs() * 3).long().clamp(1, 4)
    steps, last = layer(pack_padded_sequence(x, lengths, True, enforce_sorted=False), first)
    steps, _ = nn.utils.rnn.pad_packed_sequence(steps, True, 0.5, total_length=4)
    return with_last_states(steps, last)


def on_volume(layer):
    return Line(
        lambda x, layer: layer(x.view(-1, 1, 4, 2, 3).repeat(1, 2, 1, 2, 1).cumsum(3)), layer
    )


def frozen(layer):
    return layer.requires_grad_(False)


def with_statistics(norm):
    norm.running_mean.normal_()
    norm.running_var.uniform_(0.5, 2)
    return norm


def tokens(x):
    return (x[:, 0].detach().abs() * 2).clamp(max=4).long()


def attending(heads=2, **options):
    return nn.MultiheadAttention(6, heads, batch_first=True, **options)


def encoder(**options):
    layer = nn.TransformerEncoderLayer(6, 2, 8, dropout=0, batch_first=True, **options)
    return nn.TransformerEncoder(layer, 2, enable_nested_tensor=False)


def padding_of(x):
    return torch.arange(4) > (x[:, :1, 0].abs() * 3)


ALL = slice(None)
LATER = torch.ones(4, 4, dtype=torch.bool).triu(1)
CAUSAL = nn.Transformer.generate_square_subsequent_mask(4)

LINES = {
    "arithmetic": lambda x: torch.add(2 - x, x * x, alpha=3) / (x.abs() + 1) - 1 / (x**2 + 2) + -x,
    "powers": lambda x: (
        (x / 2) ** 3 + (x.abs() + 1) ** -1.5 + 2**x + (x * x + 1) ** x.tanh() + x.square()
    ),
    "logarithms": lambda x: (
        x.exp().log1p() + x.sin().expm1() + (x * x + 1).log2() + (x * x + 1).log10()
    ),
    "roots": lambda x: (x * x + 1).sqrt() + (x * x + 1).rsqrt() + (x * x + 1).reciprocal(),
    "waves": lambda x: x.sin() + x.cos() + x.tanh().tan() + x.sinh() + x.cosh() + x.erf(),
    "angles": lambda x: x.atan() + x.tanh().mul(0.9).asin() + x.sin().mul(0.9).acos() + x.asinh(),
    "tilts": lambda x: torch.atan2(x, x.flip(1)) + torch.atan2(x - x, x) + (x * x + 2).acosh(),
    "sinc": lambda x: (x * torch.arange(6)).sinc() + (x / 50).sinc(),
    "rounding": lambda x: x * (x.floor() + x.ceil() + x.round() + x.trunc() + x.sign()) + x.frac(),
    "remainders": lambda x: x % 0.7 + x.fmod(0.6) + x.div(0.3, rounding_mode="trunc"),
    "whole numbers": lambda x: x * ((x * 3).long() // 2 + (x * 3).int() % 3),
    "comparisons": lambda x: x * ((x > 0) & (x <= 1) | (x < -1) ^ ~(x >= 0.5)) + (x.round() != 0),
    "choices": lambda x: torch.where(x > 0, x, 0.1) + x.masked_fill(x[:, :1] < 0, -2),
    "clamps": lambda x: x.clamp(-1, 0.5) + x.clamp(min=x[:, :1]) + x.clamp_max(0) + x.clip(0),
    "extremes of two": lambda x: torch.max(x, x.flip(1)) + torch.minimum(x, x[:, :1] * 2),
    "fused arithmetic": lambda x: (
        x.addcmul(x, x, value=2) + x.lerp(x * x, 0.3) + x.addcdiv(x, x * x + 1)
    ),
    "not a number": lambda x: x * torch.nan_to_num(x.detach().sqrt(), 3) + x.detach().log().isnan(),
    "logit": lambda x: x.sigmoid().logit() + torch.logaddexp(x, x * x) + torch.xlogy(x, x * x + 1),
    "detached": lambda x: x * x.detach() + x.data + (x.round() - x).detach(),
    "sums": lambda x: x.sum(1, True) + x.mean((1, 2), keepdim=True) + x.mean(-1)[..., None],
    "extremes": lambda x: x.amax(1) + x.amin(1) + x.max(1)[0] + x.min(dim=1).values,
    "places of extremes": lambda x: (
        x[:, 0] * x.argmax(1) + x.min(1)[1] + F.one_hot(x.argmin(2), 6)[:, 0]
    ),
    "spreads": lambda x: (
        x.var(1) + x.std(1, unbiased=False) + x.var(1, correction=2) + sum(torch.std_mean(x, 1))
    ),
    "norms": lambda x: x.norm(dim=1) + x.norm(1, 1) + x.norm(3, 1) + x.norm(math.inf, 1),
    "unit length": lambda x: F.normalize(x, dim=2) + F.normalize(x * 0, dim=1),
    "any and all": lambda x: x * (x > 1).any(1, True) + (x > -1).all(2, keepdim=True),
    "logsumexp": lambda x: x.logsumexp(1) + x.softmax(1)[:, 0] + x.log_softmax(2)[:, 1],
    "running": lambda x: x.cumsum(2) + x.cumprod(1) + x.prod(2, keepdim=True),
    "running extremes": lambda x: x.cummax(2)[0] + x.cummin(1)[0],
    "quantiles": lambda x: x.quantile(0.3, 2) + x.quantile(torch.tensor([0, 0.5, 0.9]), 2).sum(0),
    "differences": lambda x: x.diff(dim=2) + x.diff(2, prepend=x[..., :1]),
    "orders": lambda x: x.sort(2)[0] + x.argsort(1, descending=True) + x.median(1, True)[0],
    "top": lambda x: x.topk(2, 1)[0] * x.gather(1, x.topk(2, 1, largest=False)[1]),
    "top as a mask": lambda x: x * torch.zeros_like(x).scatter(2, x.topk(2)[1], x.topk(2)[0]),
    "products": lambda x: (
        x @ x.mT + torch.bmm(x, x.transpose(1, 2)).tril() + (x @ torch.ones(6))[:, None]
    ),
    "einsum": lambda x: (
        torch.einsum("bct,bdt->bcd", x, x) + torch.einsum("bij,bkj,bk->bik", x, x, x[..., 0])
    ),
    "diagonals": lambda x: (
        x.diagonal(1, 1, 2) + torch.diag_embed(x[:, :, 0]).sum(1) + x.triu(1)[..., 3]
    ),
    "distances": lambda x: (
        torch.cdist(x, x[:, :2] * 2) + F.cosine_similarity(x, x[:, :1], 2)[..., None]
    ),
    "reshapes": lambda x: x.flatten(1).unflatten(1, (3, -1)).unsqueeze(2).movedim(1, 3).squeeze(),
    "len and int": lambda x: x.view(len(x), -1).reshape(int(x.shape[0]), 2, -1),
    "slices": lambda x: x[:, 1::2, -3:] + x.narrow(1, 0, 2)[..., ::2] + x[:, -1, None, :3],
    "splits": lambda x: torch.cat(
        [*x.split([1, 3], 1)[::-1], *x.chunk(3, 1), *x.tensor_split(3, 1)], 1
    ),
    "stacks": lambda x: (
        torch.stack(x.unbind(1)[::-1], -1) + torch.hstack([x[:, 0], x[:, 1]])[:, :4, None].mT
    ),
    "repeats": lambda x: x.repeat(1, 2, 1) + x.repeat_interleave(2, 1) + x[:, :1].tile(8, 1),
    "flips and rolls": lambda x: x.flip(1, 2) + x.roll((1, -2), (1, 2)),
    "unfold": lambda x: x.unfold(2, 3, 2) + x.unfold(1, 3, 1)[..., :4, :].transpose(1, 2),
    "lists of places": lambda x: x[:, [3, 0, -1]] + x[:, :3, torch.tensor([0, 1, 1, 2, 5, 4])],
    "pairs of places": lambda x: x[:, [0, 1, 3], [5, -1, 2]] + x[:, [[0], [2]], [1, 2, 3]][:, 1],
    "each sample's place": lambda x: x[torch.arange(len(x)), x[..., 0].argmax(1)],
    "take_along_dim": lambda x: (
        x.take_along_dim(x.argmax(1, True), 1) + x.index_select(1, torch.tensor([2]))
    ),
    "constant pads": lambda x: F.pad(x, (2, -1, 1, 0), value=1.5),
    "copying pads": lambda x: sum(
        F.pad(x, (2, 1), mode) for mode in ("reflect", "replicate", "circular")
    ),
    "new tensors": lambda x: (
        torch.cat([x, x.new_ones(len(x), 1, 6), torch.full_like(x, 2)], 1) + torch.linspace(0, 1, 6)
    ),
    "sinusoids": lambda x: x + torch.sin(torch.arange(4)[:, None] / 100 ** (torch.arange(6) / 6)),
    "a large constant": lambda x: x @ torch.arange(600.0).view(6, 100).cos(),
    "infinite mask": lambda x: (
        (x[..., :4] + CAUSAL).softmax(-1) + x[..., :4].masked_fill(LATER, -math.inf).softmax(-1)
    ),
    "assigned slice": lambda x: assigned(x, (ALL, slice(1, 3)), x[:, :1] ** 2),
    "assigned steps": lambda x: assigned(x, (ALL, slice(1, 3), slice(0, 6, 2)), x[:, :2, :3] ** 2),
    "assigned by a mask": lambda x: assigned(x, x < 0, 0.5),
    "assigned by places": lambda x: assigned(x, (ALL, [3, 1]), x[:, :2] * 5),
    "filled by steps": filled_by_steps,
    "changed through a view": changed_through_a_view,
    "in place": lambda x: (x * 1).add_(1).mul_(2).clamp_(max=3).unsqueeze_(1).transpose_(2, 3),
    "folded batch": lambda x: x.reshape(-1, 6).softmax(1).view(-1, 2, 12),
    "batch in the middle": lambda x: (
        x.permute(1, 0, 2).reshape(-1, 6).cumsum(1).view(4, -1, 6).transpose(0, 1)
    ),
    "two batches as one": lambda x: torch.sub(*torch.cat([x, x * x]).tanh().chunk(2)),
    "nearest": lambda x: (
        F.interpolate(x, scale_factor=2) + F.interpolate(x, 12, mode="nearest-exact")
    ),
    "linear resize": lambda x: (
        F.interpolate(x, 9, mode="linear") + F.interpolate(x, 9, mode="linear", align_corners=True)
    ),
    "resize by a fraction": lambda x: (
        F.interpolate(x, scale_factor=1.3, mode="linear") + F.interpolate(x, scale_factor=1.3)
    ),
    "sampled grid": lambda x: sum(
        F.grid_sample(x[:, None], x.view(-1, 3, 4, 2) / 2, padding_mode=mode, align_corners=False)
        for mode in ("zeros", "border")
    ),
    "area": lambda x: F.interpolate(x, 4, mode="area"),
    "spectrum": lambda x: torch.fft.rfft(x).abs() + torch.fft.rfft(x, 7, 1).real[..., :4],
    "phases": lambda x: torch.fft.rfft(x, dim=1, norm="ortho").angle(),
    "full spectra": lambda x: torch.view_as_real(
        torch.fft.fft2(x) + torch.fft.fftshift(torch.fft.ifft(x, norm="forward"), 2)
    ),
    "filtered": lambda x: (
        torch.fft.irfft(torch.fft.rfft(x)[..., :3], 5)
        + torch.fft.irfft2(torch.fft.rfft2(x, norm="ortho") * 1j)[..., :5]
    ),
    "correlation": lambda x: torch.fft.irfft(torch.fft.rfft(x) * torch.fft.rfft(x.tanh()).conj()),
    "spectrogram": lambda x: torch.stft(
        x.flatten(1), 8, 3, 6, torch.hann_window(6), normalized=True, return_complex=True
    ).abs(),
    "plain spectrogram": lambda x: torch.stft(
        x.flatten(1), 8, center=False, onesided=False, return_complex=False
    ),
    "shaped as a spectrum": lambda x: (
        x[..., :1].expand_as(z := torch.fft.rfft(x)) + torch.ones_like(z, dtype=torch.float32)
    ),
    "complex arithmetic": complex_arithmetic,
    "lowest frequencies": lowest_frequencies,
    "masked attention": lambda x: F.scaled_dot_product_attention(
        x, x * 2, x, attn_mask=x[..., :4] > 0
    ),
    "causal attention": lambda x: F.scaled_dot_product_attention(
        *[x.view(-1, 2, 4, 3)] * 3, is_causal=True, scale=0.3
    ),
    "grouped queries": lambda x: F.scaled_dot_product_attention(
        x.view(-1, 4, 2, 3), *[x.view(-1, 2, 4, 3)] * 2, enable_gqa=True
    ),
}

ACTIVATIONS = [
    *(nn.ReLU(True), nn.ReLU6(), nn.LeakyReLU(0.2), nn.LeakyReLU(2), nn.ELU(0.5), nn.CELU(2)),
    *(nn.SELU(), nn.GELU(), nn.GELU("tanh"), nn.SiLU(True), nn.Mish(), nn.Hardswish(), nn.Tanh()),
    *(nn.Hardsigmoid(), nn.Hardtanh(), nn.Softplus(2, 3), nn.Softsign(), nn.LogSigmoid()),
    *(nn.Tanhshrink(), nn.Softshrink(), nn.Hardshrink(), nn.Threshold(0.1, 2), nn.Softmin(1)),
]


def layers():
    """New ones, with weights from PyTorch's generator."""
    return {
        "activations": Line(lambda x: torch.stack([each(x * 3) for each in ACTIVATIONS], 1)),
        "prelu and glu": nn.Sequential(nn.PReLU(4), nn.GLU(), nn.PReLU()),
        "bilinear": Line(lambda x, layer: layer(x, x[..., :2]), nn.Bilinear(6, 2, 3)),
        "same padding": nn.Conv1d(4, 6, 4, padding="same", dilation=3, groups=2),
        "reflecting convolution": nn.Conv1d(4, 3, 3, 2, 2, padding_mode="reflect"),
        "circular convolution": nn.Conv1d(4, 3, 3, 1, 1, padding_mode="circular", bias=False),
        "causal convolution": nn.Sequential(
            nn.ConstantPad1d((4, 0), 0), nn.Conv1d(4, 2, 3, dilation=2)
        ),
        "transposed": nn.ConvTranspose1d(4, 6, 3, 2, 1, 1, groups=2, dilation=2),
        "transposed 2d": on_image(nn.ConvTranspose2d(2, 3, (2, 3), 2, (0, 1), bias=False)),
        "convolution 2d": on_image(nn.Conv2d(2, 4, (3, 2), (2, 1), (1, 0), groups=2)),
        "convolution of each channel": Line(
            lambda x, c: c(x.reshape(-1, 1, 6)).view(len(x), -1), nn.Conv1d(1, 2, 3)
        ),
        "convolution 3d": on_volume(
            nn.Sequential(
                nn.Conv3d(2, 4, (2, 3, 2), (2, 1, 1), 1, (2, 1, 1), groups=2),
                nn.BatchNorm3d(4),
                nn.Conv3d(4, 3, 2, padding="same", bias=False),
            )
        ),
        "pools 3d": on_volume(
            nn.Sequential(
                nn.AvgPool3d(2, 1, (1, 0, 1), count_include_pad=False),
                nn.MaxPool3d((2, 2, 1), ceil_mode=True),
                nn.AdaptiveAvgPool3d((2, 1, 3)),
            )
        ),
        "folded patches": Line(
            lambda x, fold: fold(x.repeat(1, 2, 1).cumsum(1)), nn.Fold((3, 7), 2, (1, 2), (1, 0), 2)
        ),
        "complex weights": Line(
            lambda x, layer, weight: torch.fft.irfft(
                torch.einsum("bif,iof->bof", layer(torch.fft.rfft(x)), weight)
            ),
            nn.Linear(4, 3, dtype=torch.cfloat),
            torch.randn(4, 2, 3, dtype=torch.cfloat) / 4,
        ),
        "weight norm": parametrizations.weight_norm(nn.Conv1d(4, 3, 3)),
        "old weight norm": nn.utils.weight_norm(nn.Linear(6, 3), dim=None),
        "max pools": nn.Sequential(nn.MaxPool1d(2, 1, 1, 2), nn.MaxPool1d(4, 3, ceil_mode=True)),
        "average pools": nn.Sequential(
            nn.AvgPool1d(3, 1, 1, count_include_pad=False), nn.AvgPool1d(4, ceil_mode=True)
        ),
        "pools 2d": on_image(
            nn.Sequential(nn.MaxPool2d(3, (2, 1), 1), nn.AvgPool2d(2, divisor_override=3))
        ),
        "adaptive pools": nn.Sequential(nn.AdaptiveAvgPool1d(4), nn.AdaptiveMaxPool1d(3)),
        "adaptive pools 2d": on_image(
            nn.Sequential(nn.AdaptiveMaxPool2d((4, None)), nn.AdaptiveAvgPool2d(3))
        ),
        "power pool": nn.LPPool1d(2, 2),
        "bilinear resize": on_image(nn.Upsample(scale_factor=(2, 1.5), mode="bilinear")),
        "bicubic resize": on_image(nn.Upsample((5, 7), mode="bicubic")),
        "shuffles": on_image(
            nn.Sequential(nn.PixelUnshuffle(2), nn.ChannelShuffle(2), nn.PixelShuffle(2))
        ),
        "patches": on_image(nn.Unfold(3, stride=2, padding=1)),
        "padding 2d": on_image(nn.Sequential(nn.ReflectionPad2d((1, 2, 0, 1)), nn.ZeroPad2d(1))),
        "local response norm": nn.LocalResponseNorm(3, 0.5),
        "batch norm without weights": nn.BatchNorm1d(4, affine=False, momentum=0.3),
        "batch norm in eval mode": nn.Sequential(
            with_statistics(nn.BatchNorm1d(4)).eval(), nn.BatchNorm1d(4)
        ),
        "standardised weight": Line(
            lambda x, w: x * F.batch_norm(w, None, None, training=True), torch.randn(1, 4, 6)
        ),
        "frozen batch norm": frozen(nn.BatchNorm1d(4)),
        "batch norm of folded rows": Line(
            lambda x, norm: norm(x.reshape(-1, 6)).view(-1, 4, 6), nn.BatchNorm1d(6)
        ),
        "batch norm used twice": Line(lambda x, norm: norm(x) * norm(x * x), nn.BatchNorm1d(4)),
        "group norm": nn.Sequential(nn.GroupNorm(2, 4), nn.GroupNorm(4, 4, affine=False)),
        "instance norm": nn.Sequential(
            nn.InstanceNorm1d(4, affine=True), nn.Tanh(), nn.InstanceNorm1d(4)
        ),
        "layer norm": nn.Sequential(
            nn.LayerNorm([4, 6]), nn.LayerNorm(6, bias=False), nn.LayerNorm(6, 0.1, False)
        ),
        "rms norm": nn.Sequential(nn.RMSNorm(6), nn.RMSNorm([4, 6], 0.1)),
        "embedding": Line(
            lambda x, table: table(tokens(x)) * x.mT, nn.Embedding(5, 4, padding_idx=1)
        ),
        "bags": Line(lambda x, bags: bags(tokens(x)) * x[..., 0], nn.EmbeddingBag(5, 4)),
        "embedded positions": Line(
            lambda x, table: x + table(torch.arange(4).expand(len(x), 4)), nn.Embedding(9, 6)
        ),
        "rows of a weight": Line(lambda x, rows: rows[tokens(x) - 2] * x.mT, torch.randn(5, 4)),
        "class token": Line(
            lambda x, token: torch.cat([token.expand(len(x), -1, -1), x], 1), torch.randn(1, 1, 6)
        ),
        "scalar weight": Line(lambda x, scale: x * scale.exp(), torch.tensor(0.3)),
        "weight used twice": Line(
            lambda x, layer: F.linear(layer(x), layer.weight.t()), nn.Linear(6, 3)
        ),
        "frozen and unused": Line(
            lambda x, used, _: used(x), frozen(nn.Linear(6, 3)), nn.Linear(2, 2)
        ),
        "without gradient": Line(without_gradient, nn.Linear(6, 6)),
        "gru": Line(all_states, nn.GRU(6, 3, 2, batch_first=True, bidirectional=True)),
        "lstm": Line(all_states, nn.LSTM(6, 3, 2, bidirectional=True)),
        "lstm without biases": first(nn.LSTM(6, 3, bias=False, batch_first=True)),
        "rnn": Line(all_states, nn.RNN(6, 3, 2, nonlinearity="relu", bidirectional=True)),
        "first state": Line(
            lambda x, gru, h: all_states(x, gru, h.repeat(1, len(x), 1)),
            nn.GRU(6, 3),
            torch.randn(1, 1, 3),
        ),
        "decoder": Line(
            lambda x, one, two: two(x, one(x)[1])[0],
            *(nn.LSTM(6, 3, batch_first=True) for _ in "ab"),
        ),
        "gru of each channel": Line(
            lambda x, gru: gru(x.reshape(-1, 6, 1))[1].view(-1, 4, 3),
            nn.GRU(1, 3, batch_first=True),
        ),
        "packed lstm": Line(packed, nn.LSTM(6, 3, 2, bidirectional=True)),
        "packed gru": Line(packed, nn.GRU(6, 3, batch_first=True)),
        "packed rnn": Line(
            lambda x, rnn, h: packed(x, rnn, h.repeat(1, len(x), 1)),
            nn.RNN(6, 3, bidirectional=True),
            torch.randn(2, 1, 3),
        ),
        "gru cell": Line(stepped, nn.GRUCell(6, 3)),
        "lstm cell": Line(stepped, nn.LSTMCell(6, 3)),
        "rnn cell": Line(stepped, nn.RNNCell(6, 3)),
        "self-attention": Line(lambda x, layer: layer(x, x, x, attn_mask=LATER)[0], attending()),
        "attention's weights": Line(lambda x, layer: torch.cat(layer(x, x, x), 2), attending(3)),
        "cross-attention": Line(
            lambda x, layer: layer(x[:, :2], x[..., :5], x)[0], attending(kdim=5, add_bias_kv=True)
        ),
        "padded attention": Line(
            lambda x, layer: layer(x, x, x, padding_of(x))[0], attending(bias=False)
        ),
        "causal encoder": Line(
            lambda x, layer: layer(x, CAUSAL), encoder(norm_first=True, activation="gelu")
        ),
        "padded encoder": Line(lambda x, layer: layer(x, LATER, padding_of(x)), encoder()),
        "transformer": Line(
            lambda x, layer: layer(x, x, tgt_mask=CAUSAL),
            nn.Transformer(6, 2, 1, 1, 8, 0, batch_first=True),
        ),
    }


def cases():
    return {name: Line(code) for name, code in LINES.items()} | layers()
