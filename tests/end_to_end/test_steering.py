"""When a run validates, and when it stops."""

import json

import pytest
import torch
from safetensors.torch import load_file

from tests.end_to_end.program import SMALL, logging, training

# Four updates an epoch, the last one short.
LONG = SMALL | training(model_name="mlp", training_epochs=50, early_stopping=False)


def validated(run):
    return [(r["record"], r["global_step"]) for r in run.metrics if r["validation"]]


def test_validation_every_few_epochs_or_steps_leaves_training_as_it_is(trainhost):
    keys = LONG | training(training_epochs=5)
    plain = trainhost.train(keys)
    by_epochs = trainhost.train(keys | training(validate_every_epochs=2))
    assert validated(by_epochs) == [("epoch", 8), ("epoch", 16), ("epoch", 20)]
    by_steps = trainhost.train(keys | training(validate_every_steps=6))
    assert validated(by_steps) == [
        ("validation", 6),
        ("epoch", 12),
        ("validation", 18),
        ("epoch", 20),
    ]
    for run in (by_epochs, by_steps):
        losses = [r["train_loss"] for r in run.metrics if r["record"] == "epoch"]
        assert losses == [r["train_loss"] for r in plain.metrics]
        assert run.metrics[-1]["validation"] == plain.metrics[-1]["validation"]


def test_a_validation_subset_is_the_same_every_time(trainhost):
    run = trainhost.train(
        LONG | training(training_epochs=3, learning_rate=0, validation_samples=25)
    )
    first, *later = [record["validation"] for record in run.metrics]
    assert later == [first, first]
    assert first["samples"] == 25
    assert all(sum(row) > 0 for row in run.summary["validation"]["confusion_matrix"])


def test_patience_counts_validations(trainhost):
    keys = LONG | training(early_stopping=True, early_stopping_patience=2, learning_rate=0)
    run = trainhost.train(keys | training(validate_every_steps=3))
    assert (run.summary["best_step"], run.summary["steps"]) == (3, 9)
    assert "stopped early after step 9: accuracy is no longer improving" in run.out


def test_max_steps_stops_within_an_epoch_and_validates_there(trainhost):
    summary = trainhost.train(LONG | training(max_steps=6, monitor="loss")).summary
    assert (summary["status"], summary["epochs"], summary["steps"]) == ("early_stopped", 1, 6)
    assert (summary["best_epoch"], summary["best_step"]) == (2, 6)
    assert summary["samples"] == 240 + 128


def test_max_time_ends_an_endless_run(trainhost):
    summary = trainhost.train(LONG | training(training_epochs=10**8, max_time="200ms")).summary
    assert summary["stop_reason"] == "max_time, 200 ms, is reached"
    assert summary["train_seconds"] + summary["validation_seconds"] >= 0.2
    assert summary["test"]


def test_rules_combine_with_and_within_one_and_or_between_them(trainhost):
    records = trainhost.train(LONG).metrics
    limit = records[9]["validation"]["loss"]
    reached = next(r["epoch"] for r in records if r["validation"]["loss"] <= limit)
    cases = {
        (f"loss <= {limit!r}",): reached,
        (f"loss<{limit * 100} AND epoch > 12",): 13,
        ("accuracy > 100%", "steps >= 9", "seconds > 1h"): 3,
    }
    for rules, epochs in cases.items():
        summary = trainhost.train(LONG | training(stop_when=list(rules))).summary
        assert (summary["epochs"], summary["stop_reason"] in rules) == (epochs, True)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (training(stop_when="acuracy > 0.9"), "did you mean accuracy?"),
        (training(stop_when="accuracy > 95"), "write 0.95 or 95%"),
        (training(stop_when="loss = 0"), "is no rule"),
        (training(stop_when="loss < 1 or epoch > 3"), "is no rule"),
        (training(max_time="soon"), "a time such as 90s"),
        (training(validate_every_steps=2, validate_every_epochs=2), "keep one"),
        (training(freeze="1-9"), "no layer is left to learn"),
        (training(freeze="haed"), "did you mean head?"),
        (training(lr_scales={"2": 0.1}), '"2" names no layer that has weights'),
    ],
)
def test_a_slip_shows_before_the_run(trainhost, keys, message):
    run = trainhost.train(LONG | keys, code=2)
    assert message in run.err
    assert not run.folder.exists()


