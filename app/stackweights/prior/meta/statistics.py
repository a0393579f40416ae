"""The statistical, information-theoretic and structural meta-features."""

import numpy as np

from stackweights.core.dataset import Indices
from stackweights.prior.meta.encoding import BINS, standardised
from stackweights.prior.meta.names import QUANTILES, Meta
from stackweights.prior.meta.sample import Sample

_MOST_PAIRED_COLUMNS = 40


def _entropy(counts: Indices) -> float:
    shares = counts[counts > 0] / counts.sum()
    return float(-(shares @ np.log2(shares)))


def sizes(sample: Sample) -> Meta:
    n_samples = int(sample.class_counts.sum())
    empty = np.isnan(sample.values)
    distinct = np.array([len(np.unique(column[~np.isnan(column)])) for column in sample.values.T])
    return {
        "n_samples": n_samples,
        "n_features": sample.n_features,
        "n_classes": len(sample.class_counts),
        "samples_per_feature": n_samples / sample.n_features,
        "binary_share": float(np.mean(distinct == 2)),
        "categorical_share": float(sample.categorical.mean()),
        "missing_share": float(empty.mean()),
        "class_entropy": _entropy(sample.class_counts),
        "majority_share": int(sample.class_counts.max()) / n_samples,
    }


def moments(sample: Sample) -> Meta:
    """Of the numeric columns that vary; absent where there are too few."""
    numbers = standardised(sample.values[:, ~sample.categorical])
    n_rows, width = numbers.shape
    if width == 0:
        return {}
    squares = numbers * numbers
    meta = {
        "skewness": float(np.abs((squares * numbers).mean(axis=0)).mean()),
        "kurtosis": float((squares * squares).mean() - 3),
    }
    if width > 1:
        correlations = (numbers.T @ numbers / n_rows)[np.triu_indices(width, 1)]
        meta["mean_abs_correlation"] = float(np.abs(correlations).mean())
    return meta


def information(codes: Indices, labels: Indices) -> Meta:
    entropies = np.array([_entropy(np.bincount(column)) for column in codes.T])
    joint = np.array([_entropy(np.bincount(labels * (BINS + 1) + column)) for column in codes.T])
    shared = entropies + _entropy(np.bincount(labels)) - joint
    meta = {
        "feature_entropy": float(entropies.mean()),
        "mutual_information": float(shared.mean()),
        "max_mutual_information": float(shared.max()),
    }
    if shared.mean() > 1e-12:
        meta["noise_to_signal"] = float(entropies.mean() / shared.mean() - 1)
    return meta


def itemsets(codes: Indices) -> Meta:
    """Quantiles of how often each value, and each pair of values of two columns, occurs."""
    n_rows, width = codes.shape
    paired = codes[:, np.random.default_rng(0).permutation(width)[:_MOST_PAIRED_COLUMNS]].T
    counts = {
        "one": [np.bincount(column) for column in codes.T],
        "two": [
            np.bincount(first * (BINS + 1) + second)
            for i, first in enumerate(paired)
            for second in paired[:i]
        ],
    }
    meta = {}
    for size, parts in counts.items():
        if parts:
            pooled = np.concatenate(parts)
            levels = np.quantile(pooled[pooled > 0] / n_rows, list(QUANTILES.values()))
            for name, value in zip(QUANTILES, levels, strict=True):
                meta[f"{size}_itemset_{name}"] = float(value)
    return meta
