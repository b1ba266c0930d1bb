"""Primitives and composites in ONNX Runtime and in C, in floats and quantized."""

import re

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from safetensors.numpy import load_file

from tests.end_to_end.exported import CModel, export_c, onnx_outputs
from tests.end_to_end.program import Program, training
from tests.end_to_end.test_export import INT8, check_exports, train_case
from tests.imports.composite_cases import CASES, SHAPE
from tests.imports.drawn_graphs import Graph, RandomGraph

DATA = {"dataset.input_data_path": "d.npz", "common.task_type": "regression"}


@pytest.fixture
def trainhost(tmp_path):
    return Program(tmp_path)


def train_layers(trainhost, layers, shape, keys=()):
    draws = np.random.default_rng(0)
    np.savez(
        trainhost.folder / "d.npz", x=draws.normal(size=(24, *shape)), y=draws.normal(size=(24, 2))
    )
    own = {"model.layers": layers} | training(training_epochs=1, batch_size=4)
    return trainhost.train(DATA | own | INT8 | dict(keys))


def train_graph(trainhost, graph, output, keys=()):
    """The float weights stay the graph's own."""
    graph.save(trainhost.folder / "net.safetensors", output)
    y = np.random.default_rng(0).normal(size=output.numbers.shape)
    np.savez(trainhost.folder / "d.npz", x=graph.input.numbers, y=y)
    own = {"model.path": "net.safetensors", "dataset.normalize": "none"}
    own |= training(training_epochs=0, batch_size=8, output_int=False)
    return trainhost.train(DATA | INT8 | own | dict(keys))


def both_outputs(trainhost, run, x, *flags):
    """Those of the C, and of ONNX Runtime."""
    trainhost("export", run.folder, "--format=onnx", "--output=m.onnx", "--overwrite", *flags)
    in_c = CModel(export_c(trainhost, run, *flags)).outputs(x)
    return in_c, onnx_outputs(trainhost.folder / "m.onnx", x)


def check_graph(trainhost, graph, output, tolerance, keys=()):
    """Both exports against NumPy: closely in floats, and within a share when rounded."""
    run = train_graph(trainhost, graph, output, keys)
    x, expected = graph.input.numbers, output.numbers
    for found in both_outputs(trainhost, run, x, "--float"):
        assert_allclose(found, expected, rtol=1e-4, atol=1e-4)
    in_c, in_onnx = both_outputs(trainhost, run, x)
    assert np.abs(in_c - expected).mean() < tolerance * np.abs(expected).mean()
    assert np.isclose(in_c, in_onnx, rtol=1e-4, atol=1e-4).mean() > 0.9
    return run


@pytest.mark.sampled(8)
@pytest.mark.parametrize("case", CASES)
def test_every_layer_exports(trainhost, case):
    layers = [{"op": "linear", "out_features": 5}, *CASES[case][0], "flatten", "linear"]
    run = train_layers(trainhost, layers, SHAPE)
    check_exports(trainhost, run)
    check_exports(trainhost, run, "--float")


@pytest.mark.sampled(4)
@pytest.mark.parametrize("name", ["tcn", "lite", "gru", "mlperf_kws", "mlperf_ic", "mlperf_vww"])
def test_later_zoo_models_export(trainhost, name):
    run = train_case(trainhost, name, training(training_epochs=1))
    check_exports(trainhost, run)
    check_exports(trainhost, run, "--float")


@pytest.mark.sampled(10)
@pytest.mark.parametrize("seed", range(40))
def test_random_graphs_give_numpys_outputs(trainhost, seed):
    graph = RandomGraph(seed)
    output = graph.ends()
    run = train_graph(trainhost, graph, output, training(quantization=0))
    for found in both_outputs(trainhost, run, graph.input.numbers):
        assert_allclose(found, output.numbers, rtol=2e-4, atol=2e-4)


@pytest.mark.sampled(10)
@pytest.mark.parametrize("seed", range(40, 60))
def test_random_graphs_give_the_plugins_outputs_when_quantized(trainhost, seed):
    graph = RandomGraph(seed)
    output = graph.draw_linear(graph.ends())
    check_exports(trainhost, train_graph(trainhost, graph, output, training(output_int=True)))


