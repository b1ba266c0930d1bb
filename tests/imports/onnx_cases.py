"""Small ONNX graphs, one for each op and form, and a way to write them as text.

A case is (opset, the shape of one sample, lines). A line is `name = Op(inputs, attribute=value)` in
Python's syntax. `x` is the input and the last line is the output. An input may also be a call, a
number or a list for a constant, `W(shape...)` or `P(shape...)` for an initializer of any or of
positive numbers, or None.
"""

import numpy as np
from onnx import TensorProto, helper, numpy_helper


class Graph(dict):
    def __init__(self):
        super().__init__(x="x")
        self.nodes, self.weights, self.random = [], [], np.random.default_rng(0)
        self["W"] = lambda *shape: self.stored(self.random.uniform(-0.7, 0.7, shape))
        self["P"] = lambda *shape: self.stored(self.random.uniform(0.5, 1.5, shape))
        self["T"] = lambda value, kind="float32": numpy_helper.from_array(np.array(value, kind))

    def stored(self, values):
        self.weights.append(
            numpy_helper.from_array(values.astype("float32"), f"w{len(self.weights)}")
        )
        return self.weights[-1].name

    def name_of(self, value):
        if value is None or isinstance(value, str):
            return value or ""
        array = np.array(value)
        return self["Constant"](
            value=self["T"](array, "float32" if array.dtype.kind == "f" else array.dtype)
        )

    def __missing__(self, op):
        def add(*inputs, outputs=1, **attributes):
            inputs = [self.name_of(each) for each in inputs]
            names = [f"t{len(self.nodes)}_{i}" for i in range(outputs)]
            self.nodes.append(
                helper.make_node(op, inputs, names, f"n{len(self.nodes)}", **attributes)
            )
            return names if outputs > 1 else names[0]

        return add


def make_model(opset, shape, text, batch="batch"):
    """A scaling by weights ends it, so that each model has some to learn."""
    graph = Graph()
    *lines, last = text.split("; ")
    axis = "[-1]" if opset >= 13 else f"axes=[{len(shape) + 1}]"
    exec("\n".join([*lines, f"y = MatMul(Unsqueeze({last}, {axis}), P(1, 1))"]), {}, graph)
    ports = [
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, sizes)]
        for name, sizes in [("x", [batch, *shape]), (graph["y"], None)]
    ]
    whole = helper.make_graph(graph.nodes, "case", *ports, graph.weights)
    return helper.make_model(whole, opset_imports=[helper.make_opsetid("", opset)], ir_version=10)


SERIES, IMAGE = (4, 6), (4, 5, 6)
STEPS = "s = Transpose(x, perm=[2, 0, 1])"
BATCH = "n = Shape(x, end=1)"
BY_SAMPLE = "perm=[2, 0, 1, 3]"


def summed(*terms):
    """Each term has a weight of its own, so that no two errors cancel."""
    return f"Sum({', '.join(f'Mul({term}, {1 + i / 4})' for i, term in enumerate(terms))})"


def each_of(words, form):
    return [form.format(word) for word in words.split()]


def as_real(*terms):
    return summed(*(f"Cast({term}, to=1)" for term in terms))


