"""A fit of EnsemSP beside bare solves by cvxpy with Clarabel and by HiGHS, in CPU time.

Every pair of models has an ordering, from a seeded random ranking, so the data go against many.
A peer is stopped after `TIME_LIMIT` seconds, and its ratio is then a lower bound.
"""

import statistics
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness import Row, cpu_timed
from benchmarks.speed._ensemsp_peers import TIME_LIMIT, Orderings, clarabel, highs
from benchmarks.speed._problems import Case

LAMBDAS = (3.0, 0.6)
GRID_SAMPLE = [(1.25, 0.0), (3.0, 0.6), (10.0, 5.0)]
GRID_FITS = 250
PEERS = {"cvxpy with Clarabel": clarabel, "HiGHS": highs}
SIZES = ("magic", "satimage", "optdigits", "letter", (100_000, 20, 2), (50_000, 20, 10))


def rows(data: Path) -> Iterator[Row]:
    small = Case.of(data, (300, 3, 2))
    small.fit("lpboost")
    for peer in PEERS.values():
        peer(small, random_orderings(3), *LAMBDAS)
    for size in SIZES:
        case = Case.of(data, size)
        orderings = random_orderings(case.scores.shape[1])
        one = given_lambdas(case, orderings)
        yield one
        if one.their_objective is not None:
            yield searched(case, orderings, one.peer)


def random_orderings(n_models: int) -> Orderings:
    rng = np.random.default_rng(0)
    pairs = rng.permutation(n_models)[np.column_stack(np.triu_indices(n_models, 1))]
    return Orderings(pairs, rng.uniform(0.1, 1, len(pairs)))


def timed_fit(case: Case, orderings: Orderings, **lambdas: float):
    given = [
        {"better": f"model_{better}", "worse": f"model_{worse}", "reliability": reliability}
        for (better, worse), reliability in zip(*orderings, strict=True)
    ]
    return cpu_timed(partial(case.fit, {"name": "ensemsp", **lambdas}, orderings=given))


def given_lambdas(case: Case, orderings: Orderings) -> Row:
    ours, result = timed_fit(case, orderings, lambda1=LAMBDAS[0], lambda2=LAMBDAS[1])
    runs = {peer: cpu_timed(partial(PEERS[peer], case, orderings, *LAMBDAS)) for peer in PEERS}
    better = min(runs, key=lambda peer: (runs[peer][1] is None, runs[peer][0]))
    theirs, their_objective = runs[better]
    return Row(
        f"EnsemSP at λ₁ = {LAMBDAS[0]:g}, λ₂ = {LAMBDAS[1]:g}, {case.name}",
        better,
        ours,
        min(theirs, TIME_LIMIT) if their_objective is None else theirs,
        target=5,
        our_objective=result.report["solver"]["objective"],
        their_objective=their_objective,
        note="both peers stopped: a lower bound" * (their_objective is None),
    )


def searched(case: Case, orderings: Orderings, peer: str) -> Row:
    seconds = []
    for at, (train, _) in zip(GRID_SAMPLE, case.folds(), strict=False):
        fold = Case(case.name, case.scores[train], case.labels[train])
        seconds.append(cpu_timed(partial(PEERS[peer], fold, orderings, *at), repeats=1)[0])
    return Row(
        f"EnsemSP with its search, {case.name}",
        peer,
        timed_fit(case, orderings)[0],
        GRID_FITS * statistics.mean(seconds),
        target=100,
        note=f"peer: {GRID_FITS} × its mean at {GRID_SAMPLE}; ours skips points with no margin",
    )
