"""trainhost check-plugin: sound plugins pass, and each kind of fault is caught."""

import json
import re

import pytest
import torch
import yaml
from safetensors.torch import load_file

from tests.end_to_end.pretend import PRETEND
from tests.end_to_end.program import BUILD, ROOT, SMALL
from tests.oracle.conformance import FOLDER, all_expected_values, cases_of, large_values
from tests.oracle.kinks import KinkError, require_no_kink

EXAMPLES = BUILD / "tests/examples"
BROKEN = EXAMPLES / "libtrainhost_broken.so"
TILED = EXAMPLES / "libtrainhost_tiled.so"


def check(trainhost, plugin, *more, code=0, **environment):
    """Each result's checks, with their details, and the zoo's models by name."""
    words = ["check-plugin", plugin, "--json", "--plugin-dir", EXAMPLES, *more]
    # AddressSanitizer would hold freed memory, which counts as taken, and make a crash an exit.
    environment["ASAN_OPTIONS"] = "quarantine_size_mb=0:handle_segv=0"
    report = json.loads(trainhost(*words, code=code, **environment).out)
    assert report["conforms"] == (code == 0)
    results = {"passed": {}, "failed": {}, "skipped": {}, "unavailable": {}}
    for each in report["checks"]:
        results[each["result"]][each["name"]] = each["detail"]
    return results | {"models": {model["name"]: model for model in report["models"]}}


@pytest.mark.filterwarnings("ignore:Using padding='same'")
def test_the_expected_values_are_pytorchs():
    stored = load_file(FOLDER / "expected.safetensors")
    torch.testing.assert_close(stored, all_expected_values(), rtol=1e-4, atol=1e-5)


def test_float32_rounding_takes_a_tenth_of_the_tolerance_at_most():
    stored = load_file(FOLDER / "expected.safetensors")
    for name, case, options in cases_of("sizes"):
        rounded = large_values(int(stored[f"{name}/seed"]), case, options, torch.float32)
        for what in ("output", "loss", "norm", "gradient", "slots", "end"):
            exact = stored[f"{name}/{what}"]
            assert (rounded[what] - exact).abs().max() < 1e-5 * exact.abs().max(), (name, what)


@pytest.mark.parametrize(
    ("op", "module"),
    [
        ("relu", torch.nn.ReLU()),
        ("max_pool1d", torch.nn.MaxPool1d(3, 2, 1)),
        ("global_max_pool", torch.nn.Identity()),
    ],
)
def test_a_value_on_a_kink_is_noticed(op, module):
    require_no_kink(op, module, torch.tensor([[[0.1, -0.1, -1.0, -2.0]]]))
    with pytest.raises(KinkError):
        require_no_kink(op, module, torch.tensor([[[1e-6, -1e-6, -1.0, -2.0]]]))


def test_every_op_has_a_case_and_a_definition(trainhost):
    table = (ROOT / "host/model/ops.cpp").read_text().partition("std::vector<Op> ops{")[2]
    ops = set(re.findall(r'^ {6}\{"(\w+)",', table, re.MULTILINE))
    assert len(ops) > 25
    keys = json.loads(trainhost("schema").out)["properties"]["training"]["properties"]
    for key in ("loss", "optimizer"):
        ops |= set(keys[key]["anyOf"][0]["enum"]) - {"auto", "lbfgs", "ridge", "sgd_nesterov"}
    cases = yaml.safe_load((FOLDER / "cases.yaml").read_text())["values"]
    assert ops - {name.split(",")[0] for name in cases} == {"cross_entropy"}  # the default
    assert ops <= set(re.findall(r"`(\w+)`", (ROOT / "docs/ops.md").read_text()))


def test_the_cpu_plugin_passes_every_check_in_native_and_eager(trainhost):
    results = check(trainhost, "cpu")
    assert not results["skipped"]
    zoo = {file.stem for file in (ROOT / "configs/models").glob("*.yaml")}
    assert {name for name, model in results["models"].items() if model["runs"]} == zoo
    values = {
        k: v
        for k, v in results["passed"].items()
        if k.startswith(("values: ", "sizes: ", "primitives: "))
    }
    assert set(values.values()) == {"native, eager"}


def test_the_example_on_the_kit_passes_with_a_compile_backend(trainhost):
    results = check(trainhost, "thrifty", "--compile-backend", "aot_eager")
    assert not results["skipped"]
    assert results["passed"]["values: lstm"] == "aot_eager"
    assert results["passed"]["precision policy"] == "trained in bf16, fp32"


