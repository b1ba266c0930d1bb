"""What a model is given, against NumPy, CMSIS-DSP, Pillow and OpenCV."""

import cv2
import numpy as np
import pytest
import yaml
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps
from scipy.io import wavfile

from tests.end_to_end.program import PINNED, ROOT, features
from tests.oracle.features import mfcc, series_features

PRESETS = yaml.safe_load((ROOT / "configs/presets/features.yaml").read_text())
ALL_TRAINING = {"dataset.input_data_path": "data", "dataset.split_factor": [1, 0, 0]}
STATISTICS = {"frame_size": 125, "fft_size": 64, "sampling_rate": 33}


def write_classes(trainhost, series):
    """Each of `series`, as [channel, row], is a class."""
    for index, own in enumerate(series):
        folder = trainhost.folder / f"data/{index}"
        folder.mkdir(parents=True, exist_ok=True)
        np.save(folder / "a.npy", own.T)


def check_series(trainhost, series, keys, settings):
    write_classes(trainhost, series)
    # A pinned key would win over a preset's.
    base = yaml.safe_load(PINNED.read_text())
    for key in ["stride_size", *settings]:
        base["data_processing_feature_extraction"].pop(key, None)
    config = trainhost.folder / "base.yaml"
    config.write_text(yaml.safe_dump(base))
    found = trainhost.samples(ALL_TRAINING | features(**keys), config).training.x
    expected = np.concatenate([series_features(own.astype(float), settings) for own in series])
    if any("Q15" in name for name in settings.get("feat_ext_transform", [])):
        assert_array_equal(found, expected)
    else:
        assert_allclose(found, expected, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("name", [name for name, keys in PRESETS.items() if "frame_size" in keys])
def test_each_preset_of_series(trainhost, name):
    preset = PRESETS[name]
    shape = (2, preset["variables"], 17 * preset["frame_size"] + 3)
    series = np.random.default_rng(1).normal(0, 2000, shape).astype("float32")
    if "PIR" in name:
        series = np.round(128 + series / 100)
    check_series(trainhost, series, {"feature_extraction_name": name}, preset)


@pytest.mark.parametrize("size", [2**power for power in range(5, 14)])
@pytest.mark.parametrize("more", [[], ["Q15_MAG"], ["TO_Q15", "Q15_SCALE", "Q15_MAG"]])
def test_q15_is_cmsis_dsp_bit_for_bit(trainhost, size, more):
    random = np.random.default_rng(size)
    loud = random.integers(-32768, 32768, (3, 4 * size))
    loud[1] = np.where(loud[1] > 0, 32767, -32768)
    loud[2, :size] = -32768
    series = np.array([loud, loud // 300]) / (30000 if "TO_Q15" in more else 1)
    keys = {"frame_size": size, "feat_ext_transform": ["FFT_Q15", *more]}
    keys["q15_scale_factor"] = 3 if size % 3 == 1 else -2
    check_series(trainhost, series.astype("float32"), keys, keys)


@pytest.mark.parametrize(
    "keys",
    [{"frame_size": size, "feat_ext_transform": ["FFT_FE", "ABS"]} for size in (2, 3, 100, 127)]
    + [
        STATISTICS | {"feat_ext_transform": [name]}
        for name in ("ENT_FE", "ZCR_FE", "DOM_FE", "SLOPE_FE")
    ]
    + [
        STATISTICS
        | {"feat_ext_transform": ["KURT_FE"], "window_count": 25, "chunk_size": 8}
        | {"stride_size": 0.032},
        {"data_proc_transforms": ["SimpleWindow"], "frame_size": 16, "stride_size": 0.25}
        | {"feat_ext_transform": ["RAW_FE", "CONCAT"], "num_frame_concat": 3, "frame_skip": 4},
    ],
)
def test_other_chains(trainhost, keys):
    series = np.random.default_rng(2).normal(size=(2, 2, 400)).astype("float32")
    check_series(trainhost, series, keys, keys)


def test_downsampling_comes_before_frames_and_an_offset_adds_shifted_ones(trainhost):
    write_classes(trainhost, np.arange(48).reshape(2, 1, 24))
    keys = features(data_proc_transforms=["Downsample"], sampling_rate=10, new_sr=4, scale=2)
    keys |= features(feat_ext_transform=["ABS"], frame_size=4, offset=3, resampling="plain")
    data = trainhost.samples(ALL_TRAINING | keys).training
    starts = [0, 4, 8, 3, 7]
    assert_array_equal(data.x[data.labels == 0, 0], np.add.outer(starts, range(4)))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"feat_ext_transform": ["FFT_FE"]}, "add ABS"),
        ({"feat_ext_transform": ["FFT_Q15"]}, "a power of two"),
        ({"feat_ext_transform": ["ZCR_FE", "SLOPE_FE"]}, "a second statistic"),
        ({"feat_ext_transform": ["BINNING"]}, "feature_size_per_frame: binning"),
        ({"feat_ext_transform": ["LOG_DB"]}, "a.npy: after feat_ext_transform, the frame from row"),
        ({"feat_ext_transform": ["ABS"], "num_frame_concat": 2}, "needs CONCAT"),
        ({"feat_ext_transform": ["ABS", "SOBEL"]}, "need PNG"),
    ],
)
def test_chains_that_cannot_work_are_explained(trainhost, keys, message):
    write_classes(trainhost, np.random.default_rng(0).normal(size=(2, 1, 100)))
    assert message in trainhost.train(ALL_TRAINING | features(frame_size=20, **keys), code=2).err


