"""trainhost auto. Most searches end after a few candidates, and so do not depend on the clock."""

import json
import os
import pty
import re
import signal
import subprocess
import time
import wave

import numpy as np
import pandas as pd
import pytest
import yaml
from numpy.testing import assert_allclose
from PIL import Image

from tests.end_to_end.exported import CModel, export_c, onnx_outputs
from tests.end_to_end.made_up import tone, write_recordings
from tests.end_to_end.program import BINARY, FEATURES
from tests.end_to_end.ranks import MPIRUN
from tests.end_to_end.tables import predict
from tests.end_to_end.test_decomposing import LOOPS
from tests.end_to_end.test_ensembles import answers, make_data
from tests.end_to_end.test_fitted_layers import arrays

UNMEASURED = "--set=common.target_compiler=none"
# Its estimates of time are the same on any number of cores, and no search here comes near it.
SETTLED = ["--time=2min", "--set=training.num_threads=2"]


def auto(trainhost, data, *more, candidates=4, output=None, **options):
    trainhost.runs += 1
    folder = output or trainhost.folder / f"auto{trainhost.runs}"
    words = ["auto", data, *SETTLED, f"--candidates={candidates}", "--output", folder, *more]
    return trainhost(*words, output=folder, **options)


def search_of(run):
    return json.loads((run.folder / "search.json").read_text())


def untimed(search):
    for candidate in search["candidates"]:
        del candidate["trial_seconds"]
    return {name: value for name, value in search.items() if name != "seconds"}


def write_table(trainhost, name="t.csv", rows=300, seed=0, shuffles=False):
    random = np.random.default_rng(seed)
    table = pd.DataFrame({"size": random.normal(size=rows), "age": random.normal(size=rows)})
    table["colour"] = random.choice(["red", "blue"], rows)
    table["kind"] = np.where(table["size"] * np.where(table.colour == "red", 1, -1) > 0, "a", "b")
    table["price"] = 1000 + 100 * table["size"] ** 2 + random.normal(0, 5, rows)
    if shuffles:
        table["kind"] = random.permutation(table["kind"])
    table.to_csv(trainhost.folder / name, index=False)
    return table


def write_config(trainhost, keys):
    config = {}
    for name, value in keys.items():
        section, key = name.split(".")
        config.setdefault(section, {})[key] = value
    (trainhost.folder / "c.yaml").write_text(json.dumps(config))
    return "c.yaml"


def write_tones(trainhost, rows=64):
    write_recordings(trainhost, {"low": tone(0.3, rows, 2), "high": tone(0.9, rows, 2)}, files=12)
    return "data"


def test_a_table_gives_an_ordinary_run_whose_config_trains_it_again(trainhost):
    write_table(trainhost)
    run = auto(trainhost, "t.csv", "--target=price")
    assert (run.summary["task"], run.summary["status"]) == ("regression", "completed")
    assert run.summary["test"]["r2"] > 0.9
    assert run.summary["headline"]["verdict"] is None
    assert not run.err
    page = (run.folder / "report.html").read_text()
    assert "search time" in page
    assert "best epoch" not in page
    assert "member   1/" not in run.out, "the search's own weights ship"
    search = search_of(run)
    assert [own["status"] for own in search["candidates"]].count("running") == 0
    assert sum(own["weight"] for own in search["candidates"]) == pytest.approx(1, abs=0.01)
    assert not (run.folder / "search.trials").exists()
    assert "Held-out rmse against size" in (run.folder / "report.html").read_text()
    trainhost("evaluate", run.folder, "t.csv")
    again = trainhost.train({}, config=run.folder / "config.yaml")
    assert predict(trainhost, again, "t.csv").equals(predict(trainhost, run, "t.csv"))
    assert (
        "is finished"
        in auto(trainhost, "t.csv", "--target=price", "--resume", output=run.folder).out
    )
    assert "holds a run already" in auto(trainhost, "t.csv", output=run.folder, code=2).err


def test_shuffled_labels_give_chance_and_that_is_said(trainhost):
    write_table(trainhost, shuffles=True)
    write_table(trainhost, "test.csv", 2000, seed=1, shuffles=True)
    run = auto(trainhost, "t.csv", "--target=kind", "--test=test.csv", candidates=8)
    assert run.summary["test"]["accuracy"] == pytest.approx(0.5, abs=0.04)
    assert "no model is better than chance" in run.err
    assert "no model is better than chance" in search_of(run)["winner"]["verdict"]
    assert run.summary["headline"]["verdict"] is not None


