"""Each column gets the role that its name and its values call for."""

import json

import numpy as np
import pandas as pd
import pytest

from tests.end_to_end.made_up import MLP, frames
from tests.end_to_end.program import features
from tests.end_to_end.tables import (
    REGRESSION,
    UNTRAINED,
    dataset,
    inspect,
    noise,
    predict,
    roles,
    rows_of,
    save,
    splits,
)

ROWS = 120
RANDOM = np.random.default_rng(0)
COUNT = np.arange(ROWS)
DAYS = pd.date_range("2024-01-01", periods=ROWS)
LABELS = RANDOM.choice(["u", "v"], ROWS)


@pytest.mark.parametrize(
    ("name", "values", "role"),
    [
        ("n", COUNT, "ignored"),
        ("n", RANDOM.permutation(ROWS) + 1000, "ignored"),
        ("PassengerId", RANDOM.choice(10**6, ROWS, replace=False), "ignored"),
        ("who", [f"person number {i}" for i in RANDOM.permutation(ROWS)], "ignored"),
        ("blank", [None] * ROWS, "ignored"),
        ("age", np.sort(RANDOM.integers(20, 60, ROWS)), "feature"),
        ("runtime", RANDOM.integers(60, 200, ROWS), "feature"),
        ("T", 20 + noise(ROWS), "feature"),
        ("doors", RANDOM.choice(["2", "3", "5more"], ROWS), "feature"),
        ("born", RANDOM.permutation(DAYS), "feature"),
        ("sold", DAYS, "time"),
        ("timestamp", 1.7e9 + RANDOM.uniform(0, 1e6, ROWS), "time"),
        ("date", DAYS.strftime("%Y%m%d"), "time"),
        ("patient_id", COUNT % 12, "group"),
    ],
)
def test_a_tables_column(trainhost, name, values, role):
    keys = save(trainhost, {"x": noise(ROWS), name: values, "label": LABELS})
    assert roles(trainhost, keys) == {"x": "feature", name: role, "label": "target"}


@pytest.mark.parametrize(
    ("name", "values", "role"),
    [
        ("X_Value", COUNT / 1000, "time"),
        ("seconds_elapsed", np.cumsum(RANDOM.uniform(0.1, 0.3, ROWS)), "time"),
        ("clock", pd.date_range("2024-01-01", periods=ROWS, freq="s").strftime("%H:%M:%S"), "time"),
        ("Id", RANDOM.integers(-50, 50, ROWS), "feature"),
        ("energy", np.cumsum(RANDOM.exponential(1, ROWS)), "feature"),
        ("t", 20 + noise(ROWS), "ignored"),
        ("state", RANDOM.choice(["idle", "busy", "hot"], ROWS), "ignored"),
        ("engine", COUNT // 20, "series"),
        ("subject", COUNT // 20, "group"),
    ],
)
def test_a_recordings_column(trainhost, name, values, role):
    keys = save(trainhost, {name: values, "x": noise(ROWS), "y": noise(ROWS, 1)})
    assert roles(trainhost, keys | REGRESSION | frames(4))[name] == role


def test_a_column_that_is_asked_for_is_a_feature_and_a_plain_reading_infers_nothing(trainhost):
    keys = save(trainhost, {"id": COUNT, "x": noise(ROWS), "label": LABELS})
    assert roles(trainhost, keys | features(variables=["id", "x"]))["id"] == "feature"
    assert roles(trainhost, keys | dataset(reading="plain"))["id"] == "feature"
    assert roles(trainhost, keys | dataset(ignore_columns=["x"]))["x"] == "ignored"


def test_counts_and_indices_leave_out_times(trainhost):
    keys = save(trainhost, "time,a,b,c,y\n0,1,2,3,4\n1,1,2,3,5\n") | REGRESSION
    keys |= dataset(split_factor=[1]) | frames(1)
    for variables, expected in ((2, [1, 2]), ([2, 0], [3, 1]), (["B", "time"], [2, 0])):
        data = trainhost.samples(keys | features(variables=variables))
        assert data.training.x[0, :, 0].tolist() == expected
    assert "has 4 data columns" in inspect(trainhost, keys | features(variables=5), code=2)
    assert "did you mean time?" in inspect(trainhost, keys | features(variables=["tme"]), code=2)


def test_what_is_predicted(trainhost):
    def target(table, more=None):
        found = roles(trainhost, save(trainhost, table) | (more or {}))
        return [name for name, role in found.items() if role == "target"]

    x = {"a": noise(ROWS), "b": noise(ROWS, 1)}
    assert target(x | {"time": 5 + noise(ROWS, 2)}, REGRESSION) == ["time"]
    assert target(x | {"time": COUNT}, REGRESSION) == ["b"]
    assert target({"Label": LABELS} | x) == ["Label"]
    assert target(x | {"kind": LABELS, "id": COUNT}) == ["kind"]
    assert target(x | {"kind": LABELS, "comment": ["wet"] + [None] * (ROWS - 1)}) == ["kind"]
    keys = save(trainhost, {"class": LABELS} | x)
    assert "dataset.label_column" in inspect(trainhost, keys, code=2)


def test_two_plausible_groupings_or_orders_of_dates_are_refused(trainhost):
    table = {"user_id": COUNT % 7, "patient_id": COUNT % 11, "x": noise(ROWS), "label": LABELS}
    assert "dataset.group_column" in inspect(trainhost, save(trainhost, table), code=2)
    born = [f"{day}/{month}/2001" for day, month in RANDOM.integers(1, 13, (ROWS, 2))]
    keys = save(trainhost, {"born": born, "label": LABELS})
    assert "dataset.date_order" in inspect(trainhost, keys, code=2)
    column = inspect(trainhost, keys | dataset(date_order="day_first"))["columns"][0]
    assert column["max"] == str(pd.to_datetime(born, dayfirst=True).max().date())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,oops\n3,4\n5,6\n", 't.csv:1: column 2 holds "oops"'),
        ("oops,2\n3,4\n5,6\n", 't.csv:1: column 1 holds "oops"'),
        ("1,2\n3,1e39\n", "t.csv:2: column 2 holds 1e+39, which is not a finite 32-bit"),
        ("x,y\n1.5,2\nca. 3,4\n2.5,6\n", 't.csv:3: column 1 ("x") holds "ca. 3"'),
        ("x,y\n1 kg,2\n3 lb,4\n2 kg,6\n", 't.csv:3: column 1 ("x") holds "3 lb"'),
        ("date,x,y\n2024-01-01,1,2\nsoon,3,4\n2024-01-03,5,6\n", 't.csv:3: column 1 ("date")'),
    ],
)
def test_a_cell_out_of_place_is_named(trainhost, text, message):
    assert message in inspect(trainhost, save(trainhost, text) | REGRESSION | frames(1), code=2)


