"""trainhost sweep."""

import fcntl
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from itertools import pairwise
from pathlib import Path

import pytest
import yaml

from tests.end_to_end.program import BINARY, PINNED, SMALL, Run, assignments, training
from tests.end_to_end.test_report import Page

GRID = {"training.learning_rate": [1e-5, 0.01, 1e30], "training.batch_size": [32, 64]}
BASE = SMALL | training(model_name="mlp", optimizer="sgd")


def sweep(trainhost, keys, *more, code=0, name="sweep", config=PINNED):
    settings = [f"--set={assignment}" for assignment in assignments(BASE | keys)]
    folder = trainhost.folder / name
    words = ["sweep", config, "--backend", "cpu", "--output", folder, *settings, *more]
    return trainhost(*words, code=code, output=folder)


def ledger(run):
    return json.loads((run.folder / "sweep.json").read_text())


def outcomes(run):
    return [(trial["values"], trial["score"]) for trial in ledger(run)["trials"]]


def test_a_grid_is_ranked_by_validation_and_outlives_a_diverged_trial(trainhost):
    run = sweep(trainhost, {"sweep.parameters": GRID, "sweep.metric": "loss"})
    trials = ledger(run)["trials"]
    assert [trial["status"] for trial in trials] == ["completed"] * 4 + ["failed"] * 2
    assert "NaN or infinite" in trials[-1]["error"]
    losses = {}
    for trial, (rate, size) in zip(
        trials, [(1e-5, 32), (1e-5, 64), (0.01, 32), (0.01, 64)], strict=False
    ):
        alone = trainhost.train(BASE | training(learning_rate=rate, batch_size=size))
        losses[trial["folder"]] = alone.summary["validation"]["loss"]
        assert trial["score"] == losses[trial["folder"]]
    ranking = sorted(losses, key=losses.get)
    assert ledger(run)["ranking"] == ranking
    assert f"the best is {run.folder / ranking[0]}" in run.out
    assert [row[1] for row in Page(run.folder / "report.html").rows[1:5]] == ranking
    assert trainhost.train({}, config=run.folder / ranking[0] / "config.yaml").warnings == []

    assert "--resume or --overwrite" in sweep(trainhost, {"sweep.parameters": GRID}, code=2).err
    sweep(trainhost, {"sweep.parameters": {"training.seed": [1]}}, "--overwrite")
    assert [folder.name for folder in run.folder.glob("trial-*")] == ["trial-001"]
    assert ledger(run)["metric"] == "accuracy"


@pytest.mark.sampled(2)
@pytest.mark.parametrize(("method", "number"), [("random", "KILL"), ("tpe", "TERM")])
def test_a_stopped_sweep_goes_on_to_the_same_trials(trainhost, method, number):
    space = {
        "training.learning_rate": {"min": 1e-4, "max": 0.1, "scale": "log"},
        "training.batch_size": {"min": 16, "max": 128},
        "training.optimizer": ["sgd", "adam"],
    }
    keys = {"sweep.parameters": space, "sweep.method": method, "sweep.trials": 10}
    reference = sweep(trainhost, keys, name="reference")
    assert len({str(values) for values, _ in outcomes(reference)}) == 10

    # The ninth trial's first validation signals the sweep, which is its parent.
    ninth, once = trainhost.folder / "sweep/trial-009", trainhost.folder / "once"
    stop = f"kill -{number} $PPID; sleep 0.5"
    keys |= training(stop_command=f"if [ -d {ninth} ] && mkdir {once} 2>&-; then {stop}; fi")
    run = sweep(trainhost, keys, code={"KILL": -9, "TERM": 143}[number])
    assert len(outcomes(run)) == 8
    with (ninth / "run.log").open() as log:
        fcntl.flock(log, fcntl.LOCK_EX)  # until the trial has saved and gone
    refused = sweep(trainhost, keys | training(seed=1), "--resume", code=2)
    assert "training.seed: the sweep in" in refused.err
    first = (run.folder / "trial-001/run.log").read_text()
    sweep(trainhost, keys, "--resume")
    assert outcomes(run) == outcomes(reference)
    assert (run.folder / "trial-001/run.log").read_text() == first
    assert len(outcomes(sweep(trainhost, keys | {"sweep.trials": 11}, "--resume"))) == 11


