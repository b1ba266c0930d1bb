"""The arithmetic that a core can do, in the instructions that the native kernels use."""

import json
import os
import subprocess
from functools import cache
from pathlib import Path

from tests.benchmarks.workloads import BINARY
from tests.oracle.torch_model import ROOT

# By instruction set: the floats in a vector, and the compiler's options.
VECTORS: dict[str, tuple[int, list[str]]] = {
    "avx512": (16, ["-mavx512f"]),
    "avx2": (8, ["-mavx2", "-mfma"]),
}


@cache
def device() -> str:
    """Such as "AMD EPYC, 2 cores, avx512"."""
    backends = json.loads(subprocess.check_output([BINARY, "backends", "--json"]))
    return str(next(entry["device"] for entry in backends if entry["name"] == "cpu"))


def instruction_set() -> str:
    return device().rpartition(" ")[2]


@cache
def program() -> Path:
    lanes, options = VECTORS.get(instruction_set(), (4, []))
    built = ROOT / "build/peak"
    command = [
        os.environ.get("CC", "cc"),
        "-O2",
        "-ffp-contract=fast",
        f"-DLANES={lanes}",
        *options,
    ]
    subprocess.run([*command, Path(__file__).with_suffix(".c"), "-o", built], check=True)
    return built


def core_peak() -> float:
    """FLOP/s of multiply-adds on registers alone."""
    return float(subprocess.check_output([program()]))