def test_labels_are_classes_as_they_are_spelt(trainhost):
    labels = ["007", "0E1", "0E2", "1E3", "9007199254740992", "9007199254740993", "None"]
    keys = save(trainhost, {"x": noise(70), "code": labels * 10})
    assert [own["class"] for own in inspect(trainhost, keys)["classes"]] == labels
    keys = save(trainhost, {"x": noise(30), "y": ["1", "1.0", "2.0"] * 10})
    assert [own["class"] for own in inspect(trainhost, keys)["classes"]] == ["1", "2"]


def test_label_map_merges_and_leaves_out_and_settles_what_na_is(trainhost):
    keys = save(trainhost, {"x": noise(40), "region": ["EU", "EU.", "NA", "0"] * 10})
    assert "dataset.label_map" in inspect(trainhost, keys, code=2)
    found = inspect(trainhost, keys | dataset(label_map={"EU.": "EU", "NA": "NA", "0": None}))
    assert {own["class"]: own["training"] for own in found["classes"]} == {"EU": 12, "NA": 6}


def test_rows_without_a_label_are_left_out_with_their_lines(trainhost):
    labels = list(LABELS[:20])
    labels[3], labels[8] = "NA", None
    run = trainhost.train_short(save(trainhost, {"x": noise(20), "label": labels}) | UNTRAINED)
    assert "left out 2 rows with no label, such as line 5 and line 10" in run.err
    assert sorted(splits(run)["first_row"]) == sorted(set(range(20)) - {3, 8})


def test_a_table_with_times_is_split_by_them(trainhost):
    times = pd.Series(RANDOM.permutation(DAYS[:40].repeat(3)))
    keys = save(trainhost, {"timestamp": times, "x": noise(ROWS), "y": noise(ROWS, 1)})
    run = trainhost.train_short(keys | UNTRAINED | dataset(split_factor=[0.61, 0.2, 0.19]))
    training, validation, test = (
        times[rows_of(run, s)] for s in ("training", "validation", "test")
    )
    assert training.max() < validation.min() <= validation.max() < test.min()
    assert "by time" in run.out


