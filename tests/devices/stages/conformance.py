"""check-plugin, for each compile backend."""

import subprocess

from tests.benchmarks.workloads import Misses, print_heading, print_row
from tests.devices.stages.host import Host, side_by_side


def conformance(host: Host) -> Misses:
    def check(backend: str) -> subprocess.CompletedProcess[str]:
        command = [*host.command, "check-plugin", host.device, "--compile-backend", backend]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    # Inductor would take a minute for each of the suite's models.
    backends = [backend for backend in host.backends if backend != "inductor"]
    print_heading("Backend", "Checks")
    for backend, done in zip(backends, side_by_side(check, backends), strict=True):
        print_row(backend, done.stdout.strip().rpartition("\n")[2])
        if done.returncode != 0 or "cannot be used" in done.stderr:
            yield f"check-plugin in {backend}:\n{done.stdout}{done.stderr}"
