"""Layouts, formats, archives and downloads: each gives the samples that were put in."""

import gzip
import io
import pickle
import shutil
import struct
import tarfile
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from tests.end_to_end.program import SPLITS, features

DATA = {"dataset.input_data_path": "data"}
FRAMES = features(data_proc_transforms=["SimpleWindow"], frame_size=2, stride_size=1)


def write(trainhost, files):
    for name, content in files.items():
        path = trainhost.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)


def numbered(root, classes=("a", "ü"), numbers=range(10)):
    """File i of the class c holds 100 c + i."""
    return {
        f"{root}/{label}/{i}.csv": f"{100 * c + i}\n-1\n"
        for c, label in enumerate(classes)
        for i in numbers
    }


def firsts(data):
    """Each split's samples, by their first values."""
    return [[int(x.flat[0]) for x in getattr(data, name).x] for name in SPLITS]


USUAL = [[*range(6), *range(100, 106)], [6, 7, 8, 106, 107, 108], [9, 109]]


def test_split_lists_place_the_files(trainhost):
    write(trainhost, numbered("data/classes", numbers=range(4)))
    lists = "data/annotations/instances_{}_list.txt"
    write(
        trainhost,
        {
            lists.format("train"): "a/3.csv\r\n\r\nü\\0.csv\r\n".encode("utf-16"),
            lists.format("val"): "classes/a/1.csv\n./ü/1.csv",
            lists.format("test"): "a/1.csv\nü/2.csv\n",
        },
    )
    data = trainhost.samples(DATA)
    assert [sorted(split) for split in firsts(data)] == [[3, 100], [1, 101], [1, 102]]
    assert "3 of the files are in no split's list" in data.err
    write(trainhost, {lists.format("test"): "a/1.csv\na/7.csv\n"})
    assert 'test_list.txt:2: "a/7.csv" is no data file' in trainhost.train(DATA, code=2).err


def test_folders_of_splits_leave_the_missing_split_its_share(trainhost):
    write(trainhost, numbered("data/Train", numbers=range(3)) | numbered("data/test", numbers=[7]))
    assert firsts(trainhost.samples(DATA)) == [[0, 1, 100, 101], [2, 102], [7, 107]]


def test_anomalies_are_for_the_test_alone(trainhost):
    write(trainhost, numbered("data/classes", ["Normal", "Anomaly"]))
    data = trainhost.samples(DATA | {"common.task_type": "anomaly_detection"})
    assert firsts(data) == [[*range(6)], [6, 7, 8], [*range(100, 110), 9]]
    assert data.test.labels.tolist() == [1] * 10 + [0]
    shutil.move(trainhost.folder / "data/classes/Normal", trainhost.folder / "data/classes/idle")
    refused = trainhost.train(DATA | {"common.task_type": "anomaly_detection"}, code=2)
    assert "dataset.normal_class" in refused.err


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar", "bztar", "xztar"])
def test_an_archive_is_its_folder(trainhost, kind):
    write(
        trainhost, numbered("top/v1/classes") | {"top/__MACOSX/._v1": "?", "top/v1/README.md": "?"}
    )
    keys = {
        "dataset.input_data_path": shutil.make_archive(
            trainhost.folder / "d", kind, trainhost.folder / "top"
        )
    }
    data, again = trainhost.samples(keys), trainhost.samples(keys)
    assert (firsts(data), data.labels, data.err) == (USUAL, ["a", "ü"], "")
    assert (firsts(again), again.out) == (USUAL, "")


def test_no_entry_of_an_archive_leaves_the_cache(trainhost):
    outside = trainhost.folder / "outside.csv"
    for index, name in enumerate(
        ["../../../outside.csv", str(outside), "a/../../../../outside.csv"]
    ):
        with zipfile.ZipFile(trainhost.folder / f"{index}.zip", "w") as archive:
            archive.writestr(zipfile.ZipInfo(name), "1\n")
        assert (
            f"{index}.zip"
            in trainhost.train({"dataset.input_data_path": f"{index}.zip"}, code=2).err
        )
    with tarfile.open(trainhost.folder / "link.tar", "w") as archive:
        link = tarfile.TarInfo("up")
        link.type, link.linkname = tarfile.SYMTYPE, str(trainhost.folder)
        archive.addfile(link)
        archive.addfile(tarfile.TarInfo("up/outside.csv"), io.BytesIO())
    assert "is a link" in trainhost.train({"dataset.input_data_path": "link.tar"}, code=2).err
    assert not outside.exists()
    assert not list((trainhost.folder / "cache/archives").iterdir())


