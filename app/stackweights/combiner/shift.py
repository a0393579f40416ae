"""Noticing that a model's scores are not of the kind that the combiner was fitted on.

Only gross changes count. Served scores always differ a little from out-of-fold ones, as when the
fold models are averaged, and a batch may be as small as one row.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from stackweights.combiner.wild import find_wild_numbers
from stackweights.core.dataset import Floats, Scores, even_draws
from stackweights.core.errors import Notice, show
from stackweights.core.fields import Fields
from stackweights.formulas.recipe import Recipe

_MOST_ROWS = 1_000
_SPREAD = even_draws(_MOST_ROWS)
_MOST_CELLS = 100_000
_CHANCE = 1e-5  # of a false alarm, for one model and one check
_MOST_CLASSES_WITH_MEANS = 32
_MOSTLY = 0.75  # Predicted rates seldom stray outside 0 to 1, and may well cease to.
_FAR_MEANS = 0.4  # the share of all probability that has moved to other classes
# With fewer rows than these, a long tail or a common value could explain what is seen.
_FEWEST_ROWS = 5
_ROWS_TO_SEE_A_MOVE = 20
_ROWS_TO_SEE_NO_SPREAD = 90
_ROWS_TO_SUMMARISE = 30
_UNBOUNDED = ("margin", "value")


@dataclass(frozen=True)
class Summary:
    """Of one model's scores at the fit."""

    rows: int
    low: float  # the lowest tenth of its `_levels` end here
    high: float
    like_probabilities: float  # an upper bound on the share of rows that look like them
    means: tuple[float, ...] = ()  # of each class, for scores with a fixed range

    @classmethod
    def of(cls, values: Floats, kind: str, recipe: Recipe) -> Self:
        low, high = _quantiles(_levels(values, kind, recipe), 0.1, 0.9)
        alike = (np.count_nonzero(_like_probabilities(values, kind, recipe)) + 3) / (
            len(values) + 3
        )
        has_means = kind not in _UNBOUNDED and values.shape[1] <= _MOST_CLASSES_WITH_MEANS
        means = _mean_shares(values, kind).round(3).tolist() if has_means else []
        return cls(
            len(values), float(f"{low:.3g}"), float(f"{high:.3g}"), round(alike, 4), tuple(means)
        )

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"means": list(self.means)}

    @classmethod
    def from_fields(cls, fields: Fields, width: int) -> Self:
        means = fields.array("means", (0,), (width,)).tolist() if "means" in fields else []
        alike = fields.number("like_probabilities", 1.0, minimum=0, maximum=1)
        rows = fields.integer("rows", 1, minimum=1)
        return cls(rows, fields.number("low", 0.0), fields.number("high", 0.0), alike, tuple(means))

    def change_in(self, values: Floats, kind: str, recipe: Recipe) -> str | None:
        """What is wrong with a batch of this model's [n, K] scores, and the likely cause."""
        n_rows, levels, width = len(values), _levels(values, kind, recipe), self.high - self.low
        is_telling = self.like_probabilities < min(_MOSTLY, _CHANCE ** (1 / n_rows))
        if is_telling and _like_probabilities(values, kind, recipe).all():
            was = {"margin": "margins or logits", "percent": "percentages"}.get(
                kind, "other numbers"
            )
            return f"gives what look like probabilities, but the combiner was fitted on {was}"
        if n_rows < _ROWS_TO_SEE_A_MOVE:
            return None
        if n_rows >= _ROWS_TO_SEE_NO_SPREAD and np.ptp(levels) < width / 100:
            return "gives every row nearly the same score, as if it were stuck or on another scale"
        if self.means and recipe.target.has_one_label:
            moved = np.abs(_mean_shares(values, kind) - self.means).sum() / 2
            if moved > _FAR_MEANS + np.sqrt(len(self.means) / min(n_rows, self.rows)):
                return "favours other classes than at the fit, as if their order had changed"
        if kind in _UNBOUNDED and width > 0:
            return self._change_of_scale(levels, width)
        return None

    def _change_of_scale(self, levels: Floats, width: float) -> str | None:
        lower, middle, upper = _quantiles(levels, 0.25, 0.5, 0.75)
        has_moved = not self.low - 3 * width < middle < self.high + 3 * width
        has_shrunk = len(levels) >= _ROWS_TO_SEE_NO_SPREAD and np.ptp(levels) < width / 10
        if not (has_moved or has_shrunk or upper - lower > 20 * width):
            return None
        return (
            f"mostly gives {lower:.3g} to {upper:.3g}, but gave {self.low:.3g} to {self.high:.3g} "
            "at the fit, as if its unit or its transform had changed"
        )


def summarise_scores(scores: Scores, recipe: Recipe) -> dict[str, Summary]:
    """For each required model that has enough rows."""
    return {
        recipe.models[j]: Summary.of(values, scores.types[j], recipe)
        for j, values in _sampled(scores, recipe)
        if len(values) >= _ROWS_TO_SUMMARISE
    }


def find_shifts(
    summaries: Mapping[str, Summary], scores: Scores, recipe: Recipe
) -> Iterator[Notice]:
    if not recipe.classes:
        ranges = {name: (one.low, one.high) for name, one in summaries.items()}
        yield from find_wild_numbers(ranges, scores, recipe)
    for j, values in _sampled(scores, recipe) if len(scores) >= _FEWEST_ROWS else ():
        summary = summaries.get(recipe.models[j])
        if summary and (change := summary.change_in(values, scores.types[j], recipe)):
            message = f"Model {show(recipe.models[j])} {change}."
            yield Notice("score_shift", f"{message} Send scores as at the fit, or fit again.")


def _sampled(scores: Scores, recipe: Recipe) -> Iterator[tuple[int, Floats]]:
    most = min(_MOST_ROWS, max(200, _MOST_CELLS // scores.values.shape[2]))
    for j in np.flatnonzero(recipe.formula.used()).tolist():
        rows = np.arange(len(scores))
        if scores.present is not None:
            rows = rows[scores.present[:, j]]
        if len(rows) > most:
            rows = rows[(_SPREAD[:most] * len(rows)).astype(np.intp)]
        if len(rows):
            # By column, since numpy is slow to reduce a short last axis.
            yield j, np.asfortranarray(scores.values[rows, j])


def _quantiles(values: Floats, *shares: float) -> list[float]:
    ordered = np.sort(values)
    return [float(ordered[round(share * (len(ordered) - 1))]) for share in shares]


def _levels(values: Floats, kind: str, recipe: Recipe) -> Floats:
    """[n] one number that shows a row's scale."""
    if not recipe.target.has_one_label:
        return np.asarray(values.mean(axis=1))
    if values.shape[1] == 2:
        positive = recipe.target.positive
        return np.asarray(values[:, positive] - (kind == "margin") * values[:, 1 - positive])
    return np.asarray(np.ptp(values, axis=1))


def _like_probabilities(values: Floats, kind: str, recipe: Recipe) -> Any:
    """[n] Probabilities and votes always do, so the check never fires for them."""
    if kind in ("probability", "vote"):
        return np.ones(len(values), dtype=bool)
    are_shares = (values.min(axis=1) >= 0) & (values.max(axis=1) <= 1)
    if not recipe.target.has_one_label:
        return are_shares
    are_shares &= np.abs(values.sum(axis=1) - 1) < 0.02
    if values.shape[1] > 2:
        return are_shares
    column = _levels(values, kind, recipe)
    return are_shares | ((column >= 0) & (column <= 1))


def _mean_shares(values: Floats, kind: str) -> Floats:
    return np.asarray(values.mean(axis=0) / (100 if kind == "percent" else 1))
