"""Runs the plugin's Inductor helper on one recording after another, as far as Triton's binaries.

It runs in CUDA's Python, on the stand-in. Each line of stdin is a Recording in JSON, and each line
of stdout answers one with the number of its kernels, or with an error.
"""

import json
import os
import sys
import tempfile
import traceback
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from torch._inductor import codecache, config
from torch._inductor.runtime.benchmarking import benchmarker

CAPABILITY = 90


class KernelsBuilt(BaseException):
    """Stops Inductor before the C++ around the kernels, which takes longer than they do."""


def count_kernels() -> int:
    """Reads each binary's ELF header, in whose flags the lowest byte is the architecture."""
    binaries = [Path(name) for name in kernel_files()]
    for binary in binaries:
        header = binary.read_bytes()[:64]
        if not header.startswith(b"\x7fELF") or header[48] != CAPABILITY:
            raise RuntimeError(f"{binary.name} is no binary for sm_{CAPABILITY}")
    return len(binaries)


def kernel_files() -> list[str]:
    return [kernel["cubin_path"] for kernel in codecache.CudaKernelParamCache.cache.values()]


def compile_kernels(helper: str, step: str, settings: list[str]) -> int:
    with tempfile.TemporaryDirectory() as name:
        source = Path(name) / "step.json"
        source.write_text(step)
        arguments = ["-c", str(source), str(source.with_suffix(".pt2")), *settings]
        codecache.CudaKernelParamCache.cache.clear()
        torch.compiler.reset()
        with (
            mock.patch.object(sys, "argv", arguments),
            mock.patch.object(sys, "path", ["", *sys.path]),  # as `python -c` has it
            mock.patch.object(codecache.AotCodeCompiler, "compile", side_effect=KernelsBuilt),
        ):
            try:
                exec(compile(helper, "inductor_helper.py", "exec"), {"__name__": "__main__"})
            except KernelsBuilt:
                return count_kernels()
    raise RuntimeError("the helper ended without compiling")


def answer(line: str) -> dict[str, Any]:
    try:
        return {"kernels": compile_kernels(**json.loads(line))}
    except Exception:
        return {"error": traceback.format_exc()}


def main() -> None:
    # Whatever the libraries print goes to stderr, so that it cannot be taken for an answer.
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    # The stand-in's times mean nothing, so each kernel is built in one block size, and not timed.
    config.triton.autotune_pointwise = False
    with mock.patch.object(type(benchmarker), "benchmark_gpu", return_value=1.0):
        for line in sys.stdin:
            print(json.dumps(answer(line)), file=answers)


if __name__ == "__main__":
    main()
