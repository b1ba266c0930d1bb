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
def included_files(build: Path) -> dict[str, list[Path]]:
    """For each object file, what the compiler read of this project to make it."""
    ours = set(sources("*"))
    listing = subprocess.check_output(["ninja", "-t", "deps"], cwd=build, text=True)
    files: dict[str, list[Path]] = {}
    for block in listing.strip().split("\n\n"):
        head, *lines = block.splitlines()
        paths = {Path(os.path.normpath(build / line.strip())) for line in lines}
        files[os.path.normpath(build / head.split(": #deps")[0])] = sorted(paths & ours)
    return files


def tidy(build: Path, entry: dict[str, str]) -> bool:
    settings = [ROOT / "environment.yml", ROOT / ".clang-tidy", *sources(".clang-tidy")]
    digest = hashlib.sha256(entry["command"].encode())
    for file in settings + included_files(build)[os.path.normpath(build / entry["output"])]:
        digest.update(file.read_bytes())
    stamp = PASSED / digest.hexdigest()
    if stamp.exists():
        return True
    command = ["clang-tidy", "--quiet", "-p", str(build), entry["file"]]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode == 0:
        stamp.touch()
    else:
        print(done.stdout or done.stderr, flush=True)
    return done.returncode == 0


def tidy_all(build: Path, below: Path) -> bool:
    print("lint: clang-tidy", flush=True)
    PASSED.mkdir(exist_ok=True)
    entries = json.loads((build / "compile_commands.json").read_text())
    chosen = [entry for entry in entries if Path(entry["file"]).is_relative_to(below)]
    included_files(build)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(functools.partial(tidy, build), chosen))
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
