"""Data as NumPy and people write it."""

import numpy as np
import pytest
from safetensors.numpy import load_file

RANDOM = np.random.default_rng(0)
X = RANDOM.integers(-100, 100, size=(12, 2, 5))
Y = np.arange(12) // 6
KEYS = {"training.model_name": "mlp", "training.training_epochs": 1}


def train_on(trainhost, path, code=0, **keys):
    return trainhost.train(KEYS | {"dataset.input_data_path": path} | keys, code=code)


def weights_of(run):
    return {name: array.tobytes() for name, array in load_file(run.weights_file).items()}


def test_every_form_of_the_same_numbers_trains_the_same_weights(trainhost):
    np.savez(trainhost.folder / "plain.npz", x=X.astype("float32"), y=Y)
    expected = weights_of(train_on(trainhost, "plain.npz"))
    forms = [
        (X.astype("float64"), Y.astype("float32")),
        (X.astype("float16"), Y.astype("bool")),
        (X.astype(">f4"), (Y * 7 - 3).astype(">i2")),
        (X.astype("int8"), Y.astype("uint8")[:, None]),
        (np.asfortranarray(X), np.array(["off", "\u00e9t\u00e9"])[Y]),
        (X.reshape(12, 10), np.array([b"a", b"bb"])[Y]),
        (X.reshape(12, 1, 2, 5), Y + 9),
    ]
    for x, y in forms:
        np.savez_compressed(trainhost.folder / "form.npz", X=x, y=y)
        assert weights_of(train_on(trainhost, "form.npz")) == expected, (x.dtype, y.dtype)

    for index, (sample, label) in enumerate(zip(X, Y, strict=True)):
        folder = trainhost.folder / "csv" / ['<b>"{}\x1b', "\u98ce\u6247"][label]
        folder.mkdir(parents=True, exist_ok=True)
        np.savetxt(folder / f"{index:02}.csv", sample.T, delimiter=";", header="a;b", comments="")
    run = train_on(trainhost, "csv")
    assert weights_of(run) == expected
    assert run.summary["data"]["labels"] == ['<b>"{}\x1b', "\u98ce\u6247"]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"arr_0": X, "y": Y}, "has no array x"),
        ({"x": X, "y": Y[:5]}, "y has shape [5]; expected [12]"),
        ({"x": X, "y": np.eye(2)[Y]}, "y.argmax(1)"),
        ({"x": X, "y": Y / 2}, "y[6] is 0.5"),
        ({"x": X, "y": Y.astype(object)}, "pickled Python objects"),
        ({"x": X.astype(complex), "y": Y}, "neither plain numbers nor text"),
        ({"x": X[:, 0, 0], "y": Y}, "x has shape [12]"),
        ({"x": np.where(Y[:, None, None], np.nan, X), "y": Y}, "x[6, 0] holds nan"),
    ],
)
def test_bad_arrays_are_named(trainhost, arrays, message):
    np.savez(trainhost.folder / "bad.npz", **arrays)
    run = train_on(trainhost, "bad.npz", code=2)
    assert "bad.npz" in run.err
    assert message in run.err


def test_a_damaged_archive_is_never_trained_on(trainhost):
    path = trainhost.folder / "bad.npz"
    np.savez(path, x=X, y=Y)
    whole = path.read_bytes()
    places = np.random.default_rng(1).integers(60, 1100, size=20)
    for damaged in [b"", whole[:500], *(whole[:i] + b"\xa5" + whole[i + 1 :] for i in places)]:
        if damaged != whole:
            path.write_bytes(damaged)
            assert "bad.npz" in train_on(trainhost, "bad.npz", code=2).err


def test_copies_across_splits_are_reported(trainhost):
    np.savez(trainhost.folder / "data.npz", x=X, y=Y)
    run = train_on(trainhost, "data.npz", **{"testing.test_data": "data.npz"})
    assert "the test split has 8 copies of training data" in run.err
