"""Small models that hold the rarer layers between them, and data that suits a model of the zoo."""

from pathlib import Path
from typing import Any

import numpy as np

from tests.oracle.torch_model import Layers


def conv(op: str, out_channels: int, kernel_size: int | list[int], **more: Any) -> dict[str, Any]:
    return {"op": op, "out_channels": out_channels, "kernel_size": kernel_size, **more}


BRANCHED: Layers = [
    {
        "op": "concat",
        "branches": [
            [conv("conv1d", 4, 4, padding="same"), "elu"],
            [conv("conv1d", 2, 2, padding="same", dilation=3, groups=2), "silu"],
            [{"op": "max_pool1d", "kernel_size": 3, "stride": 1, "padding": 1}],
            [],
        ],
    },
    {"op": "add", "branches": [["relu6"], ["hardswish"], ["softplus", "batch_norm"]]},
    {"op": "subtract", "branches": [[], [{"op": "leaky_relu", "negative_slope": 0.3}]]},
    {
        "op": "concat",
        "dim": 1,
        "branches": [
            [{"op": "upsample", "size": 17, "mode": "linear"}],
            [{"op": "upsample", "scale_factor": 2}],
            [{"op": "pad", "padding": [2, 1], "mode": "replicate"}],
        ],
    },
    "flatten",
    "linear",
]
PLANAR: Layers = [
    conv("conv2d", 4, [3, 2], padding="same"),
    "batch_norm",
    {"op": "max_pool2d", "kernel_size": 3, "stride": 2, "padding": 1},
    {"op": "upsample", "size": [7, 9], "mode": "bilinear"},
    {"op": "pad", "padding": [1, 0]},
    conv("conv2d", 8, 3, stride=[1, 2], groups=4, dilation=[2, 1], padding=1),
    {"op": "avg_pool2d", "kernel_size": [2, 1]},
    {"op": "concat", "branches": [["global_max_pool"], ["global_avg_pool"]]},
    {"op": "reshape", "shape": [2, 8]},
    "flatten",
    "linear",
]
RECURRENT: Layers = [
    {"op": "gru", "hidden_size": 5, "bidirectional": True, "return_sequences": True},
    {"op": "lstm", "hidden_size": 4, "num_layers": 2},
    "linear",
]
CASES = {
    "branched": (BRANCHED, [2, 11]),
    "planar": (PLANAR, [3, 9, 8]),
    "recurrent": (RECURRENT, [3, 6]),
}


def write_zoo_data(model: Path, data: Path, samples: int) -> dict[str, Any]:
    """Writes noise of a form that the model takes, and returns the keys that train it on that."""
    shape = [1, 32, 32] if "2d" in model.read_text() else [2, 256]
    random = np.random.default_rng(0)
    x = random.normal(size=(samples, *shape))
    if "AD_" in model.stem or model.stem == "mlperf_ad":
        task = "anomaly_detection"
        np.savez(data, x=x)
    elif model.stem.endswith("_steps"):
        task = "sequence_labeling"
        np.savez(data, x=x, y=random.integers(0, 3, (samples, shape[-1])))
    else:
        task = "regression"
        np.savez(data, x=x, y=random.normal(size=(samples, 2)))
    return {
        "common.task_type": task,
        "dataset.input_data_path": str(data),
        "dataset.split_factor": [1, 0, 0],
        "training.model_name": model.stem,
    }
