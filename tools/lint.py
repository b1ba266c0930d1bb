"""Runs every linter. clang-tidy skips a file that passed with the same text, headers and flags."""

import argparse
import functools
import hashlib
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build"
PASSED = BUILD / "clang-tidy-passed"
SOURCE_FOLDERS = ("host", "sdk", "plugins", "tests")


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


@functools.cache
def included_files() -> dict[str, list[Path]]:
    """For each object file, what the compiler read of this project to make it."""
    ours = set(sources("*"))
    listing = subprocess.check_output(["ninja", "-t", "deps"], cwd=BUILD, text=True)
    files: dict[str, list[Path]] = {}
    for block in listing.strip().split("\n\n"):
        head, *lines = block.splitlines()
        paths = {Path(os.path.normpath(BUILD / line.strip())) for line in lines}
        files[os.path.normpath(BUILD / head.split(": #deps")[0])] = sorted(paths & ours)
    return files


def tidy(entry: dict[str, str]) -> bool:
    settings = [ROOT / "environment.yml", ROOT / ".clang-tidy", *sources(".clang-tidy")]
    digest = hashlib.sha256(entry["command"].encode())
    for file in settings + included_files()[os.path.normpath(BUILD / entry["output"])]:
        digest.update(file.read_bytes())
    stamp = PASSED / digest.hexdigest()
    if stamp.exists():
        return True
    command = ["clang-tidy", "--quiet", "-p", str(BUILD), entry["file"]]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode == 0:
        stamp.touch()
    else:
        print(done.stdout or done.stderr, flush=True)
    return done.returncode == 0


def tidy_all() -> bool:
    print("lint: clang-tidy", flush=True)
    PASSED.mkdir(exist_ok=True)
    entries = json.loads((BUILD / "compile_commands.json").read_text())
    included_files()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(tidy, entries))
    return all(results)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fix", action="store_true", help="format the files, and stop there")
    c_files = sources("*.c", "*.h", "*.cpp", "*.hpp")
    if parser.parse_args().fix:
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
            run("shellcheck", "dev", ".ci/run"),
            tidy_all(),
        ]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