@pytest.mark.parametrize("limits", [[], ["--flash=24KiB", UNMEASURED]], ids=["ensemble", "chip"])
def test_the_test_labels_change_no_choice(trainhost, limits):
    write_table(trainhost)
    test = write_table(trainhost, "test.csv", seed=1)
    test.assign(kind=test.kind.map({"a": "b", "b": "a"})).to_csv(
        trainhost.folder / "flipped.csv", index=False
    )
    right, flipped = (
        auto(trainhost, "t.csv", "--target=kind", f"--test={name}.csv", *limits, candidates=6)
        for name in ("test", "flipped")
    )
    assert untimed(search_of(right)) == untimed(search_of(flipped))
    assert predict(trainhost, right, "t.csv").equals(predict(trainhost, flipped, "t.csv"))
    assert right.summary["headline"]["score"] > 0.9
    assert flipped.summary["headline"]["score"] == pytest.approx(
        1 - right.summary["headline"]["score"]
    )


def test_folds_keep_a_group_together(trainhost):
    """A person's rows are alike and share a label, which nothing else tells."""
    random = np.random.default_rng(0)
    people = np.repeat(np.arange(60), 10)
    table = pd.DataFrame(
        random.normal(size=(60, 6))[people] + random.normal(0, 0.01, (600, 6))
    ).add_prefix("x")
    table.assign(subject=people, label=random.integers(0, 2, 60)[people]).to_csv(
        trainhost.folder / "t.csv", index=False
    )
    apart, mixed = (
        search_of(
            auto(
                trainhost,
                "t.csv",
                "--set=dataset.ignore_columns=subject"
                if key is None
                else f"--set=dataset.group_column={key}",
                candidates=2,
            )
        )
        for key in ("subject", None)
    )
    assert apart["folds"] == "5 folds by group"
    assert apart["winner"]["score"] < 0.75 < 0.95 < mixed["winner"]["score"]


def test_a_forecast_gets_its_look_back_and_folds_by_time(trainhost):
    steps = np.arange(1500)
    load = np.sin(steps * 2 * np.pi / 24) + np.random.default_rng(0).normal(0, 0.1, len(steps))
    pd.DataFrame({"load": load}).to_csv(trainhost.folder / "t.csv", index=False)
    run = auto(
        trainhost, "t.csv", f"--set={FEATURES}.forecast_horizon=6", "--target=load", candidates=7
    )
    search = search_of(run)
    assert search["folds"] == "3 folds by time"
    assert len({own["keys"][f"{FEATURES}.frame_size"] for own in search["candidates"]}) > 1
    assert run.summary["test"]["rmse"] < 0.125
    assert len(predict(trainhost, run, "t.csv", "--future")) == 6


def test_a_short_series_has_a_test_that_holds_one_forecast(trainhost):
    months = np.arange(100)
    sales = 50 + months + 10 * np.sin(months * np.pi / 6)
    pd.DataFrame({"sales": sales}).to_csv(trainhost.folder / "t.csv", index=False)
    run = auto(trainhost, "t.csv", f"--set={FEATURES}.forecast_horizon=12", "--target=sales")
    assert run.summary["test"]["samples"] == 1
    assert run.summary["test"]["rmse"] < 5


def test_images_of_unequal_sizes_are_resized(trainhost):
    random = np.random.default_rng(0)
    for name, axis in (("across", 0), ("down", 1)):
        (trainhost.folder / "data" / name).mkdir(parents=True)
        for index in range(12):
            places = np.indices((60 + index, 120 + 2 * index))[axis]
            pixels = places * 150 / places.max() + random.uniform(0, 100, places.shape)
            Image.fromarray(pixels.astype("u1")).save(trainhost.folder / f"data/{name}/{index}.png")
    run = auto(trainhost, "data", candidates=1)
    assert run.summary["data"]["sample_shape"] == [1, 24, 48]
    assert run.summary["test"]["accuracy"] == 1
    assert len(predict(trainhost, run, "data")) == 24


def test_a_clip_holds_the_whole_of_a_longer_sound(trainhost):
    random = np.random.default_rng(0)
    for name, pitch in (("low", 0.3), ("high", 0.9)):
        (trainhost.folder / "data" / name).mkdir(parents=True)
        for index in range(8):
            sound = random.normal(0, 100, 24000)
            sound[18000:] += 8000 * np.sin(pitch * np.arange(6000))
            with wave.open(str(trainhost.folder / f"data/{name}/{index}.wav"), "w") as file:
                file.setparams((1, 2, 8000, 0, "NONE", ""))
                file.writeframes(sound.astype("<i2").tobytes())
    run = auto(trainhost, "data", candidates=1)
    config = yaml.safe_load((run.folder / "config.yaml").read_text())
    assert config[FEATURES]["audio_duration_ms"] == 3000
    assert search_of(run)["winner"]["score"] == 1


