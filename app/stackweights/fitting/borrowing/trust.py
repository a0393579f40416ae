"""How far a fit's own rows agree with earlier combiners.

A lender's trust is its posterior mean share in a mixture with what the fit has so far. The fit's
own predictions are held-out ones, and a lender has not seen these rows, so they compete fairly.
"""

from collections.abc import Sequence

import numpy as np

from stackweights.core.dataset import Floats
from stackweights.core.probabilities import softmax
from stackweights.core.target import Truth
from stackweights.metrics.metric import Metric

_SHARES = np.array([0.0, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95])
# Before any label is seen, a lender is either of no use, or knows about as much as the rows do.
_BELIEF_IF_USEFUL = np.array([0.05, 0.15, 0.3, 0.3, 0.15, 0.05])
_ODDS_OF_USEFUL = 19.0
# The log odds fall by this for each unit of `_strangeness`, which needs no labels to measure.
_WARINESS = 17.0
_SMALLEST_TRUST = 0.1
_TINY = 1e-12
_LEAST_ENTROPY = 0.01


def weigh_lenders(own: Floats, lent: Sequence[Floats], truth: Truth, loss: Metric) -> Floats:
    """The shares of `own` and of each of `lent`, which are [n, width] predictions."""
    rows = 1 / (truth.weights @ truth.weights)
    shares, mixed = np.eye(1, 1 + len(lent))[0], own
    for place, values in enumerate(lent, 1):
        # The more lenders are tried, the likelier it is that one agrees by chance.
        log_odds = np.log(_ODDS_OF_USEFUL / place**2) - _WARINESS * _strangeness(
            mixed, values, truth
        )
        beliefs = np.append(0.0, log_odds + np.log(_BELIEF_IF_USEFUL))
        losses = np.array([loss.loss(truth, mixed + t * (values - mixed)) for t in _SHARES])
        # Of numbers, the loss is the scale of the errors, whose logarithm is their log loss.
        log_losses = losses if truth.target.classes else np.log(np.maximum(losses, 1e-300))
        trust = float(softmax(beliefs - rows * log_losses) @ _SHARES)
        if trust >= _SMALLEST_TRUST:
            shares, mixed = shares * (1 - trust), mixed + trust * (values - mixed)
            shares[place] = trust
    return np.asarray(shares)


def _strangeness(own: Floats, lent: Floats, truth: Truth) -> float:
    """The share by which going halfway to `lent` would raise the loss, if `own` were right."""
    halfway = (own + lent) / 2
    if not truth.target.classes:
        move, error = (truth.weights @ np.abs(own - to) for to in (halfway, truth.labels[:, None]))
        return float((move.sum() / max(error.sum(), 1e-150)) ** 2 / 2)
    if truth.labels.ndim > 1:  # each label is a choice between two
        own, halfway = (np.hstack([p, 1 - p]) for p in (own, halfway))
    entropy, crossed = (-truth.weights @ (own * np.log(p + _TINY)) for p in (own, halfway))
    return float((crossed - entropy).sum() / (entropy.sum() + _LEAST_ENTROPY))
