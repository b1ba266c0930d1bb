"""What each release promised, against today's host: see docs/runs.md."""

import io
import json
import re
import shutil
import subprocess
import sys

import pandas as pd
import pytest
import torch
from safetensors.torch import load_file
from scipy.special import softmax

from tests.compatibility.freeze import SWEEP
from tests.compatibility.interface import interface
from tests.compatibility.programs import program_digest
from tests.end_to_end.exported import CModel, assert_passes, export_c, onnx_outputs
from tests.end_to_end.program import FEATURES, ROOT, SMALL, Run

INCLUDE = ROOT / "sdk/include"
CLANG = ["clang", "-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"]
CLANG += ["-isystem", f"{sys.prefix}/include"]  # for DLPack


@pytest.fixture(params=["1.0"])
def release(request):
    return ROOT / "tests/compatibility" / request.param


@pytest.fixture
def stored(trainhost, release):
    """The release's runs, copied to where they were not made."""
    shutil.copytree(release / "runs", trainhost.folder, dirs_exist_ok=True)
    return lambda name: Run(0, "", "", trainhost.folder / name)


def including(folder):
    return "".join(f"#include <trainhost/{file.name}>\n" for file in folder.glob("trainhost/*.h"))


def layouts(folder):
    """Each struct's size, and its fields' offsets, types and names, as Clang lays them out."""
    dump = ["-fsyntax-only", "-Xclang", "-fdump-record-layouts-complete", "-xc", "-"]
    text = subprocess.check_output(
        [*CLANG, "-I", folder, *dump], input=including(folder), text=True
    )
    return {
        name: (int(size), [(int(at), rest) for at, rest in re.findall(r"(\d+) \| +(.+)", fields)])
        for name, fields, size in re.findall(r"\| struct (Th\w+)\n(.+?)\[sizeof=(\d+)", text, re.S)
    }


def broken_structs(before, now):
    def has_only_grown(name):
        (size, fields), (new_size, new_fields) = before[name], now.get(name, (0, []))
        kept = [field for field in new_fields if field[0] < size]
        return kept == fields and (name != "ThArray" or new_size == size)

    return [name for name in before if not has_only_grown(name)]


def test_structs_have_only_grown_at_their_ends(release):
    before = layouts(release / "include")
    assert len(before) > 25
    assert broken_structs(before, layouts(INCLUDE)) == []


@pytest.mark.parametrize(
    ("old", "new", "broken"),
    [
        ("} ThStep;", "double more; } ThStep;", []),
        ("} ThGroup;", "int32_t in_padding; } ThGroup;", ["ThGroup"]),
        ("double loss_sum;", "int64_t loss_sum;", ["ThResult"]),
        ("double loss_factor;", "double more; double loss_factor;", ["ThStep"]),
        ("int32_t wait,", "int64_t wait,", ["ThExecutableCalls"]),
    ],
)
def test_the_layout_check_tells_growth_from_a_break(tmp_path, release, old, new, broken):
    header = shutil.copytree(release / "include", tmp_path / "include") / "trainhost/plugin.h"
    assert old in header.read_text()
    header.write_text(header.read_text().replace(old, new))
    assert broken_structs(layouts(release / "include"), layouts(tmp_path / "include")) == broken


def test_constants_and_dropout_masks_keep_their_values(tmp_path, release):
    headers = "".join(file.read_text() for file in release.glob("include/trainhost/*.h"))
    numbers = set(re.findall(r"\b(TH_\w+)(?: =)? \d", headers)) - {"TH_ABI_MINOR"}
    texts = re.findall(r'#define (TH_\w+) "', headers)
    lines = [f'printf("{name} %d\\n", {name});' for name in sorted(numbers)]
    lines += [f"puts({name});" for name in texts]
    key = "th_dropout_sample_key(th_dropout_key(-7, -3, 2), 5)"
    keeps = f"th_dropout_keeps({key}, i, th_dropout_threshold(0.4))"
    lines += [f"for (int i = 0; i < 200; ++i) putchar('0' + {keeps});"]
    source = including(release / "include") + f"int main(void) {{ {' '.join(lines)} }}\n"

    def printed(folder):
        program = tmp_path / "constants"
        subprocess.check_output(
            [*CLANG, "-I", folder, "-o", program, "-xc", "-"], input=source, text=True
        )
        return subprocess.check_output([program], text=True).splitlines()

    assert len(numbers) > 20
    assert printed(INCLUDE) == printed(release / "include")


def test_a_plugin_built_by_clang_on_the_frozen_headers_conforms_and_trains(trainhost, release):
    plugin = trainhost.folder / "libtrainhost_plain.so"
    sources = ROOT.glob("sdk/examples/plain/*.c")
    flags = ["-O2", "-shared", "-fPIC", "-fvisibility=hidden", "-I", release / "include"]
    subprocess.run([*CLANG, *flags, *sources, "-lm", "-o", plugin], check=True)
    assert re.search(r"passed +values: linear ", trainhost("check-plugin", plugin).out)
    run = trainhost.train(SMALL | {"training.model_name": "mlp"}, "--backend", plugin)
    assert run.summary["backend"] == "plain"
    assert run.metrics[-1]["train_loss"] < run.metrics[0]["train_loss"]
    keys = {"dataset.synthetic": SMALL["dataset.synthetic"], "training.model_name": "mlp"}
    short = trainhost.train_short(keys, "--backend", plugin)
    assert short.summary["headline"]["verdict"] is None
    chosen = short.config["training"]
    assert (chosen["optimizer"], chosen["label_smoothing"]) == ("adam", 0)
    asked = keys | {"training.optimizer": "adamw"}
    assert "unsupported" in trainhost.train_short(asked, "--backend", plugin, code=3).err


