"""The threshold or class offsets that suit a metric, without chasing noise.

Calibrated probabilities already say which rule is best in expectation. So the search counts each
row partly as its label and partly as its probabilities, and trusts labels as they grow numerous.
"""

import numpy as np

from stackweights.core.dataset import Floats
from stackweights.formulas.decision import TIE_TOLERANCE, Decision
from stackweights.metrics.scoring import Labelled, Metric, score_totals

# With this many rows in a typical smaller class, labels and probabilities count equally.
_ROWS_FOR_HALF_TRUST = 10_000
_MOVES = np.linspace(-8, 8, 321)
_MOVE_COST = 0.2
_SWEEPS = 3
_SMALLEST_PROBABILITY = 1e-300


def fit_decision(probabilities: Floats, truth: Labelled, metric: Metric) -> Decision:
    """From [n, N] probabilities, which should be held-out ones."""
    if metric.name == "recall_at_fpr":
        return _at_false_positive_rate(probabilities, truth, metric.fpr or 0.0)
    if not metric.needs_labels:
        return Decision()
    offsets = _search_offsets(probabilities, truth, metric.name)
    if len(offsets) > 2:
        return Decision(offsets=offsets - offsets.max())
    lead = offsets[truth.positive] - offsets[1 - truth.positive]
    return Decision(threshold=float(1 / (1 + np.exp(lead))))


def _search_offsets(probabilities: Floats, truth: Labelled, name: str) -> Floats:
    """[N] by coordinate ascent."""
    n_rows, n_classes = probabilities.shape
    size = 1 / (truth.weights @ truth.weights)
    shares = np.bincount(truth.labels, truth.weights, n_classes)
    rows = size * (1 - shares.max()) / (n_classes - 1)
    trust = rows / (rows + _ROWS_FOR_HALF_TRUST)
    mass = (1 - trust) * probabilities * truth.weights[:, None]
    mass[np.arange(n_rows), truth.labels] += trust * truth.weights
    # A class with no rows says nothing about the metric, and must not be favoured for being rare.
    mass[:, shares == 0] = 0
    logs = np.log(np.maximum(probabilities, _SMALLEST_PROBABILITY))
    offsets = np.zeros(n_classes)
    if name == "balanced_accuracy":
        offsets = -np.log(np.where(shares > 0, mass.sum(axis=0) + 0.5 / size, 1.0))
    for _ in range(1 if n_classes == 2 else _SWEEPS):
        before = offsets.copy()
        for k in [truth.positive] if n_classes == 2 else np.flatnonzero(shares):
            scores = _score_moves(logs + offsets, mass, int(k), name, truth.positive)
            # A move has to be worth more than a fraction of a row.
            offsets[k] += _MOVES[np.argmax(scores - _MOVE_COST / size * np.abs(_MOVES))]
        if np.array_equal(before, offsets):
            break
    return offsets


def _score_moves(ranked: Floats, mass: Floats, k: int, name: str, positive: int) -> Floats:
    """The metric for each move of class `k`'s offset. `mass` is [n, N] weight by true class."""
    n_rows, n_classes = ranked.shape
    own = ranked[:, k].copy()
    ranked[:, k] = -np.inf
    rivals, everyone = ranked.argmax(axis=1), np.arange(n_rows)
    # From this move on, the row goes to class k and no longer to its rival.
    switch = np.searchsorted(_MOVES, ranked[everyone, rivals] - own)

    def totals(if_rival: Floats, if_own: Floats) -> Floats:
        """[moves, N] sums by predicted class."""
        cells = np.bincount(switch * n_classes + rivals, if_rival, (len(_MOVES) + 1) * n_classes)
        sums = np.cumsum(cells.reshape(-1, n_classes)[::-1], axis=0)[-2::-1]
        sums[:, k] = np.cumsum(np.bincount(switch, if_own, len(_MOVES) + 1))[:-1]
        return np.asarray(sums, dtype=np.float64)

    weights = mass @ np.ones(n_classes)
    hits, called = totals(mass[everyone, rivals], mass[:, k]), totals(weights, weights)
    return score_totals(name, hits, mass.sum(axis=0), called, positive)


def _at_false_positive_rate(probabilities: Floats, truth: Labelled, rate: float) -> Decision:
    n_classes = probabilities.shape[1]
    if n_classes == 2:
        return Decision(threshold=_threshold(probabilities, truth, truth.positive, rate))
    # One label a row cannot hold every class to the rate: pick the class furthest past its own.
    thresholds = [_threshold(probabilities, truth, k, rate) for k in range(n_classes)]
    has_rows = np.bincount(truth.labels, minlength=n_classes) > 0
    offsets = -np.log(np.where(has_rows, thresholds, 1.0))
    return Decision(offsets=offsets - offsets.max())


def _threshold(probabilities: Floats, truth: Labelled, k: int, rate: float) -> float:
    """Just above the negative at which new rows' expected false-positive rate stays in `rate`."""
    is_negative = truth.labels != k
    if not is_negative.any():
        return 0.5
    scores, weights = probabilities[is_negative, k], truth.weights[is_negative]
    order = np.argsort(-scores)
    # A new negative outranks the r-th highest of n with a chance of r / (n + 1).
    chances = np.cumsum(weights[order]) / (weights.sum() + weights @ weights / weights.sum())
    last = max(0, int(np.searchsorted(chances, rate, side="right")) - 1)
    return float(scores[order[last]] + 2 * TIE_TOLERANCE)
