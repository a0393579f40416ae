"""Each component's share of the blend."""

from collections.abc import Mapping

import numpy as np

from stackweights.core.dataset import Floats, Indices
from stackweights.core.probabilities import normalise
from stackweights.methods.auto.inputs import MANY_CLASSES, Inputs
from stackweights.solvers.mixture import fit_mixture

GAIN_BY_CHANCE = 3.0  # the most, in summed log loss, that a needless component gains

# Imagined rows that only this component explains. They decide when the real rows are few.
_PRIOR_ROWS = {
    "calibrated_pool": 1.5,
    "corrected_pool": 1.5,
    "geometric_pool": 1.0,
    "dawid_skene": 3.0,
    "plain_mean": 0.3,
}
_PRIOR_ROWS_WITHOUT_SIGNAL = {"calibrated_pool": 1.5, "dawid_skene": 1.5, "frequencies": 3.0}
# A smaller share is not worth the models that it would make prediction run.
_SMALLEST_SHARE = 0.03
_SMALLEST_SHARES = {"plain_mean": 0.05, "frequencies": 0.0}
_SPARSE_BOOST = 3.0
_TOLERANCE = 1e-6


def choose_shares(
    predicted: Mapping[str, Floats], rows: Indices, inputs: Inputs
) -> dict[str, float]:
    """The most likely mixture of the candidates' [rows, N] probabilities."""
    names = list(predicted)
    own = np.arange(len(rows)), inputs.data.labels[rows]
    real = np.array([each[own] for each in predicted.values()]) + 1e-12
    likelihoods = np.hstack([real, np.eye(len(names)) + 1e-3])
    prior = _PRIOR_ROWS if inputs.has_signal else _PRIOR_ROWS_WITHOUT_SIGNAL
    counts = np.append(inputs.counts[rows], [prior.get(name, 0.0) for name in names])
    if "dawid_skene" in names:
        # It is presumed good as far as it reads every model, and best where votes are sparse.
        sparseness = 1 + _SPARSE_BOOST * (1 - inputs.coverage)
        counts[len(rows) + names.index("dawid_skene")] *= inputs.share_of_voters**2 * sparseness
    is_pool = np.array(names) != "frequencies"
    pools = fit_mixture(likelihoods[is_pool], counts, normalise(np.ones(is_pool.sum())), _TOLERANCE)
    shares = np.zeros(len(names))
    shares[is_pool] = pools.point
    # By convexity, the frequencies can gain no more than the slope toward them.
    slope = (likelihoods[~is_pool] @ (counts / (shares @ likelihoods))).sum() - counts.sum()
    if not inputs.has_signal or slope > GAIN_BY_CHANCE:
        everything = fit_mixture(likelihoods, counts, normalise(shares + 0.02), _TOLERANCE)
        if not inputs.has_signal or pools.value - everything.value > GAIN_BY_CHANCE:
            shares = everything.point
    if "geometric_pool" in names and inputs.has_signal and inputs.data.n_classes > MANY_CLASSES:
        gain = inputs.counts[rows] @ np.log(shares @ real / real[names.index("geometric_pool")])
        if gain < GAIN_BY_CHANCE:
            return {"geometric_pool": 1.0}
    # Noise models must leave a combiner that still uses them, so smallness is among the pools.
    pooled = shares[is_pool].sum()
    kept = shares > [pooled * _SMALLEST_SHARES.get(name, _SMALLEST_SHARE) for name in names]
    return {names[c]: float(shares[c] / shares[kept].sum()) for c in np.flatnonzero(kept)}
