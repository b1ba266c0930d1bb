"""trainhost.train and trainhost.auto."""

import numbers
import os
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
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


@dataclass
class Call:
    """The arguments that training and searching share, as the library takes them."""

    source: tuple[Path | None, str, "_core.Data | None", _core.Options]
    keys: list[str]
    if_taken: _core.IfTaken


def prepare_call(
    config: object,
    x: Any,
    y: Any,
    options: _core.Options,
    overrides: Mapping[str, Any] | None,
    resume: bool,
    overwrite: bool,
) -> Call:
    if not (config is None or is_path(config) or isinstance(config, Mapping)):
        raise InputError("config: is no path and no dict; give the data as x=... and y=...")
    if resume and overwrite:
        raise InputError("resume keeps a run and overwrite replaces it; give one of them")
    if x is None and y is not None:
        raise InputError("y: needs x beside it")
    given = None if x is None else as_data(x, y)
    file = Path(config) if isinstance(config, str | os.PathLike) else None
    return Call(
        (file, "" if file else as_yaml(config or {}), given.data if given else None, options),
        as_assignments({**(given.keys if given else {}), **(overrides or {})}),
        _core.IfTaken["resume" if resume else "overwrite" if overwrite else "refuse"],
    )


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
    options = _core.Options(backend, [os.fspath(each) for each in plugin_dirs], allow_programs)
    call = prepare_call(config, x, y, options, overrides, resume, overwrite)
    source, keys, reporter = call.source, call.keys, Reporter(verbose)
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
        folder = _core.train(*source, place, keys, call.if_taken, profile, reporter)
    reporter.finish()
    return load(folder, plugin_dirs=plugin_dirs, allow_programs=allow_programs)


def auto(
    config: "str | os.PathLike[str] | Mapping[str, Any] | None" = None,
    x: Any = None,
    y: Any = None,
    *,
    time: float = 30,
    flash: int | str | None = None,
    ram: int | str | None = None,
    latency: float | str | None = None,
    candidates: int | None = None,
    output: str | os.PathLike[str] | None = None,
    overrides: Mapping[str, Any] | None = None,
    resume: bool = False,
    overwrite: bool = False,
    backend: str = "auto",
    plugin_dirs: Sequence[str | os.PathLike[str]] = (),
    allow_programs: bool = False,
    verbose: bool = True,
) -> Run:
    """Finds the best model in `time` seconds, as `trainhost auto` does, and returns its run.

    `config` names no model. `flash` and `ram` are bytes or texts such as "64KiB", and `latency` is
    seconds or a text such as "5ms". The other arguments are those of `train`.

    Ctrl-C saves the best model so far and raises KeyboardInterrupt; `resume=True` goes on.
    """
    if isinstance(time, bool) or not isinstance(time, numbers.Real):
        raise InputError(f"time: is {time!r}; give a number of seconds")
    limits = {"flash": flash, "ram": ram, "latency": latency}
    keys = {f"common.target_{name}": limit for name, limit in limits.items() if limit is not None}
    options = _core.Options(backend, [os.fspath(each) for each in plugin_dirs], allow_programs)
    call = prepare_call(config, x, y, options, {**keys, **(overrides or {})}, resume, overwrite)
    reporter = Reporter(verbose)
    place = "" if output is None else Path(output)
    folder = _core.search(
        *call.source, place, call.keys, call.if_taken, float(time), candidates, reporter
    )
    reporter.finish()
    return load(folder, plugin_dirs=plugin_dirs, allow_programs=allow_programs)
