"""Trains small neural networks on series, tables and images, and exports them as ONNX or C."""

from typing import TYPE_CHECKING

from ._errors import BackendError, DivergedError, Error, InputError, RefusedError, TrainhostWarning
from ._modules import load_weights, save_model
from ._run import Run, load
from ._training import auto, train

if TYPE_CHECKING:
    from ._estimators import Classifier, Regressor

__all__ = [
    "BackendError",
    "Classifier",
    "DivergedError",
    "Error",
    "InputError",
    "RefusedError",
    "Regressor",
    "Run",
    "TrainhostWarning",
    "auto",
    "load",
    "load_weights",
    "save_model",
    "train",
]

if not TYPE_CHECKING:
    # scikit-learn takes a second to import, so only a program that uses an estimator pays for it.
    def __getattr__(name: str) -> type:
        if name not in ("Classifier", "Regressor"):
            raise AttributeError(f"module 'trainhost' has no attribute {name!r}")
        from . import _estimators

        return getattr(_estimators, name)