def test_an_archive_that_expands_past_the_limit_is_refused(trainhost):
    with zipfile.ZipFile(trainhost.folder / "big.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.csv", bytes(300 << 20))
    assert (
        "200 times its size" in trainhost.train({"dataset.input_data_path": "big.zip"}, code=2).err
    )
    assert not list((trainhost.folder / "cache/archives").iterdir())


def test_a_pickle_is_refused_with_how_to_convert_it(trainhost):
    write(trainhost, numbered("data") | {"data/a/x.pkl": pickle.dumps([1])})
    assert "to_csv" in trainhost.train(DATA, code=2).err


def test_a_table_is_shuffled_within_each_class_and_the_same_for_every_seed(trainhost):
    write(
        trainhost,
        {"t.csv": "n,kind,m\n" + "".join(f"{i},{[10, 9][i // 20]},1\n" for i in range(40))},
    )
    keys = {"dataset.input_data_path": "t.csv", "dataset.label_column": "kind"}
    data = trainhost.samples(keys)
    assert (data.labels, data.shape) == (["9", "10"], [2])
    assert np.bincount(data.validation.labels).tolist() == [6, 6]
    assert firsts(data)[0][:12] != list(range(12))
    assert firsts(data) == firsts(trainhost.samples(keys | {"training.seed": 7}))

    write(trainhost, {"train.txt": "0 1 2\n20,21,2.2e1\n", "test.txt": "39\n5\n"})
    keys |= {"dataset.train_indices": "train.txt", "dataset.test_indices": "test.txt"}
    listed = trainhost.samples(keys | {"dataset.split_order": "given"})
    assert firsts(listed) == [[0, 1, 20, 21], [2, 22], [5, 39]]
    for text, problem in [
        ("5\n40\n", "test.txt:2: expected a sample's number"),
        ("1", "listed twice"),
    ]:
        write(trainhost, {"test.txt": text})
        assert problem in trainhost.train(keys, code=2).err


def test_frames_of_a_labelled_table_stay_within_runs_of_one_class(trainhost):
    write(trainhost, {"t.csv": "".join(f"{i},{'walk' if i < 9 else 'run'}\n" for i in range(17))})
    keys = {"dataset.input_data_path": "t.csv", "dataset.split_factor": [0.5, 0.5, 0]}
    data = trainhost.samples(keys | FRAMES)
    assert firsts(data) == [[0, 2, 9, 11], [5, 7, 13, 15], []]
    assert [data.labels[i] for i in data.training.labels] == ["walk", "walk", "run", "run"]


@pytest.mark.parametrize(("at", "targets"), [("auto", [[2], [7]]), ("mean", [[1.5], [6]])])
def test_a_regressions_target_is_a_frames_last_or_its_mean_and_is_not_scaled(
    trainhost, at, targets
):
    write(
        trainhost,
        {f"data/files/{i}.csv": "time,x,y\n0,2,1\n1,4,2\n2,6,5\n3,8,7\n" for i in range(2)},
    )
    keys = DATA | {"common.task_type": "regression", "dataset.split_factor": [0.5, 0.5, 0]}
    data = trainhost.samples(keys | FRAMES | features(scale=2, target_at=at)).validation
    assert (data.x.tolist(), data.targets.tolist()) == ([[[1, 2]], [[3, 4]]], targets)


