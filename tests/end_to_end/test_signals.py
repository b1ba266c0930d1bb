"""Rates, ranges and floors: what reaches the model is the signal, in training and in the C."""

import ctypes
import json
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.io import wavfile

from tests.end_to_end.exported import CModel, assert_passes, export_c
from tests.end_to_end.made_up import MLP, frames, tone, write_columns, write_recordings
from tests.end_to_end.program import FEATURES, features, training
from tests.end_to_end.tables import predict

BRIEF = MLP | training(training_epochs=20)


def downsampled(rate, size=64):
    both = ["Downsample", "SimpleWindow"]
    return frames(size, data_proc_transforms=both, sampling_rate=1000, new_sr=rate, stride_size=1)


@pytest.mark.parametrize("rate", [250, 600])
def test_downsampling_keeps_what_the_new_rate_holds_and_nothing_else(trainhost, rate):
    def wave(hertz, per_second, rows):
        return np.sin(2 * np.pi * hertz * np.arange(rows) / per_second)

    kept, too_high = 9.8 + wave(50, 1000, 2000), wave(0.6 * rate, 1000, 2000)
    keys = write_columns(trainhost, x=kept + too_high, y=kept) | downsampled(rate, 2 * rate)
    keys |= {"common.task_type": "regression", "dataset.split_factor": [1, 0, 0]}
    (found,) = trainhost.samples(keys).training.x[:, 0]
    assert_allclose(found[20:-20], 9.8 + wave(50, rate, 2 * rate)[20:-20], atol=0.005)
    dialect = keys | {"common.target_device": "F28P55"} | downsampled(rate, 10)
    step = 1000 // rate
    assert_allclose(
        trainhost.samples(dialect).training.x[0, 0], (kept + too_high)[::step][:10], 1e-6
    )


