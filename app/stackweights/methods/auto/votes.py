"""Dawid and Skene's tables as a component of the blend."""

from dataclasses import replace

import numpy as np

from stackweights.core.dataset import Indices
from stackweights.formulas.blend import Component
from stackweights.formulas.terms import LogTerm, cast_votes
from stackweights.methods.auto.candidates import Candidate
from stackweights.methods.auto.folds import Folds
from stackweights.methods.auto.inputs import ROWS_TO_JUDGE, Inputs
from stackweights.methods.dawid_skene.voters import Voters
from stackweights.solvers.confusions import Tally

_CLEAR_SIGMAS = 4.0


def find_voters(inputs: Inputs) -> Indices:
    """The models that give votes, but for those that have shown themselves to be noise."""
    data = inputs.data
    voters = np.flatnonzero(np.array(data.score_types) == "vote")
    doubted = np.setdiff1d(voters, inputs.columns)
    if not len(doubted):
        return voters
    given = data.given.select(doubted)
    mass = (data.labels[:, None] == np.arange(data.n_classes)) * inputs.counts[:, None]
    tally = Tally.of(cast_votes(given.values, given.present), mass)
    # A voter who is reliably wrong is as useful as one who is reliably right.
    is_noise = (tally.association() < _CLEAR_SIGMAS) & (tally.cast.sum(axis=1) >= ROWS_TO_JUDGE)
    return np.setdiff1d(voters, doubted[is_noise])


def vote_tables(inputs: Inputs, folds: Folds, columns: Indices, seed: int) -> Candidate:
    data = inputs.data.select(columns)
    voters = Voters(data, folds.counts, inputs.scaling.select(columns), seed)
    component = voters.component()
    if data.present is None and set(data.score_types) == {"vote"}:
        component = _as_log_pool(component)
    held_out = np.concatenate([np.empty((0, data.n_classes)), *map(voters.held_out, folds.splits)])
    return Candidate(component.widen(columns, inputs.data.n_models), held_out, voters.minimum)


def _as_log_pool(component: Component) -> Component:
    """The same for votes without gaps, in a term that every reader of a blend knows.

    A vote is 0 or 1, and so equals `log(1 + vote) / log 2`.
    """
    assert component.votes is not None
    weights, offsets = component.votes.weights, component.offsets
    if weights.ndim == 1:
        weights = np.outer(weights, np.ones(len(offsets)))
    else:
        # Centred, the tables also serve for the fractional votes that stand in for a model.
        means = weights.mean(axis=2, keepdims=True)
        weights, offsets = weights - means, offsets + means.sum(axis=(1, 2))
    return replace(component, offsets=offsets, log_pool=LogTerm(weights / np.log(2), 1), votes=None)