def test_trials_share_their_data_unless_they_prepare_it_otherwise(trainhost):
    space = {"training.learning_rate": [0.01, 0.02], "dataset.normalize": ["zscore", "minmax"]}
    run = sweep(trainhost, {"sweep.parameters": dict(reversed(space.items()))})
    shared = 0
    for trial in sorted(run.folder.glob("trial-*")):
        shared += "loaded for an earlier run" in (trial / "run.log").read_text()
        alone = trainhost.train({}, config=trial / "config.yaml")
        assert alone.weights_file.read_bytes() == (trial / "best.safetensors").read_bytes()
    assert shared == 2


def test_folds_read_their_files_once_and_train_as_they_would_alone(trainhost):
    words, folder = trainhost.arguments(SMALL)
    trainhost("cv", *words, "--folds", "3")
    for fold in (1, 2, 3):
        run = folder / f"fold-{fold}"
        assert ("read for an earlier fold" in (run / "run.log").read_text()) == (fold > 1)
        alone = trainhost.train({}, config=run / "config.yaml")
        assert alone.weights_file.read_bytes() == (run / "best.safetensors").read_bytes()


def training_times(run):
    """From each trial's first line after it has claimed its folder, to its last."""
    for trial in sorted(run.folder.glob("trial-*")):
        lines = (trial / "run.log").read_text().splitlines()
        yield next(line for line in lines if " run      " in line)[:23], lines[-1][:23]


def children_of(process):
    return Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()


def start_long_sweep(trainhost):
    """Returns once two trials are training, which they would go on with for hours."""
    keys = BASE | training(num_threads=2, training_epochs=10**7, early_stopping=False)
    keys |= {"sweep.parameters": {"training.seed": [1, 2, 3]}}
    folder = trainhost.folder / "sweep"
    words = [BINARY, "sweep", PINNED, "--backend=cpu", f"--output={folder}"]
    words += [f"--set={assignment}" for assignment in assignments(keys)]
    process = subprocess.Popen(
        words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, start_new_session=True
    )
    records = [folder / f"trial-00{n}/metrics.jsonl" for n in (1, 2)]
    deadline = time.monotonic() + 60
    while not all(file.exists() and file.stat().st_size for file in records):
        if process.poll() is not None or time.monotonic() > deadline:
            process.kill()
            pytest.fail(f"two trials never trained at once: {process.communicate()[1]}")
        time.sleep(0.01)
    return process, folder


on_linux = pytest.mark.skipif(sys.platform != "linux", reason="elsewhere, trials run in a row")


@on_linux
@pytest.mark.parametrize("model_name", ["mlp", "CLS_4k_NPU"])
def test_trials_side_by_side_end_with_the_bits_that_they_have_alone(trainhost, model_name):
    keys = training(model_name=model_name, num_threads=3, batch_size=96, training_epochs=3)
    run = sweep(trainhost, keys | {"sweep.parameters": {"training.seed": [1, 2, 3, 4]}})
    for trial in sorted(run.folder.glob("trial-*")):
        alone = trainhost.train({}, config=trial / "config.yaml")
        assert alone.summary["plugin_metrics"]["threads"] > 1
        assert alone.weights_file.read_bytes() == (trial / "best.safetensors").read_bytes()
        assert (trial / "model.onnx").exists()


@on_linux
def test_ctrl_c_saves_every_trial_that_is_training(trainhost):
    process, folder = start_long_sweep(trainhost)
    assert len(children_of(process)) == 2
    os.killpg(process.pid, signal.SIGINT)
    assert "interrupted after 0 trials" in process.communicate()[1]
    assert process.returncode == 130
    for n in (1, 2):
        assert Run(0, "", "", folder / f"trial-00{n}").summary["status"] == "interrupted"
        assert (folder / f"trial-00{n}/last.safetensors").exists()


@on_linux
def test_no_trial_outlives_a_killed_sweep(trainhost):
    process, folder = start_long_sweep(trainhost)
    process.kill()
    process.communicate()  # which waits for all that hold its stderr
    with (folder / "trial-001/run.log").open() as log:
        fcntl.flock(log, fcntl.LOCK_EX)
    assert not (folder / "trial-001/summary.json").exists()


@on_linux
def test_a_killed_trial_stops_the_sweep_and_is_not_taken_for_a_bad_one(trainhost):
    process, folder = start_long_sweep(trainhost)
    os.kill(int(children_of(process)[1]), signal.SIGKILL)
    assert "trial-002: its process ended with code 137" in process.communicate()[1]
    assert process.returncode == 1
    assert json.loads((folder / "sweep.json").read_text())["trials"] == []
    assert Run(0, "", "", folder / "trial-001").summary["status"] == "interrupted"