def test_the_cache_is_by_content_and_settings_and_survives_damage(trainhost):
    series = np.random.default_rng(0).normal(size=(2, 1, 64))
    write_classes(trainhost, series)
    keys = ALL_TRAINING | features(frame_size=16, feat_ext_transform=["ABS", "LOG_DB"])
    first, again = trainhost.samples(keys), trainhost.samples(keys | {"training.seed": 1})
    assert ("from the cache" in first.out, "from the cache" in again.out) == (False, True)
    assert_array_equal(first.training.x, again.training.x)

    (file,) = (trainhost.folder / "cache/features").iterdir()
    file.write_bytes(file.read_bytes()[:-1] + b"\0")
    repaired = trainhost.samples(keys)
    assert "is damaged" in repaired.err
    assert_array_equal(first.training.x, repaired.training.x)

    halved = trainhost.samples(keys | features(log_mul=10))
    assert_allclose(halved.training.x, first.training.x / 2)
    write_classes(trainhost, series * 10)
    assert_allclose(trainhost.samples(keys).training.x, first.training.x + 20, atol=1e-5)


def padded(image):
    canvas = Image.new(image.mode, (20, 24), (7, 7, 7))
    canvas.paste(image.resize((20, 16), Image.Resampling.BILINEAR), (0, 4))
    return canvas


def in_opencv(function):
    return lambda image: np.clip(np.abs(function(np.array(image.convert("L")))), 0, 255) // 1


def gradient(size):
    def magnitude(grey):
        x, y = (cv2.Sobel(grey, cv2.CV_64F, *order, ksize=size) for order in ((1, 0), (0, 1)))
        return np.sqrt(x * x + y * y)

    return in_opencv(magnitude)


SIZE = {"image_width": 20, "image_height": 24}
IMAGE_CASES = [
    ("GRAYSCALE", {}, lambda image: image.convert("L")),
    ("RESIZE", SIZE, lambda image: image.resize((20, 24))),
    ("RESIZE", {"image_width": 90}, lambda image: image.resize((90, 32))),
    ("RESIZE", SIZE | {"image_num_channel": 1}, lambda image: image.convert("L").resize((20, 24))),
    ("RESIZE_PAD", SIZE | {"pad_value": 7}, padded),
    ("AUTOCONTRAST", {}, ImageOps.autocontrast),
    ("EQUALIZE", {}, ImageOps.equalize),
    ("INVERT", {}, ImageOps.invert),
    ("BINARIZE", {"binary_threshold": 99}, in_opencv(lambda grey: 255 * (grey >= 99))),
    ("CLAHE", {}, in_opencv(lambda grey: cv2.createCLAHE(2, (8, 8)).apply(grey))),
    (
        "CLAHE",
        {"clahe_clip_limit": 9, "clahe_tile_grid_size": [3, 2]},
        in_opencv(lambda grey: cv2.createCLAHE(9, (3, 2)).apply(grey)),
    ),
    ("SOBEL", {"sobel_mode": "y"}, in_opencv(lambda grey: cv2.Sobel(grey, cv2.CV_64F, 0, 1))),
    *[("SOBEL", {"sobel_ksize": size}, gradient(size)) for size in (1, 3, 5)],
    *[
        (
            "LAPLACIAN",
            {"laplacian_ksize": size},
            in_opencv(lambda grey, size=size: cv2.Laplacian(grey, cv2.CV_64F, ksize=size)),
        )
        for size in (1, 3, 5)
    ],
]


