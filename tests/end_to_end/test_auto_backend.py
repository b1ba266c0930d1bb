"""`--backend auto`, between the CPU and pretend GPUs that say how long they take."""

import json
import re
import shutil

import pytest

from tests.end_to_end.pretend import LONG, PRETEND, options
from tests.end_to_end.program import BUILD, ROOT, SMALL, training
from tests.end_to_end.ranks import train_apart
from tests.end_to_end.test_plugins import LINEAR, SMALL_PLUGIN
from tests.end_to_end.test_ranks import UNEVEN

SLOW = options(step_seconds=1)


@pytest.fixture(autouse=True)
def plugins(trainhost):
    """The folder of plugins beside the installed ones, which has the pretend GPU."""
    installed = {file.name for file in (BUILD / "lib/trainhost/plugins").glob("*.so")}
    folder = trainhost.folder / "plugins"
    folder.mkdir()
    shutil.copy(PRETEND, folder)
    # An empty file hides a real GPU's plugin, since an earlier folder wins.
    for name in installed - {"libtrainhost_cpu.so"}:
        (folder / name).touch()
    trainhost.environment |= {"TRAINHOST_PLUGIN_PATH": str(folder), "PRETEND_OPENINGS": "openings"}
    return folder


def auto(trainhost, keys, **more):
    return trainhost.train(SMALL | keys, "--backend", "auto", **more)


def processes_that_opened(trainhost):
    file = trainhost.folder / "openings"
    return len(set(file.read_text().splitlines())) if file.exists() else 0


def backends_of(folder):
    files = sorted(folder.glob("*/summary.json"))
    return [json.loads(file.read_text())["backend"] for file in files]


def test_a_short_run_takes_the_cpu_and_asks_no_other(trainhost):
    run = auto(trainhost, options(start_seconds=0))
    assert run.summary["backend"] == "cpu"
    assert re.search(r"auto +cpu: the run should take .* less than a GPU takes to start", run.out)
    assert processes_that_opened(trainhost) == 0


@pytest.mark.parametrize(
    ("keys", "backend", "other"),
    [
        ({}, "pretend", "cpu"),
        (SLOW, "cpu", "pretend"),
        (options(start_seconds=1e6), "cpu", "pretend"),
    ],
)
def test_a_long_run_takes_the_first_to_finish(trainhost, keys, backend, other):
    run = auto(trainhost, LONG | keys)
    assert run.summary["backend"] == backend
    line = rf"auto +{backend}: the run should take .*, against .* on {other}"
    assert re.search(line, run.out)
    assert re.search(line, (run.folder / "run.log").read_text())


def test_the_estimate_counts_the_start_and_every_step(trainhost):
    keys = LONG | training(max_steps=90_000) | {"dataset.split_factor": [1, 0, 0]}
    keys |= training(stop_when="train_loss > 0", early_stopping=False)
    run = auto(trainhost, keys | options(start_seconds=0.5, step_seconds=1e-5))
    assert "pretend: the run should take 1.4 s" in run.out


def test_the_faster_of_two_gpus_is_taken(trainhost, plugins):
    shutil.copy(PRETEND, plugins / "libtrainhost_second.so")
    run = auto(trainhost, LONG | options("second", start_seconds=3))
    assert run.summary["backend"] == "second"


@pytest.mark.parametrize(
    ("keys", "environment", "reason"),
    [
        (options(lacks="relu"), {}, r"\(relu\): it has no such kernel"),
        (options(memory=1000), {}, r"the run would need .*, more than 1000 B \(its memory\)"),
        ({}, {"PRETEND_ABSENT": "1"}, "it is unplugged"),
        (
            options(lacks="fake_quantize")
            | training(quantization=1, auto_quantization=False, quantization_epochs=1),
            {},
            r"\(fake_quantize\): it has no such kernel",
        ),
    ],
)
def test_a_plugin_that_cannot_take_the_run_is_passed_over(trainhost, keys, environment, reason):
    run = auto(trainhost, LONG | keys, **environment)
    assert run.summary["backend"] == "cpu"
    assert re.search(f"not using pretend: .*{reason}", run.out)
    assert "cpu: no other plugin can take this run" in run.out


def test_a_short_run_that_the_cpu_declines_goes_to_another(trainhost):
    run = auto(trainhost, training(compile_backend="turbo"))
    assert run.summary["backend"] == "pretend"
    assert re.search("not using cpu: .*no compile backend called turbo", run.out)


