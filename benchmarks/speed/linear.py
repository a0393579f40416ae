"""The linear combiners beside liblinear, Clarabel and scikit-learn, in CPU time on one thread.

A peer's time includes building its input from the scores. It runs at falling tolerances, and only
the first run that comes within 1e-5 of our objective counts. A run is stopped at `TIME_LIMIT`, or
at 1.2 times our own time if that is longer, and its ratio is then a lower bound.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.harness import Row, geometric_mean
from benchmarks.speed import _linear_peers as peers
from benchmarks.speed._problems import profiles_of
from stackweights.core.dataset import Dataset
from stackweights.core.splits import make_splits
from stackweights.methods.linear.method import Linear
from stackweights.methods.linear.sizes import lambda_grid
from stackweights.methods.method import FitContext
from stackweights.metrics.choosing import read_metric
from stackweights.solvers.linear.choice import make_solver, warm_up
from stackweights.solvers.linear.objective import Objective
from stackweights.solvers.linear.problem import Problem
from stackweights.solvers.linear.tying import BY_TYPE

TIME_LIMIT = 5.0
SIZES = ("magic", "satimage", "optdigits", "letter", (100_000, 20, 2), (50_000, 20, 10))
LAMBDAS = (1e-3, 1e-5)
STOPPED = "peer stopped: a lower bound"


def quickly_timed(job):
    """The median CPU seconds of up to seven runs, and the result. Other load barely moves it."""
    # The process's own clock moves in whole ticks while the time limit's timer runs.
    seconds = []
    while len(seconds) < 7 and sum(seconds) < 0.2:
        start = time.thread_time()
        result = job()
        seconds.append(time.thread_time() - start)
    return statistics.median(seconds), result


@dataclass(frozen=True)
class Case:
    name: str
    data: Dataset

    def objective(self, weights: np.ndarray, strength: float, loss: str) -> float:
        return peers.margin_objective(self.data.scores, self.data.labels, weights, strength, loss)

    def solve(self, kind: int, loss: str, strength: float) -> tuple[float, float]:
        """Our seconds and objective for the weights alone, which is what the peers give."""
        data = self.data
        problem = Problem(
            data.scores, data.labels, data.weights, BY_TYPE[kind](*data.scores.shape[1:])
        )
        seconds, [found] = quickly_timed(
            lambda: make_solver(problem, Objective(loss)).path([strength])
        )
        return seconds, self.objective(found.weights, strength, loss)

    def search(self, kind: int, loss: str) -> tuple[float, float, float]:
        """Our seconds, lambda and objective for a whole fit, with its splits and calibration."""
        method, context = Linear(kind, Objective(loss), None), FitContext(read_metric("accuracy"))
        seconds, fitted = quickly_timed(lambda: method.fit(self.data, context))
        strength = fitted.method["lambda"]
        return seconds, strength, self.objective(fitted.formula.weights, strength, loss)

    def race(self, peer, tolerances, strength, loss, goal, limit=TIME_LIMIT):
        """The peer's seconds and objective; the objective is None if it was stopped."""
        for tolerance in tolerances:
            run = peers.within(limit, partial(quickly_timed, partial(peer, tolerance)))
            if run is None:
                return limit, None
            objective = self.objective(run[1], strength, loss)
            if objective <= goal * (1 + 1e-5):
                break
        return run[0], objective

    def race_liblinear(self, kind, strength, goal, limit=TIME_LIMIT):
        def fit(tolerance: float) -> np.ndarray:
            scores = self.data.scores
            rows = peers.two_sided(peers.difference_rows(scores, self.data.labels, kind))
            return peers.liblinear(*rows, scores.shape, kind, strength, tolerance)

        return self.race(fit, 0.1 ** np.arange(1, 8), strength, "hinge", goal, limit)


def rows(data: Path) -> Iterator[Row]:
    warm_up()
    cases = [Case(*profiles_of(data, size)) for size in SIZES]
    with threadpool_limits(1):
        against_liblinear = []
        for case in cases:
            for row in hinge_and_liblinear(case):
                against_liblinear.append(row)
                yield row
        ours = geometric_mean(row.ours for row in against_liblinear)
        theirs = geometric_mean(row.theirs for row in against_liblinear)
        yield Row("hinge, geometric mean of the rows above", "liblinear", ours, theirs, 2)
        for compare in (hinge_and_clarabel, hinge_search, least_squares_search, logistic):
            for case in cases:
                yield from compare(case)
    yield from first_use()


def _limit(our_seconds: float) -> float:
    return max(TIME_LIMIT, 1.2 * our_seconds)


def _row(job, peer, ours, theirs, target, note=""):
    """`ours` and `theirs` are seconds and an objective."""
    note = "; ".join(filter(None, [note, STOPPED * (theirs[1] is None)]))
    objectives = {"our_objective": ours[1], "their_objective": theirs[1]}
    return Row(job, peer, ours[0], theirs[0], target, note=note, **objectives)


