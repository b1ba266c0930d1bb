"""Runs that are stopped, killed or starved of disk, and go on."""

import fcntl
import json
import os
import random
import re
import resource
import shutil
import signal
import time
from contextlib import contextmanager

import numpy as np
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from tests.end_to_end.program import PINNED, SMALL, Run, features, logging, training
from tests.end_to_end.test_against_pytorch import OWN

# Seven updates an epoch, the last one short, and a validation in the middle of each.
STATEFUL = (
    SMALL
    | {"model.layers": OWN}
    | training(batch_size=12, gradient_accumulation_steps=3, training_epochs=6, ema_decay=0.8)
    | training(optimizer="adam", lr_scheduler="plateau", lr_patience=1, lr_gamma=0.9)
    | training(learning_rate=0.05, validate_every_steps=5, early_stopping=False, num_threads=1)
    | logging(log_every_steps=3)
)
UNTIMED = ("status", "epochs", "steps", "samples", "best_step", "validation", "test")


def assert_same_run(run, reference):
    for name in ("last.safetensors", "best.safetensors"):
        ours, theirs = load_file(run.folder / name), load_file(reference.folder / name)
        torch.testing.assert_close(ours, theirs, rtol=0, atol=0)
    assert run.untimed_metrics == reference.untimed_metrics
    assert [run.summary[key] for key in UNTIMED] == [reference.summary[key] for key in UNTIMED]


