"""More networks as their users would write them; architectures.py says what each has."""

import math

import torch
from torch import nn
from torch.nn import functional as F


def conv_block(inputs, outputs):
    return nn.Sequential(
        nn.Conv1d(inputs, outputs, 3, padding="same"),
        nn.InstanceNorm1d(outputs, affine=True),
        nn.ELU(),
    )


class UNet(nn.Module):
    """Gives a series as long as its input."""

    inputs = ((2, 30),)

    def __init__(self):
        super().__init__()
        self.down = nn.ModuleList([conv_block(2, 4), conv_block(4, 8), conv_block(8, 12)])
        self.up = nn.ModuleList(
            [nn.ConvTranspose1d(12, 8, 2, 2), nn.ConvTranspose1d(8, 4, 4, 2, 1)]
        )
        self.merge = nn.ModuleList([conv_block(16, 8), conv_block(8, 4)])
        self.out = nn.Conv1d(4, 1, 1)

    def forward(self, x):
        skips = []
        for block in self.down[:-1]:
            skips.append(block(x))
            x = F.max_pool1d(skips[-1], 2)
        x = self.down[-1](x)
        for up, merge in zip(self.up, self.merge, strict=True):
            x, skip = up(x), skips.pop()
            x = merge(torch.cat([F.pad(x, (0, skip.size(-1) - x.size(-1))), skip], dim=1))
        return self.out(x).squeeze(1)


class Tabular(nn.Module):
    inputs = ((3,), (5,))
    tokens = 4  # the first input holds whole numbers below this

    def __init__(self, dropout=0.1):
        super().__init__()
        self.tables = nn.ModuleList(nn.Embedding(4, width) for width in (2, 3, 2))
        self.scale = nn.BatchNorm1d(5, affine=False)
        self.layers = nn.Sequential(
            nn.Linear(12, 16), nn.PReLU(), nn.BatchNorm1d(16), nn.Dropout(dropout), nn.Linear(16, 4)
        )

    def forward(self, categories, numbers):
        embedded = [table(categories[:, i]) for i, table in enumerate(self.tables)]
        return self.layers(torch.cat([*embedded, self.scale(numbers)], 1))


class Sinusoids(nn.Module):
    def __init__(self, width, longest=500):
        super().__init__()
        angles = torch.arange(longest)[:, None] * torch.exp(
            -torch.arange(0, width, 2) * math.log(1e4) / width
        )
        self.register_buffer(
            "table", torch.stack([angles.sin(), angles.cos()], 2).view(longest, 1, width)
        )

    def forward(self, x):
        return x + self.table[: x.size(0)]


class CausalTransformer(nn.Module):
    """The steps come first inside it, and token 0 is padding."""

    inputs = ((10,),)
    tokens = 12

    def __init__(self, width=8, dropout=0.1):
        super().__init__()
        self.embed = nn.Embedding(12, width, padding_idx=0)
        self.positions = Sinusoids(width)
        layer = nn.TransformerEncoderLayer(width, 2, 16, dropout, "gelu", norm_first=True)
        self.encoder = nn.TransformerEncoder(layer, 2, nn.LayerNorm(width), False)
        self.head = nn.Linear(width, 4)

    def forward(self, tokens):
        x = self.positions(self.embed(tokens.t()) * math.sqrt(self.embed.embedding_dim))
        mask = nn.Transformer.generate_square_subsequent_mask(len(x), x.device)
        x = self.encoder(x, mask=mask)
        is_token = (tokens != 0).t().unsqueeze(-1)
        return self.head((x * is_token).sum(0) / is_token.sum(0).clamp(min=1))


class AttentiveLSTM(nn.Module):
    """Takes [steps, channels]."""

    inputs = ((12, 3),)

    def __init__(self, dropout=0.1):
        super().__init__()
        self.lstm = nn.LSTM(3, 6, 2, batch_first=True, dropout=dropout, bidirectional=True)
        self.score = nn.Sequential(nn.Linear(12, 5), nn.Tanh(), nn.Linear(5, 1, bias=False))
        self.head = nn.Linear(24, 4)

    def forward(self, x):
        first = torch.zeros(4, x.size(0), 6).to(x.device)
        steps, (last, _) = self.lstm(x, (first.detach(), first.detach()))
        pooled = torch.bmm(self.score(steps).softmax(1).transpose(1, 2), steps).squeeze(1)
        return F.log_softmax(self.head(torch.cat((pooled, last[-2], last[-1]), 1)), dim=1)


class GroupNormCNN(nn.Module):
    inputs = ((2, 12, 10),)

    def __init__(self, dropout=0.1):
        super().__init__()
        self.stem = nn.Conv2d(2, 8, 3, padding=1, padding_mode="reflect")
        self.body = nn.Sequential(
            nn.GroupNorm(2, 8),
            nn.Mish(),
            nn.Conv2d(8, 8, 3, padding=2, dilation=2, groups=4),
            nn.Dropout2d(dropout),
        )
        self.pool = nn.Sequential(nn.MaxPool2d(3, 2, ceil_mode=True), nn.AdaptiveAvgPool2d((2, 3)))
        self.head = nn.Linear(48, 4)

    def forward(self, x):
        x = self.stem(x)
        y = self.body(x)
        y += x
        return self.head(torch.flatten(self.pool(F.hardswish(y)), 1))


class TiedAutoencoder(nn.Module):
    """Gives back its input. One weight is used transposed, and one by two layers."""

    inputs = ((10,),)

    def __init__(self):
        super().__init__()
        self.encode, self.inner, self.again = nn.Linear(10, 6), nn.Linear(6, 6), nn.Linear(6, 6)
        self.again.weight = self.inner.weight
        self.bias = nn.Parameter(torch.zeros(10))
        self.gain = nn.Parameter(torch.tensor(1.0))

    def forward(self, x):
        code = self.again(F.softplus(self.inner(torch.tanh(self.encode(x)))))
        return F.linear(code, self.encode.weight.t(), self.bias) * self.gain