def hinge_and_liblinear(case: Case) -> Iterator[Row]:
    for kind in BY_TYPE:
        for strength in LAMBDAS:
            ours = case.solve(kind, "hinge", strength)
            job = f"hinge, type {kind}, λ {strength:g}, {case.name}"
            theirs = case.race_liblinear(kind, strength, ours[1], _limit(ours[0]))
            yield _row(job, "liblinear", ours, theirs, 1)


def hinge_and_clarabel(case: Case) -> Iterator[Row]:
    """Ends where Clarabel is stopped before it shows anything, since later types are larger."""
    for kind in BY_TYPE:
        for strength in LAMBDAS:
            ours = case.solve(kind, "hinge", strength)
            peer = partial(peers.clarabel, case.data.scores, case.data.labels, kind, strength)
            theirs = case.race(peer, (1e-5, 1e-7, 1e-9), strength, "hinge", ours[1])
            job = f"hinge, type {kind}, λ {strength:g}, {case.name}"
            # The target holds where Clarabel finishes; a lower bound can meet it but not miss it.
            is_telling = theirs[1] is not None or theirs[0] >= 50 * ours[0]
            yield _row(job, "cvxpy, Clarabel", ours, theirs, 50 if is_telling else None)
            if not is_telling:
                return


def hinge_search(case: Case) -> Iterator[Row]:
    """Our folds stop at a gap of 1e-3 and liblinear's at its default; both refits go to 1e-5."""
    data = case.data
    splits, lambdas = make_splits(data, 0), lambda_grid(data)

    def time_one_fold(kind: int) -> float:
        rows = peers.difference_rows(data.scores, data.labels, kind)
        fold = partial(
            peers.liblinear_fold, rows, data.scores, data.labels, kind, splits[0], lambdas
        )
        return quickly_timed(fold)[0]

    for kind in BY_TYPE:
        seconds, strength, objective = case.search(kind, "hinge")
        fold = peers.within(_limit(seconds), partial(time_one_fold, kind))
        refit, reached = case.race_liblinear(kind, strength, objective)
        note = f"peer: {len(splits)} × its first fold, and the refit"
        if fold is None:
            fold, note = _limit(seconds), f"{note}; fold stopped: a lower bound"
        job = f"hinge, type {kind}, λ cross-validated, {case.name}"
        yield _row(
            job, "liblinear", (seconds, objective), (len(splits) * fold + refit, reached), 5, note
        )


def least_squares_search(case: Case) -> Iterator[Row]:
    data = case.data
    seconds, strength, objective = case.search(3, "least_squares")

    def search() -> np.ndarray:
        splits = make_splits(data, 0)
        return peers.ridge_search(data.scores, data.labels, splits, lambda_grid(data), strength)

    their_seconds, weights = quickly_timed(search)
    theirs = their_seconds, case.objective(weights, strength, "least_squares")
    job = f"least squares, type 3, λ cross-validated, {case.name}"
    yield _row(job, "Ridge", (seconds, objective), theirs, 10)


def logistic(case: Case) -> Iterator[Row]:
    data = case.data
    for strength in LAMBDAS:
        ours = case.solve(3, "logistic", strength)
        best, fastest = (TIME_LIMIT, None), "none"
        for solver in ("lbfgs", "newton-cg", "newton-cholesky", "sag", "liblinear"):
            if solver == "liblinear" and data.n_classes > 2:
                continue
            peer = partial(peers.logistic, data.scores, data.labels, strength, solver)
            # A solver is dropped once it is slower than the best so far.
            limit = min(TIME_LIMIT, 2 * best[0] + 0.5)
            found = case.race(
                peer, 10 ** np.arange(-3.5, -9, -0.5), strength, "logistic", ours[1], limit
            )
            if found[1] is not None and found[0] < best[0]:
                best, fastest = found, solver
        job = f"logistic, type 3, λ {strength:g}, {case.name}"
        yield _row(job, f"LogisticRegression, {fastest}", ours, best, 1.5)


def first_use() -> Iterator[Row]:
    """A new process that runs the hinge kernels: with an empty cache, then with a full one."""
    importing = "from stackweights.solvers.linear.choice import warm_up"
    with tempfile.TemporaryDirectory() as cache:

        def cpu_seconds(program: str) -> float:
            before, environment = os.times(), {**os.environ, "NUMBA_CACHE_DIR": cache}
            subprocess.run([sys.executable, "-c", program], env=environment, check=True)
            return sum(os.times()[2:4]) - sum(before[2:4])

        for job in ("compiled, once an install", "loaded, once a process"):
            seconds = cpu_seconds(f"{importing}; warm_up()"), cpu_seconds(importing)
            yield Row(f"hinge kernels {job}", "the same imports alone", *seconds, at_most=True)
