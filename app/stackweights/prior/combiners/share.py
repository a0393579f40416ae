"""The prior's share in a blend with `auto`: the usual one, moved by how each explains the rows."""

import numpy as np

from stackweights.core.dataset import Floats
from stackweights.core.probabilities import softmax

SHARES = np.linspace(0.02, 0.98, 21)
_FIRMNESS = 6.0  # of the belief in the usual share, as a beta distribution's concentration


def posterior_share(usual: float, log_likelihoods: Floats) -> float:
    """From the rows' log likelihood under each of `SHARES`."""
    powers = _FIRMNESS * np.array([usual, 1 - usual]) - 0.5
    beliefs = powers @ np.log([SHARES, 1 - SHARES])
    return float(softmax(beliefs + log_likelihoods) @ SHARES)
