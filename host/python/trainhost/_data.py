"""Paths, arrays and DataFrames as the library's data."""

import json
import os
from collections.abc import Iterable, Set
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._errors import InputError

Cells = NDArray[Any] | list[str]
Column = tuple[str, Cells]

# An array's columns have no names that could tell a time, a series or a group.
NO_ROLES = {f"dataset.{role}_column": "none" for role in ("time", "series", "group")}


@dataclass
class Given:
    data: _core.Data
    keys: dict[str, Any] = field(default_factory=dict)  # what the config must say of it


def is_path(x: object) -> bool:
    return isinstance(x, str | os.PathLike)


def is_named_table(x: Any) -> bool:
    """Whether it is a DataFrame, of pandas or Polars, whose columns are more than numbered."""
    return hasattr(x, "columns") and any(isinstance(name, str) for name in x.columns)


def is_several(x: object) -> bool:
    """Whether it has an array for each of a model's inputs."""
    return isinstance(x, tuple) and len(x) > 0 and all(hasattr(each, "shape") for each in x)


def joined(arrays: tuple[Any, ...]) -> NDArray[Any]:
    """One row for each sample, which the host cuts into the inputs again, in order."""
    parts = [numbers_of(each, "x") for each in arrays]
    if len({part.shape[:1] for part in parts}) > 1:
        shapes = [list(part.shape) for part in parts]
        raise InputError(f"x: has arrays of the shapes {shapes}; each must have every sample")
    return (
        parts[0] if len(parts) == 1 else np.hstack([part.reshape(len(part), -1) for part in parts])
    )


def is_missing(cell: Any) -> bool:
    return cell is None or type(cell).__name__ in ("NAType", "NaTType") or bool(cell != cell)


def cells_of(column: Any) -> Cells:
    """Numbers, or else the texts that a CSV file of it would have."""
    values = np.asarray(column)
    exact = values.dtype.kind == "f" or (
        values.dtype.kind in "iu" and np.all((values > -(2**53)) & (values < 2**53))
    )
    if exact:
        return np.ascontiguousarray(values, dtype=np.float64)
    if values.dtype.kind == "m":
        return np.ascontiguousarray(values / np.timedelta64(1, "s"))
    if values.dtype.kind == "M":
        texts = np.datetime_as_string(values, unit="auto" if is_days(values) else None)
        return [str(text) for text in np.where(np.isnat(values), "", texts)]
    return ["" if is_missing(cell) else str(cell) for cell in values.tolist()]


def is_days(times: NDArray[Any]) -> bool:
    return bool(np.all((times == times.astype("datetime64[D]")) | np.isnat(times)))


def numbers_of(x: Any, name: str) -> NDArray[Any]:
    values = np.asarray(x)
    try:
        if values.dtype.kind == "c":
            raise TypeError("it is complex")
        return np.ascontiguousarray(values, values.dtype if values.dtype == np.float32 else float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name}: is no array of real numbers ({error}); convert it") from None


def holds_label_sets(x: Any, y: Any) -> bool:
    """Whether y has a collection of labels for each sample, rather than a row of an array."""
    if isinstance(y, str) or is_named_table(y) or len(getattr(y, "shape", [0])) != 1:
        return False
    if getattr(getattr(y, "dtype", None), "kind", "O") != "O" or not isinstance(y, Iterable):
        return False
    rows = list(y)
    if not rows or not all(isinstance(row, Set | list | tuple | np.ndarray) for row in rows):
        return False
    if any(isinstance(row, Set) or len(row) != len(rows[0]) for row in rows):
        return True
    has_steps = len(np.shape(x)) == 3 and len(rows[0]) in np.shape(x)[1:]
    return not has_steps and all(isinstance(label, str) for label in rows[0])


def label_sets_of(flags: NDArray[Any], labels: NDArray[Any]) -> list[set[Any]]:
    if not np.isin(flags, (0, 1)).all():
        raise InputError("y: a column for a label has 0 and 1; or give each sample a set of labels")
    return [set(labels[row == 1]) for row in flags]


