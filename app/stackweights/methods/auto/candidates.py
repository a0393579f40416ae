"""The components that `auto` blends, each fitted on all rows and on every fold."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from stackweights.core.dataset import Floats, Indices, row_blocks
from stackweights.core.probabilities import normalise, softmax, weighted_rows
from stackweights.formulas.blend import Component
from stackweights.formulas.formula import spread_out
from stackweights.formulas.terms import LinearTerm
from stackweights.methods.auto.folds import Folds
from stackweights.methods.auto.inputs import MANY_CLASSES, Inputs
from stackweights.solvers.linear_pool import LinearPool
from stackweights.solvers.mixture import fit_mixture, mixture_objective
from stackweights.solvers.projected_newton import RELATIVE_TOLERANCE, Minimum

_WEIGHT_RIDGE = 5.0
_POWER_RIDGE = 0.7
_OFFSET_VARIANCE = 0.05
_SMALLEST_POWER = 1e-9  # so that even a pool of noise uses its models
_STARTING_MODELS = 16
_COARSE_ROWS = 4_000
_PLAIN_FLOOR = 1e-2  # of the calibrated pool's floor


@dataclass(frozen=True, eq=False)
class Candidate:
    component: Component  # with a share of 1, over all the data's models
    held_out: Floats  # [tested, N] probabilities
    minimum: Minimum | None = None


@dataclass(frozen=True, eq=False)
class Base:
    """The calibrated pool's [N, n] logits, which the correction starts from."""

    logits: Floats
    fold_logits: list[Floats]


def held_out_of(logits: list[Floats], folds: Folds, n_classes: int) -> Floats:
    """[tested, N] probabilities from each fold's [N, n] logits."""
    tested = [own.T[split.test] for own, split in zip(logits, folds.splits, strict=True)]
    return softmax(np.concatenate([np.empty((0, n_classes)), *tested]))


def class_frequencies(inputs: Inputs, folds: Folds) -> Candidate:
    """Ignores the models. It takes over where they are noise, and caps the cost of a bad label."""
    data = inputs.data

    def logs(counts: Floats) -> Floats:
        totals = np.bincount(data.labels, counts, data.n_classes).astype(np.float64)
        return np.log(normalise(totals + 0.5))

    shape = (data.n_classes, data.n_rows)
    each = [np.broadcast_to(logs(folds.training_counts(s))[:, None], shape) for s in folds.splits]
    return Candidate(Component(1.0, logs(folds.counts)), held_out_of(each, folds, data.n_classes))


def plain_mean(inputs: Inputs, folds: Folds) -> Candidate:
    """The best weighted mean of the probabilities as they are, for models that need no repair."""
    data, columns, floor = inputs.data, inputs.columns, _PLAIN_FLOOR * inputs.floor
    each = inputs.pooled(lambda p: (p + floor) / (1 + floor * len(p)))
    likelihoods = np.empty((len(columns), data.n_rows))
    for rows in row_blocks(data.scores):
        labels = data.labels[rows]
        likelihoods[:, rows] = each[:, :, rows][labels, :, np.arange(len(labels))].T + floor
    start = _starting_weights(len(columns))
    if (coarse := _coarse_rows(data.n_rows)) is not None:
        start = fit_mixture(likelihoods[:, coarse], folds.counts[coarse], start, 1.0).point
    # The gap is of the first order in the weights' error, and the step's promise of the second.
    best = fit_mixture(likelihoods, folds.counts, start, RELATIVE_TOLERANCE**1.5)

    objective_for, bounded = partial(mixture_objective, likelihoods), np.ones(len(columns), bool)
    points = folds.refit(objective_for, best, bounded, each.size)
    logits = [np.log(point @ each + floor) for point in points]
    term = LinearTerm(
        spread_out(best.point, columns, data.n_models), np.ones(data.n_models), floor, 1
    )
    component = Component(1.0, np.zeros(data.n_classes), term)
    return Candidate(component, held_out_of(logits, folds, data.n_classes), best)


def offset_ridge(inputs: Inputs, plain: Candidate | None) -> float:
    """Tight, unless the models' class totals are further off than chance allows.

    They are when the models were trained on rebalanced data.
    """
    sample = inputs.thinned(500_000, fewest_rows=2_000)
    data, rows = sample.data, sample.independent_rows
    totals = np.zeros((data.n_models, data.n_classes))
    for block in row_blocks(data.scores):
        each = sample.probabilities(block, np.arange(data.n_models))
        totals += weighted_rows(data.weights[block], each)
    term = plain and plain.component.linear_pool
    expected = rows * (term.weights @ totals if term else totals[inputs.columns].mean(axis=0)) + 0.5
    observed = rows * data.class_shares + 0.5
    excess = np.log(observed / expected) ** 2 - 2 / np.maximum(observed, expected)
    # Hundreds of offsets, each a little wrong, add up to more than any of them repairs.
    presumed = _OFFSET_VARIANCE * min(1.0, MANY_CLASSES / data.n_classes) ** 1.5
    return float(0.5 / (presumed + max(0.0, excess.mean())))


def calibrated_pool(inputs: Inputs, folds: Folds, ridge: float) -> tuple[Candidate, Base]:
    """A shrunken mean of the calibrated models, calibrated again. `ridge` is on the offsets."""
    data, columns, floor = inputs.data, inputs.columns, inputs.floor

    def sharpen(probabilities: Floats) -> Floats:
        return softmax((inputs.exponents[:, None] * np.log(probabilities + floor)).T).T

    each = inputs.pooled(sharpen)
    # A weight counts against those of the models that are there, so among gaps it counts more.
    ridges = _WEIGHT_RIDGE / max(inputs.coverage, 1 / len(columns)) ** 3, _POWER_RIDGE, ridge
    centre = inputs.centre
    if inputs.is_crowd:
        each, centre = (centre @ each)[:, None], np.ones(1)
    pool = LinearPool(each, data.labels, floor, centre, *ridges)
    start = pool.start(_starting_weights(len(centre)) if inputs.coverage > 0.5 else centre)
    if (coarse := _coarse_rows(data.n_rows)) is not None:
        rough = replace(pool, probabilities=each[:, :, coarse].copy(), labels=data.labels[coarse])
        start = rough.solve(folds.counts[coarse], start, 1.0).point
    best = pool.solve(folds.counts, start, RELATIVE_TOLERANCE, RELATIVE_TOLERANCE / 2)
    points = folds.refit(pool.objective, best, pool.bounded, each.size)
    base = Base(pool.logits(best.point), [pool.logits(point) for point in points])
    weights, power, offsets = pool.unpack(best.point)
    if inputs.is_crowd:
        weights = weights * inputs.centre
    power = max(power, _SMALLEST_POWER)
    term = LinearTerm(weights, inputs.exponents, floor, power).widen(columns, data.n_models)
    held_out = held_out_of(base.fold_logits, folds, data.n_classes)
    return Candidate(Component(1.0, offsets, term), held_out, best), base


def _starting_weights(n_models: int) -> Floats:
    """Equal on the best models. The solver brings the others in as they prove useful."""
    return normalise((np.arange(n_models) < _STARTING_MODELS).astype(np.float64))


def _coarse_rows(n_rows: int) -> Indices | None:
    """Of large data, a sample whose solution is a cheap start."""
    if n_rows < 4 * _COARSE_ROWS:
        return None
    return np.sort(np.random.default_rng(0).integers(n_rows, size=max(_COARSE_ROWS, n_rows // 16)))
