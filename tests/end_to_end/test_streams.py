"""Streams in the C, and `evaluate --events`."""

import io
import json
import subprocess

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import wavfile

from tests.end_to_end.exported import STRICT, export_c
from tests.end_to_end.firmware import CORES, Firmware
from tests.end_to_end.made_up import LINEAR, MLP, frames, tone, write_recordings
from tests.end_to_end.program import features, training
from tests.end_to_end.test_export import Q15, SPECTRUM
from tests.end_to_end.test_kernels import export_unmeasured

JOINED = {"feat_ext_transform": [*SPECTRUM, "LOG_DB", "CONCAT"], "num_frame_concat": 3}
SLOWER = {"data_proc_transforms": ["Downsample", "SimpleWindow"], "hop": 5}
SERIES = {
    "raw": ({"hop": 7}, "zscore"),
    "joined": (JOINED | {"hop": 12}, "zscore"),
    "filtered": (SLOWER | {"sampling_rate": 300, "new_sr": 100}, "none"),
    "with_gaps": ({"hop": 45}, "per_sample"),
    "skipping": (JOINED | {"hop": 9, "frame_skip": 5}, "none"),
    "skipping_less": (JOINED | {"hop": 40, "frame_skip": 2}, "per_sample"),
    "q15": (
        {"feat_ext_transform": Q15, "feature_size_per_frame": 8, "scale": 512, "hop": 8},
        "none",
    ),
    "thinned": (SLOWER | {"sampling_rate": 3, "new_sr": 1, "resampling": "plain"}, "none"),
    "between_rows": (SLOWER | {"sampling_rate": 250, "new_sr": 100}, "zscore"),
}
SOUNDS = {
    "usual": {},
    "uneven": {"audio_duration_ms": 215, "frame_length_ms": 25, "frame_step_ms": 10},
    "gaps": {"frame_length_ms": 16, "frame_step_ms": 40, "normalize_audio": False, "n_mels": 13},
    "stereo": {"mono": False, "scale": 4},
    "waveform": {"audio_feature": "RAW"},
}
RATE = 8000


def predicted(trainhost, run, file):
    table = pd.read_csv(io.StringIO(trainhost("predict", run.folder, file).out))
    return table.filter(like="p(").to_numpy()


def check_series(trainhost, name, cpu, is_emulated):
    settings, normalize = SERIES[name]
    signals = {label: tone(pitch, 900, 2, 20, 100) for label, pitch in (("a", 0.1), ("b", 0.4))}
    keys = write_recordings(trainhost, signals, 4) | frames(32, **settings) | MLP
    run = trainhost.train(keys | {"dataset.normalize": normalize} | training(training_epochs=1))
    rows = np.round(tone(0.25, 900, 2, 20, 100, noise=0.5)(np.random.default_rng(1)))
    np.savetxt(trainhost.folder / "long.csv", rows, "%d", ",")
    firmware = Firmware(export_unmeasured(trainhost, run, cpu), cpu if is_emulated else None)
    found, expected = firmware.stream(rows), predicted(trainhost, run, "long.csv")
    # A filter waits for the rows after a frame, which `predict` does without at a file's end.
    waits = "new_sr" in settings and "resampling" not in settings
    assert len(expected) - (4 if waits else 0) <= len(found.ends) <= len(expected)
    assert_allclose(found.answers, expected[: len(found.ends)], rtol=0, atol=2e-4)
    assert_array_equal(firmware.stream(rows, "push_int16").inputs, found.inputs)
    if "new_sr" not in settings:
        windows = [rows[end - firmware.sizes["ROWS"] : end].T for end in found.ends]
        assert_array_equal(found.inputs, firmware.features(windows))
        assert set(np.diff(found.ends)) == {firmware.sizes["RESULT_ROWS"]}


@pytest.mark.sampled(2)
@pytest.mark.parametrize("name", SERIES)
def test_a_stream_of_rows_gives_the_results_of_whole_windows(trainhost, name):
    check_series(trainhost, name, CORES[len(name) % 2], is_emulated=False)


def beep(random, hertz, values=1200, channels=1):
    wave = np.sin(2 * np.pi * hertz * np.arange(values) / RATE) * np.hanning(values)
    return 8000 * wave[:, None] * random.uniform(0.3, 1, channels)


