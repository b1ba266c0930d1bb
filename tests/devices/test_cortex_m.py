"""The exported C on emulated Cortex-M cores, and its predicted sizes. Run: ./dev verify target"""

import shutil
import subprocess

import pytest

from tests.end_to_end.exported import STRICT, export_c
from tests.end_to_end.program import ROOT, Program, training
from tests.end_to_end.test_export import (
    CHAINS,
    FAMILIES,
    OWN,
    follow_guide,
    train_case,
    train_chain,
)

# A Cortex-M3 runs the M0+'s instructions, and its board has room for the largest model.
CORES = {
    "cortex-m4": (["-mfloat-abi=hard", "-mfpu=fpv4-sp-d16"], "mps2-an386"),
    "cortex-m0plus": ([], "mps2-an385"),
}


@pytest.fixture
def trainhost(tmp_path):
    for tool in ("arm-none-eabi-gcc", "qemu-system-arm"):
        if shutil.which(tool) is None:
            pytest.fail(f"this check needs {tool}: see docs/microcontroller.md")
    return Program(tmp_path)


def build(folder, cpu, *arguments):
    flags = [f"-mcpu={cpu}", "-mthumb", *CORES[cpu][0], *STRICT, "-Os"]
    subprocess.run(["arm-none-eabi-gcc", *flags, *arguments], cwd=folder, check=True)


def assert_passes_in_qemu(folder, cpu):
    sources = [*folder.glob("*.c"), ROOT / "docs/qemu_startup.c"]
    build(
        folder,
        cpu,
        *sources,
        "--specs=rdimon.specs",
        "-Wl,--section-start=.vectors=0",
        "-lm",
        "-o",
        "test.elf",
    )
    words = [
        "qemu-system-arm",
        "-M",
        CORES[cpu][1],
        "-nographic",
        "-semihosting",
        "-kernel",
        "test.elf",
    ]
    done = subprocess.run(
        words,
        cwd=folder,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )
    assert (done.returncode, done.stdout.splitlines()[-1:]) == (0, ["the self-test passed"]), done


def assert_sizes(folder, cpu, reported):
    for part in ("model", "features"):
        build(folder, cpu, "-c", f"{part}.c")
        lines = subprocess.check_output(["arm-none-eabi-size", f"{part}.o"], cwd=folder, text=True)
        text, data, bss = map(int, lines.splitlines()[1].split()[:3])
        sizes = reported[part]
        assert sizes["code"] + sizes["read_only"] == pytest.approx(text, rel=0.05, abs=8), part
        assert sizes["read_write"] == pytest.approx(data + bss, rel=0.05), part


@pytest.mark.parametrize("name", [*FAMILIES, *OWN])
def test_each_family_passes_and_has_the_size_that_was_predicted(trainhost, name):
    cpu = sorted(CORES)[len(name) % 2]
    keys = {"common.target_cpu": cpu}
    # From a run without the stage, so that both sizes are the untrained model's.
    predicted = train_case(trainhost, name, keys | training(quantization=0)).summary["target"]
    run = train_case(trainhost, name, keys)
    for form, flags in (("quantized", []), ("float", ["--float"])):
        assert not predicted[form]["code_is_estimate"]
        folder = export_c(trainhost, run, *flags)
        assert_passes_in_qemu(folder, cpu)
        assert_sizes(folder, cpu, predicted[form])


@pytest.mark.parametrize("cpu", CORES)
@pytest.mark.parametrize("chain", CHAINS)
def test_each_feature_passes_and_has_the_size_that_was_predicted(trainhost, chain, cpu):
    run = train_chain(trainhost, chain, {"common.target_cpu": cpu})
    folder = export_c(trainhost, run)
    assert_passes_in_qemu(folder, cpu)
    assert_sizes(folder, cpu, run.summary["target"]["float"])


def test_the_whole_guide_works(trainhost):
    assert follow_guide(trainhost, skipped="\0").count("the self-test passed") == 2
