"""The heat maps of per-class weights and of the models' error correlation."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from stackweights.combiners.blend import BlendFormula
from stackweights.combiners.combiner import Combiner
from stackweights.profiles.data import Floats
from stackweights.report.wording import number, text

SHADES = 16
# Rows, and columns. Past this a page grows heavy and no easier to read.
MOST_LINES = 100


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
        width = len(self.columns)
        return "roomy" if width <= 14 else "close" if width <= 40 else "dense"

    @property
    def decimals(self) -> int:
        return min(6, max(0, 2 - math.ceil(math.log10(self.limit * 1.000001) - 1e-3)))

    @property
    def has_negatives(self) -> bool:
        return bool((self.values < 0).any())

    def cells(self, row: int) -> Iterator[tuple[str, str, str]]:
        """Each cell's column, the style of its shade, and its value."""
        decimals = self.decimals
        for column, value in zip(self.columns, self.values[row].tolist(), strict=True):
            depth = 0 if math.isnan(value) else round(min(abs(value) / self.limit, 1) * SHADES)
            yield column, f"{'n' if value < 0 else 'p'}{depth}", number(value, decimals)


def weight_map(combiner: Combiner, ranking: Sequence[str]) -> HeatMap:
    """The used models, in the order of `ranking`."""
    weights, caption = _class_weights(combiner)
    needed = set(combiner.required_models)
    names = [name for name in ranking if name in needed][:MOST_LINES]
    values = weights[[combiner.models.index(name) for name in names], :MOST_LINES]
    is_shared = weights.shape[1] == 1
    columns = ["every class"] if is_shared else [text(c) for c in combiner.classes[:MOST_LINES]]
    if len(needed) > len(names):
        caption += f" Shown: the {len(names)} most important of {len(needed):,} models in use."
    if weights.shape[1] > MOST_LINES:
        caption += f" Shown: the first {MOST_LINES} of {weights.shape[1]:,} classes."
    return HeatMap(names, columns, values, float(np.abs(values).max()) or 1.0, caption)


def _class_weights(combiner: Combiner) -> tuple[Floats, str]:
    """[M, N], or [M, 1] when the classes share them, and what they mean."""
    if isinstance(combiner.formula, BlendFormula):
        caption = "How much each model counts for each class, averaged over the blend's parts."
        parts = [part.share * part.power * part.weights for part in combiner.formula.components]
        return np.sum(parts, axis=0), caption
    weights = np.asarray(combiner.weights)
    if weights.ndim == 1:
        return weights[:, None], "This method gives a model the same weight in every class."
    if weights.ndim == 2:
        return weights, "The weight on each model's score for each class."
    own = np.einsum("kjk->jk", weights)
    rivals = (weights.sum(axis=0) - own) / (len(weights) - 1)
    caption = "How far a model's score for a class lifts that class above the mean of the others."
    return own - rivals, caption


def correlation_map(report: Mapping[str, Any], ranking: Sequence[str]) -> HeatMap | None:
    correlation = report.get("error_correlation")
    if not correlation or len(correlation["models"]) < 2:
        return None
    positions = {name: index for index, name in enumerate(correlation["models"])}
    names = [name for name in ranking if name in positions][:MOST_LINES]
    order = [positions[name] for name in names]
    values = np.array(correlation["matrix"], dtype=np.float64)[np.ix_(order, order)]
    np.fill_diagonal(values, np.nan)
    caption = _name_extreme_pairs(names, values)
    if len(names) < len(ranking):
        caption += f" Shown: {len(names)} of the {len(ranking):,} models."
    return HeatMap(names, names, values, 1.0, caption)


def _name_extreme_pairs(names: Sequence[str], values: Floats) -> str:
    if len(names) < 3 or np.isnan(values).all():
        return ""
    sentences = []
    for title, find in (("Most alike", np.nanargmax), ("Least alike", np.nanargmin)):
        a, b = divmod(int(find(values)), len(names))
        sentences.append(f"{title}: {names[a]} and {names[b]} ({number(values[a, b], 2)}).")
    return " ".join(sentences)
