"""Categories, dates, holes and counters: what a model is given, and the same in its exports."""

import ctypes

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import OneHotEncoder

from tests.end_to_end.exported import CModel, assert_passes, export_c
from tests.end_to_end.made_up import MLP
from tests.end_to_end.program import features, training
from tests.end_to_end.tables import (
    REGRESSION,
    UNTRAINED,
    dataset,
    noise,
    predict,
    preprocessing,
    save,
)

BRIEF = MLP | training(training_epochs=5)
COLOURS = ["red", 'bl"ue */', "gr\u00fcn", None]


def mixed(rows, seed):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "size": np.where(random.random(rows) < 0.2, np.nan, 50 + 10 * noise(rows, seed)),
            "colour": random.choice(COLOURS, rows),
            "output": random.choice([True, False], rows),
            "built": pd.Timestamp("1990-01-01")
            + pd.to_timedelta(random.integers(0, 9000, rows), "D"),
            "meter": 1_700_000_000 + random.integers(0, 60, rows),
            "town": random.choice(["a", "b"], rows),
        }
    )
    return table.assign(y=table["size"].fillna(70) + 20 * (table["colour"] == "red"))


def test_a_table_is_encoded_from_its_training_rows_alone(trainhost):
    table = mixed(100, 0)[["size", "colour", "y"]]
    table.loc[90:, "size"] *= 100
    table.loc[95, "colour"] = "mauve"
    keys = save(trainhost, table) | REGRESSION
    data = trainhost.samples(keys | dataset(split_order="given", normalize="zscore"))
    size, colour = table[["size"]], table[["colour"]].fillna("")
    size = (size - size[:60].mean()) / size[:60].std(ddof=0)
    expected = np.c_[
        SimpleImputer(add_indicator=True).fit(size[:60]).transform(size),
        OneHotEncoder(handle_unknown="ignore").fit(colour[:60]).transform(colour).toarray(),
    ]
    found = np.r_[data.training.x, data.validation.x, data.test.x]
    assert_allclose(found, expected, rtol=1e-5, atol=1e-5)


def test_the_missing_key_and_further_marks(trainhost):
    keys = save(trainhost, "x,y\n1,2\n\n3,5\n-999,4\n,6\nERR,7\n") | REGRESSION
    keys |= dataset(split_factor=[1], missing_values=["-999", "ERR"])
    assert trainhost.samples(keys).training.x.tolist() == [[1, 0], [3, 0], *[[2, 1]] * 3]
    assert trainhost.samples(keys | dataset(missing="drop")).training.x.tolist() == [[1], [3]]
    refused = trainhost.train(keys | dataset(missing="error"), code=2)
    assert 't.csv:5: column 1 ("x") is empty or marked as missing' in refused.err


def test_numbers_may_be_declared_categories(trainhost):
    keys = save(trainhost, "zip,y\n10,1\n20,2\n10,3\n") | REGRESSION | dataset(split_factor=[1])
    data = trainhost.samples(keys | dataset(category_columns=["zip"]))
    assert data.training.x.tolist() == [[1, 0], [0, 1], [1, 0]]


def test_a_large_offset_changes_nothing(trainhost):
    counter = np.random.default_rng(0).integers(0, 60, 200)
    runs = []
    for offset in (0, 1_700_000_000):
        table = {"counter": offset + counter, "x": noise(200), "y": offset + 2.0 * counter}
        run = trainhost.train_short(save(trainhost, table) | REGRESSION | BRIEF)
        runs.append((run.summary["test"]["rmse"], predict(trainhost, run, "t.csv")["y"] - offset))
        assert preprocessing(run)["input_scaling"]["offset"][0] == pytest.approx(offset + 30, abs=5)
    assert runs[1][0] == pytest.approx(runs[0][0], rel=1e-3)
    assert_allclose(runs[1][1], runs[0][1], atol=1e-2)


