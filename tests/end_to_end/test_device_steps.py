"""What the loop asks of a GPU: it leaves the samples there, and seldom waits."""

import json

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from tests.end_to_end.pretend import ON_PRETEND, PRETEND, options
from tests.end_to_end.program import SMALL, training
from tests.end_to_end.test_ranks import UNEVEN, assert_alike

# 240 samples to train on, so the last batch is short.
IN_BATCHES = training(num_workers=0)
BASE = SMALL | training(num_threads=1, early_stopping=False)
DROPOUT = {"model.layers": ["flatten", {"op": "dropout", "p": 0.3}, "linear"]}


def assert_identical(run, reference):
    for name in ("last.safetensors", "best.safetensors"):
        ours, theirs = load_file(run.folder / name), load_file(reference.folder / name)
        torch.testing.assert_close(ours, theirs, rtol=0, atol=0)
    assert run.untimed_metrics == reference.untimed_metrics
    assert run.summary["test"] == reference.summary["test"]


@pytest.mark.parametrize(
    "more",
    [
        {},
        training(sampler="balanced"),
        training(sampler="sequential"),
        training(class_weights={"generated_0": 3}),
        training(batch_size=17, gradient_accumulation_steps=4) | DROPOUT,
        training(optimizer="lbfgs") | {"model.layers": ["flatten", "linear"]},
        {"dataset.normalize": "per_sample"},
    ],
)
def test_kept_samples_train_exactly_as_batches_do(trainhost, more):
    keys = BASE | training(batch_statistics="running") | more
    run = trainhost.train(keys, *ON_PRETEND)
    counts = run.summary["plugin_metrics"]
    assert counts["written_samples"] == 240
    assert counts["row_batches"] >= run.summary["steps"] > 0
    assert "batches" not in counts
    assert_identical(run, trainhost.train(keys | IN_BATCHES))
    assert_identical(run, trainhost.train(keys))


def test_kept_samples_have_their_targets(trainhost):
    x = np.random.default_rng(0).normal(size=(150, 5)).astype("float32")
    np.savez(trainhost.folder / "data.npz", x=x, y=x[:, :2] * 3)
    keys = BASE | {"dataset.synthetic": None, "dataset.input_data_path": "data.npz"}
    keys |= {"common.task_type": "regression", "training.model_name": "mlp"}
    run = trainhost.train(keys, *ON_PRETEND)
    assert run.summary["plugin_metrics"]["row_batches"] == run.summary["steps"]
    assert_identical(run, trainhost.train(keys | IN_BATCHES))


def test_the_cpu_keeps_a_small_set_unless_the_workers_are_given(trainhost):
    for more, keeps in (({}, True), (IN_BATCHES, False)):
        log = (trainhost.train(BASE | more).folder / "run.log").read_text()
        assert ("the device keeps the 240 training samples" in log) == keeps


def test_the_quantization_stage_keeps_them_too(trainhost):
    keys = BASE | training(quantization=1, auto_quantization=False, quantization_epochs=2)
    run, reference = trainhost.train(keys, *ON_PRETEND), trainhost.train(keys)
    stage = json.loads((run.folder / "quantization/summary.json").read_text())
    assert stage["plugin_metrics"]["row_batches"] == run.summary["steps"] + stage["steps"]
    ours, theirs = (load_file(each.folder / "quantized.safetensors") for each in (run, reference))
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0)


def test_a_run_on_kept_samples_resumes_within_an_epoch(trainhost):
    keys = BASE | training(validate_every_steps=3)
    run = trainhost.train(keys | trainhost.arm(6, "TERM"), *ON_PRETEND, code=143)
    assert run.summary["steps"] == 6
    resumed = trainhost("--resume", run.folder, *ON_PRETEND, "--allow-programs", output=run.folder)
    assert resumed.summary["plugin_metrics"]["row_batches"] == 6
    assert_identical(resumed, trainhost.train(keys))


@pytest.mark.parametrize(
    "more", [training(perturbation=1), training(max_steps=2), options(room=239)]
)
def test_batches_are_passed_where_samples_cannot_be_kept(trainhost, more):
    run = trainhost.train(BASE | more, *ON_PRETEND)
    assert not {"row_batches", "written_samples"} & set(run.summary["plugin_metrics"])
    assert_identical(run, trainhost.train(BASE | more))


def test_the_device_runs_32_steps_ahead(trainhost):
    keys = BASE | DROPOUT | training(batch_size=1, training_epochs=1)
    counts = trainhost.train(keys, *ON_PRETEND).summary["plugin_metrics"]
    # One wait ends the two steps of warm-up, and one the epoch.
    assert counts["waits"] == 2 + 238 // 33


@pytest.mark.parametrize("accumulation", [1, 3])
def test_an_update_of_several_ranks_waits_once(trainhost, accumulation):
    keys = UNEVEN | training(gradient_accumulation_steps=accumulation)
    run = trainhost.train(keys | training(num_gpus=2), *ON_PRETEND)
    counts = run.summary["plugin_metrics"]
    assert counts["waits"] == counts["reductions"] == run.summary["steps"]
    assert "written_samples" not in counts
    assert_alike(run, trainhost.train(keys))


def test_ranks_that_reduce_on_their_devices_diverge_together(trainhost):
    keys = UNEVEN | training(learning_rate=1e30)
    run = trainhost.train(keys | training(num_gpus=2), "--backend", PRETEND, code=5)
    assert run.err.count("NaN or infinite") == 1
    assert run.summary["error"] == trainhost.train(keys, code=5).summary["error"]
