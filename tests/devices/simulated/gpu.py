"""Runs the built program, with the real CUDA plugin, on the stand-in."""

import os
import shutil
import signal
import subprocess
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from tests.devices.simulated import stand_in
from tests.devices.simulated.trace import Trace
from tests.end_to_end.program import BINARY, Program, Run, training

BATCH = 16
UPDATES_AN_EPOCH = 48
# Every batch is whole, since a short one runs in eager.
JOB = {
    "dataset.synthetic": {"samples": 2 * BATCH * UPDATES_AN_EPOCH, "shape": [2, 32], "classes": 4},
    "dataset.split_factor": [0.5, 0.25, 0.25],
} | training(batch_size=BATCH, training_epochs=1, compile_backend="cuda_graph")


@dataclass
class TracedRun(Run):
    trace: Trace  # of the process that was started
    traces: list[Trace]  # of all that used the device, which may be ranks or Inductor's Python


@dataclass(frozen=True)
class Gpu:
    folder: Path
    fault: str = ""
    seconds: int = 300  # after which a run counts as hung

    def with_fault(self, fault, **changes):
        return replace(self, fault=fault, **changes)

    def run(self, keys, *more, output=None, **settings):
        """Trains JOB with `keys` set, whatever comes of it. `settings` are the stand-in's."""
        place = Path(tempfile.mkdtemp(dir=self.folder))
        program = Program(place)
        words, new_folder = program.arguments(JOB | keys, backend="cuda")
        output = output or new_folder
        words[words.index(new_folder)] = output
        variables = program.environment | stand_in.environment(self.fault, trace=place, **settings)
        variables |= {
            "SIMULATED_FAULT_FILE": str(output / "last.safetensors"),
            "TORCHINDUCTOR_CACHE_DIR": str(place / "inductor"),
            "HOME": str(place),
            "PATH": f"{Path(shutil.which('mpirun')).parent}:/usr/bin:/bin",
        }
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(
            [BINARY, *words, *more], cwd=place, env=variables, process_group=0, **pipes
        ) as process:
            try:
                out, err = process.communicate(timeout=self.seconds)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
                raise AssertionError(f"the run hangs for over {self.seconds} s") from None
        own = place / f"{process.pid}.jsonl"
        traces = {file: Trace.read(file) for file in place.glob("*.jsonl")}
        return TracedRun(
            process.returncode, out, err, output, traces.get(own, Trace([])), [*traces.values()]
        )

    def train(self, keys, *more, **settings):
        """Also asserts that it ends well, in the backend that was asked for, and breaks no rule."""
        run = self.run(keys, *more, **settings)
        violations = [each for trace in run.traces for each in trace.violations]
        assert not violations, "\n".join(violations)
        assert run.code == 0, run.err
        assert "cannot be used" not in run.err, run.err
        assert run.summary["compile_backend"] == (JOB | keys)["training.compile_backend"]
        return run

    def an_update(self, keys, find, **settings):
        """How many calls `find` takes from a trace for each further update, for each rank."""
        found = {}
        for updates in (16, 40):
            # In a second epoch, since a device keeps the samples only if it will use them again.
            length = training(training_epochs=2, max_steps=UPDATES_AN_EPOCH + updates)
            run = self.train(keys | length, **settings)
            found[updates] = sorted(len(find(trace)) for trace in run.traces)
        return [(b - a) / (40 - 16) for a, b in zip(found[16], found[40], strict=True)]
