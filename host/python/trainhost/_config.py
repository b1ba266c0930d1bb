"""Python's values as a config's YAML, of which JSON is a part."""

import json
import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from ._errors import InputError


def plain(value: object) -> object:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return dict(value)
    raise InputError(f"config: cannot hold a {type(value).__name__}; give a number, text or list")


def as_yaml(value: object) -> str:
    return json.dumps(value, default=plain, ensure_ascii=False)


def as_assignments(overrides: Mapping[str, Any] | None) -> list[str]:
    """What --set takes, for a mapping of "section.key" to a value."""
    return [f"{key}={as_yaml(value)}" for key, value in (overrides or {}).items()]
