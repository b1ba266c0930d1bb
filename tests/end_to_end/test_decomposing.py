"""The host decomposes what a plugin lacks, so the example that has only the primitives runs all."""

import re

import pytest
import yaml

from tests.end_to_end.program import ROOT, SMALL, Run, training
from tests.end_to_end.test_conformance import EXAMPLES, check
from tests.oracle.conformance import FOLDER
from tests.oracle.layer_cases import write_zoo_data

ZOO = sorted((ROOT / "configs/models").glob("*.yaml"))
QUICK = {"AD_1k", "CLS_ResCat_3k", "FCST_LSTM8", "patchtst", "transformer"}
LOOPS = ["--backend", "loops", "--plugin-dir", EXAMPLES]
PLAIN = ["--backend", "plain", "--plugin-dir", EXAMPLES]


def series(run, name, folder="."):
    values = [record[name] for record in Run(0, "", "", run.folder / folder).metrics]
    assert len(values) == 2
    return values


@pytest.mark.parametrize(
    "file",
    [pytest.param(f, id=f.stem, marks=[] if f.stem in QUICK else pytest.mark.long) for f in ZOO],
)
def test_the_primitives_train_each_model_of_the_zoo_as_the_cpu_plugin_does(trainhost, file):
    keys = write_zoo_data(file, trainhost.folder / "d.npz", 8)
    keys |= training(optimizer="sgd", learning_rate=1e-4, training_epochs=2)
    keys |= training(quantization=1, auto_quantization=0, quantization_epochs=2)
    keys |= training(quantization_method="QAT")
    if file.stem == "fits":  # without a bias, only a step across a rounding changes the loss
        keys |= training(learning_rate=0.3)
    ours, theirs = trainhost.train(keys), trainhost.train(keys, *LOOPS)
    assert theirs.summary["backend"] == "loops"
    for name in ("train_loss", "gradient_norm"):
        assert series(theirs, name) == pytest.approx(series(ours, name), rel=2e-3), name
    # Roundings that fall the other way move a deep model's first loss by 3%, and what follows by
    # more, between native and eager too. check-plugin compares small quantized models' updates.
    expected, found = (series(run, "train_loss", "quantization") for run in (ours, theirs))
    assert found[0] == pytest.approx(expected[0], rel=0.05)
    assert found[1] != found[0]


def test_the_example_passes_every_check(trainhost):
    results = check(trainhost, "loops")
    assert not results["skipped"]
    assert {name for name, model in results["models"].items() if model["runs"]} == {
        file.stem for file in ZOO
    }


def test_every_primitive_has_a_case():
    table = (ROOT / "sdk/src/primitives.cpp").read_text()
    primitives = set(re.findall(r'^ {6}\{"(\w+)", \d', table, re.MULTILINE))
    assert len(primitives) > 20
    cases = yaml.safe_load((FOLDER / "cases.yaml").read_text())
    names = " ".join([*cases["primitives"], *cases["values"]])
    assert primitives <= set(re.findall(r"\w+", names))


def test_a_plugin_that_claims_what_it_declines_is_caught(trainhost):
    results = check(trainhost, "boastful", code=1)
    assert "declines the case linear, but takes it in" in results["failed"]["claimed ops"]
    assert "primitives: variable and matmul" in results["passed"]


@pytest.mark.parametrize(
    ("layer", "message"),
    [
        ("mish", "layer 1 (mish)"),
        ("sin", "layer 1 (sin)"),
        ({"op": "standardize", "dims": [0]}, "(plus) needs the op constant, which only a plugin"),
    ],
)
def test_a_plugin_without_the_extension_names_a_new_op(trainhost, layer, message):
    run = trainhost.train(SMALL | {"model.layers": ["flatten", layer, "linear"]}, *PLAIN, code=3)
    assert message in run.err