def test_classes_that_were_recorded_in_turn_are_each_split_by_time(trainhost):
    keys = save(trainhost, {"date": DAYS, "x": noise(ROWS), "label": COUNT // 40})
    run = trainhost.train_short(keys | UNTRAINED)
    assert sorted(rows_of(run, "test")) == [row for row in COUNT if row % 40 >= 36]


def test_no_group_is_in_two_splits(trainhost):
    ward = RANDOM.integers(0, 10, ROWS)
    keys = save(trainhost, {"ward": ward, "x": noise(ROWS), "label": LABELS})
    keys |= UNTRAINED | dataset(group_column="ward")
    record = splits(trainhost.train_short(keys))
    assert record["group"].tolist() == ward[record["first_row"]].tolist()
    assert record.groupby("split")["group"].nunique().tolist() == [1, 6, 3]
    assert record.groupby("group")["split"].nunique().max() == 1
    refused = trainhost.train_short(keys | {"testing.test_data": "t.csv"}, code=2)
    assert "is in the training data, and also in" in refused.err


def test_a_counter_cannot_leak_the_classes_of_peoples_recordings(trainhost):
    for person in range(10):
        rounded = [f"{count:.3g}" for count in range(1200)]
        table = {"n": rounded, "x": noise(1200, person), "label": np.arange(1200) // 400}
        save(trainhost, table, f"data/{person}.csv", header=False)
    keys = dataset(input_data_path="data", label_column=2) | frames(16)
    run = trainhost.train_short(keys | MLP)
    assert run.summary["data"]["sample_shape"] == [1, 16]
    assert run.summary["test"]["accuracy"] < 0.45
    assert splits(run).groupby("file")["split"].nunique().max() == 1


def test_columns_are_found_by_name_in_later_files(trainhost):
    table = pd.DataFrame({"a": noise(ROWS), "b": noise(ROWS, 1), "label": LABELS})
    run = trainhost.train_short(save(trainhost, table) | UNTRAINED)
    expected = predict(trainhost, run, "t.csv").iloc[:, 1:]
    moved = table.assign(more="x")[["label", "more", "b", "a"]]
    save(trainhost, "# " + moved.to_csv(index=False), "u.csv")
    assert predict(trainhost, run, "u.csv").iloc[:, 1:].equals(expected)
    save(trainhost, table.rename(columns={"label": "flag"}), "u.csv")
    assert 'has no column "label"' in trainhost("evaluate", run.folder, "u.csv", code=2).err
    renamed = trainhost(
        "evaluate", run.folder, "u.csv", "--json", "--set=dataset.label_column=flag"
    )
    assert json.loads(renamed.out)["accuracy"] == np.mean(expected["label"] == LABELS)


def test_predictions_carry_the_identifier_the_time_and_the_truth(trainhost):
    table = pd.DataFrame(
        {"id": [f"={i:03}" for i in COUNT], "date": DAYS, "x": noise(ROWS), "y": noise(ROWS, 1)}
    )
    run = trainhost.train_short(save(trainhost, table) | UNTRAINED)
    found = predict(trainhost, run, "t.csv")
    assert list(found.columns) == ["file", "row", "y", "id", "date", "true y"]
    assert found["id"].tolist() == ("'" + table["id"]).tolist()
    assert found["date"].tolist() == DAYS.strftime("%Y-%m-%d").tolist()
    assert found["true y"].tolist() == table["y"].tolist()


def test_inspect_finds_copies_and_a_column_that_gives_the_answer_away(trainhost):
    x = np.tile(noise(ROWS // 2), 2)
    table = {"x": x, "fee": (x > 0) * 5 + 10, "size": np.tile(COUNT[:60] % 7, 2), "label": x > 0}
    save(trainhost, table)
    found = json.loads(trainhost("inspect", "t.csv", "--json").out)
    assert [own["column"] for own in found["predicts_alone"]] == ["x", "fee"]
    run = trainhost.train_short(dataset(input_data_path="t.csv") | UNTRAINED)
    assert (
        found["duplicates"]["test"]
        == np.isin(x[rows_of(run, "test")], x[rows_of(run, "training")]).sum()
    )
    assert [found["columns"][0][end] for end in ("min", "max")] == [x.min(), x.max()]
    assert '"fee" alone removes 100%' in trainhost("inspect", "t.csv").out


def test_inspect_shows_the_columns_of_data_that_cannot_train_yet(trainhost):
    save(trainhost, {"x": noise(ROWS), "name": [f"car {i}" for i in COUNT]})
    shown = trainhost("inspect", "t.csv")
    assert "free text" in shown.out
    assert "dataset.label_column" in shown.err


@pytest.mark.parametrize(
    "slip", [str.upper, "{}.".format, lambda text: text.replace("a", "\uff41")]
)
def test_a_slip_in_a_spelling_gives_the_clean_files_samples(trainhost, slip):
    table = pd.DataFrame({"kind": ["oak", "ash"] * 30, "x": noise(60), "y": ["bad", "fair"] * 30})
    clean = trainhost.samples(save(trainhost, table)).training
    table.loc[0, ["kind", "y"]] = [slip("oak"), slip("bad")]
    keys = save(trainhost, table)
    data = trainhost.samples(keys).training
    assert (data.x.tolist(), data.labels.tolist()) == (clean.x.tolist(), clean.labels.tolist())
    save(trainhost, table[1:].assign(y=table["y"].map(slip)), "test.csv")
    run = trainhost.train_short(keys | UNTRAINED | {"testing.test_data": "test.csv"})
    assert "rare spellings" in run.err
    assert [own["samples"] for own in run.summary["test"]["per_class"]] == [29, 30]


def test_classes_that_differ_in_case_stay_apart_where_both_are_common_or_short(trainhost):
    labels = ["a"] * 30 + ["A"] * 3 + ["run", "Run"] * 12
    keys = save(trainhost, {"x": noise(len(labels)), "y": labels})
    run = trainhost.train_short(keys | UNTRAINED)
    assert run.summary["data"]["labels"] == ["A", "Run", "a", "run"]
    assert '"Run" and "run" are two classes' in run.err


def test_an_empty_label_column_is_not_passed_over(trainhost):
    keys = save(trainhost, {"x": noise(ROWS), "flag": LABELS, "label": ""})
    assert '("label") is empty' in inspect(trainhost, keys, code=2)