def snapshot(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def kill_after(process, is_awaited, delay):
    # A small pipe, so that the run cannot get far ahead of this reader.
    if hasattr(fcntl, "F_SETPIPE_SZ"):
        fcntl.fcntl(process.stdout, fcntl.F_SETPIPE_SZ, 4096)
    next((line for line in process.stdout if is_awaited(line)), None)
    time.sleep(delay)
    process.kill()
    assert process.wait() == -signal.SIGKILL, process.stderr.read()


@pytest.mark.sampled(2)
@pytest.mark.parametrize("backend", ["native", "eager"])
def test_fifty_kills_change_no_bit_and_no_record(trainhost, backend):
    keys = STATEFUL | training(compile_backend=backend, training_epochs=300)
    reference = trainhost.train(keys)
    assert reference.summary["compile_backend"] == backend
    words, folder = trainhost.arguments(keys | training(checkpoint_interval="2ms", num_workers=2))
    draws = random.Random(0)
    checkpoints = set()
    for kill, step in enumerate(sorted(draws.sample(range(1500), 50))):

        def is_awaited(line, step=step, during_start=kill % 5 == 0):
            found = re.match(rb"  step (\d+)", line)
            return line.startswith(b"backend") if during_start else found and int(found[1]) >= step

        with trainhost.start(*words, "--resume", text=False, bufsize=0) as process:
            kill_after(process, is_awaited, draws.uniform(0, 0.01))
        if (folder / "last.safetensors").exists():
            with safe_open(folder / "last.safetensors", "pt") as file:
                checkpoints.add(json.loads(file.metadata()["trainhost.training"])["state"]["steps"])
    assert len(checkpoints) >= 15
    assert any(step % 7 for step in checkpoints)
    assert_same_run(trainhost(*words, "--resume", output=folder), reference)
    events = EventAccumulator(str(folder)).Reload().Scalars("train_loss")
    steps = [record["global_step"] for record in reference.metrics if record["record"] != "step"]
    assert [event.step for event in events] == steps
    assert not list(folder.glob("*.partial")) + list(folder.glob("previous*"))


@pytest.mark.parametrize(
    ("number", "more"),
    [
        ("INT", training(compile_backend="aot_eager", sampler="balanced")),
        ("TERM", training(optimizer="rmsprop", learning_rate=0.002, lr_scheduler="one_cycle")),
        ("TERM", training(optimizer="sgd", freeze="0", lr_scales={"head": 2}, ensemble_size=2)),
        (
            "TERM",
            training(optimizer="lbfgs", ema_decay=0, training_epochs=15)
            | {"model.layers": OWN[:3] + OWN[6:8] + OWN[9:]},
        ),
    ],
)
def test_an_interrupted_epoch_goes_on_where_it_was(trainhost, number, more):
    run = trainhost.interrupt(STATEFUL | more, 10, number=number)
    assert (run.summary["status"], run.summary["steps"]) == ("interrupted", 10)
    assert f"go on with: trainhost --resume {run.folder}" in run.err
    resumed = trainhost.resume(run)
    assert "changed" not in resumed.err
    assert "last.safetensors" not in resumed.err
    assert_same_run(resumed, trainhost.train(STATEFUL | more))
    assert {r["samples"] for r in resumed.metrics if r["record"] == "epoch"} == {240}


def test_the_checkpoint_names_the_optimizers_state_as_pytorch_does(trainhost):
    state = load_file(trainhost.interrupt(STATEFUL, 10).checkpoint_file)
    assert state["optimizer/step"].tolist() == [10]
    for slot in ("exp_avg", "exp_avg_sq"):
        assert state[f"optimizer/{slot}/7.weight"].shape == state["7.weight"].shape
        assert state[f"optimizer/{slot}/7.weight"].abs().sum() > 0


def test_the_loss_scale_and_its_counter_are_restored(trainhost):
    draws = np.random.default_rng(0)
    np.savez(trainhost.folder / "d.npz", x=40 * draws.normal(size=(40, 30)), y=np.arange(40) % 3)
    keys = {"dataset.input_data_path": "d.npz"} | training(model_name="mlp", precision="fp16")
    keys |= training(training_epochs=20, early_stopping=False, learning_rate=1e-4)
    reference = trainhost.train(keys)
    run = trainhost.interrupt(keys, 10)
    assert 0 < run.summary["skipped_steps"] < 9
    assert_same_run(trainhost.resume(run), reference)
    scaler = [
        name for name in load_file(run.checkpoint_file) if name.startswith("plugin/loss_scale/")
    ]
    assert len(scaler) >= 2
    widened = trainhost.resume(trainhost.interrupt(keys, 10), training(precision="fp32"))
    assert "no use for plugin/loss_scale/" in widened.err


def test_a_run_goes_on_with_another_backend_and_smaller_batches(trainhost):
    keys = STATEFUL | {"model.layers": OWN[:1] + OWN[2:]} | training(learning_rate=0.002)
    run = trainhost.interrupt(keys | training(compile_backend="native"), 10)
    change = training(compile_backend="eager", batch_size=6, gradient_accumulation_steps=6)
    resumed = trainhost.resume(run, change)
    assert "training.compile_backend was native, and is now eager" in resumed.err
    assert resumed.summary["compile_backend"] == "eager"
    reference = load_file(trainhost.train(keys).checkpoint_file)
    torch.testing.assert_close(load_file(run.checkpoint_file), reference, rtol=1e-3, atol=1e-5)


def test_patience_and_the_best_are_kept_and_a_stopped_run_stays_stopped(trainhost):
    keys = SMALL | training(model_name="mlp", training_epochs=200, monitor="loss")
    keys |= training(learning_rate=0.05, early_stopping_patience=6)
    reference = trainhost.train(keys)
    assert reference.summary["status"] == "early_stopped"
    run = trainhost.interrupt(keys, reference.summary["steps"] - 8)
    assert run.summary["best_step"] == reference.summary["best_step"]
    assert_same_run(trainhost.resume(run), reference)

    before = snapshot(run.folder)
    again = trainhost.resume(run, training(early_stopping=False))
    assert "is finished: it stopped early" in again.out
    assert "test of epoch" in again.out
    assert "no effect on a finished run" in again.err
    assert snapshot(run.folder) == before
    # As if it were killed between its last step and its test.
    (run.folder / "summary.json").unlink()
    assert_same_run(trainhost.resume(run, training(early_stopping=False)), reference)


def test_without_a_folder_the_newest_run_of_the_config_is_resumed(trainhost):
    old = trainhost.interrupt(STATEFUL | training(seed=1), 5)
    new = trainhost.interrupt(STATEFUL, 10)
    runs = trainhost.folder / "data/projects/generated/run"
    shutil.copytree(old.folder, runs / "20250101-000000/custom")
    shutil.copytree(new.folder, runs / "20250102-000000/custom")
    shutil.copy(new.folder / "config.yaml", trainhost.folder / "mine.yaml")
    assert "after step 10" in trainhost("mine.yaml", "--resume").out
    assert Run(0, "", "", runs / "20250102-000000/custom").summary["status"] == "completed"


def write_classes(folder):
    for index in range(12):
        file = folder / "classes" / "ab"[index % 2] / f"{index}.csv"
        file.parent.mkdir(parents=True, exist_ok=True)
        np.savetxt(file, np.random.default_rng(index).normal(size=(64, 2)), "%.4f", ",")
    keys = features(data_proc_transforms=["SimpleWindow"], frame_size=32, stride_size=0.5)
    return keys | {"dataset.input_data_path": str(folder), "model.layers": OWN}


def test_changed_data_is_refused_by_name_and_moved_data_is_not(trainhost):
    data = trainhost.folder / "data"
    run = trainhost.interrupt(write_classes(data), 2)
    before = snapshot(run.folder)

    def refusal(keys=()):
        error = trainhost.resume(run, keys, code=2).err
        assert snapshot(run.folder) == before
        return error

    file = data / "classes/b/7.csv"
    text = file.read_text()
    file.write_text("9,9\n" + text.partition("\n")[2])
    assert f"{file} has changed" in refusal()
    file.unlink()
    assert f"{file} is gone" in refusal()
    file.write_text(text)
    file.with_name("new.csv").write_text(text + "1,2\n")
    assert "new.csv is new" in refusal()
    file.with_name("new.csv").unlink()
    assert "their split differs" in refusal({"dataset.split_factor": [0.5, 0.5, 0]})
    assert "stride_size: the run in" in refusal(features(stride_size=1))
    assert "dataset.normalize: the run in" in refusal({"dataset.normalize": "zscore"})
    assert "training.optimizer: the run in" in refusal(training(optimizer="rmsprop"))
    assert "samples an update" in refusal(training(batch_size=4))
    wider = [*OWN[:7], {"op": "linear", "out_features": 12}, *OWN[8:]]
    assert re.search(
        r"was linear 7 \(\[11\].* now linear 7 \(\[12\]", refusal({"model.layers": wider})
    )

    data.rename(trainhost.folder / "moved")
    assert trainhost.resume(run, {"dataset.input_data_path": "moved"}).summary["epochs"] > 2


@pytest.mark.parametrize("damage", ["value", "header", "cut", "empty"])
def test_a_damaged_checkpoint_is_refused_and_the_one_before_serves(trainhost, damage):
    run = trainhost.interrupt(STATEFUL | training(checkpoint_interval=0), 10)
    whole = run.checkpoint_file.read_bytes()
    run.checkpoint_file.write_bytes(
        {
            "value": whole[:-5] + bytes([whole[-5] ^ 1]) + whole[-4:],
            "header": whole.replace(b'global_step\\":10', b'global_step\\":11', 1),
            "cut": whole[:-100],
            "empty": b"",
        }[damage]
    )
    before = snapshot(run.folder)
    error = trainhost.resume(run, code=2).err
    assert re.search(
        r"last.safetensors: .*; delete it, and --resume will go on from previous", error
    )
    assert snapshot(run.folder) == before
    run.checkpoint_file.unlink()
    assert "after step 9 " in trainhost.resume(run).out
    assert_same_run(run, trainhost.train(STATEFUL))


def test_the_checksum_survives_another_tools_layout_but_not_an_edit(trainhost):
    run = trainhost.train(SMALL)
    with safe_open(run.weights_file, "pt") as file:
        metadata, weights = file.metadata(), load_file(run.weights_file)
    keys = SMALL | {"testing.skip_train": True, "testing.model_path": "copy.safetensors"}
    save_file(weights, trainhost.folder / "copy.safetensors", metadata)
    assert trainhost.train(keys).summary["test"] == run.summary["test"]
    save_file(
        {k: v + 1 for k, v in weights.items()}, trainhost.folder / "copy.safetensors", metadata
    )
    assert "does not match its trainhost.checksum" in trainhost.train(keys, code=2).err


def test_a_full_disk_leaves_the_last_checkpoint(trainhost):
    run = trainhost.interrupt(STATEFUL, 10)
    good = run.checkpoint_file.read_bytes()

    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(good) - 1000,) * 2)

    interval = "--set=training.checkpoint_interval=0"
    with trainhost.start("--resume", run.folder, interval, preexec_fn=fill_disk) as process:
        error = process.communicate()[1]
    assert process.returncode == 1
    assert re.search("last.safetensors: cannot be written: .*; free some space", error)
    assert run.checkpoint_file.read_bytes() == good
    assert not [file for file in run.folder.iterdir() if file.suffix == ".partial"]
    assert_same_run(trainhost.resume(run), trainhost.train(STATEFUL))


