"""What quantization costs on real data, measured on the exported C and ONNX. Prints its figures."""

import gzip

import numpy as np
import pytest

from tests.benchmarks.published import FASHION
from tests.end_to_end.exported import CModel, export_c, onnx_outputs
from tests.end_to_end.program import ROOT, Program, training

PLAIN = training(quantization=1, auto_quantization=False)


def measure(trainhost, run, raw, labels):
    """The float model's accuracy, and the quantized one's as C and as ONNX."""
    model = CModel(export_c(trainhost, run))
    x = model.call("model_features", "INPUT_SIZE", raw)
    found = [
        (y.argmax(1) == labels).mean()
        for y in (model.outputs(x), onnx_outputs(run.folder / "model.onnx", raw))
    ]
    summary = run.summary
    stage = summary["quantization"]
    in_float, (in_c, in_onnx) = summary["test"]["accuracy"], found
    print(f"\n{stage['method']}, {stage['average_bits']:.0f} bits:", end=" ")
    print(f"float {in_float:.2%}, C {in_c:.2%}, ONNX {in_onnx:.2%}; seconds an epoch:", end=" ")
    print(*(f"{own['train_seconds'] / own['epochs']:.4f}" for own in (summary, stage)))
    assert found == pytest.approx([stage["test"]["accuracy"]] * 2, abs=0.005)
    return in_float, min(found)


@pytest.mark.parametrize(
    ("method", "bits", "most_lost"),
    [("QAT", 8, 0.01), ("PTQ", 8, 0.01), ("QAT", 4, 0.01), ("QAT", 2, 0.05)],
)
def test_the_ceiling_fan(tmp_path, method, bits, most_lost):
    trainhost, config = Program(tmp_path), ROOT / "configs/ceiling_fan.yaml"
    run = trainhost.train(
        PLAIN | training(quantization_method=method, quantization_weight_bitwidth=bits),
        config=config,
    )
    test = trainhost.samples({"dataset.normalize": "none"}, config).test
    in_float, quantized = measure(trainhost, run, test.x, test.labels)
    assert quantized >= in_float - most_lost


def test_fashion_mnist(tmp_path):
    def read(name, start):
        return np.frombuffer(
            gzip.decompress((FASHION / f"t10k-{name}-ubyte.gz").read_bytes()), "uint8", offset=start
        )

    trainhost = Program(tmp_path)
    keys = PLAIN | {"dataset.input_data_path": str(FASHION)} | training(num_threads=1)
    run = trainhost.train(keys, config=ROOT / "configs/published/fashion_mnist.yaml")
    in_float, quantized = measure(
        trainhost, run, read("images-idx3", 16).reshape(-1, 784), read("labels-idx1", 8)
    )
    assert quantized >= in_float - 0.01
