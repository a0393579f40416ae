"""The threshold or class offsets that suit a metric, without chasing noise.

Calibrated probabilities already say which rule is best in expectation. So the search counts each
row partly as its label and partly as its probabilities, and trusts labels as they grow numerous.
"""

from collections.abc import Callable

import numpy as np

from stackweights.core.dataset import Floats
from stackweights.core.target import Labelled
from stackweights.formulas.decision import Decision, Offsets, Threshold

# From each class's correct, true and predicted weight, and the positive class.
ScoreTotals = Callable[[Floats, Floats, Floats, int], Floats]

# With this many rows in a typical smaller class, labels and probabilities count equally.
_ROWS_FOR_HALF_TRUST = 10_000
_MOVES = np.linspace(-8, 8, 321)
_MOVE_COST = 0.2
_SWEEPS = 3
_SMALLEST_PROBABILITY = 1e-300


def search_decision(
    probabilities: Floats, truth: Labelled, score: ScoreTotals, start: Callable[[Floats], Floats]
) -> Decision:
    """From [n, N] probabilities, which should be held-out ones."""
    offsets, positive = _search_offsets(probabilities, truth, score, start), truth.target.positive
    if len(offsets) > 2:
        return Offsets(offsets - offsets.max())
    return Threshold(float(1 / (1 + np.exp(offsets[positive] - offsets[1 - positive]))))


def _search_offsets(
    probabilities: Floats, truth: Labelled, score: ScoreTotals, start: Callable[[Floats], Floats]
) -> Floats:
    """[N] by coordinate ascent."""
    positive = truth.target.positive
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
    offsets = start(np.where(shares > 0, mass.sum(axis=0) + 0.5 / size, 1.0))
    for _ in range(1 if n_classes == 2 else _SWEEPS):
        before = offsets.copy()
        for k in [positive] if n_classes == 2 else np.flatnonzero(shares):
            scores = _score_moves(logs + offsets, mass, int(k), score, positive)
            # A move has to be worth more than a fraction of a row.
            offsets[k] += _MOVES[np.argmax(scores - _MOVE_COST / size * np.abs(_MOVES))]
        if np.array_equal(before, offsets):
            break
    return offsets


def _score_moves(ranked: Floats, mass: Floats, k: int, score: ScoreTotals, positive: int) -> Floats:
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
    return score(hits, mass.sum(axis=0), called, positive)
