"""Whole ONNX files from real exporters: their outputs, fine-tuning, int8 and C."""

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
import trainhost
from safetensors.torch import load_file
from torch import nn

from tests.end_to_end.exported import CModel, assert_passes, onnx_outputs
from tests.end_to_end.program import SMALL, Program
from tests.imports import parity
from tests.imports.onnx_cases import make_model
from tests.imports.test_architectures import KINDS, without_dropout
from tests.imports.test_onnx_ops import (
    assert_same_as_onnx_runtime,
    in_onnx_runtime,
    ops_of,
    samples,
    untrained,
)

pytestmark = pytest.mark.filterwarnings("ignore")


def export(module, inputs, free=True, **options):
    names = [f"x{i}" for i in range(len(inputs))]
    if options.setdefault("dynamo", False):
        pytest.importorskip("onnxscript")
        shapes = {"dynamic_shapes": [{0: "batch"}] * len(inputs)}
    else:
        shapes = {"dynamic_axes": {name: {0: "batch"} for name in names}}
    torch.onnx.export(
        module, tuple(inputs), "net.onnx", input_names=names, **options, **(shapes if free else {})
    )


EXPORTERS = {
    "free": {},
    "one": {"free": False},
    "opset 14": {"opset_version": 14, "free": False},
    "dynamo": {"dynamo": True},
    "dynamo, one": {"dynamo": True, "free": False},
}


@pytest.mark.sampled(6)
@pytest.mark.parametrize("exporter", EXPORTERS)
@pytest.mark.parametrize("name", KINDS)
def test_an_exported_network_gives_what_onnx_runtime_does(name, exporter):
    module = without_dropout(KINDS[name]).eval()
    batch = 1 if exporter.endswith("one") else 3
    try:
        export(module, parity.random_inputs(module, batch), **EXPORTERS[exporter])
    except torch.onnx.OnnxExporterError as error:
        pytest.skip(f"PyTorch cannot export it: {str(error)[:80]}")
    inputs = parity.random_inputs(module, 3)
    if (name, exporter) == ("Seq2Seq", "free"):
        # This exporter takes len(x) for a constant, so the file's batch is not free after all.
        with pytest.raises(trainhost.InputError, match="cannot be broadcast"):
            parity.train(parity.plain_config("net.onnx", "native", 3), inputs, torch.zeros(3, 4))
        return
    session = onnxruntime.InferenceSession("net.onnx", providers=["CPUExecutionProvider"])
    parts = zip(*(x.split(batch) for x in inputs), strict=True)
    feeds = [{f"x{i}": x.numpy() for i, x in enumerate(part)} for part in parts]
    expected = np.concatenate([session.run(None, feed)[0] for feed in feeds]).reshape(3, -1)
    run = parity.train(
        parity.plain_config("net.onnx", "native", 3, epochs=0), inputs, torch.tensor(expected)
    )
    parity.assert_close(parity.answers(run, inputs), expected, 1e-4)


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv1d(3, 6, 3), nn.BatchNorm1d(6), nn.SiLU(), nn.MaxPool1d(2))
        self.mix, self.norm = nn.Linear(6, 6), nn.LayerNorm(6)
        self.lstm = nn.LSTM(6, 5, batch_first=True, bidirectional=True)
        self.gru = nn.GRU(10, 4, batch_first=True)
        self.head = nn.Linear(4, 3)

    def forward(self, x):
        x = self.norm(self.mix(self.stem(x).transpose(1, 2)))
        return self.head(self.gru(self.lstm(x)[0])[0][:, -1])


def test_fine_tuning_takes_pytorchs_steps_under_pytorchs_names():
    module, inputs, y = Recurrent(), [torch.randn(16, 3, 12)], torch.randn(16, 3)
    # So the batch norm stays a layer of its own.
    export(module, inputs, training=torch.onnx.TrainingMode.TRAINING, do_constant_folding=False)
    run = parity.train(parity.plain_config("net.onnx", "native", 8, epochs=10), inputs, y)
    losses = list(parity.train_in_pytorch(module, inputs, y, 8, 10, 0.02))
    assert [each["train_loss"] for each in parity.records(run)] == pytest.approx(losses, rel=1e-4)
    weights = load_file(run.folder / "best.safetensors")
    for name, expected in module.named_parameters():
        parity.assert_close(weights[name], expected.detach().numpy(), 1e-3)
    layers = {"conv1d", "batch_norm", "silu", "max_pool1d", "linear", "layer_norm", "lstm", "gru"}
    assert set(ops_of(run)) - {"transpose", "reshape", "flatten"} == layers