def test_the_c_example_passes_and_declines_the_rest_by_name(trainhost):
    results = check(trainhost, "plain")
    assert {"values: relu", "values: adam", "pre-flight: weights"} <= set(results["passed"])
    assert "(conv1d)" in results["skipped"]["values: conv1d"]
    large = {"linear, 301 to 263", "relu, 263 features", "adam, 263 by 67 weights"}
    assert {f"sizes: {name}" for name in large} <= set(results["passed"])
    running = [name for name, model in results["models"].items() if model["runs"]]
    assert running == ["Ondevice_Trainable_AD_Linear", "linear", "mlp", "ridge"]
    assert "layer 0 (lstm)" in results["models"]["FCST_LSTM8"]["reason"]
    table = trainhost("check-plugin", EXAMPLES / "libtrainhost_plain.so").out
    assert "Runs in loops\n  Ondevice_Trainable_AD_Linear linear mlp ridge\n" in table
    assert re.search(r"^Does not run: layer 0 \(lstm\).*\n  FCST_LSTM10 FCST_LSTM8$", table, re.M)
    assert re.search(r"^passed +values: relu +loops$", table, re.MULTILINE)
    assert f"{len(results['passed'])} passed, 0 failed" in table


def test_the_c_example_trains_an_mlp_as_the_cpu_plugin_does(trainhost):
    keys = SMALL | {"training.model_name": "mlp"}
    plain = ["--backend", "plain", "--plugin-dir", EXAMPLES]
    ours, theirs = trainhost.train(keys), trainhost.train(keys, *plain)
    torch.testing.assert_close(
        load_file(theirs.weights_file), load_file(ours.weights_file), rtol=0, atol=1e-4
    )
    assert "layer 0 (batch_norm)" in trainhost.train(SMALL, *plain, code=3).err


@pytest.mark.sampled(3)
@pytest.mark.parametrize(
    ("fault", "name", "detail"),
    [
        ("gradient", "values: linear", "gradient/0.weight, element 0, is"),
        ("crashes", "values: accumulation", "it crashed in or after forward_backward: Abort"),
        ("hangs", "queued results", "it hung in forward_backward"),
        ("overruns", "shorter structs", "preflight wrote past the 128 bytes of ThMemoryEstimate"),
        ("understates", "pre-flight: activations", "a run that it allows may be killed"),
        ("overstates", "pre-flight: weights", "it refuses runs that would fit"),
        ("overreads", "shorter structs", "it crashed in or after compile"),
        ("keeps", "values: linear", ""),
        ("mute", "unknown requests", "did not say why"),
        ("exact", "version negotiation", "gets no table"),
        ("unrepeatable", "determinism", "differs between two equal runs"),
        ("forgets", "state round trip", "is not read as it was written"),
    ],
)
def test_a_fault_is_caught_and_the_other_checks_still_run(trainhost, fault, name, detail):
    limit = ["--timeout", "5"] if fault == "hangs" else []
    results = check(trainhost, BROKEN, *limit, code=1, BROKEN_PLUGIN_FAULT=fault)
    assert detail in results["failed"][name]
    assert "pre-flight: a vast model" in results["passed"]


def check_tiled(trainhost, fault, *more, code=0):
    return check(trainhost, TILED, *more, code=code, TILED_PLUGIN_FAULT=fault)


def test_the_tiled_plugin_passes_without_a_fault(trainhost):
    passed = check_tiled(trainhost, "")["passed"]
    for op in ("linear, 4099 inputs", "conv1d, 4099 long", "batch_norm, 35 channels"):
        assert passed[f"sizes: {op}"] == "tiled, eager"


# The fault, a case that it fails, the batch there, and an op and shape to look at.
KERNEL_FAULTS = """
linear_inputs=16    | linear, 35 to 19           | 7   | layer 0 (linear) from [35] to [19]
linear_inputs=32    | linear, 35 to 19           | 7   | layer 0 (linear) from [35] to [19]
linear_inputs=64    | linear, 71 to 67           | 37  | layer 0 (linear) from [71] to [67]
linear_inputs=128   | linear, 301 to 263         | 19  | layer 0 (linear) from [301] to [263]
linear_inputs=256   | conv1d, 19 to 35 channels  | 7   | layer 3 (linear) from [1225] to [3]
linear_tail=64      | linear, 7 to 263           | 19  | layer 2 (linear) from [263] to [3]
odd_channel=16      | conv1d, 19 to 35 channels  | 7   | layer 1 (conv1d) from [19, 35] to [35, 35]
long_series=1024    | conv1d, 1031 long          | 5   | layer 0 (conv1d) from [1, 1031]
depthwise_tail=64   | conv1d, depthwise          | 7   | layer 1 (conv1d) from [35, 71] to [35, 71]
statistics=1024     | batch_norm, 1031 long      | 5   | layer 0 (batch_norm) from [3, 1031]
last_rows=32        | linear, 71 to 67           | 37  | layer 0 (linear) from [71] to [67]
gradient_rows=256   | linear, a batch of 261     | 261 | layer 1 (linear) from [11] to [3]
stale_rows=16       | linear, 35 to 19 | 2 after a batch of 7 | layer 1 (linear) from [19] to [3]
fixed_step          | linear, 35 to 19 | 2 after a batch of 7 | layer 0 (linear) from [35] to [19]
classes=128         | cross_entropy, 263 classes | 67  | the loss (cross_entropy) of [263]
narrow_index        | max_pool1d, 1031 long      | 3   | layer 1 (max_pool1d) from [3, 1031]
update_tail=4096    | linear, 71 to 67 | 37 | the optimizer (sgd) and layer 0 (linear) from [71]
"""


