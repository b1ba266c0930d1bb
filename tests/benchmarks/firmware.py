"""Counts the exported C's instructions under QEMU, beside its peers' and its own estimate.

Run it as: ./dev verify firmware
"""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from PIL import Image
from scipy.io import wavfile

from tests.end_to_end.firmware import CORES, count_instructions, review_target
from tests.end_to_end.program import Program, features, training

Keys = dict[str, Any]

PEERS = yaml.safe_load(Path(__file__).with_name("firmware_peers.yaml").read_text())
MOST_OF_CMSIS_NN = {"cortex-m4": 0.8, "cortex-m55": 1.25}
MOST_OF_CMSIS_DSP = 1.25
MOST_A_MULTIPLY_ADD = 2.9
MOST_ESTIMATE_ERROR = 0.15
# Helium has no 16-bit transform of its own here, which docs/firmware.md says.
KNOWN_MISSES = {"Q15 FFT of 256 on cortex-m55"}

INT8 = training(quantization=1, quantization_epochs=1, auto_quantization=False)
MODELS = {
    "CLS_13k_NPU": ([3, 128], 4),
    "DSCNN_NPU": ([1, 49, 10], 12),
    "mlperf_kws": ([1, 49, 10], 12),
    "mlperf_ic": ([3, 32, 32], 10),
    "mlperf_vww": ([3, 96, 96], 2),
    "mlperf_ad": ([640], 2),
}
# The input's shape, and each convolution's outputs, kernel, stride and groups.
ODD_SHAPES = {
    "3 to 19 channels of 101": (
        [3, 101],
        [(5, 5, 1, 1), (7, 3, 2, 1), (13, 3, 1, 1), (19, 3, 2, 1)],
    ),
    "1 to 27 channels of 125": ([1, 125], [(9, 7, 2, 1), (11, 5, 1, 1), (27, 3, 2, 1)]),
    "1 to 11 channels of 15 by 13": ([1, 15, 13], [(5, 3, 1, 1), (11, 3, 2, 1), (7, 3, 1, 1)]),
    "separable, of 17 by 9": ([3, 17, 9], [(13, 3, 1, 1), (13, 3, 1, 13), (21, 1, 1, 1)]),
}
SPECTRUM = ["FFT_FE", "FFT_POS_HALF", "ABS"]
CHAINS = {
    "FFT of 256": (256, SPECTRUM),
    "FFT of 1024": (1024, SPECTRUM),
    "Q15 FFT of 256": (256, ["TO_Q15", "FFT_Q15", "Q15_SCALE", "Q15_MAG"]),
}


@dataclass
class Bench:
    trainhost: Program
    misses: list[str] = field(default_factory=list)
    errors: list[float] = field(default_factory=list)  # of the estimates

    def train(self, keys: Keys) -> Path:
        return Path(self.trainhost.train(training(training_epochs=1, batch_size=8) | keys).folder)

    def measure(self, name: str, run: Path, cpu: str, part: str) -> tuple[int, Keys]:
        """The count of that part, and what `check` says of the model."""
        counts = count_instructions(self.trainhost, run, cpu)
        review = review_target(self.trainhost, run, cpu)
        sizes = review[review["deployed"]]
        self.errors.append(sizes["estimated_instructions"][part] / counts[part] - 1)
        self.require(
            abs(self.errors[-1]) <= MOST_ESTIMATE_ERROR, f"the estimate of {name} on {cpu}"
        )
        return counts[part], sizes

    def require(self, holds: bool, what: str) -> None:
        if not holds:
            self.misses.append(what)

    def beside(self, name: str, cpu: str, count: int, peer: int, most: float) -> str:
        self.require(count <= most * peer, f"{name} on {cpu}")
        return f"{count:,} ({count / peer:.2f})"


def write_images(folder: Path, shape: list[int], classes: int) -> Keys:
    random = np.random.default_rng(0)
    for index in range(4 * classes + 8):
        (folder / str(index % classes)).mkdir(parents=True, exist_ok=True)
        pixels = random.integers(0, 256, [*shape[1:], 3], "uint8")
        Image.fromarray(pixels).save(folder / str(index % classes) / f"{index}.png")
    return {"dataset.input_data_path": str(folder)}


def generated(shape: list[int], classes: int) -> Keys:
    return {"dataset.synthetic": {"samples": 10 * classes + 20, "shape": shape, "classes": classes}}


