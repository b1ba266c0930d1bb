"""Several ranks against one process, and against PyTorch where batch norm tells them apart."""

import copy
import json

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from torch import nn

from tests.end_to_end.program import features, logging, training
from tests.end_to_end.ranks import train_apart
from tests.end_to_end.test_against_pytorch import CLASSES, OWN, make_data
from tests.end_to_end.test_plugins import LINEAR, SMALL_PLUGIN
from tests.oracle.torch_model import build

WITHOUT_NORM = OWN[:1] + OWN[2:]
# 121 samples to train on, in batches of 20 and one of 1; 60 to validate on, and 24 to test.
UNEVEN = {
    "dataset.synthetic": {"samples": 205, "shape": [2, 32], "classes": 4},
    "model.layers": WITHOUT_NORM,
} | training(batch_size=20, training_epochs=3, optimizer="sgd", learning_rate=0.05, num_threads=1)


def numbers(value, path=""):
    if isinstance(value, list):
        value = dict(enumerate(value))
    if not isinstance(value, dict):
        return {path: value}
    return {k: v for key, own in value.items() for k, v in numbers(own, f"{path}/{key}").items()}


def assert_alike(run, reference, tolerance=1e-4):
    ours, theirs = load_file(run.checkpoint_file), load_file(reference.checkpoint_file)
    torch.testing.assert_close(ours, theirs, rtol=tolerance, atol=tolerance / 10)
    for facts in (
        lambda each: each.untimed_metrics,
        lambda each: {key: each.summary[key] for key in ("status", "steps", "samples", "test")},
    ):
        assert numbers(facts(run)) == pytest.approx(
            numbers(facts(reference)), rel=tolerance, abs=tolerance / 10
        )


@pytest.mark.parametrize("backend", ["native", "eager"])
def test_two_and_three_ranks_match_one_process(trainhost, backend):
    keys = UNEVEN | training(compile_backend=backend)
    alone = trainhost.train(keys)
    assert alone.metrics[0]["samples"] % 20 == 1  # so that some ranks have no share of a batch
    for ranks in (2, 3):
        run = trainhost.train(keys | training(num_gpus=ranks))
        assert (run.summary["ranks"], run.summary["compile_backend"]) == (ranks, backend)
        assert_alike(run, alone)
        assert {file.name for file in run.folder.glob("[!e]*")} == {
            file.name for file in alone.folder.glob("[!e]*")
        }
        assert run.out.count("ranks    ") == run.out.count("model    ") == 1
        assert "\x1b" not in run.out
        assert run.err == alone.err


@pytest.mark.sampled(3)
@pytest.mark.parametrize(
    "more",
    [
        training(batch_size=7, gradient_accumulation_steps=3, grad_clip_norm=0.3, num_workers=2),
        training(compile_backend="aot_eager", optimizer="adam", learning_rate=0.002, ema_decay=0.8),
        training(freeze="0", sampler="balanced", validate_every_steps=2, ensemble_size=2),
        training(optimizer="lbfgs") | {"model.layers": ["flatten", "linear"]},
        training(training_epochs=40, early_stopping_patience=1, monitor="accuracy"),
    ],
)
def test_training_options_match_one_process(trainhost, more):
    keys = UNEVEN | more
    assert_alike(trainhost.train(keys | training(num_gpus=3)), trainhost.train(keys), 1e-3)


@pytest.mark.parametrize("task", ["regression", "forecasting", "anomaly_detection"])
def test_each_task_matches_one_process(trainhost, task):
    series = np.random.default_rng(0).normal(size=(307, 3)).cumsum(0)
    np.savetxt(trainhost.folder / "series.csv", series, delimiter=",", header="a,b,c", comments="")
    keys = UNEVEN | {
        "common.task_type": task,
        "dataset.synthetic": None,
        "dataset.input_data_path": "series.csv",
        "dataset.normalize": "zscore",
        "model.layers": ["flatten", "linear"],
        "training.learning_rate": 0.002,
    }
    keys |= features(data_proc_transforms=["SimpleWindow"], frame_size=8, stride_size=0.125)
    assert_alike(trainhost.train(keys | training(num_gpus=2)), trainhost.train(keys), 1e-3)


