"""scikit-learn estimators."""

import numbers
import tempfile
from collections.abc import Mapping
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_array, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets, is_multilabel
from sklearn.utils.validation import check_is_fitted, validate_data

from ._data import is_named_table
from ._errors import InputError
from ._run import Run
from ._training import auto, train


class Estimator(BaseEstimator):  # type: ignore[misc]
    """What Classifier and Regressor share. A parameter that is None is chosen from the data.

    `model` is a name that `trainhost models` lists; by default CLS_13k_NPU for (samples,
    channels, time), and else mlp. With `time`, so many seconds go to a search for the best model
    instead. `config` holds any other keys, in a config file's sections.
    """

    run_: Run

    def __init__(
        self,
        model: str | None = None,
        *,
        time: float | None = None,
        epochs: int | None = None,
        batch_size: int | None = None,
        learning_rate: float | None = None,
        random_state: int | np.random.RandomState | None = None,
        config: Mapping[str, Mapping[str, Any]] | None = None,
        backend: str = "cpu",
        verbose: bool = False,
    ) -> None:
        self.model = model
        self.time = time
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.random_state = random_state
        self.config = config
        self.backend = backend
        self.verbose = verbose

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.three_d_array = True
        return tags

    def _checked(self, x: Any, *, reset: bool) -> Any:
        """A DataFrame keeps its texts and times; anything else becomes an array of numbers."""
        if not reset:
            check_is_fitted(self)
        if is_named_table(x):
            return validate_data(self, x, reset=reset, skip_check_array=True)
        return validate_data(
            self,
            x,
            reset=reset,
            dtype=[np.float64, np.float32],
            allow_nd=True,
            ensure_all_finite="allow-nan",
            ensure_min_samples=2 if reset else 1,
        )

    def _require_y(self, y: Any) -> None:
        if y is None:
            raise InputError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )

    def _train(self, task: str, x: Any, y: NDArray[Any]) -> None:
        check_consistent_length(x, y)
        seed = self.random_state
        if not (seed is None or isinstance(seed, numbers.Integral)):
            seed = check_random_state(seed).randint(2**31 - 1)
        training = {
            "model_name": self.model,
            "training_epochs": self.epochs,
            "batch_size": self.batch_size,
            "learning_rate": self.learning_rate,
            "seed": seed,
        }
        config: dict[str, dict[str, Any]] = {
            "dataset": {"spare_test": False},
            "train_logging": {"tensorboard": False},
        }
        if np.ndim(x) == 3:
            config["dataset"]["channels_last"] = False
        given = {"training": {key: value for key, value in training.items() if value is not None}}
        for sections in (self.config or {}, given, {"common": {"task_type": task}}):
            for section, values in sections.items():
                config.setdefault(section, {}).update(values)
        temporary = tempfile.TemporaryDirectory(prefix="trainhost-")
        fit = train if self.time is None else partial(auto, time=self.time)
        self.run_ = fit(
            config, x, y, output=temporary.name, backend=self.backend, verbose=self.verbose
        )
        self.run_._temporary = temporary


class Classifier(ClassifierMixin, Estimator):  # type: ignore[misc]
    """A neural network for the classes of a table's rows, or of (samples, channels, time).

    A y of (samples, labels), with 0 and 1, gives each sample any number of labels.
    """

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        self._require_y(y)
        x = self._checked(X, reset=True)
        if is_multilabel(y):
            flags = np.asarray(y.toarray() if hasattr(y, "toarray") else y)
            self.classes_, self._flag_type = np.arange(flags.shape[1]), flags.dtype
            self._train("multilabel_classification", x, flags.astype(np.float64))
            return self
        y = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y")
        check_classification_targets(y)
        # Numbered here, any labels come back as they were given.
        self.classes_, codes = np.unique(y, return_inverse=True)
        self._train("classification", x, codes)
        return self

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        x = self._checked(X, reset=False)
        found = self.run_.predict_proba(x)
        if self.run_.task == "multilabel_classification":
            return found
        probabilities = np.zeros((len(found), len(self.classes_)))
        probabilities[:, self.run_.classes] = found
        return probabilities

    def predict(self, X: Any) -> NDArray[Any]:
        probabilities = self.predict_proba(X)
        if self.run_.task == "multilabel_classification":
            return (probabilities > 0.5).astype(self._flag_type)
        labels: NDArray[Any] = self.classes_[probabilities.argmax(axis=1)]
        return labels


class Regressor(RegressorMixin, Estimator):  # type: ignore[misc]
    """A neural network for the values of a table's rows, or of (samples, channels, time)."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        self._require_y(y)
        x = self._checked(X, reset=True)
        y = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
        self._train("regression", x, y)
        return self

    def predict(self, X: Any) -> NDArray[np.float64]:
        x = self._checked(X, reset=False)
        return self.run_.predict(x)
