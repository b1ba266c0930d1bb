"""Training runs, and the folders that they leave."""

import os
import pty
import re
import resource
import signal
import subprocess

import pytest
import yaml
from safetensors.numpy import load_file

from tests.end_to_end.program import BINARY, FAN, QUICKSTART, ROOT, SMALL, Run


def test_the_quickstart_learns_and_fills_its_folder(trainhost):
    out = trainhost("--backend", "cpu", QUICKSTART).out
    (folder,) = trainhost.folder.glob("data/projects/generated/run/*/CLS_4k_NPU")
    names = {"best.safetensors", "config.yaml", "metrics.jsonl", "run.log", "summary.json"}
    names |= {"last.safetensors", "data.json", "report.html", "events"}
    names |= {"model.onnx", "examples.safetensors", "splits.csv"}
    assert {re.sub(r"\.out\..*", "", file.name) for file in folder.iterdir()} == names
    summary = Run(0, "", "", folder).summary
    assert summary["status"] == "completed"
    assert (summary["backend"], summary["precision"]) == ("cpu", "fp32")
    assert summary["test"]["accuracy"] > 0.95
    assert summary["memory"]["predicted_bytes"] > 0 < summary["memory"]["peak_bytes"]
    assert "generated" in out
    assert "\r" not in out
    assert "\x1b" not in out
    log = (folder / "run.log").read_text()
    assert all(line in log for line in out.splitlines())


@pytest.mark.skipif(not FAN.exists(), reason="the ceiling-fan data is not in ../shared")
def test_the_ceiling_fan_reaches_98_percent_in_native(trainhost):
    run = trainhost.train({}, config=ROOT / "configs/ceiling_fan.yaml")
    assert run.summary["model"] == "CLS_13k_NPU"
    assert run.summary["compile_backend"] == "native"
    assert run.summary["test"]["samples"] == 7 * 20 * 3
    assert run.summary["test"]["accuracy"] >= 0.98
    assert run.err == ""


@pytest.mark.parametrize("backend", ["native", "eager"])
def test_the_resolved_config_repeats_the_run_bit_for_bit(trainhost, backend):
    conv = {"op": "conv1d", "out_channels": 32, "kernel_size": 7}
    keys = SMALL | {
        "model.layers": [conv, "batch_norm", "relu", "dropout", conv, "flatten", "linear"],
        "training.num_threads": 2,
        "training.compile_backend": backend,
        "training.weight_decay": 1e-5,
    }
    first = trainhost.train(keys)
    assert first.summary["plugin_metrics"]["threads"] == 2
    resolved = first.folder / "config.yaml"
    assert yaml.safe_load(resolved.read_text())["training"]["weight_decay"] == 1e-5
    again = trainhost.train({}, config=resolved)
    assert again.weights_file.read_bytes() == first.weights_file.read_bytes()
    other = trainhost.train({"training.seed": 1}, config=resolved)
    assert other.weights_file.read_bytes() != first.weights_file.read_bytes()


def test_a_composite_that_native_lacks_trains_natively_as_its_parts(trainhost):
    run = trainhost.train(SMALL | {"model.layers": ["relu", "mish", "flatten", "linear"]})
    assert "cannot run" not in run.err
    assert run.summary["compile_backend"] == "native"


@pytest.mark.parametrize("backend", ["native", "eager"])
def test_divergence_stops_the_run_at_once(trainhost, backend):
    keys = {
        "training.model_name": "mlp",
        "training.optimizer": "sgd",
        "training.learning_rate": 1e30,
        "training.compile_backend": backend,
    }
    run = trainhost.train(SMALL | keys, code=5)
    assert "NaN or infinite at epoch 1, step 2 of 4" in run.err
    assert "lower training.learning_rate" in run.err
    assert "training.batch_size" in run.err
    assert (run.summary["status"], run.summary["steps"]) == ("failed", 1)
    assert not run.weights_file.exists()


def test_a_run_is_not_overwritten_unasked(trainhost):
    run = trainhost.train(SMALL)
    before = run.weights_file.read_bytes()
    (run.folder / "notes.txt").write_text("mine")
    again = [run.folder / "config.yaml", "--output", run.folder, "--set", "training.seed=1"]
    assert "--overwrite" in trainhost(*again, code=2).err
    trainhost(*again, "--overwrite", "--set", "training.model_name=nothing", code=2)
    assert run.weights_file.read_bytes() == before
    trainhost(*again, "--overwrite")
    assert run.weights_file.read_bytes() != before
    assert len(run.metrics) == 3
    assert (run.folder / "notes.txt").exists()


