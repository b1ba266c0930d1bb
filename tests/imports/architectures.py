"""Networks for series, written as their users would, with nothing in them for trainhost's sake.

Each has `inputs`, the shape of one sample of each input, and gives 4 numbers unless it says
otherwise. `dropout` is an argument, so that a test can turn it off.
"""

import torch
from torch import nn
from torch.nn import functional as F
from torch.nn.utils.parametrizations import weight_norm


class Chomp(nn.Module):
    def __init__(self, size):
        super().__init__()
        self.size = size

    def forward(self, x):
        return x[:, :, : -self.size].contiguous()


class TemporalBlock(nn.Module):
    def __init__(self, inputs, outputs, kernel, dilation, dropout):
        super().__init__()
        padding = (kernel - 1) * dilation
        layers = []
        for width in (inputs, outputs):
            conv = nn.Conv1d(width, outputs, kernel, padding=padding, dilation=dilation)
            layers += [weight_norm(conv), Chomp(padding), nn.ReLU(), nn.Dropout(dropout)]
        self.net = nn.Sequential(*layers)
        self.downsample = nn.Conv1d(inputs, outputs, 1) if inputs != outputs else None

    def forward(self, x):
        return F.relu(self.net(x) + (x if self.downsample is None else self.downsample(x)))


class TCN(nn.Module):
    inputs = ((3, 128),)

    def __init__(self, channels=3, classes=4, widths=(16, 16, 16, 16), kernel=3, dropout=0.1):
        super().__init__()
        sizes = [channels, *widths]
        self.network = nn.Sequential(
            *(
                TemporalBlock(sizes[i], sizes[i + 1], kernel, 2**i, dropout)
                for i in range(len(widths))
            )
        )
        self.linear = nn.Linear(widths[-1], classes)

    def forward(self, x):
        return self.linear(self.network(x)[:, :, -1])


class SqueezeExcite(nn.Module):
    def __init__(self, channels, reduction=4):
        super().__init__()
        self.pool = nn.AdaptiveAvgPool1d(1)
        self.gate = nn.Sequential(
            nn.Linear(channels, channels // reduction),
            nn.ReLU(inplace=True),
            nn.Linear(channels // reduction, channels),
            nn.Sigmoid(),
        )

    def forward(self, x):
        batch, channels, _ = x.size()
        weights = self.gate(self.pool(x).view(batch, channels))
        return x * weights.view(batch, channels, 1).expand_as(x)


class SqueezeExciteGRU(nn.Module):
    inputs = ((3, 128),)

    def __init__(self, channels=3, classes=4, width=16, hidden=32, dropout=0.1):
        super().__init__()
        self.stem = nn.Sequential(
            nn.Conv1d(channels, width, 5, stride=2, padding=2, bias=False),
            nn.BatchNorm1d(width),
            nn.SiLU(),
            SqueezeExcite(width),
            nn.MaxPool1d(2),
        )
        self.gru = nn.GRU(width, hidden, batch_first=True)
        self.dropout = nn.Dropout(dropout)
        self.head = nn.Linear(hidden, classes)

    def forward(self, x):
        _, last = self.gru(self.stem(x).transpose(1, 2))
        return self.head(self.dropout(last[-1]))


class RevIN(nn.Module):
    """Takes each series' level and spread out of [batch, time, channels], and puts them back."""

    def __init__(self, channels, eps=1e-5):
        super().__init__()
        self.eps = eps
        self.weight = nn.Parameter(torch.ones(channels))
        self.bias = nn.Parameter(torch.zeros(channels))

    def forward(self, x, mode):
        if mode == "norm":
            self.mean = x.mean(1, keepdim=True).detach()
            self.spread = torch.sqrt(x.var(1, keepdim=True, unbiased=False) + self.eps).detach()
            return (x - self.mean) / self.spread * self.weight + self.bias
        return (x - self.bias) / (self.weight + self.eps**2) * self.spread + self.mean


class PatchEncoderLayer(nn.Module):
    def __init__(self, width, heads, inner, dropout):
        super().__init__()
        self.heads = heads
        self.query, self.key, self.value, self.out = (nn.Linear(width, width) for _ in range(4))
        self.feed_forward = nn.Sequential(
            nn.Linear(width, inner), nn.GELU(), nn.Dropout(dropout), nn.Linear(inner, width)
        )
        self.norms = nn.ModuleList(nn.BatchNorm1d(width) for _ in range(2))
        self.dropout = nn.Dropout(dropout)

    def forward(self, x):
        batch, patches, width = x.shape
        q, k, v = (
            part(x).view(batch, patches, self.heads, -1).transpose(1, 2)
            for part in (self.query, self.key, self.value)
        )
        weights = F.softmax(q @ k.transpose(-2, -1) * (width // self.heads) ** -0.5, dim=-1)
        mixed = self.out((weights @ v).transpose(1, 2).contiguous().view(batch, patches, width))
        x = self.norms[0]((x + self.dropout(mixed)).transpose(1, 2)).transpose(1, 2)
        x = x + self.dropout(self.feed_forward(x))
        return self.norms[1](x.transpose(1, 2)).transpose(1, 2)


class PatchTST(nn.Module):
    """Forecasts [horizon, channels] from [channels, length]; with `classes`, it gives those."""

    inputs = ((3, 96),)

    def __init__(
        self,
        channels=3,
        length=96,
        horizon=24,
        classes=None,
        patch=16,
        stride=8,
        width=16,
        heads=4,
        depth=2,
        dropout=0.1,
    ):
        super().__init__()
        self.patch, self.stride, self.classes = patch, stride, classes
        patches = (length - patch) // stride + 2
        self.revin = RevIN(channels)
        self.pad = nn.ReplicationPad1d((0, stride))
        self.project = nn.Linear(patch, width)
        self.position = nn.Parameter(torch.empty(patches, width).uniform_(-0.02, 0.02))
        self.dropout = nn.Dropout(dropout)
        self.layers = nn.ModuleList(
            PatchEncoderLayer(width, heads, 4 * width, dropout) for _ in range(depth)
        )
        self.head = nn.Linear(patches * width * (channels if classes else 1), classes or horizon)

    def forward(self, x):
        x = self.revin(x.permute(0, 2, 1), "norm").permute(0, 2, 1)
        z = self.project(self.pad(x).unfold(-1, self.patch, self.stride))
        batch, channels, patches, width = z.shape
        z = self.dropout(z.reshape(batch * channels, patches, width) + self.position)
        for layer in self.layers:
            z = layer(z)
        z = z.reshape(-1, channels, patches, width)
        if self.classes:
            return self.head(z.flatten(1))
        return self.revin(self.head(z.flatten(2)).permute(0, 2, 1), "denorm")
