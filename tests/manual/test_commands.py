"""Runs the `sh` blocks of each page, in order, in a new folder and on the unpacked archives."""

import os
import re
import shutil
import subprocess
import zipfile

import pytest

from tests.end_to_end.program import FAN, ROOT
from tests.packages.archives import TOOLS, archive, unpack

PAGES = {page.name: page.read_text() for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]}

# What cannot be run as it is written.
SUBSTITUTES = {
    "--host a:2,b:2": "--oversubscribe",
    "/shared/run": "shared/run",
    "srun --mpi=pmix": "mpirun -n 2 --oversubscribe",
    "tensorboard --logdir": "tensorboard --inspect --logdir",  # else it serves until stopped
    "/where/they/are": '"$CONDA_PREFIX"',
    "check_device cuda": "check_device --help",  # needs a GPU
    "./dev test": "./dev test --collect-only",  # CI's own job
    "python -m pytest": "python -m pytest --collect-only",
    "ctest --preset release": "ctest --preset release --show-only",
}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page], re.S | re.M)


class Reader:
    """Has what the pages take for granted."""

    def __init__(self, folder):
        self.home, self.folder = folder, folder / "work"
        self.folder.mkdir()
        self.prefix = unpack(folder, "host", "sdk", "cpu")
        self.variables = {}

    def run(self, script):
        for written, instead in SUBSTITUTES.items():
            script = script.replace(written, instead)
        environment = {
            "PATH": f"{self.prefix}/bin:{TOOLS}",
            "HOME": str(self.home),
            "CONDA_PREFIX": os.environ["CONDA_PREFIX"],
        }
        done = subprocess.run(
            ["bash", "-xeo", "pipefail", "-c", script],
            cwd=self.folder,
            env=environment | self.variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
        return done.stdout

    def follow(self, page):
        return self.run("".join(blocks(page, "sh")))

    def have_data(self, page="README.md", more=""):
        if not FAN.exists():
            pytest.skip(f"{FAN} is absent")
        for name in ("fan", "labelled_recordings", "new_recordings"):
            shutil.copytree(FAN / "classes", self.folder / name)
        for name in ("fan.yaml", "config.yaml", "my.yaml"):
            (self.folder / name).write_text(blocks(page, "yaml")[0] + more)
        with zipfile.ZipFile(self.folder / "my_copy.zip", "w") as copy:
            for file in FAN.rglob("*.csv"):
                copy.write(file, file.relative_to(FAN))

    def have_runs(self):
        self.have_data()
        self.run("trainhost fan.yaml --output runs/fan")

    def have_clone(self):
        """This very tree, since the installation from a new clone is another check's."""
        for name in ("build", "configs", "tests"):
            (self.folder / name).symlink_to(ROOT / name)
        (self.folder / "dev").write_text(f'#!/bin/sh\nexec "{ROOT}/dev" "$@"\n')
        (self.folder / "dev").chmod(0o755)


def readme(reader):
    reader.have_clone()
    reader.have_data()


def install(reader):
    reader.have_clone()
    for part in ("host", "cpu"):
        (reader.folder / archive(part).name).symlink_to(archive(part))


def data(reader):
    if not FAN.exists():
        pytest.skip(f"{FAN} is absent")
    for name, file in (
        ("titanic.csv", "tables/titanic.csv"),
        ("prices.csv", "forecasting/electricity-short-with-ex-vars.csv"),
        ("tomorrow.csv", "forecasting/electricity-short-future-ex-vars.csv"),
    ):
        shutil.copy(FAN.parent / file, reader.folder / name)
    for block in blocks("data.md", "yaml"):
        (reader.folder / block.split()[1]).write_text(block)


def auto(reader):
    reader.have_data()
    shutil.copy(FAN.parent / "tables/titanic.csv", reader.folder)


def devices(reader):
    reader.have_clone()
    reader.have_data()
    reader.variables = {
        "LD_LIBRARY_PATH": f"{os.environ['CONDA_PREFIX']}/lib",
        "OMPI_ALLOW_RUN_AS_ROOT": "1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    }


def microcontroller(reader):
    reader.have_data("microcontroller.md")
    shutil.copy(reader.prefix / "share/doc/trainhost/docs/qemu_startup.c", reader.folder)


def keywords(reader):
    clips = FAN.parent / "spoken-digits.tar.xz"
    if not clips.exists():
        pytest.skip(f"{clips} is absent")
    shutil.unpack_archive(clips, reader.folder, filter="data")
    (reader.folder / "spoken-digits").rename(reader.folder / "digits")
    for language, name in (("yaml", "digits.yaml"), ("python", "mix.py")):
        (reader.folder / name).write_text(blocks("keywords.md", language)[0])
    shutil.copy(reader.prefix / "share/doc/trainhost/docs/qemu_startup.c", reader.folder)


def library(reader):
    for language, name in (("cmake", "CMakeLists.txt"), ("cpp", "classify.cpp")):
        (reader.folder / name).write_text(blocks("library.md", language)[0])


def own_model(reader):
    for name, block in zip(("net.py", "back.py"), blocks("own-model.md", "python"), strict=False):
        (reader.folder / name).write_text(block)
    (reader.folder / "net.yaml").write_text(blocks("own-model.md", "yaml")[0])
    reader.variables = {"PYTHONPATH": str(ROOT / "build/python")}


def training(reader):
    [sweep] = [block for block in blocks("training.md", "yaml") if block.startswith("sweep:")]
    reader.have_data(more=sweep)
    reader.run("trainhost fan.yaml --output runs/fan")
    reader.run("trainhost fan.yaml --output runs/fan_bf16 --set training.precision=bf16")


def contributing(reader):
    reader.folder = ROOT


# For each page: what to prepare, and a sign that its commands did their work.
READINGS = {
    "README.md": (readme, "wrote the float model"),
    "auto.md": (auto, "test, quantized: accuracy"),
    "contributing.md": (contributing, "Total Tests"),
    "data.md": (data, "prices.csv,BE,2016-12-31 00:00:00,1,"),
    "devices.md": (devices, "ranks    4,"),
    "export.md": (Reader.have_runs, "accuracy"),
    "firmware.md": (Reader.have_runs, "100% tests passed"),
    "install.md": (install, "accuracy"),
    "keywords.md": (keywords, " s: 5 ("),
    "library.md": (library, "p(1) of the last row: "),
    "microcontroller.md": (microcontroller, "passed"),
    "modelzoo.md": (Reader.have_data, "accuracy"),
    "own-model.md": (own_model, "the self-test passed\nthey agree: True"),
    "plugin-tutorial.md": (lambda reader: None, "values: sigmoid"),
    "plugins.md": (lambda reader: None, '"conforms": true'),
    "runs.md": (Reader.have_runs, "accuracy"),
    "training.md": (training, "trial-030"),
}


def test_every_page_with_commands_is_read_and_every_substitute_is_used():
    assert set(READINGS) == {page for page in PAGES if blocks(page, "sh")}
    commands = "".join(block for page in PAGES for block in blocks(page, "sh"))
    assert [written for written in SUBSTITUTES if written not in commands] == []


@pytest.mark.parametrize("page", READINGS)
def test_the_commands_work(tmp_path, page):
    prepare, sign = READINGS[page]
    reader = Reader(tmp_path)
    prepare(reader)
    assert sign in reader.follow(page)
    shutil.rmtree(tmp_path)


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    folder = ROOT if page == "README.md" else ROOT / "docs"
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", PAGES[page]):
        target = folder / (file or page)
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.+)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
