"""Troubles made on purpose: scores removed, a model that breaks, and very many classes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.special import softmax

from benchmarks.harness import simulate
from benchmarks.pools.cases import Pool, generator
from benchmarks.quality.cases import cases

# Fewer rows leave too few in the last fifth for anything to show a break.
_FEWEST_ROWS_FOR_DRIFT = 500
_MANY_CLASSES = ((500, 8, 100), (5_000, 4, 100), (3_000, 4, 1_000))


@dataclass(frozen=True, eq=False)
class Profile(Pool):
    is_check: bool = False


def profiles(data: Path) -> Iterator[Profile]:
    for case in cases(data, Path(), "full"):
        halves = case.scores, case.labels, case.test_scores, case.test_labels
        yield Profile(case.name, "probability", *halves, is_check=case.is_check)


def with_gaps(pool: Pool) -> Pool:
    """A third of the fitting and test scores removed at random."""
    rng = generator(pool.name)

    def remove(scores: np.ndarray) -> np.ndarray:
        return np.where(rng.random((*scores.shape[:2], 1)) < 1 / 3, np.nan, scores)

    return replace(pool, scores=remove(pool.scores), test_scores=remove(pool.test_scores))


def only(pool: Pool, models: np.ndarray) -> Pool:
    return replace(pool, scores=pool.scores[:, models], test_scores=pool.test_scores[:, models])


def timed_fours(data: Path) -> Iterator[Pool]:
    """Four of a profile's models, the best of them first, with rows at random times."""
    for pool in profiles(data):
        if len(pool.labels) >= _FEWEST_ROWS_FOR_DRIFT:
            rng = generator(pool.name)
            four = rng.permutation(pool.scores.shape[1])[:4]
            own = pool.scores[np.arange(len(pool.labels)), :, pool.labels][:, four]
            four = four[np.argsort(-np.log(own + 1e-3).mean(axis=0))]
            yield replace(only(pool, four), fields={"time": rng.permutation(len(pool.labels))})


def broken(pool: Pool) -> Pool:
    """The first model scores the wrong rows, in the last fifth of the time and ever after."""
    rng = generator(pool.name, 1)
    scores, test_scores = pool.scores.copy(), pool.test_scores.copy()
    late = pool.fields["time"] >= 0.8 * len(scores)
    scores[late, 0] = rng.permutation(scores[late, 0])
    test_scores[:, 0] = rng.permutation(test_scores[:, 0])
    return replace(pool, scores=scores, test_scores=test_scores)


def many_classes() -> Iterator[Pool]:
    """Simulated networks that share most of their errors: unequal ones, and equal ones.

    For equal ones the tempered mean of logits is the true model, so a tie is the best there is.
    """
    for shape in _MANY_CLASSES:
        n_rows, size = shape[0], "x".join(map(str, shape))
        for kind, make in (("unequal", simulate), ("equal", _equal_networks)):
            scores, labels = make(n_rows + 2_000, *shape[1:])
            halves = scores[:n_rows], labels[:n_rows], scores[n_rows:], labels[n_rows:]
            yield Pool(f"{size}, {kind}", "probability", *halves)


def _equal_networks(n_rows: int, n_models: int, n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    labels = rng.integers(n_classes, size=n_rows)
    shared = rng.normal(size=(n_rows, 1, n_classes))
    shared[np.arange(n_rows), 0, labels] += 1.2 + 0.4 * np.log(n_classes)
    logits = 3 * (shared + 0.6 * rng.normal(size=(n_rows, n_models, n_classes)))
    return softmax(logits, axis=2), labels
