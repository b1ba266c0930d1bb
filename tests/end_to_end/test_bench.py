"""trainhost bench: its reports, and what fails its check."""

import json

import pytest

from tests.end_to_end.program import BUILD, ROOT

BASELINES = ROOT / "tests/benchmarks/baselines"
MLP = ROOT / "configs/bench/mlp.yaml"
QUICK = ["--iterations", "1", "--warmup", "0"]
SMALL = ["--backend", BUILD / "tests/plugins/libtrainhost_small.so", MLP, *QUICK]
SMALL += ["--set", "model.layers=[flatten, linear]"]
CHECK = ["--thresholds", "limits.json", "--fail-on-thresholds"]


def read(trainhost, name):
    return json.loads((trainhost.folder / name).read_text())


def test_the_baseline_has_a_limit_for_each_smoke_case(trainhost):
    run = trainhost("bench", "--backend", "cpu", *QUICK, "--output", "a/report.json")
    cases = read(trainhost, "a/report.json")["cases"]
    limits = json.loads((BASELINES / "cpu/smoke.json").read_text())["limits_ms"]
    assert [case["id"] for case in cases] == list(limits)
    assert {case["compile_backend"] for case in cases} == {"native"}
    assert len(cases) == 12
    assert trainhost("bench", "--summarize", "a/report.json").out == run.out
    grouped = trainhost(
        "bench", "--summarize", "a/report.json", "--group-by-name", "--thresholds", BASELINES
    )
    assert grouped.out.count("\n## ") == grouped.out.count(" Limit |") == 6


def test_a_sweep_tries_batch_sizes_and_runs_past_an_epoch(trainhost):
    trainhost("bench", MLP, "--backend", "cpu", "--mode", "sweep", "--output", "r.json")
    cases = read(trainhost, "r.json")["cases"]
    assert [case["batch"] for case in cases if case["kind"] == "train"] == [1, 6, 50, 64, 256]
    assert all(0 < case["min_ms"] <= case["mean_ms"] <= case["max_ms"] for case in cases)


@pytest.mark.parametrize(("multiplier", "floor"), [(1000, 0), (2, 9000)])
def test_a_limit_is_a_multiple_of_the_mean_or_the_floor(trainhost, multiplier, floor):
    rule = [f"--threshold-multiplier={multiplier}", f"--threshold-floor-ms={floor}"]
    trainhost("bench", *SMALL, *rule, "--output", "r.json", "--write-thresholds", "limits.json")
    wanted = {
        c["id"]: max(floor, c["mean_ms"] * multiplier) for c in read(trainhost, "r.json")["cases"]
    }
    assert read(trainhost, "limits.json")["limits_ms"] == pytest.approx(wanted, abs=0.001)


@pytest.fixture
def limits(trainhost):
    trainhost(
        "bench",
        *SMALL,
        "--write-thresholds",
        "limits.json",
        "--threshold-floor-ms",
        "400",
        "--threshold-multiplier",
        "1",
    )
    return read(trainhost, "limits.json")


def test_a_slowed_step_fails(trainhost, limits):
    assert "It passes" in trainhost("bench", *SMALL, *CHECK).out
    run = trainhost("bench", *SMALL, *CHECK, code=1, SMALL_PLUGIN_FAULT="slow")
    assert "mlp/train/64 takes" in run.err
    assert "over its limit of 400" in run.out
    assert "It fails" in trainhost("bench", *SMALL, *CHECK[:2], SMALL_PLUGIN_FAULT="slow").out


def test_an_error_a_missing_limit_and_another_device_fail(trainhost, limits):
    assert (
        "too wide" in trainhost("bench", *SMALL, *CHECK, code=1, SMALL_PLUGIN_FAULT="compile").err
    )
    assert "too wide" in trainhost("bench", *SMALL, code=1, SMALL_PLUGIN_FAULT="compile").out
    assert "has no limit" in trainhost("bench", *SMALL, *CHECK, "--mode", "sweep", code=1).err
    assert (
        "for the device small, and this is cpu"
        in trainhost("bench", MLP, "--backend", "cpu", *CHECK, code=1).err
    )


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--mode", "fast"], "smoke or sweep"),
        (["--iterations", "0"], "--iterations"),
        (["--threshold-multiplier", "nan"], "above 0"),
        (["--fail-on-thresholds"], "needs --thresholds"),
        (["--thresholds", "absent.json"], "absent.json: there is no such file"),
        (["--output", "mine.json"], "would be replaced"),
        (["--summarize", "mine.json"], "mine.json: holds no report"),
        (["--summarize", "cut.json"], "cut.json: is damaged"),
    ],
)
def test_bad_usage(trainhost, words, message):
    (trainhost.folder / "mine.json").write_text("[1]")
    (trainhost.folder / "cut.json").write_text('{"format": "trainhost bench report"}')
    assert message in trainhost("bench", *words, code=2).err
    assert read(trainhost, "mine.json") == [1]


def test_each_case_of_the_baseline_fails_at_ten_times_its_recorded_time(trainhost):
    baseline = json.loads((BASELINES / "cpu/smoke.json").read_text())
    assert baseline["floor_ms"] == 0
    trainhost("bench", "--backend", "cpu", *QUICK, "--output", "r.json")
    report = read(trainhost, "r.json")
    check = ["--summarize", "r.json", "--thresholds", BASELINES, "--fail-on-thresholds"]
    for slowdown, code, failures in [(1, 0, 0), (10, 1, 12)]:
        for case in report["cases"]:
            case["median_ms"] = (
                slowdown * baseline["limits_ms"][case["id"]] / baseline["multiplier"]
            )
        (trainhost.folder / "r.json").write_text(json.dumps(report))
        assert trainhost("bench", *check, code=code).out.count("over its limit") == failures


def test_a_slower_backend_fails_whatever_its_time(trainhost):
    eager = ["--backend", "cpu", MLP, "--set", "training.compile_backend=eager"]
    run = trainhost("bench", *eager, "--thresholds", BASELINES, "--fail-on-thresholds", code=1)
    assert "ran in eager fp32, and its limit is for native fp32" in run.err


def test_times_and_limits_outlast_a_later_failure(trainhost):
    (trainhost.folder / "b.yaml").write_text(MLP.read_text())
    (trainhost.folder / "c.yaml").write_text(
        "dataset: {input_data_path: absent}\ntraining: {model_name: mlp}"
    )
    words = ["--backend", "cpu", *QUICK, "--write-thresholds", "."]
    trainhost("bench", MLP, *words)
    assert "absent" in trainhost("bench", "b.yaml", "c.yaml", *words, code=1).err
    assert {key.split("/")[0] for key in read(trainhost, "cpu/smoke.json")["limits_ms"]} == {
        "mlp",
        "b",
    }


def test_a_name_stays_text(trainhost):
    (trainhost.folder / "a|<b>.yaml").write_text(MLP.read_text())
    assert r"| a\|\<b\> train |" in trainhost("bench", "a|<b>.yaml", "--backend", "cpu", *QUICK).out
