"""trainhost.save_model and trainhost.load_weights. PyTorch is imported only when they run."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeGuard

import numpy as np

from ._data import is_named_table, is_path, is_several
from ._errors import InputError
from ._run import Run

if TYPE_CHECKING:
    from torch import nn


def save_model(
    module: "nn.Module",
    example: Any,
    path: str | os.PathLike[str],
    *,
    output: int | str | None = None,
) -> Path:
    """Writes a PyTorch module, with its weights, as a file that `model.path` trains.

    `example` is a batch of any size, or a tuple or dict of them for several inputs. Only its shapes
    and types count. Where the module returns several results, `output` is the place or the name of
    the one to train. The module is left as it was.
    """
    from ._pytorch.saving import save

    save(module, example, Path(path), output)
    return Path(path)


def load_weights(module: "nn.Module", run: Run | str | os.PathLike[str]) -> None:
    """Gives the module that was saved the best weights of a run, its folder or its weights' file.

    In eval mode, the module then predicts what the run's float model does. It is left as it was if
    the weights do not suit it.
    """
    from ._pytorch.loading import load

    load(module, run.folder if isinstance(run, Run) else Path(run))


def is_module(value: object) -> "TypeGuard[nn.Module]":
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].nn.Module)


def save_for_data(module: "nn.Module", x: Any, sample_shape: list[int], path: Path) -> None:
    """Takes the first example that the module accepts, of those that the data suggests."""
    channels, *positions = sample_shape
    shapes = dict.fromkeys([(channels, *positions), (*positions, channels)])
    examples: list[Any] = [np.zeros((1, *shape), np.float32) for shape in shapes]
    examples += [np.zeros((1, *sample_shape), np.int64)]
    if is_several(x):
        examples = [tuple(np.asarray(each)[:1] for each in x)]
    elif x is not None and not is_path(x) and not is_named_table(x):
        own = np.asarray(x)[:1]
        # Arrays that reach the model as they are have the layout that it was written for.
        if own.size == np.prod(sample_shape):
            examples = [own.astype(np.float32), own.astype(np.int64)][
                :: 1 if own.dtype.kind == "f" else -1
            ]
    errors = []
    for example in examples:
        try:
            save_model(module, example, path)
        except InputError as error:
            errors.append(error)
        else:
            return
    # An error of the module's own, where it has a cause, may only mean that the example was wrong.
    refusals = [error for error in errors if error.__cause__ is None]
    if refusals:
        raise refusals[0]
    raise InputError(
        f"{errors[0]}\n  with the data's samples of {sample_shape}; if the module takes them in "
        "another form, give example="
    ) from errors[0].__cause__
