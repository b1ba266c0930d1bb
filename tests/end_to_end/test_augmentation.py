"""The augmenters for the field and the audio recipe, against NumPy and SciPy."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import yaml
from numpy.testing import assert_allclose, assert_array_equal
from safetensors.numpy import load_file
from scipy import fft, signal
from scipy.io import wavfile
from scipy.spatial.transform import Rotation

from tests.end_to_end.program import FEATURES, PINNED, features, training
from tests.oracle.features import mfcc

RATE = 8000
WINDOW = 2000  # rows of a clip's window
WORD = 800  # rows of its sound
ALL_TRAINING = {"dataset.input_data_path": "data", "dataset.split_factor": [1, 0, 0]}
AUDIO = {"common.task_type": "audio_classification"} | features(audio_duration_ms=250)
RAW = AUDIO | features(audio_feature="RAW", normalize_audio=False)
SPECTRA = features(feat_ext_transform=["FFT_FE", "FFT_POS_HALF", "ABS"])
BRIEF = {"dataset.input_data_path": "data"} | AUDIO
BRIEF |= training(model_name="mlp", training_epochs=1, num_threads=1)


def write_sound(file, values, rate=RATE):
    file.parent.mkdir(parents=True, exist_ok=True)
    wavfile.write(file, rate, np.asarray(values, "float32"))


def tone(hertz, rows, rate=RATE):
    return np.cos(2 * np.pi * hertz * np.arange(rows) / rate + 0.3)


def write_clips(trainhost, each=1, rows=WORD, classes="ab"):
    """Each clip is a tone of its own. Returns their windows."""
    clips = []
    for label in classes:
        for index in range(each):
            clips.append(tone(400 + 100 * len(clips), rows) / (2 + index))
            write_sound(trainhost.folder / f"data/{label}/{index}.wav", clips[-1])
    return np.pad(clips, [(0, 0), (0, WINDOW - rows)])


def write_series(trainhost, channels=3, rows=64):
    """One file for each of two classes. Returns them as [class, channel, row]."""
    series = np.random.default_rng(0).normal(size=(2, channels, rows))
    series = (5 + series * np.arange(1, channels + 1)[:, None]).astype("float32")
    for label, own in enumerate(series):
        (trainhost.folder / f"data/{label}").mkdir(parents=True)
        table = pd.DataFrame(own.T, columns=list("xyzabcd"[:channels]))
        table.to_csv(trainhost.folder / f"data/{label}/a.csv", index=False)
    return series


def augmented(trainhost, augmenters, keys=(), copies=1):
    keys = ALL_TRAINING | features(augment_copies=copies) | dict(keys)
    return trainhost.samples(keys | training(augment_config=augmenters))


def clip_copies(trainhost, augmenters, keys=(), copies=1):
    """[copy, clip, row], of two clips."""
    found = augmented(trainhost, augmenters, RAW | dict(keys), copies).training.x
    return found[2:].reshape(copies, 2, WINDOW)


def series_copies(trainhost, augmenters, keys=(), copies=1):
    """[copy, class, channel, row], of two series."""
    found = augmented(trainhost, augmenters, keys, copies).training.x[2:]
    return found.reshape(2, copies, *found.shape[1:]).swapaxes(0, 1)


def decibels(signals, noises):
    return 10 * np.log10(signals.var(-1) / noises.var(-1))


@pytest.mark.parametrize(
    ("color", "slope"), [("white", 0), ("pink", -1), ("brown", -2), ("blue", 1)]
)
def test_noise_fills_a_clips_window_at_its_ratio_and_colour(trainhost, color, slope):
    clips = write_clips(trainhost)
    noise = clip_copies(trainhost, {"Noise": {"snr_db": 17, "color": color}}, copies=20) - clips
    assert_allclose(decibels(clips[:, :WORD], noise), 17, atol=1e-3)
    assert noise[..., WORD:].var() == pytest.approx(noise[..., :WORD].var(), rel=0.2)
    hertz, power = signal.welch(noise.reshape(-1, WINDOW), RATE, nperseg=256)
    fitted = np.polyfit(np.log(hertz[4:-1]), np.log(power.mean(0)[4:-1]), 1)[0]
    assert fitted == pytest.approx(slope, abs=0.06)


def test_noise_follows_each_channels_level_and_a_gain_before_it(trainhost):
    series = write_series(trainhost)
    both = {"Gain": {"db": 20}, "Noise": {"snr_db": {"min": 10, "max": 30}}}
    ratios = decibels(10 * series, series_copies(trainhost, both, copies=100) - 10 * series)
    assert_allclose(np.ptp(ratios, axis=-1), 0, atol=1e-3)
    assert_allclose(np.percentile(ratios, [0, 50, 100]), [10, 20, 30], atol=1.5)


@pytest.mark.parametrize("apart", [False, True])
def test_a_gain_is_drawn_in_decibels(trainhost, apart):
    series = write_series(trainhost)
    found = series_copies(trainhost, {"Gain": {"per_channel": apart}}, copies=100)
    gains = 20 * np.log10(found / series)
    assert_allclose(np.ptp(gains, axis=-1), 0, atol=1e-4)
    assert_allclose(np.percentile(gains, [0, 50, 100]), [-6, 0, 6], atol=0.9)
    assert (np.ptp(gains, axis=-2).max() > 1) == apart


def test_a_rotation_is_proper_and_turns_all_sensors_alike(trainhost):
    series = write_series(trainhost, 7)
    rotate = {"Rotate": {"max_degrees": 40, "axes": [["x", "y", "z"], [4, 5, 6]]}}
    found = series_copies(trainhost, rotate, copies=100)[:, 0]
    before = series[0]
    assert_array_equal(found[:, 3], np.tile(before[3], (100, 1)))
    norms = np.linalg.norm(found[:, :3], axis=1)
    assert_allclose(norms / np.linalg.norm(before[:3], axis=0), 1, atol=1e-6)
    turns = [Rotation.align_vectors(own[:3].T, before[:3].T)[0] for own in found]
    for own, turn in zip(found, turns, strict=True):
        assert_allclose(own[4:].T, turn.apply(before[4:].T.astype(float)), atol=1e-4)
    vectors = np.array([turn.as_rotvec(degrees=True) for turn in turns])
    angles = np.linalg.norm(vectors, axis=1, keepdims=True)
    assert 36 < angles.max() <= 40
    assert_allclose(np.cov((vectors / angles).T), np.eye(3) / 3, atol=0.1)


def test_frames_that_are_joined_share_their_rotation(trainhost):
    series = write_series(trainhost, rows=512)
    keys = features(frame_size=8, feat_ext_transform=["CONCAT"], num_frame_concat=4, frame_skip=1)
    found = np.split(augmented(trainhost, {"Rotate": {}}, keys).training.x, 4)[2]
    turns = [Rotation.align_vectors(found[i].T, series[0, :, 8 * i :][:, :32].T) for i in (0, 32)]
    assert max(misfit for _, misfit in turns) < 0.01
    assert (turns[0][0] * turns[1][0].inv()).magnitude() > 0.01


@pytest.mark.parametrize(
    ("fill", "mode"), [("edge", "edge"), ("zero", "constant"), ("wrap", "wrap")]
)
def test_a_series_is_shifted_by_whole_rows(trainhost, fill, mode):
    padded = np.pad(write_series(trainhost)[0], [(0, 0), (4, 4)], mode)
    found = series_copies(trainhost, {"Shift": {"max_shift": 1 / 16, "fill": fill}}, copies=80)
    assert {own.tobytes() for own in found[:, 0]} == {
        padded[:, start : start + 64].tobytes() for start in range(9)
    }


def test_a_short_clip_goes_anywhere_in_its_window_and_stays_whole(trainhost):
    clip = write_clips(trainhost)[0]
    found = clip_copies(trainhost, {"Shift": {}}, copies=200)[:, 0]
    starts = (found != 0).argmax(1)
    assert_allclose(found, [np.roll(clip, start) for start in starts], atol=1e-7)
    assert_allclose(np.percentile(starts, [0, 50, 100]) / (WINDOW - WORD), [0, 0.5, 1], atol=0.08)


def test_a_full_clip_is_shifted_by_a_tenth_either_way(trainhost):
    write_clips(trainhost, rows=WINDOW)
    sounds = clip_copies(trainhost, {"Shift": {}}, copies=100)[:, 0] != 0
    shifts = sounds.argmax(1) - sounds[:, ::-1].argmax(1)
    assert -200 <= shifts.min() < -170 < 170 < shifts.max() <= 200


@pytest.mark.parametrize("rate", [0.8, 1.25])
@pytest.mark.parametrize("keeps_pitch", [False, True])
def test_a_stretch_changes_a_clips_length_and_its_pitch_if_asked(trainhost, rate, keeps_pitch):
    write_clips(trainhost)
    found = clip_copies(trainhost, {"TimeStretch": {"rate": rate, "keep_pitch": keeps_pitch}})[0, 0]
    assert (found**2).sum() / (0.5**2 / 2) == pytest.approx(WORD / rate, rel=0.1)
    hertz, power = signal.periodogram(found, RATE)
    assert hertz[power.argmax()] == pytest.approx(400 if keeps_pitch else 400 * rate, abs=4)
    if not keeps_pitch:
        assert_allclose(found[20:600], tone(400 * rate, 600)[20:] / 2, atol=2e-3)


def test_a_faster_series_keeps_its_middle_and_does_not_alias(trainhost):
    rows = np.arange(201) - 100
    for label in "ab":
        values = np.sin(0.1 * rows) + np.sin(2.8 * rows) + ord(label)
        write_sound(trainhost.folder / f"data/{label}/0.wav", values)
    found = series_copies(trainhost, {"TimeStretch": {"rate": 2}})[0, 0, 0]
    assert_allclose(found[60:140] - ord("a"), np.sin(0.2 * rows[60:140]), atol=5e-3)


def stripe_of(masked):
    """The length of the one run of true values."""
    (places,) = masked.nonzero()
    assert (np.diff(places) == 1).all()
    return len(places)


def test_masks_level_stripes_of_a_clips_mel_bands(trainhost):
    clip = write_clips(trainhost, rows=WINDOW)[0] + np.random.default_rng(0).normal(0, 0.1, WINDOW)
    write_sound(trainhost.folder / "data/a/0.wav", clip)
    masks = {"TimeMask": {"max_width": 0.5}, "FrequencyMask": {"max_width": 0.25}}
    found = augmented(trainhost, masks, AUDIO | features(n_mfcc=20, n_mels=20), 60).training.x
    levels = fft.idct(mfcc(clip / np.abs(clip).max(), RATE, 240, 160, 20, 20), norm="ortho")
    widths = []
    for own in fft.idct(found[2::2, 0].astype(float), norm="ortho"):
        is_level = np.abs(own - levels.mean()) < 1e-3
        times, bands = is_level.all(1), is_level.all(0)
        assert_allclose(own, np.where(times[:, None] | bands, levels.mean(), levels), atol=1e-3)
        widths.append([stripe_of(times), stripe_of(bands)])
    assert np.max(widths, 0).tolist() == [6, 5]


def test_masks_level_a_series_bins_and_rows(trainhost):
    series = write_series(trainhost)[0]
    spectra = np.abs(np.fft.rfft(series))
    for name, keys, before in [("FrequencyMask", SPECTRA, spectra), ("TimeMask", {}, series)]:
        widths = []
        for own in series_copies(trainhost, {name: {"max_width": 0.25}}, keys, 60)[:, 0]:
            masked = ~np.isclose(own, before, rtol=1e-5).all(0)
            assert_allclose(own, np.where(masked, before.mean(1)[:, None], before), rtol=1e-5)
            widths.append(stripe_of(masked) / before.shape[1])
        assert max(widths) == pytest.approx(0.25, abs=0.035)


def test_a_time_mask_levels_whole_frames_where_they_are_joined(trainhost):
    write_series(trainhost, 1, 16 * 80)
    keys = features(frame_size=16, num_frame_concat=8)
    keys |= features(feat_ext_transform=["FFT_FE", "FFT_POS_HALF", "ABS", "CONCAT"])
    found = augmented(trainhost, {"TimeMask": {"max_width": 0.5}}, keys).training.x
    before, _, after, _ = (own[::8].reshape(10, 8, 9) for own in np.split(found, 4))
    masked = (before != after).any(-1)
    expected = np.where(masked[..., None], before.mean(-1, keepdims=True), before)
    assert_allclose(after, expected, rtol=1e-5)
    assert 2 <= max(map(stripe_of, masked)) <= 4


def test_blanks_hold_at_most_a_scrap_at_an_edge_and_have_even_labels(trainhost):
    write_clips(trainhost, classes="abc")
    data = augmented(trainhost, {"Blank": {"prob": 1, "max_scrap": 0.25}}, RAW, 300).training
    sounds, labels = data.x[3::3, 0, 0] != 0, data.labels[3::3]
    assert_allclose(np.bincount(labels) / 300, 1 / 3, atol=0.08)
    assert not sounds[:, WORD // 4 + 8 : -WORD // 4 - 8].any()
    shares = [sounds[:, 0].mean(), sounds[:, -1].mean(), (~sounds.any(1)).mean()]
    assert_allclose(shares, [0.25, 0.25, 0.5], atol=0.08)
    named = augmented(trainhost, {"Blank": {"prob": 0.5, "label": "c"}}, RAW, 40).training
    is_blank = (named.x[:, 0, 0] != 0).sum(1) < WORD
    assert_array_equal(named.labels, np.where(is_blank, 2, np.arange(123) % 3))
    assert 40 < is_blank.sum() < 80


def test_tsaugs_augmenters_change_a_clips_window_before_its_scale_and_features(trainhost):
    clips = write_clips(trainhost)
    found = augmented(trainhost, {"Reverse": {}}, AUDIO | features(scale=2)).training.x[2:, 0]
    expected = [mfcc(clip[::-1] / np.abs(clip).max(), RATE, 240, 160, 40, 10) for clip in clips]
    assert_allclose(2 * found, expected, atol=1e-3)


def strongest_tones(noise):
    hertz, power = signal.periodogram(noise, RATE)
    return set(hertz[power.argmax(-1)].ravel().round(-1))


def test_backgrounds_are_mixed_at_their_ratio_and_are_in_the_caches_key(trainhost):
    clips = write_clips(trainhost)
    write_sound(
        trainhost.folder / "site/noise/hum.wav", np.c_[[tone(1000, 9000, 16000)] * 2].T, 16000
    )
    write_sound(trainhost.folder / "site/noise/short.wav", tone(2000, 400))
    (trainhost.folder / "site/mix.yaml").write_text("Background: {path: noise, snr_db: 6}")
    noise = clip_copies(trainhost, "site/mix.yaml", copies=10) - clips
    assert_allclose(decibels(clips[:, :WORD], noise), 6, atol=1e-3)
    assert strongest_tones(noise) == {1000, 2000}
    assert augmented(trainhost, "site/mix.yaml", RAW, 10).out.count("from the cache") == 2
    write_sound(trainhost.folder / "site/noise/short.wav", tone(3000, 400))
    noise = clip_copies(trainhost, "site/mix.yaml", copies=10) - clips
    assert strongest_tones(noise) == {1000, 3000}


def test_a_backgrounds_path_starts_from_the_config_that_names_it(trainhost):
    write_clips(trainhost)
    write_sound(trainhost.folder / "site/hum.wav", tone(1000, 4000))
    config = yaml.safe_load(PINNED.read_text())
    config["training"]["augment_config"] = {"Background": {"path": "hum.wav", "snr_db": -20}}
    (trainhost.folder / "site/config.yaml").write_text(yaml.safe_dump(config))
    keys = ALL_TRAINING | RAW | {"training.augment_config.Gain": {"db": 3}}
    assert strongest_tones(trainhost.samples(keys, "site/config.yaml").training.x[2:]) == {1000}


def test_a_series_background_is_matched_by_its_columns_names(trainhost):
    series = write_series(trainhost)
    mix = {"Background": {"path": "hum.csv", "snr_db": 0}}
    for seed in (1, 2):
        hum = np.random.default_rng(seed).normal(9, 1, (3, 64))
        table = pd.DataFrame(hum.T, columns=list("xyz"))
        table[["z", "x", "y"]].to_csv(trainhost.folder / "hum.csv", index=False)
        unit = (hum - hum.mean(1, keepdims=True)) / hum.std(1, keepdims=True)
        expected = np.abs(np.fft.rfft(series + unit * series.std(-1, keepdims=True)))
        assert_allclose(series_copies(trainhost, mix, SPECTRA)[0], expected, atol=1e-3)
    inside = {"dataset.split_type": "within_files", "dataset.split_factor": [0.5, 0.5, 0]}
    keys = ALL_TRAINING | inside | features(data_proc_transforms=["SimpleWindow"], frame_size=8)
    run = trainhost.train(keys | training(augment_config={"Background": {"path": "data"}}), code=2)
    assert "has a part of every file here" in run.err


@pytest.mark.parametrize("fold", [1, 2])
def test_no_held_out_clip_reaches_training_as_a_copy_or_a_background(trainhost, fold):
    write_clips(trainhost, 4, WINDOW)
    shutil.copytree(trainhost.folder / "data", trainhost.folder / "noise")
    keys = RAW | {"dataset.folds": 2, "dataset.fold": fold, "dataset.split_factor": [0.5, 0.5, 0]}
    keys |= {"dataset.group_pattern": r"(\d)\.wav"}
    data = augmented(trainhost, {"Background": {"path": "noise", "snr_db": -20}}, keys, 30)
    plain = augmented(trainhost, "none", keys)
    assert_array_equal(data.validation.x, plain.validation.x)
    assert_array_equal(data.test.x, plain.test.x)
    assert len(data.training.x) == 31 * len(plain.training.x) == 62
    assert strongest_tones(data.training.x[2:]) == strongest_tones(plain.training.x)


def test_copies_follow_the_seed_alone_and_leave_the_normalisation(trainhost):
    write_clips(trainhost, 3)

    def samples(recipe="auto", **more):
        keys = AUDIO | {"dataset.normalize": "zscore", "dataset.cache": "seed" in more}
        return augmented(trainhost, recipe, keys | training(**more), 2).training.x

    first = samples(seed=42)
    assert_array_equal(first, samples(num_threads=1))
    assert_array_equal(first[:6], samples("none"))
    assert (first != samples(seed=1)).any((1, 2, 3)).tolist() == [False] * 6 + [True] * 12


def test_clips_get_the_recipe_and_the_runs_config_repeats_it(trainhost):
    write_clips(trainhost, 5, classes=["_silence_", "go"])
    run = trainhost.train_short(BRIEF)
    recipe = run.config["training"]["augment_config"]
    assert list(recipe) == ["TimeStretch", "Shift", "Blank", "Noise"]
    assert recipe["Blank"]["label"] == "_silence_"
    assert run.config[FEATURES]["augment_copies"] == 16
    assert run.summary["data"]["training_samples"] == 6 * 17
    again = trainhost.train({}, config=run.folder / "config.yaml")
    assert again.untimed_metrics == run.untimed_metrics
    assert json.loads(trainhost("evaluate", run.folder, "data", "--json").out)["samples"] == 10
    inspected = json.loads(trainhost.train_short(BRIEF, "--json", command="inspect").out)
    assert inspected["splits"]["training"]["samples"] == 6


@pytest.mark.parametrize(
    "keys", [training(augment_config="none"), {"common.target_device": "F28P55"}]
)
def test_none_and_modelzoos_dialect_have_no_recipe(trainhost, keys):
    write_clips(trainhost, 5)
    run = trainhost.train_short(BRIEF | keys | training(quantization=0))
    assert run.config["training"]["augment_config"] == "none"
    assert run.config[FEATURES]["augment_copies"] == 1
    assert run.summary["data"]["training_samples"] == 6


@pytest.mark.long
def test_raw_clips_get_as_many_copies_as_fit_their_room(trainhost):
    write_clips(trainhost, 5)
    keys = BRIEF | RAW | features(audio_duration_ms=400_000) | {"dataset.cache": False}
    keys |= training(augment_config={"Reverse": {}}, training_epochs=0, model_name=None)
    run = trainhost.train_short(keys | {"model.layers": ["global_avg_pool", "linear"]})
    assert run.config[FEATURES]["augment_copies"] == 2**26 // (6 * 400 * RATE) == 3


def test_what_was_stored_before_the_recipe_goes_on_without_it(trainhost):
    write_clips(trainhost, 5)
    keys = BRIEF | {"sweep.parameters": {"training.seed": [1, 2]}, "sweep.method": "random"}
    first = keys | training(augment_config="none") | {"sweep.trials": 1}
    trainhost.train_short(first, "--output=sweep", command="sweep")
    before = trainhost("predict", "sweep/trial-001", "data").out
    # Earlier releases stored the key only where it was given.
    for name, end in (("sweep.json", r"\n"), ("trial-001/config.yaml", "\n")):
        file = trainhost.folder / "sweep" / name
        head, tail = file.read_text().split(f"  augment_config: none{end}")
        file.write_text(head + tail)
    assert trainhost("predict", "sweep/trial-001", "data").out == before
    trainhost.train_short(keys | {"sweep.trials": 2}, "--output=sweep", "--resume", command="sweep")
    config = yaml.safe_load((trainhost.folder / "sweep/trial-002/config.yaml").read_text())
    assert (config["training"]["augment_config"], config[FEATURES]["augment_copies"]) == ("none", 1)


def test_a_resume_is_exact_and_notices_another_background(trainhost):
    write_clips(trainhost, 5)
    hum = trainhost.folder / "hum.wav"
    write_sound(hum, tone(1000, 4000))
    keys = BRIEF | {"dataset.cache": False} | features(augment_copies=4)
    keys |= training(training_epochs=3, augment_config={"Background": {"path": "hum.wav"}})
    whole, run = trainhost.train(keys), trainhost.interrupt(keys, 1)
    assert run.config["training"]["augment_config"]["Background"]["path"] == str(hum.resolve())
    write_sound(hum, tone(1100, 4000))
    assert "hum.wav has changed" in trainhost.resume(run, code=2).err
    write_sound(hum, tone(1000, 4000))
    trainhost.resume(run)
    np.testing.assert_equal(load_file(run.checkpoint_file), load_file(whole.checkpoint_file))


def test_folds_sweeps_and_ranks_get_the_recipe(trainhost):
    write_clips(trainhost, 5)
    keys = BRIEF | features(augment_copies=2)

    def sizes(pattern):
        files = sorted(trainhost.folder.glob(f"{pattern}/summary.json"))
        return [json.loads(file.read_text())["data"]["training_samples"] for file in files]

    trainhost.train_short(keys, "--folds=5", "--output=cv", command="cv")
    assert sizes("cv/fold-*") == [18] * 5
    space = {"sweep.parameters": {"training.augment_config": ["auto", "none", {"Noise": {}}]}}
    trainhost.train_short(keys | space | {"sweep.method": "grid"}, "--output=sw", command="sweep")
    assert sizes("sw/trial-*") == [18, 6, 18]
    one, two = (trainhost.train_short(keys | training(num_gpus=count)) for count in (1, 2))
    assert two.metrics[-1]["train_loss"] == pytest.approx(one.metrics[-1]["train_loss"], rel=1e-3)


def test_copies_of_clips_do_not_move_an_anomalys_threshold(trainhost):
    write_clips(trainhost, 4, classes=["broken", "normal"])
    keys = ALL_TRAINING | {"common.task_type": "anomaly_detection", "dataset.normalize": "zscore"}
    keys |= features(feat_ext_transform=["MFCC"], audio_duration_ms=250)
    keys |= training(model_name="mlp", training_epochs=0, batch_statistics="running")
    plain = trainhost.train(keys).summary
    noisy = trainhost.train(keys | training(augment_config={"Noise": {"snr_db": 0}})).summary
    assert noisy["data"]["training_samples"] == 17 * 4
    assert noisy["test"]["threshold"] == pytest.approx(plain["test"]["threshold"])


@pytest.mark.parametrize(
    ("keys", "augmenters", "words"),
    [
        ({}, {"Nois": {}}, "did you mean Noise"),
        ({}, {"Noise": {"snr": 3}}, "unknown key training.augment_config.Noise.snr"),
        ({}, {"Noise": {"color": "green"}}, 'unknown value "green"'),
        ({}, {"Noise": {"snr_db": {"min": 9}}}, "needs both min and max"),
        (
            {},
            {"Noise": {"snr_db": {"min": 9, "max": 3}}},
            "max: expected a number that is at least 9",
        ),
        ({}, {"TimeStretch": {"rate": 0}}, "at least 0.25"),
        ({}, {"TimeStretch": {"keep_pitch": True}}, "keep_pitch is for clips"),
        ({}, {"Shift": {"anywhere": True}}, "anywhere is for clips"),
        ({}, {"Rotate": {}}, "the data has 4 channels; name each x, y and z"),
        ({}, {"Rotate": {"axes": [0, 1]}}, "name three channels"),
        ({}, {"Rotate": {"axes": [0, 1, 4]}}, "from 0 to 3"),
        ({}, {"Rotate": {"axes": ["x", "y", "x"]}}, "listed twice"),
        ({}, {"Rotate": {"axes": ["x", "y", "zz"]}}, 'no channel "zz"'),
        ({}, {"FrequencyMask": {}}, "this needs spectra"),
        ({}, {"Blank": {}}, "for the classification of clips"),
        ({}, {"Background": {}}, "needs the recordings to mix in"),
        ({}, {"Background": {"path": "gone"}}, "gone does not exist"),
        ({}, {"Background": {"path": "hum.wav"}}, "hum.wav"),
        (RAW, {"Background": {"path": "hum.csv"}}, "holds no sound file"),
        (RAW, {"FrequencyMask": {}}, "this needs spectra"),
        (RAW, {"Rotate": {}}, "which a clip lacks"),
        (RAW, {"Blank": {"label": "c"}}, 'no class "c"'),
    ],
)
def test_mistakes_are_named(trainhost, keys, augmenters, words):
    if keys:
        write_clips(trainhost)
    else:
        write_series(trainhost, 4)
    write_sound(trainhost.folder / "hum.wav", tone(50, 100))
    (trainhost.folder / "hum.csv").write_text("x\n1\n2\n")
    run = trainhost.train(ALL_TRAINING | keys | training(augment_config=augmenters), code=2)
    assert words in run.err
