"""Lets pip install from a checkout or a git URL. ./dev brings the compiler and the libraries."""

import os
import shutil
import subprocess
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]


def build_wheel(
    wheel_directory: str,
    config_settings: dict[str, Any] | None = None,
    metadata_directory: str | None = None,
) -> str:
    # pip isolates its own Python through these, which would break the environment's.
    environment = {name: text for name, text in os.environ.items() if not name.startswith("PYTHON")}
    subprocess.run([ROOT / "dev", "package", "wheel"], env=environment, check=True)
    wheel = next((ROOT / "build/packages").glob("trainhost-*.whl"))
    shutil.copy(wheel, wheel_directory)
    return wheel.name


class UnsupportedOperation(Exception):
    """Tells a build tool to make the wheel from the checkout itself."""


def build_sdist(sdist_directory: str, config_settings: dict[str, Any] | None = None) -> str:
    raise UnsupportedOperation("trainhost has no source distribution; build the wheel")
