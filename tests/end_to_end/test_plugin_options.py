"""The options that a plugin declares: in the config, in --help, and in a stored run."""

import json
import sys

import numpy as np
import pytest

from tests.end_to_end.pretend import ON_PRETEND, PRETEND, options
from tests.end_to_end.program import BUILD, PINNED, SMALL, training
from tests.end_to_end.ranks import train_apart
from tests.end_to_end.test_plugins import LINEAR, SMALL_PLUGIN


def config_with(trainhost, text):
    """The pinned config and then `text`, and the number of the first line of that."""
    file = trainhost.folder / "own.yaml"
    file.write_text(PINNED.read_text() + text)
    return file, PINNED.read_text().count("\n") + 1


def test_the_plugin_gets_its_defaults_and_then_the_configs_values(trainhost):
    usual = trainhost.train(SMALL, *ON_PRETEND)
    counts = usual.summary["plugin_metrics"]
    assert (counts["is_eager"], counts["start_seconds"], counts["written_samples"]) == (0, 4, 240)
    assert "plugins" not in usual.config

    text = "plugins:\n  pretend:\n    mood: Eager\n    start_seconds: 1\n    room: 5\n"
    file, _ = config_with(trainhost, text)
    run = trainhost.train(
        SMALL | options(start_seconds="25e-1", room=None), *ON_PRETEND, config=file
    )
    counts = run.summary["plugin_metrics"]
    assert (counts["is_eager"], counts["start_seconds"], counts["written_samples"]) == (1, 2.5, 240)
    assert run.config["plugins"] == {"pretend": {"mood": "Eager", "start_seconds": 2.5}}
    again = trainhost.train({}, *ON_PRETEND, config=run.folder / "config.yaml")
    assert again.config == run.config


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("rooom: 3", "unknown key plugins.pretend.rooom; did you mean room?"),
        ("room: -1", "plugins.pretend.room: expected a whole number from 0 to 1000000"),
        ("room: 1.5", "expected a whole number"),
        ("step_seconds: 11", "expected a number that is at least 0 and at most 10"),
        ("reduces: perhaps", "expected true or false"),
        ("mood: clam", 'unknown value "clam"; did you mean calm?'),
        ("lacks: [relu]", "expected text, but found a list"),
    ],
)
def test_a_bad_option_is_refused_before_the_device_opens(trainhost, line, message):
    file, first = config_with(trainhost, f"plugins:\n  pretend:\n    {line}\n")
    run = trainhost.train(SMALL, *ON_PRETEND, config=file, code=2, PRETEND_ABSENT="1")
    assert f"own.yaml:{first + 2}: " in run.err
    assert message in run.err
    assert not run.folder.exists()


def test_the_plugin_may_refuse_its_options(trainhost):
    run = trainhost.train(SMALL | options(mood="broken"), *ON_PRETEND, code=2)
    assert "--set plugins.pretend.mood=broken: plugins.pretend: " in run.err
    assert "it is in no mood" in run.err


def test_other_plugins_sections_do_no_harm(trainhost):
    plain = trainhost.train(SMALL)
    run = trainhost.train(SMALL | options("cuda", anything=[1]) | options(room=-1))
    assert run.warnings == plain.warnings
    assert run.config["plugins"] == {"cuda": {"anything": [1]}, "pretend": {"room": -1}}


def test_a_slip_in_a_plugins_name_or_section_is_pointed_out(trainhost):
    more = ("--backend", "pretend", "--plugin-dir", PRETEND.parent)
    assert "did you mean pretend?" in trainhost.train(SMALL | options("pretnd", room=1), *more).err
    file, _ = config_with(trainhost, "plugin:\n  pretend: {room: 1}\n")
    assert "did you mean plugins?" in trainhost.train({}, config=file, code=2).err
    run = trainhost.train({"plugins.room": 1}, code=2)
    assert "plugins.room: expected the plugin's options" in run.err


