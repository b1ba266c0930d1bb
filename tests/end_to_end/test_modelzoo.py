"""ModelZoo's example configs train as they are, on generated data of the right layout."""

import numpy as np
import pytest
import yaml
from PIL import Image
from scipy.io import wavfile

from tests.end_to_end.exported import assert_passes, export_c
from tests.end_to_end.program import FEATURES, ROOT
from tests.end_to_end.test_npu import assert_golden

EXAMPLES = ROOT.parent / "shared/modelzoo-configs"
CONFIGS = [file for file in sorted(EXAMPLES.glob("*/*.yaml")) if "task_type" in file.read_text()]
FILES = 10  # of each class
# Its 3 x 128 x 128 input alone is more than its device's RAM.
TOO_LARGE = {"coffee_bean_classification/config_MSPM0"}
TOO_LARGE_WITH_BUFFERS = {
    f"{name}/config_MSPM0" for name in ("ecg_classification", "reg_washing_machine")
}
# Within a few bytes of its limit, so that the compiler decides.
BORDERLINE = "electrical_fault/config_MSPM0"

pytestmark = pytest.mark.skipif(not EXAMPLES.exists(), reason="needs ModelZoo's example configs")


def presets(name):
    return yaml.safe_load((ROOT / f"configs/presets/{name}.yaml").read_text())


def settings_of(config):
    own = config.get(FEATURES) or {}
    settings = {"variables": 1, "frame_size": 1, "stride_size": 0.01, "num_frame_concat": 1}
    settings |= {"data_proc_transforms": [], "sampling_rate": 1, "new_sr": 1, "frame_skip": 1}
    settings |= presets("tasks").get(config["common"]["task_type"], {}).get(FEATURES, {})
    settings |= presets("datasets").get(config["dataset"]["dataset_name"], {}).get(FEATURES, {})
    return settings | presets("features").get(own.get("feature_extraction_name"), {}) | own


def rows_for(config, s):
    """Enough for a few samples a file, in each split."""
    size = s["frame_size"]
    hop = int(size * s["stride_size"]) if "SimpleWindow" in s["data_proc_transforms"] else 0
    rows = size + (hop or size) * (s["num_frame_concat"] + 8 * s["frame_skip"])
    return rows * (11 if config["dataset"].get("split_type") == "within_files" else 1)


def signal(random, rows, columns, pitch):
    phases = random.uniform(0, 7, columns)
    return np.sin(pitch * np.arange(rows)[:, None] + phases) + random.normal(
        0, 0.1, (rows, columns)
    )


def write_table(file, table, s):
    if "Downsample" in s["data_proc_transforms"]:
        # Too many rows for text. ModelZoo takes an array's first column for the time.
        table = table.astype("float32").repeat(s["sampling_rate"] // s["new_sr"], 0)
        np.save(file.with_suffix(".npy"), np.pad(table, ((0, 0), (1, 0))))
        return
    header = ",".join(["Time", *(f"c{i}" for i in range(table.shape[1]))])
    np.savetxt(file, np.c_[np.arange(len(table)), table], "%.5g", ",", header=header, comments="")


def write_file(file, config, label, random):
    task, s = config["common"]["task_type"], settings_of(config)
    file.parent.mkdir(parents=True, exist_ok=True)
    pitch = 0.5 + label
    if task == "image_classification":
        pixels = 128 + 90 * signal(random, 30, 90, pitch).reshape(30, 30, 3)
        Image.fromarray(pixels.clip(0, 255).astype("uint8")).save(file.with_suffix(".png"))
        return
    if task == "audio_classification":
        clip = 9000 * signal(random, 16000, 1, pitch)
        wavfile.write(file.with_suffix(".wav"), 16000, clip.astype("int16"))
        return
    variables = 22 if s["variables"] == "all" else s["variables"]
    columns = variables if isinstance(variables, int) else max(variables) + 1
    columns = max([columns, *(index + 1 for index in s.get("target_variables", []))])
    table = signal(random, rows_for(config, s), columns, pitch)
    if task.endswith("regression"):
        level = random.uniform(1, 3)
        table = np.c_[level * (1 + table), np.full(len(table), level)]
    elif task == "pir_detection":
        table = np.round(128 + 40 * table)
    elif not task.endswith(("forecasting", "anomalydetection")):
        table = (table + label) * 1000 * (1 + label) * float(s.get("scale", 1))
    write_table(file, table, s)


def write_data(folder, config):
    task, random = config["common"]["task_type"], np.random.default_rng(0)
    names = ["classes/arc", "classes/normal"]
    if task.endswith("anomalydetection"):
        names = ["classes/Normal", "classes/Anomaly"]
    if task.endswith(("regression", "forecasting")):
        names = ["files"]
    for label, name in enumerate(names):
        for index in range(FILES):
            write_file(folder / name / f"{index}.csv", config, label, random)


def test_they_are_all_there():
    assert len(CONFIGS) == 63


@pytest.mark.sampled(6)
@pytest.mark.parametrize("file", CONFIGS, ids=lambda file: f"{file.parent.name}/{file.stem}")
def test_the_loss_falls_and_the_model_reaches_c(trainhost, file):
    config = yaml.safe_load(file.read_text())
    write_data(trainhost.folder / "data", config)
    keys = {"dataset.input_data_path": "data", "training.training_epochs": 8}
    name = f"{file.parent.name}/{file.stem}"
    fits = name not in TOO_LARGE
    if not fits:
        refused = trainhost.train(keys, config=file, code=4)
        assert "of its 32.0 KiB of RAM" in refused.err
        assert "bitwidth" not in refused.err
        keys["common.target_check"] = False
    run = trainhost.train(keys, config=file)
    losses = [record["train_loss"] for record in run.metrics]
    assert np.mean(losses[-2:]) < np.mean(losses[:2]), losses
    assert run.summary["test"]["samples"] > 0
    assert run.err.count("have no effect here") <= 1
    quantizes = config["training"].get("quantization", 2) != 0
    assert run.summary["not_run"] == []
    target = run.summary["target"]
    if not fits:
        assert target is None
    elif name == BORDERLINE:
        assert target["fits"] == (target["quantized"]["ram_bytes"] <= 32 * 1024)
    else:
        assert target["fits"] == (name not in TOO_LARGE_WITH_BUFFERS)
        assert target["fits"] or "It does not fit" in run.err
    assert (run.summary["quantization"] is not None) == quantizes
    if quantizes:
        assert run.summary["quantization"]["epochs"] >= 10
        assert np.isfinite(run.summary["quantization"]["test"]["loss"])
    if run.config["training"]["quantization"] == 2 and "LSTM" not in run.summary["model"]:
        assert_golden(run)
    assert_passes(export_c(trainhost, run))
