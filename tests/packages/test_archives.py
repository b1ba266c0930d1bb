"""The archives and installations, where the sources, the build and the environment are not."""

import functools
import hashlib
import json
import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.io import savemat, wavfile

from tests.end_to_end.program import ROOT, Program, Run
from tests.packages.archives import TOOLS, archive, unpack, without

WHEEL_PYTHON = ROOT / ".dev/wheel/bin/python"


class Installed(Program):
    def __init__(self, folder, prefix):
        super().__init__(folder)
        self.prefix = prefix

    def alone(self, *arguments, **options):
        start = without()
        return self(
            *start[1:], self.prefix / "bin/trainhost", *arguments, binary=start[0], **options
        )

    def beside_sources(self, *arguments, **options):
        return self(*arguments, binary=self.prefix / "bin/trainhost", **options)

    def backends(self):
        return {each["name"]: each for each in json.loads(self.alone("backends", "--json").out)}

    def quickstart(self, call, *more):
        words, output = self.arguments({}, self.prefix / "share/trainhost/quickstart.yaml", None)
        return call(*words, *more, output=output)

    def build_example(self, name, *settings, more=""):
        source = shutil.copytree(
            self.prefix / f"share/trainhost/sdk/examples/{name}", self.folder / name
        )
        with (source / "CMakeLists.txt").open("a") as project:
            project.write(more)
        start = [
            "-S",
            source,
            "-GNinja",
            "-DCMAKE_BUILD_TYPE=Release",
            f"-DCMAKE_PREFIX_PATH={self.prefix}",
        ]
        for words in (
            ["-B", source / "build", *start, *settings],
            ["--build", source / "build", "--parallel", "2"],
        ):
            subprocess.run(["cmake", *words], env={"PATH": TOOLS}, check=True)
        return source / f"build/libtrainhost_{name}.so"


@pytest.fixture
def installed(tmp_path):
    (tmp_path / "a folder").mkdir()
    yield Installed(tmp_path, unpack(tmp_path / "a folder", "host"))
    shutil.rmtree(tmp_path / "a folder")


def add(installed, *parts):
    unpack(installed.prefix.parent, *parts)


def require_learned(run: Run):
    assert run.summary["status"] == "completed"
    assert run.summary["test"]["accuracy"] > 0.9


def test_the_sources_are_really_hidden():
    assert subprocess.check_output([*without(), "ls", "-A", ROOT]) == b""
    assert Path(sys.prefix).is_relative_to(ROOT)


def test_archives_share_no_file_and_match_their_checksums():
    seen = set()
    for part in ("host", "sdk", "cpu", "mps"):
        file = archive(part)
        with tarfile.open(file) as tar:
            names = {member.name for member in tar if not member.isdir()}
        assert not names & seen
        seen |= names
        digest = hashlib.sha256(file.read_bytes()).hexdigest()
        assert Path(f"{file}.sha256").read_text().startswith(digest)


def test_the_host_trains_alone_and_the_cpu_archive_adds_libtorch(installed):
    assert re.search(r"trainhost \d\S+.*ABI 1\.\d", installed.alone("--version").out, re.S)
    assert list(installed.backends()) == ["cpu"]
    run = installed.quickstart(installed.alone)
    require_learned(run)
    assert not run.err
    assert (run.folder / "model.onnx").exists()
    installed.alone("export", run.folder, "--format", "c")
    eager = ["--set", "training.compile_backend=eager"]
    refused = installed.quickstart(functools.partial(installed.alone, code=3), *eager)
    assert "cpu archives" in refused.err
    add(installed, "cpu")
    require_learned(installed.quickstart(installed.alone, *eager))
    installed.alone("check-plugin", "cpu")


def test_a_plugin_without_its_libtorch_says_what_to_supply(installed):
    add(installed, "cpu", "mps")
    problem = installed.backends()["mps"]["problem"]
    assert re.search(
        r"libtorch.*It needs LibTorch \d+\.\d+.*lib/trainhost/plugins/mps", problem, re.S
    )
    (installed.prefix / "lib/trainhost/plugins/mps").symlink_to("cpu")
    assert installed.backends()["mps"]["runtime"].startswith("LibTorch")


