"""`equal`, `median`, `best_single` and `greedy` for several labels, which share the weights."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from stackweights.core.dataset import Dataset, Floats
from stackweights.core.fields import Fields
from stackweights.core.limits import Limits
from stackweights.formulas.multilabel.chances import sigmoid
from stackweights.formulas.multilabel.rule import LabelRule
from stackweights.methods import greedy
from stackweights.methods.method import FitContext, Fitted, Method, Shape
from stackweights.methods.multilabel.calibration import (
    base_rate_logits,
    calibrate,
    fit_chances,
    with_thresholds,
)
from stackweights.metrics.metric import Metric

_GREEDY_CELLS = 1_000_000
# Losses this close differ by rounding only.
_TIE = 1e-12


def parse(name: str, options: Mapping[str, Any], shape: Shape, limits: Limits) -> Method:
    if name in ("equal", "median"):
        Fields(options, "method", allowed=())
        return FixedRule(name)
    if name == "best_single":
        return Selected(None, Fields(options, "method", ("calibrate",)).flag("calibrate", True))
    of_classes = greedy.parse(name, options, shape, limits)
    assert isinstance(of_classes, greedy.Greedy)
    return Selected(of_classes.rounds, of_classes.calibrate)


@dataclass(frozen=True)
class FixedRule:
    name: str

    def fit(self, data: Dataset, context: FitContext) -> Fitted:
        weights = np.full(data.n_models, 1 / data.n_models)
        rule = LabelRule("mean" if self.name == "equal" else "median", weights, fit_chances(data))
        return with_thresholds(rule, {"name": self.name}, data)


@dataclass(frozen=True)
class Selected:
    """Caruana's ensemble selection. Without `rounds` it stops at the best single model."""

    rounds: int | None
    calibrate: bool

    def fit(self, data: Dataset, context: FitContext) -> Fitted:
        chances = fit_chances(data)
        sample = data.thinned(_GREEDY_CELLS, fewest_rows=1_000) if self.rounds else data
        weights = _select(chances.of(sample.given), sample, context.metric, self.rounds or 1)
        rule = LabelRule("mean", weights, chances)
        method = (
            {"name": "greedy", "rounds": self.rounds} if self.rounds else {"name": "best_single"}
        )
        if not self.calibrate:
            return with_thresholds(rule, {**method, "calibrate": False}, data)
        return with_thresholds(calibrate(rule, data), method, data, context.metric)


def _select(each: Floats, data: Dataset, metric: Metric, rounds: int) -> Floats:
    """[M] each model's share of the picks, up to the first round with the lowest loss."""
    total, counts = np.zeros(data.labels.shape), np.zeros(data.n_models)
    present = np.ones((1, data.n_models), bool) if data.present is None else data.present
    each *= present[:, :, None]
    base_rate = sigmoid(base_rate_logits(data))

    def mean_with(model: int) -> Floats:
        picked = (present @ counts + present[:, model])[:, None]
        mean = (total + each[:, model]) / np.maximum(picked, 1)
        return mean if picked.all() else np.where(picked > 0, mean, base_rate)

    lowest, best = np.inf, counts
    for size in range(1, 1 + (rounds if data.n_models > 1 else 1)):
        losses = np.array([metric.loss(data, mean_with(j)) for j in range(data.n_models)])
        # Of tied models, one that is already in goes first.
        pick = int(np.argmin(losses - _TIE * (counts > 0)))
        total += each[:, pick]
        counts[pick] += 1
        if losses[pick] < lowest - _TIE:
            lowest, best = losses[pick], counts / size
    return best
