"""Caruana's ensemble selection: add, with replacement, the model that most improves the mean."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from stackweights.core.dataset import Dataset, Floats
from stackweights.core.fields import Fields
from stackweights.core.limits import Limits
from stackweights.core.scaling import Scaling
from stackweights.formulas.rule import RuleFormula
from stackweights.methods.gaps import fill_gaps
from stackweights.methods.greedy_losses import start_ensemble
from stackweights.methods.method import FitContext, Fitted, Method, Shape
from stackweights.methods.rescaling import fit_scaling
from stackweights.methods.rules import calibrate_rule, most_probable, score_models
from stackweights.metrics.classification.brier import Brier
from stackweights.metrics.metric import Metric

_DEFAULT_ROUNDS = 40
_MOST_ROUNDS = 10_000
# Losses this close differ by rounding only.
_TIE = 1e-12


def parse(name: str, options: Mapping[str, Any], shape: Shape, limits: Limits) -> Method:
    fields = Fields(options, "method", allowed=("rounds", "calibrate"))
    rounds = fields.integer("rounds", _DEFAULT_ROUNDS, minimum=1, maximum=_MOST_ROUNDS)
    return Greedy(rounds, fields.flag("calibrate", True))


@dataclass(frozen=True)
class Greedy:
    rounds: int = _DEFAULT_ROUNDS
    calibrate: bool = True

    def fit(self, data: Dataset, context: FitContext) -> Fitted:
        scaling = fit_scaling(data)
        filled, filling = fill_gaps(data)
        formula = RuleFormula(
            "mean", select_models(filled, context.metric, self.rounds, scaling), scaling
        )
        method = {"name": "greedy", "rounds": self.rounds}
        if not self.calibrate:
            return Fitted(formula, method | {"calibrate": False})
        return Fitted(calibrate_rule(formula, filled), method, most_probable(data), filling=filling)


def select_models(data: Dataset, metric: Metric, rounds: int, scaling: Scaling) -> Floats:
    """[M] each model's share of the picks, up to the first round with the lowest loss.

    Of tied models, one that is already in goes first, then the one with the best Brier score.
    """
    ensemble = start_ensemble(data, metric, scaling)
    counts = best_counts = np.zeros(data.n_models)
    best_loss = np.inf
    briers: Floats | None = None
    for _ in range(rounds if data.n_models > 1 else 1):
        losses = ensemble.losses_with_each()
        tied = losses <= losses.min() + _TIE
        tied = tied & (counts > 0) if counts[tied].any() else tied
        if np.count_nonzero(tied) > 1:
            if briers is None:
                briers = score_models(data.thinned(500_000), Brier(), scaling)
            tied &= briers <= briers[tied].min() + _TIE
        pick = int(tied.argmax())
        ensemble.add(pick)
        counts = counts + (np.arange(data.n_models) == pick)
        if losses[pick] < best_loss - _TIE:
            best_loss, best_counts = losses[pick], counts
    return np.asarray(best_counts / best_counts.sum())
