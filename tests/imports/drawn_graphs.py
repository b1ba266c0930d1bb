"""Model files written call by call, and random ones, with what NumPy computes for them."""

import json
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from safetensors.numpy import save_file
from scipy import special

UNARY = {"exp": np.exp, "erf": special.erf, "sin": np.sin, "tanh": np.tanh, "detach": np.copy}
UNARY |= {"log": np.log, "sqrt": np.sqrt, "round": np.round, "relu": lambda x: np.maximum(x, 0)}
UNARY |= {"sigmoid": special.expit}
BINARY = {"plus": np.add, "minus": np.subtract, "multiply": np.multiply, "divide": np.divide}
BINARY |= {"less": np.less}
REDUCING = {"sum": np.sum, "amax": np.max, "mean": np.mean}


@dataclass
class Value:
    """Its numbers start with the samples' dimension, which has size 1 if it is shared."""

    kind: str
    place: int
    numbers: np.ndarray

    @property
    def shape(self):
        return list(self.numbers.shape[1:])

    @property
    def is_shared(self):
        return len(self.numbers) == 1


class Graph:
    def __init__(self, x, integer=False):
        self.input = Value("input", 0, x.astype("float32").astype("float64"))
        self.integer = integer
        self.variables, self.tensors, self.calls = [], {}, []

    def variable(self, numbers, name=None, parameter=True, frozen=False):
        """As it is stored, without a dimension for the samples."""
        name = name or f"v{len(self.variables)}"
        self.tensors[name] = np.ascontiguousarray(numbers, "float32")
        self.variables.append({"name": name, "parameter": parameter, "frozen": frozen})
        return Value(
            "variable", len(self.variables) - 1, self.tensors[name][None].astype("float64")
        )

    def call(self, op, operands, numbers, name=None, **attributes):
        lists = {
            k: v if isinstance(v, str) else np.ravel(v).tolist() for k, v in attributes.items()
        }
        call = {"name": name or f"n{len(self.calls)}", "op": op, "operands": operands}
        call |= {"attributes": lists, "shape": [1, *numbers.shape[1:]], "source": "drawn.py:1"}
        self.calls.append(call)
        return Value("call", len(self.calls) - 1, np.asarray(numbers, "float64"))

    def reshape(self, x, shape):
        return self.call("reshape", [x], x.numbers.reshape(-1, *shape), shape=[1, *shape])

    def shared(self, numbers, **options):
        return self.reshape(self.variable(numbers, **options), list(numbers.shape))

    def constant(self, numbers):
        values = np.unique(numbers) if np.ptp(numbers) == 0 else numbers
        shape = [1, *numbers.shape]
        return self.call("constant", [], numbers[None], shape=shape, values=values.astype(float))

    def apply(self, op, *operands):
        """An elementwise op or a matmul. The operands first get one rank, as a batch's must."""
        rank = max(len(x.shape) for x in operands)
        operands = [self.reshape(x, [1] * (rank - len(x.shape)) + x.shape) for x in operands]
        function = (UNARY | BINARY | {"where": np.where, "matmul": np.matmul})[op]
        return self.call(op, operands, function(*(x.numbers for x in operands)))

    def concat(self, parts, dim):
        count = max(len(x.numbers) for x in parts)
        numbers = [np.broadcast_to(x.numbers, [count, *x.shape]) for x in parts]
        return self.call("concat", parts, np.concatenate(numbers, dim), dim=dim)

    def linear(self, x, weight, bias, name=None):
        numbers = x.numbers @ weight.numbers[0].T + bias.numbers[0]
        return self.call("linear", [x, weight, bias], numbers, name)

    def save(self, file, output):
        starts = {"input": 0, "variable": 1, "call": 1 + len(self.variables)}
        calls = [
            call | {"operands": [starts[x.kind] + x.place for x in call["operands"]]}
            for call in self.calls
        ]
        inputs = [{"name": "x", "shape": self.input.shape, "integer": self.integer}]
        graph = {"inputs": inputs, "variables": self.variables, "calls": calls}
        graph["output"] = starts[output.kind] + output.place
        metadata = {"trainhost.model_format": "1", "trainhost.model": json.dumps(graph)}
        save_file(self.tensors, file, metadata)


