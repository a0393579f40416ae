"""Orderings of algorithms from their history, each task weighted by its similarity.

Q(a ≻ b) = (Σ_{a won} Sim − Σ_{b won} Sim) / Σ Sim,  over the tasks that compare a and b
"""

import itertools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stackweights.core.dataset import Floats, Mask
from stackweights.prior.history import History

_UNDERFLOW = 1e-100  # its square must still be a normal number
_SHORT_OF_CERTAIN = 0.999  # an estimate must not outrank what was observed
_ROUNDING = 12  # decimals, so that wins and losses of equal weight cancel exactly


@dataclass(frozen=True)
class Comparison:
    """`better` against `worse`. With a reliability of 0 the history favours neither."""

    better: str
    worse: str
    reliability: float
    margin: float | None  # the expected difference in `metric`, positive in favour of `better`
    metric: str | None
    tasks: int
    effective_tasks: float


class TaskWeights:
    """Similarities from their logarithms, where −∞ leaves a task out."""

    def __init__(self, log_similarities: Floats) -> None:
        self._logs = log_similarities
        self._counted = np.isfinite(log_similarities)
        self._all_counted = bool(self._counted.all())
        self._weights = _rescaled(log_similarities)
        self._tilt: Floats | None = None

    def tilted(self, tilt: Floats) -> "TaskWeights":
        """With means corrected by a regression: see `observing.py`."""
        tilted = copy(self)
        tilted._tilt = tilt
        return tilted

    def shares(self) -> Floats:
        """[tasks] summing to 1, unless every task is left out."""
        return self._weights / max(float(self._weights.sum()), 1.0)

    def mean(self, values: NDArray[Any], tasks: Mask) -> float | None:
        """Of [tasks] finite values, over these tasks. None if none of them counts."""
        weights, total = self.of(tasks)
        return self.mean_by(values, weights, total) if total else None

    def mean_by(self, values: NDArray[Any], weights: Floats, total: float) -> float:
        mean = float(weights.dot(values)) / total
        if self._tilt is not None:
            mean += float((weights * self._tilt).dot(values - mean)) / total
        return mean

    def count(self, tasks: Mask) -> int:
        return int(np.count_nonzero(tasks if self._all_counted else tasks & self._counted))

    def of(self, tasks: Mask) -> tuple[Floats, float]:
        """Weights that are 0 outside these tasks and do not underflow inside, and their sum."""
        weights = self._weights * tasks
        total = float(weights.sum())
        if total < _UNDERFLOW:
            weights = _rescaled(np.where(tasks, self._logs, -np.inf))
            total = float(weights.sum())
        return weights, total


def _rescaled(logs: Floats) -> Floats:
    top = logs.max(initial=-np.inf)
    return np.exp(logs - top) if np.isfinite(top) else np.zeros_like(logs)


def compare_all(
    history: History, weights: TaskWeights, algorithms: Sequence[str]
) -> list[Comparison]:
    """Every pair that has met, the most reliable first."""
    pairs = itertools.combinations(sorted(algorithms), 2)
    found = [one for a, b in pairs if (one := _compare(history, weights, a, b))]
    return sorted(found, key=lambda one: -one.reliability)


def _compare(history: History, weights: TaskWeights, a: str, b: str) -> Comparison | None:
    pair = history.meetings(a, b)
    shares, total = weights.of(pair.met) if pair.count else (np.empty(0), 0.0)
    if total == 0:
        return None
    q = max(-1.0, min(1.0, round(weights.mean_by(pair.signs, shares, total), _ROUNDING)))
    effective = total * total / float(shares.dot(shares))
    if pair.scored is not pair.met:
        shares, total = weights.of(pair.scored)
    better, worse, sign = (a, b, 1) if q >= 0 else (b, a, -1)
    first, second = pair.scores
    margin = sign * weights.mean_by(first - second, shares, total) if total else None
    metric = pair.metric if total else None
    return Comparison(better, worse, abs(q), margin, metric, weights.count(pair.met), effective)


def with_observed(
    comparisons: Sequence[Comparison], observed: Mapping[str, float], metric: str
) -> list[Comparison]:
    """Between two observed algorithms their scores decide. Higher is better in `observed`."""
    past = {frozenset((one.better, one.worse)): one for one in comparisons}
    certain = []
    for a, b in itertools.combinations(sorted(observed, key=lambda name: -observed[name]), 2):
        met, lead = past.pop(frozenset((a, b)), None), observed[a] - observed[b]
        evidence = (met.tasks, met.effective_tasks) if met else (0, 0.0)
        certain.append(Comparison(a, b, float(lead > 0), lead, metric, *evidence))
    rest = [replace(c, reliability=min(c.reliability, _SHORT_OF_CERTAIN)) for c in past.values()]
    return sorted(certain + rest, key=lambda one: -one.reliability)


def mean_reliabilities(comparisons: Sequence[Comparison]) -> dict[str, float]:
    """Each algorithm's mean Q against those it has met."""
    found: dict[str, list[float]] = defaultdict(list)
    for one in comparisons:
        found[one.better].append(one.reliability)
        found[one.worse].append(-one.reliability)
    return {name: sum(values) / len(values) for name, values in found.items()}


def rank(comparisons: Sequence[Comparison]) -> list[str]:
    """Tideman's ranked pairs: keep each ordering unless more reliable ones imply its reverse.

    `comparisons` come the most reliable first. Mean Q settles what they leave open.
    """
    means = mean_reliabilities(comparisons)
    below: dict[str, set[str]] = {name: set() for name in means}
    for one in comparisons:
        settled = one.worse in below[one.better] or one.better in below[one.worse]
        if one.reliability > 0 and not settled:
            gained = below[one.worse] | {one.worse}
            for name, beaten in below.items():
                if name == one.better or one.better in beaten:
                    beaten |= gained
    # The relation is transitive, so an algorithm has more below it than any that it beats.
    return sorted(means, key=lambda name: (-len(below[name]), -means[name], name))


def triple_reliability(
    history: History, weights: TaskWeights, order: Sequence[str]
) -> tuple[float | None, int]:
    """The weighted share of tasks that show a ≻ b ≻ c, and how many tasks could have."""
    met = shown = np.ones(history.n_tasks, dtype=bool)
    for a, b in itertools.pairwise(order):
        pair = history.meetings(min(a, b), max(a, b))
        met, shown = met & pair.met, shown & (pair.signs == (1 if a < b else -1))
    shares, total = weights.of(met)
    if total == 0:
        return None, 0
    return max(
        0.0, min(1.0, round(weights.mean_by(shown, shares, total), _ROUNDING))
    ), weights.count(met)
