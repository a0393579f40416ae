"""The size of the scores, which `λ` is relative to: `c` times the scores need `c²` times `λ`."""

import math

import numpy as np

from stackweights.core.dataset import Dataset, Floats
from stackweights.core.errors import Notice, show, show_all

_SAMPLE_CELLS = 1 << 16
_MOST_EXTRA_STEPS = 12
# In `size² / λ`: where rounding begins to stall the hinge solver, and where it is at ease. At
# either, the penalty on the model's weights is negligible beside the loss.
_STALLING = 1e14
_EASY = 1e10


def _magnitudes(data: Dataset) -> Floats:
    """[some rows, M] each model's largest absolute score."""
    step = max(1, min(data.n_rows // 100, data.scores.size // _SAMPLE_CELLS))
    return np.asarray(np.abs(data.scores[::step]).max(axis=2))


def lambda_grid(data: Dataset) -> list[float]:
    """Half decades from 1e-1 down to 1e-5, and on for scores far from the size of probabilities."""
    size = 1.0
    if not {"probability", "vote"} & set(data.score_types):
        size = float(_magnitudes(data).max(axis=0).min()) or 1.0
    extra = max(round(4 * math.log10(size)), -_MOST_EXTRA_STEPS)
    # For larger scores the grid moves, since its low end would be as good as no penalty.
    lowest = min(extra, 0) + max(extra - _MOST_EXTRA_STEPS, 0) - 10
    steps = range(max(extra, 0) - 2, lowest - 1, -1)
    return [float(f"{10 ** (step / 2):.15g}") for step in steps]


def find_divisors(data: Dataset, strength: float) -> Floats:
    """[M] a power of ten for each model that is too large for the hinge solver, and else 1."""
    if set(data.score_types) <= {"probability", "vote"}:
        return np.ones(data.n_models)
    # The median, since a few wild scores must not shrink the others to nothing.
    stiffness = np.median(_magnitudes(data), axis=0) ** 2 / strength
    excess = np.where(stiffness > _STALLING, stiffness / _EASY, 1.0)
    return np.asarray(10 ** np.ceil(np.log10(excess) / 2))


def rescaled_notice(data: Dataset, divisors: Floats, strength: float) -> Notice:
    largest = int(divisors.argmax())
    names = show_all(data.models[j] for j in np.flatnonzero(divisors > 1))
    return Notice(
        "scores_rescaled",
        f"Model {names} has scores too large for the hinge solver at a lambda of {strength:g}, so "
        f"they were scaled down for the fit: those of {show(data.models[largest])} by "
        f"{divisors[largest]:.0e}. The weights apply to the scores as given. To avoid this, bring "
        "every model's scores near 1, or raise «method.lambda».",
    )
