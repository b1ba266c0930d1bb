"""Runs every linter.

Most of clang-tidy's time goes to library headers, so it reads each of the build's unity batches as
one file. It skips one that has passed, in any checkout, with the same text, headers and flags.
"""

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
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
PASSED = CACHE / "trainhost-dev/clang-tidy-passed"
SOURCE_FOLDERS = ("host", "sdk", "plugins", "tests")

START = "// The text of "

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


def tidy(database: Path, included: dict[str, set[Path]], entry: Entry) -> bool:
    settings = [
        *sorted(ROOT.glob("environment*.yml")),
        ROOT / ".clang-tidy",
        *sources(".clang-tidy"),
    ]
    digest = hashlib.sha256(entry["command"].replace(str(ROOT), "").encode())
    for file in [*settings, Path(entry["file"]), *sorted(included[entry["file"]])]:
        digest.update(file.read_bytes())
    stamp = PASSED / digest.hexdigest()
    if stamp.exists():
        return True
    command = ["clang-tidy", "--quiet", "-p", str(database.parent), entry["file"]]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode == 0:
        stamp.touch()
    else:
        print(with_own_places(done.stdout or done.stderr, Path(entry["file"])), flush=True)
    return done.returncode == 0


def tidy_all(build: Path, below: Path, each: bool) -> bool:
    print("lint: clang-tidy", flush=True)
    PASSED.mkdir(parents=True, exist_ok=True)
    database = build / "lint/joined/compile_commands.json"
    database.parent.mkdir(parents=True, exist_ok=True)
    singles: list[Entry] = []
    chosen: list[Entry] = []
    for files, flags, folder in batches(build, below):
        own = [entry_for(file, flags, folder) for file in files]
        singles += own
        # The C examples have settings of their own.
        is_joined = not each and len(files) > 1 and files[0].suffix == ".cpp"
        chosen += [joined(files, flags, folder, database.parent)] if is_joined else own
    (build / "lint/compile_commands.json").write_text(json.dumps(singles, indent=2))
    database.write_text(json.dumps(chosen, indent=2))
    included = included_files(database)
    if included is None:
        return False
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(functools.partial(tidy, database, included), chosen))
    return bool(results) and all(results)


def renew_key_reference() -> bool:
    page = ROOT / "docs/configuration.md"
    keys = subprocess.check_output([BUILD / "bin/trainhost", "keys"], text=True)
    page.write_text(page.read_text().partition("\n### common\n")[0] + keys)
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fix", action="store_true", help="format the files, and stop there")
    parser.add_argument("--cuda", action="store_true", help="only clang-tidy, on the CUDA plugin")
    parser.add_argument(
        "--each", action="store_true", help="have clang-tidy read each source alone"
    )
    c_files = sources("*.c", "*.h", "*.cpp", "*.hpp", "*.def")
    arguments = parser.parse_args()
    if arguments.cuda:
        results = [tidy_all(BUILD / "cuda", ROOT / "plugins/cuda", arguments.each)]
    elif arguments.fix:
        results = [
            run("clang-format", "-i", *c_files),
            run("ruff", "format", "-q"),
            run("ruff", "check", "-q", "--fix"),
            renew_key_reference(),
        ]
    else:
        results = [
            run("clang-format", "--dry-run", "-Werror", *c_files),
            run("ruff", "format", "-q", "--diff"),
            run("ruff", "check", "-q"),
            run("mypy"),
            run("shellcheck", "dev", ".ci/run", "host/cli/completion/trainhost.bash"),
            tidy_all(BUILD, ROOT, arguments.each),
        ]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
