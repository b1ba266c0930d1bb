"""trainhost sweep."""

import fcntl
import json
import shutil

import pytest
import yaml

from tests.end_to_end.program import PINNED, SMALL, Run, assignments, training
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
