"""model.tflite in LiteRT and in TensorFlow Lite Micro."""

import csv
import json

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from numpy.testing import assert_allclose, assert_array_equal

from tests.end_to_end.exported import export_c, golden
from tests.end_to_end.program import ROOT, SMALL, training
from tests.end_to_end.test_export import FAMILIES, INT8, OWN, train_case
from tests.end_to_end.test_report import LABELS, train_on_hostile_names
from tests.end_to_end.tflite_model import TfliteModel, export_tflite
from tests.imports.composite_cases import CASES, SHAPE
from tests.imports.drawn_graphs import RandomGraph
from tests.imports.test_exports import Parts, normal, train_graph, train_layers
from tests.oracle.layer_cases import conv, write_zoo_data

ZOO = sorted((ROOT / "configs/models").glob("*.yaml"))


def check_file(trainhost, run, *flags):
    """The golden outputs are the plugin's own."""
    folder = export_c(trainhost, run, *flags)
    x = golden(folder, "inputs").reshape(-1, *np.load(trainhost.folder / "d.npz")["x"].shape[1:])
    expected = golden(folder, "outputs").reshape(len(x), -1)
    assert np.ptp(expected) > 0
    model = export_tflite(trainhost, run, *flags)
    tolerance = 1e-4
    if not flags:
        assert_allclose(model.simulated(x), expected, rtol=0, atol=model.step)
        # The runtimes round halves otherwise, and a deep model that has hardly trained makes much
        # of that. Another rule for halves shows how much.
        drift = np.abs(model.simulated(x, nudge=1 / 64) - expected).max()
        tolerance = 3 * (model.step + drift)
    for found in model.in_both(x):
        assert_allclose(found, expected, rtol=0, atol=tolerance)
    return model


def check_files(trainhost, run):
    """Returns the quantized one."""
    check_file(trainhost, run, "--float")
    return check_file(trainhost, run)


@pytest.mark.sampled(3)
@pytest.mark.parametrize("name", [*FAMILIES, *OWN])
def test_both_runtimes_give_trainhosts_outputs(trainhost, name):
    check_files(trainhost, train_case(trainhost, name))


@pytest.mark.long
@pytest.mark.parametrize("file", [f for f in ZOO if f.stem not in FAMILIES], ids=lambda f: f.stem)
def test_every_zoo_model_exports(trainhost, file):
    keys = write_zoo_data(file, trainhost.folder / "d.npz", 16) | INT8
    model = check_files(
        trainhost, trainhost.train(keys | training(training_epochs=1, batch_size=4))
    )
    if any(part in file.stem for part in ("NPU", "mlperf", "inception", "resnet", "tcn")):
        assert model.is_all_integers
        assert "TRANSPOSE" not in model.operators


@pytest.mark.sampled(8)
@pytest.mark.parametrize("case", CASES)
def test_every_layer_exports(trainhost, case):
    layers = [{"op": "linear", "out_features": 5}, *CASES[case][0], "flatten", "linear"]
    check_files(trainhost, train_layers(trainhost, layers, SHAPE))


@pytest.mark.sampled(8)
@pytest.mark.parametrize("seed", range(40))
def test_random_graphs_give_numpys_outputs(trainhost, seed):
    graph = RandomGraph(seed)
    output = graph.ends()
    run = train_graph(trainhost, graph, output, training(quantization=0))
    for found in export_tflite(trainhost, run).in_both(graph.input.numbers):
        assert_allclose(found, output.numbers, rtol=2e-4, atol=2e-4)


@pytest.mark.sampled(10)
@pytest.mark.parametrize("seed", range(40, 60))
def test_random_graphs_give_the_plugins_outputs_when_quantized(trainhost, seed):
    graph = RandomGraph(seed)
    output = graph.draw_linear(graph.ends())
    check_file(trainhost, train_graph(trainhost, graph, output, training(output_int=True)))


def test_a_convolutional_model_is_what_an_int8_accelerator_takes(trainhost):
    layers = ["batch_norm", conv("conv1d", 4, 3, padding=1), "batch_norm", "relu"]
    layers += [conv("conv1d", 8, 3, groups=4), "relu6", {"op": "max_pool1d", "kernel_size": 2}]
    run = train_layers(trainhost, [*layers, "flatten", "linear"], [3, 16])
    model = check_files(trainhost, run)
    assert model.operators == ["CONV_2D", "DEPTHWISE_CONV_2D", "MAX_POOL_2D", "FULLY_CONNECTED"]
    assert model.is_all_integers
    assert (list(model.input.shape), list(model.output.shape)) == ([1, 1, 16, 3], [1, 2])
    first, second = model.graph.operators[:2]
    for each, dim, activation in ((first, 0, "RELU"), (second, 3, "RELU6")):
        fused = each.builtinOptions.fusedActivationFunction
        assert fused == getattr(schema.ActivationFunctionType, activation)
        x, weight, bias, y = (model.graph.tensors[i] for i in [*each.inputs, *each.outputs])
        assert (weight.type, bias.type) == (schema.TensorType.INT8, schema.TensorType.INT32)
        assert weight.quantization.quantizedDimension == dim
        assert_array_equal(weight.quantization.zeroPoint, np.zeros(y.shape[3]))
        assert_array_equal(
            bias.quantization.scale, weight.quantization.scale * x.quantization.scale
        )
        assert list(y.quantization.zeroPoint) == [-128]
        content = model.model.buffers[weight.buffer].data
        assert content.view("int8").min() >= -127
        assert model.content.index(content.tobytes()) % 16 == 0