class Parts(Graph):
    """With layers whose weights are drawn."""

    def __init__(self, x, **options):
        super().__init__(x, **options)
        self.draws = np.random.default_rng(1)

    def weights(self, name, *shape, **options):
        return self.variable(self.draws.normal(size=shape) / shape[-1] ** 0.5, name, **options)

    def dense(self, x, name, size):
        weight = self.weights(f"{name}.weight", size, x.shape[-1])
        return self.linear(x, weight, self.weights(f"{name}.bias", size), name)

    def computed_dense(self, x, name, matrix):
        """As a module does whose weight is no parameter of its own."""
        rows = self.reshape(x, [1, *x.shape])
        y = self.call("matmul", [rows, matrix], rows.numbers @ matrix.numbers, name)
        bias = self.shared(self.draws.normal(size=y.shape[1:]), name=f"{name}.bias")
        return self.apply("plus", bias, self.reshape(y, y.shape[1:]))


def normal(*shape):
    return np.random.default_rng(0).normal(size=(24, *shape))


def test_a_tied_weight_is_stored_once_and_a_norm_that_is_applied_twice_spoils_none(trainhost):
    graph = Parts(normal(7))
    weight, bias = graph.weights("tied.weight", 7, 7), graph.weights("tied.bias", 7)
    norm = [graph.variable(graph.draws.uniform(0.5, 2, 7), parameter=i < 2) for i in range(4)]
    scale, shift, mean, variance = (own.numbers for own in norm)

    def normalized(x):
        numbers = (x.numbers - mean) / np.sqrt(variance + 1e-5) * scale + shift
        return graph.call("batch_norm", [x, *norm], numbers, dim=1)

    x = normalized(graph.linear(graph.input, weight, bias))
    for _ in range(450):
        x = graph.apply("plus", graph.input, graph.apply("tanh", graph.linear(x, weight, bias)))
        x = graph.apply("multiply", x, graph.constant(np.array([0.25])))
    keys = training(quantization=0)
    run = train_graph(trainhost, graph, output := normalized(x), keys)
    for found in both_outputs(trainhost, run, graph.input.numbers):
        assert_allclose(found, output.numbers, atol=1e-4)
    # One has the norm folded into it.
    source = (run.folder / "c/model.c").read_text()
    assert len(re.findall(r"float weights_\d+\[49\]", source)) == 2
    assert len(re.findall(r"static void loop_", source)) == 1
    constants = onnx.load(run.folder / "model.onnx").graph.initializer
    assert [list(own.dims) for own in constants].count([7, 7]) == 1


def test_layers_that_share_a_weight_quantize_and_share_it_still(trainhost):
    graph = Parts(normal(7))
    weight, bias = graph.weights("tied.weight", 7, 7), graph.weights("tied.bias", 7)
    x = graph.input
    for _ in range(3):
        x = graph.apply("relu", graph.linear(x, weight, bias))
    run = check_graph(trainhost, graph, x, 0.05)
    assert len(re.findall(r"int_least8_t weights_", (run.folder / "c/model.c").read_text())) == 1
    constants = onnx.load(run.folder / "model.onnx").graph.initializer
    assert [list(own.dims) for own in constants].count([7, 7]) == 1


def test_computed_weights_quantize_and_what_is_masked_or_frozen_stays(trainhost):
    graph = Parts(normal(6))
    direction = graph.shared(graph.draws.normal(size=(6, 8)), name="normed.v")
    squares = graph.apply("multiply", direction, direction)
    lengths = graph.call("sum", [squares], squares.numbers.sum(1, keepdims=True), dims=1)
    normed = graph.apply("divide", direction, graph.apply("sqrt", lengths))
    x = graph.apply("relu", graph.computed_dense(graph.input, "normed", normed))
    mask = graph.shared(np.tri(8), name="masked.mask", parameter=False)
    masked = graph.apply("multiply", graph.shared(graph.draws.normal(size=(8, 8)) / 2), mask)
    x = graph.computed_dense(x, "masked", masked)
    x = graph.computed_dense(
        x, "kept", graph.shared(graph.draws.normal(size=(8, 5)), name="kept.w")
    )
    output = graph.dense(x, "head", 3)
    run = check_graph(trainhost, graph, output, 0.05)
    assert run.summary["quantization"]["float_layers"] == []
    assert list(run.summary["quantization"]["weight_bits"]) == ["normed", "masked", "kept", "head"]

    keys = training(quantization_learning_rate=0.05, quantization_epochs=4, freeze=["kept.w"])
    before = load_file(run.folder / "quantized.safetensors")
    after = load_file(train_graph(trainhost, graph, output, keys).folder / "quantized.safetensors")
    for name in ("masked.weight", "kept.weight"):
        assert_array_equal(after[name], before[name])
    assert np.abs(after["normed.weight"] - before["normed.weight"]).max() > 0.04


