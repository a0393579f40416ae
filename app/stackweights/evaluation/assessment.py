"""Scoring predictions against the truth. Nothing here fits, so a saved combiner can be assessed."""

from collections.abc import Iterable, Sequence

import numpy as np

from stackweights.core.dataset import Dataset, Indices
from stackweights.core.errors import InputError
from stackweights.core.target import Prediction, Truth
from stackweights.evaluation.intervals import Gain, independent_units, paired_gain
from stackweights.metrics.choosing import metrics_of, required_parameters
from stackweights.metrics.metric import Metric, Trial
from stackweights.problems.problem import Problem


class Assessor:
    """Holds the rows that predictions are for: the test rows of each fold in turn, or all rows."""

    def __init__(self, data: Dataset, tests: Sequence[Indices] | None = None) -> None:
        tests = tests or [np.arange(data.n_rows)]
        self.rows = np.concatenate(tests)
        self.truth = Truth.of(data, self.rows)
        self._units = independent_units(data, self.rows)
        ends = np.cumsum([len(test) for test in tests])
        self._folds = [slice(end - len(test), end) for end, test in zip(ends, tests, strict=True)]

    def trial(self, prediction: Prediction, *, is_blind: bool = False) -> Trial:
        return Trial(self.truth, prediction, self._folds, is_blind)

    def score(self, metric: Metric, trial: Trial) -> float:
        return metric.scorer(trial)(self.truth.weights)

    def score_all(self, metrics: Iterable[Metric], trial: Trial) -> dict[str, float]:
        return {metric.name: self.score(metric, trial) for metric in metrics}

    def gain(self, metric: Metric, ours: Trial, theirs: Trial, confidence: float = 0.95) -> Gain:
        """Of `ours` over `theirs`, paired row by row."""
        gain = paired_gain(metric, ours, theirs, self._units, confidence)
        if theirs.is_blind:
            return gain.with_doubt(metric.luck_of_guessing(len(self.rows) / len(self._folds)))
        return gain


def reported_metrics(problem: Problem, chosen: Metric, data: Dataset) -> list[Metric]:
    """The chosen metric, and every other that needs no parameter and can score these rows."""
    kinds = metrics_of(problem.metric_problems)
    plain = [
        kinds[name]()
        for name in dict.fromkeys([*problem.headline_metrics, *kinds])
        if kinds[name].is_always_reported and not required_parameters(kinds[name])
    ]
    found = {metric.name: metric for metric in plain if _can_score(metric, data)}
    return list((found | {chosen.name: chosen}).values())


def _can_score(metric: Metric, data: Dataset) -> bool:
    try:
        metric.check(data)
    except InputError:
        return False
    return True