@pytest.mark.parametrize(
    ("how", "expected"),
    [
        ("pad", [[1, 2, 0], [3, 5, 9], [1, 2, 3]]),
        ("trim", [[1, 2], [3, 5], [1, 2]]),
        ("resample", [[1, 1.5, 2], [3, 5, 9], [1, 3, 5]]),
    ],
)
@pytest.mark.parametrize("ending", ["ts", "tsv"])
def test_unequal_series_take_their_length_from_the_training_split(trainhost, how, expected, ending):
    head = "#a\n@problemName P\n@classLabel true 1 2\n@data\n"
    texts = {
        "ts": (head + "1,2:1\n3,5,9:2\n", head + "1,2,3,4,5:2\n"),
        "tsv": ("1\t1\t2\tNaN\n2\t3\t5\t9\n", "2.0\t1\t2\t3\t4\t5\n"),
    }[ending]
    write(trainhost, {f"data/P_TRAIN.{ending}": texts[0], f"data/P_TEST.{ending}": texts[1]})
    keys = DATA | {"dataset.split_factor": [1, 0, 0]}
    assert "unequal_lengths" in trainhost.train(keys, code=2).err
    data = trainhost.samples(keys | {"dataset.unequal_lengths": how})
    assert np.r_[data.training.x, data.test.x][:, 0].tolist() == expected
    assert data.test.labels.tolist() == [1]


def test_idx_files_come_in_pairs(trainhost):
    pixels = np.arange(48, dtype="uint8").reshape(4, 3, 4)
    for name, pack, ending in [("train", gzip.compress, ".gz"), ("t10k", bytes, "")]:
        images = struct.pack(">4I", 0x803, 4, 3, 4) + pixels.tobytes()
        write(trainhost, {f"data/{name}-images-idx3-ubyte{ending}": pack(images)})
        labels = struct.pack(">2I4B", 0x801, 4, 10, 2, 2, 10)
        write(trainhost, {f"data/{name}-labels-idx1-ubyte{ending}": pack(labels)})
    data = trainhost.samples(DATA | {"dataset.split_factor": [1, 0, 0]})
    for split in (data.training, data.test):
        assert_array_equal(np.round(split.x[:, 0] * 255), pixels)
        assert split.labels.tolist() == [1, 0, 0, 1]


def test_many_idx_images_keep_their_order_and_are_normalised(trainhost):
    pixels = np.random.default_rng(0).integers(20, 200, (2500, 1, 2, 3), "uint8")
    labels = (pixels.sum((1, 2, 3)) % 3).astype("uint8")
    files = {
        "data/train-images-idx3-ubyte": struct.pack(">4I", 0x803, 2500, 2, 3) + pixels.tobytes(),
        "data/train-labels-idx1-ubyte": struct.pack(">2I", 0x801, 2500) + labels.tobytes(),
    }
    write(trainhost, files)
    keys = {"dataset.split_factor": [1, 0, 0], "dataset.normalize": "zscore"}
    found = trainhost.samples(DATA | keys | {"dataset.split_order": "given"}).training
    assert_allclose(found.x, (pixels - pixels.mean()) / pixels.std(), atol=1e-5)
    assert_array_equal(found.labels, labels)
    np.savez(trainhost.folder / "test.npz", x=pixels[:9] / 255, y=labels[:9])
    run = trainhost.train(DATA | {"testing.test_data": "test.npz"}, code=2)
    assert "test.npz" in run.err
    assert "whole numbers from 0 to 255" in run.err


@pytest.mark.parametrize("how", ["zscore", "minmax", "per_sample"])
@pytest.mark.parametrize("transforms", [[], ["ABS"]])
def test_normalisation_is_fitted_on_training_rows(trainhost, how, transforms):
    x = np.random.default_rng(0).normal([[[3], [-9]]], [[[1], [4]]], (20, 2, 6)).astype("float32")
    np.savez(trainhost.folder / "d.npz", x=x, y=np.arange(20) % 2)
    keys = {"dataset.input_data_path": "d.npz", "dataset.normalize": how}
    data = trainhost.samples(keys | features(feat_ext_transform=transforms))
    x = np.abs(x) if transforms else x
    own = {"a": x[:12], "axis": (0, 2), "keepdims": True}
    expected = {
        "zscore": (x - np.mean(**own)) / np.std(**own),
        "minmax": (x - np.min(**own)) / np.ptp(**own),
        "per_sample": stats.zscore(x, 2),
    }[how]
    assert_allclose(np.r_[data.training.x, data.validation.x, data.test.x], expected, atol=1e-5)