def test_a_plugin_without_the_extension_has_no_options(trainhost):
    run = trainhost.train(LINEAR | options("small", tile=1), "--backend", SMALL_PLUGIN, code=2)
    assert "plugins.small.tile" in run.err
    assert "has no options" in run.err
    assert "no options of its own" in trainhost("--backend", SMALL_PLUGIN, "--help").out


def test_help_lists_them_without_opening_the_device(trainhost):
    out = trainhost(*ON_PRETEND, "--help", PRETEND_OPENINGS="openings").out
    for line in (
        "plugins.pretend.room: a whole number from 0 to 1000000 (default: 1000000)",
        "The most samples that it keeps.",
        "plugins.pretend.memory: a whole number (default: 0)",
        "plugins.pretend.step_seconds: a number from 0 to 10 (default: 1e-08)",
        "plugins.pretend.reduces: true or false (default: true)",
        "plugins.pretend.mood: one of calm, eager, broken (default: calm)",
    ):
        assert line in out
    assert not (trainhost.folder / "openings").exists()
    assert "did you mean cpu?" in trainhost("--backend", "cpi", "--help", code=3).err


@pytest.mark.skipif(sys.platform != "linux", reason="uses the GNU loader's log")
def test_plain_help_points_to_them_and_loads_no_plugin(trainhost):
    run = trainhost("--help", LD_DEBUG="files")
    assert "that plugin's options" in " ".join(run.out.split())
    assert "libtrainhost.so" in run.err
    assert "plugins/" not in run.err


def test_a_stored_run_keeps_them_for_resuming_and_predicting(trainhost):
    keys = SMALL | options(mood="eager") | trainhost.arm(4, "TERM")
    run = trainhost.train(keys, *ON_PRETEND, code=143)
    words = ["--resume", run.folder, *ON_PRETEND, "--set=plugins.pretend.lacks=gru"]
    resumed = trainhost(*words, output=run.folder)
    assert resumed.summary["plugin_metrics"]["is_eager"] == 1
    assert "plugins.pretend was {mood: eager}, and is now {lacks: gru, mood: eager}" in resumed.err

    np.savez(trainhost.folder / "new.npz", x=np.zeros((3, 2, 32), "float32"))
    predict = ["predict", run.folder, "new.npz"]
    assert trainhost(*predict, *ON_PRETEND).out == trainhost(*predict).out
    config = run.folder / "config.yaml"
    config.write_text(config.read_text().replace("lacks: gru", "lacks: relu"))
    assert "it has no such kernel" in trainhost(*predict, *ON_PRETEND, code=3).err
    trainhost(*predict, *ON_PRETEND, "--set=plugins.pretend.lacks=")


def test_a_sweep_varies_one(trainhost):
    keys = SMALL | {"sweep.parameters": {"plugins.pretend.mood": ["calm", "eager"]}}
    words, folder = trainhost.arguments(keys, backend=PRETEND)
    trainhost("sweep", *words)
    summaries = [json.loads(file.read_text()) for file in sorted(folder.glob("*/summary.json"))]
    assert [summary["plugin_metrics"]["is_eager"] for summary in summaries] == [0, 1]


def test_ranks_must_agree_on_them(trainhost):
    run = train_apart(trainhost, SMALL, {}, options(reduces="no"), code=2, backend=PRETEND)
    assert "plugins.pretend: this is {reduces: no}, but unset on rank 0" in run.err


def test_the_examples_option_moves_its_policy(trainhost):
    thrifty = ("--backend", BUILD / "tests/examples/libtrainhost_thrifty.so")
    keys = SMALL | training(native_amp=True, max_steps=1)
    assert trainhost.train(keys, *thrifty).summary["precision"] == "fp32"
    lower = options("thrifty", least_parameters=1000)
    assert trainhost.train(keys | lower, *thrifty).summary["precision"] == "bf16"
