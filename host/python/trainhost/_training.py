"""trainhost.train."""

import os
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import _core
from ._config import as_assignments, as_yaml
from ._data import as_data, is_path
from ._errors import InputError
from ._modules import is_module, save_for_data, save_model
from ._reporting import Reporter
from ._run import Run, load

if TYPE_CHECKING:
    from torch import nn


def train(
    config: "str | os.PathLike[str] | Mapping[str, Any] | nn.Module | None" = None,
    x: Any = None,
    y: Any = None,
    *,
    model: "nn.Module | None" = None,
    example: Any = None,
    output: str | os.PathLike[str] | None = None,
    overrides: Mapping[str, Any] | None = None,
    resume: bool = False,
    overwrite: bool = False,
    backend: str = "auto",
    plugin_dirs: Sequence[str | os.PathLike[str]] = (),
    allow_programs: bool = False,
    profile: bool = False,
    verbose: bool = True,
) -> Run:
    """Trains a model, as `trainhost config.yaml` does, and returns its run.

    `config` is a YAML file, or a dict of the same sections. `x` takes the place of its data: an
    array, a DataFrame or a path. `y` holds the labels or targets, or names their column.
    `overrides` maps "section.key" to a value, as --set does. The other arguments are the
    command's options.

    `model`, or `config` itself, may be a PyTorch module. It is saved as `save_model` does, with
    `example` or else with a sample of the data, and is left as it was: see `load_weights`.

    Ctrl-C saves a checkpoint and raises KeyboardInterrupt; `resume=True` goes on from there.
    """
    if is_module(config) and model is None:
        config, model = None, config
    if model is None and example is not None:
        raise InputError("example: needs a module beside it, as model=")
    if not (config is None or is_path(config) or isinstance(config, Mapping)):
        raise InputError("config: is no path and no dict; give the data as x=... and y=...")
    if resume and overwrite:
        raise InputError("resume keeps a run and overwrite replaces it; give one of them")
    if x is None and y is not None:
        raise InputError("y: needs x beside it")
    given = None if x is None else as_data(x, y)
    if_taken = _core.IfTaken["resume" if resume else "overwrite" if overwrite else "refuse"]
    file = Path(config) if isinstance(config, str | os.PathLike) else None
    reporter = Reporter(verbose)
    options = _core.Options(backend, [os.fspath(each) for each in plugin_dirs], allow_programs)
    source = (file, "" if file else as_yaml(config or {}), given.data if given else None, options)
    keys = as_assignments({**(given.keys if given else {}), **(overrides or {})})
    with ExitStack() as stack:
        if model is not None:
            # The run keeps its own copy of the file, and takes the file's name for the model's.
            temporary = stack.enter_context(tempfile.TemporaryDirectory(prefix="trainhost-"))
            path = Path(temporary, f"{type(model).__name__}.safetensors")
            keys += as_assignments({"model.path": path})
            if example is None:
                save_for_data(model, x, _core.sample_shape(*source, keys), path)
            else:
                save_model(model, example, path)
        place = "" if output is None else Path(output)
        folder = _core.train(*source, place, keys, if_taken, profile, reporter)
    reporter.finish()
    return load(folder, plugin_dirs=plugin_dirs, allow_programs=allow_programs)
