"""Seeded votes from Dawid and Skene's own model, whose best prediction is known."""

import numpy as np
from scipy.special import softmax


class Crowd:
    """`tables[j, k, l]` is the chance that voter `j` answers `l` for class `k`."""

    def __init__(self, n_voters, n_classes, coverage=1.0, seed=0):
        self.rng, self.coverage = np.random.default_rng(seed), coverage
        skills = self.rng.uniform(0.05, 0.75, (n_voters, 1, 1))
        mistakes = self.rng.dirichlet(np.full(n_classes, 3), (n_voters, n_classes))
        self.tables = skills * np.eye(n_classes) + (1 - skills) * mistakes

    def draw(self, n_rows):
        """[n, M, N] one-hot votes with NaN for a gap, and [n] labels."""
        n_classes = self.tables.shape[1]
        labels = self.rng.permutation(np.arange(n_rows) % n_classes)
        bounds = self.tables[:, labels].swapaxes(0, 1).cumsum(axis=2)
        votes = np.eye(n_classes)[(bounds < self.rng.random((*bounds.shape[:2], 1))).sum(axis=2)]
        votes[self.rng.random(votes.shape[:2]) >= self.coverage] = np.nan
        return votes, labels

    def ideal(self, votes):
        logits = np.einsum("njl,jkl->nk", np.nan_to_num(votes), np.log(self.tables))
        return softmax(logits, axis=1)
