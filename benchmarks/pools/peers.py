"""What users would otherwise do with a pool. Each peer gives [m, N] test probabilities."""

import warnings

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax

from benchmarks import peers
from benchmarks.pools.cases import Pool

_GREEDY_ROUNDS = 25


def filled(scores: np.ndarray) -> np.ndarray:
    """Each gap as the mean of the row's other models, or as uniform where there is none."""
    present = ~np.isnan(scores)
    counts = present.sum(axis=1, keepdims=True)
    means = np.nansum(scores, axis=1, keepdims=True) / np.maximum(counts, 1)
    return np.where(present, scores, np.where(counts > 0, means, 1 / scores.shape[2]))


def stacking(pool: Pool) -> np.ndarray:
    with warnings.catch_warnings(action="ignore"):
        return peers.logistic_stacking(filled(pool.scores), pool.labels)(filled(pool.test_scores))


def tempered_greedy(pool: Pool) -> np.ndarray:
    scores, new = filled(pool.scores), filled(pool.test_scores)
    if pool.kind == "margin":
        scores, new = softmax(scores, axis=2), softmax(new, axis=2)
    own = scores[np.arange(len(scores)), :, pool.labels]
    picks = np.zeros(own.shape[1])
    for size in range(1, _GREEDY_ROUNDS + 1):
        trials = ((own @ picks)[:, None] + own) / size
        picks[np.log(np.maximum(trials, 1e-15)).sum(axis=0).argmax()] += 1
    return peers.with_temperature((picks / picks.sum()).__matmul__, scores, pool.labels)(new)


def tempered_logits(pool: Pool) -> np.ndarray:
    """The mean of the log probabilities, at the temperature that suits the fitting rows."""
    logits, new = (np.log(each + 1e-12).mean(axis=1) for each in (pool.scores, pool.test_scores))
    own = np.arange(len(logits)), pool.labels
    best = minimize_scalar(
        lambda scale: -log_softmax(scale * logits, axis=1)[own].mean(), bounds=(0.05, 10)
    )
    return softmax(best.x * new, axis=1)


def majority_vote(pool: Pool) -> np.ndarray:
    counts = np.nansum(pool.test_scores, axis=1) + 1e-9
    return counts / counts.sum(axis=1, keepdims=True)


def dawid_skene(pool: Pool) -> np.ndarray:
    """crowd-kit's, fitted on the same rows and labels; its tables then score the test rows."""
    import pandas as pd
    from crowdkit.aggregation import DawidSkene

    scores = np.concatenate([pool.scores, *([] if pool.unlabelled is None else [pool.unlabelled])])
    votes = pd.DataFrame(np.argwhere(scores == 1), columns=["task", "worker", "label"])
    with warnings.catch_warnings(action="ignore"):
        model = DawidSkene().fit(votes, pd.Series(pool.labels) if len(pool.labels) else None)
    classes = range(pool.n_classes)
    errors = model.errors_.reindex(columns=classes).fillna(1e-10)
    tables = np.zeros((*scores.shape[1:], pool.n_classes))
    tables[tuple(np.array(errors.index.tolist()).T)] = np.log(errors.to_numpy(float))
    priors = model.priors_.reindex(classes).fillna(0).to_numpy(float) + 1e-10
    return softmax(np.tensordot(pool.test_scores == 1, tables, 2) + np.log(priors), axis=1)