def test_each_row_gets_a_prediction_even_an_empty_one(trainhost):
    table = {"a": noise(50), "b": noise(50, 1), "y": noise(50, 2)}
    run = trainhost.train_short(save(trainhost, table) | UNTRAINED)
    a, b = preprocessing(run)["input_scaling"]["offset"]
    save(trainhost, f"a,b\n0.5,0.1\n,\n{a},{b}\n", "new.csv")
    found = predict(trainhost, run, "new.csv")
    assert found["row"].tolist() == [0, 1, 2]
    assert found["y"][1] == pytest.approx(found["y"][2], abs=1e-6)


def onnx_answers(run, table, cells):
    onnx.checker.check_model(run.folder / "model.onnx", full_check=True)
    session = onnxruntime.InferenceSession(run.folder / "model.onnx")
    types = {"tensor(float)": "float32", "tensor(double)": "float64", "tensor(string)": object}
    feeds = {
        port.name: np.asarray(
            cells if port.name == "input" else cells[port.name.rstrip("_")], types[port.type]
        )
        for port in session.get_inputs()
    }
    return session.run(None, feeds)[0].reshape(len(table), -1)


def c_answers(folder, cells):
    model = CModel(folder)
    raw = np.zeros(cells.shape)
    for column, (_, values) in enumerate(cells.items()):
        if values.dtype.kind in "OT":
            model.library.model_category.restype = ctypes.c_float
            values = [model.library.model_category(column, text.encode()) for text in values]
        raw[:, column] = values
    if "meter" not in cells:
        return model.answers(raw)
    x = np.zeros((len(raw), model.sizes["INPUT_SIZE"]), "float32")
    for row, own in zip(raw, x, strict=True):
        model.library.model_features_double(*(ctypes.c_void_p(a.ctypes.data) for a in (row, own)))
    return model.call("model_answers", "ANSWERS", x, model.outputs(x))


@pytest.mark.parametrize(
    ("columns", "keys"),
    [
        (["size", "colour", "output", "built", "meter", "town"], {}),
        (["colour", "size"], dataset(normalize="none") | features(scale=50)),
        (["town"], dataset(normalize="minmax")),
        (["size", "output"], features(scale=4)),
        (["output", "meter"], {}),
        (["output"], {}),
    ],
)
def test_predict_onnx_and_the_c_agree(trainhost, columns, keys):
    table = mixed(200, 0)
    table.loc[::9, "built"] = None
    run = trainhost.train_short(save(trainhost, table[[*columns, "y"]]) | REGRESSION | BRIEF | keys)
    new = mixed(40, 1).astype({"output": float, "meter": float})
    new.loc[0, ["colour", "town"]] = "never seen"
    new.loc[1, ["size", "output", "built", "meter"]] = None
    new.loc[2, ["colour", "town"]] = "NA"
    save(trainhost, new, "new.csv")
    expected = predict(trainhost, run, "new.csv")[["y"]].to_numpy()
    assert expected.std() > 1e-3
    days = (new["built"] - pd.Timestamp(0)).dt.days
    cells = new.assign(built=days, colour=new["colour"].fillna(""))[columns]
    assert_allclose(onnx_answers(run, new, cells), expected, rtol=1e-4)
    for flags in ([], ["--embed-samples"]):
        assert_passes(export_c(trainhost, run, *flags))
    assert_allclose(c_answers(run.folder / "c", cells), expected, rtol=1e-4)


def test_an_autoencoder_of_a_table_with_categories_exports_its_error(trainhost):
    table = mixed(200, 0)[["size", "colour"]]
    keys = save(trainhost, table) | {"common.task_type": "anomaly_detection"}
    run = trainhost.train_short(keys | BRIEF | {"testing.anomaly_score": "mse"})
    save(trainhost, table.assign(keep=1), "new.csv")
    expected = predict(trainhost, run, "new.csv")["score"]
    cells = table.assign(colour=table["colour"].fillna(""))
    assert_allclose(np.square(onnx_answers(run, table, cells)).mean(1), expected, rtol=1e-3)
    assert_allclose(c_answers(export_c(trainhost, run), cells)[:, 0], expected, rtol=1e-3)
