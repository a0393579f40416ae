"""Dawid and Skene's model of voters, with each voter's table shrunk toward simpler ones.

A table says how a vote moves the odds of each class: `log P(class | vote) / P(class)`. In this
form a rule that only ever names one class needs no case of its own. There are three levels, each
the prior of the next: one skill for each voter, the confusions that all voters share, and each
voter's own.
"""

from dataclasses import dataclass

import numpy as np

from stackweights.core.dataset import Floats
from stackweights.core.probabilities import class_sum, normalise, softmax

# These are in imagined rows.
_CLASS_PRIOR = 2.0
_SKILL_PRIOR = 4.0
_SHARED_PRIOR = 3.0
_OWN_PRIOR = 10.0
_ABSENCE_PRIOR = 3.0
# With more entries than this in the tables, a voter has a skill only.
_MOST_ENTRIES = 100_000
_MOST_ROUNDS = 50
_SETTLED = 1e-4  # the mean change in a row's probabilities


@dataclass(frozen=True, eq=False)
class Tally:
    """Rows counted by their class, which may be a fractional one."""

    totals: Floats  # [N]
    cast: Floats  # [M, N] by the vote
    hits: Floats  # [M, N] by the vote, where it names the class
    seen: Floats  # [M, N] by the class, of the rows with a vote
    pairs: Floats | None  # [M, N, N] by the vote and the class

    @classmethod
    def of(cls, votes: Floats, mass: Floats) -> "Tally":
        """From [n, M, N] one-hot votes, all zeros in a gap, and [n, N] counts by class."""
        n_rows, n_models, n_classes = votes.shape
        totals = mass.sum(axis=0)
        if n_models * n_classes**2 > _MOST_ENTRIES:
            cast = np.tensordot(mass.sum(axis=1), votes, 1)
            hits = np.einsum("njk,nk->jk", votes, mass)
            return cls(totals, cast, hits, class_sum(votes)[:, :, 0].T @ mass, None)
        flat = votes.reshape(n_rows, n_models * n_classes)
        pairs = (flat.T @ mass).reshape(n_models, n_classes, n_classes)
        return cls(totals, pairs.sum(axis=2), np.einsum("jkk->jk", pairs), pairs.sum(axis=1), pairs)

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            self.totals + other.totals,
            self.cast + other.cast,
            self.hits + other.hits,
            self.seen + other.seen,
            None if self.pairs is None or other.pairs is None else self.pairs + other.pairs,
        )

    @property
    def class_shares(self) -> Floats:
        return normalise(self.totals + _CLASS_PRIOR * min(1.0, 10 / len(self.totals)))

    @property
    def votes_per_row(self) -> float:
        return max(1.0, float(self.cast.sum() / max(self.totals.sum(), 1e-9)))

    def skills(self) -> Floats:
        """[M] the factor by which a vote lifts its class's odds (Mantel and Haenszel's ratio)."""
        shares, n_classes = self.class_shares, len(self.totals)
        right = self.hits @ (1 - shares)
        wrong = np.maximum(self.cast - self.hits, 0) @ shares
        # The typical voter is the prior, and is itself presumed right three times in four.
        part = _SKILL_PRIOR / (self.cast.sum() + 2)
        right += part * (right.sum() + 1.5 * (1 - 1 / n_classes))
        wrong += part * (wrong.sum() + 0.5 / n_classes)
        return np.asarray(right / wrong)

    def levels(self) -> Floats:
        """[3, N, M, N] tables by class, voter and vote; or [1, M] logarithms of the skills."""
        if self.pairs is None:
            return np.log(self.skills())[None]
        shares = self.class_shares
        skilled = normalise(shares * self.skills()[:, None, None] ** np.eye(len(shares)))
        # The votes on one row are partly the same evidence.
        prior = _SHARED_PRIOR * np.sqrt(self.votes_per_row)
        expected = np.einsum("jl,jlk->lk", self.cast, skilled)
        shared = normalise(skilled * (self.pairs.sum(axis=0) + prior) / (expected + prior))
        own = normalise(self.pairs + _OWN_PRIOR * shared)
        return np.asarray(np.log(np.stack([skilled, shared, own]) / shares).transpose(0, 3, 1, 2))

    def association(self) -> Floats:
        """[M] by how many standard deviations a voter's χ² exceeds that of random votes."""
        shares = self.totals / self.totals.sum()
        found, expected = self.hits, self.cast * shares
        if self.pairs is not None:
            found, expected = self.pairs, self.cast[:, :, None] * shares
        squares = ((found - expected) ** 2 / (expected + 0.5)).reshape(len(found), -1).sum(axis=1)
        freedom = (len(shares) - 1) ** (found.ndim - 1)
        return np.asarray((squares - freedom) / np.sqrt(2 * freedom))

    def absence(self) -> Floats:
        """[M, N] how a voter's silence moves the odds of each class."""
        coverage = (self.seen.sum(axis=1, keepdims=True) + 0.5) / (self.totals.sum() + 1)
        prior = _ABSENCE_PRIOR / np.minimum(coverage, 1 - coverage)
        silent = np.maximum(self.totals - self.seen, 0) + prior * (1 - coverage)
        return np.asarray(np.log(silent / (self.totals + prior) / (1 - coverage)))


def evidence(votes: Floats, table: Floats) -> Floats:
    """[n, N] the sum over each row's votes of an [N, M, N] or [M] table."""
    if table.ndim == 1:
        return np.asarray(table @ votes)
    return np.asarray(np.tensordot(votes, table, ((1, 2), (1, 2))))


def infer_classes(votes: Floats, known: Tally) -> Tally:
    """The tally of unlabelled rows, by expectation and maximisation.

    It starts from the majority vote, which settles what each class is called. The mean of the
    levels keeps a voter's own table from explaining away whatever that voter says.
    """
    beliefs = normalise(votes.sum(axis=1))
    for _ in range(_MOST_ROUNDS):
        both = known + Tally.of(votes, beliefs)
        logits = evidence(votes, both.levels().mean(axis=0)) + np.log(both.class_shares)
        before, beliefs = beliefs, softmax(logits)
        if np.abs(beliefs - before).sum() <= _SETTLED * len(votes):
            break
    return Tally.of(votes, beliefs)
