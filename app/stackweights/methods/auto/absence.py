"""What a gap says about the class, beyond what the scores that are there already say."""

import numpy as np

from stackweights.core.dataset import Floats, Indices, Mask
from stackweights.core.probabilities import softmax

_PRIOR_ROWS = 2.0
_FALSE_ALARMS = 0.02
_MOST_ROUNDS = 40
_ROUNDS_OF_SCALING = 3


def fit_absence(
    held_out: Floats, gaps: Mask, labels: Indices, counts: Floats
) -> tuple[Floats, Floats]:
    """[M, N] logits to add where a model is absent, and [N] to add everywhere.

    Models enter one at a time, while the classes of their gaps differ clearly from the [n, N]
    `held_out` probabilities. Gaps at random so leave every weight at exactly 0.
    """
    n_classes = held_out.shape[1]
    weights, offsets = np.zeros((gaps.shape[1], n_classes)), np.zeros(n_classes)
    logits, truth = np.log(held_out + 1e-12), labels[:, None] == np.arange(n_classes)
    absent = gaps * counts[:, None]
    # Laurent and Massart's bound on the tail of χ², for the highest among the models.
    rarity = np.log(max(1, gaps.any(axis=0).sum()) / _FALSE_ALARMS)
    needed = n_classes - 1 + 2 * np.sqrt((n_classes - 1) * rarity) + rarity
    for _ in range(_MOST_ROUNDS):
        surprises = _surprises(softmax(logits), truth, absent, counts)
        if surprises[model := surprises.argmax()] < needed:
            break
        sides = np.stack([counts - absent[:, model], absent[:, model]])
        for _ in range(_ROUNDS_OF_SCALING):
            moves = np.log((sides @ truth + _PRIOR_ROWS) / (sides @ softmax(logits) + _PRIOR_ROWS))
            logits += moves[gaps[:, model].astype(np.intp)]
            weights[model] += moves[1] - moves[0]
            offsets += moves[0]
    return weights, offsets


def _surprises(fitted: Floats, truth: Mask, absent: Floats, counts: Floats) -> Floats:
    """[M] the score test's χ² for a difference between a model's gaps and its other rows."""
    residuals, variances = truth - fitted, fitted * (1 - fitted)
    own = absent.T @ variances
    part = own / (counts @ variances + 1e-12)
    excess = absent.T @ residuals - part * (counts @ residuals)
    # The classes' residuals sum to 0, so one of them is not free.
    freedom = 1 - 1 / fitted.shape[1]
    return np.asarray(freedom * (excess**2 / (own * (1 - part) + 1)).sum(axis=1))
