"""Metric learning from positive and unlabelled pairs of tasks (Wu).

    d²(u, g)  = Σ_k γ_k (e_k · (v_u − v_g))²
    Sim(u, g) = 1 / (1 + exp(d² − μ)),   γ ≥ 0, μ ≥ 0

`γ` and `μ` minimise the mean logistic loss, positive pairs being 1 and unlabelled pairs 0,
plus `RIDGE / 2 · (‖γ‖² + μ²)`. `lessons.py` chooses the axes `e` and the pairs.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from stackweights.core.dataset import Floats
from stackweights.prior.answers import MlpuSummary, MlpuTraining

RIDGE = 1e-4
_TOLERANCE = 1e-9
_MOST_STEPS = 200


@dataclass(frozen=True, eq=False)
class Mlpu:
    axes: Floats  # [D, K]
    gamma: Floats  # [K]
    mu: float
    training: MlpuTraining

    def log_similarities(self, gaps: Floats, variances: Floats | float = 0.0) -> Floats:
        """From [K, tasks] differences along the axes, which may be unsure by [K] `variances`.

        Averaging the kernel over a normal error widens it, so an unknown axis counts for little.
        """
        weights = self.gamma / (1 + 2 * self.gamma * variances)
        return -_softplus(weights @ (gaps * gaps) - self.mu)

    def summary(self) -> MlpuSummary:
        return {"gamma": self.gamma.tolist(), "mu": self.mu, **self.training}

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


def fit_mlpu(axes: Floats, positive: Floats, unlabelled: Floats) -> Mlpu:
    """`axes` is [D, K]; the others are [pairs, D] differences between two tasks."""
    squares = (np.vstack([positive, unlabelled]) @ axes) ** 2
    signs = np.repeat([1.0, -1.0], [len(positive), len(unlabelled)])
    # Each pair's loss is softplus(row · (γ, μ)).
    rows = signs[:, None] * np.column_stack([squares, -np.ones(len(squares))])
    solution, objective, gap, steps = _projected_newton(rows)
    training = MlpuTraining(
        positive_pairs=len(positive),
        unlabelled_pairs=len(unlabelled),
        status="optimal" if gap <= 1e3 * _TOLERANCE else "inaccurate",
        objective=objective,
        gap=gap,
        iterations=steps,
    )
    return Mlpu(axes, solution[:-1], float(solution[-1]), training)


def _projected_newton(rows: Floats) -> tuple[Floats, float, float, int]:
    """Bertsekas's method for min mean softplus(rows · x) + ridge, over x ≥ 0.

    Gives the solution, its objective, the gap to the optimum and the steps taken.
    """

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
    return x, objective(x), gap, steps