def train_on_beeps(trainhost, keys=(), channels=1):
    random = np.random.default_rng(0)
    for label, hertz in (("low", 500), ("high", 2000), ("silence", 0)):
        (trainhost.folder / "data" / label).mkdir(parents=True)
        for index in range(20):
            clip = random.normal(0, 30, (2400, channels))
            start = random.integers(0, 1200)
            clip[start : start + 1200] += beep(random, hertz, channels=channels)
            wavfile.write(trainhost.folder / f"data/{label}/{index}.wav", RATE, np.int16(clip))
    own = {"dataset.input_data_path": "data", "common.task_type": "audio_classification"}
    own |= {"dataset.normalize": "zscore"} | features(audio_duration_ms=300)
    own |= {} if "model.layers" in keys else MLP
    return trainhost.train(own | training(training_epochs=30, batch_size=8) | dict(keys))


def beeps(times, seconds, channels=1):
    random = np.random.default_rng(1)
    sound = random.normal(0, 30, (seconds * RATE, channels))
    for time, hertz in times:
        sound[int(time * RATE) :][:1200] += beep(random, hertz, channels=channels)
    return np.int16(sound)


def check_sound(trainhost, name, cpu, is_emulated):
    channels = 2 if name == "stereo" else 1
    run = train_on_beeps(trainhost, features(**SOUNDS[name]) | LINEAR, channels)
    sound = beeps([(0.4, 500), (1.3, 2000)], 2, channels)
    sound[6000:9500] = 0
    firmware = Firmware(export_unmeasured(trainhost, run, cpu), cpu if is_emulated else None)
    found, length = firmware.stream(sound, "push_int16"), firmware.sizes["ROWS"]
    assert_array_equal(found.ends, np.arange(length, len(sound) + 1, firmware.sizes["RESULT_ROWS"]))
    windows = [sound[end - length : end] for end in found.ends]
    assert_array_equal(found.inputs, firmware.features([each.T / 32768 for each in windows]))
    assert_array_equal(firmware.stream(sound / 32768).inputs, found.inputs)
    (trainhost.folder / "windows").mkdir()
    for index, window in enumerate(windows):
        wavfile.write(trainhost.folder / f"windows/{index:02}.wav", RATE, window)
    assert_allclose(found.answers, predicted(trainhost, run, "windows"), rtol=0, atol=2e-4)


@pytest.mark.sampled(3)
@pytest.mark.parametrize("cpu", CORES[:2])
@pytest.mark.parametrize("name", SOUNDS)
def test_a_stream_of_sound_gives_the_results_of_whole_clips(trainhost, name, cpu):
    check_sound(trainhost, name, cpu, is_emulated=False)


def scores_of(trainhost, run, recording, events, *more):
    (trainhost.folder / "events.csv").write_text(events)
    words = [run.folder, recording, "--events", "events.csv", "--json", *more]
    return json.loads(trainhost("evaluate", *words).out)


def counts_in(scores):
    return [scores[key] for key in ("events", "found", "misses", "false_alarms")]