def test_a_run_that_fits_nowhere_is_refused_with_a_remedy(trainhost):
    run = auto(trainhost, training(memory_limit="1MB") | options(lacks="relu"), code=4)
    assert "No batch size fits" in run.err


def test_a_bad_option_is_an_error_and_no_reason_to_pass_over(trainhost):
    assert "did you mean room?" in auto(trainhost, LONG | options(rooom=1), code=2).err


def test_a_plugin_without_an_estimate_is_judged_by_priority(trainhost, plugins):
    shutil.copy(SMALL_PLUGIN, plugins)  # its priority is between the CPU's and the pretend GPU's
    keys = LINEAR | LONG

    def chosen(more, **environment):
        return auto(trainhost, keys | more, **environment).summary["backend"]

    assert chosen({}) == "pretend"
    assert chosen(SLOW) == "small"
    assert chosen(options(step_seconds=0)) == "pretend"
    assert chosen(SLOW, SMALL_PLUGIN_FAULT="compile") == "cpu"
    assert chosen(SLOW, SMALL_PLUGIN_FAULT="crash") == "cpu"


def test_a_resumed_run_stays_where_it_began(trainhost):
    def resumed(backend, keys, **environment):
        run = trainhost.train(SMALL | trainhost.arm(4, "TERM"), "--backend", backend, code=143)
        (run.folder / "summary.json").unlink()  # as after a crash
        more = ["--resume", "--output", run.folder]
        words, _ = trainhost.arguments(SMALL | keys, backend=None)
        return trainhost(words[0], *words[3:], *more, output=run.folder, **environment)

    run = resumed("pretend", {})
    assert run.summary["backend"] == "pretend"
    assert "pretend: the run began on it" in run.out
    assert resumed("cpu", LONG).summary["backend"] == "cpu"
    moved = resumed("pretend", {}, PRETEND_ABSENT="1")
    assert moved.summary["backend"] == "cpu"
    assert "began on the pretend backend, which is not available" in moved.err


def test_several_ranks_mean_gpus_even_where_the_cpu_is_faster(trainhost):
    run = auto(trainhost, UNEVEN | SLOW | training(num_gpus=2))
    assert (run.summary["backend"], run.summary["ranks"]) == ("pretend", 2)
    assert processes_that_opened(trainhost) == 3  # one probe, and the ranks
    assert auto(trainhost, UNEVEN | training(num_gpus=2), PRETEND_ABSENT="1").summary["ranks"] == 2


def test_all_ranks_follow_the_first(trainhost):
    run = train_apart(trainhost, UNEVEN, {}, training(num_gpus=0), backend="auto")
    assert (run.summary["backend"], run.summary["ranks"]) == ("pretend", 2)


@pytest.mark.parametrize(("keys", "backend", "processes"), [({}, "pretend", 2), (SLOW, "cpu", 1)])
@pytest.mark.parametrize("command", [["sweep"], ["cv", "--folds", "3"]])
def test_trials_and_folds_probe_once(trainhost, command, keys, backend, processes):
    if command == ["sweep"]:
        keys = keys | {"sweep.parameters": {"training.batch_size": [16, 32, 64]}}
    words, folder = trainhost.arguments(SMALL | LONG | keys, backend="auto")
    trainhost(*command, *words)
    assert backends_of(folder) == [backend] * 3
    assert processes_that_opened(trainhost) == processes


def test_the_cpu_stands_in_for_a_trial_that_the_gpu_declines(trainhost):
    models = [["flatten", "linear"], ["flatten", "tanh", "linear"], ["flatten", "relu", "linear"]]
    keys = SMALL | LONG | options(lacks="tanh") | {"sweep.parameters": {"model.layers": models}}
    words, folder = trainhost.arguments(keys, backend="auto")
    trainhost("sweep", *words)
    assert backends_of(folder) == ["pretend", "cpu", "pretend"]
    assert processes_that_opened(trainhost) == 2


def test_bench_goes_by_priority(trainhost):
    configs = [ROOT / f"configs/bench/{name}.yaml" for name in ("mlp", "lstm")]
    slow = "--set=plugins.pretend.step_seconds=1"
    trainhost("bench", *configs, slow, "--iterations=2", "--output=report.json")
    report = json.loads((trainhost.folder / "report.json").read_text())
    assert report["device"] == "pretend"
    assert all(case["mean_ms"] > 0 for case in report["cases"])
    assert processes_that_opened(trainhost) == 2