def write_images(trainhost, endings=("png", "bmp", "jpg")):
    random = np.random.default_rng(3)
    files = []
    for index, ending in enumerate(endings):
        coarse = Image.fromarray(random.integers(40, 200, (6, 7, 3), "uint8"))
        files.append(trainhost.folder / f"data/{index}/a.{ending}")
        files[-1].parent.mkdir(parents=True)
        coarse.resize((40, 32)).save(files[-1])
    return [Image.open(file) for file in files]


def planes(images):
    return np.array([np.atleast_3d(image).transpose(2, 0, 1) for image in images])


@pytest.mark.parametrize(("name", "keys", "oracle"), IMAGE_CASES)
def test_image_transforms_are_pillows_and_opencvs(trainhost, name, keys, oracle):
    images = write_images(trainhost)
    found = trainhost.samples(ALL_TRAINING | features(feat_ext_transform=[name], **keys))
    assert_array_equal(np.round(255 * found.training.x), planes(map(oracle, images)))


def test_images_are_scaled_by_channel_and_flipped_in_copies(trainhost):
    pixels = planes(write_images(trainhost))
    mean, scale = np.array([0.4, 0.5, 0.6]), np.array([0.1, 0.2, 0.3])
    keys = features(image_mean=mean.tolist(), image_scale=scale.tolist(), horizontal_flip_prob=1)
    keys |= features(augmentation_transform=["RANDOM_HORIZONTAL_FLIP"])
    expected = (pixels / 255 - mean[:, None, None]) / scale[:, None, None]
    found = trainhost.samples(ALL_TRAINING | keys).training
    assert_allclose(found.x, np.concatenate([expected, expected[..., ::-1]]), atol=1e-6)
    assert found.labels.tolist() == [0, 1, 2] * 2


@pytest.mark.parametrize("name", ["RANDOM_ROTATION", "COLOR_JITTER"])
def test_random_image_changes_are_small(trainhost, name):
    write_images(trainhost)
    keys = features(augmentation_transform=[name], random_rotation_deg=8)
    originals, copies = np.split(trainhost.samples(ALL_TRAINING | keys).training.x, 2)
    assert 0.002 < np.abs(copies - originals).mean() < 0.08


def test_clips_are_mixed_resampled_padded_and_turned_into_mfcc(trainhost):
    def tones(rate, seconds):
        time = np.arange(int(rate * seconds)) / rate
        return np.sin(2 * np.pi * np.outer([300, 1100], time)).T / 4

    noise = np.random.default_rng(4).integers(-9000, 9000, 12000, "int16")
    for index, (rate, clip) in enumerate([(16000, noise), (44100, tones(44100, 1.2))]):
        (trainhost.folder / f"data/{index}").mkdir(parents=True)
        wavfile.write(trainhost.folder / f"data/{index}/a.wav", rate, clip)
    keys = ALL_TRAINING | {"common.task_type": "audio_classification"}

    raw = trainhost.samples(keys | features(audio_feature="RAW", normalize_audio=False)).training.x
    assert_array_equal(raw[0, 0, 0], np.pad(noise, (0, 4000)) / 32768)
    assert_allclose(raw[1, 0, 0, 20:], tones(16000, 1).mean(1)[20:], atol=1e-3)
    expected = [mfcc(clip / np.abs(clip).max(), 16000, 480, 320, 40, 10) for clip in raw[:, 0, 0]]
    assert_allclose(trainhost.samples(keys).training.x[:, 0], expected, atol=1e-3)


