"""A linear fit through `stackweights.fit` beside a peer's bare solve, in CPU time on one thread.

A peer's time includes building its input from the scores. It runs at falling tolerances, and only
the first run that comes within 1e-5 of our objective counts. A run is stopped at `TIME_LIMIT`, or
at 1.2 times our own time if that is longer, and its ratio is then a lower bound.
"""

import os
import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.harness import Row
from benchmarks.speed import _linear_peers as peers
from benchmarks.speed._problems import Case

TIME_LIMIT = 5.0
SIZES = ("magic", "satimage", "optdigits", "letter", (100_000, 20, 2), (50_000, 20, 10))
TYPES = (1, 2, 3)
LAMBDAS = (1e-3, 1e-5)


class Run(NamedTuple):
    seconds: float
    objective: float | None  # None if it was stopped


@contextmanager
def cases_on_one_thread(data: Path) -> Iterator[list[Case]]:
    with threadpool_limits(1), patch.dict(os.environ, OMP_NUM_THREADS="1"):
        Case.of(data, (2_000, 8, 4)).fit("type2")  # loads the kernels
        yield [Case.of(data, size) for size in SIZES]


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
class Race:
    """Our fit, which is already run, and the peers that are to reach its objective."""

    case: Case
    kind: int
    loss: str
    strength: float
    ours: Run

    @classmethod
    def of(cls, case: Case, kind: int, loss: str, strength: float | None) -> "Race":
        method = {"name": "linear", "type": kind, "loss": loss, "lambda": strength}
        seconds, result = quickly_timed(partial(case.fit, method))
        weights, strength = result.combiner.weights, result.combiner.method["lambda"]
        objective = peers.margin_objective(case.scores, case.labels, weights, strength, loss)
        return cls(case, kind, loss, strength, Run(seconds, objective))

    @property
    def limit(self) -> float:
        return max(TIME_LIMIT, 1.2 * self.ours.seconds)

    def objective(self, weights: np.ndarray) -> float:
        scores, labels = self.case.scores, self.case.labels
        return peers.margin_objective(scores, labels, weights, self.strength, self.loss)

    def run(self, peer, tolerances, limit: float) -> Run:
        for tolerance in tolerances:
            found = peers.within(limit, partial(quickly_timed, partial(peer, tolerance)))
            if found is None:
                return Run(limit, None)
            run = Run(found[0], self.objective(found[1]))
            if run.objective <= self.ours.objective * (1 + 1e-5):
                break
        return run

    def run_liblinear(self) -> Run:
        def fit(tolerance: float) -> np.ndarray:
            scores = self.case.scores
            rows = peers.two_sided(peers.difference_rows(scores, self.case.labels, self.kind))
            return peers.liblinear(*rows, scores.shape, self.kind, self.strength, tolerance)

        return self.run(fit, 0.1 ** np.arange(1, 8), self.limit)

    def row(self, peer: str, theirs: Run, target=None, *, searched=False, note="") -> Row:
        strength = "searched" if searched else f"{self.strength:g}"
        job = f"{self.loss.replace('_', ' ')}, type {self.kind}, λ {strength}, {self.case.name}"
        stopped = "peer stopped: a lower bound" * (theirs.objective is None)
        return Row(
            job,
            peer,
            self.ours.seconds,
            theirs.seconds,
            target,
            our_objective=self.ours.objective,
            their_objective=theirs.objective,
            note="; ".join(filter(None, [note, stopped])),
        )
