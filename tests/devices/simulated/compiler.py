"""One long-lived triton_worker.py, since loading Inductor takes as long as a small model does."""

import dataclasses
import json
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from tests.devices.simulated import stand_in
from tests.devices.simulated.recordings import CompileError, Recording

WORKER = Path(__file__).with_name("triton_worker.py")


@contextmanager
def triton_compiler() -> Iterator[Callable[[Recording], int]]:
    """Gives a function that compiles a step, and returns the number of its kernels."""
    with tempfile.TemporaryDirectory() as cache:
        variables = stand_in.environment() | {
            "PATH": f"{stand_in.CUDA_PYTHON.parent}:/usr/bin:/bin",
            "TORCHINDUCTOR_CACHE_DIR": cache,
            "PYTHONWARNINGS": "ignore",
        }
        command = [str(stand_in.CUDA_PYTHON), "-P", str(WORKER)]
        pipe = subprocess.PIPE
        with subprocess.Popen(command, env=variables, stdin=pipe, stdout=pipe, text=True) as worker:

            def compile_step(recording: Recording) -> int:
                assert worker.stdin is not None
                assert worker.stdout is not None
                print(json.dumps(dataclasses.asdict(recording)), file=worker.stdin, flush=True)
                line = worker.stdout.readline()
                if not line:
                    raise RuntimeError(f"{WORKER.name} ended with code {worker.wait()}")
                answer = json.loads(line)
                if "error" in answer:
                    raise CompileError(answer["error"])
                return int(answer["kernels"])

            yield compile_step
