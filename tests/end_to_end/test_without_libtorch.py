"""The CPU plugin alone, and when it loads its LibTorch backends."""

import json
import platform
import shutil

import pytest

from tests.end_to_end.program import BUILD, SMALL, training

PLUGIN = BUILD / "lib/trainhost/plugins/libtrainhost_cpu.so"


@pytest.fixture
def alone(tmp_path):
    return ["--backend", shutil.copy(PLUGIN, tmp_path)]


def loads_libtorch(run):
    return "libtorch_cpu" in run.err


def test_libtorch_is_loaded_only_for_a_backend_that_needs_it(trainhost):
    traced = {"LD_DEBUG": "files"}
    run = trainhost.train(SMALL | training(quantization=1), "--backend", "auto", **traced)
    assert not loads_libtorch(run)
    assert not loads_libtorch(trainhost("export", run.folder, "--format", "c", **traced))
    assert loads_libtorch(trainhost.train(SMALL | training(compile_model=0), **traced))


def test_a_pre_flight_counts_libtorch_without_loading_it(trainhost):
    eager = SMALL | training(compile_model=0)
    refused = trainhost.train(eager | training(memory_limit="100MiB"), code=4, LD_DEBUG="files")
    assert not loads_libtorch(refused)
    trainhost.train(SMALL | training(memory_limit="100MiB"))


def test_without_it_a_run_gives_the_same_weights(trainhost, alone):
    usual = trainhost.train(SMALL)
    for keys in ({}, training(compile_model=0)):
        run = trainhost.train(SMALL | keys, *alone)
        assert run.summary["compile_backend"] == "native"
        assert run.weights_file.read_bytes() == usual.weights_file.read_bytes()


def test_what_needs_it_says_how_to_get_it(trainhost, alone):
    run = trainhost.train(SMALL | training(compile_backend="aot_eager"), *alone, code=3)
    assert "the aot_eager backend" in run.err
    assert "LibTorch backends, which are not installed; unpack" in run.err
    assert not run.folder.exists()


def test_a_reduced_precision_degrades_and_the_reviews_still_work(trainhost, alone):
    without_bf16 = {"TRAINHOST_CPU_SIMD": "sse2" if platform.machine() == "x86_64" else ""}
    run = trainhost.train(SMALL | training(precision="bf16"), *alone, **without_bf16)
    assert run.summary["precision"] == "fp32"
    assert "needs the CPU's LibTorch backends" in run.err
    review = trainhost("check", run.folder / "config.yaml", "--json", *alone, **without_bf16)
    assert json.loads(review.out)["trial"] is None
    assert json.loads(trainhost("check-plugin", alone[1], "--json").out)["conforms"]
