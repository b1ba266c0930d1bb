"""Runs every linter. clang-tidy skips a file that passed with the same text, headers and flags."""

import argparse
import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build"
PASSED = BUILD / "clang-tidy-passed"
SOURCE_FOLDERS = ("host", "sdk", "plugins", "tests")

Entry = dict[str, str]


def run(*command: str | Path) -> bool:
    print(f"lint: {command[0]}", flush=True)
    return subprocess.run(command, cwd=ROOT, check=False).returncode == 0


def sources(*patterns: str) -> list[Path]:
    return sorted(
        file
        for folder in SOURCE_FOLDERS
        for pattern in patterns
        for file in (ROOT / folder).rglob(pattern)
    )


def each_source(build: Path) -> Iterator[Entry]:
    """A command for each source of a unity batch, since many checks skip included files."""
    # clang-scan-deps looks for clang's own headers beside the compiler, and CUDA's has none.
    own_headers = subprocess.check_output(["clang", "-print-resource-dir"], text=True).strip()
    for entry in json.loads((build / "compile_commands.json").read_text()):
        file = Path(entry["file"])
        batched = file.is_relative_to(build) and file.parent.name == "Unity"
        names = re.findall(r'^#include "(.+)"$', file.read_text(), re.M) if batched else [str(file)]
        words = shlex.split(entry["command"])
        flags = [*words[: words.index("-o")], "-resource-dir", own_headers]
        for name in names:
            command = shlex.join([*flags, "-c", name])
            yield {"directory": entry["directory"], "command": command, "file": name}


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
            paths = {Path(os.path.normpath(name)) for name in job["file-deps"]}
            files[job["input-file"]] |= paths & ours
    return dict(files)


def tidy(database: Path, included: dict[str, set[Path]], entry: Entry) -> bool:
    settings = [ROOT / "environment.yml", ROOT / ".clang-tidy", *sources(".clang-tidy")]
    digest = hashlib.sha256(entry["command"].encode())
    for file in settings + sorted(included[entry["file"]]):
        digest.update(file.read_bytes())
    stamp = PASSED / digest.hexdigest()
    if stamp.exists():
        return True
    command = ["clang-tidy", "--quiet", "-p", str(database.parent), entry["file"]]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode == 0:
        stamp.touch()
    else:
        print(done.stdout or done.stderr, flush=True)
    return done.returncode == 0


def tidy_all(build: Path, below: Path) -> bool:
    print("lint: clang-tidy", flush=True)
    PASSED.mkdir(exist_ok=True)
    chosen = [entry for entry in each_source(build) if Path(entry["file"]).is_relative_to(below)]
    database = build / "lint/compile_commands.json"
    database.parent.mkdir(exist_ok=True)
    database.write_text(json.dumps(chosen, indent=2))
    included = included_files(database)
    if included is None:
        return False
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(functools.partial(tidy, database, included), chosen))
    return bool(results) and all(results)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fix", action="store_true", help="format the files, and stop there")
    parser.add_argument("--cuda", action="store_true", help="only clang-tidy, on the CUDA plugin")
    c_files = sources("*.c", "*.h", "*.cpp", "*.hpp")
    arguments = parser.parse_args()
    if arguments.cuda:
        results = [tidy_all(BUILD / "cuda", ROOT / "plugins/cuda")]
    elif arguments.fix:
        results = [
            run("clang-format", "-i", *c_files),
            run("ruff", "format", "-q"),
            run("ruff", "check", "-q", "--fix"),
        ]
    else:
        results = [
            run("clang-format", "--dry-run", "-Werror", *c_files),
            run("ruff", "format", "-q", "--diff"),
            run("ruff", "check", "-q"),
            run("mypy"),
            run("shellcheck", "dev", ".ci/run", "host/cli/completion/trainhost.bash"),
            tidy_all(BUILD, ROOT),
        ]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