@pytest.mark.sampled(3)
@pytest.mark.parametrize(
    ("fault", "name", "batch", "place"),
    [re.split(r" +\| ", row) for row in KERNEL_FAULTS.strip().splitlines()],
)
def test_a_faulty_kernel_is_named_with_its_shape(trainhost, fault, name, batch, place):
    results = check_tiled(trainhost, fault, "--compile-backend", "tiled", code=1)
    finding, suspects = results["failed"][f"sizes: {name}"].split("; look at ")
    assert finding.startswith(f"in tiled, with a batch of {batch}, ")
    assert place in suspects
    if ", the output" in finding:
        assert suspects.startswith(place)
        assert suspects.count("layer ") == 1
    assert "values: linear" in results["passed"]


@pytest.mark.parametrize("fault", ["quiet", "quiet_as_predicted"])
@pytest.mark.parametrize("backend", ["", "tiled"])
def test_a_fallback_without_a_warning_fails(trainhost, fault, backend):
    results = check_tiled(trainhost, fault, "--compile-backend", backend, code=1)
    detail = results["failed"]["values: conv1d"]
    assert "a batch of 5, compile fell back from tiled to eager without a warning" in detail
    assert "(conv1d) from [2, 9] to [4, 7]" in detail
    assert "values: linear" in results["passed"]


@pytest.mark.parametrize(
    ("fault", "name", "reason"),
    [
        ("declines_conv1d", "values: conv1d", "tiled has no conv1d"),
        ("declines_large=1000", "sizes: linear, 301 to 263", "do not fit on the chip"),
    ],
)
def test_a_fallback_with_a_reason_is_no_pass_of_the_named_backend(trainhost, fault, name, reason):
    named = check_tiled(trainhost, fault, "--compile-backend", "tiled")
    assert reason in named["skipped"][name]
    assert {v for k, v in named["passed"].items() if k.startswith(("values", "sizes"))} == {"tiled"}
    assert check_tiled(trainhost, fault)["passed"][name].startswith("eager")


def test_the_zoo_says_why_a_named_backend_leaves_a_model(trainhost):
    fault = "declines_large=1000"
    model = check_tiled(trainhost, fault, "--compile-backend", "tiled")["models"]["mlp"]
    assert (model["runs"], model["backend"]) == (False, "eager")
    assert "do not fit on the chip" in model["reason"]


def test_a_named_backend_that_breaks_down_fails(trainhost):
    results = check_tiled(trainhost, "breaks_down", "--compile-backend", "tiled", code=1)
    assert "a launch failed" in results["failed"]["values: conv1d"]


def test_a_named_backend_that_runs_no_case_fails(trainhost):
    results = check_tiled(trainhost, "declines_all", "--compile-backend", "tiled", code=1)
    assert "tiled ran no model" in results["failed"]["compile backend"]
    assert set(results["passed"]) == {
        "loading",
        "version negotiation",
        "device",
        "claimed ops",
        "zoo",
    }
    assert not any(model["runs"] for model in results["models"].values())


def test_faults_in_the_extensions_are_caught(trainhost):
    results = check(trainhost, PRETEND, code=1, PRETEND_SORTS_INPUTS="1", PRETEND_READS_CLOCK="1")
    assert "on kept rows" in results["failed"]["kept samples"]
    assert "estimates of one step differ" in results["failed"]["time estimate"]


def test_what_a_plugin_prints_is_no_fault(trainhost):
    assert "values: linear" in check(trainhost, BROKEN, BROKEN_PLUGIN_FAULT="chatty")["passed"]


def test_a_plugin_without_its_device_neither_passes_nor_fails(trainhost):
    results = check(trainhost, BROKEN, code=3, BROKEN_PLUGIN_FAULT="absent")
    assert "no board is plugged in" in results["unavailable"]["device"]
    assert not results["failed"]


def test_a_file_that_is_no_plugin(trainhost):
    results = check(trainhost, ROOT / "README.md", code=1)
    assert "cannot be loaded as a plugin" in results["failed"]["loading"]
    assert "boost" not in results["failed"]["loading"]
    assert "no plugin file at" in trainhost("check-plugin", "./none.so", code=3).err
