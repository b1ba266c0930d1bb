"""Seeded models of the layers that run in integers, with shapes that no kernel would wish for."""

import io

import numpy as np
import pandas as pd

from tests.end_to_end.program import training


class Drawing:
    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.rank = 1 + seed % 2
        self.channels = self.pick(1, 2, 3, 5, 8)
        self.sizes = [int(self.random.integers(5, 70 if self.rank == 1 else 15)) for _ in self.axes]
        self.shape = [self.channels, *self.sizes]

    @property
    def axes(self):
        return range(self.rank)

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def slide(self, kernel, stride, padding, dilation):
        """False, with nothing changed, if no window fits."""
        sizes = [
            (size + 2 * p - d * (k - 1) - 1) // s + 1
            for size, k, s, p, d in zip(self.sizes, kernel, stride, padding, dilation, strict=True)
        ]
        self.sizes = sizes if min(sizes) > 0 else self.sizes
        return min(sizes) > 0

    def activation(self):
        return self.pick([], ["relu"], ["batch_norm", "relu"], ["batch_norm"], ["relu6"])

    def convolution(self, groups=None):
        divisors = [each for each in (2, 3) if self.channels % each == 0]
        groups = groups or self.pick(1, 1, 1, *divisors)
        outputs = groups * (self.pick(1, 1, 1, 2) if groups > 3 else self.pick(1, 3, 4, 7, 18))
        longest = (1, 2, 3, 3, 5, 11) if self.rank == 1 else (1, 2, 3, 3, 3, 5)
        kernel = [self.pick(*longest) for _ in self.axes]
        stride = [self.pick(1, 1, 1, 2, 3) for _ in self.axes]
        dilation = [self.pick(1, 1, 1, 2) for _ in self.axes]
        padding = [self.pick(0, k // 2, k // 2, k) for k in kernel]
        if not self.slide(kernel, stride, padding, dilation):
            return []
        self.channels = outputs
        layer = {"op": f"conv{self.rank}d", "out_channels": outputs, "kernel_size": kernel}
        layer |= {"stride": stride, "padding": padding, "dilation": dilation, "groups": groups}
        return [layer | {"bias": self.pick(True, False)}, *self.activation()]

    def depthwise(self):
        return self.convolution(self.channels)

    def keeping(self, channels, kernel):
        layer = {"op": f"conv{self.rank}d", "out_channels": channels, "kernel_size": kernel}
        return [layer | {"padding": "same"}, *self.activation()]

    def pointwise(self):
        self.channels = self.pick(1, 2, 6, 17, 33)
        return self.keeping(self.channels, 1)

    def pool(self, kind=None):
        kernel = [self.pick(1, 2, 2, 3) for _ in self.axes]
        stride = [self.pick(k, k, 1, 2) for k in kernel]
        padding = [self.pick(0, k // 2) for k in kernel]
        if not self.slide(kernel, stride, padding, [1] * self.rank):
            return []
        op = f"{kind or self.pick('max', 'avg')}_pool{self.rank}d"
        return [{"op": op, "kernel_size": kernel, "stride": stride, "padding": padding}]

    def pooled(self):
        return self.convolution() + self.pool("max")

    def branches(self):
        op, inner = self.pick("add", "subtract", "concat"), self.keeping(self.channels, 3)
        self.channels *= 2 if op == "concat" else 1
        return [{"op": op, "branches": [[], inner]}, *self.pick([], ["relu"])]

    def rows(self):
        self.sizes[-1] = self.pick(1, 3, 8, 13)
        return [{"op": "linear", "out_features": self.sizes[-1]}, *self.pick([], ["relu"])]

    def layers(self):
        kinds = [self.convolution, self.depthwise, self.pointwise, self.pool, self.pooled]
        kinds += [self.branches, self.rows]
        layers = self.pick([], ["batch_norm"]) + self.convolution()
        for _ in range(4):
            layers += self.pick(*kinds)()
        layers.append(self.pick("flatten", "flatten", "flatten", "global_avg_pool"))
        hidden = [{"op": "linear", "out_features": self.pick(5, 16, 37)}, "relu"]
        return [*layers, *self.pick([], [], hidden), "linear"]


def predicted_values(trainhost, run, x):
    np.savez(trainhost.folder / "x.npz", x=x)
    table = pd.read_csv(io.StringIO(trainhost("predict", run.folder, "x.npz").out))
    return table.to_numpy()[:, 2:].astype("float32")


def train_random_model(trainhost, seed, keys=()):
    """Returns the run, some inputs, and what `predict` gives for them. The last layer's sums are
    not rounded, so that a wrong level before it shows."""
    drawing = Drawing(seed)
    x = drawing.random.normal(size=(24, *drawing.shape)).astype("float32")
    np.savez(trainhost.folder / "d.npz", x=x, y=drawing.random.normal(size=(24, 6)))
    own = {"model.layers": drawing.layers(), "dataset.input_data_path": "d.npz"}
    own |= {"common.task_type": "regression", "dataset.channels_last": False}
    own |= training(quantization=1, quantization_epochs=1, training_epochs=2, batch_size=4)
    own |= training(auto_quantization=False, num_threads=1)
    run = trainhost.train(own | dict(keys))
    x[::2] *= 3  # these saturate
    return run, x, predicted_values(trainhost, run, x)
