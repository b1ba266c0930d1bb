"""The CUDA plugin, built on its own LibTorch, in the same host binary as the CPU's."""

import json
import re
import subprocess
import sys

import pytest

from tests.end_to_end.program import BINARY, BUILD, ROOT, Program


@pytest.fixture
def cuda(tmp_path):
    listing = json.loads(Program(tmp_path)("backends", "--json").out)
    return next(entry for entry in listing if entry["name"] == "cuda")


def test_it_loads_and_keeps_libtorchs_cuda_library(cuda):
    assert cuda["runtime"].startswith("LibTorch 2.")
    plugin = BUILD / "lib/trainhost/plugins/libtrainhost_cuda.so"
    assert "libtorch_cuda.so" in subprocess.check_output(["ldd", plugin], text=True)
    symbols = subprocess.check_output(["nm", "-D", "--defined-only", plugin], text=True)
    assert [line.split()[-1] for line in symbols.splitlines()] == ["trainhost_plugin_entry"]


def test_it_is_linked_to_nccl():
    plugin = BUILD / "lib/trainhost/plugins/libtrainhost_cuda.so"
    assert "ncclAllReduce" in subprocess.check_output(["nm", "-Du", plugin], text=True)
    assert re.search(r"libnccl\.so\.2 => /", subprocess.check_output(["ldd", plugin], text=True))


def test_its_kernels_are_built_for_ampere_and_hopper_and_spill_nothing():
    plugin = BUILD / "lib/trainhost/plugins/libtrainhost_cuda.so"
    command = [ROOT / ".dev/cuda/bin/cuobjdump", "--dump-resource-usage", plugin]
    parts = subprocess.check_output(command, text=True).split("arch = ")[1:]
    assert {part.split()[0] for part in parts if "run_steps" in part} == {"sm_80", "sm_90"}
    assert set(re.findall(r"(?:STACK|LOCAL):(\d+)", "".join(parts))) == {"0"}


def test_without_a_gpu_it_fails_with_the_cause_and_never_uses_the_cpu(tmp_path):
    run = Program(tmp_path).train({}, "--backend", "cuda", code=3, CUDA_VISIBLE_DEVICES="")
    assert "no CUDA device: " in run.err
    assert "driver" in run.err or "no CUDA-capable device" in run.err
    assert not run.folder.exists()


def test_on_a_gpu_it_matches_pytorch(cuda):
    if not cuda["available"]:
        pytest.skip(cuda["problem"])
    command = ["-m", "tests.devices.check_device", "cuda", "--host", BINARY, "--installed"]
    subprocess.run([sys.executable, *command], cwd=ROOT, check=True)