def test_one_recording_of_each_class_is_divided_along_its_time(trainhost):
    write_recordings(trainhost, {"low": tone(0.3, 4000), "high": tone(0.9, 4000)}, files=1)
    run = auto(trainhost, "data", candidates=1)
    assert "the end of the same recordings" in run.err
    assert search_of(run)["folds"] == "3 folds by time"
    assert run.summary["test"]["accuracy"] == 1


def test_many_series_in_one_file_get_frames_for_their_whole_length(trainhost):
    cycle = np.tile(np.arange(140), 12)
    table = pd.DataFrame({"unit": np.repeat(np.arange(12), 140), "cycle": cycle})
    table["wear"] = cycle / 140 + np.random.default_rng(0).normal(0, 0.2, len(cycle))
    table["left"] = 139 - cycle
    table.to_csv(trainhost.folder / "t.csv", index=False)
    frames = f"--set={FEATURES}.data_proc_transforms=[SimpleWindow]"
    run = auto(trainhost, "t.csv", "--target=left", frames, candidates=1)
    assert (run.summary["task"], run.summary["data"]["sample_shape"]) == ("regression", [1, 64])


def test_a_few_lucky_samples_are_not_called_better_than_chance(trainhost):
    (trainhost.folder / "t.csv").write_text(
        "x,y\n" + "".join(f"{i % 2}.{i},{'ab'[i % 2]}\n" for i in range(8))
    )
    winner = search_of(auto(trainhost, "t.csv", "--target=y"))["winner"]
    assert winner["score"] == 1
    assert "better than chance" in winner["verdict"]


@pytest.mark.parametrize("is_recording", [True, False])
def test_labelled_rows_are_framed_only_if_they_are_a_recording(trainhost, is_recording):
    random = np.random.default_rng(0)
    label = np.repeat(np.arange(12) % 2, 400)
    signal = np.sin(np.cumsum(0.1 + 0.2 * label))
    x = signal if is_recording else random.normal(3 * label)
    pd.DataFrame({"x": x, "label": label}).to_csv(trainhost.folder / "t.csv", index=False)
    run = auto(trainhost, "t.csv", candidates=2)
    assert len(run.summary["data"]["sample_shape"]) == (2 if is_recording else 1)
    assert ("taken for a recording" in run.out) == is_recording
    assert run.summary["test"]["accuracy"] > 0.85


@pytest.mark.parametrize(
    "task", ["classification", "regression", "multilabel_classification", "sequence_labeling"]
)
def test_a_winner_gives_the_same_from_predict_onnx_and_c(trainhost, task):
    x, y = make_data(task, 40)
    run = auto(
        trainhost,
        write_config(trainhost, arrays(trainhost, x, y, task)),
        candidates=2 if task == "sequence_labeling" else 8,
    )
    model = CModel(export_c(trainhost, run))
    assert_allclose(onnx_outputs(run.folder / "model.onnx", x), model.outputs(x), atol=2e-3)
    own = answers(trainhost, run)
    assert_allclose(model.answers(x).reshape(own.shape), own, atol=2e-3)


def test_on_a_chip_only_what_fits_counts(trainhost):
    limits = ["--flash=14KiB", "--ram=6KiB", "--latency=2ms", UNMEASURED]
    run = auto(trainhost, write_tones(trainhost), *limits, candidates=9)
    search, target = search_of(run), run.summary["target"]
    ranked = [search["candidates"][number - 1] for number in search["ranking"]]
    assert len(ranked) > 3
    for own in ranked:
        assert own["flash_bytes"] <= 14 * 1024
        assert own["ram_bytes"] <= 6 * 1024
        assert own["estimated_seconds"] <= 0.002
    assert search["winner"]["candidates"] == search["ranking"][:1]
    assert (target["fits"], target["deployed"]) == (True, "quantized")
    assert (run.summary["headline"]["model"], run.summary["headline"]["score"]) == ("quantized", 1)
    page = (run.folder / "report.html").read_text()
    assert all(f"Held-out accuracy against {what}" in page for what in ("flash", "latency"))
    again = trainhost.train({}, config=run.folder / "config.yaml")
    assert predict(trainhost, again, "data").equals(predict(trainhost, run, "data"))


