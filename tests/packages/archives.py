"""What `./dev package` has made, and a machine that has nothing else."""

import subprocess
import sys
from pathlib import Path

from tests.end_to_end.program import BUILD, ROOT

# A user's own PATH, with the environment's compilers, CMake and Python for tools.
TOOLS = f"{sys.prefix}/bin:/usr/bin:/bin"


def archive(part: str) -> Path:
    [file] = BUILD.glob(f"packages/trainhost-*-{part}.tar.gz")
    return file


def unpack(folder: Path, *parts: str) -> Path:
    """Returns the installation's prefix."""
    for part in parts:
        subprocess.run(["tar", "-xzf", archive(part), "-C", folder], check=True)
    return folder / "trainhost"


def without(*folders: Path) -> list[str]:
    """The start of a command, for which these folders and the repository are empty."""
    mounts = "".join(f'mount -t tmpfs none "${n + 1}" && ' for n in range(len(folders) + 1))
    script = f'{mounts}shift {len(folders) + 1} && exec "$@"'
    return [
        "unshare",
        "--map-root-user",
        "--mount",
        "sh",
        "-c",
        script,
        "sh",
        *map(str, [ROOT, *folders]),
    ]
