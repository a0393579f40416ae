"""`auto` for numbers: a guarded, weighted mean and its corrections, all shrunk by the evidence."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from stackweights.core.dataset import Dataset, Mask, Scores
from stackweights.core.fields import Fields
from stackweights.core.limits import Limits
from stackweights.formulas.formula import apply_in_blocks
from stackweights.formulas.values.arithmetic import Finish, uncrossed
from stackweights.formulas.values.guard import pack_of
from stackweights.formulas.values.guarded import GuardedPool, aligned
from stackweights.inputs.wild_values import find_wild_scores
from stackweights.methods.method import FitContext, Fitted, Method, Shape
from stackweights.methods.values.auto.aligning import fit_lines
from stackweights.methods.values.auto.correcting import fit_correction
from stackweights.methods.values.auto.finishing import with_bounds, with_steps
from stackweights.methods.values.auto.guarding import fit_guard
from stackweights.methods.values.auto.pruning import models_that_guard, models_that_matter
from stackweights.methods.values.auto.shares import fit_shares, shares_by_skill
from stackweights.methods.values.basics import finish_for, surrogate_of
from stackweights.methods.values.surrogate import on_scale_of, rows_for
from stackweights.metrics.metric import Metric
from stackweights.metrics.values import Surrogate, ValueMetric

# With so many rows, the few dozen coefficients cost less than 0.1% of the loss.
_MOST_CELLS, _MOST_VALUES, _FEWEST_ROWS = 2_000_000, 50_000, 3_000
_OTHER_LEVELS = (0.1, 0.2, 0.3, 0.4, 0.6, 0.7, 0.8, 0.9)


def parse(name: str, options: Mapping[str, Any], shape: Shape, limits: Limits) -> Method:
    Fields(options, "method", allowed=())
    return Auto()


@dataclass(frozen=True)
class _Aim:
    surrogate: Surrogate
    finish: Finish
    level: float | None  # of a lopsided loss
    strengths: Mapping[str, float]


class Auto:
    def fit(self, data: Dataset, context: FitContext) -> Fitted:
        metric, cells = context.metric, min(_MOST_CELLS, _MOST_VALUES * data.n_models)
        sample = _tamed(data.thinned(cells, _FEWEST_ROWS))
        finish, found = finish_for(data, metric), []
        has_steps = (
            surrogate_of(metric, data) in ("absolute", "symmetric") and not data.target.levels
        )
        for surrogate, level in _tries(sample, metric):
            aim = _Aim(surrogate, finish, level, context.strengths)
            formula = with_bounds(_fit(sample, aim), sample)
            found.append(with_steps(formula, sample, metric) if has_steps else formula)
        if len(found) > 1:
            found.sort(key=lambda one: metric.loss(sample, apply_in_blocks(one, sample.given)[1]))
        return Fitted(found[0], {"name": "auto"})


def _tries(data: Dataset, metric: Metric) -> Iterator[tuple[Surrogate, float | None]]:
    """A user's own metric chooses among the losses, and among lopsided ones."""
    if isinstance(metric, ValueMetric) or data.target.levels:
        yield surrogate_of(metric, data), None
        if surrogate_of(metric, data) == "symmetric":  # Near 0 its stand-in is a poor one.
            yield "absolute", None
        return
    yield from (("squared", None), ("absolute", None))
    yield from (("absolute", level) for level in _OTHER_LEVELS)
    if data.labels.min() > 0:
        yield from (("logarithmic", None), ("relative", None))


def _tamed(data: Dataset) -> Dataset:
    """Scores that no label comes near become gaps: two models have no median to hold them."""
    values, wild = uncrossed(data.scores), find_wild_scores(data)
    if not wild.any():
        return replace(data, scores=values)
    present = ~wild if data.present is None else data.present & ~wild
    tamed = data.with_scores(Scores(values * present[:, :, None], data.score_types, present))
    return tamed.scored()


def _fit(data: Dataset, aim: _Aim) -> GuardedPool:
    """Fit on all models, and again without those that did nothing."""
    scaled, every = on_scale_of(aim.surrogate, data), np.ones(data.n_models, dtype=bool)
    formula, matters, guards = _fit_members(scaled, aim, every)
    if matters.all():
        return formula
    kept = np.flatnonzero(matters if matters.sum() >= 3 else matters | guards)
    fewer = scaled.select(kept).scored()
    return _fit_members(fewer, aim, matters[kept])[0].widen(kept, len(every))


def _fit_members(data: Dataset, aim: _Aim, weighed: Mask) -> tuple[GuardedPool, Mask, Mask]:
    """The formula, the models that matter to it and those that guard. Only `weighed` correct."""
    lines, surrogate, level = fit_lines(data), aim.surrogate, aim.level
    data = replace(data, scores=aligned(data.scores, lines))
    guard = fit_guard(data, is_squared=surrogate in ("squared", "logarithmic", "poisson"))
    pack = guard.clip(pack_of(data.scores, data.present))
    rows, unit = rows_for(surrogate, data, pack)
    rows = rows if level is None else replace(rows, levels=np.array([level]))
    skill = shares_by_skill(data, pack, rows, unit, aim.strengths)
    guard = replace(guard, shares=skill[:-1])
    pack = guard.fill(pack, data.present)
    shares = fit_shares(data, pack, rows, unit, skill)
    correction = fit_correction(
        data, pack, rows, unit, shares, skill * np.append(weighed, weighed.all())
    )
    members = np.ones(data.n_models, dtype=bool)
    on_log_scale = surrogate == "logarithmic"
    formula = GuardedPool(members, guard, shares, correction, aim.finish, on_log_scale, lines)
    fit = (formula, data, pack, rows, unit)
    return formula, models_that_matter(*fit), models_that_guard(*fit)