def test_an_unwritable_folder_is_an_error_before_any_step(trainhost):
    run = trainhost.interrupt(STATEFUL, 10)
    before = snapshot(run.folder)
    # Permissions would not stop root, but a folder in a file's place does.
    (run.folder / ".config.yaml.trainhost.partial").mkdir()
    run.folder.chmod(0o555)
    failed = trainhost.resume(run, code=1)
    run.folder.chmod(0o755)
    assert re.search("config.yaml: cannot be written: .*; make it writable", failed.err)
    assert run.checkpoint_file.read_bytes() == before["last.safetensors"]
    assert (run.folder / "metrics.jsonl").read_bytes() == before["metrics.jsonl"]
    error = trainhost(PINNED, "--output", run.checkpoint_file / "run", code=2).err
    assert "the run folder cannot be written" in error


@contextmanager
def held_at_validation(trainhost, ignores_signals):
    """A run whose stop_command waits until this ends."""
    fifo = trainhost.folder / "fifo"
    os.mkfifo(fifo)
    command = "trap '' INT TERM; " * ignores_signals + f"exec cat {fifo}"
    words, folder = trainhost.arguments(
        SMALL | training(stop_command=command, stop_command_timeout=0)
    )
    with trainhost.start(*words) as process, fifo.open("w"):
        yield process, words, folder


