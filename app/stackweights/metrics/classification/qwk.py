"""Cohen's kappa with quadratic weights, on the classes' positions."""

import numpy as np

from stackweights.core.dataset import Floats
from stackweights.core.target import Labelled, Target
from stackweights.formulas.cut_points import CutPoints, expected_positions
from stackweights.formulas.decision import Decision
from stackweights.metrics.confusion import ConfusionMetric, ratio
from stackweights.metrics.metric import METRICS

# With this many rows for each cut, the labels and a straight line through them count equally.
_ROWS_FOR_HALF_TRUST = 10_000
_MOST_ROUNDS = 30


@METRICS.add
class QuadraticKappa(ConfusionMetric):
    name = "qwk"
    title = "quadratic weighted kappa"
    aliases = ("quadratic_kappa", "quadratic_weighted_kappa")
    has_decision_rule = decides_for_every_method = True
    is_always_reported = False

    def score_confusion(self, counts: Floats, target: Target) -> Floats:
        positions = np.arange(target.width)
        squares = (positions[:, None] - positions) ** 2.0
        true, called = counts.sum(axis=-1), counts.sum(axis=-2)
        by_chance = ((true @ squares) * called).sum(axis=-1) / true.sum(axis=-1)
        return ratio(by_chance - (counts * squares).sum(axis=(-2, -1)), by_chance)

    def fit_decision(self, values: Floats, truth: Labelled) -> Decision:
        """The exact best cuts for labels that are smoothed toward their regression line.

        Kappa is a ratio of sums over the rows. So at the best kappa `κ`, a row belongs above cut
        `k` if its expected label is above `mean + κ · (k + ½ − mean)`, and repeating that
        choice finds `κ` (Dinkelbach's method).
        """
        halves = np.arange(values.shape[1] - 1) + 0.5
        points, codes = np.unique(expected_positions(values).round(9), return_inverse=True)
        weights = np.bincount(codes, truth.weights).astype(np.float64)
        observed = np.bincount(codes, truth.weights * truth.labels) / weights
        mean, centre = float(weights @ observed), float(weights @ points)
        covariance = float(weights @ ((points - centre) * (observed - mean)))
        if covariance <= 1e-15:
            return CutPoints(halves)
        slope = covariance / float(weights @ (points - centre) ** 2)
        rows = 1 / (truth.weights @ truth.weights) / len(halves)
        trust = rows / (rows + _ROWS_FOR_HALF_TRUST)
        smoothed = trust * (observed - mean) + (1 - trust) * slope * (points - centre)
        # Entry i is of the rows from point i upward.
        weight_above, excess_above = _sums_from(weights), _sums_from(weights * smoothed)
        variance, kappa = float(truth.weights @ (truth.labels - mean) ** 2), 0.0
        for _ in range(_MOST_ROUNDS):
            bars = kappa * (halves - mean)
            starts = np.array([np.argmax(excess_above - bar * weight_above) for bar in bars])
            by_chance = variance + mean**2 + 2 * (halves - mean) @ weight_above[starts]
            before, kappa = kappa, 2 * excess_above[starts].sum() / by_chance
            if kappa <= before + 1e-12:
                break
        # Between two rows, or past the last, the line says where the cut falls.
        edges = np.concatenate([[-np.inf], points, [np.inf]])
        gaps = np.diff(edges)[starts].clip(max=1)
        lowest, highest = edges[starts] + gaps / 10, edges[starts + 1] - gaps / 10
        return CutPoints(np.sort(np.clip(centre + bars / slope, lowest, highest)))


def _sums_from(values: Floats) -> Floats:
    return np.append(np.cumsum(values[::-1])[::-1], 0.0)
