"""How far each model may stray from its row's median."""

import numpy as np

from stackweights.core.dataset import Dataset, Floats, Indices
from stackweights.formulas.values.guard import Guard, pack_of, pulled_in
from stackweights.methods.values.basics import levels_of, middle_of, quantile

_SAMPLE_CELLS = 80_000
# A model may go a little further than it nearly always does, or than the labels nearly ever do.
_OWN_LEVEL, _OWN_MARGIN = 0.98, 1.3
_LABEL_LEVEL, _LABEL_MARGIN = 0.995, 1.5
_WIDENINGS = (2, 4, 8, 16)
_BEARABLE_HARM = 1.01


def fit_guard(data: Dataset, is_squared: bool) -> Guard:
    """Its shares are left at zero."""
    sample, middle = data.thinned(_SAMPLE_CELLS), middle_of(data)
    weights, pack = sample.weights, pack_of(sample.scores, sample.present)
    present = np.ones(sample.scores.shape[:2], bool) if sample.present is None else sample.present
    misses = sample.labels[:, None] - pack.centre
    floor = weights @ np.minimum(pack.spread, quantile(pack.spread, 0.9, weights)) / 2
    # Where most models always agree, as whole-number judges do, the errors give the scale.
    floor = np.where(floor > 0, floor, weights @ np.abs(misses) / 10 + 1e-100)
    spread = pack.spread + floor
    of_labels = quantile(np.abs(misses[:, middle]) / spread[:, middle], _LABEL_LEVEL, weights)
    reach, usual = np.ones(data.n_models), np.zeros(sample.scores.shape[1:])
    levels = levels_of(data)

    def loss(rows: Indices, deviations: Floats) -> float:
        errors = misses[rows] - deviations * spread[rows]
        slopes = errors if is_squared else levels - (errors < 0)
        return float(weights[rows] @ (errors * slopes).sum(axis=1))

    for j in np.flatnonzero(present.any(axis=0)):
        rows = np.flatnonzero(present[:, j])
        own = pack.deviations[rows, j] / spread[rows]
        usual[j] = quantile(pack.deviations[rows, j], 0.5, weights[rows])
        sizes = np.abs(own).ravel()
        of_own = quantile(sizes, _OWN_LEVEL, np.repeat(weights[rows], own.shape[1]))
        tight = max(1.0, min(_OWN_MARGIN * float(of_own), _LABEL_MARGIN * float(of_labels)))
        # A model that is right when it stands alone keeps its freedom.
        wider = [tight * times for times in _WIDENINGS if tight * times < sizes.max()]
        tried = [tight, *wider, max(tight, 2 * sizes.max())]
        far = (np.abs(own) > tight).any(axis=1)
        rest = loss(rows[~far], own[~far])
        losses = np.array([rest + loss(rows[far], pulled_in(own[far], x)) for x in tried])
        reach[j] = tried[int(np.argmax(losses <= _BEARABLE_HARM * losses.min()))]
    return Guard(floor, reach, usual, np.zeros(data.n_models))
