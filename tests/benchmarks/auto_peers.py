"""The peers of `trainhost auto`, on the splits of its own runs."""

import io
import tarfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
)

from tests.benchmarks.real_data import linear_model, score_of


def members_of(archive: Path) -> dict[str, bytes]:
    with tarfile.open(archive) as tar:
        files = ((member.name, tar.extractfile(member)) for member in tar)
        return {Path(name).name: file.read() for name, file in files if file}


def aeon_minirocket(archive: Path, threads: int) -> tuple[float, float]:
    """Its accuracy, and its seconds to fit and predict from arrays."""
    from aeon.classification.convolution_based import MiniRocketClassifier

    files = members_of(archive)
    training, test = (
        np.loadtxt(io.BytesIO(next(text for name, text in files.items() if part in name)))
        for part in ("_TRAIN", "_TEST")
    )
    start = time.monotonic()
    model = MiniRocketClassifier(n_jobs=threads, random_state=0)
    model.fit(training[:, None, 1:], training[:, 0])
    accuracy = np.mean(model.predict(test[:, None, 1:]) == test[:, 0])
    return float(accuracy), time.monotonic() - start


def table_peers(training: Any, test: Any, target: str, is_regression: bool) -> tuple[float, float]:
    """The scores of boosted trees and of a linear model."""
    idle = [name for name in (target, "name", "ticket", "cabin", "Id") if name in training]
    both = pd.concat([training, test]).drop(columns=idle)
    texts = both.select_dtypes(exclude="number").columns
    coded = both.astype(dict.fromkeys(texts, "category"))
    kind = HistGradientBoostingRegressor if is_regression else HistGradientBoostingClassifier
    models = ((kind(random_state=0), coded), (linear_model(is_regression), both))
    count = len(training)
    trees, linear = (
        score_of(
            model.fit(x[:count], training[target]).predict(x[count:]), test[target], is_regression
        )
        for model, x in models
    )
    return trees, linear


def frame_statistics(frames: Any) -> Any:
    """What is usual for activity recognition, from [frame, row, axis]."""
    centred = frames - frames.mean(1, keepdims=True)
    power = np.abs(np.fft.rfft(centred, axis=1)[:, 1:]) ** 2
    bands = [np.log1p(band.mean(1)) for band in np.array_split(power, 8, axis=1)]
    deviation = centred.std(1) + 1e-9
    correlation = (centred * np.roll(centred, 1, 2)).mean(1) / deviation / np.roll(deviation, 1, 1)
    spread = [deviation, np.ptp(frames, axis=1), np.abs(np.diff(frames, axis=1)).mean(1)]
    return np.concatenate([frames.mean(1), *spread, correlation, *bands], axis=1)


def forest_on_frames(archive: Path, splits: Any, size: int) -> float:
    """Each file is a person's rows: a counter, three axes and the label."""
    files = {
        name: pd.read_csv(io.BytesIO(text), header=None).to_numpy()
        for name, text in members_of(archive).items()
        if name.endswith(".csv")
    }

    def samples(split: str) -> tuple[Any, Any]:
        own = splits[splits["split"] == split]
        frames = np.array(
            [
                files[Path(file).name][start : start + size]
                for file, first, last in zip(own.file, own.first_row, own.last_row, strict=True)
                for start in range(first, last + 2 - size, size // 4)
            ]
        )
        return frame_statistics(frames[:, :, 1:4]), frames[:, 0, 4]

    forest = RandomForestClassifier(n_jobs=-1, random_state=0).fit(*samples("training"))
    return float(forest.score(*samples("test")))