RAMP = np.arange(8.0) ** 2
FIXED_AUGMENTERS = [
    ({"Reverse": {}}, RAMP[::-1]),
    ({"Pool": {"size": 4, "kind": "max"}}, np.repeat([9, 49], 4)),
    ({"Quantize": {"n_levels": 2}}, np.where(RAMP < 24.5, 12.25, 36.75)),
    ({"Resize": {"size": 2}}, np.linspace(0, 49, 8)),
    ({"Dropout": {"p": 1, "fill": -1}}, np.r_[0, [-1] * 7]),
    ({"Dropout": {"p": 1, "fill": "BFill"}}, np.full(8, 49)),
    (
        {"Convolve": {"size": 5}},
        np.convolve(np.pad(RAMP, 2, "edge"), np.hanning(5) / 2, "valid"),
    ),
    ({"AddNoise": {"scale": 0, "loc": 1}, "Reverse": None}, RAMP[::-1] + 49),
    ({"Reverse": {"prob": 0}}, RAMP),
]
FRAMES = features(data_proc_transforms=["SimpleWindow"], frame_size=8, stride_size=1)
THIRDS = {"dataset.input_data_path": "data", "dataset.split_type": "within_files"}
THIRDS |= {"dataset.split_factor": [0.5, 0.25, 0.25], "dataset.duplicates": "keep"}


@pytest.mark.parametrize(("augmenters", "expected"), FIXED_AUGMENTERS)
def test_augmented_copies_join_the_training_split_alone(trainhost, augmenters, expected):
    write_classes(trainhost, np.tile(RAMP, (2, 1, 4)))
    data = trainhost.samples(THIRDS | FRAMES | {"training.augment_config": augmenters})
    assert_allclose(data.training.x[:, 0], [RAMP] * 4 + [expected] * 4, atol=1e-5)
    assert_array_equal(np.r_[data.validation.x, data.test.x][:, 0], [RAMP] * 4)


def test_random_augmenters_follow_their_arguments_and_the_seed(trainhost):
    write_classes(trainhost, np.tile(RAMP, (2, 2, 100)))

    def copies(augmenters, more=()):
        keys = ALL_TRAINING | FRAMES | {"training.augment_config": augmenters} | dict(more)
        return trainhost.samples(keys).training.x[200:]

    for shape in ("gaussian", "laplace", "uniform"):
        noise = copies({"AddNoise": {"distr": shape}}) - RAMP
        assert noise.std() == pytest.approx(4.9, rel=0.06)
        assert abs(np.corrcoef(noise[:, 0].ravel(), noise[:, 1].ravel())[0, 1]) < 0.1
    assert_allclose(np.abs(copies({"Drift": {"n_drift_points": 6}}) - RAMP).max(2), 24.5, 1e-5)
    assert {*copies({"Crop": {"size": 6}})[:, 0, 0]} == {0, 1, 4}
    warped = copies({"TimeWarp": {}})
    assert_array_equal(warped[:, 0], warped[:, 1])
    assert_allclose(warped[:, 0, [0, -1]], [[0, 49]] * 200, atol=1e-4)
    assert (np.diff(warped) > 0).all()
    assert_array_equal(warped, copies({"TimeWarp": {}}, {"training.num_threads": 1}))
    assert (warped != copies({"TimeWarp": {}}, {"training.seed": 1})).any()


def test_gain_variations_copy_the_listed_classes(trainhost):
    write_classes(trainhost, np.ones((2, 1, 320)))
    data = trainhost.samples(THIRDS | FRAMES | features(gain_variations={"1": [2, 3]}))
    assert data.training.labels.tolist() == [0] * 20 + [1] * 40
    gains = data.training.x[40:, 0, 0]
    assert 2 <= gains.min() < 2.3 < 2.7 < gains.max() <= 3
    assert (data.test.x == 1).all()