@pytest.mark.parametrize("more", [training(num_threads=1), training(stop_command="true")])
def test_one_thread_or_a_stop_command_keeps_trials_in_a_row(trainhost, more):
    keys = training(training_epochs=30) | {"sweep.parameters": {"training.seed": [1, 2, 3]}}
    for (_, end), (start, _) in pairwise(training_times(sweep(trainhost, keys | more))):
        assert end <= start


def test_guided_trials_do_not_depend_on_how_many_run_at_once(trainhost):
    space = {"training.learning_rate": {"min": 1e-4, "max": 0.1, "scale": "log"}}
    keys = {"sweep.parameters": space, "sweep.method": "tpe", "sweep.trials": 14}
    keys |= training(batch_size=4)  # which is one block, and so one thread's work
    alone, together = (
        sweep(trainhost, keys | training(num_threads=n), name=str(n)) for n in (1, 6)
    )
    assert outcomes(alone) == outcomes(together)


def test_a_sweep_goes_on_from_another_working_directory(trainhost):
    keys = {"sweep.parameters": GRID, "sweep.method": "random"}
    first = sweep(trainhost, keys | {"sweep.trials": 1})
    trainhost.folder /= "sweep"
    sweep(trainhost, keys | {"sweep.trials": 2}, "--resume", name=".")
    assert len(ledger(first)["trials"]) == 2


def test_an_edited_config_stops_the_sweep_and_a_trial_that_never_started_is_tried_again(trainhost):
    config = trainhost.folder / "c.yaml"
    config.write_text(PINNED.read_text())
    keys = {"sweep.parameters": {"training.init_from": ["later", None, "run1"]}}
    keys |= training(stop_command="[ -e run1 ] || echo '# edit' >> c.yaml")
    run = sweep(trainhost, keys, config=config, code=2)
    assert "was edited during the sweep" in run.err
    assert [trial["status"] for trial in ledger(run)["trials"]] == ["failed", "completed"]
    shutil.copytree(trainhost.train(BASE).folder, trainhost.folder / "later")
    sweep(trainhost, keys, "--resume", config=config)
    assert [trial["status"] for trial in ledger(run)["trials"]] == ["completed"] * 3
    (run.folder / "sweep.json").unlink()
    assert "values are not known" in sweep(trainhost, keys, "--resume", config=config, code=2).err


def test_any_key_may_vary_and_paths_are_the_configs(trainhost):
    first = trainhost.train(BASE)
    config = yaml.safe_load(PINNED.read_text())
    config["sweep"] = {
        "parameters": {"training.init_from": ["../run1", None], "dataset.synthetic.samples": [200]}
    }
    (trainhost.folder / "sub").mkdir()
    (trainhost.folder / "sub/c.yaml").write_text(yaml.safe_dump(config))
    run = sweep(trainhost, {}, config="sub/c.yaml")
    warm, cold = (Run(0, "", "", run.folder / f"trial-00{n}") for n in (1, 2))
    assert str(first.weights_file) in (warm.folder / "run.log").read_text()
    assert warm.metrics[0]["train_loss"] < cold.metrics[0]["train_loss"]
    assert cold.summary["data"]["training_samples"] == 120
    assert "no effect without `trainhost sweep`" in trainhost.train(BASE, config="sub/c.yaml").err


@pytest.mark.parametrize(
    ("space", "message"),
    [
        (None, "say what to vary"),
        ({"learning_rate": [1]}, "did you mean training.learning_rate?"),
        ({"training.lerning_rate": [1]}, "did you mean training.learning_rate?"),
        ({"training.optimizer": ["adam", "adan"]}, "did you mean adam"),
        ({"training.model_name": ["mlp", "mpl"]}, "did you mean mlp?"),
        ({"training.learning_rate": 0.1}, "a list of values"),
        ({"training.learning_rate": {"min": 0.1, "max": 1}}, "a grid needs a list"),
        ({"training.seed": [1, 1]}, "listed twice"),
    ],
)
def test_a_slip_shows_before_any_trial(trainhost, space, message):
    run = sweep(trainhost, {"sweep.parameters": space}, code=2)
    assert message in run.err
    assert not run.folder.exists()
