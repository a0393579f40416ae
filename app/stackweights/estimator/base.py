"""What the estimators share: the combiner's fit, and predictions from it."""

import warnings
from abc import ABCMeta, abstractmethod
from collections.abc import Callable, Iterable
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import assert_all_finite, check_is_fitted, column_or_1d

from stackweights.combiner.combiner import Combiner
from stackweights.core.dataset import Floats, Label
from stackweights.core.errors import InputError, show
from stackweights.core.limits import Limits
from stackweights.evaluation.report import Report
from stackweights.fitting.request import parse_request
from stackweights.fitting.result import FitResult
from stackweights.inputs.labels import match_classes

ROW_FIELDS = ("sample_weight", "folds", "groups", "time")
# Parameters that go to the fit as they are.
_FIT_PARAMETERS = (
    "method",
    "metric",
    "max_models",
    "costs",
    "max_cost",
    "orderings",
    "evaluate",
)


class BaseCombining(BaseEstimator, metaclass=ABCMeta):  # type: ignore[misc]
    """An estimator whose last step is a combiner."""

    random_state: Any
    result_: FitResult

    @property
    def combiner_(self) -> Combiner:
        check_is_fitted(self)
        return self.result_.combiner

    @property
    def report_(self) -> Report:
        check_is_fitted(self)
        return self.result_.report

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "result_")

    @abstractmethod
    def _scores(self, X: Any) -> dict[str, NDArray[Any]]:
        """The scores of the models that the combiner needs, by name."""

    @abstractmethod
    def _read_labels(self, labels: NDArray[Any]) -> NDArray[Any]:
        """Check the [n] labels, and note what later steps need of them."""

    @abstractmethod
    def _problem_options(self) -> dict[str, object]:
        """The fields of the fit that only this kind of estimator gives."""

    @abstractmethod
    def _placeholder(self, labels: NDArray[Any]) -> tuple[Floats, NDArray[Any]]:
        """One model's scores for a few rows, and their labels."""

    def _start_fit(self, y: Any) -> NDArray[Any]:
        """Forget any earlier fit, so that a failure leaves no mixture. Returns the [n] labels."""
        for name in [name for name in vars(self) if name.endswith("_") and name[0] != "_"]:
            delattr(self, name)
        if y is None:
            message = f"{type(self).__name__} requires y to be passed, but the target y is None."
            raise InputError("missing_field", message, "y")
        labels: NDArray[Any] = column_or_1d(y, warn=True)
        assert_all_finite(labels, input_name="y")
        return self._read_labels(labels)

    def _seed(self) -> int:
        if isinstance(self.random_state, Integral):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def _check_options(self, models: Iterable[str], labels: NDArray[Any]) -> None:
        """Refuse a misspelt method or budget now, not after hours of training base models."""
        scores, few = self._placeholder(labels)
        fields = {"scores": dict.fromkeys(models, scores), "labels": few, **self._options()}
        parse_request(fields, Limits.from_environment())

    def _options(self) -> dict[str, object]:
        return {name: getattr(self, name) for name in _FIT_PARAMETERS} | self._problem_options()

    def _fit_combiner(
        self, fit: Callable[..., FitResult], scores: Any, labels: NDArray[Any], **fields: Any
    ) -> FitResult:
        result = fit(scores, labels, **self._options(), **fields)
        for notice in result.warnings:
            if notice.code != "meta_ignored":  # A stack adds `meta` itself, in case it is used.
                warnings.warn(f"{notice.message} [{notice.code}]", UserWarning, stacklevel=3)
        return result


class Classifying(ClassifierMixin, BaseCombining):  # type: ignore[misc]
    classes_: NDArray[Any]
    positive_class: Any
    prior: bool

    def predict(self, X: Any) -> NDArray[Any]:
        """[n] labels by the combiner's decision rule, which `metric` may have tuned."""
        combiner = self.combiner_
        labels, rows = np.unique(combiner.predict(self._scores(X)), return_inverse=True)
        positions = np.array(match_classes(labels.tolist(), combiner.classes), dtype=np.intp)
        return self.classes_[positions[rows]]

    def predict_proba(self, X: Any) -> Floats:
        """[n, N] probabilities, in the order of `classes_`."""
        return self.combiner_.predict_proba(self._scores(X))

    def predict_sets(self, X: Any, coverage: float) -> list[list[Label]]:
        """For each row the classes that hold the true one at this rate. It needs `evaluate` on."""
        return self.combiner_.predict_sets(self._scores(X), coverage)

    def _read_labels(self, labels: NDArray[Any]) -> NDArray[Any]:
        check_classification_targets(labels)
        classes = np.unique(labels)
        if len(classes) < 2:
            found = f"only one class, {show(classes[0])}" if len(classes) else "no rows"
            raise InputError("one_class", f"'y' has {found}. Give at least two classes.", "y")
        self.classes_ = classes
        return labels

    def _problem_options(self) -> dict[str, object]:
        return {
            "classes": self.classes_,
            "positive_class": self.positive_class,
            "prior": self.prior,
        }

    def _placeholder(self, labels: NDArray[Any]) -> tuple[Floats, NDArray[Any]]:
        count = len(self.classes_)
        return np.full((count, count), 1 / count), self.classes_