def test_an_embeddings_positions_are_not_rounded_and_its_table_is_bytes(trainhost):
    graph = Parts(np.random.default_rng(0).integers(0, 1000, (24, 5)), integer=True)
    table = graph.weights("words.weight", 1000, 4)
    rows = table.numbers[0][graph.input.numbers.astype(int)]
    sizes = {"num_embeddings": 1000, "embedding_dim": 4}
    words = graph.reshape(
        graph.call("embedding", [graph.input, table], rows, "words", **sizes), [20]
    )
    # This layer's rounding of the same input is its own.
    counts = graph.apply("tanh", graph.dense(graph.input, "counts", 1))
    counts = graph.apply("multiply", counts, graph.constant(np.array([0.001])))
    output = graph.apply("plus", graph.dense(words, "head", 3), counts)
    run = check_graph(trainhost, graph, output, 0.05)
    assert not any("words" in name for name in run.summary["quantization"]["float_layers"])
    assert re.search(r"th_byte weights_\d+\[4000\]", (run.folder / "c/model.c").read_text())


def test_a_masks_huge_numbers_set_no_range(trainhost):
    graph = Parts(normal(4, 6))
    x = graph.dense(graph.input, "first", 5)
    widths = [(0, 0), (0, 1), (0, 0)]
    padded = np.pad(x.numbers, widths, constant_values=-1e30)
    x = graph.call("constant_pad", [x], padded, dim=1, after=1, value=-1e30)
    x = graph.call("amax", [x], x.numbers.max(1, keepdims=True), dims=1)
    check_graph(trainhost, graph, graph.dense(graph.reshape(x, [5]), "head", 3), 0.05)


def test_names_from_a_model_file_stay_text(trainhost):
    graph = Parts(normal(4))
    x = graph.input
    for name in ["input", "output", "units/constant_0", '*/ #error "{0}" /*', "@0@ th_dot ??/"]:
        x = graph.linear(x, graph.weights(name, 4, 4), graph.weights(f"{name}.bias", 4), name)
    check_graph(trainhost, graph, x, 0.1)


def test_a_gate_and_its_mean_run_in_integers_and_a_composite_is_named_once(trainhost):
    pointwise = {"op": "conv1d", "out_channels": 4, "kernel_size": 1}
    gate = [{"op": "mean", "dims": [1]}, pointwise, "sigmoid"]
    layers = [{"op": "conv_transpose1d", "out_channels": 4, "kernel_size": 4, "stride": 2}]
    layers += ["batch_norm", "relu", {"op": "multiply", "branches": [[], gate]}]
    layers += [{"op": "minus", "branches": [[], [{"op": "amax", "dims": [0]}]]}]
    layers += [{"op": "slice", "dim": 1, "step": 2}, {"op": "flip"}, pointwise]
    layers += [{"op": "group_norm", "num_groups": 2}, "flatten", "linear"]
    run = train_layers(trainhost, layers, [2, 9])
    check_exports(trainhost, run)
    assert run.summary["quantization"]["float_layers"] == ["3.1.2 (sigmoid)", "8 (group_norm)"]
    assert "8 (group_norm)" in (run.folder / "report.html").read_text()


def test_a_linear_layer_on_gathered_patches_gives_the_same_levels_in_onnx_runtime(trainhost):
    layers = [{"op": "unfold", "size": 16, "step": 8}, {"op": "linear", "out_features": 16}]
    run = train_layers(
        trainhost, [*layers, "flatten", "linear"], [3, 48], training(output_int=False)
    )
    in_c, in_onnx = both_outputs(trainhost, run, normal(3, 48))
    assert_allclose(in_onnx, in_c, rtol=1e-5, atol=1e-6)
