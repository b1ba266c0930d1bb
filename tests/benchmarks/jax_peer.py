"""A workload's whole step as one jitted JAX function, with the channels last, as XLA prefers."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from tests.benchmarks.torch_peers import time_steps
from tests.benchmarks.workloads import Contender, Workload

Array = Any
# Gives the next parameter, of this shape.
Take = Callable[..., Array]


def lstm(x: Array, size: int, take: Take) -> Array:
    driven = x @ take(x.shape[-1], 4 * size) + take(4 * size)
    weight = take(size, 4 * size)

    def advance(state: tuple[Array, Array], drive: Array) -> tuple[tuple[Array, Array], None]:
        i, f, g, o = jnp.split(drive + state[0] @ weight, 4, -1)
        cell = jax.nn.sigmoid(f) * state[1] + jax.nn.sigmoid(i) * jnp.tanh(g)
        return (jax.nn.sigmoid(o) * jnp.tanh(cell), cell), None

    zeros = jnp.zeros((len(x), size))
    return lax.scan(advance, (zeros, zeros), driven.swapaxes(0, 1))[0][0]


def forward(workload: Workload, x: Array, take: Take) -> tuple[Array, list[Array]]:
    """The logits, and the batch norms' statistics."""
    statistics = []
    for written in workload.layers:
        layer: dict[str, Any] = {"op": written} if isinstance(written, str) else written
        op, axes, channels = layer["op"], x.ndim - 2, x.shape[-1]
        size, stride = [layer.get("kernel_size")] * axes, [layer.get("stride", 1)] * axes
        padding = [(layer.get("padding", 0),) * 2] * axes
        if op.startswith("conv"):
            order = ("NWC", "WIO", "NWC") if axes == 1 else ("NHWC", "HWIO", "NHWC")
            weight = take(*size, channels, layer["out_channels"])
            x = lax.conv_general_dilated(x, weight, stride, padding, dimension_numbers=order)
            x += take(layer["out_channels"])
        elif op.startswith("max_pool"):
            x = lax.reduce_window(
                x, -jnp.inf, lax.max, [1, *size, 1], [1, *stride, 1], [(0, 0), *padding, (0, 0)]
            )
        elif op == "batch_norm":
            mean, variance = x.mean(range(x.ndim - 1)), x.var(range(x.ndim - 1))
            statistics += [mean, variance]
            x = (x - mean) * (lax.rsqrt(variance + 1e-5) * (1 + take(channels))) + take(channels)
        elif op == "linear":
            width = layer.get("out_features", workload.classes)
            x = x @ take(channels, width) + take(width)
        elif op == "lstm":
            x = lstm(x, layer["hidden_size"], take)
        else:
            plain: dict[str, Callable[[Array], Array]] = {
                "relu": jax.nn.relu,
                "flatten": lambda y: y.reshape(len(y), -1),
                "global_avg_pool": lambda y: y.mean(range(1, y.ndim - 1)),
            }
            x = plain[op](x)
    return x, statistics


def jitted(workload: Workload, steps: int = 1) -> Contender:
    """With several `steps`, they are one call of lax.scan, as a small model's epoch would be."""
    random = np.random.default_rng(0)
    x = jnp.asarray(random.normal(size=(workload.batch, *workload.shape[1:], workload.shape[0])))
    y = jnp.asarray(random.integers(workload.classes, size=workload.batch))
    first: list[Array] = []

    def create(*shape: int) -> Array:
        first.append(jnp.asarray(random.uniform(-0.1, 0.1, shape)))
        return first[-1]

    def loss(parameters: list[Array], x: Array, y: Array) -> tuple[Array, list[Array]]:
        remaining = iter(parameters)
        logits, statistics = forward(workload, x, lambda *_: next(remaining))
        return -jnp.take_along_axis(jax.nn.log_softmax(logits), y[:, None], 1).mean(), statistics

    def advance(state: Any, x: Array, y: Array) -> Any:
        parameters, means, squares, running, count = state
        gradients, statistics = jax.grad(loss, has_aux=True)(parameters, x, y)
        count += 1
        means = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, means, gradients)
        squares = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, squares, gradients)
        rate = 1e-4 * jnp.sqrt(1 - 0.999**count) / (1 - 0.9**count)
        parameters = jax.tree.map(
            lambda p, m, v: p - rate * m / (jnp.sqrt(v) + 1e-8), parameters, means, squares
        )
        running = jax.tree.map(lambda r, s: 0.9 * r + 0.1 * s, running, statistics)
        return parameters, means, squares, running, count

    running = forward(workload, x, create)[1]
    means, squares = ([jnp.zeros_like(each) for each in first] for _ in range(2))
    state = (first, means, squares, running, jnp.zeros(()))
    batches = jnp.stack([x] * steps), jnp.stack([y] * steps)

    def epoch(state: Any, *batches: Array) -> Any:
        return jax.lax.scan(lambda state, batch: (advance(state, *batch), None), state, batches)[0]

    compiled = jax.jit(advance if steps == 1 else epoch, donate_argnums=0)
    data = (x, y) if steps == 1 else batches

    def step() -> None:
        nonlocal state
        state = compiled(state, *data)
        state[-1].block_until_ready()

    return lambda: time_steps(step) / steps
