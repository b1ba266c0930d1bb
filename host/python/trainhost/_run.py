"""A trained run: its summary, its predictions and its exports."""

import html
import json
import os
import tempfile
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._config import as_assignments
from ._data import as_data, is_path, label_sets_of
from ._errors import InputError
from ._reporting import Reporter

# All that a model needs to predict, to be exported and to be shown.
PICKLED_FILES = (
    "config.yaml",
    "summary.json",
    "report.html",
    "best.safetensors",
    "quantized.safetensors",
    "examples.safetensors",
)

TASKS_WITH_LABELS = ("classification", "multilabel_classification", "sequence_labeling")


@dataclass(frozen=True)
class ModelChoice:
    use_float: bool
    overrides: list[str]
    backend: str
    plugin_dirs: list[str]
    allow_programs: bool


def typed_labels(labels: list[str]) -> NDArray[Any]:
    """Whole numbers or booleans where all of them read as that, and else texts."""
    if all(label.removeprefix("-").isdecimal() and str(int(label)) == label for label in labels):
        return np.array([int(label) for label in labels])
    if set(labels) == {"False", "True"}:
        return np.array([label == "True" for label in labels])
    return np.array(labels)


class Run:
    """A run's folder, and the model in it. `train` and `load` make one.

    A pickle of it holds the model's files, so it needs no folder.
    """

    def __init__(self, folder: Path, choice: ModelChoice) -> None:
        self.folder = folder.absolute()
        self._choice = choice
        self._lock = threading.RLock()
        self._temporary: tempfile.TemporaryDirectory[str] | None = None
        options = _core.Options(choice.backend, choice.plugin_dirs, choice.allow_programs)
        self._model = _core.Model(
            self.folder, options, choice.use_float, choice.overrides, Reporter(False)
        )

    @property
    def summary(self) -> dict[str, Any]:
        """summary.json: the scores, the baseline, and the keys that were chosen."""
        summary: dict[str, Any] = json.loads((self.folder / "summary.json").read_bytes())
        return summary

    @property
    def task(self) -> str:
        return self._model.task

    @cached_property
    def _labels(self) -> list[str]:
        return list(self.summary["data"]["labels"])

    @property
    def classes(self) -> NDArray[Any]:
        """The labels, in the order of `predict_proba`'s columns."""
        return typed_labels(self._labels)

    def predict(self, x: Any, *, future: bool = False) -> NDArray[Any]:
        """A label, the targets' values, or an anomaly score for each sample.

        `x` is a path, an array or a DataFrame, in the form of the training data. With `future`, a
        forecast is made only from the end of each series. Several labels are a 0 or 1 for each of
        `classes`. Labels of steps are [samples, steps], or one for each row of a recording.
        """
        if self.task == "multilabel_classification" and not future:
            return (self.predict_proba(x) > 0.5).astype(np.int64)
        if self.task in TASKS_WITH_LABELS and not future:
            labels: NDArray[Any] = self.classes[self.predict_proba(x).argmax(axis=-1)]
            return labels
        names, step, values, _ = self._answers(x, future)
        return values[:, 0] if len(names) == step else values[:, ::step]

    def predict_proba(self, x: Any) -> NDArray[np.float64]:
        """The probability of each of `classes`, for each sample or step."""
        if self.task not in TASKS_WITH_LABELS:
            raise InputError(f"this run's task is {self.task}, which has no classes; use predict")
        values = self._answers(x, False)[2]
        if self.task != "sequence_labeling" or is_path(x):
            return values
        if np.ndim(x) == 3:
            return values.reshape(len(x), -1, values.shape[1])
        if len(values) != len(x):
            raise InputError(
                f"x: {len(values)} of its {len(x)} rows have an answer, since Downsample or a "
                "stretch shorter than a frame leaves some out; predict_columns names the rows"
            )
        return values

    def predict_columns(self, x: Any, *, future: bool = False) -> dict[str, NDArray[Any]]:
        """Each sample's row, and every number that `trainhost predict` gives it, by name."""
        names, _, values, rows = self._answers(x, future)
        if self.task in TASKS_WITH_LABELS:
            names = [f"p({name})" for name in names]
        return {"row": rows} | {name: values[:, i] for i, name in enumerate(names)}

    def evaluate(self, x: Any, y: Any = None) -> dict[str, Any]:
        """The scores on labelled data, as `trainhost evaluate --json` gives them."""
        has_tags = self.task == "multilabel_classification" and len(self._model.columns[1]) == 1
        if has_tags and isinstance(y, np.ndarray) and y.shape[1:] == self.classes.shape:
            y = label_sets_of(y, self.classes)  # as `predict` gives them
        data = as_data(x, y, trained=self._model.columns).data
        with self._lock:
            scores: dict[str, Any] = json.loads(self._model.evaluate(data, Reporter(False)))
        return scores

    def evaluate_stream(
        self, recording: str | os.PathLike[str], events: str | os.PathLike[str]
    ) -> dict[str, Any]:
        """The misses and false alarms in a long recording, as `evaluate --events` gives them."""
        with self._lock:
            text = self._model.evaluate_stream(Path(recording), Path(events), Reporter(False))
        scores: dict[str, Any] = json.loads(text)
        return scores

    def export(
        self,
        format: Literal["onnx", "c", "tflite", "arduino", "zephyr", "npu"],
        output: str | os.PathLike[str] | None = None,
        *,
        overwrite: bool = False,
        embed_samples: bool = False,
        prefix: str = "model",
    ) -> Path:
        """Writes the model, by default into the run's folder, and returns the file or folder."""
        if format not in _core.ExportFormat.__members__:
            names = ", ".join(map(repr, _core.ExportFormat.__members__))
            raise InputError(f"the format is {format!r}; write one of {names}")
        if output is None and self._temporary is not None:
            raise InputError("this run's folder is temporary; give the export an output")
        with self._lock:
            return self._model.export(
                _core.ExportFormat[format],
                "" if output is None else Path(output),
                overwrite,
                embed_samples,
                prefix,
                Reporter(False),
            )

    def _answers(
        self, x: Any, future: bool
    ) -> tuple[list[str], int, NDArray[np.float64], NDArray[np.int64]]:
        data = as_data(x, trained=self._model.columns).data
        with self._lock:
            names, step, values, rows = self._model.predict(data, future, Reporter(False))
        # A table may have been sorted by its time, but the caller expects its own order.
        order = np.arange(len(rows)) if is_path(x) else np.argsort(rows, kind="stable")
        return names, step, values[order], rows[order]

    def __repr__(self) -> str:
        return f"<trainhost.Run of {self.task} in {str(self.folder)!r}>"

    def _repr_html_(self) -> str | None:
        report = self.folder / "report.html"
        if not report.exists():
            return None
        # A run may come from anyone, so its page gets no rights in the notebook.
        page = html.escape(report.read_text(encoding="utf-8", errors="replace"))
        return f'<iframe sandbox srcdoc="{page}" style="width:100%;height:720px;border:0"></iframe>'

    def __reduce__(self) -> tuple[Any, ...]:
        paths = [self.folder / name for name in PICKLED_FILES]
        return unpickle, ({p.name: p.read_bytes() for p in paths if p.exists()}, self._choice)


def unpickle(files: dict[str, bytes], choice: ModelChoice) -> Run:
    temporary = tempfile.TemporaryDirectory(prefix="trainhost-")
    for name in files.keys() & PICKLED_FILES:
        Path(temporary.name, name).write_bytes(files[name])
    run = Run(Path(temporary.name), choice)
    run._temporary = temporary
    return run


def load(
    folder: str | os.PathLike[str],
    *,
    use_float: bool = False,
    overrides: Mapping[str, Any] | None = None,
    backend: str = "auto",
    plugin_dirs: Sequence[str | os.PathLike[str]] = (),
    allow_programs: bool = False,
) -> Run:
    """Opens a run's folder. Its model is the quantized one, if it has one, unless `use_float`."""
    folders = [os.fspath(each) for each in plugin_dirs]
    choice = ModelChoice(use_float, as_assignments(overrides), backend, folders, allow_programs)
    return Run(Path(folder), choice)