def model_rows(bench: Bench) -> Iterator[list[str]]:
    yield [
        "int8 model",
        "M0+",
        "M4 (of CMSIS-NN)",
        "M55 (of CMSIS-NN)",
        "Flash (of TFLM)",
        "RAM (of TFLM)",
    ]
    for name, (shape, classes) in MODELS.items():
        keys = generated(shape, classes)
        if shape[0] == 3 and len(shape) == 3:
            keys = write_images(bench.trainhost.folder / name, shape, classes)
        if name == "mlperf_ad":
            keys |= {"common.task_type": "anomaly_detection"}
        run = bench.train(keys | INT8 | training(model_name=name))
        counts = {cpu: bench.measure(name, run, cpu, "model") for cpu in CORES}
        row = [name, f"{counts['cortex-m0plus'][0]:,}"]
        for cpu, most in MOST_OF_CMSIS_NN.items():
            row.append(bench.beside(name, cpu, counts[cpu][0], PEERS["models"][name][cpu], most))
        sizes = counts["cortex-m4"][1]
        sizes["ram_bytes"] -= sizes["stack_bytes"]  # which TFLM's figure leaves out
        for memory, peer in PEERS["memory"][name].items():
            used = sizes[f"{memory}_bytes"]
            row.append(bench.beside(f"the {memory} of {name}", "cortex-m4", used, peer, 1))
        yield row


def odd_rows(bench: Bench) -> Iterator[list[str]]:
    yield ["Odd shapes, in int8", "Multiply-adds", "M4, for each"]
    for name, (shape, convolutions) in ODD_SHAPES.items():
        layers: list[Any] = ["batch_norm"]
        channels, sizes, products = shape[0], np.array(shape[1:]), 0
        for outputs, kernel, stride, groups in convolutions:
            layers.append({"op": f"conv{len(sizes)}d_bn_relu", "out_channels": outputs})
            layers[-1] |= {"kernel_size": kernel, "stride": stride, "groups": groups}
            sizes = (sizes - 1) // stride + 1
            products += int(np.prod(sizes * kernel)) * outputs * channels // groups
            channels = outputs
        products += 3 * channels
        keys = {"model.layers": [*layers, "global_avg_pool", "linear"]}
        count, _ = bench.measure(
            name, bench.train(generated(shape, 3) | INT8 | keys), "cortex-m4", "model"
        )
        bench.require(count <= MOST_A_MULTIPLY_ADD * products, name)
        yield [name, f"{products:,}", f"{count / products:.2f}"]


def feature_keys(name: str, folder: Path) -> Keys:
    random = np.random.default_rng(0)
    for index in range(8):
        file = folder / "ab"[index % 2] / str(index)
        file.parent.mkdir(parents=True, exist_ok=True)
        if name in CHAINS:
            np.savetxt(file.with_suffix(".csv"), random.uniform(-1, 1, CHAINS[name][0]))
        else:
            rate = 1000 * int(name.split()[2])
            wavfile.write(
                file.with_suffix(".wav"), rate, random.integers(-9999, 9999, rate, "int16")
            )
    keys: Keys = {"common.task_type": "audio_classification"}
    if name in CHAINS:
        keys = features(feat_ext_transform=CHAINS[name][1])
    return keys | {"dataset.input_data_path": str(folder), "model.layers": ["flatten", "linear"]}


def feature_rows(bench: Bench) -> Iterator[list[str]]:
    yield ["Features (of CMSIS-DSP)", "M0+", "M4", "M55"]
    for name, peers in PEERS["features"].items():
        run = bench.train(feature_keys(name, bench.trainhost.folder / name))
        counts = {cpu: bench.measure(name, run, cpu, "features")[0] for cpu in CORES}
        yield [
            name,
            *(bench.beside(name, c, counts[c], peers[c], MOST_OF_CMSIS_DSP) for c in CORES),
        ]


TABLES = {"models": model_rows, "odd": odd_rows, "features": feature_rows}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", choices=TABLES, help="default: all")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Program(Path(folder)))
        for name in parser.parse_args().tables or TABLES:
            for index, row in enumerate(TABLES[name](bench)):
                print("|", " | ".join(row), "|", flush=True)
                if index == 0:
                    print("|---" * len(row) + "|")
            print()
    print(f"Estimates are from {min(bench.errors):+.0%} to {max(bench.errors):+.0%} of the counts.")
    for miss in bench.misses:
        print("MISSED:", miss)
    return 1 if set(bench.misses) - KNOWN_MISSES else 0


if __name__ == "__main__":
    sys.exit(main())
