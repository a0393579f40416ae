"""From a list of estimators to a fitted stack."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import Bunch, indexable
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import validate_data

from stackweights.client import Client
from stackweights.core.dataset import Floats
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
from stackweights.estimator.members import AnyMember, adopt_member
from stackweights.fitting.result import FitResult
from stackweights.fitting.run import fit
from stackweights.inputs.row_fields import read_codes, read_time, read_weights


class Stack(BaseCombining, Composition):
    """Cross-validate the members, fit a combiner on their scores, and refit those that it uses."""

    __metadata_request__fit: ClassVar = dict.fromkeys(ROW_PARAMETERS, True)

    cv: Any
    url: str | None
    n_jobs: int | None

    def fit(self, X: Any, y: Any, **params: Any) -> Self:
        """`params` may hold `sample_weight`, `groups` and `time`, one value per row.

        `name__option` goes to the `fit` of the member of that name, cut to each fold's rows if it
        has a value for each. With scikit-learn's metadata routing on, members also get what they
        request.
        """
        estimators = self._checked_estimators()
        labels = self._start_fit(y)
        X = indexable(X, labels)[0]
        validate_data(self, X, skip_check_array=True)
        is_prefit = isinstance(self.cv, str) and self.cv == "prefit"
        classes = getattr(self, "classes_", None)
        training = Training(X, labels, classes, self._route(params, is_prefit))
        weights = read_weights(params.get("sample_weight"), range(len(labels)))
        groups = read_codes(params.get("groups"), "groups", range(len(labels)))
        time = read_time(params.get("time"), range(len(labels)))[0]
        seed = self._seed()
        self._prepare(estimators)
        self._check_options(estimators, labels)

        if is_prefit:
            members = [adopt_member(*pair, classes) for pair in estimators.items()]
            held_out = _score_every_row(members, training)
        else:
            splits = find_splits(self.cv, training, groups, time, seed)
            held_out = score_out_of_fold(estimators, training, splits, self.n_jobs)
            if time is None and looks_ahead_only(splits):
                time = np.arange(len(labels))
        by_row = {"sample_weight": weights, "groups": groups, "time": time}
        further = {"seed": seed, **self._describe(training, held_out, weights)}
        result = self._combine(held_out, labels, by_row, further)

        needed = result.combiner.required_models
        if not is_prefit:
            refits = (delayed(training.fit)(name, estimators[name]) for name in needed)
            members = Parallel(self.n_jobs)(refits)
        self._keep([member for member in members if member.name in needed], held_out)
        self.result_ = result
        return self

    def _prepare(self, estimators: dict[str, BaseEstimator]) -> None:
        """Check the parameters that only one kind of stack has, before anything is trained."""

    def _describe(
        self, training: Training, held_out: HeldOut, weights: Floats
    ) -> dict[str, object]:
        """Further fields of the combiner's fit."""
        return {}

    def _combine(
        self,
        held_out: HeldOut,
        labels: NDArray[Any],
        by_row: Mapping[str, NDArray[Any] | None],
        further: Mapping[str, object],
    ) -> FitResult:
        rows = held_out.rows
        fields: dict[str, object] = {
            name: values[rows] for name, values in by_row.items() if values is not None
        }
        fields |= {
            "folds": held_out.folds,
            "score_types": held_out.score_types,
            **further,
        }
        if self.url is None:
            return self._fit_combiner(fit, held_out.scores, labels[rows], **fields)
        with Client(self.url) as client:
            return self._fit_combiner(client.fit, held_out.scores, labels[rows], **fields)

    def _keep(self, members: list[AnyMember], held_out: HeldOut) -> None:
        for member in members:
            check_same_type(member.name, held_out.score_types[member.name], member.score_type)
        self._members = members
        self.estimators_ = [member.estimator for member in members]
        self.named_estimators_ = Bunch(**{name: "drop" for name, _ in self.estimators})
        self.named_estimators_.update({member.name: member.estimator for member in members})

    def _scores(self, X: Any) -> dict[str, NDArray[Any]]:
        # The base models check X, each in its own way: a pipeline may pick columns by name.
        return {member.name: member.scores(X) for member in self._members}


def _score_every_row(members: list[AnyMember], training: Training) -> HeldOut:
    return HeldOut(
        np.arange(len(training.labels)),
        {member.name: member.scores(training.X) for member in members},
        {member.name: member.score_type for member in members},
    )
