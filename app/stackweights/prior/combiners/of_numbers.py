"""For regression, past tasks teach one thing: on few rows, weigh by absolute error, and bend less.

Squared errors rank models badly on few rows, even when they are what is to be minimised.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from stackweights.core.dataset import Dataset
from stackweights.core.probabilities import softmax
from stackweights.formulas.values.guarded import GuardedPool, aligned
from stackweights.prior.combiners.share import SHARES, posterior_share

_ROWS, _USUAL_SHARE = (20, 50, 100), (0.85, 0.7, 0.5)
_SHARPNESS = 1.5  # weights are the mean absolute error to the power of −this · √rows
_PULL_OF_STRENGTH = 2.0
_TERMS = ("signed", "curve", "intercept", "by_spread", "by_width")


def inform_pool(
    own: GuardedPool, data: Dataset, strengths: Mapping[str, float], most: float
) -> tuple[GuardedPool, float]:
    """`own` moved toward such weights and no correction, and how far, which is at most `most`."""
    members, rows = data.given.select(np.flatnonzero(own.members)), data.effective_rows
    if members.present is not None or own.on_log_scale:
        return own, 0.0
    errors = np.abs(aligned(members.values, own.lines)[:, :, 0] - data.labels[:, None])
    favour = np.array([strengths.get(model, 0.0) for model in data.models])[own.members]
    skill = -np.sqrt(rows) * np.log(data.weights @ errors + 1e-300)
    weights = softmax(_SHARPNESS * skill + _PULL_OF_STRENGTH * favour)

    def moved(share: float) -> GuardedPool:
        terms = {name: (1 - share) * getattr(own.correction, name) for name in _TERMS}
        shares = own.shares + share * (weights - own.shares)
        return replace(own, shares=shares, correction=replace(own.correction, **terms))

    fitted, proposed = (one.apply(data.given)[1][:, 0] for one in (own, moved(1.0)))
    misses = np.abs(fitted + np.outer(SHARES, proposed - fitted) - data.labels) @ data.weights
    usual = float(np.interp(rows, _ROWS, _USUAL_SHARE))
    share = most * posterior_share(usual, -rows * np.log(misses + 1e-300))
    return moved(share), share
