"""The log loss of pools of models, and the plain logarithmic pool. Rows are on the last axis.

Losses are summed over rows, each counted `counts[i]` times, so a count of 0 holds a row out.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from stackweights.core.dataset import Floats, Indices
from stackweights.solvers.projected_newton import Derivatives, Hessian, Minimum, minimise

_BLOCK_CELLS = 1 << 16
_FEWEST_BLOCK_ROWS = 256


def blocks(n_rows: int, width: int) -> Iterator[slice]:
    """Slices of rows for which a temporary of `width` values a row stays in cache."""
    step = max(_FEWEST_BLOCK_ROWS, _BLOCK_CELLS // max(1, width))
    return (slice(start, start + step) for start in range(0, n_rows, step))


def of_labels(values: Floats, labels: Indices) -> Floats:
    """[n] each row's value for its own class, from [N, n]."""
    return values.take(_flat_positions(labels))


def _flat_positions(labels: Indices) -> Indices:
    return labels * len(labels) + np.arange(len(labels))


def log_loss(logits: Floats, labels: Indices, counts: Floats) -> tuple[float, Floats]:
    """The loss of [N, n] logits, and their [N, n] probabilities."""
    powers = logits - logits.max(axis=0)
    own = of_labels(powers, labels)
    np.exp(powers, out=powers)
    totals = powers.sum(axis=0)
    powers /= totals
    return float(counts @ (np.log(totals) - own)), powers


def loss_slopes(fitted: Floats, labels: Indices, counts: Floats) -> Floats:
    """[N, n] the loss's derivative in the logits."""
    slopes = np.multiply(fitted, counts, order="C")
    slopes.reshape(-1)[_flat_positions(labels)] -= counts
    return slopes


def loss_curvature(features: Floats, fitted: Floats, mass: Floats, gram: Floats) -> Floats:
    """The loss's Hessian in `F` weights on [N, F, n] features, and then `N` offsets.

    `mass` is `fitted` times the counts; `gram` is `Σ mass · x xᵀ` over classes and rows.
    """
    n_weights = features.shape[1]
    means = np.concatenate([np.einsum("kfn,kn->fn", features, fitted), fitted])
    hessian = -(means * mass.sum(axis=0)) @ means.T
    mixed = (features @ mass[:, :, None])[:, :, 0]
    hessian[:n_weights, :n_weights] += gram
    hessian[n_weights:, :n_weights] += mixed
    hessian[:n_weights, n_weights:] += mixed.T
    hessian[n_weights:, n_weights:] += np.diag(mass.sum(axis=1))
    return np.asarray(hessian)


def weighted_gram(features: Floats, weights: Floats) -> Floats:
    """[F, F] `Σ weights · x xᵀ` over the classes and rows of [N, F, n] features."""
    return np.asarray((features * weights[:, None] @ features.swapaxes(1, 2)).sum(axis=0))


@dataclass(frozen=True, eq=False)
class LogPool:
    """`softmax(Σ_j w_j z_j + b)`, `w ≥ 0`, penalised by `ridge ‖w − centre‖² + ‖b‖²`."""

    logs: Floats  # [M, N, n]
    labels: Indices
    centre: Floats
    ridge: float

    def logits(self, point: Floats) -> Floats:
        weights, offsets = np.split(point, [len(self.logs)])
        return np.asarray(np.tensordot(weights, self.logs, 1) + offsets[:, None])

    def solve(self, counts: Floats, start: Floats, tolerance: float) -> Minimum:
        """`tolerance` is a loss per row."""
        bounded = np.arange(len(start)) < len(self.logs)
        ridge = np.where(bounded, self.ridge, 1.0)
        centre = np.append(self.centre, np.zeros(self.logs.shape[1]))

        def objective(point: Floats) -> tuple[float, Derivatives]:
            loss, fitted = log_loss(self.logits(point), self.labels, counts)

            def hessian(working: Indices) -> Floats:
                logs, mass = self.logs[working[bounded[working]]].swapaxes(0, 1), fitted * counts
                own = loss_curvature(logs, fitted, mass, weighted_gram(logs, mass))
                return np.asarray(own + np.diag(2 * ridge[working]))

            def derivatives() -> tuple[Floats, Hessian]:
                slopes = loss_slopes(fitted, self.labels, counts)
                gradient = np.append(np.tensordot(self.logs, slopes, 2), slopes.sum(axis=1))
                return gradient + 2 * ridge * (point - centre), hessian

            return loss + float(ridge @ (point - centre) ** 2), derivatives

        return minimise(objective, start, bounded, tolerance * counts.sum())
