"""check_device.py on the stand-in, so that a real GPU's time is not spent on finding a typo.

The stand-in computes nothing, so a stage may find that numbers are wrong. It must still reach its
end, and every run that it starts must succeed.
"""

import re
import shlex
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.devices.check_device import STAGES
from tests.devices.simulated import stand_in
from tests.end_to_end.program import BINARY, ROOT

# Inductor takes a minute for each model, and test_inductor.py has its way through the plugin.
ARGUMENTS = ["cuda", "--host", str(BINARY), "--skip", "inductor"]
# A warm-up that rejects a backend for its numbers is no sign of a typo.
FALLBACK = r"cannot be used(?!: its [a-z ]+ is off by)"
BROKEN = rf"Traceback|exit code \d|it used \w+:|{FALLBACK}|does not list its process"


def rehearse(stage, folder, prelude=""):
    """`prelude` is Python that runs first."""
    # CUDA's environment has all that the command needs but PyYAML.
    (folder / "yaml").symlink_to(Path(yaml.__file__).parent)
    prefix = stand_in.CUDA_PYTHON.parents[1]
    variables = stand_in.environment(usage=folder) | {
        "CONDA_PREFIX": str(prefix),
        "CMAKE_GENERATOR": "Ninja",
        "HOME": str(folder),
        "PATH": f"{Path(__file__).parent}:{prefix}/bin:/usr/bin:/bin",
        "PYTHONPATH": str(folder),
        "TORCHINDUCTOR_CACHE_DIR": str(stand_in.FOLDER / "inductor"),
    }
    script = f"{prelude}\nfrom tests.devices.check_device import main\nraise SystemExit(main())"
    report = folder / "report.md"
    options = ["--stage", stage, "--output", str(report)]
    command = shlex.join(["python3", "-c", script, *ARGUMENTS, *options])
    activate = 'for each in "$CONDA_PREFIX"/etc/conda/activate.d/*.sh; do source "$each"; done'
    done = subprocess.run(
        ["bash", "-c", f"{activate} >/dev/null; exec {command}"],
        cwd=ROOT,
        env=variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=3600,
        check=False,
    )
    print(done.stdout)
    assert not re.search(BROKEN, done.stdout), f"the stage is broken:\n{done.stdout[-4000:]}"
    assert done.returncode in (0, 1)
    assert re.search(rf"^## {stage}$.*^\|.*^This stage took", report.read_text(), re.M | re.S)


@pytest.mark.parametrize("stage", STAGES)
def test_each_stage_runs_to_its_end(stage, tmp_path):
    rehearse(stage, tmp_path)


@pytest.mark.parametrize(
    ("typo", "shown"),
    [
        ("del parity.read_weights", "NameError"),
        ("parity.OPTIONS['learnig_rate'] = 0.1", "unknown key training.learnig_rate"),
    ],
)
def test_a_typo_in_a_stage_is_caught(typo, shown, tmp_path):
    with pytest.raises(AssertionError, match=f"(?s)the stage is broken.*{shown}"):
        rehearse("parity", tmp_path, f"from tests.devices.stages import parity\n{typo}")
