"""One base model: fitting it, reading its scores, and naming its algorithm."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from stackweights.core.dataset import Floats, Indices
from stackweights.core.errors import InputError, show, show_all
from stackweights.inputs.labels import match_classes
from stackweights.prior import recognise_algorithm

_SCORE_TYPES = {"predict_proba": "probability", "decision_function": "margin", "predict": "vote"}
_SGD_ALGORITHMS = {
    "log_loss": "logistic_regression",
    "hinge": "svm_linear",
    "squared_hinge": "svm_linear",
}


@dataclass(frozen=True, eq=False)
class Member:
    """A fitted model. `positions` places its own `classes_` among the stack's `n_classes`."""

    name: str
    estimator: Any
    response: str
    positions: Indices
    n_classes: int

    @property
    def score_type(self) -> str:
        return _SCORE_TYPES[self.response]

    def scores(self, X: Any) -> Floats:
        """[n, N] scores. A class that the model never saw gets the lowest."""
        own = np.asarray(getattr(self.estimator, self.response)(X))
        if self.response == "predict":
            own = own.reshape(-1, 1) == np.asarray(self.estimator.classes_)
        elif self.response == "decision_function" and own.ndim == 1:
            own = np.column_stack([-own / 2, own / 2])
        if own.shape[1:] != self.positions.shape:
            raise InputError(
                "class_count_mismatch",
                f"{self.response} of {show(self.name)} has shape {list(own.shape)}, but the model "
                f"has {len(self.positions)} classes. It must give one column for each.",
                "estimators",
            )
        scores = np.zeros((len(own), self.n_classes))
        if self.response == "decision_function":
            scores += own.min(axis=1, keepdims=True)
        scores[:, self.positions] = own
        return scores


@dataclass(frozen=True, eq=False)
class Regressor:
    """A fitted model of a number."""

    name: str
    estimator: Any
    score_type = "value"

    def scores(self, X: Any) -> Floats:
        """[n, 1]"""
        own = np.asarray(self.estimator.predict(X), dtype=np.float64)
        if own.size != len(own):
            message = f"{show(self.name)} predicts shape {list(own.shape)}, not one number a row."
            raise InputError("invalid_estimator", message, "estimators")
        return own.reshape(-1, 1)


AnyMember = Member | Regressor


def fit_member(
    name: str,
    estimator: Any,
    X: Any,
    labels: NDArray[Any],
    classes: NDArray[Any] | None,
    params: Mapping[str, object],
) -> AnyMember:
    """Fit a copy of the estimator."""
    fitted = clone(estimator)
    needs_codes = type(innermost(estimator)).__module__.startswith("xgboost")
    if classes is not None and needs_codes and not isinstance(estimator, FrozenEstimator):
        # XGBoost takes only the labels 0, 1, 2 and so on, with none left out.
        seen, codes = np.unique(labels, return_inverse=True)
        fitted.fit(X, codes, **params)
        positions = np.searchsorted(classes, seen)
        return Member(name, fitted, _response(name, fitted), positions, len(classes))
    fitted.fit(X, labels, **params)
    return adopt_member(name, fitted, classes)


def adopt_member(name: str, estimator: Any, classes: NDArray[Any] | None) -> AnyMember:
    """Take a fitted estimator as it is. With no `classes` it predicts a number."""
    if classes is None:
        return Regressor(name, estimator)
    if not hasattr(estimator, "classes_"):
        message = f"{show(name)} has no classes_. Give a classifier, fitted if 'cv' is prefit."
        raise InputError("invalid_estimator", message, "estimators")
    own = np.asarray(estimator.classes_).tolist()
    positions = match_classes(own, classes.tolist())
    if None in positions:
        raise InputError(
            "unknown_class",
            f"{show(name)} was fitted on the classes {show_all(own)}, but 'y' has "
            f"{show_all(classes)}. Give rows of each of its classes, spelled the same way.",
            "y",
        )
    return Member(name, estimator, _response(name, estimator), np.array(positions), len(classes))


def _response(name: str, estimator: Any) -> str:
    response = next(method for method in _SCORE_TYPES if hasattr(estimator, method))
    by_pairs = getattr(innermost(estimator), "decision_function_shape", None) == "ovo"
    if response == "decision_function" and by_pairs and len(estimator.classes_) > 2:
        message = f"{show(name)} scores pairs of classes. Set decision_function_shape to 'ovr'."
        raise InputError("invalid_estimator", message, "estimators")
    return response


def weight_parameter(estimator: Any) -> str | None:
    """The keyword by which the estimator's `fit` takes sample weights, if it does."""
    if isinstance(estimator, Pipeline):
        step, last = estimator.steps[-1]
        inner = weight_parameter(last)
        return inner and f"{step}__{inner}"
    if has_fit_parameter(estimator, "sample_weight"):
        return "sample_weight"
    # A search passes its keywords on, and a stack takes weights among its keywords.
    if hasattr(estimator, "scoring") and hasattr(estimator, "estimator"):
        return weight_parameter(estimator.estimator)
    return "sample_weight" if hasattr(estimator, "estimators") else None


def innermost(estimator: Any) -> Any:
    """The learner inside pipelines, searches, calibration and other wrappers."""
    if isinstance(estimator, Pipeline):
        return innermost(estimator.steps[-1][1])
    inner = getattr(estimator, "best_estimator_", getattr(estimator, "estimator", None))
    is_ensemble = hasattr(estimator, "n_estimators") and not isinstance(estimator, FrozenEstimator)
    return estimator if inner is None or is_ensemble else innermost(inner)


def algorithm_of(estimator: Any) -> str | None:
    """The prior's name for the estimator's algorithm, judged by its class and parameters."""
    learner = innermost(estimator)
    name = type(learner).__name__
    if name == "SGDClassifier":
        return _SGD_ALGORITHMS.get(learner.loss)
    kernel = getattr(learner, "kernel", None)
    return recognise_algorithm(f"{name} {kernel}" if isinstance(kernel, str) else name)