class RandomGraph(Graph):
    """Each `draw_` method adds one op on x. Its other operands are earlier values or new ones."""

    def __init__(self, seed):
        self.draws = np.random.default_rng(seed)
        super().__init__(self.draws.normal(size=(24, 3, 4, 5)))
        self.values = [self.input, self.shared(self.draws.normal(size=(3, 4)))]
        names = [name for name in dir(self) if name.startswith("draw_")]
        steps = [(getattr(self, name), ()) for name in names for _ in range(2)]
        steps += [(self.elementwise, (op,)) for op in [*UNARY, *BINARY, "where"]]
        steps += [(self.reduce, (op,)) for op in REDUCING]
        for place in self.draws.permutation(len(steps)):
            draw, arguments = steps[place]
            value = draw(self.pick(self.values[-3:] if self.chance() else self.values), *arguments)
            largest = np.abs(value.numbers).max()
            if largest > 4:
                value = self.apply("divide", value, self.constant(np.array([np.ceil(largest)])))
            while np.prod(value.shape) > 200 or len(value.shape) > 4:
                value = self.reduce(
                    self.reshape(value, [value.shape[0], int(np.prod(value.shape[1:]))]), "mean"
                )
            self.values.append(value)

    def ends(self):
        """All the values that no call reads, side by side."""
        read = {(x.kind, x.place) for call in self.calls for x in call["operands"]}
        ends = [x for x in self.values if (x.kind, x.place) not in read]
        return self.concat([self.reshape(x, [int(np.prod(x.shape))]) for x in ends], 1)

    def chance(self):
        return bool(self.draws.integers(2))

    def number(self, low, high):
        return int(self.draws.integers(low, high + 1))

    def pick(self, options):
        return options[self.draws.integers(len(options))]

    def dim(self, x):
        return self.number(1, len(x.shape))

    def operand(self, shape, shared=False):
        """A parameter, a buffer, a constant, a computed weight, or a part of an earlier value."""
        size = int(np.prod(shape))
        numbers = self.draws.normal(size=shape).astype("float32")
        earlier = [x for x in self.values if np.prod(x.shape) >= size and x.is_shared >= shared]
        kind = self.number(0, 8 if earlier else 4)
        if kind < 2:
            return self.shared(numbers, parameter=kind == 0)
        if kind < 4:
            return self.constant(numbers if kind == 2 else np.full(shape, 0.75))
        if kind == 4:
            return self.apply("tanh", self.shared(numbers))
        x = self.pick(earlier)
        x = self.reshape(x, [int(np.prod(x.shape))])
        start = self.number(0, x.shape[0] - size)
        part = x.numbers[:, start : start + size]
        return self.reshape(self.call("slice", [x], part, dim=1, start=start, length=size), shape)

    def broadcastable(self, shape):
        sizes = [self.pick([size, size, 1]) if size > 1 else self.number(1, 2) for size in shape]
        return sizes[self.number(0, len(shape) - 1) :] if shape and self.chance() else sizes

    def clear_of_steps(self, x, step):
        """Shifted so that no rounding error takes a number over the middle of a step."""
        shifts = self.draws.uniform(0, step, 64).astype("float32")
        gaps = [np.abs((x.numbers + shift) / step % 1 - 0.5).min() for shift in shifts]
        return self.apply("plus", x, self.constant(shifts[[np.argmax(gaps)]]))

    def positive(self, x):
        return self.apply("plus", self.apply("multiply", x, x), self.constant(np.array([0.5])))

    def elementwise(self, x, op):
        if op in UNARY:
            x = self.positive(x) if op in ("log", "sqrt") else x
            return self.apply(op, self.clear_of_steps(x, 1) if op == "round" else x)
        others = [self.operand(self.broadcastable(x.shape)) for _ in range(1 + (op == "where"))]
        x, other = (x, others[0]) if self.chance() else (others[0], x)
        if op == "where":
            condition = self.apply("round", self.clear_of_steps(others[1], 1))
            # Two operands may have stretched a size of 1 each, but only to 2.
            return self.apply(op, condition, x, other)
        if op == "less":
            other = self.apply("plus", other, self.constant(np.array([0.0625])))
        return self.apply(op, x, self.positive(other) if op == "divide" else other)

    def reduce(self, x, op):
        dims = sorted({self.dim(x) for _ in range(2)})
        return self.call(op, [x], REDUCING[op](x.numbers, tuple(dims), keepdims=True), dims=dims)

    def draw_matmul(self, x):
        x = x if len(x.shape) > 1 else self.reshape(x, [1, *x.shape])
        lead, size = self.broadcastable(x.shape[:-2]), self.number(1, 4)
        if self.chance():
            return self.apply("matmul", x, self.operand([*lead, x.shape[-1], size]))
        return self.apply("matmul", self.operand([*lead, size, x.shape[-2]]), x)

    def draw_linear(self, x):
        size = self.number(1, 4)
        weight = self.variable(self.draws.normal(size=(size, x.shape[-1])))
        return self.linear(x, weight, self.variable(self.draws.normal(size=size)))

    def draw_convolution(self, x):
        rank = 1 + self.chance()
        sizes = [1] * rank + x.shape
        x = self.reshape(x, [int(np.prod(sizes[:-rank])), *sizes[-rank:]])
        groups = self.pick([1, x.shape[0]])
        kernel, stride, dilation = self.draws.integers(1, 3, (3, rank))
        before, after = self.draws.integers(0, 3, (2, rank))
        after = np.maximum(after, (kernel - 1) * dilation + 1 - before - x.shape[1:])
        shape = [groups * self.number(1, 2), x.shape[0] // groups, *kernel.tolist()]
        weight, bias = self.operand(shape, shared=True), self.operand(shape[:1], shared=True)
        padded = np.pad(x.numbers, [(0, 0), (0, 0), *zip(before, after, strict=True)])
        windows = sliding_window_view(padded, (kernel - 1) * dilation + 1, range(2, 2 + rank))
        windows = windows[(..., *(slice(None, None, step) for step in [*stride, *dilation]))]
        places = windows.shape[2 : 2 + rank]
        windows = windows.reshape(len(padded), groups, shape[1], np.prod(places), -1)
        taps = weight.numbers.reshape(groups, shape[0] // groups, shape[1], -1)
        y = np.einsum("ngipk,goik->ngop", windows, taps).reshape(len(padded), shape[0], -1)
        y = (y + bias.numbers[..., None]).reshape(len(padded), shape[0], *places)
        weights = [self.call("reshape", [w], w.numbers, shape=w.shape) for w in (weight, bias)]
        for own in weights:
            self.calls[own.place]["shape"] = own.shape
        window = {"stride": stride, "dilation": dilation, "padding": before, "padding_end": after}
        return self.call("convolution", [x, *weights], y, groups=groups, **window)

    def draw_permute(self, x):
        order = [0, *(1 + self.draws.permutation(len(x.shape)))]
        return self.call("permute", [x], x.numbers.transpose(order), order=order)

    def draw_slice(self, x):
        dim, step = self.dim(x), self.number(1, 2)
        places = np.arange(self.number(0, x.shape[dim - 1] // 2), x.shape[dim - 1], step)
        part = x.numbers.take(places, dim)
        return self.call(
            "slice", [x], part, dim=dim, start=places[0], length=len(places), step=step
        )

    def draw_concat(self, x):
        dim, shape = self.dim(x), x.shape
        shape[dim - 1] = self.number(1, 2)
        return self.concat([self.operand(shape), x, x][: self.number(2, 3)], dim)

    def draw_gather(self, x):
        dim, shape = self.dim(x), [self.number(1, 3) for _ in range(self.number(1, 2))]
        spread = self.apply("multiply", self.operand(shape), self.constant(np.array([3.0])))
        places = self.apply("round", self.clear_of_steps(spread, 1))
        count = max(len(x.numbers), len(places.numbers))
        rows = [np.broadcast_to(own.numbers, [count, *own.shape]) for own in (x, places)]
        numbers = [a.take(b.astype(int), dim - 1, mode="clip") for a, b in zip(*rows, strict=True)]
        return self.call("gather", [x, places], np.array(numbers), dim=dim)

    def draw_dropout(self, x):
        # What passed a dropout is no longer shared, as a convolution's weight must be.
        return self.call("dropout", [x], np.broadcast_to(x.numbers, [24, *x.shape]), p=0.25)

    def draw_batch_mean(self, x):
        buffer = self.variable(self.draws.normal(size=np.prod(x.shape)), parameter=False)
        numbers = np.broadcast_to(buffer.numbers.reshape(x.shape), [24, *x.shape])
        return self.apply("minus", x, self.call("batch_mean", [x, buffer], numbers))

    def draw_softmax(self, x):
        dim = self.dim(x)
        return self.call("softmax", [x], special.softmax(x.numbers, dim), dim=dim)

    def draw_constant_pad(self, x):
        dim, value, widths = self.dim(x), self.pick([0.0, -1.5]), [(0, 0)] * x.numbers.ndim
        widths[dim] = before, after = self.number(0, 2), self.number(1, 2)
        numbers = np.pad(x.numbers, widths, constant_values=value)
        return self.call(
            "constant_pad", [x], numbers, dim=dim, before=before, after=after, value=value
        )

    def draw_attention(self, query):
        query = query if len(query.shape) > 1 else self.reshape(query, [1, *query.shape])
        *lead, rows, width = query.shape
        keys, causal = self.number(1, 4), self.chance()
        shapes = [
            [keys, width],
            [keys, self.number(1, 3)],
            [self.pick([rows, 1]), self.pick([keys, 1])],
        ]
        operands = [
            self.operand([self.pick([size, 1]) for size in lead] + shape)
            for shape in shapes[: self.number(2, 3)]
        ]
        key, value, *mask = (x.numbers for x in operands)
        scores = query.numbers @ key.swapaxes(-1, -2) * 0.5 + sum(mask)
        scores = np.where(np.tri(rows, keys) >= causal, scores, -np.inf)
        numbers = special.softmax(scores, -1) @ value
        op = "scaled_dot_product_attention"
        return self.call(op, [query, *operands], numbers, scale=0.5, causal=int(causal))
