"""--prefix, and the C as a CMake target and a Zephyr module. tests/devices builds for Arduino."""

import shutil
import subprocess

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.end_to_end.exported import STRICT, CModel, export_c
from tests.end_to_end.made_up import MLP, frames, tone, write_prices, write_recordings
from tests.end_to_end.program import ROOT, SMALL, training
from tests.end_to_end.test_export import SPECTRUM

BOTH = """
#include "fan.h"
#include "Pump_2.h"
#include <string.h>
int fan_self_test(void), Pump_2_self_test(void);
int main(void) {
  static fan_stream stream;
  fan_start(&stream);
  return fan_self_test() || Pump_2_self_test() || FAN_LABELS != 2 || PUMP_2_LABELS != 4 ||
         strcmp(fan_labels[1], "model_run") != 0;
}
"""


def train_on_tones(trainhost, keys=()):
    own = write_recordings(trainhost, {"MODEL_ROWS": tone(0.2), "model_run": tone(1)}, 4)
    own |= frames(32, hop=16, feat_ext_transform=SPECTRUM) | MLP
    return trainhost.train(own | training(quantization=1, quantization_epochs=1) | dict(keys))


def cmake(source, *options):
    """Returns the folder that it has built."""
    build = source / "build"
    subprocess.run(["cmake", "-S", source, "-B", build, "-G", "Ninja", *options], check=True)
    subprocess.run(["cmake", "--build", build], check=True)
    return build


def test_two_models_link_into_one_program_from_one_folder(trainhost):
    runs = {"fan": train_on_tones(trainhost), "Pump_2": trainhost.train(SMALL)}
    for prefix, run in runs.items():
        trainhost("export", run.folder, "--format=c", "--prefix", prefix, "--output", prefix)
        shutil.copytree(trainhost.folder / prefix, trainhost.folder / "all", dirs_exist_ok=True)
    folder = trainhost.folder / "all"
    (folder / "main.c").write_text(BOTH)
    words = ["cc", *STRICT, "-DMODEL_NO_MAIN", *folder.glob("*.c"), "-lm", "-o", folder / "both"]
    subprocess.run(words, check=True)
    subprocess.run([folder / "both"], check=True)

    (trainhost.folder / "main.c").write_text(BOTH)
    (trainhost.folder / "CMakeLists.txt").write_text(
        """cmake_minimum_required(VERSION 3.13)
        project(both C)
        add_subdirectory(fan)
        add_subdirectory(Pump_2)
        add_executable(both main.c fan/fan_self_test.c Pump_2/Pump_2_self_test.c)
        target_compile_definitions(both PRIVATE MODEL_NO_MAIN)
        target_link_libraries(both PRIVATE trainhost::fan trainhost::Pump_2)"""
    )
    subprocess.run([cmake(trainhost.folder) / "both"], check=True)


def test_a_prefix_must_be_a_free_name_in_c(trainhost):
    run = trainhost.train(SMALL)
    for prefix in ("2x", "a-b", "../a", "_a", "th", "math", "x" * 41, "ü"):
        words = ["export", run.folder, "--format=c", f"--prefix={prefix}"]
        assert "--prefix" in trainhost(*words, code=2).err
    assert (
        "leave it out" in trainhost("export", run.folder, "--format=onnx", "--prefix=a", code=2).err
    )
    assert not (run.folder / "c").exists()


def test_the_cmake_example_answers_for_a_tables_rows(trainhost):
    keys = write_prices(trainhost) | MLP | {"common.task_type": "regression"}
    folder = export_c(trainhost, trainhost.train(keys | {"dataset.normalize": "zscore"}))
    build = cmake(folder, f"-DCMAKE_C_FLAGS={' '.join(STRICT[1:])}")
    subprocess.run(["ctest", "--no-tests=error"], cwd=build, check=True)
    rows = [[2000, 0.001, 1], [2500, 0, -1]]
    text = "\n".join(",".join(map(str, row)) for row in rows)
    printed = subprocess.check_output([build / "example"], input=text, text=True)
    assert_allclose(np.float32(printed.split()), CModel(folder).answers(rows).ravel(), rtol=1e-5)
    named = subprocess.run([build / "example"], input="a,b,c\n", text=True, check=False)
    assert named.returncode == 1


@pytest.mark.parametrize("streams", [True, False])
def test_the_zephyr_sample_builds_against_a_stand_in(trainhost, monkeypatch, streams):
    table = write_prices(trainhost) | MLP | {"common.task_type": "regression"}
    run = train_on_tones(trainhost) if streams else trainhost.train(table)
    trainhost("export", run.folder, "--format=zephyr", "--prefix=fan")
    monkeypatch.setenv("ZEPHYR_BASE", str(ROOT / "tests/support/zephyr"))
    build = cmake(run.folder / "zephyr/sample")
    lines = subprocess.check_output([build / "app"], text=True).splitlines()
    assert lines[0] == "the self-test passed"
    assert lines[1].startswith("answers in thousandths: ")


def test_training_anew_removes_the_packages_of_the_old_weights_and_nothing_else(trainhost):
    run = trainhost.train(SMALL)
    for kind in ("c", "arduino", "zephyr"):
        trainhost("export", run.folder, "--format", kind)
    (run.folder / "arduino/src/mine.c").write_text("/* Written by trainhost, and then by me. */")
    trainhost(run.folder / "config.yaml", "--output", run.folder, "--overwrite")
    assert not (run.folder / "c").exists()
    assert not (run.folder / "zephyr").exists()
    assert [file.name for file in (run.folder / "arduino").rglob("*")] == ["src", "mine.c"]


def test_a_model_without_a_stream_leaves_none_of_the_one_that_it_replaces(trainhost):
    table = write_prices(trainhost) | MLP | {"common.task_type": "regression"}
    for keys, has_stream in ((SMALL, True), (table, False)):
        trainhost(
            "export", trainhost.train(keys).folder, "--format=arduino", "--output=a", "--overwrite"
        )
        assert (trainhost.folder / "a/src/stream.c").exists() == has_stream
