"""Builds a device's plugin on this Python's PyTorch, checks it against PyTorch, and times both.

Needs only PyTorch, NumPy, PyYAML, CMake, a C++ compiler and a built host. The report, in Markdown,
goes to stdout. From the repository's root:

    python -m tests.devices.check_device cuda --host trainhost/bin/trainhost
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch

from tests.benchmarks.workloads import report_misses
from tests.devices.stages.conformance import conformance
from tests.devices.stages.host import Host
from tests.devices.stages.memory import memory
from tests.devices.stages.parity import parity
from tests.devices.stages.speed import speed
from tests.devices.stages.zoo import zoo
from tests.oracle.torch_model import ROOT

STAGES = {stage.__name__: stage for stage in (conformance, parity, zoo, memory, speed)}


def build_plugin(device: str, folder: Path) -> Path:
    """Returns the folder that holds it."""
    settings = {
        "CMAKE_PREFIX_PATH": torch.utils.cmake_prefix_path,
        "TRAINHOST_BUILD_HOST": "OFF",
        "TRAINHOST_PLUGINS": device,
    }
    defines = [f"-D{name}={value}" for name, value in settings.items()]
    for command in (
        ["cmake", "-S", str(ROOT), "-B", str(folder), "-Wno-dev", *defines],
        ["cmake", "--build", str(folder), "--parallel", str(os.cpu_count())],
    ):
        subprocess.run(command, stdout=sys.stderr, check=True)
    return folder / "lib/trainhost/plugins"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=["cuda", "mps", "cpu"])
    parser.add_argument("--host", type=Path, required=True, help="the trainhost program")
    parser.add_argument("--installed", action="store_true", help="use the host's own plugin")
    parser.add_argument("--skip", action="append", default=[], help="a compile backend")
    parser.add_argument("--stage", action="append", choices=list(STAGES), help="default: all")
    arguments = parser.parse_args()
    command = [str(arguments.host.resolve())]
    if not arguments.installed:
        plugins = build_plugin(arguments.device, ROOT / f"build/check-{arguments.device}")
        command += ["--plugin-dir", str(plugins)]
        os.environ["TRAINHOST_PYTHON"] = sys.executable

    misses: list[str] = []
    with tempfile.TemporaryDirectory() as folder:
        host = Host(command, arguments.device, Path(folder), arguments.skip)
        if not host.facts["available"]:
            print(host.facts["problem"], file=sys.stderr)
            return 3
        print(f"# {host.facts['device']}; {host.facts['runtime']}")
        for name in arguments.stage or STAGES:
            print(f"\n## {name}", flush=True)
            start = time.perf_counter()
            misses += STAGES[name](host)
            print(f"\nThis stage took {time.perf_counter() - start:.0f} s.", flush=True)
    return report_misses(misses)


if __name__ == "__main__":
    sys.exit(main())
