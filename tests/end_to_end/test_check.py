"""trainhost check."""

import json

import numpy as np

from tests.end_to_end.program import BUILD, PINNED

PARTS = [
    "summary",
    "bottlenecks",
    "opportunities",
    "stability_risks",
    "hardware_recommendations",
    "what_to_monitor",
]


def check(trainhost, *words, code=0, **keys):
    """A double underscore in a key stands for its dot."""
    for key, value in keys.items():
        words += ("--set", f"{key.replace('__', '.')}={value}")
    backend = [] if "--backend" in words else ["--backend", "cpu"]
    return json.loads(trainhost("check", PINNED, "--json", *backend, *words, code=code).out)


def test_it_has_six_parts_and_a_real_trial_and_writes_nothing(trainhost):
    report = check(trainhost)
    assert all(report[part] for part in PARTS)
    assert (report["precision"], report["estimate"]) == ("fp32", False)
    assert report["trial"]["fp32"]["backend"] == "native"
    assert 1e-4 < report["trial"]["gradient_error"] < 0.5
    assert sum(layer["parameters"] for layer in report["layers"]) == 3842
    text = trainhost("check", PINNED, "--backend", "cpu").out
    assert all(f"\n{part.replace('_', ' ').capitalize()}\n" in text for part in PARTS)
    assert list(trainhost.folder.iterdir()) == []


def test_an_assumed_device_decides_the_precision_and_the_alignment(trainhost):
    def on(device, **keys):
        return check(
            trainhost, "--assume-device", device, training__model_name="transformer", **keys
        )

    h100 = on("h100", training__precision="fp8")
    assert (h100["precision"], h100["estimate"], h100["trial"]) == ("fp8", True, None)
    assert h100["memory"]["budget_bytes"] == 80e9
    assert h100["comparison"]["reduced_bytes"] < h100["comparison"]["fp32_bytes"]
    precisions = {layer["op"]: layer["precision"] for layer in h100["layers"]}
    assert (precisions["attention"], precisions["conv1d"]) == ("fp8", "bf16")
    assert precisions["layer_norm"] == "fp32"
    assert h100["layers"][1]["misaligned"] == [{"what": "input channels", "size": 3, "multiple": 8}]

    a100 = on("a100", training__precision="fp8")
    assert (a100["precision"], a100["precision_reason"]) == ("bf16", "this device has no fp8")
    assert on("a100")["precision"] == "fp32"
    assert on("a100", training__precision="tf32")["precision"] == "tf32"
    t4 = on("t4", training__native_amp=True)
    assert t4["precision"] == "fp16"
    assert "skipped_steps" in t4["what_to_monitor"][0]
    assert not any(layer["misaligned"] for layer in on("m2", training__native_amp=True)["layers"])
    assert "did you mean h100?" in trainhost("check", PINNED, "--assume-device", "h10o", code=2).err


def test_it_says_that_it_reviews_one_of_several_ranks(trainhost):
    assert "each of the 2 ranks" in str(check(trainhost, training__num_gpus=2)["summary"])


def test_risks_come_from_the_data(trainhost):
    x = np.random.default_rng(0).normal(1e5, 1, size=(200, 8))
    np.savez(trainhost.folder / "data.npz", x=x, y=np.arange(200) % 2)
    keys = {"dataset__input_data_path": "data.npz", "training__precision": "fp16"}
    raw = check(trainhost, training__model_name="mlp", **keys)
    assert raw["trial"]["reduced"]["diverged"]
    assert "past fp16's largest number" in " ".join(raw["stability_risks"])
    normalised = check(trainhost, model__layers="[batch_norm, linear]", **keys)
    assert not normalised["trial"]["reduced"]["diverged"]
    assert "batch_norm" not in " ".join(normalised["stability_risks"])


def test_what_does_not_fit_is_reported_and_refused(trainhost):
    wide = "{op: linear, out_features: 200000}"
    report = check(trainhost, model__layers=f"[flatten, {wide}, {wide}, linear]", code=4)
    assert not report["memory"]["fits"]
    assert report["trial"] is None
    assert "no known GPU" in report["hardware_recommendations"][-1]
    trainhost("check", PINNED, "--set", "training.batch_size=0", code=2)


def test_a_plugin_without_the_optional_hooks_is_still_checked(trainhost):
    small = ["--backend", BUILD / "tests/plugins/libtrainhost_small.so"]
    out = trainhost("check", PINNED, *small).out
    assert "no pre-flight" in out
    assert (
        "--backend cpu" in trainhost("check", PINNED, *small, "--assume-device", "t4", code=3).err
    )
