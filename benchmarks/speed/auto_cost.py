"""`auto`, without and with its report, in times of plain greedy selection, by CPU time."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness import Row, cpu_timed_in_turns
from benchmarks.peers import autogluon_weights
from benchmarks.speed._problems import Case

ROUNDS = 25
# Without the report, and with it.
TARGETS = {(3_000, 12, 2): (1.5, 5), (2_000, 1_000, 2): (1, 4), (5_000, 4, 500): (1.5, 5)}


def plain_greedy(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Forward selection as scripts write it: the log loss of each candidate's mean, in turn."""
    rows, n_models = np.arange(len(labels)), scores.shape[1]
    total, picks = np.zeros_like(scores[:, 0]), np.zeros(n_models)
    for size in range(1, ROUNDS + 1):
        means = ((total + scores[:, j]) / size for j in range(n_models))
        best = np.argmin([-np.log(np.clip(mean[rows, labels], 1e-15, 1)).mean() for mean in means])
        total += scores[:, best]
        picks[best] += 1
    return picks / ROUNDS


def rows(data: Path) -> Iterator[Row]:
    for n_classes in (2, 3):
        small = Case.of(data, (200, 3, n_classes))
        small.fit(evaluate=True)
        autogluon_weights(small.scores, small.labels, rounds=1)
    for size, targets in TARGETS.items():
        case = Case.of(data, size)
        greedy, autogluon, *fits = cpu_timed_in_turns(
            partial(plain_greedy, case.scores, case.labels),
            partial(autogluon_weights, case.scores, case.labels),
            partial(case.fit, evaluate=False),
            partial(case.fit, evaluate=True),
            turns=15 if case.scores.size < 1e6 else 3,
        )
        for evaluate, ours, target in zip((False, True), fits, targets, strict=True):
            job = f"auto {'with' if evaluate else 'without'} its report, {case.name}"
            note = f"{ours / autogluon:.2f} times AutoGluon's {autogluon:.3g} s"
            yield Row(job, f"numpy, {ROUNDS} rounds", ours, greedy, target, at_most=True, note=note)