def test_a_classifier_labels_as_predict_does(trainhost):
    draws = np.random.default_rng(0)
    y = draws.integers(0, 4, 600)
    waves = np.sin(np.arange(32) * (0.3 + 0.2 * y[:, None, None]))
    x = (waves + draws.normal(size=(600, 2, 32))) * [[30], [0.1]] + [[500], [-2]]
    np.savez(trainhost.folder / "d.npz", x=x, y=y)
    keys = {"dataset.input_data_path": "d.npz", "dataset.normalize": "zscore"}
    run = trainhost.train(keys | INT8 | training(model_name="CLS_1k_NPU", learning_rate=0.01))
    rows = csv.DictReader(trainhost("predict", run.folder, "d.npz").out.splitlines())
    labels = np.array([int(row["label"]) for row in rows])
    assert (labels == y).mean() > 0.5
    model = export_tflite(trainhost, run)
    scaling = json.loads(model.metadata["trainhost.preprocessing"])["input_scaling"]
    offset, scale = (np.array(scaling[name])[:, None] for name in ("offset", "scale"))
    for found in model.in_both((x - offset) / scale):
        assert (found.argmax(1) == labels).mean() > 0.97


@pytest.mark.parametrize(("weights", "activations"), [(4, 8), (8, 5)])
def test_narrow_levels_stay_narrow(trainhost, weights, activations):
    keys = training(
        quantization_weight_bitwidth=weights, quantization_activation_bitwidth=activations
    )
    model = check_file(trainhost, train_case(trainhost, "CLS_1k_NPU", keys))
    assert model.is_all_integers
    for found in model.in_both(100 * normal(2, 256)):
        assert np.abs(found / model.step).max() <= 2 ** (activations - 1)


def test_a_batch_norm_after_a_concat_or_a_relu_leaves_the_products_in_int8(trainhost):
    graph = Parts(normal(6))

    def normalized(x):
        size = x.shape[0]
        factor = graph.draws.uniform(0.5, 2, size) * np.resize([1, -1, 1, 0], size)
        numbers = [factor, graph.draws.normal(size=size), np.zeros(size), np.ones(size)]
        norm = [graph.variable(own, parameter=i < 2) for i, own in enumerate(numbers)]
        return graph.call("batch_norm", [x, *norm], x.numbers * factor + numbers[1], dim=1)

    x = graph.concat([graph.dense(graph.input, "a", 5), graph.dense(graph.input, "b", 3)], 1)
    x = graph.concat([graph.dense(graph.input, "first", 2), x], 1)
    x = graph.dense(graph.apply("relu", normalized(x)), "c", 8)
    output = graph.dense(normalized(graph.apply("relu", x)), "head", 3)
    model = check_files(trainhost, train_graph(trainhost, graph, output, training(output_int=True)))
    assert model.is_all_integers
    assert {"MAXIMUM", "MINIMUM"} < set(model.operators)


def test_a_causal_convolution_of_one_channel_needs_no_reshape(trainhost):
    layers = [conv("conv1d", 4, 3, padding="causal"), "relu", "global_avg_pool", "linear"]
    model = check_files(trainhost, train_layers(trainhost, layers, [1, 16]))
    assert model.operators == ["PAD", "CONV_2D", "MEAN", "FULLY_CONNECTED"]


def test_a_model_file_exports_without_data(trainhost):
    graph = Parts(normal(5))
    output = graph.apply("erf", graph.dense(graph.input, "first", 40))
    graph.save(trainhost.folder / "net.safetensors", output)
    trainhost("export", "net.safetensors", "--format=tflite", "--output=m.tflite")
    for found in TfliteModel(trainhost.folder / "m.tflite").in_both(graph.input.numbers):
        assert_allclose(found, output.numbers, rtol=0, atol=2e-6)


