"""Runs every linter."""

import argparse
import json
import subprocess
import sys
from pathlib import Path

import portability
from units import BUILD, ROOT, Entry, batches, check_all, entry_for, joined, sources


def run(*command: str | Path) -> bool:
    print(f"lint: {command[0]}", flush=True)
    return subprocess.run(command, cwd=ROOT, check=False).returncode == 0


def tidy_all(build: Path, below: Path, each: bool) -> bool:
    print("lint: clang-tidy", flush=True)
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
    settings = [
        *sorted(ROOT.glob("environment*.yml")),
        ROOT / ".clang-tidy",
        *sources(".clang-tidy"),
    ]
    command = ["clang-tidy", "--quiet", "-p", str(database.parent)]
    return check_all("clang-tidy", database, settings, lambda entry: [*command, entry["file"]])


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
    c_files = sources("*.c", "*.h", "*.cpp", "*.hpp", "*.cu", "*.cuh", "*.def")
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
            run(
                "shellcheck",
                "dev",
                ".ci/run",
                "host/cli/completion/trainhost.bash",
                "tests/devices/simulated/nvidia-smi",
            ),
            tidy_all(BUILD, ROOT, arguments.each),
            portability.compiles(BUILD),
        ]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
