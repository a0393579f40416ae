"""Lines that put models on the labels' scale, for those that are plainly off it."""

import numpy as np

from stackweights.core.dataset import Dataset, Floats
from stackweights.methods.values.basics import middle_of, quantile

_SAMPLE_CELLS = 80_000
_FEWEST_ROWS = 15
# A shift, and then a slope, must each cut the mean error to this share. Less is left to the
# corrections, which weigh the evidence for it.
_PLAINLY = 0.65
_TRIMMED = (0.02, 0.98)


def fit_lines(data: Dataset) -> Floats | None:
    """[2, M] slopes and intercepts; None when every model can stay as it is."""
    sample = data.thinned(_SAMPLE_CELLS)
    lines = np.tile([[1.0], [0.0]], data.n_models)
    for j, scores in enumerate(sample.scores[:, :, middle_of(data)].T):
        rows = slice(None) if sample.present is None else sample.present[:, j]
        if len(scores[rows]) >= _FEWEST_ROWS:
            weights = sample.weights[rows] / sample.weights[rows].sum()
            lines[:, j] = _line(scores[rows], sample.labels[rows], weights)
    return lines if (lines[0] != 1).any() or lines[1].any() else None


def _line(scores: Floats, labels: Floats, weights: Floats) -> tuple[float, float]:
    def with_slope(slope: float) -> tuple[float, tuple[float, float]]:
        errors = labels - slope * scores
        shift = float(quantile(errors, 0.5, weights))
        return float(weights @ np.abs(errors - shift)), (slope, shift)

    error, line = float(weights @ np.abs(labels - scores)), (1.0, 0.0)
    if (shifted := with_slope(1.0))[0] < _PLAINLY * error:
        error, line = shifted
    pair = np.column_stack([scores, labels])
    pair = np.clip(pair, *quantile(pair, _TRIMMED, weights))
    pair -= weights @ pair
    (own, shared), (_, of_labels) = (pair.T * weights) @ pair
    if (
        shared**2 > own * of_labels / 4
        and (sloped := with_slope(shared / own))[0] < _PLAINLY * error
    ):
        return sloped[1]
    return line
