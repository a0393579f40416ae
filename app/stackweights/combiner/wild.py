"""Noticing a wild number at prediction, where there is no label to judge it by."""

from collections.abc import Iterator, Mapping

import numpy as np

from stackweights.core.dataset import Scores, row_blocks
from stackweights.core.errors import Notice, show
from stackweights.formulas.recipe import Recipe
from stackweights.formulas.values.arithmetic import median_of

_WILD_SPREADS = 100  # times the usual distance from the row's median
# Of the range that held most of a model's numbers at the fit.
_USUAL_WIDTHS, _WILD_WIDTHS = 3, 200
_MOST_NAMED = 5


def find_wild_numbers(
    ranges: Mapping[str, tuple[float, float]], scores: Scores, recipe: Recipe
) -> Iterator[Notice]:
    """Far from the other models, and from the model's own range, which may be in another unit.

    Fewer than three models have no median to go by, so the range alone must show it.
    """
    models, used = recipe.required_models, np.flatnonzero(recipe.formula.used())
    low, high = np.array([ranges.get(name, (np.nan, np.nan)) for name in models]).T
    firsts: dict[int, str] = {}
    for rows in row_blocks(scores.values):
        block = scores.take(rows).select(used)
        values = block.values[:, :, block.values.shape[2] // 2]
        present = True if block.present is None else block.present
        beyond = np.maximum(low - values, values - high)
        if len(models) < 3:
            is_wild = present & (beyond > _WILD_WIDTHS * (high - low)) & (high > low)
        else:
            is_wild = present & ~(beyond <= _USUAL_WIDTHS * (high - low))
            if not is_wild.any():
                continue
            centre = median_of(values[:, :, None], block.present)
            sizes = np.abs(values - centre) * present
            spread = median_of(sizes[:, :, None], block.present)
            usual = spread + spread.mean() + np.abs(centre).mean() / 10 + centre.std()
            is_wild &= (sizes > _WILD_SPREADS * usual) & (usual > 0)
        for j in np.flatnonzero(is_wild.any(axis=0)).tolist():
            row = int(is_wild[:, j].argmax())
            contrast = (
                f"but mostly gave {low[j]:g} to {high[j]:g} at the fit"
                if len(models) < 3
                else f"where the models' median is {centre[row, 0]:g}"
            )
            firsts.setdefault(j, f"{values[row, j]:g} at row {rows.start + row}, {contrast}")
    for j, found in list(firsts.items())[:_MOST_NAMED]:
        fix = "Check that model, or leave it out with «missing» skip."
        yield Notice("wild_scores", f"Model {show(models[j])} predicts {found}. {fix}")