# As tf2onnx writes a Keras model: channels last, with a Transpose on either side of each window.
KERAS = (
    "t = Transpose(Mul(x, 0.5), perm=[0, 3, 1, 2]); "
    "c = MaxPool(Relu(Conv(t, W(4, 2, 3, 3), W(4))), kernel_shape=[2, 2], strides=[2, 2]); "
    "f = Reshape(Transpose(c, perm=[0, 2, 3, 1]), [-1, 24]); "
    "Add(MatMul(f, W(24, 3)), W(3))"
)


def keras_classifier():
    model = make_model(13, (6, 8, 2), KERAS)
    # In place of the scaling that ends each case.
    logits = model.graph.node[-4].output[0]
    del model.graph.node[-3:]
    model.graph.node.append(
        onnx.helper.make_node("Softmax", [logits], [model.graph.output[0].name])
    )
    onnx.save(model, "net.onnx")
    return samples((6, 8, 2), 300)


def test_a_keras_classifier_is_quantized_and_exported_without_training():
    x = keras_classifier()
    expected = in_onnx_runtime("net.onnx", x)
    config = {"model": {"path": "net.onnx"}, "dataset": {"channels_last": True}}
    config["training"] = {"training_epochs": 0, "quantization": 2, "quantization_method": "PTQ"}
    run = trainhost.train(config, x, np.arange(300) % 3, output="run", backend="cpu", verbose=False)
    assert ops_of(run).count("permute") <= 3
    assert "softmax" not in ops_of(run)
    exact = trainhost.load("run", use_float=True).predict_proba(x)
    np.testing.assert_allclose(exact, expected, atol=1e-5)
    assert 0 < np.abs(run.predict_proba(x) - expected).mean() < 0.02
    assert_passes(run.export("c"))


def test_a_file_is_exported_as_it_is_without_data(tmp_path):
    x = keras_classifier()
    command = Program(tmp_path)
    assert "needs --output" in command("export", "net.onnx", "--format=c", code=2).err
    command("export", "net.onnx", "--format=c", "--output=firmware")
    assert_passes(tmp_path / "firmware")
    found = CModel(tmp_path / "firmware").outputs(x)
    np.testing.assert_allclose(found, in_onnx_runtime("net.onnx", x), atol=1e-5)

    module = KINDS["Tabular"]().eval()
    inputs = parity.random_inputs(module, 5)
    trainhost.save_model(module, inputs, "net.safetensors")
    command("export", "net.safetensors", "--format=onnx", "--output=own.onnx")
    found = onnx_outputs("own.onnx", np.hstack([each.flatten(1) for each in inputs]))
    parity.assert_close(found, parity.predicted(module, inputs), 1e-4)


@pytest.mark.sampled(2)
@pytest.mark.parametrize("name", ["CLS_4k_NPU", "gru", "patchtst", "lite"])
def test_a_runs_own_onnx_file_is_imported(tmp_path, name):
    keys = {
        "training.model_name": name,
        "training.training_epochs": 1,
        "dataset.normalize": "zscore",
    }
    run = Program(tmp_path).train(SMALL | keys)
    assert_same_as_onnx_runtime(samples((2, 32)), run.folder / "model.onnx")


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_a_pipeline_of_scikit_learn(classes):
    skl2onnx = pytest.importorskip("skl2onnx")
    from sklearn import neural_network, pipeline, preprocessing

    x = 5 + samples((4,), 60)
    y = np.arange(60) % classes if classes else x[:, 0]
    kind = neural_network.MLPClassifier if classes else neural_network.MLPRegressor
    fitted = pipeline.make_pipeline(
        preprocessing.StandardScaler(), kind(hidden_layer_sizes=(8,), max_iter=20)
    ).fit(x, y)
    onnx.save(skl2onnx.to_onnx(fitted, x[:1]), "net.onnx")
    if not classes:
        np.testing.assert_allclose(untrained(x, y).predict(x).ravel(), fitted.predict(x), atol=1e-5)
        return
    config = {"model": {"path": "net.onnx"}, "training": {"training_epochs": 0}}
    run = trainhost.train(config, x, y, output="run", backend="cpu", verbose=False)
    assert not {"softmax", "sigmoid"} & set(ops_of(run))
    np.testing.assert_allclose(run.predict_proba(x), fitted.predict_proba(x), atol=1e-5)
