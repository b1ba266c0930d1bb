"""Each op of an ONNX file against ONNX Runtime, and the files that must be refused."""

import json
import random
import re

import numpy as np
import onnx
import onnxruntime
import pytest
import trainhost
from safetensors import safe_open

from tests.imports.onnx_cases import CASES, SERIES, SPELLED_OUT, make_model

pytestmark = pytest.mark.filterwarnings("ignore:.*(no better than|validation)")


def samples(shape, count=6):
    return np.random.default_rng(1).normal(size=(count, *shape)).astype("float32")


def in_onnx_runtime(file, x):
    session = onnxruntime.InferenceSession(file, providers=["CPUExecutionProvider"])
    port = session.get_inputs()[0]
    size = port.shape[0] if isinstance(port.shape[0], int) else len(x)
    parts = [session.run(None, {port.name: part})[0] for part in np.split(x, len(x) // size)]
    return np.concatenate(parts).reshape(len(x), -1)


def untrained(x, y, file="net.onnx", **training):
    config = {
        "common": {"task_type": "regression"},
        "dataset": {"split_factor": [1, 0, 0], "channels_last": False},
        "model": {"path": file, "layout": "channels_first"},
        "training": {"training_epochs": 0} | training,
    }
    return trainhost.train(config, x, y, output="run", overwrite=True, backend="cpu", verbose=False)


def assert_same_as_onnx_runtime(x, file="net.onnx"):
    expected = in_onnx_runtime(file, x)
    run = untrained(x, expected, file)
    found = run.predict(x).reshape(expected.shape)
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=2e-5 * np.abs(expected).max())
    return run


def stored_graph(run):
    with safe_open(run.folder / "best.safetensors", "np") as file:
        return json.loads(file.metadata()["trainhost.graph"])


def ops_of(run):
    return [node["op"] for node in stored_graph(run)["nodes"]]


@pytest.mark.parametrize("case", CASES)
def test_an_op_gives_what_onnx_runtime_does(case):
    onnx.save(make_model(*CASES[case]), "net.onnx")
    assert_same_as_onnx_runtime(samples(CASES[case][1]))


@pytest.mark.sampled(5)
@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("batch", [1, 3])
def test_a_file_may_have_a_fixed_batch(case, batch):
    onnx.save(make_model(*CASES[case], batch), "net.onnx")
    assert_same_as_onnx_runtime(samples(CASES[case][1]))


@pytest.mark.parametrize("layer", SPELLED_OUT)
def test_a_layer_that_is_spelled_out_becomes_one(layer):
    onnx.save(make_model(13, SERIES, SPELLED_OUT[layer]), "net.onnx")
    ops = ops_of(assert_same_as_onnx_runtime(samples(SERIES)))
    assert [op for op in ops if op not in ("reshape", "flatten")] == [layer, "linear"]


def test_a_gate_is_not_expanded_before_its_product():
    onnx.save(make_model(13, SERIES, "Mul(x, Expand(GlobalAveragePool(x), Shape(x)))"), "net.onnx")
    assert "plus" not in ops_of(assert_same_as_onnx_runtime(samples(SERIES)))


def test_of_several_outputs_the_logits_are_taken():
    model = make_model(13, SERIES, "Relu(x)")
    model.graph.node.append(onnx.helper.make_node("Neg", [model.graph.output[0].name], ["logits"]))
    model.graph.output.append(onnx.helper.make_tensor_value_info("logits", 1, None))
    onnx.save(model, "net.onnx")
    x = samples(SERIES)
    first = in_onnx_runtime("net.onnx", x)
    np.testing.assert_allclose(untrained(x, first).predict(x), -first, rtol=1e-5)


def test_a_free_length_is_the_datas():
    onnx.save(make_model(13, (4, "time"), "Conv(x, W(2, 4, 3))"), "net.onnx")
    assert_same_as_onnx_runtime(samples((4, 9)))


@pytest.mark.parametrize(
    ("text", "learned"),
    [
        ("Mul(Add(x, W(6)), W(6))", 0),
        ("Div(Sub(MatMul(x, W(6, 6)), W(4, 6)), P(6))", 36),
        ("Mul(Add(Relu(MatMul(x, W(6, 6))), W(4, 6)), W(6))", 36 + 24 + 6),
        ("Mul(Add(Relu(MatMul(x, W(6, 6))), [1.0, 2, 3, 4, 5, 6]), W(1))", 36),
        ("w = W(6, 6); MatMul(Relu(MatMul(MatMul(x, w), w)), Transpose(w))", 36),
    ],
)
def test_weights_learn_and_scalings_of_the_data_do_not(text, learned):
    onnx.save(make_model(13, SERIES, text), "net.onnx")
    assert assert_same_as_onnx_runtime(samples(SERIES)).summary["parameters"] == learned + 1


def refusal(model):
    if model is not None:
        onnx.save(model, "net.onnx")
    with pytest.raises(trainhost.InputError) as error:
        untrained(samples(SERIES), np.zeros((6, 24)))
    assert "net.onnx" in str(error.value)
    return str(error.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Hardmax(x)", r"op .Hardmax. of node .n0. .*lacks it"),
        ("Relu(x, slope=2.0)", "attribute .slope. is not supported"),
        ("DequantizeLinear(x, 1.0)", "quantized already"),
        ("Sub(x, ReduceMean(x, [0]))", "mixes the samples"),
        ("Softmax(x, axis=0)", "mixes the samples"),
        ("Slice(x, [-1], [-99], [0], [-1])", "mixes the samples"),
        ("Reshape(Transpose(x, perm=[1, 0, 2]), [-1, 4])", "mixes the samples"),
        ("f = Flatten(x); MatMul(f, Transpose(f))", "mixes the samples"),
        ("Div(x, Cast(Shape(x, end=1), to=1))", "size of the batch"),
        (
            "Add(x, Cast(Reshape(Range(0, Squeeze(Shape(x, end=1)), 1), [-1, 1, 1]), to=1))",
            "treats the samples of a batch differently",
        ),
        ("Add(x, ConstantOfShape([2**20, 2**20, 1, 1, 1]))", "too large"),
        ("Expand(x, [2**20, 2**20, 1, 1, 1])", "more than"),
        ("Mul(x, W(5))", r"cannot be broadcast"),
        (
            "GRU(Transpose(x, perm=[2, 0, 1]), W(1, 9, 4), W(1, 9, 3), hidden_size=3)",
            "linear_before_reset",
        ),
    ],
)
def test_what_cannot_be_imported_is_named(text, message):
    assert re.search(message, refusal(make_model(18, SERIES, text)))


