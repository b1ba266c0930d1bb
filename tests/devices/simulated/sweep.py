"""Takes each zoo model's step, in each precision, through Inductor to Triton's binaries for sm_90.

A step that has passed is noted in build/simulated/passed, and is not compiled again until its
recording, the helper or PyTorch changes. From the repository's root:

    python -m tests.devices.simulated.sweep [MODEL...]
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tests.devices.simulated import stand_in
from tests.devices.simulated.compiler import triton_compiler
from tests.devices.simulated.recordings import CompileError, Recording, record
from tests.end_to_end.program import ROOT, training
from tests.oracle.layer_cases import write_zoo_data

PRECISIONS = ("fp32", "bf16", "fp16", "fp8", "tf32")
BATCH = 8
ZOO = {
    file.stem: file
    for file in sorted((ROOT / "configs/models").iterdir())
    if "same_as" not in file.read_text()
}


def keys_of(model: str, folder: Path) -> dict[str, Any]:
    is_recurrent = any(f"op: {op}" in ZOO[model].read_text() for op in ("lstm", "gru"))
    if not is_recurrent and not model.startswith("CLS_"):
        return write_zoo_data(ZOO[model], folder / "data.npz", BATCH)
    # A recurrence is unrolled, so each step of its series adds the same kernels again.
    data = {"samples": 4 * BATCH, "shape": [2, 4 if is_recurrent else 256], "classes": 4}
    return {"dataset.synthetic": data, "training.model_name": model}


def check(recording: Recording, compile_step: Callable[[Recording], int], passed: Path) -> str:
    """Says what was done, or raises CompileError."""
    note = passed / recording.digest
    if note.exists():
        return "the same step has passed"
    start = time.perf_counter()
    kernels = compile_step(recording)
    if kernels == 0:
        raise CompileError("Inductor made no Triton kernel")
    passed.mkdir(parents=True, exist_ok=True)
    note.touch()
    return f"{kernels} kernels in {time.perf_counter() - start:.0f} s"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", choices=ZOO, metavar="MODEL", help="default: all")
    models = parser.parse_args().models or ZOO
    cases = [(model, precision) for precision in PRECISIONS for model in models]
    failures = 0
    with tempfile.TemporaryDirectory() as folder, triton_compiler() as compile_step:
        for model, precision in cases:
            keys = keys_of(model, Path(folder)) | training(batch_size=BATCH, precision=precision)
            try:
                outcome = check(record(keys), compile_step, stand_in.FOLDER / "passed")
            except CompileError as error:
                failures += 1
                outcome = f"FAILED\n{error}"
            print(f"{model} in {precision}: {outcome}", flush=True)
    print(f"{len(cases) - failures} of {len(cases)} steps compile for sm_90")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