def test_nothing_of_the_interface_is_gone(trainhost, release):
    promised = set((release / "interface.txt").read_text().splitlines())
    kinds = {line.split()[0] for line in promised}
    assert kinds == {"command", "key", "choice", "model", "preset", "field"}
    assert sorted(promised - interface(trainhost)) == []


def test_the_zoos_programs_are_what_the_release_gave_its_plugins(trainhost, release):
    promised = dict(line.split() for line in (release / "programs.txt").read_text().splitlines())
    assert len(promised) > 70
    assert {model: program_digest(trainhost, model) for model in promised} == promised


def test_a_short_config_resumes_a_stored_run_with_what_that_was_trained_with(trainhost, stored):
    finished, run = stored("finished"), stored("interrupted")
    resumed = trainhost("config.yaml", "--output=interrupted", "--resume", "--allow-programs")
    assert "training." not in resumed.err.replace("training.stop_command", "")
    torch.testing.assert_close(
        load_file(run.weights_file), load_file(finished.weights_file), rtol=1e-3, atol=1e-4
    )
    written = run.config["training"]
    assert (written["batch_statistics"], written["keep_weights"]) == ("running", "best")
    assert (written["perturbation"], written["weight_decay"]) == (0, 1e-4)
    assert run.config[FEATURES]["stride_size"] == 0.01


def test_a_stored_run_downsamples_and_takes_logarithms_as_it_did(trainhost, stored):
    run = trainhost("predict", "downsampled", "recordings/slow")
    expected = pd.read_csv(trainhost.folder / "downsampled.csv")
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(run.out)), expected, atol=1e-5)
    assert run.err == ""
    assert_passes(export_c(trainhost, stored("downsampled")))
    assert "baseline" in trainhost("evaluate", "downsampled", "recordings").out


@pytest.mark.parametrize(("form", "tolerance"), [("float", 1e-5), ("quantized", 0.02)])
def test_a_stored_run_predicts_and_exports_as_it_did(trainhost, stored, form, tolerance):
    flags = ["--float"] if form == "float" else []
    run = trainhost("predict", "finished", "recordings/slow", "--backend", "cpu", *flags)
    assert not run.err
    expected = pd.read_csv(trainhost.folder / f"{form}.csv")
    table = pd.read_csv(io.StringIO(run.out))[expected.columns]
    pd.testing.assert_frame_equal(table, expected, atol=tolerance)
    first = expected.iloc[0]
    raw = pd.read_csv(trainhost.folder / first["file"]).values[first["row"] :][:16].T
    answers = CModel(export_c(trainhost, stored("finished"), *flags)).answers([raw])
    assert list(answers[0]) == pytest.approx(list(first.iloc[3:]), abs=max(tolerance, 1e-4))
    trainhost("export", "finished", "--format=onnx", "--output=again.onnx", *flags)
    shares = softmax(onnx_outputs(trainhost.folder / "again.onnx", [raw])[0])
    assert list(shares) == pytest.approx(list(first.iloc[3:]), abs=max(tolerance, 1e-4))


def test_a_stored_checkpoint_resumes_to_the_end_that_it_would_have_had(trainhost, stored):
    finished, run = stored("finished"), stored("interrupted")
    assert 0 < run.summary["steps"] < finished.summary["steps"]
    trainhost.resume(run, {"dataset.input_data_path": "recordings"})
    assert run.summary["steps"] == finished.summary["steps"]
    assert len(run.metrics) == len(finished.metrics)
    torch.testing.assert_close(
        load_file(run.checkpoint_file), load_file(finished.checkpoint_file), rtol=1e-3, atol=1e-4
    )


def test_stored_runs_are_reported(trainhost, stored):
    page = stored("finished").folder / "report.html"
    page.unlink()
    trainhost("report", "finished")
    assert "slow" in page.read_text()
    trainhost("report", "finished", "interrupted", "sweep/trial-001", "--output", "all.html")
    assert "trial-001" in (trainhost.folder / "all.html").read_text()
    assert "completed" in trainhost.resume(stored("finished")).out


def test_a_stored_sweep_goes_on(trainhost, stored):
    file = stored("sweep").folder / "sweep.json"
    # A sweep's data must stay in its place, so this one is told that it was made here.
    file.write_text(file.read_text().replace("/srv/example/runs", str(trainhost.folder)))
    before = json.loads(file.read_text())
    words = ["--backend", "cpu", "--output", "sweep", "--resume", "--allow-programs"]
    settings = [f"--set={setting}" for setting in [*SWEEP, "sweep.trials=2"]]
    trainhost("sweep", "config.yaml", *words, *settings)
    assert stored("sweep/trial-002").config["training"]["batch_statistics"] == "running"
    trials = json.loads(file.read_text())["trials"]
    assert [trial["status"] for trial in trials] == ["completed"] * 2
    assert before["trials"][0].items() <= trials[0].items()
