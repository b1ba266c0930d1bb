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
# Deep stacks of batch norms magnify rounding. At the others' rate, PyTorch's own steps of
# ShuffleNet differ by 45% between floats and doubles. At these ones' rate, inputs that are one bit
# larger still change its losses by 0.05%, and the steps of some tensors by over 5%.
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


@pytest.mark.parametrize("name", MODELS)
def test_twenty_steps_are_pytorchs(name):
    make, shape = MODELS[name]
    inputs = (torch.randn(16, *shape),)
    rate, tolerance = (1e-6, 0.2) if name in CHAOTIC else (1e-4, 1e-3)
    parity.assert_trains_as_pytorch(without_dropout(make()), inputs, 8, 10, rate, tolerance)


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
    """Before rounding has grown. A ReLU that it tips still changes the step by about 0.1%."""
    make, shape = MODELS[name]
    module, inputs = without_dropout(make()), (torch.randn(8, *shape),)
    trainhost.save_model(module, inputs, "net.safetensors")
    y = torch.randn(parity.predicted(module, inputs).shape)
    exact, trained = parity.copied(module).double(), parity.copied(module)
    list(parity.train_in_pytorch(exact, [inputs[0].double()], y.double(), 8, 1, 0.1))
    run = parity.train(parity.plain_config("net.safetensors", backend, 8, 1, 0.1), inputs, y)
    trainhost.load_weights(trained, run)
    start, expected, found = (
        nn.utils.parameters_to_vector(each.parameters()) for each in (module, exact, trained)
    )
    assert (found - expected).norm() < 0.01 * (expected - start).norm()
