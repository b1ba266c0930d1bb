"""Rows in time: their order, gaps, several series, slow channels and forecasts."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.end_to_end.made_up import MLP, frames
from tests.end_to_end.program import SPLITS, features, training
from tests.end_to_end.tables import (
    FORECASTING,
    REGRESSION,
    UNTRAINED,
    dataset,
    inspect,
    noise,
    predict,
    preprocessing,
    save,
    splits,
)

ALL_TRAINS = dataset(split_factor=[1])
DAYS = pd.date_range("2024-01-01", periods=60)


def windows(trainhost, table, keys=FORECASTING, size=4, **more):
    """The first channel of each training frame."""
    data = trainhost.samples(
        save(trainhost, table) | keys | ALL_TRAINS | frames(size, hop=1, **more)
    )
    return data.training.x[:, 0].astype(int).tolist()


def runs_of(*stretches, size=4, ahead=1):
    return [
        list(range(start, start + size))
        for first, end in stretches
        for start in range(first, end - size - ahead + 1)
    ]


@pytest.mark.parametrize(
    "order", [slice(None, None, -1), np.random.default_rng(0).permutation(60), np.r_[30:60, :30]]
)
def test_rows_are_put_in_time_order(trainhost, order):
    table = pd.DataFrame({"date": DAYS, "y": range(60)}).iloc[order]
    assert windows(trainhost, table) == runs_of((0, 60))


def test_no_frame_spans_a_gap_or_a_missing_target(trainhost):
    table = pd.DataFrame({"date": DAYS, "y": np.arange(60.0)}).drop(range(20, 22))
    table.loc[40, "y"] = np.nan
    assert windows(trainhost, table) == runs_of((0, 20), (22, 40), (41, 60))
    assert len(windows(trainhost, table, FORECASTING | dataset(max_gap=3))) == 57 - 4
    assert windows(trainhost, table[["y"]].assign(x=1)) == windows(
        trainhost, table.assign(date=DAYS[:58])
    )


@pytest.mark.parametrize(
    "times",
    [
        pd.bdate_range("2024-01-01", periods=60),
        pd.date_range("2020-01-31", periods=60, freq="ME"),
        pd.date_range("2024-03-30", periods=60, freq="h", tz="Europe/Berlin"),
        np.cumsum(np.random.default_rng(0).uniform(5, 25, 60)),
    ],
)
def test_weekends_months_summer_time_and_jitter_are_no_gaps(trainhost, times):
    assert windows(trainhost, {"time": times, "y": range(60)}) == runs_of((0, 60))


def test_a_date_and_a_time_of_day_are_one_time(trainhost):
    times = pd.date_range("2024-01-30", periods=60, freq="h")[::-1]
    table = {
        "Date": times.strftime("%d/%m/%Y"),
        "Time": times.strftime("%H:%M"),
        "y": range(59, -1, -1),
    }
    assert windows(trainhost, table) == runs_of((0, 60))


def test_a_clock_that_starts_again_begins_another_recording(trainhost):
    table = {"time_ms": np.r_[0:300:10, 3:303:10], "x": range(60), "y": 1.5}
    assert windows(trainhost, table, REGRESSION) == runs_of((0, 30), (30, 60), ahead=0)


def test_a_signal_bridges_a_lost_sample_but_not_a_pause(trainhost):
    table = {"time": np.r_[0:10, 11:31, 500:530], "x": range(60), "y": 1.5}
    assert windows(trainhost, table, REGRESSION) == runs_of((0, 30), (30, 60), ahead=0)


@pytest.mark.parametrize("keys", [{"unique_id": [7, 9]}, {"market": ["BE", "FR"]}, {"k": [7, 9]}])
def test_series_in_long_format_are_told_apart(trainhost, keys):
    ((name, values),) = keys.items()
    table = {name: values * 30, "ds": DAYS[:30].repeat(2), "y": np.c_[0:30, 100:130].ravel()}
    assert windows(trainhost, table) == runs_of((0, 30), (100, 130))


def test_two_columns_may_name_a_series_and_repeated_times_without_any_are_refused(trainhost):
    table = pd.DataFrame(
        {"store": [*"aabb"] * 15, "item": [*"uvuv"] * 15, "date": DAYS[:15].repeat(4)}
    )
    table["y"] = (np.arange(15)[:, None] + [0, 100, 200, 300]).ravel()
    assert windows(trainhost, table) == runs_of(*[(i, i + 15) for i in (0, 100, 200, 300)])
    keys = save(trainhost, table[["date", "y"]]) | FORECASTING | frames(4)
    assert "dataset.series_column" in inspect(trainhost, keys, code=2)


def test_series_that_run_side_by_side_are_cut_at_the_same_moments(trainhost):
    table = {"id": ["a"] * 60 + ["b"] * 40, "date": [*DAYS, *DAYS[20:]], "y": noise(100)}
    run = trainhost.train_short(save(trainhost, table) | FORECASTING | frames(4) | UNTRAINED)
    spans = splits(run).groupby("split").agg({"first_time": "min", "last_time": "max"})
    assert spans.loc[list(SPLITS)].stack().is_monotonic_increasing
    assert set(splits(run).query("split == 'test'")["series"]) == {"a", "b"}


def test_units_in_one_file_stay_whole_and_a_frames_target_is_at_its_end(trainhost):
    lengths = range(10, 20)
    rows = [
        (unit, cycle, 1000 * unit + n - cycle)
        for unit, n in enumerate(lengths)
        for cycle in range(n)
    ]
    table = pd.DataFrame(rows).assign(
        x=lambda own: own[2] + noise(len(own)) / 100, y=lambda own: own[2]
    )
    keys = save(trainhost, table.drop(columns=2), header=False) | REGRESSION | frames(4, hop=1)
    data = trainhost.samples(keys)
    assert data.shape == [1, 4]
    for name, units in zip(SPLITS, (range(6), range(6, 9), [9]), strict=True):
        split = getattr(data, name)
        assert set((split.x // 1000).ravel()) == set(units)
        assert_allclose(split.targets[:, 0], split.x[:, 0, -1], atol=0.1)


def test_a_slower_channel_holds_its_value_and_a_long_hole_is_a_gap(trainhost):
    slow = np.where(np.arange(60) % 5 == 2, np.arange(60), np.nan)
    fast = np.where((np.arange(60) >= 20) & (np.arange(60) < 40), np.nan, noise(60))
    keys = save(trainhost, {"slow": slow, "fast": fast, "y": 1.5}) | REGRESSION | ALL_TRAINS
    data = trainhost.samples(keys | frames(4, hop=4))
    expected = pd.Series(slow).ffill().bfill().to_numpy()
    assert_array_equal(data.training.x[:, 0].ravel(), expected[np.r_[:24, 40:60]])


def test_future_variables_and_the_calendar_lead_by_the_horizon(trainhost):
    table = {"date": DAYS, "y": noise(60), "price": noise(60, 1)}
    keys = frames(
        4, hop=1, forecast_horizon=3, future_variables=["price"], calendar_features=["week"]
    )
    data = trainhost.samples(save(trainhost, table) | FORECASTING | ALL_TRAINS | keys).training
    angle = 2 * np.pi * DAYS.weekday.to_numpy() / 7
    for start, (x, targets) in enumerate(zip(data.x, data.targets, strict=True)):
        now, later = slice(start, start + 4), slice(start + 3, start + 7)
        expected = [
            table["y"][now],
            table["price"][later],
            np.sin(angle[later]),
            np.cos(angle[later]),
        ]
        assert_allclose(x, expected, atol=1e-6)
        assert_allclose(targets, table["y"][start + 4 : start + 7], atol=1e-6)
    assert len(data.x) == 54


def markets():
    hours = pd.date_range("2024-01-01", periods=400, freq="h")
    parts = []
    for seed, name in enumerate("ab"):
        load = noise(400, seed)
        level = (1 + seed) * (np.sin(2 * np.pi * hours.hour / 24) + load / 4)
        parts.append(
            pd.DataFrame({"unique_id": name, "ds": hours, "y": level.round(4), "load": load})
        )
    return pd.concat(parts, ignore_index=True)


def test_mase_and_the_seasonal_baseline_are_as_defined(trainhost):
    table = markets().drop(columns="load")
    keys = save(trainhost, table) | frames(12, forecast_horizon=30)
    run = trainhost.train_short(keys | MLP | training(training_epochs=2))
    found = predict(trainhost, run, "t.csv").set_index("row")
    errors = []
    for first in (0, 400):
        y = table["y"][first : first + 400].to_numpy()
        unit = np.abs(y[24:240] - y[:216]).mean()
        for origin in range(360, 371):
            truth = y[origin : origin + 30]
            own = found.loc[first + origin - 12, "y+1":"y+30"].to_numpy(float)
            assert_allclose(found.loc[first + origin - 12, "true y+1":].to_numpy(float), truth)
            seasonal = np.resize(y[origin - 24 : origin], 30)
            errors.append(
                [np.abs(f - truth).mean() / u for f in (own, seasonal) for u in (unit, 1)]
            )
    test, seasonal = run.summary["test"], run.summary["test"]["seasonal_baseline"]
    scores = [test["mase"], test["mae"], seasonal["mase"], seasonal["mae"]]
    assert_allclose(scores, np.mean(errors, 0), rtol=1e-4)
    assert (seasonal["season"], run.summary["headline"]["baseline"]) == (24, seasonal["rmse"])


def test_a_forecast_has_dated_rows_past_the_end_of_each_series(trainhost):
    table = markets()
    is_past = table["ds"] < table["ds"][394]
    keys = save(trainhost, table[is_past]) | frames(
        24, forecast_horizon=6, future_variables=["load"]
    )
    run = trainhost.train_short(keys | MLP)
    assert "future_data" in trainhost("predict", run.folder, "t.csv", "--future", code=2).err
    save(trainhost, table[~is_past].drop(columns="y"), "next.csv")
    found = predict(trainhost, run, "t.csv", "--future", "--set=testing.future_data=next.csv")
    expected = table[~is_past].astype({"ds": str}).reset_index()
    assert list(found.columns) == ["file", "unique_id", "ds", "step", "y"]
    assert (
        found[["unique_id", "ds"]].values.tolist() == expected[["unique_id", "ds"]].values.tolist()
    )
    assert np.abs(found["y"] - expected["y"]).mean() < 0.2
    save(trainhost, table.assign(y=table["y"].where(is_past)), "both.csv")
    assert predict(trainhost, run, "both.csv", "--future")["y"].equals(found["y"])


def test_monthly_forecasts_are_dated_by_the_calendar_whatever_the_files_order(trainhost):
    months = pd.date_range("2015-01-01", periods=63, freq="MS")
    keys = save(trainhost, {"month": months[59::-1], "y": noise(60)}) | features(hop=2)
    run = trainhost.train_short(keys | frames(6, forecast_horizon=3) | UNTRAINED)
    found = predict(trainhost, run, "t.csv", "--future")
    assert found["month"].tolist() == months[60:].strftime("%Y-%m-%d").tolist()
    assert predict(trainhost, run, "t.csv")["month"].iloc[-1] == "2020-01-01"


def test_dlinear_refuses_channels_that_it_would_not_learn_from(trainhost):
    keys = save(trainhost, {"date": DAYS, "y": noise(60), "price": noise(60, 1)}) | FORECASTING
    keys |= frames(8, forecast_horizon=2, target_variables=["y"]) | {
        "training.model_name": "dlinear"
    }
    assert "only 1 of the 2 channels" in trainhost.train_short(keys, code=2).err


def test_a_regressions_frames_start_at_every_row_unless_there_are_many(trainhost):
    for rows, hop in ((200, 1), (120_000, 3), (300_000, 4)):
        keys = save(trainhost, {"x": noise(rows), "y": noise(rows, 1)}) | REGRESSION | frames(16)
        assert preprocessing(trainhost.train_short(keys | UNTRAINED))["window"]["hop"] == hop


def test_settings_beside_the_rows_and_a_counter_that_wraps_round_are_no_channels(trainhost):
    settings = [2500, 1e-6, "CH1", 1.0, *[""] * 196]
    table = {"value": settings, "Sample Index": np.arange(200) % 64, "y": noise(200)}
    found = inspect(trainhost, save(trainhost, table) | FORECASTING | frames(4))
    assert [column["role"] for column in found["columns"]] == ["ignored", "ignored", "target"]
