"""The build's sources as units for Clang's tools, and a memory of those that have passed.

Most of such a tool's time goes to library headers, so each of the build's unity batches is one
unit. A unit is skipped if it has passed, in any checkout, with the same text, headers and flags.
"""

import hashlib
import json
import os
import re
import shlex
import subprocess
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
SOURCE_FOLDERS = ("host", "sdk", "plugins", "tests")

START = "// The text of "

Entry = dict[str, str]


def sources(*patterns: str) -> list[Path]:
    return sorted(
        file
        for folder in SOURCE_FOLDERS
        for pattern in patterns
        for file in (ROOT / folder).rglob(pattern)
    )


def entry_for(file: Path, flags: list[str], folder: str) -> Entry:
    return {
        "directory": folder,
        "command": shlex.join([*flags, "-c", str(file)]),
        "file": str(file),
    }


def batches(build: Path, below: Path) -> Iterator[tuple[list[Path], list[str], str]]:
    """The sources that the build compiles together, with their flags and working folder."""
    # clang-scan-deps looks for clang's own headers beside the compiler, and CUDA's has none.
    own_headers = subprocess.check_output(["clang", "-print-resource-dir"], text=True).strip()
    for entry in json.loads((build / "compile_commands.json").read_text()):
        file = Path(entry["file"])
        batched = file.is_relative_to(build) and file.parent.name == "Unity"
        names = re.findall(r'^#include "(.+)"$', file.read_text(), re.M) if batched else [str(file)]
        words = shlex.split(entry["command"])
        flags = [*words[: words.index("-o")], "-resource-dir", own_headers]
        if files := [Path(name) for name in names if Path(name).is_relative_to(below)]:
            yield files, flags, entry["directory"]


def joined(files: list[Path], flags: list[str], folder: str, into: Path) -> Entry:
    """Their texts in one file, since many checks pass over what is only included."""
    name = hashlib.sha256(" ".join(str(file.relative_to(ROOT)) for file in files).encode())
    whole = into / f"{name.hexdigest()[:16]}.cpp"
    whole.write_text(
        "".join(f"{START}{file.relative_to(ROOT)}\n{file.read_text()}" for file in files)
    )
    beside = sorted({f"-iquote{file.parent}" for file in files})
    return entry_for(whole, flags + beside, folder)


def with_own_places(report: str, file: Path) -> str:
    """Names each place in a joined file by the source that it is from."""
    places = []
    source, number = str(file), 0
    for line in file.read_text().split("\n"):
        number += 1
        if line.startswith(START):
            source, number = line.removeprefix(START), 0
        places.append(f"{source}:{number}")
    return re.sub(rf"{re.escape(str(file))}:(\d+)", lambda found: places[int(found[1]) - 1], report)


def included_files(database: Path) -> dict[str, set[Path]] | None:
    """For each source, what the compiler reads of this project. None if a header is missing."""
    command = ["clang-scan-deps", "-format=experimental-full", f"-compilation-database={database}"]
    done = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    if done.returncode != 0:
        return None
    ours = set(sources("*"))
    files: dict[str, set[Path]] = defaultdict(set)
    for unit in json.loads(done.stdout)["translation-units"]:
        for job in unit["commands"]:
            paths = {Path(name).resolve() for name in job["file-deps"]}
            files[job["input-file"]] |= paths & ours
    return dict(files)


def check_all(
    name: str, database: Path, settings: list[Path], command_of: Callable[[Entry], list[str]]
) -> bool:
    """Runs a command for each unit of `database` that has not passed with these `settings`."""
    passed = CACHE / f"trainhost-dev/{name}-passed"
    passed.mkdir(parents=True, exist_ok=True)
    included = included_files(database)
    if included is None:
        return False

    def check(entry: Entry) -> bool:
        digest = hashlib.sha256(entry["command"].replace(str(ROOT), "").encode())
        for file in [*settings, Path(entry["file"]), *sorted(included[entry["file"]])]:
            digest.update(file.read_bytes())
        stamp = passed / digest.hexdigest()
        if stamp.exists():
            return True
        done = subprocess.run(command_of(entry), capture_output=True, text=True, check=False)
        if done.returncode == 0:
            stamp.touch()
        else:
            print(with_own_places(done.stdout or done.stderr, Path(entry["file"])), flush=True)
        return done.returncode == 0

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(check, json.loads(database.read_text())))
    return bool(results) and all(results)
