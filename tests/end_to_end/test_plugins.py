"""Finding, loading and surviving plugins."""

import json
import math
import shutil
import subprocess
import sys

import pytest

from tests.end_to_end.pretend import LONG
from tests.end_to_end.program import BINARY, BUILD, QUICKSTART, SMALL

PLUGINS = BUILD / "tests/plugins"
SMALL_PLUGIN = PLUGINS / "libtrainhost_small.so"
CPU_PLUGIN = BUILD / "lib/trainhost/plugins/libtrainhost_cpu.so"
LINEAR = {"model.layers": ["flatten", "linear"], "training.training_epochs": 2}
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="uses ldd and GNU nm")


@pytest.fixture
def vendor(tmp_path):
    (tmp_path / "vendor").mkdir()
    shutil.copy(SMALL_PLUGIN, tmp_path / "vendor")
    return tmp_path / "vendor"


@linux_only
def test_the_host_links_no_libtorch():
    def libraries(path):
        lines = subprocess.check_output(["ldd", path], text=True).splitlines()
        return " ".join(line.split()[0] for line in lines)

    assert "libtorch" in libraries(CPU_PLUGIN.parent / "cpu/libtrainhost_cpu_torch.so")
    assert "torch" not in libraries(CPU_PLUGIN)
    assert "torch" not in libraries(BINARY)
    assert "libc10" not in libraries(BINARY)


@linux_only
def test_the_cpu_plugin_exports_one_symbol():
    symbols = subprocess.check_output(["nm", "-D", "--defined-only", CPU_PLUGIN], text=True)
    assert [line.split()[-1] for line in symbols.splitlines()] == ["trainhost_plugin_entry"]


def test_a_plain_c_plugin_with_no_optional_part_trains(trainhost):
    keys = LINEAR | {"training.learning_rate": 0.5, "training.native_amp": True}
    run = trainhost.train(keys, "--backend", SMALL_PLUGIN)
    summary = run.summary
    assert (summary["backend"], summary["compile_backend"]) == ("small", "bias_only")
    assert summary["steps"] == 2 * 39
    assert summary["test"]["loss"] == pytest.approx(math.log(4), abs=0.01)
    assert summary["memory"] == {"predicted_bytes": None, "peak_bytes": None, "parts": None}
    assert summary["plugin_metrics"] == {"answer": 42}
    assert "no memory pre-flight" in run.err
    assert "training in fp32" in run.err


def test_a_missing_plugin_lists_every_path_tried_in_order(trainhost):
    shutil.copy(SMALL_PLUGIN, trainhost.folder)  # the working directory is never searched
    run = trainhost.train(
        {}, "--backend", "small", "--plugin-dir", "a", code=3, TRAINHOST_PLUGIN_PATH=":b::c:"
    )
    tried = [line.strip() for line in run.err.splitlines() if line.startswith("  ")]
    folders = [*(trainhost.folder / name for name in "abc"), CPU_PLUGIN.parent]
    assert tried == [str(folder / SMALL_PLUGIN.name) for folder in folders]
    assert "did you mean cpu?" in trainhost.train({}, "--backend", "cpi", code=3).err
    assert "no plugin file at" in trainhost.train({}, "--backend", "./no.so", code=3).err


def test_an_earlier_folder_wins(trainhost, vendor):
    (vendor / SMALL_PLUGIN.name).rename(vendor / CPU_PLUGIN.name)
    run = trainhost.train(LINEAR, "--backend", "cpu", TRAINHOST_PLUGIN_PATH=str(vendor))
    assert run.summary["backend"] == "small"


@pytest.mark.parametrize(
    ("plugin", "message"),
    [
        (QUICKSTART, "cannot be loaded as a plugin"),
        (PLUGINS / "libtrainhost_no_entry.so", "does not export trainhost_plugin_entry"),
        (PLUGINS / "libtrainhost_unresolved.so", "function_of_a_missing_library"),
    ],
)
def test_a_file_that_is_no_working_plugin(trainhost, plugin, message):
    run = trainhost.train(SMALL, "--backend", plugin, code=3)
    assert str(plugin) in run.err
    assert message in run.err
    assert not run.folder.exists()


