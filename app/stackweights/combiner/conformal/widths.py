"""The shape of an interval: wider where the models disagree, and longer on one side."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from stackweights.combiner.conformal.quantiles import conformal_quantiles
from stackweights.core.dataset import Floats, Mask, Scores, row_blocks
from stackweights.core.fields import Fields

_POWERS = (0.25, 0.5, 0.75, 1.0)
_SKEWS = (1 / 4, 1 / 2.5, 1 / 1.5, 1.5, 2.5, 4.0)
_JUDGED_AT = np.array([0.8, 0.85, 0.9, 0.95])
_FEWEST_ROWS = 40
_MOST_ROWS = 20_000
# A shape must narrow the intervals by this over √rows, which is about what luck would.
_LUCK = 0.5
# Of the typical disagreement. Models that happen to agree may still all be wrong.
_LEAST_DISAGREEMENT = 0.2


def disagreement(scores: Scores, predicted: Floats, used: Mask) -> Floats:
    """[n] the mean distance of the used models from the prediction; NaN if none gave a score."""
    spreads = np.empty(len(scores))
    for rows in row_blocks(scores.values):
        counted = used[None] if scores.present is None else scores.present[rows] & used
        distances = np.abs(scores.values[rows, :, 0] - predicted[rows, None]) * counted
        with np.errstate(invalid="ignore"):
            spreads[rows] = distances.sum(axis=1) / counted.sum(axis=1)
    return spreads


@dataclass(frozen=True)
class Widths:
    typical: float  # disagreement
    power: float = 0.0
    skew: float = 1.0  # the reach above the prediction, over that below it

    @classmethod
    def choose(cls, errors: Floats, spreads: Floats, weights: Floats) -> "Widths":
        """The shape whose intervals are narrowest on held-out rows, unless that may be luck."""
        rows = slice(None, None, 1 + len(errors) // _MOST_ROWS)
        errors, spreads, weights = errors[rows], spreads[rows], weights[rows]
        varied = spreads[spreads > 0]
        best = cls(float(np.median(varied)) if len(varied) else 1.0)
        size = weights.sum() ** 2 / (weights @ weights)
        if size < _FEWEST_ROWS:
            return best

        def mean_width(shape: Widths) -> float:
            bounds = conformal_quantiles(shape.misses(errors, spreads), weights, _JUDGED_AT)
            return float(bounds.mean() * (weights @ np.add(*shape.units(spreads))))

        for name, values in (("power", _POWERS), ("skew", _SKEWS)):
            rival = min((replace(best, **{name: value}) for value in values), key=mean_width)
            if mean_width(rival) < mean_width(best) * (1 - _LUCK / np.sqrt(size)):
                best = rival
        return best

    def units(self, spreads: Floats) -> tuple[Floats, Floats]:
        """[n] how far below and above the prediction a miss of 1 reaches."""
        below = (np.nan_to_num(spreads / self.typical, nan=1.0) + _LEAST_DISAGREEMENT) ** self.power
        return below, below * self.skew

    def misses(self, errors: Floats, spreads: Floats) -> Floats:
        below, above = self.units(spreads)
        return np.maximum(errors / above, -errors / below)

    @classmethod
    def from_fields(cls, fields: Fields) -> Self:
        fields.require("typical", "power", "skew")
        return cls(
            fields.number("typical", 1.0, above=0),
            fields.number("power", 0.0, minimum=0, maximum=1),
            fields.number("skew", 1.0, minimum=1e-3, maximum=1e3),
        )
