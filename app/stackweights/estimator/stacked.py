"""A stack of classifiers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from stackweights.client import Client
from stackweights.core.dataset import Floats
from stackweights.core.errors import InputError
from stackweights.core.fields import Fields
from stackweights.estimator.base import Classifying
from stackweights.estimator.folds import (
    HeldOut,
    Training,
)
from stackweights.estimator.history import describe_task, task_results
from stackweights.estimator.members import algorithm_of
from stackweights.estimator.stacking import Stack
from stackweights.inputs.by_model import read_by_model


class StackedClassifier(Classifying, Stack):
    """Cross-validate classifiers, fit a combiner on their scores, and refit those that it uses.

    Parameters
    ----------
    estimators : list of (str, classifier or "drop")
        Each is read by `predict_proba`, or else `decision_function`, or else `predict`.
    method, metric, positive_class, max_models, costs, max_cost, orderings, prior, evaluate
        As in `stackweights.fit`.
    cv : int, splitter, iterable of (train, test), or "prefit"
        A number of folds is shuffled and stratified, and keeps to `groups` and `time`. With
        "prefit" the estimators are used as they are, so `X` must be rows that they never saw.
    algorithms : dict, optional
        From model name to algorithm, where the estimator's class does not tell.
    url : str, optional
        A service that fits and stores the combiner, with its own corpus as the prior. Only
        scores, labels and meta-features are sent. The key is read from `STACKWEIGHTS_API_KEY`.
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
    meta_ : dict
        The task's meta-features.
    classes_ : ndarray
    """

    def __init__(
        self,
        estimators: Any,
        method: Any = "auto",
        *,
        metric: Any = None,
        cv: Any = 5,
        positive_class: Any = None,
        max_models: int | None = None,
        costs: Any = None,
        max_cost: float | None = None,
        algorithms: Any = None,
        orderings: Any = None,
        prior: bool = True,
        evaluate: bool = True,
        url: str | None = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.estimators = estimators
        self.method = method
        self.metric = metric
        self.cv = cv
        self.positive_class = positive_class
        self.max_models = max_models
        self.costs = costs
        self.max_cost = max_cost
        self.algorithms = algorithms
        self.orderings = orderings
        self.prior = prior
        self.evaluate = evaluate
        self.url = url
        self.n_jobs = n_jobs
        self.random_state = random_state

    def add_to_corpus(
        self,
        name: str,
        client: Client | None = None,
        *,
        family: str | None = None,
        domain: str | None = None,
    ) -> dict[str, Any]:
        """Store the meta-features and each algorithm's held-out scores as a task of a service.

        `client` defaults to the service at `url`. No row of data is sent.
        """
        check_is_fitted(self)
        task: dict[str, object] = {"name": name, "family": family, "domain": domain}
        task |= {"meta": self.meta_} | task_results(
            self.report_, self._accuracies, self._algorithms
        )
        if client is not None:
            return client.tasks.add(task)
        if self.url is None:
            message = "A corpus belongs to a service. Give a Client, or set the stack's 'url'."
            raise InputError("missing_field", message, "client")
        with Client(self.url) as own:
            return own.tasks.add(task)

    def _recognise_algorithms(self, estimators: dict[str, BaseEstimator]) -> dict[str, str]:
        found = {name: algorithm_of(estimator) for name, estimator in estimators.items()}
        given = read_by_model(
            Fields({"algorithms": self.algorithms}, ""),
            "algorithms",
            [name for name, _ in self.estimators],
            lambda by_model, name: by_model.text(name, ""),
        )
        return {name: known for name in found if (known := given.get(name) or found[name])}

    def _prepare(self, estimators: dict[str, BaseEstimator]) -> None:
        self._algorithms = self._recognise_algorithms(estimators)

    def _describe(
        self, training: Training, held_out: HeldOut, weights: Floats
    ) -> dict[str, object]:
        self.meta_ = describe_task(training.X, training.labels, in_full=bool(self.prior))
        self._accuracies = _accuracies(held_out, training.labels, self.classes_, weights)
        return {"algorithms": self._algorithms, "meta": self.meta_}


def _accuracies(
    held_out: HeldOut, labels: NDArray[Any], classes: NDArray[Any], weights: Floats
) -> dict[str, float]:
    truth = np.searchsorted(classes, labels[held_out.rows])
    return {
        name: float(np.average(scores.argmax(axis=1) == truth, weights=weights[held_out.rows]))
        for name, scores in held_out.scores.items()
    }
