"""Makes the wheel from a finished build. `./dev package wheel` calls it.

The wheel holds the host's part, with the libraries that it bundles. Those would clash with the
copies that the system, PyTorch or another wheel has loaded into the same process, and the C++
library is newer than manylinux allows. So each gets a name of its own, and so does every symbol
that it defines.
"""

import argparse
import re
import shutil
import subprocess
import sys
import tomllib
from importlib import metadata
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build"
WORK = BUILD / "wheel"
SOURCE = ROOT / "host/python"
PREFIX = "trainhost_"
LINKERS_OWN = {"_init", "_fini", "_end", "_edata", "__bss_start"}


def run(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def install(prefix: Path, *parts: str) -> None:
    for part in parts:
        run("cmake", "--install", BUILD, "--prefix", prefix, "--component", part)


def extension_for(python: Path) -> Path:
    """The extension module for a Python that is too old for nanobind's stable ABI."""
    prefix, folder = WORK / "prefix", BUILD / "wheel-extension"
    install(prefix, "host", "sdk")
    nanobind = run(sys.executable, "-m", "nanobind", "--cmake_dir").strip()
    settings = [f"-DPython_EXECUTABLE={python.absolute()}", f"-Dnanobind_DIR={nanobind}"]
    settings += [f"-DCMAKE_PREFIX_PATH={prefix}", "-DCMAKE_BUILD_TYPE=Release"]
    run("cmake", "--fresh", "-S", SOURCE, "-B", folder, "-G", "Ninja", *settings)
    run("cmake", "--build", folder)
    return next(folder.glob("python/trainhost/_core.cpython-*.so"))


def defined_symbols(file: Path) -> set[str]:
    lines = run("nm", "--dynamic", "--defined-only", "--without-symbol-versions", file).splitlines()
    # The absolute ones only name the library's versions.
    return {name for _, kind, name in map(str.split, lines) if kind != "A"}


def c_library_symbols() -> set[str]:
    paths = re.findall(r"=> (\S+/lib[cm]\.so\.6)", run("ldd", BUILD / "bin/trainhost"))
    return set().union(*(defined_symbols(Path(path)) for path in paths))


def make_private(package: Path) -> None:
    folder = package / "lib/trainhost"
    # Open MPI is the machine's own, and no wheel may ask for it.
    (folder / "libtrainhost_mpi.so").unlink(missing_ok=True)
    others = [file for file in folder.glob("*.so*") if not file.name.startswith("libtrainhost")]
    # Links, which a wheel cannot hold, give way to the one name that a library is loaded by.
    new_names = {file.name: PREFIX + file.resolve().name for file in others}
    for file in sorted(others, key=lambda file: not file.is_symlink()):
        if file.is_symlink():
            file.unlink()
        else:
            file.rename(folder / new_names[file.name])
    bundled = {folder / name for name in new_names.values()}

    symbols = set().union(*map(defined_symbols, bundled)) - LINKERS_OWN - c_library_symbols()
    renames = WORK / "symbols.txt"
    renames.write_text("".join(f"{name} {PREFIX}{name}\n" for name in sorted(symbols)))
    for file in [*package.rglob("*.so*"), package / "bin/trainhost"]:
        if "share" in file.relative_to(package).parts:
            continue
        run("strip", "--strip-unneeded", file)
        edits = ["--set-soname", file.name] if file in bundled else []
        for needed in run("patchelf", "--print-needed", file).split():
            edits += ["--replace-needed", needed, new_names[needed]] if needed in new_names else []
        ways = [place.relative_to(file.parent, walk_up=True) for place in (folder, folder.parent)]
        # auditwheel would take these versions for the system's, whichever library has them.
        versions = rb"(?<=\0)(GLIBCXX|CXXABI|GCC|ZLIB)(?=_\d)"
        file.write_bytes(re.sub(versions, lambda found: found[0].lower(), file.read_bytes()))
        run("patchelf", "--rename-dynamic-symbols", renames, file)
        if edits:
            run("patchelf", *edits, file)
        run(
            "patchelf", "--force-rpath", "--set-rpath", ":".join(f"$ORIGIN/{w}" for w in ways), file
        )


def write_metadata(tree: Path) -> None:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    version = run(BUILD / "bin/trainhost", "--version").split()[1]
    fields = [("Metadata-Version", "2.1"), ("Name", project["name"]), ("Version", version)]
    fields += [("Summary", project["description"]), ("Requires-Python", project["requires-python"])]
    fields += [("Requires-Dist", each) for each in project["dependencies"]]
    fields += [("Description-Content-Type", "text/markdown")]
    info = tree / f"trainhost-{version}.dist-info"
    info.mkdir()
    head = "".join(f"{name}: {value}\n" for name, value in fields)
    (info / "METADATA").write_text(f"{head}\n{(ROOT / project['readme']).read_text()}")
    scripts = "".join(f"{name} = {call}\n" for name, call in project["scripts"].items())
    (info / "entry_points.txt").write_text(f"[console_scripts]\n{scripts}")
    tag = f"cp311-abi3-linux_{run('uname', '-m').strip()}"
    (info / "WHEEL").write_text(
        f"Wheel-Version: 1.0\nGenerator: trainhost\nRoot-Is-Purelib: false\nTag: {tag}\n"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("old_python", type=Path, help="a Python 3.11, with its headers")
    old_python = parser.parse_args().old_python
    shutil.rmtree(WORK, ignore_errors=True)
    tree = WORK / "tree"
    package = tree / "trainhost"
    shutil.copytree(SOURCE / "trainhost", package, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(SOURCE / "trainhost_command.py", tree)
    for extension in (BUILD / "python/trainhost/_core.abi3.so", extension_for(old_python)):
        shutil.copy(extension, package)
    install(package, "host")
    make_private(package)
    [licence] = [file for file in metadata.files("nanobind") or [] if file.name == "LICENSE"]
    (package / "share/trainhost/licences/nanobind.txt").write_text(licence.read_text())
    write_metadata(tree)
    run(sys.executable, "-m", "wheel", "pack", tree, "--dest-dir", WORK)

    # With nothing left to copy in, this checks the libraries and gives the wheel its tag.
    packages = BUILD / "packages"
    for earlier in packages.glob("trainhost-*.whl"):
        earlier.unlink()
    # glibc 2.34's start-up code asks for x86-64-v2, as that manylinux's own image does.
    repair = ["auditwheel", "repair", "--disable-isa-ext-check", "--wheel-dir", str(packages)]
    run(*repair, next(WORK.glob("*.whl")))
    print(next(packages.glob("trainhost-*.whl")))


if __name__ == "__main__":
    main()
