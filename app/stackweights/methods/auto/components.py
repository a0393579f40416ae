"""Which components are worth fitting, and the fit of those."""

from collections.abc import Collection

import numpy as np

from stackweights.core.dataset import Floats, row_blocks
from stackweights.formulas.blend import BlendFormula
from stackweights.methods.auto import candidates
from stackweights.methods.auto.candidates import Base, Candidate
from stackweights.methods.auto.corrected import MOST_CROSSED_CLASSES, CorrectedPool
from stackweights.methods.auto.folds import Folds
from stackweights.methods.auto.geometric import geometric_pool
from stackweights.methods.auto.inputs import MANY_CLASSES, Inputs
from stackweights.methods.auto.shares import GAIN_BY_CHANCE, choose_shares
from stackweights.methods.auto.votes import find_voters, vote_tables
from stackweights.solvers.mixture import fit_mixture
from stackweights.solvers.pools import HELD

# Above this, with many classes, a component must do well on a sample to be fitted on every row.
_CELLS_WORTH_A_TRIAL = 1_000_000
_TRIAL_CELLS, _TRIAL_ROWS = 300_000, 200
_RETRIAL = 3  # times as large
_GAIN_TO_QUALIFY = 0.01  # of the loss
_CLEAR_SIGMAS = 4.0


def contenders(inputs: Inputs) -> set[str]:
    """The names of the components that could earn a share."""
    data, names = inputs.data, {"calibrated_pool", "corrected_pool", "plain_mean", "frequencies"}
    if 2 * len(find_voters(inputs)) >= len(inputs.columns):
        names.add("dawid_skene")
    if inputs.is_crowd:
        names.remove("plain_mean")
    if data.n_classes <= MOST_CROSSED_CLASSES or set(data.score_types) == {"vote"}:
        return names
    names.add("geometric_pool")
    is_large = data.n_classes > MANY_CLASSES and data.scores.size > _CELLS_WORTH_A_TRIAL
    if not is_large or not inputs.has_signal:
        return names
    names -= _losers_on_a_sample(inputs, 1)
    # This pool costs the most, and so few rows let it qualify by luck.
    if "calibrated_pool" in names and data.n_rows > _RETRIAL**2 * _TRIAL_ROWS:
        names -= _losers_on_a_sample(inputs, _RETRIAL) & {"calibrated_pool"}
    return names | {"calibrated_pool"} if _has_experts(inputs) else names - {"corrected_pool"}


def fit_components(
    inputs: Inputs, folds: Folds, names: Collection[str], seed: int
) -> tuple[dict[str, Candidate], dict[str, float]]:
    """The candidates, and the shares of those that have one."""
    parts, base, ridge = _fit_pools(inputs, folds, names)
    if "dawid_skene" in names:
        parts["dawid_skene"] = vote_tables(inputs, folds, find_voters(inputs), seed)
    if not folds.splits:
        alone = "dawid_skene" if "dawid_skene" in parts else next(iter(parts))
        return parts, {alone: 1.0}
    held_out = {name: part.held_out for name, part in parts.items()}
    if base is None or "corrected_pool" not in names:
        return parts, choose_shares(held_out, folds.tested, inputs)
    pool = parts["calibrated_pool"]
    corrected = CorrectedPool(inputs, folds, pool, base, ridge)
    shares = choose_shares({**held_out, "corrected_pool": corrected.held_out}, folds.tested, inputs)
    if "corrected_pool" in shares:
        others = (pool.component, *(parts[name].component for name in shares if name in parts))
        parts["corrected_pool"] = corrected.finish(BlendFormula(others, inputs.scaling).used())
    return parts, shares


def _fit_pools(
    inputs: Inputs, folds: Folds, names: Collection[str], ridge: float | None = None
) -> tuple[dict[str, Candidate], Base | None, float]:
    """Those with one weight for each model; the correction's base; and the ridge on offsets."""
    plain = candidates.plain_mean(inputs, folds) if "plain_mean" in names else None
    ridge = ridge or candidates.offset_ridge(inputs, plain)
    parts, base = {}, None
    if "calibrated_pool" in names:
        parts["calibrated_pool"], base = candidates.calibrated_pool(inputs, folds, ridge)
    if "geometric_pool" in names:
        parts["geometric_pool"] = geometric_pool(inputs, folds, ridge)
    if plain:
        parts["plain_mean"] = plain
    if "frequencies" in names:
        parts["frequencies"] = candidates.class_frequencies(inputs, folds)
    return parts, base, ridge


def _losers_on_a_sample(inputs: Inputs, size: int) -> set[str]:
    """Those that add nothing to the geometric pool.

    With their offsets held at 0, the pools have too few weights to need held-out rows.
    """
    sample = inputs.thinned(size * _TRIAL_CELLS, fewest_rows=size * _TRIAL_ROWS)
    names = {"calibrated_pool", "geometric_pool", "plain_mean"}
    parts = _fit_pools(sample, Folds([], sample.counts, False), names, ridge=HELD)[0]
    each = sample.probabilities(slice(None), np.arange(inputs.data.n_models))
    own = np.arange(len(each)), sample.data.labels
    likelihoods = {
        name: part.component.apply(each, sample.data.given)[own] + 1e-12
        for name, part in parts.items()
    }
    geometric = likelihoods.pop("geometric_pool")
    likelihoods["frequencies"] = inputs.data.class_shares[sample.data.labels]
    loss = -sample.counts @ np.log(geometric)

    def gain(other: Floats) -> float:
        pair = np.array([geometric, other])
        return float(loss - fit_mixture(pair, sample.counts, np.full(2, 0.5), 0.01).value)

    needed = GAIN_BY_CHANCE + _GAIN_TO_QUALIFY * loss
    return {name for name, other in likelihoods.items() if gain(other) < needed}


def _has_experts(inputs: Inputs) -> bool:
    """Whether it depends on the class which model is surest of the truth (analysis of variance)."""
    data, counts = inputs.data, inputs.counts
    own = np.empty((data.n_rows, len(inputs.columns)))
    for rows in row_blocks(data.scores):
        each = inputs.probabilities(rows, inputs.columns)
        own[rows] = each[np.arange(len(each)), :, data.labels[rows]]
    leads = own - own.mean(axis=1, keepdims=True)
    leads -= data.weights @ leads
    sizes = np.bincount(data.labels, counts)
    sums = np.array([np.bincount(data.labels, counts * lead) for lead in leads.T])[:, sizes > 0]
    n_classes = sums.shape[1]
    between = (sums**2 / sizes[sizes > 0]).sum()
    by_chance = (counts @ leads**2).sum() * (n_classes - 1) / max(counts.sum() - 1, 1)
    freedom = (n_classes - 1) * max(1, len(sums) - 1)
    return bool(between > by_chance * (1 + _CLEAR_SIGMAS * np.sqrt(2 / freedom)))