class NBeats(nn.Module):
    """Forecasts 4 steps, as sums of a trend's and a season's basis."""

    inputs = ((16,),)

    def __init__(self):
        super().__init__()
        time = torch.arange(20) / 20
        bases = [
            time ** torch.arange(3)[:, None],
            torch.cos(2 * math.pi * time * torch.arange(1, 4)[:, None]),
        ]
        self.bases = nn.Parameter(torch.stack(bases), requires_grad=False)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.Linear(16, 12), nn.LeakyReLU(0.1), nn.Linear(12, 3)) for _ in bases
        )

    def forward(self, x):
        rest, forecast = x.flip(dims=(1,)), x[:, -1:]
        for block, basis in zip(self.blocks, self.bases, strict=True):
            back, ahead = torch.einsum("bp,pt->bt", block(rest), basis).split([16, 4], dim=1)
            rest, forecast = rest - back, forecast + ahead
        return forecast


class TSMixer(nn.Module):
    inputs = ((16, 3),)

    def __init__(self, dropout=0.1):
        super().__init__()
        self.norms = nn.ModuleList([nn.LayerNorm([16, 3]), nn.RMSNorm(3)])
        self.time = nn.Sequential(nn.Linear(16, 16), nn.GELU("tanh"), nn.Dropout(dropout))
        self.features = nn.Sequential(nn.Linear(3, 16), nn.GLU(), nn.Linear(8, 3))
        self.head = nn.Linear(16, 4)

    def forward(self, x):
        x = x + self.time(self.norms[0](x).mT).mT
        x = x + self.features(self.norms[1](x))
        return self.head(x.mT)[:, 0]


def drop_path(x, p, training):
    if p == 0 or not training:
        return x
    return x * x.new_empty(x.shape[0], 1, 1).bernoulli_(1 - p).div_(1 - p)


class ViTBlock(nn.Module):
    def __init__(self, width, heads, dropout):
        super().__init__()
        self.heads, self.dropout = heads, dropout
        self.norm1, self.norm2 = nn.LayerNorm(width, eps=1e-6), nn.LayerNorm(width, eps=1e-6)
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.mlp = nn.Sequential(nn.Linear(width, 16), nn.GELU(), nn.Linear(16, width))
        self.gamma = nn.Parameter(torch.full([width], 0.5))

    def forward(self, x):
        b, n, c = x.shape
        q, k, v = self.qkv(self.norm1(x)).reshape(b, n, 3, self.heads, -1).permute(2, 0, 3, 1, 4)
        y = F.scaled_dot_product_attention(q, k, v, dropout_p=self.dropout if self.training else 0)
        x = x + drop_path(self.out(y.transpose(1, 2).reshape(b, n, c)), self.dropout, self.training)
        return x + drop_path(self.gamma * self.mlp(self.norm2(x)), self.dropout, self.training)


class ViT(nn.Module):
    inputs = ((3, 8, 12),)

    def __init__(self, width=8, dropout=0.1):
        super().__init__()
        self.patches = nn.Conv2d(3, width, 4, 4)
        self.token = nn.Parameter(torch.randn(1, 1, width))
        self.position = nn.Parameter(torch.randn(1, 7, width) * 0.02)
        self.blocks = nn.Sequential(*(ViTBlock(width, 2, dropout) for _ in range(2)))
        self.head = nn.Linear(width, 4)

    def forward(self, x):
        x = self.patches(x).flatten(2).transpose(1, 2)
        x = torch.cat((self.token.expand(x.shape[0], -1, -1), x), dim=1) + self.position
        x = self.blocks(x)
        return {"features": x, "logits": self.head(x[:, 0])}


class WaveNet(nn.Module):
    """Its first layer is frozen, with a batch norm that stays in eval mode."""

    inputs = ((2, 24),)

    def __init__(self, width=6):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv1d(2, width, 1), nn.BatchNorm1d(width)).requires_grad_(
            False
        )
        self.gates = nn.ModuleList(nn.Conv1d(width, 2 * width, 2, dilation=2**i) for i in range(3))
        self.mixes = nn.ModuleList(nn.Conv1d(width, width, 1) for _ in range(3))
        self.head = nn.Linear(2 * width, 4)
        self.train()

    def train(self, mode=True):
        super().train(mode)
        self.stem.eval()
        return self

    def forward(self, x):
        x, skips = self.stem(x), 0
        for gate, mix in zip(self.gates, self.mixes, strict=True):
            signal, opening = gate(F.pad(x, (gate.dilation[0], 0))).chunk(2, dim=1)
            y = torch.tanh(signal) * torch.sigmoid(opening)
            x, skips = x + mix(y), skips + y
        return self.head(torch.cat([skips.mean(-1), skips.std(-1)], 1))


class Seq2Seq(nn.Module):
    """Forecasts 4 steps, each from the one before."""

    inputs = ((10, 2),)

    def __init__(self):
        super().__init__()
        self.encoder, self.cell = nn.GRU(2, 6, batch_first=True), nn.GRUCell(1, 6)
        self.out = nn.Linear(6, 1)

    def forward(self, x):
        state, step = self.encoder(x)[1].squeeze(0), x[:, -1, :1]
        forecast = torch.zeros(len(x), 4, device=x.device)
        for t in range(4):
            state = self.cell(step, state)
            step = self.out(state)
            forecast[:, t] = step.squeeze(1)
        return forecast