def test_one_host_trains_on_two_libtorch_releases(installed):
    add(installed, "cpu", "sdk")
    ask = "import torch; print(torch.__path__[0])"
    folder = subprocess.check_output([WHEEL_PYTHON, "-c", ask], text=True).strip()
    plugin = installed.build_example("thrifty", f"-DTRAINHOST_TORCH_FOLDER={folder}")
    listing = installed.beside_sources("backends", "--json", "--plugin-dir", plugin.parent)
    runtimes = {each["name"]: each["runtime"] for each in json.loads(listing.out)}
    assert runtimes["thrifty"].startswith("LibTorch 2.11")
    assert not torch.__version__.startswith("2.11")  # which the CPU's backends are built on
    eager = ["--set", "training.compile_backend=eager"]
    ours = installed.quickstart(installed.beside_sources, "--backend", "cpu", *eager)
    theirs = installed.quickstart(installed.beside_sources, "--backend", plugin, *eager)
    require_learned(theirs)
    assert theirs.metrics[0]["train_loss"] == pytest.approx(ours.metrics[0]["train_loss"], rel=0.01)
    installed.beside_sources("check-plugin", plugin)
    require_one_symbol(plugin)


def require_one_symbol(plugin):
    listing = subprocess.check_output(["nm", "-D", "--defined-only", "-j", plugin], text=True)
    assert listing.split() == ["trainhost_plugin_entry"]


def test_the_c_example_built_by_clang_trains(installed):
    add(installed, "sdk")
    plugin = installed.build_example("plain", "-DCMAKE_C_COMPILER=clang")
    assert b"clang version" in plugin.read_bytes()
    require_one_symbol(plugin)
    subprocess.run(["cmake", "--install", plugin.parent, "--prefix", installed.prefix], check=True)
    run = installed.quickstart(installed.alone, "--backend=plain", "--set=training.model_name=mlp")
    assert run.summary["backend"] == "plain"
    require_learned(run)


def test_a_vendors_plugin_bundles_its_own_libraries_and_others(installed):
    add(installed, "sdk")
    more = f"""
        file(WRITE ${{CMAKE_BINARY_DIR}}/driver.c "int driver(void) {{ return 1; }}")
        add_library(driver SHARED ${{CMAKE_BINARY_DIR}}/driver.c)
        target_link_libraries(trainhost_plain PRIVATE
            -Wl,--no-as-needed driver {sys.prefix}/lib/libsleef.so)
        trainhost_package_plugin(plain BUNDLE)"""
    build = installed.build_example("plain", more=more).parent
    subprocess.run(["cmake", "--install", build, "--prefix", installed.prefix], check=True)
    shutil.rmtree(build)
    assert installed.backends()["plain"]["available"]
    shutil.rmtree(installed.prefix / "lib/trainhost/plugins/plain")
    assert "libdriver.so" in installed.backends()["plain"]["problem"]


def test_an_installation_from_a_clone_outlives_it(tmp_path):
    clone = tmp_path / "clone"
    subprocess.run(["git", "clone", "--quiet", ROOT.as_uri(), clone], check=True)
    try:
        subprocess.run([clone / "dev", "install", tmp_path / "made"], check=True)
    finally:
        shutil.rmtree(clone)
    installed = Installed(tmp_path, (tmp_path / "made").rename(tmp_path / "moved"))
    require_learned(installed.quickstart(installed.alone))


def test_the_readers_load_from_the_archives_and_a_missing_one_is_named(installed):
    table = pd.DataFrame({"x": np.sin(np.arange(40)), "y": np.arange(40) % 2})
    table.to_parquet(installed.folder / "t.parquet")
    table.to_excel(installed.folder / "t.xlsx", index=False)
    savemat(installed.folder / "t.mat", {name: table[name].to_numpy() for name in table})
    for label in "ab":
        (installed.folder / "sound" / label).mkdir(parents=True)
        wavfile.write(installed.folder / f"sound/{label}/1.wav", 8000, table["x"].to_numpy())

    def inspect(name):
        return json.loads(installed.alone("inspect", name, "--json").out)

    assert "parquet part" in installed.alone("inspect", "t.parquet", code=1).err
    add(installed, "parquet")
    assert [inspect(f"t.{ending}")["rows"] for ending in ("parquet", "xlsx", "mat")] == [40] * 3
    assert len(inspect("sound")["classes"]) == 2
