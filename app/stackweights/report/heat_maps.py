"""The heat maps of the weights and of the models' error correlation."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from stackweights.combiner.combiner import Combiner
from stackweights.core.dataset import Floats
from stackweights.evaluation.report import ErrorCorrelation
from stackweights.formulas.blend import BlendFormula
from stackweights.report.wording import number, text

SHADES = 16
# Rows, and columns. Past this a page grows heavy and no easier to read.
MOST_LINES = 100
_MOST_ROOMY_COLUMNS = 14


@dataclass(frozen=True, eq=False)
class HeatMap:
    rows: Sequence[str]
    columns: Sequence[str]
    values: Floats  # [rows, columns]; NaN where there is none
    limit: float  # the value of the deepest shade
    caption: str = ""

    @property
    def density(self) -> str:
        """Only a `roomy` map has the space to print its values."""
        return "roomy" if len(self.columns) <= _MOST_ROOMY_COLUMNS else "close"

    @property
    def has_upright_headers(self) -> bool:
        return self.density != "roomy" or (
            len(self.columns) > 2 and max(map(len, self.columns)) > max(6, 30 // len(self.columns))
        )

    @property
    def decimals(self) -> int:
        return 0 if self.limit >= 100 else min(6, max(2, 1 - math.floor(math.log10(self.limit))))

    @property
    def has_negatives(self) -> bool:
        return bool((self.values < 0).any())

    def between(self, start: int, stop: int) -> "HeatMap":
        """These rows."""
        return replace(self, rows=self.rows[start:stop], values=self.values[start:stop])

    def corner(self, size: int) -> "HeatMap":
        columns, values = self.columns[:size], self.values[:size, :size]
        return replace(self, rows=self.rows[:size], columns=columns, values=values)

    def cells(self, row: int) -> Iterator[tuple[str, str, str]]:
        """Each cell's column, the style of its shade, and its value."""
        decimals = self.decimals
        for column, value in zip(self.columns, self.values[row].tolist(), strict=True):
            depth = 0 if math.isnan(value) else round(min(abs(value) / self.limit, 1) * SHADES)
            yield column, f"{'n' if value < 0 else 'p'}{depth}", number(value, decimals)


def weight_map(combiner: Combiner, ranking: Sequence[str]) -> HeatMap | None:
    """The used models, in the order of `ranking`. None for a kind that has no plain weights."""
    place, places = _place_of(combiner)
    if (found := _weights_by_place(combiner, place)) is None:
        return None
    weights, caption = found
    needed = set(combiner.required_models)
    names = [name for name in ranking if name in needed][:MOST_LINES]
    values = weights[[combiner.models.index(name) for name in names], :MOST_LINES]
    columns = ["weight"] if weights.shape[1] == 1 else list(map(text, places[:MOST_LINES]))
    types = {combiner.score_types[combiner.models.index(name)] for name in names}
    if combiner.kind == "linear" and len(types) > 1 and types & {"margin", "percent"}:
        caption += " These models score on different scales, so compare them by importance."
    if len(needed) > len(names):
        caption += f" Shown: the {len(names)} most important of {len(needed):,} models in use."
    if weights.shape[1] > MOST_LINES:
        caption += f" Shown: the first {MOST_LINES} of {weights.shape[1]:,} columns."
    return HeatMap(names, columns, values, float(np.abs(values).max(initial=0)) or 1.0, caption)


def _place_of(combiner: Combiner) -> tuple[str | None, Sequence[object]]:
    """What each of a model's scores is for, and the list of those."""
    if combiner.levels:
        return "level", combiner.levels
    if not combiner.classes:
        return None, ()
    return "class" if combiner._recipe.target.has_one_label else "label", combiner.classes


def _weights_by_place(combiner: Combiner, place: str | None) -> tuple[Floats, str] | None:
    """[M, K], or [M, 1] when a model has one weight, and what they mean."""
    if isinstance(combiner._recipe.formula, BlendFormula):
        caption = "How much each model counts for each class, averaged over the blend's parts."
        return combiner._recipe.formula.class_weights(), caption
    if (weights := combiner.weights) is None:
        return None
    if place is None:
        return weights.reshape(-1, 1), "The weight on each model's prediction."
    if weights.ndim == 1:
        return weights[:, None], f"This method gives a model the same weight for every {place}."
    if weights.ndim == 2:
        return weights, f"The weight on each model's score for each {place}."
    own = np.einsum("kjk->jk", weights)
    rivals = (weights.sum(axis=0) - own) / (len(weights) - 1)
    caption = "How far a model's score for a class lifts that class above the mean of the others."
    return own - rivals, caption


def correlation_map(correlation: ErrorCorrelation, ranking: Sequence[str]) -> HeatMap | None:
    if len(correlation["models"]) < 2:
        return None
    positions = {name: index for index, name in enumerate(correlation["models"])}
    names = [name for name in ranking if name in positions][:MOST_LINES]
    order = [positions[name] for name in names]
    values = np.array(correlation["matrix"], dtype=np.float64)[np.ix_(order, order)]
    np.fill_diagonal(values, np.nan)
    caption = _name_extreme_pairs(names, values)
    if len(names) < len(ranking):
        caption += f" Measured for {len(names)} of the {len(ranking):,} models."
    return HeatMap(names, names, values, 1.0, caption)


def _name_extreme_pairs(names: Sequence[str], values: Floats) -> str:
    if len(names) < 3 or np.isnan(values).all():
        return ""
    sentences = []
    for title, find in (("Most alike", np.nanargmax), ("Least alike", np.nanargmin)):
        a, b = divmod(int(find(values)), len(names))
        sentences.append(f"{title}: {names[a]} and {names[b]} ({number(values[a, b], 2)}).")
    return " ".join(sentences)
