"""The EnsemSP program beside cvxpy with Clarabel and HiGHS on the primal, all on one thread.

Every pair of models has an ordering, from a seeded random ranking, so the data go against many.
A peer is stopped after `TIME_LIMIT` seconds, and its ratio is then a lower bound.
"""

import statistics
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import stackweights
from benchmarks.harness import Row, timed
from benchmarks.speed._ensemsp_peers import TIME_LIMIT, clarabel, highs
from benchmarks.speed._problems import profiles_of
from stackweights.core.dataset import Dataset
from stackweights.core.splits import make_splits
from stackweights.methods.ensemsp import EnsemSP
from stackweights.solvers.soft_margin import Orderings, SoftMargin, warm_up

LAMBDAS = (3.0, 0.6)
GRID_SAMPLE = [(1.25, 0.0), (3.0, 0.6), (10.0, 5.0)]
PEERS = {"cvxpy with Clarabel": clarabel, "HiGHS": highs}
TARGETS = {
    (10_000, 10, 2): 10,
    "satimage": 10,
    "optdigits": None,
    "letter": None,
    "magic": None,
    (100_000, 20, 2): 30,
    (50_000, 20, 10): None,
}


def rows(data: Path) -> Iterator[Row]:
    warm_up()
    for peer in PEERS.values():
        peer(profiles_of(data, (100, 3, 2))[1], random_orderings(3), *LAMBDAS)
    for size, target in TARGETS.items():
        name, profiles = profiles_of(data, size)
        orderings = random_orderings(profiles.n_models)
        one = one_fit(name, profiles, orderings, target)
        yield one
        if size == (10_000, 10, 2):
            yield whole_call(name, profiles, orderings, one)
        if one.their_objective is not None:
            yield whole_grid(name, profiles, orderings, one.peer)


def random_orderings(n_models: int) -> Orderings:
    rng = np.random.default_rng(0)
    pairs = rng.permutation(n_models)[np.column_stack(np.triu_indices(n_models, 1))]
    return Orderings(pairs, rng.uniform(0.1, 1, len(pairs)))


def program_of(data: Dataset, orderings: Orderings) -> SoftMargin:
    return SoftMargin.of(data.scores, data.labels, data.weights, orderings)


def one_fit(name: str, data: Dataset, orderings: Orderings, target: float | None) -> Row:
    ours, solution = timed(lambda: program_of(data, orderings).solve(*LAMBDAS))
    runs = {peer: timed(partial(PEERS[peer], data, orderings, *LAMBDAS)) for peer in PEERS}
    better, other = sorted(runs, key=lambda peer: (runs[peer][1] is None, runs[peer][0]))
    if runs[better][1] is None:
        note = f"both peers stopped after {TIME_LIMIT:g} s"
    elif runs[other][1] is None:
        note = f"{other} stopped after {TIME_LIMIT:g} s"
    else:
        note = f"{other} took {runs[other][0]:.3g} s"
    theirs, their_objective = runs[better]
    return Row(
        f"EnsemSP at λ₁ = {LAMBDAS[0]:g}, λ₂ = {LAMBDAS[1]:g}, {name}",
        better,
        ours,
        min(theirs, TIME_LIMIT) if their_objective is None else theirs,
        target,
        our_objective=solution.objective,
        their_objective=their_objective,
        note=note,
    )


def whole_call(name: str, data: Dataset, orderings: Orderings, solve: Row) -> Row:
    given = [
        {"better": data.models[better], "worse": data.models[worse], "reliability": reliability}
        for (better, worse), reliability in zip(
            orderings.pairs, orderings.reliabilities, strict=True
        )
    ]
    method = {"name": "ensemsp", "lambda1": LAMBDAS[0], "lambda2": LAMBDAS[1]}
    fit = partial(stackweights.fit, method=method, orderings=given, evaluate=False)
    ours, result = timed(partial(fit, data.scores, data.labels))
    return Row(
        f"the same through `stackweights.fit`, {name}",
        solve.peer,
        ours,
        solve.theirs,
        target=5,
        our_objective=result.report["solver"]["objective"],
        their_objective=solve.their_objective,
        note="ours also checks the input, fits 5 folds to calibrate, and writes the report",
    )


def whole_grid(name: str, data: Dataset, orderings: Orderings, peer: str) -> Row:
    """Ours solves every point, even those that a search would skip for having lost the margin."""
    grid, splits = EnsemSP().grid(has_orderings=True), make_splits(data, seed=0)

    def solve_all() -> list[dict[tuple[float, float], float]]:
        program = program_of(data, orderings)
        folds = (program.on_rows(split.train) for split in splits)
        return [{at: fold.solve(*at).objective for at in grid} for fold in folds]

    ours, objectives = timed(solve_all, repeats=3)
    sample = list(zip(GRID_SAMPLE, splits, objectives, strict=False))
    runs = [
        timed(partial(PEERS[peer], data.take(split.train), orderings, *at), repeats=1)
        for at, split, _ in sample
    ]
    finished = [objective for _, objective in runs if objective is not None]
    fits = len(grid) * len(splits)
    return Row(
        f"EnsemSP's whole grid, {fits} fits, {name}",
        peer,
        ours,
        fits * statistics.mean(seconds for seconds, _ in runs),
        target=100,
        our_objective=statistics.mean(found[at] for at, _, found in sample),
        their_objective=statistics.mean(finished) if len(finished) == len(runs) else None,
        note=f"peer timed on, and objectives averaged over, (λ₁, λ₂) in {GRID_SAMPLE}",
    )