@pytest.mark.parametrize("backend", ["native", "eager"])
def test_batch_norm_sees_a_ranks_share_and_keeps_the_weighted_mean(trainhost, backend):
    x, y = make_data(trainhost.folder, "data.npz", 16, seed=0)
    layers = OWN[:3] + OWN[6:8] + OWN[9:]
    keys = {
        "dataset.input_data_path": "data.npz",
        "dataset.split_factor": [1, 0, 0],
        "model.layers": layers,
    } | training(batch_size=11, sampler="sequential", compile_backend=backend, weight_decay=0)
    keys |= training(optimizer="sgd", momentum=0, learning_rate=0.05, training_epochs=1)
    keys |= training(batch_statistics="running")
    model = build(layers, [3, 29], CLASSES)
    model.load_state_dict(
        load_file(trainhost.train(keys | training(training_epochs=0)).weights_file)
    )
    optimizer = torch.optim.SGD(model.parameters(), 0.05)
    for batch in torch.arange(16).split(11):
        optimizer.zero_grad()
        before, means = copy.deepcopy(model[1].state_dict()), {}
        for share in batch.tensor_split(3):
            model[1].load_state_dict(before)
            loss = nn.functional.cross_entropy(model(x[share]), y[share], reduction="sum")
            (loss / len(batch)).backward()
            for name in ("running_mean", "running_var"):
                own = getattr(model[1], name) * len(share) / len(batch)
                means[name] = means.get(name, 0) + own
        model[1].load_state_dict(means, strict=False)
        optimizer.step()
    saved = load_file(trainhost.train(keys | training(num_gpus=3)).weights_file)
    expected = {name: model.state_dict()[name] for name in saved}
    torch.testing.assert_close(saved, expected, rtol=1e-4, atol=1e-5)


def test_scores_ignore_the_number_of_ranks(trainhost):
    """Pitfall 34: a shard that is padded counts some samples twice."""
    keys = UNEVEN | training(training_epochs=0, batch_size=21)  # 7 a rank, for 60 and 24
    alone, three = (trainhost.train(keys | training(num_gpus=n)).summary for n in (1, 3))
    for split in ("validation", "test"):
        assert numbers(three[split]) == pytest.approx(numbers(alone[split]), rel=1e-6)


def test_ranks_without_a_sample_join_every_sum(trainhost):
    """Pitfall 33: the others would wait for them."""
    keys = UNEVEN | training(batch_size=2, training_epochs=1, learning_rate=0.005)
    run = trainhost.train(keys | training(num_gpus=3, rank_timeout=60))
    assert "leaves some of the 3 ranks idle" in run.err
    assert_alike(run, trainhost.train(keys))


def test_an_overflow_is_skipped_by_all(trainhost):
    keys = UNEVEN | training(precision="fp16", compile_backend="eager", learning_rate=0.5)
    run = trainhost.train(keys | training(num_gpus=2, training_epochs=6))
    assert run.summary["skipped_steps"] > 0
    assert run.summary["steps"] + run.summary["skipped_steps"] == run.metrics[-1]["global_step"]
    assert all(value.isfinite().all() for value in load_file(run.weights_file).values())


def test_global_throughput_is_the_ranks_sum(trainhost):
    keys = UNEVEN | training(num_gpus=2, batch_size=121) | logging(track_performance_metrics=True)
    summary = trainhost.train(keys | training(training_epochs=30, early_stopping=False)).summary

    def samples_a_batch(scope):
        start = f"performance.throughput.{scope}"
        return summary[f"{start}.samples_per_sec"] / summary[f"{start}.batches_per_sec"]

    assert (samples_a_batch("device"), samples_a_batch("global")) == pytest.approx((61, 60.5))


def test_the_quantization_stage_runs_on_all(trainhost):
    make_data(trainhost.folder, "train.npz", 200, seed=0)
    make_data(trainhost.folder, "test.npz", 90, seed=1)
    keys = UNEVEN | training(num_gpus=2, quantization=1) | {"model.layers": OWN}
    keys |= {"dataset.synthetic": None, "dataset.input_data_path": "train.npz"}
    run = trainhost.train(keys | {"testing.test_data": "test.npz"})
    # Half of these scores are from rank 1's weights and ranges, and rank 0's were saved.
    saved = json.loads(trainhost("evaluate", run.folder, "test.npz", "--json").out)
    assert saved["loss"] == pytest.approx(run.summary["quantization"]["test"]["loss"], rel=1e-6)
    assert saved["loss"] < run.summary["test"]["loss"]  # since it has trained on
    assert (run.folder / "model.onnx").exists()


def test_a_sweep_trains_each_trial_on_all(trainhost):
    keys = UNEVEN | training(num_gpus=2) | {"sweep.parameters": {"training.momentum": [0, 0.5]}}
    words, folder = trainhost.arguments(keys)
    trainhost("sweep", *words)
    summaries = [json.loads(file.read_text()) for file in folder.glob("*/summary.json")]
    assert [summary["ranks"] for summary in summaries] == [2, 2]


def test_a_plugin_that_knows_nothing_of_ranks_scales(trainhost):
    keys = UNEVEN | LINEAR | training(learning_rate=0.5)
    runs = [train_apart(trainhost, keys, *[{}] * ranks, backend=SMALL_PLUGIN) for ranks in (1, 3)]
    alone, three = (load_file(run.checkpoint_file)["1.bias"] for run in runs)
    assert alone.abs().max() > 0.01
    torch.testing.assert_close(three, alone)
