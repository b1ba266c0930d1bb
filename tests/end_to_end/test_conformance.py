"""trainhost check-plugin: sound plugins pass, and each kind of fault is caught."""

import json
import re

import pytest
import torch
import yaml
from safetensors.torch import load_file

from tests.end_to_end.program import BUILD, ROOT, SMALL
from tests.oracle.conformance import FOLDER, all_expected_values

EXAMPLES = BUILD / "tests/examples"
BROKEN = EXAMPLES / "libtrainhost_broken.so"


def check(trainhost, plugin, *more, code=0, **environment):
    """Each result's checks, with their details."""
    words = ["check-plugin", plugin, "--json", "--plugin-dir", EXAMPLES, *more]
    # AddressSanitizer would hold freed memory, which counts as taken, and make a crash an exit.
    environment["ASAN_OPTIONS"] = "quarantine_size_mb=0:handle_segv=0"
    report = json.loads(trainhost(*words, code=code, **environment).out)
    assert report["conforms"] == (code == 0)
    results = {"passed": {}, "failed": {}, "skipped": {}, "unavailable": {}}
    for each in report["checks"]:
        results[each["result"]][each["name"]] = each["detail"]
    return results


@pytest.mark.filterwarnings("ignore:Using padding='same'")
def test_the_expected_values_are_pytorchs():
    stored = load_file(FOLDER / "expected.safetensors")
    torch.testing.assert_close(stored, all_expected_values(), rtol=1e-4, atol=1e-5)


def test_every_op_has_a_case_and_a_definition(trainhost):
    table = (ROOT / "host/model/ops.cpp").read_text().partition("std::vector<Op> ops{")[2]
    ops = set(re.findall(r'^ {6}\{"(\w+)",', table, re.MULTILINE))
    assert len(ops) > 25
    keys = json.loads(trainhost("schema").out)["properties"]["training"]["properties"]
    for key in ("loss", "optimizer"):
        ops |= set(keys[key]["anyOf"][0]["enum"]) - {"auto", "lbfgs", "sgd_nesterov"}
    cases = yaml.safe_load((FOLDER / "cases.yaml").read_text())["values"]
    assert ops - {name.split(",")[0] for name in cases} == {"cross_entropy"}  # the default
    assert ops <= set(re.findall(r"`(\w+)`", (ROOT / "docs/ops.md").read_text()))


def test_the_cpu_plugin_passes_every_check_in_native_and_eager(trainhost):
    results = check(trainhost, "cpu")
    assert not results["skipped"]
    values = {k: v for k, v in results["passed"].items() if k.startswith(("values: ", "sizes: "))}
    assert {name for name, backends in values.items() if backends != "native, eager"} == {
        "values: gru",
        "values: gru, stacked and bidirectional",
        "sizes: gru, 67 units",
        "sizes: gru, 131 steps",
    }


def test_the_example_on_the_kit_passes_with_a_compile_backend(trainhost):
    results = check(trainhost, "thrifty", "--compile-backend", "aot_eager")
    assert not results["skipped"]
    assert results["passed"]["values: lstm"] == "aot_eager"
    assert results["passed"]["precision policy"] == "trained in bf16, fp32"


def test_the_c_example_passes_and_declines_the_rest_by_name(trainhost):
    results = check(trainhost, "plain")
    assert {"values: relu", "values: adam", "pre-flight: weights"} <= set(results["passed"])
    assert "(conv1d)" in results["skipped"]["values: conv1d"]
    table = trainhost("check-plugin", EXAMPLES / "libtrainhost_plain.so").out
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
