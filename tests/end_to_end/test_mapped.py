"""Data in mapped files, as large data is, against the same data on the heap."""

import resource
import signal
import wave

import numpy as np
import pytest
from PIL import Image

from tests.end_to_end.program import features, training

MAPPED = {"TRAINHOST_MAP_FROM": "64"}
KEYS = {"dataset.input_data_path": "data", "model.layers": ["flatten", "linear"]}
KEYS |= training(training_epochs=2, learning_rate=1e-4)
FRAMES = features(data_proc_transforms=["SimpleWindow"], frame_size=16, stride_size=0.25)


def save_csv(path, x):
    np.savetxt(path, x, delimiter=",", header="ä,b,c", comments="", encoding="utf-8")


def save_utf16(path, x):
    save_csv(path, x)
    path.write_text(path.read_text("utf-8"), "utf-16", newline="\r\n")


def save_sound(path, x):
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(np.resize(x * 100, 4000).astype("<i2").tobytes())


FORMS = {
    "csv": ("csv", save_csv, FRAMES),
    "utf-16": ("csv", save_utf16, FRAMES),
    "npy": ("npy", np.save, FRAMES),
    "spectra": (
        "npy",
        np.save,
        FRAMES | features(feat_ext_transform=["FFT_FE", "FFT_POS_HALF", "ABS"]),
    ),
    "images": ("png", lambda path, x: Image.fromarray(x.reshape(8, 8, 3)).save(path), {}),
    "sound": ("wav", save_sound, features(feat_ext_transform=["MFCC"], sampling_rate=8000)),
}


def write_classes(trainhost, ending, save):
    random = np.random.default_rng(0)
    for index in range(20):
        path = trainhost.folder / f"data/{index % 2}/{index}.{ending}"
        path.parent.mkdir(parents=True, exist_ok=True)
        save(path, random.integers(0, 255, (64, 3), "uint8"))


@pytest.mark.parametrize("form", FORMS)
def test_mapped_data_trains_the_same_weights_and_leaves_no_file(trainhost, form):
    ending, save, keys = FORMS[form]
    write_classes(trainhost, ending, save)
    mapped = trainhost.train(KEYS | keys, **MAPPED)
    assert list((trainhost.folder / "cache/data").iterdir()) == []
    plain = trainhost.train(KEYS | keys, TRAINHOST_CACHE=str(trainhost.folder / "other"))
    assert not (trainhost.folder / "other/data").exists()
    assert mapped.untimed_metrics == plain.untimed_metrics
    assert mapped.summary["test"] == plain.summary["test"]


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_ranks_share_a_mapped_archive(trainhost, save):
    x = np.random.default_rng(0).normal(size=(90, 2, 9))
    save(trainhost.folder / "data.npz", x=x, y=np.arange(90) % 3)
    keys = KEYS | {"dataset.input_data_path": "data.npz"} | training(num_gpus=2)
    mapped = trainhost.train(keys, **MAPPED)
    assert "own copy" not in mapped.err
    assert mapped.untimed_metrics == trainhost.train(keys).untimed_metrics


def test_a_full_cache_is_an_error_and_no_crash(trainhost):
    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))

    trainhost.environment |= MAPPED
    with trainhost.start(*trainhost.arguments({})[0], preexec_fn=limit) as process:
        err = process.communicate()[1]
    assert process.returncode == 1
    assert "cache/data: cannot hold" in err
    assert "TRAINHOST_CACHE" in err


def test_a_threshold_that_is_no_size_is_refused(trainhost):
    assert "TRAINHOST_MAP_FROM" in trainhost.train({}, code=2, TRAINHOST_MAP_FROM="much").err
