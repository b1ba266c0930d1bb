"""An export as a program, on this machine or on an emulated Cortex-M."""

import json
import subprocess
from types import SimpleNamespace

import numpy as np

from tests.end_to_end.exported import STRICT, golden, sizes_in
from tests.end_to_end.program import ROOT

# A Cortex-M3 runs the M0+'s instructions, and its board has room for the largest model.
BOARDS = {
    "cortex-m0plus": ([], "mps2-an385"),
    "cortex-m3": ([], "mps2-an385"),
    "cortex-m4": (["-mfloat-abi=hard", "-mfpu=fpv4-sp-d16"], "mps2-an386"),
    "cortex-m55": (["-mfloat-abi=hard"], "mps3-an547"),
}
# One for each kind of kernel.
CORES = ["cortex-m0plus", "cortex-m4", "cortex-m55"]
STARTUP = ROOT / "docs/qemu_startup.c"
SEMIHOSTED = ["--specs=rdimon.specs", "-Wl,--section-start=.vectors=0"]


def cross_compile(folder, cpu, *arguments):
    flags = [f"-mcpu={cpu}", "-mthumb", *BOARDS[cpu][0], *STRICT]
    subprocess.run(["arm-none-eabi-gcc", *flags, *arguments], cwd=folder, check=True)


def emulate(folder, cpu, program, *more):
    words = ["qemu-system-arm", "-M", BOARDS[cpu][1], "-nographic", "-semihosting", *more]
    done = subprocess.run(
        [*words, "-kernel", program],
        cwd=folder,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=600,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def sources_of(folder):
    return sorted(file for file in folder.glob("*.c") if not file.name.endswith("self_test.c"))


class Firmware:
    """Without a `cpu` it runs here, under the sanitizers."""

    CALLS = ("outputs", "features", "answers", "pixels", "push", "push_int16")

    def __init__(self, folder, cpu=None, *flags):
        self.folder, self.cpu, self.sizes = folder, cpu, sizes_in(folder)
        words = [*sources_of(folder), ROOT / "tests/support/firmware_driver.c", "-I.", "-lm"]
        words += ["-o", "driver", *flags]
        if cpu:
            cross_compile(folder, cpu, "-O2", STARTUP, *SEMIHOSTED, *words)
        else:
            checks = ["-fsanitize=address,undefined", "-fno-sanitize-recover"]
            subprocess.run(["cc", *STRICT, "-O1", *checks, *words], cwd=folder, check=True)

    def call(self, name, values, width):
        numbers = np.concatenate([[self.CALLS.index(name)], np.ravel(values)])
        numbers.astype("float32").tofile(self.folder / "in")
        if self.cpu:
            emulate(self.folder, self.cpu, "driver")
        else:
            subprocess.run(["./driver"], cwd=self.folder, check=True)
        return np.fromfile(self.folder / "out", "float32").reshape(-1, width)

    def outputs(self, inputs):
        return self.call("outputs", inputs, self.sizes["OUTPUT_SIZE"])

    def features(self, raw):
        return self.call("features", raw, self.sizes["INPUT_SIZE"])

    def answers(self, inputs, call="answers"):
        return self.call(call, inputs, self.sizes["ANSWERS"])

    def stream(self, rows, call="push"):
        """`rows` is [row][channel]. Each result has the count of those that were pushed."""
        size = self.sizes["INPUT_SIZE"]
        results = self.call(call, rows, 3 + size + self.sizes["ANSWERS"])
        ends, labels, is_new = results[:, :3].T.astype(int)
        inputs, answers = np.split(results[:, 3:], [size], axis=1)
        return SimpleNamespace(
            ends=ends, labels=labels, is_new=is_new == 1, inputs=inputs, answers=answers
        )


def count_instructions(trainhost, run, cpu, *flags):
    """Of a run's features, of its model with the answers, and of a stream's result, at -O2."""
    folder = run / f"counted-{cpu}{''.join(flags)}"
    settings = [f"--set=common.target_cpu={cpu}", "--set=common.target_compiler=none", *flags]
    trainhost("export", run, "--format=c", "--output", folder, *settings)
    sample = golden(folder, "raw")[: sizes_in(folder)["RAW_SIZE"]]
    (folder / "sample.inc").write_text(",".join(map(str, sample)).replace("nan", "NAN"))
    sources = [*sources_of(folder), ROOT / "tests/support/count_instructions.c", STARTUP]
    sources.append("-Wl,-Tdata=0x20010000")  # the first memory of the M55 has only 512 KiB
    cross_compile(folder, cpu, "-O2", "-std=gnu99", "-I.", *sources, *SEMIHOSTED, "-lm", "-ocount")
    words = emulate(folder, cpu, "count", "-icount", "shift=0").split()
    assert "overflow" not in words
    return dict(zip(words[::2], map(int, words[1::2]), strict=True))


def review_target(trainhost, run, cpu, *more):
    """What `check` says of the run's config, and so before any training."""
    words = [run / "config.yaml", f"--set=common.target_cpu={cpu}", "--json", *more]
    return json.loads(trainhost("check", *words).out)["target"]