CASES = {
    "functions": (
        18,
        SERIES,
        summed(*each_of("Abs Neg Exp Erf Sin Cos Tanh Sign", "{}(x)")),
    ),
    "positive": (
        18,
        SERIES,
        "p = Add(Abs(x), 0.5); "
        + summed(
            "Log(p)",
            "Sqrt(p)",
            "Reciprocal(p)",
            "Pow(p, 1.5)",
            "Pow(2.0, x)",
            "Pow(x, 3.0)",
            "Tan(Tanh(x))",
        ),
    ),
    "roundings": (18, SERIES, summed("Floor(x)", "Ceil(x)", "Round(x)", "Mod(x, 0.7, fmod=1)")),
    "integers": (
        18,
        SERIES,
        "i = Cast(Mul(x, 5.0), to=7); " + as_real("i", "Div(i, 3)", "Mod(i, 3)", "Cast(i, to=9)"),
    ),
    "activations": (
        22,
        SERIES,
        summed(
            *each_of("Relu Sigmoid Softplus Softsign Selu HardSwish Mish Gelu HardSigmoid", "{}(x)")
        ),
    ),
    "activations' attributes": (
        20,
        SERIES,
        summed(
            "Elu(x, alpha=0.5)",
            "Celu(x, alpha=2.0)",
            "LeakyRelu(x, alpha=0.2)",
            "LeakyRelu(x, alpha=-2.0)",
            "ThresholdedRelu(x, alpha=0.3)",
            "Gelu(x, approximate='tanh')",
            "HardSigmoid(x, alpha=1 / 6)",
        ),
    ),
    "clip": (
        13,
        SERIES,
        summed(
            "Clip(Mul(x, 9.0), 0.0, 6.0)",
            "Clip(x, 0.0)",
            "Clip(x, None, 0.3)",
            "Clip(x, -0.2, 0.4)",
        ),
    ),
    "clip by attributes": (9, SERIES, "Clip(x, min=-0.3, max=0.2)"),
    "prelu": (
        16,
        SERIES,
        summed("PRelu(x, W(4, 1))", "PRelu(x, W(6))", "PRelu(x, W(1))", "PRelu(x, W(4, 6))"),
    ),
    "arithmetic": (
        18,
        SERIES,
        summed(
            "Div(Sub(W(4, 1), x), P(6))", "Max(x, W(6), 0.1)", "Min(x, W(4, 6))", "Mean(x, W(6), x)"
        ),
    ),
    "logic": (
        18,
        SERIES,
        "r = Round(x); a = Less(x, W(6)); b = GreaterOrEqual(r, 0.0); "
        + as_real(
            "And(a, b)",
            "Or(a, b)",
            "Xor(a, b)",
            "Not(a)",
            "Equal(r, 1.0)",
            "Greater(r, 0.0)",
            "LessOrEqual(r, 0.0)",
        ),
    ),
    "where": (18, SERIES, "Where(IsNaN(x), 0.0, Where(Less(x, 0.0), W(6), x))"),
    "masked softmax": (
        18,
        SERIES,
        "m = Trilu(ConstantOfShape([4, 6], value=T([-1e999])), 1); "
        "Add(Softmax(Add(x, m)), Trilu(x, upper=0))",
    ),
    "softmax": (13, SERIES, summed("Softmax(x, axis=1)", "LogSoftmax(x)")),
    "softmax over the rest": (11, SERIES, summed("Softmax(x)", "LogSoftmax(x, axis=2)")),
    "reductions": (
        18,
        IMAGE,
        summed(
            *each_of(
                "Mean Sum Max Min L1 L2 SumSquare LogSumExp", "Reduce{}(x, [1, -1], keepdims=0)"
            )
        ),
    ),
    "reductions by attributes": (
        11,
        IMAGE,
        summed("ReduceMean(x, axes=[2, 3])", "ReduceLogSum(Abs(x), axes=[2])"),
    ),
    "cumulative sums": (
        14,
        SERIES,
        summed("CumSum(x, 1)", "CumSum(x, -1, reverse=1, exclusive=1)"),
    ),
    "gemm": (
        13,
        (6,),
        summed(
            "Gemm(x, W(3, 6), W(3), transB=1)",
            "Gemm(x, W(6, 3), W(1, 3), alpha=0.5, beta=2.0)",
            "Gemm(Transpose(x), W(6, 3), W(1), transA=1)",
            "Gemm(x, W(6, 3))",
        ),
    ),
    "matmul": (
        13,
        SERIES,
        summed(
            "Add(W(4), MatMul(x, W(6, 4)))",
            "MatMul(x, Transpose(x, perm=[0, 2, 1]))",
            "Slice(MatMul(W(4, 4), x), [0], [4], [2])",
        ),
    ),
    "matmul of vectors": (13, SERIES, "Concat(MatMul(x, W(6)), MatMul(W(4), x), axis=1)"),
    "einsum": (
        13,
        IMAGE,
        "a = Einsum(x, x, equation='blhe,bshe->bhls'); "
        "Einsum(a, W(4, 3), equation='bhls,sd->bdlh')",
    ),
    "conv1d": (13, SERIES, "Conv(x, W(6, 2, 2), W(6), group=2, pads=[3, 0], dilations=[3])"),
    "conv2d": (
        13,
        IMAGE,
        "Add(Conv(x, W(3, 4, 3, 2), strides=[2, 1], pads=[1, 0, 0, 2]), W(1, 3, 1, 1))",
    ),
    "same padding": (
        13,
        IMAGE,
        summed(
            *(
                f"Conv(x, W(2, 4, 2, 3), strides=[1, 2], auto_pad='SAME_{end}')"
                for end in ("UPPER", "LOWER")
            )
        ),
    ),
    "transposed conv1d": (
        13,
        SERIES,
        "ConvTranspose(x, W(4, 3, 3), W(6), strides=[2], pads=[1, 1], output_padding=[1], group=2)",
    ),
    "transposed conv2d": (
        13,
        IMAGE,
        summed(
            "ConvTranspose(x, W(4, 2, 3, 3), strides=[2, 2], pads=[0, 1, 1, 0])",
            "ConvTranspose(x, W(4, 2, 3, 3), strides=[2, 2], auto_pad='SAME_UPPER')",
            "ConvTranspose(x, W(4, 2, 3, 3), strides=[2, 2], output_shape=[10, 12])",
        ),
    ),
    "max pools": (
        13,
        IMAGE,
        "Concat(MaxPool(x, kernel_shape=[2, 3], strides=[2, 2], ceil_mode=1), MaxPool(x, "
        "kernel_shape=[3, 3], strides=[2, 2], auto_pad='SAME_UPPER'), MaxPool(x, "
        "kernel_shape=[2, 2], dilations=[2, 3]), axis=1)",
    ),
    "average pools": (
        13,
        SERIES,
        summed(
            *(
                "AveragePool(x, kernel_shape=[3], strides=[2], pads=[1, 0], "
                f"count_include_pad={flag})"
                for flag in (0, 1)
            )
        ),
    ),
    "global pools": (
        13,
        IMAGE,
        summed("GlobalAveragePool(x)", "GlobalMaxPool(x)", "AveragePool(x, kernel_shape=[5, 6])"),
    ),
    "batch norm": (15, IMAGE, "BatchNormalization(x, W(4), W(4), W(4), P(4), epsilon=0.01)"),
    "batch norm of folded samples": (
        15,
        IMAGE,
        "f = Reshape(x, [-1, 5, 6]); "
        "Reshape(BatchNormalization(f, W(5), W(5), W(5), P(5)), Shape(x))",
    ),
    "norms": (
        21,
        IMAGE,
        summed(
            "InstanceNormalization(x, W(4), W(4))",
            "GroupNormalization(x, W(4), W(4), num_groups=2)",
            "LayerNormalization(x, W(6), W(6))",
            "LayerNormalization(x, W(5, 6), axis=2)",
            "LpNormalization(x, axis=1)",
            "LpNormalization(x, p=1)",
        ),
    ),
    "rms norm": (23, SERIES, "RMSNormalization(x, W(6), epsilon=0.1)"),
    "dropout": (13, SERIES, "Dropout(x, 0.3)"),
    "pads": (
        19,
        SERIES,
        summed(
            "Pad(x, [0, 1, 2, 0, 0, 1], 0.5)",
            *(
                f"Pad(x, [2, 1, 1, 0], None, [2, 1], mode='{mode}')"
                for mode in ("reflect", "edge", "wrap")
            ),
        ),
    ),
    "pads that crop": (10, SERIES, "Pad(x, pads=[0, 0, -2, 0, 1, 1], value=2.0)"),
    "whole factors": (
        13,
        IMAGE,
        summed(
            "Resize(x, None, [1.0, 1.0, 2.0, 3.0], mode='linear')",
            "Resize(x, None, [1.0, 1.0, 2.0, 3.0], coordinate_transformation_mode='asymmetric', "
            "nearest_mode='floor')",
            "Resize(x, None, [1.0, 1.0, 2.0, 3.0])",
        ),
    ),
    "any sizes": (
        18,
        IMAGE,
        summed(
            *(
                f"Resize(x, None, None, [8, 4], axes=[2, 3], mode='{mode}', "
                f"coordinate_transformation_mode='{places}')"
                for mode in ("linear", "nearest")
                for places in ("half_pixel", "align_corners", "asymmetric", "pytorch_half_pixel")
            )
        ),
    ),
    "upsample": (9, IMAGE, "Upsample(x, [1.0, 1.0, 2.0, 2.0], mode='linear')"),
    "blocks": (
        13,
        (4, 4, 6),
        summed(
            "DepthToSpace(x, blocksize=2)",
            "DepthToSpace(x, blocksize=2, mode='CRD')",
            "Reshape(SpaceToDepth(x, blocksize=2), [0, 1, 8, 12])",
        ),
    ),
    "slices": (
        13,
        SERIES,
        summed(
            "Slice(x, [1, -5], [3, 2**63 - 1], [1, 2], [1, 2])",
            "Slice(x, [-1, 4], [-(2**63), 1], [1, 2], [-2, -1])",
        ),
    ),
    "splits": (
        18,
        SERIES,
        "a, b = Split(x, [1, 3], axis=1, outputs=2); "
        "c, d, e = Split(b, axis=2, num_outputs=3, outputs=3); "
        "Concat(e, c, Slice(Tile(a, [1, 3, 1]), [0], [2], [2]), axis=1)",
    ),
    "gathers": (
        13,
        SERIES,
        "Add(Gather(x, [[0, -1], [2, 2]], axis=2), Unsqueeze(Gather(x, -1, axis=2), [2, 3]))",
    ),
    "gather of blocks": (
        13,
        SERIES,
        "t = Transpose(x, perm=[1, 2, 0]); Transpose(GatherND(t, [[3, 1], [0, -1]]))",
    ),
    "scatter of blocks": (
        16,
        SERIES,
        f"{STEPS}; u = ScatterND(s, [[4], [1]], Exp(Slice(s, [2], [4]))); "
        "z = ScatterND(ConstantOfShape(Shape(s)), [[-1]], Slice(s, [0], [1])); "
        "Transpose(Add(u, z), perm=[1, 0, 2])",
    ),
    "scatter of elements": (
        16,
        SERIES,
        "u = Exp(Slice(x, [0], [2], [2])); p = Expand([5, 2], Shape(u)); "
        "c = ScatterElements(x, p, ConstantOfShape(Shape(u)), axis=2); "
        "Add(ScatterElements(x, p, u, axis=2), Sin(c))",
    ),
    "lookup": (13, (6,), "Gather(W(5, 3), Cast(Clip(Mul(Abs(x), 3.0), 0.0, 4.0), to=7))"),
    "shapes": (
        15,
        IMAGE,
        f"{BATCH}; c = Div(Gather(Shape(x), [3]), 2); "
        "r = Reshape(x, Concat(Mul(n, [4]), c, [-1], axis=0)); "
        "Flatten(Reshape(Squeeze(Unsqueeze(Softmax(r), [1]), [1]), Concat(n, [-1, 3], axis=0)))",
    ),
    "a token for each sample": (
        15,
        SERIES,
        f"{BATCH}; t = Expand(W(1, 1, 6), Concat(n, [1, 1], axis=0)); "
        "Add(Concat(t, x, axis=1), Cast(Range(0, 12, 2), to=1))",
    ),
    "samples in the middle": (
        13,
        SERIES,
        f"{STEPS}; m = MatMul(Reshape(s, [-1, 4]), W(4, 3)); "
        "Transpose(Reshape(m, [6, -1, 3]), perm=[1, 0, 2])",
    ),
    "expand": (13, SERIES, "Expand(Unsqueeze(x, [1]), [3, 1, 1])"),
    "lstm": (
        14,
        SERIES,
        f"{STEPS}; Transpose(LSTM(s, W(2, 12, 4), W(2, 12, 3), W(2, 24), hidden_size=3, "
        f"direction='bidirectional'), {BY_SAMPLE})",
    ),
    "lstm's last state": (
        14,
        SERIES,
        f"{STEPS}; _, h = LSTM(s, W(2, 12, 4), W(2, 12, 3), hidden_size=3, "
        "direction='bidirectional', outputs=2); Transpose(h, perm=[1, 0, 2])",
    ),
    "lstm's cells": (
        15,
        SERIES,
        f"{STEPS}; {BATCH}; c = Expand(W(1, 1, 3), Concat([1], n, [3], axis=0)); "
        "y, h, c = LSTM(s, W(1, 12, 4), W(1, 12, 3), W(1, 24), None, MatMul(Slice(s, [0], [1]), "
        "W(4, 3)), c, hidden_size=3, direction='reverse', outputs=3); "
        f"Transpose(Sum(y, h, Mul(c, c)), {BY_SAMPLE})",
    ),
    "gru": (
        14,
        SERIES,
        f"{STEPS}; y, h = GRU(s, W(2, 9, 4), W(2, 9, 3), W(2, 18), hidden_size=3, "
        "direction='bidirectional', linear_before_reset=1, outputs=2); "
        f"Transpose(Mul(y, h), {BY_SAMPLE})",
    ),
    "rnn": (
        14,
        SERIES,
        f"{STEPS}; Transpose(RNN(s, W(1, 3, 4), W(1, 3, 3), W(1, 6), hidden_size=3, "
        f"activations=['Relu']), {BY_SAMPLE})",
    ),
}

