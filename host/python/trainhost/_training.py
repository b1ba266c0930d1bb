"""trainhost.train."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from . import _core
from ._config import as_assignments, as_yaml
from ._data import as_data, is_path
from ._errors import InputError
from ._reporting import Reporter
from ._run import Run, load


def train(
    config: str | os.PathLike[str] | Mapping[str, Any] | None = None,
    x: Any = None,
    y: Any = None,
    *,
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

    Ctrl-C saves a checkpoint and raises KeyboardInterrupt; `resume=True` goes on from there.
    """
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
    folder = _core.train(
        file,
        "" if file else as_yaml(config or {}),
        given.data if given else None,
        _core.Options(backend, [os.fspath(each) for each in plugin_dirs], allow_programs),
        "" if output is None else Path(output),
        as_assignments({**(given.keys if given else {}), **(overrides or {})}),
        if_taken,
        profile,
        reporter,
    )
    reporter.finish()
    return load(folder, plugin_dirs=plugin_dirs, allow_programs=allow_programs)
