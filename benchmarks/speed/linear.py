"""Linear fits beside Clarabel, liblinear's search and scikit-learn. `_race` has the rules."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks.harness import Row
from benchmarks.speed import _linear_peers as peers
from benchmarks.speed._problems import Case
from benchmarks.speed._race import (
    LAMBDAS,
    TIME_LIMIT,
    TYPES,
    Race,
    Run,
    cases_on_one_thread,
    quickly_timed,
)

GRID = np.geomspace(1e-1, 1e-5, 9)


def rows(data: Path) -> Iterator[Row]:
    with cases_on_one_thread(data) as cases:
        for compare in (hinge_and_clarabel, hinge_search, least_squares_search, logistic):
            for case in cases:
                yield from compare(case)


def hinge_and_clarabel(case: Case) -> Iterator[Row]:
    """Ends where Clarabel is stopped, since later types are larger."""
    for kind, strength in product(TYPES, LAMBDAS):
        race = Race.of(case, kind, "hinge", strength)
        peer = partial(peers.clarabel, case.scores, case.labels, kind, strength)
        theirs = race.run(peer, (1e-5, 1e-7, 1e-9), TIME_LIMIT)
        yield race.row("cvxpy, Clarabel", theirs)
        if theirs.objective is None:
            return


def hinge_search(case: Case) -> Iterator[Row]:
    """Our folds stop at a gap of 1e-3 and liblinear's at its default; both refits go to 1e-5."""
    folds = case.folds()

    def time_one_fold(kind: int) -> float:
        rows = peers.difference_rows(case.scores, case.labels, kind)
        fold = partial(peers.liblinear_fold, rows, case.scores, case.labels, kind, folds[0], GRID)
        return quickly_timed(fold)[0]

    for kind in TYPES:
        race = Race.of(case, kind, "hinge", None)
        fold, refit = peers.within(race.limit, partial(time_one_fold, kind)), race.run_liblinear()
        note = f"peer: {len(folds)} × its first fold, and the refit"
        if fold is None:
            fold, note = race.limit, f"{note}; fold stopped: a lower bound"
        theirs = Run(len(folds) * fold + refit.seconds, refit.objective)
        yield race.row("liblinear", theirs, 5, searched=True, note=note)


def least_squares_search(case: Case) -> Iterator[Row]:
    race = Race.of(case, 3, "least_squares", None)
    seconds, weights = quickly_timed(
        lambda: peers.ridge_search(case.scores, case.labels, case.folds(), GRID, race.strength)
    )
    yield race.row("Ridge", Run(seconds, race.objective(weights)), searched=True)


def logistic(case: Case) -> Iterator[Row]:
    for strength in LAMBDAS:
        race = Race.of(case, 3, "logistic", strength)
        best, fastest = Run(TIME_LIMIT, None), "none"
        for solver in ("lbfgs", "newton-cg", "newton-cholesky", "sag", "liblinear"):
            if solver == "liblinear" and case.scores.shape[2] > 2:
                continue
            peer = partial(peers.logistic, case.scores, case.labels, strength, solver)
            # A solver is dropped once it is slower than the best so far.
            limit = min(TIME_LIMIT, 2 * best.seconds + 0.5)
            found = race.run(peer, 10 ** np.arange(-3.5, -9, -0.5), limit)
            if found.objective is not None and found.seconds < best.seconds:
                best, fastest = found, solver
        yield race.row(f"LogisticRegression, {fastest}", best)
