"""The wheel in new virtual environments, where the sources and the build are not."""

import re
import subprocess
import sys

import pytest

from tests.end_to_end.program import BUILD, ROOT
from tests.packages.archives import without

PYTHONS = {"3.11": ROOT / ".dev/python311/bin/python", "stable ABI": sys.executable}
EXAMPLES = "\n".join(
    block
    for page in ("README.md", "docs/python.md")
    for block in re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.S)
)


@pytest.fixture(autouse=True)
def _without_the_builds_package(monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)


def wheel():
    [file] = BUILD.glob("packages/trainhost-*.whl")
    return file


def install(python, folder, *packages):
    subprocess.run([python, "-m", "venv", folder / "venv"], check=True)
    subprocess.run([folder / "venv/bin/pip", "install", "--quiet", *packages], check=True)
    return folder / "venv/bin"


def follow_the_readme(tools, folder, start=()):
    def run(*words):
        return subprocess.check_output([*start, *words], cwd=folder, text=True)

    assert "test of epoch" in run(tools / "python", "-c", EXAMPLES)
    assert (folder / "runs/iris/c/model.c").exists()
    [quickstart] = tools.parent.glob(
        "lib/*/site-packages/trainhost/share/trainhost/quickstart.yaml"
    )
    # The threads decide the order of the sums, and so the last sample of an exact score.
    words = [quickstart, "--output=quick", "--set=training.num_threads=1"]
    assert "accuracy 100.00%" in run(tools / "trainhost", *words)
    assert (folder / "quick/model.onnx").exists()


def test_it_is_small_and_manylinux():
    assert wheel().stat().st_size <= 50e6
    assert re.search(r"-cp311-abi3-.*manylinux_2_\d+_", wheel().name)


@pytest.mark.parametrize("python", PYTHONS)
def test_the_examples_run(tmp_path, python):
    follow_the_readme(install(PYTHONS[python], tmp_path, wheel()), tmp_path)


def test_it_needs_nothing_of_the_checkout(tmp_path):
    follow_the_readme(install("/usr/bin/python3", tmp_path, wheel()), tmp_path, without())


def test_a_git_url_installs(tmp_path):
    follow_the_readme(install(PYTHONS["3.11"], tmp_path, f"git+{ROOT.as_uri()}"), tmp_path)


@pytest.mark.parametrize("python", [sys.executable, ROOT / ".dev/wheel/bin/python"])
@pytest.mark.parametrize("imports", ["torch, trainhost", "trainhost, torch"])
def test_it_works_beside_pytorch(tmp_path, python, imports):
    pip = [python, "-m", "pip", "install", "--quiet", "--target", tmp_path]
    subprocess.run([*pip, "--no-deps", wheel()], check=True)
    if python != sys.executable:
        subprocess.run([*pip, "numpy"], check=True)
    script = f"""
import {imports}
x = torch.randn(200, 4, generator=torch.Generator().manual_seed(0))
run = trainhost.train(x=x, y=(x[:, 0] > 0).int(), output="run")
assert run.summary["test"]["accuracy"] > 0.8 and not run.summary["not_run"]
torch.nn.Conv1d(1, 2, 3)(x[:, None]).sum().backward()
"""
    subprocess.run([python, "-c", script], cwd=tmp_path, check=True)
