"""Lines that put models on the labels' scale, for those that are plainly off it."""

import numpy as np

from stackweights.core.dataset import Dataset, Floats
from stackweights.methods.values.basics import middle_of, quantile

_SAMPLE_CELLS = 80_000
_FEWEST_ROWS = 15
# A shift, and then a slope, must each cut the mean error to this share. Less is left to the
# corrections, which weigh the evidence for it.
_PLAINLY, _SIGMAS = 0.65, 4
_PLAINLY_FOR_GOOD = 0.3  # with `time`, where a bias may last only a season
_TRIMMED = (0.02, 0.98)


def fit_lines(data: Dataset) -> Floats | None:
    """[2, M] slopes and intercepts; None when every model can stay as it is."""
    sample = data.thinned(_SAMPLE_CELLS)
    cut = _PLAINLY if data.time is None else _PLAINLY_FOR_GOOD
    lines = np.tile([[1.0], [0.0]], data.n_models)
    for j, scores in enumerate(sample.scores[:, :, middle_of(data)].T):
        rows = slice(None) if sample.present is None else sample.present[:, j]
        weights = sample.weights[rows]
        if weights.sum() ** 2 > _FEWEST_ROWS * (weights @ weights):
            lines[:, j] = _line(scores[rows], sample.labels[rows], weights / weights.sum(), cut)
    return lines if (lines[0] != 1).any() or lines[1].any() else None


def _line(scores: Floats, labels: Floats, weights: Floats, cut: float) -> tuple[float, float]:
    def with_slope(slope: float) -> tuple[float, float]:
        return slope, float(quantile(labels - slope * scores, 0.5, weights))

    def is_plainly_better(line: tuple[float, float], than: tuple[float, float]) -> bool:
        """On average, on the typical row, and beyond chance: a few large rows must not decide."""
        new, old = (np.abs(labels - slope * scores - shift) for slope, shift in (line, than))
        gain = weights @ (old - new)
        return bool(
            weights @ new < cut * (weights @ old)
            and quantile(new, 0.5, weights) < cut * quantile(old, 0.5, weights)
            and gain > _SIGMAS * np.linalg.norm(weights * (old - new - gain))
        )

    line = (1.0, 0.0)
    if is_plainly_better(shifted := with_slope(1.0), line):
        line = shifted
    pair = np.column_stack([scores, labels])
    pair = np.clip(pair, *quantile(pair, _TRIMMED, weights))
    pair -= weights @ pair
    (own, shared), (_, of_labels) = (pair.T * weights) @ pair
    if shared**2 <= own * of_labels / 4:
        return line
    return sloped if is_plainly_better(sloped := with_slope(shared / own), line) else line
