"""A weighted mean of the models' logits, for many classes.

There, most of what a model knows is in how it ranks the unlikely classes, which a mean of
probabilities drowns.
"""

import numpy as np

from stackweights.core.dataset import Floats, Indices, row_blocks
from stackweights.formulas.blend import Component
from stackweights.formulas.terms import LogTerm
from stackweights.methods.auto.candidates import Candidate, held_out_of
from stackweights.methods.auto.folds import Folds
from stackweights.methods.auto.inputs import Inputs
from stackweights.solvers.pools import HELD, LogPool
from stackweights.solvers.projected_newton import RELATIVE_TOLERANCE, Minimum
from stackweights.solvers.temperatures import fit_temperatures

_MOST_MODELS = 32
# Networks mean even their smallest probabilities, while a tree's zero only means "rare".
_FLOORS = (1e-3, 1e-5, 1e-8, 1e-12)
_SAMPLE_CELLS = 200_000
_LOOSE_RIDGE, _TIGHT_RIDGE = 5.0, 100.0  # on the weights' differences
_ROWS_TO_TELL_APART = 500  # for each model
_SUM_RIDGE = 0.7


def geometric_pool(inputs: Inputs, folds: Folds, offset_ridge: float) -> Candidate:
    data, columns = inputs.data, inputs.columns[:_MOST_MODELS]
    floor, power = _suit_equal_weights(inputs)
    logs, size = _logs_by_model(inputs, columns, floor), len(columns)
    per_row = 1 / inputs.independent_rows

    def fit(spread_ridge: float, start: Floats | None = None) -> tuple[LogPool, Minimum]:
        ridge = spread_ridge * (np.eye(size) - 1 / size) + _SUM_RIDGE
        pool = LogPool(logs, data.labels, np.full(size, power / size), ridge, offset_ridge)
        tolerances = RELATIVE_TOLERANCE * per_row, RELATIVE_TOLERANCE / 2
        return pool, pool.solve(folds.counts, pool.start() if start is None else start, *tolerances)

    pool, best = fit(_LOOSE_RIDGE)
    # Networks of one recipe are often equal, and then telling them apart only fits noise.
    if inputs.independent_rows < _ROWS_TO_TELL_APART * size:
        equal = fit(_TIGHT_RIDGE * size**2, best.point)
        if equal[1].value - best.value < size:
            pool, best = equal

    points = folds.refit(pool.objective, best, pool.bounded, logs.size)
    held_out = held_out_of([pool.logits(point) for point in points], folds, data.n_classes)
    weights, offsets = np.split(best.point, [size])
    term = LogTerm(np.outer(weights, np.ones(data.n_classes)), floor).widen(columns, data.n_models)
    return Candidate(Component(1.0, offsets, log_pool=term), held_out, best)


def _logs_by_model(inputs: Inputs, columns: Indices, floor: float) -> Floats:
    """[K, N, n]. Transposing one model at a time stays in cache."""
    logs = np.empty((len(columns), inputs.data.n_classes, inputs.data.n_rows))
    for rows in row_blocks(inputs.data.scores[:, 0]):
        for own, column in zip(logs, columns[:, None], strict=True):
            own[:, rows] = np.log(inputs.probabilities(rows, column)[:, 0] + floor).T
    return logs


def _suit_equal_weights(inputs: Inputs) -> tuple[float, float]:
    """The floor and the power at which the plain mean of the logits does best."""
    sample = inputs.thinned(_SAMPLE_CELLS, fewest_rows=200)
    data, each = sample.data, sample.probabilities(slice(None), inputs.columns[:_MOST_MODELS])
    means = np.array([np.log(each + floor).mean(axis=1).T for floor in _FLOORS])
    found = fit_temperatures(
        means, data.labels, data.weights, sample.independent_rows, offset_ridge=HELD
    )
    best = int(found.losses.argmin())
    return _FLOORS[best], float(found.scales[best])
