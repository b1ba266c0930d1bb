"""What save_model keeps, chooses and refuses."""

import collections
import json
import random

import numpy as np
import pytest
import torch
import trainhost
from safetensors import safe_open
from safetensors.numpy import load_file
from torch import nn
from torch.nn import functional as F
from torch.nn.utils import rnn

from tests.imports import parity
from tests.imports.architectures import TCN, PatchTST, SqueezeExciteGRU
from tests.imports.op_cases import Line
from tests.oracle.dropout import CounterDropout
from tests.oracle.torch_model import build, zoo_layers

X = torch.zeros(1, 4, 6)


def metadata(path, key):
    with safe_open(path, "np") as file:
        return json.loads(file.metadata()[f"trainhost.{key}"])


def saved(module, example=X, **more):
    return metadata(trainhost.save_model(module, example, "net.safetensors", **more), "model")


class Reversed(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x.clone()

    @staticmethod
    def backward(ctx, gradient):
        return -gradient


def counted(x, norm):
    norm.running_mean += 1
    return x


def remembering(x, memory):
    memory.last = x + getattr(memory, "last", 0)
    return memory.last


REFUSED = {
    "aten.add depends on the module's last call": Line(remembering, nn.Identity()),
    "give a batch norm a momentum": Line(lambda x, n: n(x), nn.BatchNorm1d(4, momentum=None)),
    "aten.lgamma is an op that trainhost lacks": Line(lambda x: x.lgamma()),
    "aten.sqrt is an op that trainhost lacks": Line(lambda x: torch.fft.rfft(x).sqrt().real),
    "aten.fft_rfft transforms 4096 points": Line(lambda x: torch.fft.rfft(x, 4096).abs()),
    "aten.fft_fftn mixes the samples": Line(lambda x: torch.fft.fftn(x).real),
    "reads a packed sequence's data": Line(lambda x: rnn.pack_padded_sequence(x, x[0, 0]).data),
    "aten.mean mixes the samples": Line(lambda x: x - x.mean(0)),
    "aten.max mixes the samples": Line(lambda x: x / x.max()),
    "aten.softmax mixes the samples": Line(lambda x: x.softmax(0)),
    "aten.flip mixes the samples": Line(lambda x: x.flip(0)),
    "aten.roll mixes the samples": Line(lambda x: x.roll(1, 0)),
    "aten.select mixes the samples": Line(lambda x: x - x[0]),
    "aten.slice mixes the samples": Line(lambda x: torch.cat([x[1:], x[:1]])),
    "aten.matmul mixes the samples": Line(lambda x: x[:, 0] @ x[:, 0].t() @ x[:, 0]),
    "aten.reshape mixes the samples": Line(lambda x: x.transpose(0, 1).reshape(len(x), -1)),
    "aten.add mixes": Line(
        lambda x: (x.flatten(0, 1) + x.transpose(0, 1).flatten(0, 1)).view_as(x)
    ),
    "aten.copy_ mixes the samples": Line(lambda x: ((y := x * 1)[:1].copy_(X), y)[1]),
    "a recurrent layer mixes the samples": Line(lambda x, gru: gru(x)[0], nn.GRU(6, 2)),
    "mixes the samples of a batch": Line(lambda x, a: a(x, x, x)[0], nn.MultiheadAttention(6, 2)),
    "aten.arange gives each sample its place": Line(lambda x: x[:, 0, 0] + torch.arange(len(x))),
    "aten.div depends on the number of samples": Line(lambda x: x / len(x)),
    "aten.tanh differs between training and eval": Line(
        lambda x, m: x if m.training else x.tanh(), nn.Tanh()
    ),
    "aten.mul differs between training and eval": Line(
        lambda x, m: x * 2 if m.training else x, nn.Tanh()
    ),
    "aten.randn_like draws random numbers": Line(lambda x: x + torch.randn_like(x)),
    "aten.rand_like draws random numbers": Line(lambda x: x * torch.rand_like(x)),
    "decides in Python by a tensor's numbers": Line(lambda x: x if x.sum() > 0 else -x),
    "shape that depends on the data": Line(lambda x: x * x[x > 0].sum()),
    "changes layers.0.running_mean": Line(counted, nn.BatchNorm1d(4)),
    "reads layers.0.running_var": Line(
        lambda x, n: n(x) * n.running_var[:, None], nn.BatchNorm1d(4)
    ),
    "set track_running_stats=True": Line(
        lambda x, n: n(x), nn.BatchNorm1d(4, track_running_stats=False)
    ),
    "calls Reversed, an autograd.Function": Line(lambda x: Reversed.apply(x)),
    "has a proj_size": Line(lambda x, r: r(x)[0], nn.LSTM(6, 3, proj_size=2, batch_first=True)),
}


@pytest.mark.parametrize("words", REFUSED)
def test_a_refusal_has_the_op_and_the_line_and_replaces_nothing(tmp_path, words):
    module = REFUSED[words]
    (tmp_path / "net.safetensors").write_text("earlier")
    with pytest.raises(trainhost.InputError) as caught:
        saved(module)
    assert words in str(caught.value)
    first = module.code.__code__.co_firstlineno
    assert any(f"{__file__}:{line}: " in str(caught.value) for line in (first, first + 1))
    assert (tmp_path / "net.safetensors").read_text() == "earlier"


@pytest.mark.parametrize(
    ("module", "example", "words"),
    [
        (
            Line(lambda x: x.view(-1, 6)),
            X,
            r"gives \[4 \* batch, 6\], but must give a row for each",
        ),
        (Line(lambda x: x * (random.random() < 0.9)), X, "draws from Python's or NumPy's"),
        (Line(lambda x: x * np.random.rand()), X, "draws from Python's or NumPy's generator"),
        (Line(lambda x: torch.fft.fft(x)), X, "takes or gives complex numbers"),
        (Line(lambda x: "text"), X, "returns a str"),
        (nn.Sequential(nn.Linear(5, 2)), X, "fails in torch.export.*\n  in the layer 0"),
        (nn.Linear(6, 2), (X, torch.zeros(2, 1)), "first dimension counts the same samples"),
        (nn.LazyLinear(2), X, "weight has no numbers yet"),
        (nn.Linear, X, "give the torch.nn.Module itself"),
        (Line(lambda x, w: x * w, torch.tensor(torch.nan)), X, "must hold finite real numbers"),
        (
            Line(lambda x: x.view(-1, *[1] * 7, 24) * 2),
            X,
            r"8 dimensions.*\n  at test_save_model.py:",
        ),
    ],
)
def test_what_is_no_model_is_refused(tmp_path, module, example, words):
    with pytest.raises(trainhost.InputError, match=words):
        saved(module, example)
    assert list(tmp_path.iterdir()) == []


def test_what_the_output_does_not_need_is_not_refused():
    graph = saved(Line(lambda x: (x.mean(), x.lgamma(), x.tanh())[2]))
    assert [call["op"] for call in graph["calls"]] == ["tanh"]


@pytest.mark.parametrize("training", [True, False])
def test_the_module_and_the_generators_are_left_as_they_were(training):
    module = PatchTST(depth=1).train(training)
    module.layers[0].norms[1].train(not training)
    module.register_forward_hook(lambda layer, _, output: layer.seen.append(output))
    module.seen = []
    modes = [layer.training for layer in module.modules()]
    tensors = {name: (x, x.clone()) for name, x in module.state_dict(keep_vars=True).items()}
    generator = torch.get_rng_state()
    graph = saved(module, np.zeros((2, 3, 96)))
    assert [layer.training for layer in module.modules()] == modes
    assert (module.seen, hasattr(module.revin, "mean")) == ([], False)
    assert torch.equal(torch.get_rng_state(), generator)
    for name, x in module.state_dict(keep_vars=True).items():
        assert x is tensors[name][0]
        assert torch.equal(x, tensors[name][1])
    assert "dropout" in [call["op"] for call in graph["calls"]]
    fixed = [each["name"] for each in graph["variables"] if each["frozen"]]
    assert fixed == [f"layers.0.norms.1.running_{x}" for x in ("mean", "var") if training]
    stored = load_file("net.safetensors")
    assert stored.keys() == {name for name, (x, _) in tensors.items() if x.is_floating_point()}
    assert all(np.array_equal(stored[name], tensors[name][1].detach()) for name in stored)


def test_a_size_that_the_captured_batch_has_too_is_not_taken_for_it():
    for size in (401, 409):
        module = Line(lambda x, size=size: F.pad(x, (0, size - 6)).softmax(-1)[..., :3])
        assert [call["shape"][-1] for call in saved(module)["calls"]] == [size, size, 3]


def test_a_draw_that_decides_nothing_is_accepted():
    assert saved(Line(lambda x: x.exp() if random.random() < 1 else x))["calls"][0]["op"] == "exp"


def test_inputs_have_their_arguments_names():
    class Two(nn.Module):
        def forward(self, series, ids, gain=1):
            return series * ids[:, :, None] * gain

    ids = torch.zeros(1, 4, dtype=torch.int32)
    series = {"name": "series", "shape": [4, 6], "integer": False}
    numbers = {"name": "ids", "shape": [4], "integer": True}
    assert saved(Two(), (X, ids, 3))["inputs"] == [series, numbers]
    assert saved(Two(), {"ids": ids, "series": X})["inputs"] == [numbers, series]
    assert saved(Line(lambda batch: batch["series"] * 2), {"series": X})["inputs"] == [series]


def test_one_of_several_results_is_chosen():
    def last_op(module, **more):
        return saved(module, **more)["calls"][-1]["op"]

    pair = Line(lambda x: (x.tanh(), x.exp()))
    with pytest.warns(trainhost.TrainhostWarning, match="only the first is trained"):
        assert last_op(pair) == "tanh"
    assert last_op(pair, output=1) == "exp"
    named = collections.namedtuple("named", "loss hidden logits")
    assert last_op(Line(lambda x: named(None, x.tanh(), x.exp()))) == "exp"
    assert last_op(Line(lambda x: {"a": x.sin(), "logits": x.exp()}), output="a") == "sin"
    with pytest.raises(trainhost.InputError, match=r"returns the parts \[0, 1\]"):
        last_op(pair, output="logits")


def test_a_dropout_that_is_always_on_is_warned_of():
    with pytest.warns(trainhost.TrainhostWarning, match="predicts without dropout"):
        saved(Line(lambda x: F.dropout(x, 0.5)))


def by_mode(dropped):
    return Line(lambda x, mode: dropped(x) if mode.training else x, nn.Identity())


DROPS = {
    "channels": (nn.Dropout1d(0.25), (4, 1)),
    "bernoulli": (by_mode(lambda x: x * x.new_empty(len(x), 1, 1).bernoulli_(0.75) / 0.75), (1, 1)),
    "floor": (by_mode(lambda x: x.div(0.75) * (0.75 + torch.rand(len(x), 1, 6)).floor_()), (1, 6)),
    "compared": (by_mode(lambda x: x * ((torch.rand_like(x) > 0.25).float() / 0.75)), (4, 6)),
}


@pytest.mark.parametrize("name", DROPS)
def test_a_hand_written_mask_drops_as_often_and_as_widely(name):
    """With ones as inputs and 0 as targets, a weight's step counts how often it was kept."""
    layer, drawn = DROPS[name]
    module = nn.Sequential(Line(lambda x, weight: x * weight, torch.ones(4, 6)), layer)
    inputs = (torch.ones(2000, 4, 6),)
    trainhost.save_model(module, inputs, "net.safetensors")
    config = parity.plain_config("net.safetensors", "native", 2000, rate=1, weight_decay=0)
    run = parity.train(config, inputs, torch.zeros(2000, 24))
    trainhost.load_weights(module, run)
    kept = (1 - module[0].weights[0].detach().numpy()) * 24 / 2 * 0.75**2
    np.testing.assert_allclose(kept, 0.75, atol=0.04)
    parity.assert_close(kept, np.broadcast_to(kept[: drawn[0], : drawn[1]], (4, 6)), 1e-5)
    assert len(np.unique(kept.round(4))) > np.prod(drawn) / 2
    parity.assert_close(parity.answers(run, inputs), parity.predicted(module, inputs), 1e-5)


@pytest.mark.parametrize("kind", [TCN, SqueezeExciteGRU])
def test_steps_with_dropout_are_pytorchs_with_the_same_masks(kind):
    module = kind(dropout=0.3)
    inputs, y = parity.random_inputs(module, 8), torch.randn(8, 4)
    trainhost.save_model(module, inputs, "net.safetensors")
    run = parity.train(parity.plain_config("net.safetensors", "native", 8), inputs, y)
    expected, trained = parity.copied(module), parity.copied(module)
    nodes = metadata(run.folder / "best.safetensors", "graph")["nodes"]
    for index, node in enumerate(nodes):
        if node["op"] == "dropout":
            expected.set_submodule(node["name"], CounterDropout(0.3, seed=42, node=index))
    [loss] = parity.train_in_pytorch(expected, inputs, y, 8, 1, 0.02)
    assert parity.records(run)[0]["train_loss"] == pytest.approx(loss, rel=1e-5)
    trainhost.load_weights(trained, run)
    parity.assert_same_steps(module, trained, expected, 1e-3)


def layers_of(run):
    """Without names, which PyTorch's modules have in another way."""
    graph = metadata(run.folder / "best.safetensors", "graph")
    places = {node["outputs"][0]: place for place, node in enumerate(graph["nodes"])}
    return [
        (node["op"], node["attributes"], [places.get(name) for name in node["inputs"]])
        for node in graph["nodes"]
    ]


CONV = {"op": "conv2d", "out_channels": 4, "kernel_size": 3, "padding": 1}
IMAGE_LAYERS = [
    *(CONV | {"stride": 2, "bias": False}, "batch_norm", "relu6"),
    {"op": "residual", "layers": [CONV | {"groups": 4}, "hardswish", {"op": "dropout", "p": 0.2}]},
    {"op": "concat", "branches": [[CONV], [{"op": "max_pool2d", "kernel_size": 1}]]},
    *({"op": "avg_pool2d", "kernel_size": 2}, "flatten", "linear"),
]
SERIES_MODELS = ("CLS_13k_NPU", "REGR_3k", "FCST_LSTM10", "mlp", "transformer", "gru")


@pytest.mark.parametrize("name", [*SERIES_MODELS, "images"])
def test_a_copy_of_a_zoo_model_gives_the_zoos_program(name):
    layers, shape = (IMAGE_LAYERS, [2, 8, 8]) if name == "images" else (zoo_layers(name), [3, 64])
    x, y = torch.randn(4, *shape), torch.randn(4, 3)
    trainhost.save_model(build(layers, shape, 3), x, "net.safetensors")
    config = parity.plain_config("net.safetensors", "native", 4)
    imported = layers_of(parity.train(config, (x,), y))
    config["model"] = {"layers": layers}
    assert imported == layers_of(parity.train(config, (x,), y))