def test_an_embeddings_table_is_int8_and_its_positions_are_clamped(trainhost):
    graph = Parts(np.random.default_rng(0).integers(0, 1000, (24, 5)), integer=True)
    table = graph.weights("words.weight", 1000, 4)
    rows = table.numbers[0][graph.input.numbers.astype(int)]
    words = graph.call(
        "embedding", [graph.input, table], rows, num_embeddings=1000, embedding_dim=4
    )
    output = graph.dense(graph.reshape(words, [20]), "head", 3)
    model = check_files(trainhost, train_graph(trainhost, graph, output, training(output_int=True)))
    gather = model.graph.operators[model.operators.index("GATHER")]
    assert model.graph.tensors[gather.inputs[0]].type == schema.TensorType.INT8
    for found in model.in_both([[-3, np.nan, 1e9, 7, 999], [0, 0, 999, 7, 999]]):
        assert_array_equal(found[0], found[1])


def test_a_value_may_have_many_dimensions(trainhost):
    graph = Parts(normal(4))
    x = graph.reshape(graph.dense(graph.input, "first", 120), [2, 3, 2, 2, 5])
    order = [0, 4, 2, 5, 1, 3]
    x = graph.call("permute", [x], x.numbers.transpose(order), order=order)
    x = graph.concat([x, graph.apply("sin", x)], 2)
    most = graph.call("amax", [x], x.numbers.max((1, 2), keepdims=True), dims=[1, 2])
    x = graph.apply("minus", x, most)
    x = graph.apply(
        "matmul", graph.reshape(x, [2, 1, 10, 4, 3]), graph.reshape(x, [1, 2, 10, 3, 4])
    )
    output = graph.reshape(x, [640])
    run = train_graph(trainhost, graph, output, training(quantization=0))
    for found in export_tflite(trainhost, run).in_both(graph.input.numbers):
        assert_allclose(found, output.numbers, atol=1e-4)


def test_a_broadcast_in_five_ways_is_refused(trainhost):
    graph = Parts(normal(4))
    x = graph.dense(graph.input, "first", 8)
    parts = [graph.reshape(x, shape) for shape in ([2, 2, 2, 1, 1], [1, 2, 1, 2, 2])]
    parts.append(graph.reshape(graph.dense(x, "second", 4), [2, 1, 1, 2, 1]))
    chosen = graph.call("where", parts, np.where(*(part.numbers for part in parts)), "odd")
    run = train_graph(trainhost, graph, graph.reshape(chosen, [32]), training(quantization=0))
    error = trainhost("export", run.folder, "--format=tflite", code=2).err
    assert "layer odd (where) broadcasts in more than" in error
    assert "export to C or ONNX" in error
    assert not (run.folder / "model.tflite").exists()


def test_an_output_that_is_not_rounded_stays_in_floats_and_the_export_says_so(trainhost):
    layers = [{"op": "linear", "out_features": 8}, "relu", "linear"]
    run = train_layers(trainhost, layers, [6], training(output_int=False))
    done = trainhost("export", run.folder, "--format=tflite")
    assert "operators: DEQUANTIZE, FULLY_CONNECTED" in done.out
    assert "leaves to the CPU: 2; for an int8 output, train with training.output_int" in done.err
    model = TfliteModel(run.folder / "model.tflite")
    assert (model.input.type, model.output.type) == (
        schema.TensorType.INT8,
        schema.TensorType.FLOAT32,
    )
    folder = export_c(trainhost, run)
    for found in model.in_both(golden(folder, "inputs").reshape(-1, 6)):
        assert_allclose(found.ravel(), golden(folder, "outputs"), atol=0.03)


def test_the_file_has_its_labels_and_preprocessing(trainhost):
    run = train_on_hostile_names(trainhost, {"dataset.normalize": "zscore"})
    metadata = export_tflite(trainhost, run).metadata
    assert json.loads(metadata["trainhost.labels"]) == sorted(LABELS)
    assert len(json.loads(metadata["trainhost.preprocessing"])["input_scaling"]["scale"]) == 6
    assert metadata["trainhost.epoch"] == str(run.summary["best_epoch"])


def test_the_files_are_the_runs_own_and_replace_nothing_unasked(trainhost):
    run = trainhost.train(SMALL | INT8)
    trainhost("export", run.folder, "--format=tflite")
    trainhost("export", run.folder, "--format=tflite", "--float")
    assert TfliteModel(run.folder / "model.tflite").is_all_integers
    assert not TfliteModel(run.folder / "model_float.tflite").is_all_integers
    words = ["export", run.folder, "--format=tflite", "--output=."]
    trainhost(*words)
    file = trainhost.folder / "model.tflite"
    assert file.read_bytes() == (run.folder / "model.tflite").read_bytes()
    assert "exists already" in trainhost(*words, code=2).err
    trainhost(run.folder / "config.yaml", "--output", run.folder, "--overwrite")
    assert not list(run.folder.glob("*.tflite"))
