"""Models of torchvision, tsai and transformers, as they come. `./dev verify imports` runs these."""

import importlib
from functools import partial

import pytest
import torch
import trainhost
import transformers
from torch import nn
from torchvision import models, ops

from tests.imports import parity

IMAGE, SERIES, STEPS_FIRST = (3, 64, 64), (3, 48), (48, 3)


def vision(name, **options):
    return partial(getattr(models, name), num_classes=4, **options), IMAGE


def tsai(name, *sizes, file=None, **options):
    kind = getattr(importlib.import_module(f"tsai.models.{file or name}"), name)
    return partial(kind, 3, 4, *sizes, **options), SERIES


def hugging_face(name, head, **options):
    sizes = {"num_input_channels": 3, "context_length": 48, "patch_length": 8, "patch_stride": 8}
    config = getattr(transformers, f"{name}Config")(**sizes, d_model=16, num_targets=4, **options)
    return partial(getattr(transformers, name + head), config), STEPS_FIRST


SMALL_TRANSFORMER = {"n_layers": 2, "d_model": 16, "n_heads": 2, "d_ff": 32}
MODELS = {
    **{name: vision(name) for name in ("resnet18", "mobilenet_v3_small", "efficientnet_b0")},
    **{name: vision(name) for name in ("shufflenet_v2_x0_5", "squeezenet1_1", "regnet_y_400mf")},
    "mobilenet_v2": vision("mobilenet_v2", width_mult=0.25),
    "densenet": vision("DenseNet", growth_rate=8, block_config=(2, 2, 2), num_init_features=16),
    "convnext": vision(
        "ConvNeXt",
        block_setting=[
            models.convnext.CNBlockConfig(*each) for each in ((8, 16, 2), (16, None, 2))
        ],
        stochastic_depth_prob=0.2,
    ),
    "swin": vision(
        "SwinTransformer",
        **{"patch_size": [4, 4], "embed_dim": 8, "depths": [2, 2], "num_heads": [2, 2]},
        window_size=[5, 5],
    ),
    "vit": vision(
        "VisionTransformer",
        **{"image_size": 64, "patch_size": 16, "num_layers": 2, "num_heads": 2},
        **{"hidden_dim": 16, "mlp_dim": 32},
    ),
    **{name: tsai(name) for name in ("InceptionTime", "XceptionTime", "ResNet", "ResCNN", "FCN")},
    "TCN": tsai("TCN", [8] * 4),
    "GRU": tsai("GRU", 16, file="RNN", n_layers=2, bidirectional=True),
    "MLSTM_FCN": tsai("MLSTM_FCN", 48, file="RNN_FCN"),
    "OmniScaleCNN": tsai("OmniScaleCNN", 48),
    "XCM": tsai("XCM", 48, nf=16),
    "gMLP": tsai("gMLP", 48, d_model=16, d_ffn=32, depth=2),
    "mWDN": tsai("mWDN", 48),
    "TST": tsai("TST", 48, **SMALL_TRANSFORMER),
    "TSiT": tsai("TSiTPlus", 48, d_model=16, depth=2, n_heads=2),
    "tsai PatchTST": tsai("PatchTST", 48, 6, **SMALL_TRANSFORMER),
    "PatchTST": hugging_face("PatchTST", "ForPrediction", ffn_dim=32, prediction_length=6),
    "PatchTSMixer": hugging_face("PatchTSMixer", "ForTimeSeriesClassification"),
}
# Deep stacks of batch norms magnify rounding. At the others' rate, PyTorch's own 20 steps differ
# between floats and doubles by 2% in ResNet-18, and by 30% to 90% in the next four.
CHAOTIC = (
    *("resnet18", "shufflenet_v2_x0_5", "regnet_y_400mf", "mobilenet_v2", "efficientnet_b0"),
    *("ResNet", "mWDN"),
)


def without_dropout(module):
    for layer in module.modules():
        if isinstance(layer, nn.modules.dropout._DropoutNd | ops.StochasticDepth):
            layer.p = 0.0
        for name in ("dropout", "attention_dropout"):
            if isinstance(getattr(layer, name, None), float):
                setattr(layer, name, 0.0)
    return module


def pytorchs_own_error(module, x, y, rate):
    """How far its steps move when the inputs change in their last bit, which tips some ReLUs."""
    first, *others = (parity.copied(module) for _ in range(3))
    for each, factor in zip((first, *others), (1, 1 + 2**-23, 1 - 2**-23), strict=True):
        list(parity.train_in_pytorch(each, [x * factor], y, 8, 10, rate))
    return max(max(parity.step_errors(module, other, first).values()) for other in others)


@pytest.mark.parametrize("name", MODELS)
def test_twenty_steps_are_pytorchs(name):
    make, shape = MODELS[name]
    x, module = torch.randn(16, *shape), without_dropout(make())
    y, rate = torch.randn(parity.predicted(module, [x]).shape), 1e-6 if name in CHAOTIC else 1e-4
    tolerance = min(1e-3 + 4 * max(pytorchs_own_error(module, x, y, rate), 0), 0.2)
    print(f"{name}: within {tolerance:.2g}")
    parity.assert_trains_as_pytorch(module, (x,), 8, 10, rate, tolerance, y=y)


@pytest.mark.parametrize("name", MODELS)
def test_onnx_and_c_predict_as_the_module_does(name):
    make, shape = MODELS[name]
    module, inputs = make(), (torch.randn(8, *shape),)
    trainhost.save_model(module, inputs, "net.safetensors")
    y = torch.randn(parity.predicted(module, inputs).shape)
    run = parity.train(parity.plain_config("net.safetensors", "native", 8, rate=1e-4), inputs, y)
    trainhost.load_weights(module, run)
    parity.assert_close(parity.answers(run, inputs), parity.predicted(module, inputs), 1e-4)
    parity.assert_exports(run, inputs)


@pytest.mark.parametrize("backend", parity.BACKENDS)
@pytest.mark.parametrize("name", CHAOTIC)
def test_the_first_step_is_pytorchs_in_doubles(name, backend):
    """A ReLU that rounding tips changes the step by up to 2%, in PyTorch's floats too. That comes
    by chance, where a fault would show with every batch."""
    make, shape = MODELS[name]
    module = without_dropout(make())
    trainhost.save_model(module, torch.zeros(1, *shape), "net.safetensors")

    def error(x):
        y = torch.randn(parity.predicted(module, [x]).shape)
        exact, trained = parity.copied(module).double(), parity.copied(module)
        list(parity.train_in_pytorch(exact, [x.double()], y.double(), len(x), 1, 0.1))
        config = parity.plain_config("net.safetensors", backend, len(x), 1, 0.1)
        trainhost.load_weights(trained, parity.train(config, (x,), y))
        start, expected, found = (
            nn.utils.parameters_to_vector(each.parameters()) for each in (module, exact, trained)
        )
        return (found - expected).norm() / (expected - start).norm()

    assert any(error(torch.randn(4, *shape)) < 2e-4 for _ in range(8))
