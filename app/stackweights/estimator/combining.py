"""A combiner as a classifier of other models' scores."""

import warnings
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_consistent_length, validate_data

from stackweights.core.dataset import Expected
from stackweights.core.errors import show_all
from stackweights.core.fields import Fields
from stackweights.estimator.base import ROW_FIELDS, Classifying
from stackweights.estimator.columns import find_sources
from stackweights.fitting.run import fit
from stackweights.inputs.by_model import read_model_names, read_score_types
from stackweights.inputs.layouts import model_names
from stackweights.inputs.score_types import SCORE_TYPES


class CombinerClassifier(Classifying):
    """A combiner to use as `final_estimator` of scikit-learn's `StackingClassifier`.

    `X` holds out-of-fold scores, model by model: one column each for two classes (the score of
    the last class), and otherwise one for each class. Probabilities and margins may be mixed.

    Parameters
    ----------
    method, metric, positive_class, max_models, costs, max_cost, algorithms, orderings, prior, \
    evaluate, score_types
        As in `stackweights.fit`.
    models : list of str, optional
        The models' names, in order. The prior needs them, or `algorithms`.
    random_state : int, RandomState or None
        The seed of the fit.

    Attributes
    ----------
    result_ : FitResult
    combiner_ : Combiner
    report_ : dict
    classes_ : ndarray
    """

    __metadata_request__fit: ClassVar = dict.fromkeys(ROW_FIELDS, True)

    def __init__(
        self,
        method: Any = "auto",
        *,
        metric: Any = None,
        models: Any = None,
        score_types: Any = None,
        positive_class: Any = None,
        max_models: int | None = None,
        costs: Any = None,
        max_cost: float | None = None,
        algorithms: Any = None,
        orderings: Any = None,
        prior: bool = True,
        evaluate: bool = True,
        random_state: Any = 0,
    ) -> None:
        self.method = method
        self.metric = metric
        self.models = models
        self.score_types = score_types
        self.positive_class = positive_class
        self.max_models = max_models
        self.costs = costs
        self.max_cost = max_cost
        self.algorithms = algorithms
        self.orderings = orderings
        self.prior = prior
        self.evaluate = evaluate
        self.random_state = random_state

    def fit(self, X: Any, y: Any, **params: Any) -> Self:
        """`params` may hold `sample_weight`, `folds`, `groups` and `time`, one value per row."""
        Fields(params, "", ROW_FIELDS)
        labels = self._start_fit(y)
        X = validate_data(self, X, dtype=np.float64)
        check_consistent_length(X, labels)
        options = Fields(self.get_params(), "")
        names = read_model_names(options) if "models" in options else None
        codes = np.searchsorted(self.classes_, labels)
        sources = find_sources(X, codes, self.classes_, len(names) if names else None)
        names = model_names(len(sources), Expected((), 0, names))
        self._sources = dict(zip(names, sources, strict=True))
        numbers = [name for name, source in self._sources.items() if source.kind == "number"]
        if numbers:
            warnings.warn(
                f"The columns of {show_all(numbers)} are neither class scores nor labels, so each "
                "is read as a regressor's output. If they are features, turn 'passthrough' off.",
                UserWarning,
                stacklevel=2,
            )
        self.result_ = self._fit_combiner(
            fit,
            {name: source.read(X) for name, source in self._sources.items()},
            labels,
            score_types=dict.fromkeys(numbers, "margin")
            | read_score_types(options, names, SCORE_TYPES),
            algorithms=self.algorithms,
            seed=self._seed(),
            **params,
        )
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # on raw features, which are not models' scores
        return tags

    def _scores(self, X: Any) -> dict[str, NDArray[Any]]:
        X = validate_data(self, X, dtype=np.float64, reset=False)
        return {name: self._sources[name].read(X) for name in self.combiner_.required_models}
