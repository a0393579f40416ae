"""From a list of estimators to a fitted stack."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Bunch, indexable
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_is_fitted, validate_data

from stackweights.client import Client
from stackweights.core.dataset import Floats
from stackweights.core.errors import InputError
from stackweights.core.fields import Fields
from stackweights.estimator.base import BaseCombining
from stackweights.estimator.composition import ROW_PARAMETERS, Composition
from stackweights.estimator.folds import (
    HeldOut,
    Training,
    check_same_type,
    find_splits,
    looks_ahead_only,
    score_out_of_fold,
)
from stackweights.estimator.history import describe_task, task_results
from stackweights.estimator.members import Member, adopt_member, algorithm_of
from stackweights.fitting.result import FitResult
from stackweights.fitting.run import fit
from stackweights.inputs.by_model import read_by_model
from stackweights.inputs.row_fields import read_codes, read_time, read_weights


class StackedClassifier(BaseCombining, Composition):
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

    __metadata_request__fit: ClassVar = dict.fromkeys(ROW_PARAMETERS, True)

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

    def fit(self, X: Any, y: Any, **params: Any) -> Self:
        """`params` may hold `sample_weight`, `groups` and `time`, one value per row.

        With scikit-learn's metadata routing on, it also holds what the base models request.
        """
        estimators = self._checked_estimators()
        labels = self._start_fit(y)
        X = indexable(X, labels)[0]
        validate_data(self, X, skip_check_array=True)
        is_prefit = isinstance(self.cv, str) and self.cv == "prefit"
        training = Training(X, labels, self.classes_, self._route(params, is_prefit))
        weights = read_weights(params.get("sample_weight"), range(len(labels)))
        groups = read_codes(params.get("groups"), "groups", range(len(labels)))
        time, _ = read_time(params.get("time"), range(len(labels)))
        self._algorithms, seed = self._recognise_algorithms(estimators), self._seed()
        self._check_options(estimators)

        if is_prefit:
            members = [adopt_member(*pair, self.classes_) for pair in estimators.items()]
            held_out = _score_every_row(members, training)
        else:
            splits = find_splits(self.cv, training, groups, time, seed)
            held_out = score_out_of_fold(estimators, training, splits, self.n_jobs)
            if time is None and looks_ahead_only(splits):
                time = np.arange(len(labels))
        self.meta_ = describe_task(X, labels, in_full=bool(self.prior))
        by_row = {"sample_weight": weights, "groups": groups, "time": time}
        result = self._combine(held_out, labels, by_row, seed)

        needed = result.combiner.required_models
        if not is_prefit:
            refits = (delayed(training.fit)(name, estimators[name]) for name in needed)
            members = Parallel(self.n_jobs)(refits)
        self._keep([member for member in members if member.name in needed], held_out)
        self._accuracies = _accuracies(held_out, training, weights)
        self.result_ = result
        return self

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
        task = {"name": name, "family": family, "domain": domain, "meta": self.meta_}
        task |= task_results(self.report_, self._accuracies, self._algorithms)
        if client is not None:
            return client.tasks.add(task)
        if self.url is None:
            message = "A corpus belongs to a service. Give a Client, or set the stack's 'url'."
            raise InputError("missing_field", message, "client")
        with Client(self.url) as own:
            return own.tasks.add(task)

    def _recognise_algorithms(self, estimators: dict[str, Any]) -> dict[str, str]:
        found = {name: algorithm_of(estimator) for name, estimator in estimators.items()}
        given = read_by_model(
            Fields({"algorithms": self.algorithms}, ""),
            "algorithms",
            [name for name, _ in self.estimators],
            lambda by_model, name: by_model.text(name, ""),
        )
        return {name: known for name in found if (known := given.get(name) or found[name])}

    def _combine(
        self, held_out: HeldOut, labels: NDArray[Any], by_row: dict[str, Any], seed: int
    ) -> FitResult:
        rows = held_out.rows
        fields = {name: values[rows] for name, values in by_row.items() if values is not None}
        fields |= {
            "folds": held_out.folds,
            "score_types": held_out.score_types,
            "algorithms": self._algorithms,
            "meta": self.meta_,
            "seed": seed,
        }
        if self.url is None:
            return self._fit_combiner(fit, held_out.scores, labels[rows], **fields)
        with Client(self.url) as client:
            return self._fit_combiner(client.fit, held_out.scores, labels[rows], **fields)

    def _keep(self, members: list[Member], held_out: HeldOut) -> None:
        for member in members:
            check_same_type(member.name, held_out.score_types[member.name], member.score_type)
        self._members = members
        self.estimators_ = [member.estimator for member in members]
        self.named_estimators_ = Bunch(**{name: "drop" for name, _ in self.estimators})
        self.named_estimators_.update({member.name: member.estimator for member in members})

    def _scores(self, X: Any) -> dict[str, NDArray[Any]]:
        # The base models check X, each in its own way: a pipeline may pick columns by name.
        return {member.name: member.scores(X) for member in self._members}


def _score_every_row(members: list[Member], training: Training) -> HeldOut:
    return HeldOut(
        np.arange(len(training.labels)),
        {member.name: member.scores(training.X) for member in members},
        {member.name: member.score_type for member in members},
    )


def _accuracies(held_out: HeldOut, training: Training, weights: Floats) -> dict[str, float]:
    truth = np.searchsorted(training.classes, training.labels[held_out.rows])
    return {
        name: float(np.average(scores.argmax(axis=1) == truth, weights=weights[held_out.rows]))
        for name, scores in held_out.scores.items()
    }
