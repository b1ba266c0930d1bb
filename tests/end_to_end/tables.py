"""Writing data frames where a test's program runs, and reading what it makes of them."""

import io
import json

import numpy as np
import pandas as pd
from safetensors import safe_open

from tests.end_to_end.made_up import MLP
from tests.end_to_end.program import training

UNTRAINED = MLP | training(training_epochs=0)
REGRESSION = {"common.task_type": "regression"}
FORECASTING = {"common.task_type": "forecasting"}


def dataset(**keys):
    return {f"dataset.{key}": value for key, value in keys.items()}


def save(trainhost, table, name="t.csv", **options):
    path = trainhost.folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(table, str):
        path.write_text(table)
    else:
        pd.DataFrame(table).to_csv(path, **{"index": False} | options)
    return dataset(input_data_path=name)


def inspect(trainhost, keys, code=0):
    run = trainhost.train_short(keys, "--json", command="inspect", code=code)
    return json.loads(run.out) if code == 0 else run.err


def roles(trainhost, keys):
    return {column["name"]: column["role"] for column in inspect(trainhost, keys)["columns"]}


def predict(trainhost, run, data, *more):
    return pd.read_csv(io.StringIO(trainhost("predict", run.folder, data, *more).out))


def preprocessing(run):
    return json.loads(safe_open(run.weights_file, "np").metadata()["trainhost.preprocessing"])


def splits(run):
    return pd.read_csv(run.folder / "splits.csv")


def rows_of(run, split):
    return splits(run).query("split == @split")["first_row"].to_numpy()


def noise(rows, seed=0):
    return np.random.default_rng(seed).normal(size=rows).round(4)
