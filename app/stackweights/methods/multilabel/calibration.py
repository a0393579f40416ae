"""What the methods for several labels share: margins as probabilities, calibration, thresholds."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from stackweights.core.dataset import Dataset, Floats
from stackweights.formulas.formula import Formula, apply_in_blocks
from stackweights.formulas.multilabel.chances import Chances, log_odds, pool_of
from stackweights.formulas.multilabel.rule import LabelCalibration, LabelRule
from stackweights.formulas.multilabel.thresholds import LabelThresholds
from stackweights.methods.method import Fitted
from stackweights.methods.multilabel.cells import Cells, floor_for
from stackweights.metrics.metric import Metric
from stackweights.solvers.related_logistic import Block, RelatedLogistic

OFFSET = Block(1, shared=1.0, own=0.2)
SLOPE = Block(1, shared=0.4, own=0.1, centre=1.0)

_MOST_CELLS = 200_000
# A margin further than this many typical deviations from the middle says no more.
_WILD = 8.0


def fit_chances(data: Dataset) -> Chances:
    """One logistic curve over all labels, for each model that gives margins."""
    chances = Chances.neutral(data.n_models)
    for j in (j for j, kind in enumerate(data.score_types) if kind == "margin"):
        sample = data.select([j]).scored().thinned(_MOST_CELLS, fewest_rows=500)
        margins, counts = sample.scores.ravel(), sample.weights.repeat(data.n_classes)
        middle = np.median(margins)
        deviations = np.abs(margins - middle)
        unit = float(np.quantile(deviations, 0.75) or deviations.max() or 1.0)
        standard = np.clip((margins - middle) / unit, -_WILD, _WILD)
        [[offset, slope]], _ = RelatedLogistic(
            np.array([[np.ones(len(margins)), standard]]),
            sample.labels.reshape(1, -1).astype(np.float64),
            counts[None] * sample.effective_rows,
            [Block(1, shared=5.0, own=0.1), Block(1, shared=3.0, own=0.1)],
        ).solve(fits_variances=False)
        chances.scales[j] = slope = max(slope, 1e-3) / unit
        chances.offsets[j] = offset - slope * middle
    return chances


def filled_chances(data: Dataset, chances: Chances) -> Floats:
    """[n, M, L] with the mean of the row's other models in each gap."""
    each = chances.of(data.given)
    return each if data.present is None else pool_of(each, np.ones(data.n_models), data.present)[1]


def calibrate(rule: LabelRule, data: Dataset) -> LabelRule:
    return replace(rule, calibration=fit_label_calibration(rule, data))


def fit_label_calibration(rule: LabelRule, data: Dataset) -> LabelCalibration:
    """A slope and an offset for each label, shrunk toward those of all labels."""
    if data.present is not None:
        data = replace(data, present=data.present & rule.used()).scored()
    pooled, floor = apply_in_blocks(rule, data.given)[1], floor_for(data)
    cells = Cells.choose(data, pooled, _MOST_CELLS)
    odds = log_odds(cells.of(pooled), floor)
    features = np.stack([np.ones_like(odds), odds], axis=1)
    found, _ = RelatedLogistic(features, cells.outcomes, cells.counts, [OFFSET, SLOPE]).solve()
    return LabelCalibration(found[:, 1], found[:, 0], floor)


def base_rate_logits(data: Dataset) -> Floats:
    """[L] of the labels' frequencies. Half a row keeps that of an unseen label finite."""
    return log_odds(np.minimum(data.weights @ data.labels, 1), 0.5 / data.effective_rows)


def with_thresholds(
    formula: Formula, method: Mapping[str, object], data: Dataset, metric: Metric | None = None
) -> Fitted:
    """At one half, or fitted for `metric`, which needs calibrated probabilities."""
    if metric is None or not metric.has_decision_rule:
        return Fitted(formula, method, LabelThresholds.even(data.n_classes))
    values = apply_in_blocks(formula, data.given)[1]
    return Fitted(formula, method, metric.fit_decision(values, data))