def test_a_plugin_cut_short(trainhost):
    (trainhost.folder / "cut.so").write_bytes(CPU_PLUGIN.read_bytes()[:20000])
    assert "cut.so" in trainhost.train(SMALL, "--backend", "cut.so", code=3).err


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("major", "is built for ABI 2.7, but this trainhost has ABI 1.0"),
        ("no_table", "has no table for ABI 1.0"),
        ("incomplete", "lacks the required function infer"),
        ("open", "could not open its device (device error): the driver is not loaded"),
        ("crash", "libtrainhost_small.so crashed"),
        ("compile", "could not compile the model (unsupported): layer 1 (linear): too wide"),
        ("forgetful", "lost a step's result"),
    ],
)
def test_a_plugin_that_fails(trainhost, fault, message):
    run = trainhost.train(LINEAR, "--backend", SMALL_PLUGIN, code=3, SMALL_PLUGIN_FAULT=fault)
    assert message in run.err


@pytest.mark.parametrize(
    ("fault", "code", "message"), [("step", 3, "overheated"), ("nan", 5, "epoch 2, step 12 of 39")]
)
def test_a_failure_in_mid_run_keeps_the_best_weights(trainhost, fault, code, message):
    run = trainhost.train(LINEAR, "--backend", SMALL_PLUGIN, code=code, SMALL_PLUGIN_FAULT=fault)
    assert message in run.err
    assert message in run.summary["error"]
    assert (run.summary["status"], run.summary["best_epoch"]) == ("failed", 1)
    assert run.weights_file.exists()


def test_auto_takes_the_best_device_that_opens(trainhost, vendor):
    def chosen(keys, **environment):
        more = ["--backend", "auto", "--plugin-dir", vendor]
        return trainhost.train(LINEAR | LONG | keys, *more, **environment)

    if any(
        e["available"] and e["priority"] for e in json.loads(trainhost("backends", "--json").out)
    ):
        pytest.skip("this machine has a GPU, which outranks the test's plugin")
    assert chosen({}).summary["backend"] == "small"
    assert chosen({"training.num_gpus": 0}).summary["backend"] == "cpu"
    without = chosen({}, SMALL_PLUGIN_FAULT="open")
    assert without.summary["backend"] == "cpu"
    assert "not using small" in without.out


def test_backends_lists_each_plugin_or_its_problem(trainhost):
    def listing(**environment):
        out = trainhost("backends", "--json", "--plugin-dir", PLUGINS, **environment).out
        return {entry["name"]: entry for entry in json.loads(out)}

    found = listing()
    assert {name for name, entry in found.items() if entry["available"]} >= {"cpu", "small"}
    assert {"native", "eager"} <= set(found["cpu"]["compile_backends"])
    assert found["small"]["version"] == "1.2.3"
    assert "unresolved symbol" in found["unresolved"]["problem"]
    assert "crashed" in listing(SMALL_PLUGIN_FAULT="crash")["small"]["problem"]
    assert "LibTorch" in trainhost("backends").out


def test_an_unknown_instruction_set_or_compile_backend_is_not_swapped(trainhost):
    cpu = ["--backend", "cpu"]
    assert "use one of" in trainhost.train(SMALL, *cpu, code=3, TRAINHOST_CPU_SIMD="mmx").err
    keys = SMALL | {"training.compile_backend": "turbo"}
    assert "no compile backend called turbo" in trainhost.train(keys, *cpu, code=3).err


@linux_only
def test_the_mps_plugin_loads_and_says_why_it_is_unavailable(trainhost):
    assert (
        "MPS is unavailable: it needs macOS" in trainhost.train({}, "--backend", "mps", code=3).err
    )


def test_models_and_help(trainhost):
    listed = [line.split()[0] for line in trainhost("models").out.splitlines() if line]
    assert {"CLS_1k_NPU", "CLS_4k_NPU", "CLS_13k_NPU", "mlp"} <= set(listed)
    assert "--backend" in trainhost("--help").out
    assert "ABI 1.0" in trainhost("--version").out
