"""The two views of a sample: points in space, and discrete values."""

import numpy as np

from stackweights.core.dataset import Floats, Indices
from stackweights.prior.meta.labels import equal_frequency_bins
from stackweights.prior.meta.sample import Sample

BINS = 10
_MOST_INDICATORS = 512
_KEPT_VARIANCE = 0.95


def standardised(values: Floats) -> Floats:
    """The [rows, columns] that vary, with mean 0 and variance 1. Empty cells get the mean."""
    present = ~np.isnan(values)
    low = np.min(values, axis=0, where=present, initial=np.inf)
    high = np.max(values, axis=0, where=present, initial=-np.inf)
    varies = high > low
    # Scaling first keeps the squares of huge values finite.
    scaled = values[:, varies] / np.maximum(np.abs(low), np.abs(high))[varies]
    centred = np.nan_to_num(scaled - np.nanmean(scaled, axis=0))
    spread = centred.std(axis=0)
    points: Floats = centred[:, spread > 0] / spread[spread > 0]
    return points


def discretised(sample: Sample) -> Indices:
    """[rows, columns] codes from 0 to `BINS`, which marks an empty cell.

    Numbers fall in bins of equal frequency; the rarest categories share one code.
    """
    codes = np.full(sample.values.shape, BINS, dtype=np.intp)
    for j, column in enumerate(sample.values.T):
        present = ~np.isnan(column)
        _, positions, counts = np.unique(column[present], return_inverse=True, return_counts=True)
        if sample.categorical[j]:
            by_frequency = np.argsort(np.argsort(-counts, kind="stable"))
            positions = np.minimum(by_frequency, BINS - 1)[positions]
        elif len(counts) > BINS:
            positions = equal_frequency_bins(column[present], BINS)
        codes[present, j] = positions
    return codes


def as_points(sample: Sample, codes: Indices) -> Floats:
    """[rows, dimensions]: standardised numbers, and an indicator for each common category."""
    categories = codes[:, sample.categorical]
    indicators = (categories[:, :, None] == np.arange(BINS)).reshape(len(codes), -1)
    counts = indicators.sum(axis=0)
    varying = np.flatnonzero((counts > 0) & (counts < len(codes)))
    common = varying[np.argsort(-counts[varying], kind="stable")[:_MOST_INDICATORS]]
    return np.hstack([standardised(sample.values[:, ~sample.categorical]), indicators[:, common]])


def principal_axes(centred: Floats) -> Floats:
    """[dimensions, K]: the top eigenvectors of the mean of v vᵀ, which hold 95% of its trace."""
    variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
    held = np.cumsum(variances[::-1])
    count = int(np.searchsorted(held, _KEPT_VARIANCE * held[-1])) + 1
    top = axes[:, ::-1][:, :count]
    # An eigenvector's sign is arbitrary; fixing it makes results the same on every platform.
    signed: Floats = top * np.sign(top[np.abs(top).argmax(axis=0), np.arange(top.shape[1])])
    return signed
