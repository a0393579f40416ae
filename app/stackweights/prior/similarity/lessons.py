"""What MLPU is taught: that tasks are alike if the same algorithms won, or as in Wu's paper."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from stackweights.core.dataset import Floats, Indices
from stackweights.core.errors import Notice
from stackweights.prior.history import History
from stackweights.prior.meta.encoding import principal_axes
from stackweights.prior.similarity.mlpu import Mlpu, fit_mlpu
from stackweights.prior.similarity.scaler import Scaler
from stackweights.prior.tasks import Task

_NO_DOMAINS = frozenset({"", "other", "synthetic"})
_UNLABELLED_PER_TASK = 6

_FEWEST_TASKS = 12
_MOST_PAIRED_TASKS = 1_000
_MOST_AXES = 12
_AXIS_RIDGE = 30.0  # in tasks
_POSITIVES_PER_TASK = 4
_UNLABELLED_PER_POSITIVE = 6
# Of two tasks that are alike, the nearer still orders algorithms better: narrow the kernel.
_SHARPNESS = 2.0


def teach_by_results(tasks: Sequence[Task], scaler: Scaler, seed: int) -> Mlpu | None:
    """None when too few tasks have scores, or the scores follow no meta-feature.

    The axes are those along which a ridge regression moves the algorithms' ranks. A task's
    positives are the tasks of other families whose ranks are nearest to its own.
    """
    scored, ranks = _ranks(tasks)
    if len(scored) < _FEWEST_TASKS:
        return None
    vectors = scaler.transform([tasks[i].meta for i in scored])
    axes = _predictive_axes(vectors - vectors.mean(axis=0), ranks - ranks.mean(axis=0))
    families = np.unique([tasks[i].family for i in scored], return_inverse=True)[1]
    positive, unlabelled = pairs_by_ranks(ranks, families, np.random.default_rng(seed))
    if axes.shape[1] == 0 or len(positive) == 0:
        return None
    mlpu = fit_mlpu(axes, _gaps(vectors, positive), _gaps(vectors, unlabelled))
    return replace(mlpu, gamma=_SHARPNESS * mlpu.gamma)


def _ranks(tasks: Sequence[Task]) -> tuple[Indices, Floats]:
    """The scored tasks, and their ranks in their own metrics and in any that most also have."""
    ranks, is_scored = History(tasks).ranks()
    others = Counter(other.metric for task in tasks for other in task.other_metrics)
    common = sorted(metric for metric, count in others.items() if 3 * count > 2 * len(tasks))
    ranks = np.hstack([ranks, *(History(tasks, metric).ranks()[0] for metric in common)])
    return np.flatnonzero(is_scored), ranks[is_scored]


def _predictive_axes(vectors: Floats, ranks: Floats) -> Floats:
    """[D, K] by reduced-rank regression, scaled so that the tasks have variance 1 along each."""
    gram = vectors.T @ vectors + _AXIS_RIDGE * np.eye(vectors.shape[1])
    slopes = np.linalg.solve(gram, vectors.T @ ranks)
    _, sizes, directions = np.linalg.svd(vectors @ slopes, full_matrices=False)
    kept = np.flatnonzero(sizes > 1e-6)[:_MOST_AXES]
    axes: Floats = slopes @ directions[kept].T * np.sqrt(len(vectors)) / sizes[kept]
    return axes


def pairs_by_ranks(
    ranks: Floats, families: Indices, rng: np.random.Generator
) -> tuple[Indices, Indices]:
    """[pairs, 2] positions of the positive pairs, and of the unlabelled pairs."""
    positive, unlabelled = [], []
    for i in _at_most(_MOST_PAIRED_TASKS, np.arange(len(ranks)), rng):
        # Shuffled, so that ties fall at random.
        others = rng.permutation(np.flatnonzero(families != families[i]))
        nearest = np.argsort(((ranks[others] - ranks[i]) ** 2).sum(axis=1), kind="stable")
        positive += [(i, j) for j in others[nearest[:_POSITIVES_PER_TASK]]]
        unlabelled += [(i, j) for j in others[: _POSITIVES_PER_TASK * _UNLABELLED_PER_POSITIVE]]
    return _as_pairs(positive), _as_pairs(unlabelled)


def teach_by_domains(tasks: Sequence[Task], scaler: Scaler, seed: int) -> Mlpu | Notice:
    """The paper's training: principal axes; kin, and a task's own reduced copy, are positives."""
    vectors = scaler.transform([task.meta for task in tasks])
    akin, unlabelled = pairs_by_domains(tasks, np.random.default_rng(seed))
    copied = [i for i, task in enumerate(tasks) if task.meta_pca]
    copies = scaler.transform([tasks[i].meta_pca for i in copied])
    positive = np.vstack([_gaps(vectors, akin), vectors[copied] - copies])
    if len(positive) == 0:
        return Notice(
            "no_positive_pairs",
            "No two tasks share a family or a domain, and none has 'meta_pca', so 'uniform' "
            "stands in for 'mlpu_paper'.",
        )
    if len(unlabelled) == 0:
        message = "All tasks share a family or a domain, so 'uniform' stands in for 'mlpu_paper'."
        return Notice("no_unlabelled_pairs", message)
    return fit_mlpu(principal_axes(vectors), positive, _gaps(vectors, unlabelled))


def pairs_by_domains(tasks: Sequence[Task], rng: np.random.Generator) -> tuple[Indices, Indices]:
    """[pairs, 2] positions of the positive pairs, and of the unlabelled pairs.

    Each task draws one of its kin. Elkan and Noto's lemma holds for any random sample of the
    positives, and with all of them they would outnumber the unlabelled pairs and flatten `Sim`.
    """
    families = np.unique([task.family for task in tasks], return_inverse=True)[1]
    named = [(task.domain or "").lower() for task in tasks]
    domains = np.unique(named, return_inverse=True)[1]
    positive: set[tuple[int, int]] = set()
    unlabelled = []
    for i, domain in enumerate(named):
        akin = families == families[i]
        if domain not in _NO_DOMAINS:
            akin |= domains == domains[i]
        kin = np.flatnonzero(akin)
        positive |= {(min(i, j), max(i, j)) for j in _at_most(1, kin[kin != i], rng)}
        unlabelled += [(i, j) for j in _at_most(_UNLABELLED_PER_TASK, np.flatnonzero(~akin), rng)]
    return _as_pairs(sorted(positive)), _as_pairs(unlabelled)


def _gaps(vectors: Floats, pairs: Indices) -> Floats:
    return vectors[pairs[:, 0]] - vectors[pairs[:, 1]]


def _as_pairs(pairs: list[tuple[int, int]]) -> Indices:
    return np.array(pairs, np.intp).reshape(-1, 2)


def _at_most(count: int, items: Indices, rng: np.random.Generator) -> list[int]:
    return list(items if len(items) <= count else rng.choice(items, count, replace=False))
