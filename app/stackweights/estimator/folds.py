"""Out-of-fold scores from any splitter."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.model_selection import check_cv
from sklearn.utils.parallel import Parallel, delayed

from stackweights.core.dataset import Dataset, Floats, Indices
from stackweights.core.errors import InputError, show
from stackweights.core.fields import Fields
from stackweights.core.splits import FEWEST_ROWS, Split, make_splits
from stackweights.core.target import Target
from stackweights.estimator.members import AnyMember, fit_member
from stackweights.inputs.values import strata_of


def take_rows(table: Any, rows: Indices) -> Any:
    """Rows by position, in the type of `table`: a list, an array, a sparse matrix or a frame."""
    if hasattr(table, "take") and not isinstance(table, np.ndarray):  # pandas and Arrow
        return table.take(rows)
    return table[rows] if hasattr(table, "shape") else [table[row] for row in rows.tolist()]


@dataclass(frozen=True, eq=False)
class Training:
    """The rows that base models learn from. `params` holds each model's keywords for `fit`."""

    X: Any
    labels: NDArray[Any]
    classes: NDArray[Any] | None  # None for a regression
    params: Mapping[str, Mapping[str, object]]

    def fit(self, name: str, estimator: Any, rows: Indices | None = None) -> AnyMember:
        X, labels, params = self.X, self.labels, self.params[name]
        if rows is not None:
            params = {key: self._cut(value, rows) for key, value in params.items()}
            X, labels = take_rows(X, rows), labels[rows]
        return fit_member(name, estimator, X, labels, self.classes, params)

    def score(self, name: str, estimator: Any, split: Split) -> tuple[str, Floats]:
        """The type and the scores of the test rows, from a model of the training rows."""
        member = self.fit(name, estimator, split.train)
        return member.score_type, member.scores(take_rows(self.X, split.test))

    def _cut(self, value: Any, rows: Indices) -> Any:
        if hasattr(value, "__array__") and not hasattr(value, "shape"):
            value = np.asarray(value)
        shape = (len(value),) if isinstance(value, list | tuple) else getattr(value, "shape", ())
        return take_rows(value, rows) if shape[:1] == self.labels.shape else value


@dataclass(frozen=True, eq=False)
class HeldOut:
    """[len(rows), N or 1] scores by model, for the rows that some split tested."""

    rows: Indices
    scores: dict[str, Floats]
    score_types: dict[str, str]
    folds: Indices | None = None


def find_splits(
    cv: Any, training: Training, groups: Indices | None, time: Indices | None, seed: int
) -> list[Split]:
    """A number of folds is split as a fit splits, keeping to groups and time."""
    labels = training.labels
    if cv is None or isinstance(cv, Integral):
        n_splits = Fields({"cv": cv}, "").integer("cv", 5, minimum=2, maximum=100_000)
        splits = make_splits(_unscored(training, groups, time), seed, n_splits)
    elif isinstance(cv, str):
        Fields({"cv": cv}, "").refuse("cv", "Give a number of folds, a splitter, or 'prefit'.")
    else:
        splitter = check_cv(cv, labels, classifier=training.classes is not None)
        every = np.arange(len(labels))
        given = {} if groups is None else {"groups": groups}
        pairs = splitter.split(training.X, labels, **given)
        splits = [Split(every[train], every[test]) for train, test in pairs if len(test)]
    if not splits:
        raise InputError(
            "too_few_rows",
            f"'cv' made no split of these {len(labels)} rows. Give at least {FEWEST_ROWS} rows, "
            "more distinct groups or times, or a splitter of your own.",
            "cv",
        )
    for number, split in enumerate(splits):
        for row in np.intersect1d(split.train, split.test)[:1]:
            message = f"Split {number} of 'cv' has row {row} on both sides. Keep the sides apart."
            raise InputError("invalid_value", message, "cv")
    return splits


def _unscored(training: Training, groups: Indices | None, time: Indices | None) -> Dataset:
    labels, classes = training.labels, training.classes
    strata = strata_of(labels) if classes is None else np.searchsorted(classes, labels)
    no_scores, weights = np.empty((len(labels), 0, 1)), np.full(len(labels), 1 / len(labels))
    target = Target("regression") if classes is None else Target.numbered(len(classes))
    return Dataset(no_scores, labels, weights, (), (), target, None, groups, time, None, strata)


def looks_ahead_only(splits: Sequence[Split]) -> bool:
    """Whether several splits each test rows below those they train on, as for a time series."""
    return len(splits) > 1 and all(split.train.max() < split.test.min() for split in splits)


def score_out_of_fold(
    estimators: Mapping[str, BaseEstimator],
    training: Training,
    splits: Sequence[Split],
    n_jobs: int | None,
) -> HeldOut:
    """A row that several splits test gets the mean of its scores, and the first one's fold."""
    n_rows = len(training.labels)
    work = [(name, split) for name in estimators for split in splits]
    outputs = Parallel(n_jobs, return_as="generator")(
        delayed(training.score)(name, estimators[name], split) for name, split in work
    )
    width = 1 if training.classes is None else len(training.classes)
    totals = {name: np.zeros((n_rows, width)) for name in estimators}
    types: dict[str, str] = {}
    for (name, split), (score_type, scores) in zip(work, outputs, strict=True):
        np.add.at(totals[name], split.test, scores)
        check_same_type(name, types.setdefault(name, score_type), score_type)
    counts = np.bincount(np.concatenate([split.test for split in splits]), minlength=n_rows)
    rows, folds = np.flatnonzero(counts), np.zeros(n_rows, dtype=np.intp)
    for number, split in reversed(list(enumerate(splits))):
        folds[split.test] = number
    means = {name: total[rows] / counts[rows, None] for name, total in totals.items()}
    return HeldOut(rows, means, types, folds[rows] if len(splits) > 1 else None)


def check_same_type(name: str, first: str, second: str) -> None:
    """A search over `loss`, say, can end on probabilities once and on margins the next time."""
    if first != second:
        message = f"{show(name)} gave {first} scores in one fit and {second} scores in another."
        raise InputError("invalid_estimator", f"{message} Make it give one kind.", "estimators")