def rows(first, end):
    return "".join(f"{i},1\n" for i in range(first, end))


REGRESSION = DATA | {"common.task_type": "regression", "dataset.split_order": "given"}


@pytest.mark.parametrize(
    "names", [("train_data.csv", "test_data.csv"), ("train/a.csv", "test/a.csv", "plots/a.png")]
)
def test_the_datas_own_test_split_is_never_trained_on(trainhost, names):
    write(trainhost, {f"data/{name}": rows(10 * i, 10 * i + 6) for i, name in enumerate(names)})
    write(trainhost, {"val.txt": "0 5"})
    test = list(range(10, 16))
    assert firsts(trainhost.samples(REGRESSION)) == [[0, 1, 2, 3], [4, 5], test]
    listed = trainhost.samples(REGRESSION | {"dataset.validation_indices": "val.txt"})
    assert firsts(listed) == [[1, 2, 3, 4], [0, 5], test]
    assert firsts(trainhost.samples(REGRESSION | {"testing.test_data": "data"}))[2] == test
    reused = trainhost.samples(REGRESSION | {"testing.test_data": f"data/{names[0]}"})
    assert "is both trained on and scored" in reused.err


def test_a_list_for_one_split_leaves_the_other_folders_theirs(trainhost):
    write(trainhost, numbered("data/train", numbers=range(2)) | numbered("data/test", numbers=[7]))
    write(trainhost, {"data/val_list.txt": "train/a/0.csv\ntrain/ü/0.csv"})
    assert firsts(trainhost.samples(DATA)) == [[1, 101], [0, 100], [7, 107]]


def test_anomalies_never_shape_the_normalisation(trainhost):
    write(
        trainhost, {"t.csv": "".join(f"{[i % 2, 900][i == 5]},{int(i == 5)}\n" for i in range(40))}
    )
    keys = {"common.task_type": "anomaly_detection", "dataset.input_data_path": "t.csv"}
    keys |= {"dataset.label_column": [1], "dataset.normalize": "zscore"}
    data = trainhost.samples(keys | FRAMES)
    assert data.training.x.tolist() == [[[-1, 1]]] * 11
    assert "no test sample is labelled anomalous" in data.err


def test_named_targets_are_matched_across_files(trainhost):
    write(trainhost, {"a.csv": "u,v\n" + "1,2\n" * 4, "b.csv": "V,U\n" + "2,1\n" * 4})
    keys = {"common.task_type": "forecasting", "dataset.input_data_path": "a.csv"}
    data = trainhost.samples(
        keys | FRAMES | {"dataset.split_factor": [1], "testing.test_data": "b.csv"}
    )
    assert data.test.targets.tolist() == data.training.targets.tolist() == [[1, 2]]


def test_keys_without_an_effect_are_listed_in_one_warning(trainhost):
    warning = trainhost.samples(
        {"testing.test_data": "absent"} | features(frame_skip=2, new_sr=3)
    ).err
    assert warning.count("warning") == 1
    assert all(key in warning for key in ("test_data", "frame_skip", "new_sr"))


def test_downsampling_a_whole_series_keeps_its_targets(trainhost):
    x, y = np.arange(10).reshape(2, 1, 5), [[1, 2, 3], [4, 5, 6]]
    np.savez(trainhost.folder / "d.npz", x=x, y=y)
    keys = REGRESSION | {"dataset.input_data_path": "d.npz", "dataset.split_factor": [1]}
    keys |= features(data_proc_transforms=["Downsample"], sampling_rate=2)
    assert trainhost.samples(keys).training.targets.tolist() == y
    data = trainhost.samples(keys | features(resampling="plain"))
    assert data.training.x[:, 0].tolist() == [[0, 2, 4], [5, 7, 9]]
    assert data.training.targets.tolist() == y
