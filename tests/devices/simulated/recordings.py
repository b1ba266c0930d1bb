"""What the CUDA plugin hands to Python when it is asked for Inductor."""

import hashlib
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tests.devices.simulated import stand_in
from tests.end_to_end.program import BINARY, Program, training

# It takes Python's place, keeps what it is given, and ends the run, which has no more to show.
KEEPER = """#!/bin/sh
printf %s "$2" >helper.py
cp "$3" step.json
shift 4
echo "$@" >settings
kill -KILL $PPID
"""


class CompileError(Exception):
    """A step that the plugin cannot record, or that Inductor or Triton refuses."""


@dataclass(frozen=True)
class Recording:
    helper: str  # the text of inductor_helper.py, as it is built into the plugin
    step: str
    settings: list[str]  # the helper's arguments from PyTorch's version on

    @property
    def digest(self) -> str:
        """The precision is left out: it is in the ops, but for TF32, which is cuBLAS's concern."""
        version, _precision, *rest = self.settings
        return hashlib.sha256(repr((self.helper, self.step, version, rest)).encode()).hexdigest()


def record(keys: dict[str, Any]) -> Recording:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        keeper = folder / "python"
        keeper.write_text(KEEPER)
        keeper.chmod(0o755)
        program = Program(folder)
        words, _ = program.arguments(keys | training(compile_backend="inductor"), backend="cuda")
        variables = program.environment | stand_in.environment() | {"TRAINHOST_PYTHON": str(keeper)}
        done = subprocess.run(
            [BINARY, *words], cwd=folder, env=variables, capture_output=True, text=True, check=False
        )
        if not (folder / "settings").exists():
            raise CompileError(f"the plugin recorded no step: {done.stderr}")
        helper, step, settings = (
            (folder / file).read_text() for file in ("helper.py", "step.json", "settings")
        )
        return Recording(helper, step, settings.split())
