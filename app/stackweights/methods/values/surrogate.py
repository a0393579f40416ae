"""The rows of a fit, under the convex loss that stands in for its metric."""

from dataclasses import replace

import numpy as np

from stackweights.core.dataset import Dataset, Floats, Indices
from stackweights.formulas.values.guard import Pack
from stackweights.methods.values.basics import levels_of
from stackweights.metrics.values import Surrogate
from stackweights.solvers.values.evidence import Rows

_PERIODS, _PERIODS_APART = 24, 4  # errors a quarter of the time apart are independent
_FEWEST_UNITS = 4
# What holds across past periods still fades: offsets and skill change with the season. The
# same doubt applies to new groups, when there are too few to show how groups differ.
_DRIFT = 5.0
# Rows where the models disagree have larger errors, and so say less. They are divided by this
# power of the disagreement, which is small where the metric cares most about just those rows.
_EVENING = {"squared": 0.2, "absolute": 0.4, "quantiles": 0.7}


def on_scale_of(surrogate: Surrogate, data: Dataset) -> Dataset:
    if surrogate != "logarithmic":
        return data
    return replace(data, scores=np.log1p(np.maximum(data.scores, 0)), labels=np.log1p(data.labels))


def rows_for(surrogate: Surrogate, data: Dataset, pack: Pack[Floats]) -> tuple[Rows, Floats]:
    """The loss, and the [n] unit that each row's errors are measured in."""
    is_squared = surrogate in ("squared", "logarithmic", "poisson")
    levels = None if is_squared else levels_of(data)
    units, span = _units(data)
    may_drift = data.time is not None or (data.groups is not None and units is None)
    rows = Rows(data.weights, levels, units, span, _DRIFT if may_drift else 1.0)
    sizes, typical = np.abs(pack.centre[:, 0]), data.weights @ np.abs(data.labels)
    if surrogate == "relative":
        unit = np.abs(data.labels)
    elif surrogate == "symmetric":
        unit = sizes + 0.01 * typical
    elif surrogate == "poisson":
        unit = np.sqrt(sizes + 0.1 * typical)
    else:
        kind = "quantiles" if data.target.levels else "squared" if is_squared else "absolute"
        unit = (pack.spread.mean(axis=1) + np.ptp(pack.centre, axis=1) / 4) ** _EVENING[kind]
    return rows, unit / (data.weights @ unit) if unit.min() > 0 else np.ones(data.n_rows)


def _units(data: Dataset) -> tuple[Indices | None, int]:
    """Stretches of time, else groups, if there are enough of them to show a variance."""
    periods = None
    if data.time is not None:
        # Of equal weight, since old rows may have faded.
        masses = np.bincount(data.time, data.weights)
        periods = ((np.cumsum(masses) - masses / 2) * _PERIODS).astype(np.intp)[data.time]
    for units in (periods, data.groups):
        if units is not None:
            codes = np.unique(units, return_inverse=True)[1]
            if codes.max() + 1 >= _FEWEST_UNITS:
                return codes, (codes.max() + 1) // _PERIODS_APART if units is periods else 1
    return None, 1
