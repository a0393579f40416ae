"""A half-life, and whether to keep a model that declined, by how well they would have done."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from stackweights.core.dataset import Dataset, Floats, Indices
from stackweights.core.splits import Split
from stackweights.core.target import Prediction, Truth
from stackweights.fitting.drift.declines import Decline
from stackweights.fitting.drift.half_life import NEVER, ages_of, faded, rounded
from stackweights.methods.method import FitContext, Fitted, Method
from stackweights.problems.problem import Problem

# Each half-life on trial is the age of this share of the latest rows.
_SHARES = (1 / 3, 1 / 9, 1 / 27)
_FEWEST_ROWS = 30  # that a half-life leaves, and that the trial tests on
_WINDOWS = 2
_LARGEST_WINDOW = 1 / 8
_MOST_ROWS = 20_000
_PERIODS = 10
_SIGMAS_TO_DEPART = 1.5


@dataclass(frozen=True)
class Plan:
    half_life: float = NEVER
    left_out: tuple[int, ...] = ()

    def fit(self, method: Method, data: Dataset, context: FitContext) -> Fitted:
        kept = np.setdiff1d(np.arange(data.n_models), self.left_out)
        fitted = method.fit(faded(data, self.half_life).select(kept).scored(), context)
        return fitted.widen(kept, data.n_models)


def choose_plan(
    method: Method,
    problem: Problem,
    data: Dataset,
    context: FitContext,
    declines: Sequence[Decline],
) -> Plan:
    """The simplest plan stands, unless another would have done clearly better on the latest rows.

    After a decline, the simplest is to leave the model out and to forget slowly.
    """
    assert data.clock is not None
    simplest, window = Plan(), _LARGEST_WINDOW
    if declines:
        left_out = tuple(one.model for one in declines) if len(declines) < data.n_models else ()
        simplest = Plan(rounded(float(ages_of(data).max()), data.clock), left_out)
        # Only rows after the change can judge, and some of them must be left to learn from.
        window = min(window, max(one.recent_rows for one in declines) / data.n_rows / 3)
    sample = data.thinned(_MOST_ROWS * data.scores[0].size)
    splits = list(_latest_splits(sample, window))
    if sum(len(split.test) for split in splits) < _FEWEST_ROWS:
        return simplest
    tested = np.concatenate([split.test for split in splits])

    def predict(plan: Plan, split: Split) -> Prediction:
        train = sample.take(split.train)
        fitted = plan.fit(method, train, context)
        if sample.present is not None:
            fitted = problem.baselines(train, context.metric).taking_gaps(fitted)
        return fitted.predict(sample.take(split.test))

    @cache
    def losses(plan: Plan) -> Floats:
        prediction = Prediction.join([predict(plan, split) for split in splits])
        return _jackknife(sample, tested, prediction, context)

    tried, ladder = [simplest], _half_lives(data)
    for left_out in dict.fromkeys([simplest.left_out, ()]):
        last = losses(simplest)[0] if left_out == simplest.left_out else np.inf
        for half_life in ladder:
            tried.append(Plan(half_life, left_out))
            if losses(tried[-1])[0] >= last:
                break
            last = losses(tried[-1])[0]
    clear = (plan for plan in tried if _is_clear(losses(simplest) - losses(plan)))
    return min(clear, key=lambda plan: float(losses(plan)[0]), default=simplest)


def _half_lives(data: Dataset) -> list[float]:
    assert data.clock is not None
    shares = [share for share in _SHARES if 3 * share * data.effective_rows >= _FEWEST_ROWS]
    spans = (rounded(float(age), data.clock) for age in np.quantile(ages_of(data), shares))
    return [span for span in dict.fromkeys(spans) if span > 0]


def _latest_splits(data: Dataset, window: float) -> Iterator[Split]:
    """Windows that end with the latest row, and the rows before them."""
    assert data.time is not None
    order = np.argsort(data.time, kind="stable")
    times, end = data.time[order], data.n_rows
    for _ in range(_WINDOWS):
        start = int(np.searchsorted(times, times[end - max(1, int(window * data.n_rows))]))
        train, test = np.sort(order[:start]), order[start:end]
        if data.groups is not None:
            apart = train[~np.isin(data.groups[train], data.groups[test])]
            # Groups that run through the whole time, such as shops, cannot be kept whole.
            train = apart if 2 * len(apart) > len(train) else train
        if 3 * len(train) < data.n_rows or (data.labels[train] == data.labels[train[0]]).all():
            return
        yield Split(train, test)
        end = start


def _jackknife(data: Dataset, rows: Indices, prediction: Prediction, context: FitContext) -> Floats:
    """The loss on all the rows, and then without each period. Rows of one time err together."""
    assert data.time is not None
    times = data.time[rows]
    periods = np.searchsorted(np.sort(times), times) * _PERIODS // len(rows)
    left_out = [-1, *np.unique(periods)] if periods.any() else [-1]
    kept = (np.flatnonzero(periods != period) for period in left_out)
    return np.array(
        [context.metric.loss(Truth.of(data, rows[k]), *prediction.take(k)) for k in kept]
    )


def _is_clear(gains: Floats) -> bool:
    if (freedom := len(gains) - 2) < 1:
        return False
    # Close to Student's t: a few periods say little about their own spread.
    needed = _SIGMAS_TO_DEPART * (1 + 1 / freedom)
    return bool(gains[0] > needed * np.sqrt(freedom) * gains[1:].std())
