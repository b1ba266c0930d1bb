"""The Arduino library, built by Arduino's builder for a Mega 2560, whose int has 16 bits, and run
in simavr. Run: ./dev verify target"""

import re
import subprocess

import pytest

from tests.devices.tools import require_tools
from tests.end_to_end.exported import export_c
from tests.end_to_end.made_up import frames, tone, write_prices, write_recordings
from tests.end_to_end.program import Program, features, training
from tests.end_to_end.test_export import INT8, Q15, SPECTRUM

BUILDER = ["arduino-builder", "-compile", "-fqbn", "arduino:avr:mega:cpu=atmega2560"]
BUILDER += ["-hardware", "/usr/share/arduino/hardware", "-hardware", "/usr/share/arduino-builder"]
BUILDER += ["-tools", "/usr/bin", "-warnings", "all"]
# Debian's core and compiler disagree about this macro.
BUILDER += ["-prefs", "compiler.cpp.extra_flags=-DDECIMAL_DIG=__DECIMAL_DIG__"]

CHECKED = """
#include <avr/sleep.h>
#include <fan.h>
extern "C" int fan_self_test(void);
void setup() {
  Serial.begin(115200);
  Serial.println(fan_self_test() == 0 ? "passed" : "FAILED");
  Serial.flush();
  cli();
  sleep_mode();
}
void loop() {}
"""
LAYERS = [{"op": "conv1d_bn_relu", "out_channels": 5, "kernel_size": 3}]
LAYERS += [{"op": "max_pool1d", "kernel_size": 2}]
LAYERS += [{"op": "separable1d", "out_channels": 3, "kernel_size": 3}, "global_avg_pool", "linear"]
CHAINS = {
    "spectra": {"feat_ext_transform": ["WINDOWING", *SPECTRUM, "LOG_DB"]},
    "q15": {"feat_ext_transform": Q15, "feature_size_per_frame": 16, "scale": 2},
}


@pytest.fixture
def trainhost(tmp_path):
    require_tools("arduino-builder", "simavr", page="docs/contributing.md")
    return Program(tmp_path)


def train(trainhost, kind):
    if kind == "table":
        keys = write_prices(trainhost) | {"common.task_type": "regression"}
        keys |= {"model.layers": [{"op": "linear", "out_features": 9}, "tanh", "linear"]}
    else:
        keys = write_recordings(trainhost, {"a": tone(0.3), "b": tone(1)}, 4)
        keys |= frames(32, hop=16) | features(**CHAINS[kind]) | {"model.layers": LAYERS}
    keys |= {"dataset.normalize": "zscore", "common.target_cpu": "cortex-m0plus"}
    return trainhost.train(keys | INT8 | training(training_epochs=2))


def build(trainhost, sketch):
    folder = trainhost.folder / f"built{sketch.stem}"
    folder.mkdir()
    words = ["-libraries", trainhost.folder / "libraries", "-build-path", folder, sketch]
    done = subprocess.run([*BUILDER, *words], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    assert not re.search(r"libraries/fan/\S+: warning", done.stderr), done.stderr
    return folder / f"{sketch.name}.elf"


@pytest.mark.parametrize("kind", [*CHAINS, "table"])
def test_the_example_builds_and_the_library_passes_its_self_test(trainhost, kind):
    run = train(trainhost, kind)
    trainhost("export", run.folder, "--format=arduino", "--prefix=fan", "--output=libraries/fan")
    build(trainhost, trainhost.folder / "libraries/fan/examples/Run/Run.ino")

    sketch = trainhost.folder / "Checked/Checked.ino"
    sketch.parent.mkdir()
    sketch.write_text(CHECKED)
    self_test = (export_c(trainhost, run, "--prefix=fan") / "fan_self_test.c").read_text()
    (sketch.parent / "test.c").write_text(
        f"#define MODEL_SILENT\n#define MODEL_NO_MAIN\n{self_test}"
    )
    words = ["simavr", "-m", "atmega2560", "-f", "16000000", build(trainhost, sketch)]
    done = subprocess.run(words, capture_output=True, text=True, timeout=120, check=True)
    assert "passed" in done.stdout + done.stderr