def test_evaluate_counts_the_misses_and_false_alarms_that_the_c_has(trainhost):
    run = train_on_beeps(trainhost, {"testing.stream_hop": "40ms", "testing.stream_smoothing": 3})
    sound = beeps([(1, 500), (2.5, 2000), (4, 2000), (6, 500)], 9)
    wavfile.write(trainhost.folder / "long.wav", RATE, sound)
    # One beep is marked as the other kind, one is not marked, and one mark has no beep.
    marks = "1\t1.15\tlow\n2.5\t2.65\thigh\n4\t4.15\tlow\n5\t5.5\tsilence\n7.5\t7.65\thigh\n"
    scores = scores_of(trainhost, run, "long.wav", marks)
    assert counts_in(scores) == [4, 2, 2, 2]
    assert (scores["false_alarms_per_hour"], scores["miss_rate"]) == (800, 0.5)
    assert [each["start"] for each in scores["missed"]] == [4, 7.5]
    assert 0 < scores["mean_delay"] < 0.35

    folder = export_c(trainhost, run)
    found, labels = Firmware(folder).stream(sound, "push_int16"), ["high", "low", "silence"]
    pairs = zip(found.ends[found.is_new], found.labels[found.is_new], strict=True)
    heard = [(end / RATE, labels[label]) for end, label in pairs]
    assert heard == [(each["time"], each["label"]) for each in scores["detections"]]
    assert set(found.labels) == {-1, 0, 1}
    sources = ["example/main.c", "model.c", "features.c", "stream.c"]
    subprocess.run(["cc", *STRICT, "-I.", *sources, "-lm", "-o", "run"], cwd=folder, check=True)
    lines = subprocess.check_output([folder / "run"], input=sound.tobytes()).decode().splitlines()
    assert [line.split()[2] for line in lines] == [label for _, label in heard]

    for nothing in ("", "\n\n", "start,end,label\n,,\n\n"):
        assert counts_in(scores_of(trainhost, run, "long.wav", nothing)) == [0, 0, 0, 4]
    with_range = "1\t1.15\tlow\n\\\t100\t900\n6\t6.15\tlow\n"
    assert counts_in(scores_of(trainhost, run, "long.wav", with_range)) == [2, 2, 0, 2]
    seldom = ["--set=testing.stream_hop=140ms", "--set=testing.stream_smoothing=auto"]
    assert scores_of(trainhost, run, "long.wav", marks, *seldom)["found"] == 2
    named = "Label,Note,End,Start\nlow,x,1.15,1\n"
    assert counts_in(scores_of(trainhost, run, "long.wav", named)) == [1, 1, 0, 3]
    deaf = scores_of(trainhost, run, "long.wav", marks, "--set=testing.background_labels=[low]")
    assert {each["label"] for each in deaf["detections"]} == {"high", "silence"}


def train_on_tones(trainhost, **more):
    signals = {"hum": tone(0.1, 400), "rattle": tone(1.5, 400)}
    keys = write_recordings(trainhost, signals) | MLP | {"testing.background_labels": "hum"}
    run = trainhost.train(keys | frames(32, hop=8, feat_ext_transform=SPECTRUM, **more))
    random = np.random.default_rng(2)
    parts = [signals[name](random) for name in ("hum", "rattle", "hum", "rattle", "hum")]
    np.savetxt(trainhost.folder / "long.csv", np.concatenate(parts))
    return run


def test_a_series_events_are_in_seconds_or_else_in_rows(trainhost):
    run = train_on_tones(trainhost)
    scores = scores_of(trainhost, run, "long.csv", "400,800,rattle\n")
    assert (counts_in(scores), scores["false_alarms_per_hour"]) == ([1, 1, 0, 1], None)
    rate = "--set=data_processing_feature_extraction.sampling_rate=100"
    scores = scores_of(trainhost, run, "long.csv", "4,8,rattle\n", rate)
    assert (counts_in(scores), scores["false_alarms_per_hour"]) == ([1, 1, 0, 1], 180)


def test_bad_events_are_named(trainhost):
    run = train_on_tones(trainhost, sampling_rate=100)
    for recording, events, message in (
        ("long.csv", "1,2,hum\n4,8,ratle\n", 'e.csv:2: the model has no class "ratle"'),
        ("long.csv", "4,8,rattle\n9,8,rattle\n", "e.csv:2: an event must start"),
        ("long.csv", "400,800,rattle\n", "give the times in seconds"),
        ("long.csv", "4,rattle\n", "has 2 columns"),
        ("long.csv", "rattle,4,8\nrattle,9,10\n", "e.csv:1: column 1 has no number"),
        ("long.csv", "4,8,rattle\n9,,rattle\n", "e.csv:2: column 2 has no number"),
        ("long.csv", "0,5000,rattle\n", "ends at 5000, and the recording at 20"),
        ("long.csv", "start,duration,label\n4,5,rattle\n", "call it end"),
        ("data", "4,8,rattle\n", "is no file"),
    ):
        (trainhost.folder / "e.csv").write_text(events)
        assert message in trainhost("evaluate", run.folder, recording, "--events=e.csv", code=2).err
    wrong = "--set=testing.background_labels=hmu"
    assert "did you mean" in trainhost("export", run.folder, "--format=c", wrong, code=2).err
