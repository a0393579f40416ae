"""The weighted mean at the heart of `auto`. The row's median is one more model, the last."""

from collections.abc import Mapping

import numpy as np

from stackweights.core.dataset import Dataset, Floats
from stackweights.formulas.values.arithmetic import weigh
from stackweights.formulas.values.guard import Pack
from stackweights.methods.values.basics import quantile
from stackweights.solvers.values.evidence import Rows, mode_on_simplex

# A model's prior share falls with this power of its error.
_SHARPNESS = 16.0
_DOUBTING_ROWS = 20  # with so many rows, the power is halved
_PULL_OF_STRENGTH = 1.0  # which those rows halve too
_SPREAD = 0.7  # of the prior on the shares, as a Euclidean distance
# A model that is seldom present is taken to be this much worse than the median, on so many rows.
_UNSEEN_LOSS, _UNSEEN_ROWS = 1.1, 10
_CAPPED_LEVEL = 0.97
_LEAST_FOR_MEDIAN = 1e-6
# Where skill may fade, the median counts as this share of the models, since it needs none.
_MEDIAN_UNDER_DRIFT = 0.5


def shares_by_skill(
    data: Dataset, pack: Pack[Floats], rows: Rows, unit: Floats, strengths: Mapping[str, float]
) -> Floats:
    """[M + 1] from each model's loss beside the median's, on the rows that it scored."""
    misses = (data.labels[:, None] - pack.centre) / unit[:, None]
    of_median = rows.losses(misses).mean(axis=1)
    own = rows.losses(misses[:, None] - pack.deviations / unit[:, None, None]).mean(axis=2)
    if rows.levels is None and (cap := quantile(of_median, _CAPPED_LEVEL, data.weights)) > 0:
        # Huber's loss, so that a few huge errors do not rank the models.
        own, of_median = (_capped(losses, float(cap)) for losses in (own, of_median))
    theirs, ours = np.full(data.n_models, data.weights @ of_median), data.weights @ own
    if data.present is not None:
        unseen = theirs * _UNSEEN_ROWS / data.effective_rows * (data.weights @ ~data.present)
        ours = data.weights @ (own * data.present) + _UNSEEN_LOSS * unseen
        theirs = (data.weights * of_median) @ data.present + unseen
    ratios = np.append(ours / np.maximum(theirs, 1e-200), 1) + 1e-12
    power = _SHARPNESS / rows.drift / (2 if rows.levels is None else 1)
    power *= data.effective_rows / (data.effective_rows + _DOUBTING_ROWS)
    shares = (ratios.min() / ratios) ** power
    favour = np.array([strengths.get(model, 0.0) for model in data.models])
    shares[:-1] *= np.exp(favour * _PULL_OF_STRENGTH / (1 + data.effective_rows / _DOUBTING_ROWS))
    if rows.drift > 1:
        shares[-1] *= max(1, _MEDIAN_UNDER_DRIFT * data.n_models)
    shares[-1] = max(shares[-1], _LEAST_FOR_MEDIAN)
    return np.asarray(shares / shares.sum())


def fit_shares(
    data: Dataset, pack: Pack[Floats], rows: Rows, unit: Floats, prior: Floats
) -> Floats:
    """[M] the models' shares, moved from the [M + 1] `prior` as far as the rows justify."""
    offset = weigh(pack.deviations, prior[:-1])
    features = np.zeros((*offset.shape, len(prior)))
    features[:, :, :-1] = pack.deviations.swapaxes(1, 2)
    features -= offset[:, :, None]
    features /= unit[:, None, None]
    errors = (data.labels[:, None] - pack.centre - offset) / unit[:, None]
    return mode_on_simplex(features, errors, rows, prior, _SPREAD / np.sqrt(data.n_models))[:-1]


def _capped(losses: Floats, cap: float) -> Floats:
    return np.where(losses > cap, 2 * np.sqrt(losses * cap) - cap, losses)