@pytest.mark.parametrize("limit", ["--flash=1KiB", "--ram=200", "--latency=1us"])
def test_a_budget_that_nothing_fits_names_the_smallest_model_whose_size_then_serves(
    trainhost, limit
):
    data = write_tones(trainhost)
    run = auto(trainhost, data, limit, UNMEASURED, code=4)
    assert not run.folder.exists()
    found = re.search(
        r"no model fits .* The smallest is \w+.* about (.+) of flash, (.+) of RAM and (.+);",
        run.err,
    )
    option = limit.partition("=")[0]
    number, unit = found[["--flash", "--ram", "--latency"].index(option) + 1].split()
    assert auto(
        trainhost, data, f"{option}={1.02 * float(number)}{unit}", UNMEASURED, candidates=1
    ).summary["target"]["fits"]


def interrupt(trainhost, folder, number, *more):
    process = trainhost.start("auto", "t.csv", *SETTLED, "--output", folder, *more)
    while not any((folder / "search.trials").glob("2-*.cbor")):
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.002)
    process.send_signal(number)
    return process.communicate()[1], process.returncode


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_search_resumes_to_the_end_that_it_would_have_had(trainhost, number):
    write_table(trainhost)
    folder = trainhost.folder / "stopped"
    errors, code = interrupt(trainhost, folder, number, "--candidates=9")
    if number == signal.SIGINT:
        assert code == 130
        assert "the best model so far; add --resume" in errors
        assert json.loads((folder / "search.json").read_text())["status"] == "interrupted"
        trainhost("predict", folder, "t.csv")
        assert "trainhost auto --resume" in trainhost("--resume", folder, code=2).err
    changed = auto(trainhost, "t.csv", "--resume", "--set=training.seed=1", output=folder, code=2)
    assert "training.seed: the search was started with 42" in changed.err
    resumed, whole = (
        auto(trainhost, "t.csv", "--resume", candidates=9, output=folder),
        auto(trainhost, "t.csv", candidates=9),
    )
    assert "are spent" in resumed.out
    assert untimed(search_of(resumed)) == untimed(search_of(whole))
    assert predict(trainhost, resumed, "t.csv").equals(predict(trainhost, whole, "t.csv"))


def test_a_search_is_not_resumed_on_other_data(trainhost):
    write_table(trainhost)
    folder = trainhost.folder / "stopped"
    interrupt(trainhost, folder, signal.SIGINT)
    write_table(trainhost, seed=1)
    assert "the data has changed" in auto(trainhost, "t.csv", "--resume", output=folder, code=2).err
    auto(trainhost, "t.csv", "--overwrite", output=folder, candidates=1)
    assert not (folder / "search.trials").exists()


def test_a_finished_search_is_kept_whatever_else_lies_in_its_folder(trainhost):
    write_table(trainhost)
    run = auto(trainhost, "t.csv", candidates=1)
    (run.folder / "search.trials").mkdir()
    (run.folder / "search.trials/.DS_Store").touch()
    before = run.weights_file.read_bytes()
    assert (
        "is finished"
        in auto(trainhost, "t.csv", "--resume", "--set=training.seed=7", output=run.folder).out
    )
    assert "is finished" in trainhost("--resume", run.folder).out
    assert run.weights_file.read_bytes() == before


def test_the_samples_that_size_intervals_choose_nothing(trainhost):
    write_table(trainhost, rows=400)
    keys = ["--set=testing.conformal=true", "--set=common.task_type=regression"]
    run = auto(trainhost, "t.csv", *keys, candidates=2)
    assert 2 * search_of(run)["scored_samples"] == run.summary["data"]["validation_samples"]
    assert run.summary["test"]["coverage"] > 0.7
    write_table(trainhost, rows=40)
    refused = auto(trainhost, "t.csv", *keys, code=2)
    assert "needs 17 validation samples" in refused.err
    assert not refused.folder.exists()


def test_class_weights_reach_every_model_and_are_not_taken_for_errors(trainhost):
    random = np.random.default_rng(0)
    x = random.normal(size=1000)
    pd.DataFrame({"x": x, "label": np.where(x + random.normal(size=1000) > 0, "a", "b")}).to_csv(
        trainhost.folder / "t.csv", index=False
    )
    run = auto(trainhost, "t.csv", "--set=training.class_weights={a: 30}", candidates=2)
    assert all("training.class_weights" in own["keys"] for own in search_of(run)["candidates"])
    assert search_of(run)["winner"]["verdict"] is None
    assert (predict(trainhost, run, "t.csv").label == "a").mean() > 0.9


def test_a_student_can_win_and_its_teachers_are_not_trained_again(trainhost):
    write_table(trainhost, rows=120)
    run = auto(trainhost, "t.csv", "--flash=12KiB", UNMEASURED, candidates=16)
    students = [own for own in search_of(run)["candidates"] if "distilled" in own["model"]]
    assert students
    assert all(own["status"] in ("finished", "dropped") for own in students)
    assert "member   1/" not in run.out


