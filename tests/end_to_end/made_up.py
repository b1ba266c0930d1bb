"""Small data sets, written where a test's program runs. Each returns the keys that name it."""

import numpy as np

from tests.end_to_end.program import features, training

MLP = training(model_name="mlp")
LINEAR = {"model.layers": ["flatten", "linear"]}


def frames(size, **more):
    return features(**{"data_proc_transforms": ["SimpleWindow"], "frame_size": size} | more)


def write_recordings(trainhost, signals, files=10, name="data"):
    """`signals` has, for each class, a function from a random generator to a recording."""
    random = np.random.default_rng(0)
    for label, signal in signals.items():
        (trainhost.folder / name / label).mkdir(parents=True)
        for index in range(files):
            np.savetxt(
                trainhost.folder / name / label / f"{index}.csv", signal(random), "%.7g", ","
            )
    return {"dataset.input_data_path": name}


def tone(pitch, rows=512, channels=1, level=0.0, size=1.0, noise=0.05):
    def signal(random):
        wave = np.sin(pitch * np.arange(rows)[:, None] + random.uniform(0, 6, channels))
        return level + size * (wave + random.normal(0, noise, wave.shape))

    return signal


def write_columns(trainhost, name="t.csv", **columns):
    table = np.column_stack(list(columns.values()))
    np.savetxt(trainhost.folder / name, table, "%.9g", ",", header=",".join(columns), comments="")
    return {"dataset.input_data_path": name}


def write_prices(trainhost, rows=600):
    """Inputs and a target of very different sizes."""
    x = np.random.default_rng(0).normal(size=(4, rows))
    price = np.round(300_000 + 50_000 * x[0] + 20_000 * x[1] + 1000 * x[3])
    return write_columns(trainhost, area=2000 + 500 * x[0], rate=x[1] / 1000, age=x[2], price=price)
