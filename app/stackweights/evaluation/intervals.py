"""95% intervals: paired ones on a gain, and ones on importance from the validation fits."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stackweights.core.dataset import Dataset, Floats, Indices
from stackweights.metrics.metric import Metric, Trial

# Folds share training rows, so their errors correlate in a way that no resampling of the test
# rows shows; and the log loss has a tail that a sample understates. These factors cover that, and
# `benchmarks.honesty` measures the resulting coverage.
_WIDENING = 1.05
_LONG_TAIL_WIDENING = 1.2
_TAIL_UNITS = 15  # the fewer the units beside this, the likelier that the tail is missed
# Errors of numbers have no bound, and a sample tends to miss the rows that matter most. The more
# of its variance a few rows hold, the wider. `benchmarks.regression.intervals` measures this.
_CONCENTRATION_WIDENING, _MOST_TAIL_WIDENING = 12.0, 1.4
_LIGHT_KURTOSIS = 4.0
_ROUNDING = 1e-9  # of the score: two predictors that differ by less are the same
_TIME_BLOCKS = 40
_RESAMPLES = 200
_FEWEST_RESAMPLES = 40
_RESAMPLED_CELLS = 4_000_000


@dataclass(frozen=True)
class Gain:
    """Positive when the combiner is the better one, whatever the metric's sign."""

    estimate: float
    reach: float  # half the interval's width

    @property
    def low(self) -> float:
        return self.estimate - self.reach

    @property
    def high(self) -> float:
        return self.estimate + self.reach

    @property
    def is_claimed(self) -> bool:
        return self.low > 0

    @property
    def is_lost(self) -> bool:
        return self.high < 0

    def with_doubt(self, doubt: float) -> "Gain":
        """The same estimate, with one more independent source of error."""
        return Gain(self.estimate, float(np.hypot(self.reach, doubt)))


def independent_units(data: Dataset, rows: Indices) -> Indices:
    """[n] codes of the parts taken as independent: groups, else stretches of time, else rows."""
    if data.groups is not None:
        units = data.groups[rows]
    elif data.time is not None:
        times = data.time[rows]
        units = np.searchsorted(np.sort(times), times) * _TIME_BLOCKS // len(rows)
    else:
        return np.arange(len(rows))
    return np.unique(units, return_inverse=True)[1]


def paired_gain(
    metric: Metric, ours: Trial, theirs: Trial, units: Indices, confidence: float
) -> Gain:
    weights, n_units = ours.truth.weights, int(units.max()) + 1
    concentration = 0.0
    our_rows, their_rows = (metric.row_scores(one.truth, *one.prediction) for one in (ours, theirs))
    if our_rows is not None and their_rows is not None:
        difference = float(weights @ (our_rows - their_rows))
        by_row = weights * (our_rows - their_rows - difference)
        deviations, concentration = np.bincount(units, by_row), _concentration(by_row)
        variance, size = float(deviations @ deviations), float(weights @ their_rows)
    else:
        difference, variance, size = _resample(metric, ours, theirs, units)
    if metric.higher_is_better and metric.needs != "values":
        # One more row going either way, so that two predictors that agree on a few rows are not
        # declared equal with certainty.
        variance += float(weights @ weights) ** 2
    effective_units = 1 / float(np.sum(np.bincount(units, weights) ** 2))
    degrees = max(1.0, min(n_units, effective_units) - 1)
    widening = _WIDENING
    if metric.needs == "values":
        rows = 1 / float(weights @ weights)
        excess = _CONCENTRATION_WIDENING * max(0.0, concentration - _LIGHT_KURTOSIS / rows)
        widening += _TAIL_UNITS / (_TAIL_UNITS + rows) + min(excess, _MOST_TAIL_WIDENING)
    elif metric.has_long_tail:
        widening = _LONG_TAIL_WIDENING + _TAIL_UNITS / (_TAIL_UNITS + degrees)
    reach = (
        _t_quantile(degrees, confidence) * widening * float(np.sqrt(variance * (1 + 1 / degrees)))
    )
    gain = difference if metric.higher_is_better else -difference
    if n_units == 1:
        # One unit shows no variation, so nothing can be claimed.
        reach = max(reach, 2 * abs(gain))
    rounding = _ROUNDING * abs(size)
    return Gain(gain if abs(gain) > rounding else 0.0, reach if reach > rounding else 0.0)


def _concentration(deviations: Floats) -> float:
    """One over the number of rows that carry the variance."""
    squares = (deviations / (np.abs(deviations).max() or 1)) ** 2
    return float(squares @ squares / (squares.sum() ** 2 or 1))


def _resample(
    metric: Metric, ours: Trial, theirs: Trial, units: Indices
) -> tuple[float, float, float]:
    """The difference, its variance, and their score. The Bayesian bootstrap empties no class."""
    our_score, their_score = metric.scorer(ours), metric.scorer(theirs)
    weights, rng = ours.truth.weights, np.random.default_rng(0)
    count = np.clip(_RESAMPLED_CELLS // ours.prediction.values.size, _FEWEST_RESAMPLES, _RESAMPLES)
    differences = []
    for _ in range(count):
        drawn = weights * rng.standard_exponential(units.max() + 1)[units]
        drawn /= drawn.sum()
        differences.append(our_score(drawn) - their_score(drawn))
    size = their_score(weights)
    return our_score(weights) - size, float(np.var(differences, ddof=1)), size


def importance_intervals(importance: Floats, refits: Sequence[tuple[float, Floats]]) -> Floats:
    """[M, 2] from refits, each with its share `f` of the rows and its [M] importance.

    A refit differs from the full fit with `(1 − f) / f` times the full fit's variance; on equal
    folds this is the jackknife.
    """
    squares = [(found - importance) ** 2 * share / (1 - share) for share, found in refits]
    reach = _t_quantile(max(1, len(refits) - 1)) * np.sqrt(np.mean(squares, axis=0))
    return np.asarray(np.clip(np.column_stack([importance - reach, importance + reach]), 0, 1))


def _t_quantile(degrees: float, confidence: float = 0.95) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(degrees, (1 + confidence) / 2))
