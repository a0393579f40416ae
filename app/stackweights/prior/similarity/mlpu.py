"""Metric learning from positive and unlabelled pairs of tasks (Wu).

    d²(u, g)  = Σ_k γ_k (e_k · (v_u − v_g))²
    Sim(u, g) = 1 / (1 + exp(d² − μ)),   γ ≥ 0, μ ≥ 0

`γ` and `μ` minimise the mean logistic loss, positive pairs being 1 and unlabelled pairs 0,
plus `RIDGE / 2 · (‖γ‖² + μ²)`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from stackweights.core.dataset import Floats, Indices
from stackweights.prior.meta.encoding import principal_axes
from stackweights.prior.tasks import Task

RIDGE = 1e-4
UNLABELLED_PER_TASK = 6
_NO_DOMAINS = frozenset({"", "other", "synthetic"})
_TOLERANCE = 1e-9
_MOST_STEPS = 200


@dataclass(frozen=True, eq=False)
class Mlpu:
    axes: Floats  # [D, K]
    gamma: Floats  # [K]
    mu: float
    training: dict[str, Any]

    def embed(self, vectors: Floats) -> Floats:
        """[K', tasks] coordinates whose squared Euclidean distance is d²."""
        used = self.gamma > 0
        projection: Floats = self.axes[:, used] * np.sqrt(self.gamma[used])
        return projection.T @ vectors.T

    def log_similarities(self, vector: Floats, embedded: Floats) -> Floats:
        gaps = embedded - self.embed(vector[None])
        return -_softplus(np.einsum("kg,kg->g", gaps, gaps) - self.mu)

    def to_dict(self) -> dict[str, Any]:
        arrays = {"axes": self.axes.tolist(), "gamma": self.gamma.tolist()}
        return arrays | {"mu": self.mu, "training": self.training}

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> "Mlpu":
        axes, gamma = np.array(values["axes"]), np.array(values["gamma"])
        return cls(axes, gamma, values["mu"], values["training"])


def _softplus(x: Floats) -> Floats:
    """log(1 + eˣ), several times faster than `np.logaddexp`."""
    result: Floats = np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))
    return result


def choose_pairs(tasks: Sequence[Task], rng: np.random.Generator) -> tuple[Indices, Indices]:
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
        unlabelled += [(i, j) for j in _at_most(UNLABELLED_PER_TASK, np.flatnonzero(~akin), rng)]
    return _as_pairs(sorted(positive)), _as_pairs(unlabelled)


def _as_pairs(pairs: list[tuple[int, int]]) -> Indices:
    return np.array(pairs, np.intp).reshape(-1, 2)


def _at_most(count: int, items: Indices, rng: np.random.Generator) -> list[int]:
    return list(items if len(items) <= count else rng.choice(items, count, replace=False))


def fit_mlpu(vectors: Floats, positive: Floats, unlabelled: Floats) -> Mlpu:
    """`vectors` is [tasks, D]; the others are [pairs, D] differences between two tasks."""
    axes = principal_axes(vectors)
    squares = (np.vstack([positive, unlabelled]) @ axes) ** 2
    signs = np.repeat([1.0, -1.0], [len(positive), len(unlabelled)])
    # Each pair's loss is softplus(row · (γ, μ)).
    rows = signs[:, None] * np.column_stack([squares, -np.ones(len(squares))])
    solution, outcome = _projected_newton(rows)
    counts = {"positive_pairs": len(positive), "unlabelled_pairs": len(unlabelled)}
    return Mlpu(axes, solution[:-1], float(solution[-1]), counts | outcome)


def _projected_newton(rows: Floats) -> tuple[Floats, dict[str, Any]]:
    """Bertsekas's method for min mean softplus(rows · x) + ridge, over x ≥ 0."""

    def objective(x: Floats) -> float:
        return float(_softplus(rows @ x).mean() + RIDGE / 2 * (x @ x))

    x = np.zeros(rows.shape[1])
    for steps in range(_MOST_STEPS + 1):
        slopes = np.exp(-_softplus(-(rows @ x)))
        gradient = rows.T @ slopes / len(rows) + RIDGE * x
        # By strong convexity, this bounds the distance to the optimal objective.
        move = np.maximum(x - gradient / RIDGE, 0) - x
        gap = float(-(gradient @ move) - RIDGE / 2 * (move @ move))
        if gap <= _TOLERANCE or steps == _MOST_STEPS:
            break
        hessian = (rows.T * (slopes * (1 - slopes))) @ rows / len(rows) + RIDGE * np.eye(len(x))
        direction = gradient / np.diag(hessian)
        free = (gradient < 0) | (x > min(1e-6, float(np.abs(move).max())))
        direction[free] = np.linalg.solve(hessian[np.ix_(free, free)], gradient[free])
        before = objective(x)
        trials = (np.maximum(x - 0.5**halvings * direction, 0) for halvings in range(60))
        better = next((trial for trial in trials if objective(trial) < before), None)
        if better is None:
            break
        x = better
    status = "optimal" if gap <= 1e3 * _TOLERANCE else "inaccurate"
    return x, {"status": status, "objective": objective(x), "gap": gap, "iterations": steps}