def test_the_time_ends_a_search_that_has_no_other_limit(trainhost):
    # The price is linear, since a slow machine scores only the first model in this time.
    table = write_table(trainhost)
    table["price"] = 1000 + 100 * table["size"] + np.random.default_rng(1).normal(0, 5, len(table))
    table.to_csv(trainhost.folder / "t.csv", index=False)
    run = trainhost("auto", "t.csv", "--time=1s", "--output=run", output=trainhost.folder / "run")
    assert search_of(run)["status"] == "completed"
    assert run.summary["test"]["r2"] > 0.5


def test_two_ranks_find_what_two_cores_do(trainhost):
    write_table(trainhost)
    alone = auto(trainhost, "t.csv", candidates=7)
    trainhost.environment["HOME"] = str(trainhost.folder)
    words = [
        "auto",
        "t.csv",
        SETTLED[0],
        "--set=training.num_threads=1",
        "--candidates=7",
        "--output=ranks",
    ]
    ranks = trainhost(
        *MPIRUN[1:], "-n", "2", BINARY, *words, binary=MPIRUN[0], output=trainhost.folder / "ranks"
    )
    assert untimed(search_of(ranks)) == untimed(search_of(alone))
    assert ranks.summary["test"]["rmse"] == pytest.approx(alone.summary["test"]["rmse"])


def test_ranks_that_read_other_data_are_refused(trainhost):
    write_table(trainhost)
    write_table(trainhost, "other.csv", seed=1)
    trainhost.environment["HOME"] = str(trainhost.folder)
    first, second = (
        ["-n", "1", BINARY, "auto", name, "--output=run"] for name in ("t.csv", "other.csv")
    )
    assert (
        "different data"
        in trainhost(*MPIRUN[1:], *first, ":", *second, binary=MPIRUN[0], code=2).err
    )


def test_a_plugin_that_cannot_be_copied_runs_the_trials_in_turn(trainhost):
    write_table(trainhost)
    run = auto(trainhost, "t.csv", *LOOPS, "--set=training.training_epochs=2", candidates=3)
    assert run.summary["backend"] == "loops"
    assert run.summary["test"]["r2"] > 0.8


def test_a_terminal_shows_a_leaderboard_as_it_goes(trainhost):
    write_table(trainhost)
    screen, terminal = pty.openpty()
    process = trainhost.start(
        "auto",
        "t.csv",
        *SETTLED,
        "--candidates=8",
        "--output=run",
        stdout=terminal,
        stderr=subprocess.STDOUT,
    )
    os.close(terminal)
    shown = b""
    with pytest.raises(OSError, match="Input/output"):  # noqa: PT012 (that is how a terminal ends)
        while True:
            shown += os.read(screen, 4096)
    assert process.wait() == 0
    assert re.search(rb"Model +rmse.*\n.*\n(.*\n)*.* of 2 min.*candidates\r\x1b\[K\x1b\[A", shown)


def test_the_users_recipe_holds_for_every_network(trainhost):
    write_table(trainhost)
    run = auto(
        trainhost, "t.csv", "--set=training.batch_size=50", "--set=training.training_epochs=9"
    )
    networks = [own["keys"] for own in search_of(run)["candidates"] if "ridge" not in own["model"]]
    assert networks
    assert all(
        (keys["training.batch_size"], keys["training.training_epochs"]) == ("50", "9")
        for keys in networks
    )
    assert (
        yaml.safe_load((run.folder / "config.yaml").read_text())["training"]["training_epochs"] == 0
    )


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--set=training.model_name=mlp"], "auto chooses the model"),
        (["--target=prise"], "price"),
        (["--flash=lots"], "lots"),
        (["--set=common.task_type=anomaly_detection"], "auto needs answers"),
        (
            ["--set=training.loss=quantile", "--set=common.task_type=regression"],
            "set testing.conformal",
        ),
        (["--set=training.num_gpus=2"], "under mpirun"),
        (["--set=training.stop_command=true"], "auto has no use for this"),
    ],
)
def test_what_cannot_be_searched_is_refused_and_leaves_nothing(trainhost, words, message):
    write_table(trainhost)
    run = auto(trainhost, "t.csv", *words, code=2)
    assert message in run.err
    assert not run.folder.exists()


@pytest.mark.parametrize("duration", ["soon", "0", "-1s", "1000h"])
def test_a_bad_time_is_refused(trainhost, duration):
    assert "time" in trainhost("auto", "t.csv", f"--time={duration}", code=2).err