def test_the_users_command_sees_each_validation_and_may_stop_the_run(trainhost):
    folder = trainhost.folder / "my configs"
    folder.mkdir()
    command = "cat >> seen.jsonl; [ $(wc -l < seen.jsonl) -lt 3 ] && echo fine || echo stop"
    config = {"dataset": {"synthetic": SMALL["dataset.synthetic"]}}
    config["training"] = {"model_name": "mlp", "training_epochs": 10, "stop_command": command}
    (folder / "c.yaml").write_text(json.dumps(config))
    run = trainhost.train({}, "--allow-programs", config=folder / "c.yaml")
    seen = [json.loads(line) for line in (folder / "seen.jsonl").read_text().splitlines()]
    assert [r["validation"] for r in seen] == [r["validation"] for r in run.metrics]
    assert (run.summary["epochs"], run.summary["stop_reason"]) == (3, "stop_command asks for it")
    assert run.out.count("stop_command: fine") == 2
    # The resolved config runs it in the same folder.
    again = trainhost.train({}, "--allow-programs", config=run.folder / "config.yaml")
    assert again.summary["epochs"] == 1


@pytest.mark.parametrize(
    ("command", "timeout", "warning"),
    [("./absent.sh", 60, "ended with code 127"), ("sleep 600; echo stop", "50ms", "was killed")],
)
def test_a_command_that_fails_or_hangs_costs_only_a_warning(trainhost, command, timeout, warning):
    run = trainhost.train(SMALL | training(stop_command=command, stop_command_timeout=timeout))
    assert run.err.count(warning) == 3
    assert run.summary["status"] == "completed"


def test_the_number_of_workers_changes_nothing(trainhost):
    keys = SMALL | training(batch_size=7, gradient_accumulation_steps=2)
    keys |= {"dataset.normalize": "per_sample"}
    alone, *helped = [trainhost.train(keys | training(num_workers=n)) for n in (0, 1, 5)]
    for run in helped:
        assert run.untimed_metrics == alone.untimed_metrics
        assert run.weights_file.read_bytes() == alone.weights_file.read_bytes()


def test_scores_do_not_depend_on_the_batch_size(trainhost):
    run = trainhost.train(SMALL)
    keys = SMALL | {"testing.skip_train": True, "testing.model_path": str(run.folder)}
    for size in (1, 7, 1000):
        test = trainhost.train(keys | training(batch_size=size)).summary["test"]
        assert (test["samples"], test["accuracy"]) == (40, run.summary["test"]["accuracy"])
        assert test["loss"] == pytest.approx(run.summary["test"]["loss"], rel=1e-5)


def test_the_test_is_of_the_best_weights_and_not_the_last(trainhost):
    run = trainhost.train(LONG | training(monitor="loss", learning_rate=0.05))
    assert f"test of epoch {run.summary['best_epoch']}:" in run.out
    best, last = load_file(run.weights_file), load_file(run.checkpoint_file)
    assert not torch.equal(best["1.weight"], last["1.weight"])
    for file, is_same in ((run.weights_file, True), (run.checkpoint_file, False)):
        scored = trainhost.train(
            LONG | {"testing.skip_train": True, "testing.model_path": str(file)}
        )
        assert (scored.summary["test"] == run.summary["test"]) == is_same


def test_verbosity_and_frequency_thin_the_screen_and_not_the_records(trainhost):
    keys = LONG | training(training_epochs=7) | logging(log_every_epochs=3, log_every_steps=10)
    run = trainhost.train(keys)
    lines = [
        line.split()[1] for line in run.out.splitlines() if line.startswith(("epoch", "  step"))
    ]
    assert lines == ["10", "3/7", "20", "6/7", "7/7"]
    assert [r["samples"] for r in run.metrics if r["record"] == "step"] == [608, 592]
    assert len(run.metrics) == 9
    quiet = trainhost.train(keys | logging(verbosity="quiet", report=False, tensorboard=False))
    assert quiet.out == ""
    assert "epoch 7/7" in (quiet.folder / "run.log").read_text()
    assert not [*quiet.folder.glob("report*"), *quiet.folder.glob("events*")]
    assert "saved a checkpoint" in trainhost.train(keys | logging(verbosity="debug")).out