def test_a_refusal_has_the_users_line():
    model = make_model(18, SERIES, "Hardmax(x)")
    trace = 'File "/home/me/net.py", line 12, in forward\n  y = f(x)\n'
    trace += 'File "/lib/site-packages/torch/x.py", line 3'
    model.graph.node[0].metadata_props.add(key="pkg.torch.onnx.stack_trace", value=trace)
    assert refusal(model).endswith('at File "/home/me/net.py", line 12, in forward')


def test_weights_may_be_beside_the_file_and_nowhere_else(tmp_path):
    options = {"save_as_external_data": True, "location": "net.data", "size_threshold": 0}
    onnx.save(make_model(13, SERIES, "MatMul(x, W(6, 6))"), "net.onnx", **options)
    assert_same_as_onnx_runtime(samples(SERIES))

    (tmp_path / "inner").mkdir()
    (tmp_path / "inner/net.data").write_bytes((tmp_path / "net.data").read_bytes())
    (tmp_path / "link.data").symlink_to("net.data")
    (tmp_path / "short.data").write_bytes(b"1234")
    model = onnx.load("net.onnx", load_external_data=False)
    for location in (
        "inner/net.data",
        f"../{tmp_path.name}/net.data",
        str(tmp_path / "net.data"),
        "link.data",
        "short.data",
    ):
        model.graph.initializer[0].external_data[0].value = location
        (tmp_path / "net.onnx").write_bytes(model.SerializeToString())
        assert ("beyond the end" if "short" in location else "own folder") in refusal(None)


def test_a_file_past_a_limit_is_refused(tmp_path):
    model = make_model(13, SERIES, "MatMul(x, W(6, 6))")
    model.graph.initializer[0].dims[:] = [2**20, 2**20]
    assert "more than 536870912 numbers" in refusal(model)
    # Each pair of bytes is an empty opset.
    (tmp_path / "net.onnx").write_bytes(b"\x42\x00" * 4_000_001)
    assert "more than 4000000 fields" in refusal(None)
    with (tmp_path / "net.onnx").open("wb") as file:
        file.truncate(2**31 + 1)
    assert "2 GiB" in refusal(None)


def mutate(model, chance):
    """Changes one thing that the parser accepts, so that the translation meets it."""
    node = chance.choice(model.graph.node)
    numbers = [0, 1, -1, 2, 3, -7, 1000, 2**31, 2**62, -(2**63)]
    kind = chance.randrange(5)
    if kind == 0 and node.input:
        names = [name for each in model.graph.node for name in (*each.input, *each.output)]
        node.input[chance.randrange(len(node.input))] = chance.choice([*names, ""])
    elif kind == 1:
        node.op_type = chance.choice(OPS)
    elif kind == 2 and node.input:
        del node.input[-1]
    elif node.attribute:
        attribute = chance.choice(node.attribute)
        attribute.i = chance.choice(numbers)
        if attribute.ints:
            attribute.ints[chance.randrange(len(attribute.ints))] = chance.choice(numbers)
        if node.op_type == "Constant":
            values = [chance.choice(numbers) for _ in range(chance.randrange(4))]
            attribute.t.CopyFrom(onnx.numpy_helper.from_array(np.array(values, "int64")))


OPS = sorted({op for case in CASES.values() for op in re.findall(r"([A-Z]\w+)\(", case[2])})


@pytest.mark.sampled(10)
@pytest.mark.parametrize("seed", range(10))
def test_a_damaged_file_is_refused_or_runs(tmp_path, seed):
    chance, refused = random.Random(seed), 0
    for _ in range(400):
        case = chance.choice(list(CASES.values()))
        model = make_model(*case, chance.choice([1, "batch"]))
        for _ in range(chance.randrange(1, 4)):
            mutate(model, chance)
        content = bytearray(model.SerializeToString())
        if chance.random() < 0.2:
            content[chance.randrange(len(content))] = chance.randrange(256)
        (tmp_path / "net.onnx").write_bytes(content)
        # No output suits these targets, so one that is imported is refused once it is fitted.
        with pytest.raises(trainhost.InputError) as error:
            untrained(samples(case[1]), np.zeros((6, 1009)))
        refused += "net.onnx" in str(error.value)
    assert 100 < refused < 390