def test_a_users_own_config_is_never_replaced(trainhost):
    (trainhost.folder / "config.yaml").write_text(QUICKSTART.read_text())
    assert "would replace" in trainhost("config.yaml", "--output", ".", "--overwrite", code=2).err
    assert (trainhost.folder / "config.yaml").read_text() == QUICKSTART.read_text()


def test_the_preflight_refuses_and_its_advice_fits(trainhost):
    keys = {
        "dataset.synthetic": {"samples": 1000, "shape": [1, 2048], "classes": 2},
        "training.model_name": "CLS_1k_NPU",
        "training.training_epochs": 1,
        "training.batch_size": 600,
    }
    needed = trainhost.train(keys).summary["memory"]["predicted_bytes"]
    keys["training.memory_limit"] = needed - 100_000_000
    refused = trainhost.train(keys, code=4)
    assert "activations" in refused.err
    assert not refused.folder.exists()
    advice = {key: int(value) for key, value in re.findall(r"(training\.\w+): (\d+)", refused.err)}
    assert advice["training.batch_size"] * advice["training.gradient_accumulation_steps"] >= 600
    assert trainhost.train(keys | advice).summary["steps"] == 1


def test_an_automatic_batch_is_the_largest_with_room_to_spare(trainhost):
    keys = {
        "dataset.synthetic": {"samples": 1000, "shape": [1, 2048], "classes": 2},
        "training.model_name": "CLS_1k_NPU",
        "training.training_epochs": 1,
        "training.batch_size": "auto",
    }

    def batch_of(run):
        return yaml.safe_load((run.folder / "config.yaml").read_text())["training"]["batch_size"]

    unlimited = trainhost.train(keys)
    assert batch_of(unlimited) == 600
    limit = unlimited.summary["memory"]["predicted_bytes"] - 100_000_000
    limited = trainhost.train(keys | {"training.memory_limit": limit})
    assert 200 < batch_of(limited) < 400
    assert limited.summary["memory"]["predicted_bytes"] < limit - 10_000_000


def test_a_model_far_too_large_is_refused_before_it_exists(trainhost):
    wide = {"op": "linear", "out_features": 1_000_000}
    run = trainhost.train(SMALL | {"model.layers": ["flatten", wide, wide, "linear"]}, code=4)
    assert "No batch size fits" in run.err


def test_a_last_batch_of_one_joins_the_one_before_for_batch_norm(trainhost):
    keys = SMALL | {"model.layers": ["flatten", "batch_norm", "linear"]}
    run = trainhost.train(keys | {"training.batch_size": 239})
    assert "joins the one before" in run.err
    assert run.summary["steps"] == 3
    assert "2 or more" in trainhost.train(keys | {"training.batch_size": 1}, code=2).err


def test_an_epoch_shorter_than_the_accumulation_warns(trainhost):
    run = trainhost.train(SMALL | {"training.gradient_accumulation_steps": 9})
    assert "fewer than gradient_accumulation_steps" in run.err
    assert run.summary["steps"] == 3


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_keeps_the_best_weights(trainhost, number):
    endless = {"training.training_epochs": 10**7, "training.early_stopping": False}
    words, folder = trainhost.arguments(SMALL | endless)
    with subprocess.Popen([BINARY, *words], stdout=subprocess.PIPE, text=True) as process:
        next(line for line in process.stdout if line.startswith("epoch"))
        process.send_signal(number)
        process.communicate(timeout=60)
    assert process.returncode == 128 + number
    run = Run(0, "", "", folder)
    assert run.summary["status"] == "interrupted"
    assert run.weights_file.exists()


def test_a_write_that_fails_is_an_error_and_leaves_no_half_file(trainhost):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (8000, 8000))

    words, folder = trainhost.arguments(SMALL | {"dataset.synthetic.samples": 100})
    done = subprocess.run(
        [BINARY, *words], preexec_fn=limit_file_size, capture_output=True, text=True, check=False
    )
    assert done.returncode == 1
    assert "last.safetensors: cannot be written" in done.stderr
    (small_enough,) = folder.glob("*.safetensors*")
    assert small_enough.name == "examples.safetensors"
    assert load_file(small_enough)


def test_a_terminal_gets_a_progress_bar(trainhost):
    words, folder = trainhost.arguments(SMALL)
    ours, theirs = pty.openpty()
    subprocess.run([BINARY, *words], stdout=theirs, env=trainhost.environment, check=True)
    screen = os.read(ours, 65536).decode()
    os.close(ours)
    os.close(theirs)
    assert re.search(r"\r\x1b\[K\[#* *\] +\d+%  epoch 1/3", screen)
    assert "left" not in (folder / "run.log").read_text()