def test_a_tables_rows_are_never_downsampled(trainhost):
    keys = write_columns(trainhost, a=np.arange(400) % 7, y=np.arange(400) // 200) | MLP
    keys |= features(data_proc_transforms=["Downsample"], sampling_rate=4, new_sr=1)
    assert "Downsample is for series" in trainhost.train_short(keys, code=2).err


def write_sounds(trainhost, name, rate, seconds=0.25):
    random = np.random.default_rng(0)
    for label, hertz in (("low", 500), ("high", 1000)):
        (trainhost.folder / name / label).mkdir(parents=True)
        for index in range(10):
            clip = tone(2 * np.pi * hertz / rate, int(seconds * rate), size=15000)(random)
            wavfile.write(
                trainhost.folder / name / label / f"{index}.wav", rate, clip.astype("int16")
            )
    return {"dataset.input_data_path": name}


@pytest.mark.parametrize("stated", [{}, features(sampling_rate=16000)])
def test_sound_at_another_rate_is_resampled_to_the_models(trainhost, stated):
    run = trainhost.train_short(
        write_sounds(trainhost, "data", 16000) | frames(128) | BRIEF | stated
    )
    for rate in (8000, 44100):
        write_sounds(trainhost, f"at{rate}", rate)
        scores = json.loads(trainhost("evaluate", run.folder, f"at{rate}", "--json").out)
        assert (scores["accuracy"], scores["samples"]) == (1, 20 * 122)


@pytest.mark.parametrize(("rate", "chosen"), [(8000, 8000), (44100, 16000)])
def test_clips_are_not_upsampled_unasked(trainhost, rate, chosen):
    keys = write_sounds(trainhost, "data", rate) | {"common.task_type": "audio_classification"}
    run = trainhost.train_short(keys | MLP | training(training_epochs=0))
    assert run.config[FEATURES]["sampling_rate"] == chosen


@pytest.mark.parametrize(
    ("transforms", "size", "scale"), [(["TO_Q15", "FFT_Q15"], 1, 16), (["FFT_Q15"], 0.01, 2**-18)]
)
def test_data_is_scaled_into_q15_or_refused(trainhost, transforms, size, scale):
    signals = {name: tone(w, level=9.8 * size, size=size) for name, w in (("a", 0.3), ("b", 0.9))}
    keys = write_recordings(trainhost, signals) | BRIEF
    keys |= frames(64, feat_ext_transform=[*transforms, "Q15_MAG"])
    run = trainhost.train_short(keys)
    assert (run.config[FEATURES]["scale"], run.summary["test"]["accuracy"]) == (scale, 1)
    assert_passes(export_c(trainhost, run))
    assert f"write {scale:g}" in trainhost.train_short(keys | features(scale=1), code=2).err


@pytest.mark.parametrize("size", [64, 100])
def test_a_sensor_at_rest_has_a_floor_that_int8_and_the_c_hold(trainhost, size):
    signals = {f"{w}": tone(w, 600, 3, [0, 0, 9.8], noise=0.5) for w in (0.5, 0.8, 1.1)}
    signals["rest"] = lambda random: np.zeros((600, 3)) + random.normal(size=3) + [0, 0, 9.8]
    chain = ["FFT_FE", "FFT_POS_HALF", "ABS", "DC_REMOVE", "BINNING", "LOG_DB"]
    keys = write_recordings(trainhost, signals) | BRIEF | training(quantization=1)
    run = trainhost.train_short(
        keys | frames(size, feat_ext_transform=chain, feature_size_per_frame=16)
    )
    assert 1e-4 <= run.config[FEATURES]["log_threshold"] <= 0.1
    assert run.summary["quantization"]["test"]["accuracy"] >= run.summary["test"]["accuracy"] - 0.01
    folder = export_c(trainhost, run, "--float", "--embed-samples")
    assert_passes(folder)
    rest = np.loadtxt(trainhost.folder / "data/rest/0.csv", delimiter=",")[:size].T
    expected = predict(trainhost, run, "data/rest/0.csv", "--float").filter(like="p(").iloc[0]
    assert_allclose(CModel(folder).answers([rest])[0], expected, atol=1e-4)


@pytest.mark.parametrize(
    "keys",
    [
        {"dataset.unequal_lengths": "resample"},
        {"dataset.unequal_lengths": "pad"},
        {"dataset.unequal_lengths": "resample"}
        | downsampled(400, 1)
        | features(data_proc_transforms=["Downsample"]),
        downsampled(300, 16),
        downsampled(250, 16) | features(resampling="plain"),
    ],
)
def test_the_c_resamples_as_predict_does(trainhost, keys):
    def of_any_length(pitch):
        return lambda random: tone(pitch, random.integers(130, 190), 2, level=40)(random)

    data = write_recordings(trainhost, {"a": of_any_length(0.1), "b": of_any_length(0.2)})
    run = trainhost.train_short(data | MLP | training(training_epochs=1) | keys)
    model = CModel(export_c(trainhost, run))
    table = predict(trainhost, run, "data/a/3.csv")
    rows = np.loadtxt(trainhost.folder / "data/a/3.csv", "float32", delimiter=",").T.copy()
    raw = np.zeros((len(table), model.sizes["RAW_SIZE"]), "float32")
    for index, sample in enumerate(raw):
        source, target = (array.ctypes.data_as(ctypes.c_void_p) for array in (rows, sample))
        model.library.model_resample(source, rows.shape[1], 16 * index, target)
    assert_allclose(model.answers(raw), table.filter(like="p("), atol=1e-4)


def test_the_c_holds_no_sample_of_the_data_unless_asked(trainhost):
    keys = write_recordings(trainhost, {"a": tone(0.3, 40), "b": tone(0.9, 40)})
    run = trainhost.train_short(keys | MLP | training(training_epochs=1))
    values = np.concatenate([np.loadtxt(f, "float32") for f in trainhost.folder.glob("data/*/*")])

    def held(*flags):
        folder = export_c(trainhost, run, *flags)
        assert_passes(folder)
        text = "".join(file.read_text() for file in folder.glob("*.[ch]"))
        return np.isin(values, np.array(re.findall(r"(-?\d+\.\d+)f", text), "float32")).sum()

    assert held() < 3
    assert held("--embed-samples") >= 4 * 40
