"""Builds a device's plugin on this Python's PyTorch, checks it against PyTorch, and times both.

Needs only PyTorch, NumPy, PyYAML, CMake, a C++ compiler and a built host. The report, in Markdown,
goes to stdout and to --output. From the repository's root:

    python -m tests.devices.check_device cuda --host trainhost/bin/trainhost
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import traceback
from contextlib import redirect_stdout
from pathlib import Path
from typing import TextIO

import torch

from tests.devices.stages.conformance import conformance
from tests.devices.stages.defaults import defaults
from tests.devices.stages.host import Host
from tests.devices.stages.memory import memory
from tests.devices.stages.parity import parity
from tests.devices.stages.speed import speed
from tests.devices.stages.zoo import zoo
from tests.oracle.torch_model import ROOT

STAGES = {stage.__name__: stage for stage in (conformance, parity, zoo, memory, speed, defaults)}


class Report:
    """Writes each line at once, so that a check that is cut short leaves what it has found."""

    def __init__(self, *files: TextIO) -> None:
        self.files = files

    def write(self, text: str) -> int:
        for file in self.files:
            file.write(text)
        self.flush()
        return len(text)

    def flush(self) -> None:
        for file in self.files:
            file.flush()


def run_stage(name: str, host: Host) -> list[str]:
    """Returns its misses. One that breaks does not cost the others their time on the device."""
    print(f"\n## {name}")
    start = time.perf_counter()
    misses: list[str] = []
    try:
        misses.extend(STAGES[name](host))
    except Exception:
        misses.append(f"the {name} stage broke off:\n{traceback.format_exc()}")
    for miss in misses:
        print(f"\n**Missed:** {miss}")
    print(f"\nThis stage took {time.perf_counter() - start:.0f} s.")
    return misses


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
    parser.add_argument("--output", type=Path, default=os.devnull, help="a file for the report")
    arguments = parser.parse_args()
    command = [str(arguments.host.resolve())]
    if not arguments.installed:
        plugins = build_plugin(arguments.device, ROOT / f"build/check-{arguments.device}")
        command += ["--plugin-dir", str(plugins)]
        os.environ["TRAINHOST_PYTHON"] = sys.executable

    with tempfile.TemporaryDirectory() as folder, arguments.output.open("w") as file:
        host = Host(command, arguments.device, Path(folder), arguments.skip)
        if not host.facts["available"]:
            print(host.facts["problem"], file=sys.stderr)
            return 3
        with redirect_stdout(Report(sys.stdout, file)):
            print(f"# {host.facts['device']}; {host.facts['runtime']}; {os.cpu_count()} cores")
            misses = [miss for name in arguments.stage or STAGES for miss in run_stage(name, host)]
            print(f"\n{len(misses)} checks missed." if misses else "\nEvery check passed.")
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
