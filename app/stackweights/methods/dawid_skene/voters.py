"""Voters' tables, tempered on rows that the tables did not count.

Voters who err together make Dawid and Skene's product far too sure. So each level of table, the
voters' silence and the busiest voters each get a weight, fitted like any other pool of models.
"""

from dataclasses import replace

import numpy as np

from stackweights.core.dataset import Dataset, Floats, Indices, Scores
from stackweights.core.probabilities import softmax, to_probabilities
from stackweights.core.scaling import Scaling
from stackweights.core.splits import Split, make_splits
from stackweights.formulas.blend import Component
from stackweights.formulas.terms import AbsenceTerm, VoteTerm, cast_votes
from stackweights.solvers.confusions import Tally, evidence, infer_classes
from stackweights.solvers.pools import LogPool
from stackweights.solvers.projected_newton import RELATIVE_TOLERANCE, Minimum

# How alike two voters' evidence is presumed to be, until labels say more.
_LIKENESS = 0.35
_MOST_WEIGHTED_VOTERS = 64
_VOTER_RIDGE = 15.0
_OFFSET_RIDGE = 3.0
_FOLD_TOLERANCE = 0.2  # in summed log loss


class Voters:
    """`counts` is [n] how many rows each of the data's is worth."""

    def __init__(self, data: Dataset, counts: Floats, scaling: Scaling, seed: int) -> None:
        self._counts = counts
        self._votes = _votes_of(data.given, scaling)
        self._gaps = None if data.present is None or data.present.all() else ~data.present
        self._mass = (data.labels[:, None] == np.arange(data.n_classes)) * counts[:, None]
        self._known = Tally.of(self._votes, self._mass)
        self._guessed = self._guess(data, scaling)
        self._best = self._known + self._guessed if self._guessed else self._known
        self._temper = 1 / (1 + _LIKENESS * (self._best.votes_per_row - 1))
        self._pool: LogPool | None = None
        self.minimum: Minimum | None = None
        # A table of rows from any time serves: these parts only keep a row out of its own table.
        if parts := make_splits(replace(data, time=None), seed) or make_splits(data, seed):
            worth = self._best.cast.sum(axis=1) * np.log(self._best.skills()) ** 2
            self._weighted = np.argsort(-worth, kind="stable")[:_MOST_WEIGHTED_VOTERS]
            self._pool = self._arrange(parts, data.labels)
            tolerances = RELATIVE_TOLERANCE / counts.sum(), RELATIVE_TOLERANCE / 2
            self.minimum = self._pool.solve(counts, self._pool.start(), *tolerances)

    def _guess(self, data: Dataset, scaling: Scaling) -> Tally | None:
        if data.unlabelled is None:
            return None
        votes = _votes_of(data.unlabelled, scaling)
        return infer_classes(votes, self._known)

    def _tables(self, known: Tally) -> tuple[Floats, Floats]:
        """Every level's table, the most particular last, and [M, N] the evidence of gaps."""
        if self._guessed is None:
            return known.levels(), known.absence()
        both = known + self._guessed
        return np.concatenate([known.levels(), both.levels()]), both.absence()

    def _features(self, known: Tally, rows: Indices) -> Floats:
        """[features, N, rows]: the levels, then the gaps if there are any, then single voters."""
        (tables, silence), votes = self._tables(known), self._votes[rows]
        shared = [evidence(votes, table).T for table in tables]
        if self._gaps is not None:
            shared.append((self._gaps[rows] @ silence).T)
        theirs = votes[:, self._weighted].transpose(1, 2, 0)
        if tables.ndim == 2:
            single = tables[-1, self._weighted, None, None] * theirs
        else:
            single = tables[-1][:, self._weighted].swapaxes(0, 1) @ theirs
        return np.concatenate([shared, single])

    def _arrange(self, parts: list[Split], labels: Indices) -> LogPool:
        found = []
        for part in parts:
            mass = np.zeros_like(self._mass)
            mass[part.train] = self._mass[part.train]
            found.append(self._features(Tally.of(self._votes, mass), part.test))
        features = np.zeros((*found[0].shape[:2], len(labels)))
        for part in parts:
            features[:, :, part.test] = found.pop(0)
        n_shared = len(features) - len(self._weighted)
        n_levels = n_shared - (self._gaps is not None)
        centre, ridge = np.zeros(len(features)), np.full(len(features), _VOTER_RIDGE)
        centre[:n_shared], ridge[:n_shared] = self._temper / 2, self._temper**-2
        centre[:n_levels] = self._temper / n_levels
        log_shares = np.log(self._best.class_shares)
        return LogPool(features, labels, centre, np.diag(ridge), _OFFSET_RIDGE, log_shares)

    def held_out(self, split: Split) -> Floats:
        """[test, N] probabilities, with weights that were fitted on the split's training rows."""
        assert self._pool is not None
        assert self.minimum is not None
        counts = np.zeros(len(self._counts))
        counts[split.train] = self._counts[split.train]
        found = self._pool.solve(counts, self.minimum.point, _FOLD_TOLERANCE / counts.sum())
        return softmax(self._pool.logits(found.point).T[split.test])

    def component(self) -> Component:
        if self.minimum is None:
            # Tempering the class frequencies too leaves every row's most probable class as it is.
            table = self._temper * self._best.levels().mean(axis=0)
            offsets = self._temper * np.log(self._best.class_shares)
            return Component(1.0, offsets, votes=VoteTerm(table))
        tables, silence = self._tables(self._known)
        weights, offsets = np.split(self.minimum.point, [-silence.shape[1]])
        single = np.zeros(len(silence))
        single[self._weighted] = weights[-len(self._weighted) :]
        table = np.tensordot(weights[: len(tables)], tables, 1)
        table += tables[-1] * (single if table.ndim == 1 else single[:, None])
        absence = None
        if self._gaps is not None and weights[len(tables)] > 0:
            # A voter who was never silent says nothing by being down.
            has_gaps = np.asarray(self._gaps.any(axis=0))[:, None]
            absence = AbsenceTerm(weights[len(tables)] * silence * has_gaps)
        return Component(1.0, offsets, votes=VoteTerm(table), absence=absence)


def _votes_of(scores: Scores, scaling: Scaling) -> Floats:
    return cast_votes(to_probabilities(scores.values, scores.types, scaling), scores.present)