def answer_columns(y: Any, taken: list[str], trained_names: list[str]) -> list[Column]:
    values = np.asarray(y)
    if values.ndim not in (1, 2):
        raise InputError(f"y: has shape {list(values.shape)}; give [samples] or [samples, targets]")
    if is_named_table(y):
        columns = [(str(name), cells_of(y[name])) for name in y.columns]
    elif values.ndim == 2 and values.shape[1] > 1:
        columns = [(f"target{i}", cells_of(values[:, i])) for i in range(values.shape[1])]
    else:
        name = getattr(y, "name", None)
        usual = "target" if "target" not in taken else "target of y"
        columns = [(name if name and isinstance(name, str) else usual, cells_of(values.ravel()))]
    if len(trained_names) == len(columns):
        columns = [(name, cells) for name, (_, cells) in zip(trained_names, columns, strict=True)]
    for name, _ in columns:
        if name in taken:
            raise InputError(
                f"y: x has a column called {name!r} too; drop it from x if it is the answer, "
                "or give y another name"
            )
    return columns


def from_columns(
    columns: list[Column], y: Any, keys: dict[str, Any], trained_names: list[str]
) -> Given:
    if isinstance(y, str):
        keys = {**keys, "dataset.label_column": [y]}
    elif y is not None:
        answers = answer_columns(y, [name for name, _ in columns], trained_names)
        columns = columns + answers
        keys = {**keys, "dataset.label_column": [name for name, _ in answers]}
    return Given(_core.Data(columns), keys)


def table_columns(x: Any) -> list[Column]:
    names = list(x.columns)
    if len(set(names)) < len(names):
        raise InputError("x: has two columns of one name; rename one")
    columns = [(str(name), cells_of(x[name])) for name in names]
    # A pandas index of times is the table's time, as it would be in a saved file.
    index = getattr(x, "index", None)
    if index is not None and getattr(index.dtype, "kind", "") == "M" and index.name not in names:
        columns.insert(0, (str(index.name or "time"), cells_of(index)))
    return columns


def as_data(x: Any, y: Any = None, *, trained: tuple[list[str], list[str]] | None = None) -> Given:
    """`trained` has the input and answer columns of a model that was trained on a table."""
    trained_columns, trained_answers = trained or ([], [])
    if is_path(x):
        if y is not None and not isinstance(y, str):
            raise InputError("y: beside a path, it can only name a column; remove it")
        return Given(_core.Data(Path(x)), {"dataset.label_column": [y]} if y else {})
    if holds_label_sets(x, y):
        y = [json.dumps(sorted(str(label) for label in labels)) for labels in y]
    elif hasattr(y, "toarray"):
        y = y.toarray()  # a sparse matrix of labels
    if is_named_table(x):
        return from_columns(table_columns(x), y, {}, trained_answers)
    if isinstance(y, str):
        raise InputError(f"y: x has no named columns, so none is {y!r}; give y as an array")
    values = joined(x) if is_several(x) else numbers_of(x, "x")
    if values.ndim == 1 and y is None and (trained is None or len(trained_columns) == 1):
        values = values[:, None]  # one series
    is_unanswered = y is None and trained is None
    if values.ndim == 2 and (trained_columns or is_unanswered or np.isnan(values).any()):
        names = trained_columns or [f"x{i}" for i in range(values.shape[1])]
        if len(names) != values.shape[1]:
            raise InputError(
                f"x: has {values.shape[1]} columns, but the model was trained on {len(names)}; "
                "give those, or a DataFrame that names them"
            )
        return from_columns(
            [(name, cells_of(values[:, i])) for i, name in enumerate(names)],
            y,
            NO_ROLES,
            trained_answers,
        )
    if y is None:
        return Given(_core.Data(values, None, []))
    answers = np.asarray(y)
    is_wide = answers.size > len(np.atleast_1d(answers))
    if answers.ndim > 1 and answers.dtype.kind in ("iufb" if is_wide else "iuf"):
        return Given(_core.Data(values, numbers_of(y, "y"), []))
    return Given(_core.Data(values, cells_of(answers.ravel()), answers.shape if is_wide else []))