def test_a_second_run_is_kept_out_and_a_second_ctrl_c_ends_the_first_at_once(trainhost):
    with held_at_validation(trainhost, ignores_signals=True) as (process, words, folder):
        before = (folder / "config.yaml").stat().st_ino
        for flags in ([], ["--resume"], ["--overwrite"]):
            assert "another run is using this folder" in trainhost(*words, *flags, code=2).err
        assert (folder / "config.yaml").stat().st_ino == before
        for _ in range(3000):  # two that arrive together count as one
            process.send_signal(signal.SIGINT)
            time.sleep(0.01)
            if process.poll() is not None:
                break
        assert process.returncode == 130
    assert not (folder / "summary.json").exists()


@pytest.mark.parametrize("ignores_signals", [False, True])
def test_sigterm_saves_however_often_it_comes_and_ends_the_command(trainhost, ignores_signals):
    with held_at_validation(trainhost, ignores_signals) as (process, _, folder):
        for _ in range(3):
            process.terminate()
            time.sleep(0.01)
        if not ignores_signals:
            process.wait(timeout=60)
    assert process.returncode == 143
    assert Run(0, "", "", folder).summary["status"] == "interrupted"


def test_a_log_that_a_shell_made_is_no_run(trainhost):
    (trainhost.folder / "config.yaml").write_text(PINNED.read_text())
    (trainhost.folder / "run.log").touch()
    assert "would replace" in trainhost("config.yaml", "--output=.", "--overwrite", code=2).err
    assert "run      " + str(trainhost.folder / "data") in trainhost("config.yaml", "--resume").out
    assert (trainhost.folder / "config.yaml").read_text() == PINNED.read_text()


def test_a_run_that_diverged_before_any_checkpoint_starts_again(trainhost):
    keys = SMALL | training(model_name="mlp", optimizer="sgd", learning_rate=1e20)
    run = trainhost.train(keys | training(warmup_epochs=1, warmup_factor=1e-23), code=5)
    assert run.weights_file.exists()
    assert "the run starts" in trainhost.resume(run, training(learning_rate=0.01)).out
    assert [record["epoch"] for record in run.metrics] == [1, 2, 3]


def test_lbfgs_forgets_its_past_when_the_objective_changes(trainhost):
    keys = SMALL | {"model.layers": ["flatten", "linear"]}
    keys |= training(optimizer="lbfgs", training_epochs=8, early_stopping=False)
    run = trainhost.resume(trainhost.interrupt(keys, 5), training(weight_decay=1))
    assert run.summary["status"] == "completed"


def test_short_epochs_do_not_each_pay_for_a_checkpoint(trainhost):
    run = trainhost.train(
        SMALL | training(training_epochs=50, early_stopping=False, checkpoint_interval="1h")
    )
    assert (run.folder / "run.log").read_text().count("saved a checkpoint") == 1
