"""Parses the build's sources much as a Mac would, so that they stay buildable there.

That is with Clang and libc++, with int64_t as `long long` while size_t stays `unsigned long`, and
without __linux__. The C library's headers are still glibc's, code under __APPLE__ is not read, and
nothing is linked.
"""

import argparse
import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from units import BUILD, ROOT, batches, check_all, entry_for, joined

PACKAGES = ROOT / "tools/libcxx.yml"
HEADERS = ROOT / "tools/like_macos"
PREFIX = ROOT / ".dev/libcxx"


def install_libcxx() -> None:
    stamp = PREFIX / ".installed"
    if stamp.exists() and stamp.read_text() == PACKAGES.read_text():
        return
    print(f"lint: installing {PACKAGES.name} into {PREFIX} (once)", flush=True)
    environment = os.environ | {"CONDA_ALWAYS_YES": "true", "MAMBA_ALWAYS_YES": "true"}
    tool = shutil.which("micromamba") or shutil.which("mamba") or shutil.which("conda")
    if tool is None:
        # ./dev has fetched this one, for its own environment.
        tool = str(ROOT / ".dev/micromamba")
        environment["MAMBA_ROOT_PREFIX"] = str(ROOT / ".dev/packages")
    shutil.rmtree(PREFIX, ignore_errors=True)
    command = [tool, "env", "create", "--quiet", "--prefix", str(PREFIX), "--file", str(PACKAGES)]
    subprocess.run(command, env=environment, check=True)
    stamp.write_text(PACKAGES.read_text())


def as_on_macos(flags: list[str], is_c: bool) -> list[str]:
    """`flags` starts with the build's compiler."""
    compiler = "clang" if is_c else "clang++"
    library = [] if is_c else ["-nostdinc++", "-isystem", str(PREFIX / "include/c++/v1")]
    system = ["-isystem", str(HEADERS), "-include", str(HEADERS / "not_linux.h")]
    # The build gives GCC's own options only to GCC.
    own = [flag for flag in flags[1:] if flag != "-fno-semantic-interposition"]
    return [shutil.which(compiler) or compiler, *library, *system, *own]


def compiles(build: Path) -> bool:
    if sys.platform == "darwin":
        print("lint: SKIPPED portability, which the build itself has shown", flush=True)
        return True
    print("lint: portability", flush=True)
    install_libcxx()
    database = build / "lint/portability/compile_commands.json"
    database.parent.mkdir(parents=True, exist_ok=True)
    units = []
    for files, flags, folder in batches(build, Path("/")):
        is_c = files[0].suffix == ".c"
        ours = as_on_macos(flags, is_c)
        if is_c or len(files) == 1:
            units += [entry_for(file, ours, folder) for file in files]
        else:
            units.append(joined(files, ours, folder, database.parent))
    database.write_text(json.dumps(units, indent=2))
    settings = [*sorted(ROOT.glob("environment*.yml")), PACKAGES, *sorted(HEADERS.rglob("*.h"))]
    only_parse = ["-fsyntax-only", "-Qunused-arguments"]
    return check_all(
        "portability", database, settings, lambda unit: shlex.split(unit["command"]) + only_parse
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", nargs="?", type=Path, default=BUILD, help="a configured folder")
    sys.exit(0 if compiles(parser.parse_args().build.resolve()) else 1)