# What exporters spell out, and the one layer that each is to become.
SPELLED_OUT = {
    "silu": "Mul(Sigmoid(x), x)",
    "hardswish": "Mul(x, HardSigmoid(x, alpha=1 / 6))",
    "mish": "Mul(x, Tanh(Softplus(x)))",
    "gelu": "Mul(Mul(x, Add(Erf(Div(x, 2**0.5)), 1.0)), 0.5)",
    "gelu_tanh": (
        "Mul(Mul(0.5, x), Add(1.0, Tanh(Mul(0.7978845608, Add(x, Mul(Pow(x, 3.0), 0.044715))))))"
    ),
    "linear": "Add(MatMul(x, W(6, 3)), W(3))",
    "conv1d": "Add(Conv(Pad(x, [0, 0, 1, 0, 0, 1]), W(3, 4, 3)), W(3, 1))",
    "layer_norm": (
        "c = Sub(x, ReduceMean(x, axes=[-1])); v = ReduceMean(Pow(c, 2.0), axes=[-1]); "
        "Add(Mul(Div(c, Sqrt(Add(v, 1e-5))), W(6)), W(6))"
    ),
    "global_avg_pool": "ReduceMean(x, axes=[2], keepdims=0)",
    "relu6": "Clip(x, 0.0, 6.0)",
}
