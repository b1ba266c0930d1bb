"""The environment that puts a process on the stand-in for a GPU, which runtime/ builds."""

from pathlib import Path

from tests.end_to_end.program import BUILD, ROOT

FOLDER: Path = BUILD / "simulated"
LIBRARIES = FOLDER / "runtime"
CUDA_PYTHON: Path = ROOT / ".dev/cuda/bin/python3"


def environment(fault: str = "", **settings: int | Path) -> dict[str, str]:
    """`fault` is one of runtime/faults.cpp, and `settings` are those of runtime/call.hpp."""
    libraries = ["libfaults.so", "libcuda.so.1"] if fault else ["libcuda.so.1"]
    return {
        "LD_PRELOAD": ":".join(str(LIBRARIES / name) for name in libraries),
        "SIMULATED_FAULT": fault,
        # Triton and Inductor link what they build to the driver.
        "TRITON_LIBCUDA_PATH": str(LIBRARIES),
        "LIBRARY_PATH": str(LIBRARIES),
        "TRITON_CACHE_DIR": str(FOLDER / "triton"),
        "TORCHINDUCTOR_COMPILE_THREADS": "1",
        "OMP_NUM_THREADS": "1",
    } | {f"SIMULATED_GPU_{name.upper()}": str(value) for name, value in settings.items()}
