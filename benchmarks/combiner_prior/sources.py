"""Pools of every kind to train on: real ones, altered ones and simulated ones."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.special import softmax

from benchmarks.harness import load_profile, profile_names
from benchmarks.pools.cases import pools
from stackweights.prior import shipped_prior

MOST_ROWS = 1_500
_FEWEST_ROWS = 60
N_CARVED, N_ALTERED, N_SIMULATED = 4, 2, 300


@dataclass(frozen=True, eq=False)
class Source:
    """[n, M, N] probabilities with NaN for a gap, in a half to fit on and a half to test on."""

    family: str  # empty for a simulated one
    share: float  # of the episodes, beside the other sources
    halves: tuple[np.ndarray, np.ndarray]
    labels: tuple[np.ndarray, np.ndarray]
    names: tuple[str, ...] = ()  # if the corpus knows their algorithms


def fold_of(family: str, n_folds: int) -> int:
    return zlib.crc32(family.encode()) % n_folds


def fold_networks(cache: Path) -> list[dict[str, np.ndarray]]:
    """What `train --folds` left there. Each has never seen its fold of families."""
    return [dict(np.load(path)) for path in sorted(cache.glob("without_*.npz"))]


def profile_families() -> dict[str, str]:
    return {task.name: task.family for task in shipped_prior().tasks}


def sources(data: Path) -> Iterator[Source]:
    rng, families = np.random.default_rng(0), profile_families()
    for name in profile_names(data):
        arrays = load_profile(data, name)
        halves = arrays["scores"], arrays["test_scores"]
        labels = arrays["labels"], arrays["test_labels"]
        source = _cut(Source(families[name], 0.4, halves, labels, tuple(arrays["names"])), rng)
        yield source
        for _ in range(N_CARVED):
            yield _carved(source, rng)
        for _ in range(N_ALTERED):
            yield _altered(_carved(source, rng), rng)
    for pool in pools(data):
        if np.isnan(pool.scores).mean() > 0.5:  # `auto` has models of its own for sparse votes
            continue
        halves = pool.scores, pool.test_scores
        if pool.kind == "margin":
            halves = tuple(
                softmax(half / pool.scores.std(axis=(0, 2))[:, None], 2) for half in halves
            )
        source = _cut(Source(pool.name, 0.6, halves, (pool.labels, pool.test_labels)), rng)
        yield source
        yield from (_carved(source, rng) for _ in range(2 * N_CARVED))
    for _ in range(N_SIMULATED):
        yield _simulated(rng)


def _cut(source: Source, rng: np.random.Generator) -> Source:
    rows = [rng.permutation(len(labels))[:MOST_ROWS] for labels in source.labels]
    halves = tuple(half[kept] for half, kept in zip(source.halves, rows, strict=True))
    halves = tuple(half / half.sum(axis=2, keepdims=True).clip(1e-12) for half in halves)
    labels = tuple(half[kept] for half, kept in zip(source.labels, rows, strict=True))
    return replace(source, halves=halves, labels=labels)


def _carved(source: Source, rng: np.random.Generator) -> Source:
    """Another task from the same models: some of the classes, and easier or harder rows."""
    counts = np.bincount(source.labels[0], minlength=source.halves[0].shape[2])
    n_classes = rng.integers(2, np.count_nonzero(counts) + 1)
    classes = rng.choice(len(counts), n_classes, replace=False, p=counts / counts.sum())
    lean, halves, labels = rng.normal(0, 2), [], []
    for half, truth in zip(source.halves, source.labels, strict=True):
        rows = np.isin(truth, classes) & ~np.isnan(half[:, :, 0]).all(axis=1)
        scores = half[rows][:, :, classes] + 1e-9
        scores /= scores.sum(axis=2, keepdims=True)
        # Rows are chosen by the scores alone, which keeps the models as calibrated as they were.
        ranks = np.nanmean(scores, axis=1).max(axis=1).argsort().argsort() / len(scores)
        kept = rng.random(len(scores)) < np.exp(lean * ranks - max(lean, 0))
        halves.append(scores[kept])
        labels.append((truth[rows][kept, None] == classes).argmax(axis=1))
    if min(map(len, labels)) < _FEWEST_ROWS:
        return replace(source, share=0.05)
    return replace(source, share=0.15, halves=tuple(halves), labels=tuple(labels))


def _as_votes(scores: np.ndarray) -> np.ndarray:
    return np.eye(scores.shape[2])[scores.argmax(axis=2)]


def _altered(source: Source, rng: np.random.Generator) -> Source:
    """As votes; or miscalibrated, rebalanced and mixed with noise; and sometimes with gaps."""
    _, n_models, n_classes = source.halves[0].shape
    as_votes = rng.random(n_models) < rng.choice([0, 0.3, 1], p=[0.35, 0.15, 0.5])
    powers = np.exp(rng.normal(0, 0.6, (n_models, 1))) * np.exp(rng.normal(0, 0.4))
    biases = rng.choice([0, 0.7]) * (
        rng.normal(size=n_classes) + rng.normal(size=(n_models, n_classes)) / 2
    )
    is_noise = rng.random(n_models) < rng.choice([0, 0.3])
    absence = rng.random(n_models) * rng.choice([0, 0.4], p=[0.9, 0.1])

    def alter(half: np.ndarray) -> np.ndarray:
        scores = softmax(powers * np.log(half + 1e-4) + biases, axis=2)
        scores[:, is_noise] = rng.permutation(scores[:, is_noise])
        scores[:, as_votes] = _as_votes(scores[:, as_votes])
        scores[rng.random(scores.shape[:2]) < absence] = np.nan
        return scores

    return Source(source.family, 0.13, tuple(map(alter, source.halves)), source.labels)


def _simulated(rng: np.random.Generator) -> Source:
    """Models in clans that share their errors, from near twins to strangers."""
    n_rows, n_classes = 1_600, rng.choice([2, 2, 2, 3, 4, 5, 7, 10])
    n_models = rng.choice([3, 5, 8, 12, 30, 64])
    base_rates = rng.dirichlet(np.full(n_classes, rng.choice([1.5, 20]))) + 0.01
    labels = rng.choice(n_classes, n_rows, p=base_rates / base_rates.sum())
    signal = rng.uniform(0.7, 3.5) * np.exp(rng.normal(0, rng.uniform(0, 0.6), (n_rows, 1)))
    shared = rng.uniform(0.2, 1.2) * rng.normal(size=(n_rows, 1, n_classes))
    clans = rng.integers(rng.integers(1, n_models + 1), size=n_models)
    by_clan = rng.uniform(0, 0.8) * rng.normal(size=(n_rows, n_models, n_classes))[:, clans]
    noise = np.exp(rng.uniform(-1.3, 0.3) + rng.normal(0, rng.uniform(0, 0.5), (n_models, 1)))
    skill = 1 - rng.uniform(0, 1) * rng.random((n_models, 1)) ** 2
    skill *= np.where(
        rng.random((n_models, 1)) < rng.choice([0, 0, 0.2]), rng.uniform(-0.3, 0.1), 1
    )
    logits = skill * (signal * np.eye(n_classes)[labels])[:, None] + shared + by_clan
    logits += noise * rng.normal(size=logits.shape) + rng.uniform(0, 0.6) * np.log(base_rates)
    logits += rng.uniform(0, 0.5) * rng.normal(size=(n_models, n_classes))
    scores = softmax(logits * np.exp(rng.normal(0.4, 0.4) + rng.normal(0, 0.3, (n_models, 1))), 2)
    if rng.random() < 0.55:
        scores = _as_votes(scores)
    return Source("", 0.1, tuple(np.split(scores, 2)), tuple(np.split(labels, 2)))
