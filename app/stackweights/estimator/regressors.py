"""A stack of regressors, and a combiner as a regressor of other models' predictions."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_consistent_length, validate_data

from stackweights.core.dataset import Expected, Floats
from stackweights.core.errors import InputError
from stackweights.core.fields import Fields
from stackweights.estimator.base import ROW_FIELDS, BaseCombining
from stackweights.estimator.stacking import Stack
from stackweights.fitting.run import fit
from stackweights.inputs.by_model import read_model_names
from stackweights.inputs.layouts import model_names
from stackweights.inputs.values import read_amounts


class Regressing(RegressorMixin, BaseCombining):  # type: ignore[misc]
    def predict(self, X: Any) -> Floats:
        """[n] numbers."""
        return self.combiner_.predict(self._scores(X))

    def predict_interval(self, X: Any, coverage: float) -> tuple[Floats, Floats]:
        """[n] lower and upper ends that hold this share of the labels. It needs `evaluate` on."""
        return self.combiner_.predict_interval(self._scores(X), coverage)

    def _read_labels(self, labels: NDArray[Any]) -> NDArray[Any]:
        if len(labels) < 2:
            found = "only 1 sample" if len(labels) else "no rows"
            raise InputError("too_few_rows", f"'y' has {found}. Give more rows.", "y")
        return read_amounts(labels)

    def _problem_options(self) -> dict[str, object]:
        return {"problem": "regression"}

    def _placeholder(self, labels: NDArray[Any]) -> tuple[Floats, NDArray[Any]]:
        # All the labels, since a metric may refuse one of them.
        return labels, labels


class StackedRegressor(Regressing, Stack):
    """Cross-validate regressors, fit a combiner on their predictions, and refit those that it uses.

    Parameters
    ----------
    estimators : list of (str, regressor or "drop")
    method, metric, max_models, costs, max_cost, orderings, evaluate
        As in `stackweights.fit`.
    cv : int, splitter, iterable of (train, test), or "prefit"
        A number of folds is shuffled, stratified by the size of `y`, and keeps to `groups` and
        `time`. With "prefit" the estimators are used as they are, so `X` must be rows that they
        never saw.
    url : str, optional
        A service that fits and stores the combiner. Only predictions and labels are sent. The key
        is read from `STACKWEIGHTS_API_KEY`.
    n_jobs : int, optional
        How many base models to fit at once.
    random_state : int, RandomState or None
        The seed of the folds and of the combiner's fit, not of the base models.

    Attributes
    ----------
    result_ : FitResult
    combiner_ : Combiner
    report_ : dict
    estimators_ : list
        The fitted models that prediction needs.
    named_estimators_ : Bunch
        The same by name, with "drop" for each of the others.
    """

    def __init__(
        self,
        estimators: Any,
        method: Any = "auto",
        *,
        metric: Any = None,
        cv: Any = 5,
        max_models: int | None = None,
        costs: Any = None,
        max_cost: float | None = None,
        orderings: Any = None,
        evaluate: bool = True,
        url: str | None = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.estimators = estimators
        self.method = method
        self.metric = metric
        self.cv = cv
        self.max_models = max_models
        self.costs = costs
        self.max_cost = max_cost
        self.orderings = orderings
        self.evaluate = evaluate
        self.url = url
        self.n_jobs = n_jobs
        self.random_state = random_state


class CombinerRegressor(Regressing):
    """A combiner to use as `final_estimator` of scikit-learn's `StackingRegressor`.

    `X` holds out-of-fold predictions, one column for each model.

    Parameters
    ----------
    method, metric, max_models, costs, max_cost, orderings, evaluate
        As in `stackweights.fit`.
    models : list of str, optional
        The models' names, in order. Default: a frame's column names.
    random_state : int, RandomState or None
        The seed of the fit.

    Attributes
    ----------
    result_ : FitResult
    combiner_ : Combiner
    report_ : dict
    """

    __metadata_request__fit: ClassVar = dict.fromkeys(ROW_FIELDS, True)

    def __init__(
        self,
        method: Any = "auto",
        *,
        metric: Any = None,
        models: Any = None,
        max_models: int | None = None,
        costs: Any = None,
        max_cost: float | None = None,
        orderings: Any = None,
        evaluate: bool = True,
        random_state: Any = 0,
    ) -> None:
        self.method = method
        self.metric = metric
        self.models = models
        self.max_models = max_models
        self.costs = costs
        self.max_cost = max_cost
        self.orderings = orderings
        self.evaluate = evaluate
        self.random_state = random_state

    def fit(self, X: Any, y: Any, **params: Any) -> Self:
        """`params` may hold `sample_weight`, `folds`, `groups` and `time`, one value per row."""
        Fields(params, "", ROW_FIELDS)
        labels = self._start_fit(y)
        X = validate_data(self, X, dtype=np.float64)
        check_consistent_length(X, labels)
        given = getattr(self, "feature_names_in_", None) if self.models is None else self.models
        names = None if given is None else read_model_names(Fields({"models": given}, ""))
        self._names = model_names(X.shape[1], Expected((), 0, names, len(X)))
        by_model = dict(zip(self._names, X.T, strict=True))
        params["models"] = None if self.models is None else self._names
        self.result_ = self._fit_combiner(fit, by_model, labels, seed=self._seed(), **params)
        return self

    def _scores(self, X: Any) -> dict[str, NDArray[Any]]:
        X = validate_data(self, X, dtype=np.float64, reset=False)
        return dict(zip(self._names, X.T, strict=True))
