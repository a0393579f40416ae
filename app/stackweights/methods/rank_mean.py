"""`rank_mean`: the mean of the models' ranks, frozen at the fit so that a row stands alone."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from stackweights.core.dataset import Dataset, Floats
from stackweights.core.fields import Fields
from stackweights.core.limits import Limits
from stackweights.formulas.formula import apply_in_blocks
from stackweights.formulas.ranks import RankFormula
from stackweights.formulas.rule import CALIBRATION_FLOOR
from stackweights.methods.calibration import fit_calibration
from stackweights.methods.method import FitContext, Fitted, Method, Shape
from stackweights.methods.rules import most_probable

_FEWEST_KNOTS, _MOST_KNOTS = 8, 101
_KNOTS_IN_ALL = 20_000
_SAMPLE_CELLS = 4_000_000


def parse(name: str, options: Mapping[str, object], shape: Shape, limits: Limits) -> Method:
    return RankMean(Fields(options, "method", allowed=("calibrate",)).flag("calibrate", True))


@dataclass(frozen=True)
class RankMean:
    calibrate: bool = True

    def fit(self, data: Dataset, context: FitContext) -> Fitted:
        data = data.thinned(_SAMPLE_CELLS)
        size = np.clip(_KNOTS_IN_ALL // data.scores[0].size, _FEWEST_KNOTS, _MOST_KNOTS)
        # Closer toward the ends, where a rare class is told from the rest.
        levels = (1 - np.cos(np.linspace(0, np.pi, size))) / 2
        knots, ranks = np.zeros((2, data.n_models, data.n_classes, size))
        for j, k in np.ndindex(knots.shape[:2]):
            rows = slice(None) if data.present is None else data.present[:, j]
            if len(scores := data.scores[rows, j, k]):
                knots[j, k], ranks[j, k] = _freeze(scores, data.weights[rows], levels)
        formula = RankFormula(knots, ranks)
        if not self.calibrate:
            return Fitted(formula, {"name": "rank_mean", "calibrate": False})
        shares, _ = apply_in_blocks(formula, data.given)
        calibration = fit_calibration(np.log(shares + CALIBRATION_FLOOR), data)
        formula = replace(formula, calibration=calibration)
        return Fitted(formula, {"name": "rank_mean"}, most_probable(data))


def _freeze(scores: Floats, weights: Floats, levels: Floats) -> tuple[Floats, Floats]:
    """The scores at these levels, and their ranks. Equal scores share the middle of theirs."""
    distinct, positions = np.unique(scores, return_inverse=True)
    mass = np.bincount(positions, weights) / weights.sum()
    ranks = np.cumsum(mass) - mass / 2
    chosen = np.rint(np.interp(levels, ranks, np.arange(len(ranks)))).astype(np.intp)
    return distinct[chosen], np.clip(np.maximum.accumulate(ranks[chosen]), 0, 1)
