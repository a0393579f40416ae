"""The log loss of pools of models, and the plain logarithmic pool. Rows are on the last axis.

Losses are summed over rows, each counted `counts[i]` times, so a count of 0 holds a row out.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stackweights.core.dataset import Floats, Indices, Mask
from stackweights.solvers.projected_newton import Derivatives, Hessian, Minimum, Objective, minimise

HELD = 1e6  # as the ridge on offsets, it keeps them at 0

_ROWS_FOR_CURVATURE = 600
_BLOCK_CELLS = 1 << 16
_FEWEST_BLOCK_ROWS = 64


def blocks(n_rows: int, width: int, fewest: int = _FEWEST_BLOCK_ROWS) -> Iterator[slice]:
    """Slices of rows for which a temporary of `width` values a row stays in cache."""
    step = max(fewest, _BLOCK_CELLS // max(1, width))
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


def are_offsets_coupled(labels: Indices, counts: Floats, offset_ridge: float) -> bool:
    """Not where the ridge dwarfs every class's rows, as it does with hundreds of classes."""
    return bool(5 * np.bincount(labels, counts).max() > offset_ridge)


def add_curvature(
    hessian: Floats, features: Floats, fitted: Floats, mass: Floats, gram: Floats, coupled: bool
) -> None:
    """Add the loss's Hessian in `F` weights on [N, F, n] features, and then any `N` offsets.

    `mass` is `fitted` times the counts; `gram` is `Σ mass · x xᵀ` over classes and rows. Unless the
    offsets are `coupled`, their block is taken for diagonal, which saves most of the work.
    """
    n_weights, counts = features.shape[1], mass.sum(axis=0)
    means = np.einsum("kfn,kn->fn", features, fitted)
    hessian[:n_weights, :n_weights] += gram - (means * counts) @ means.T
    if len(hessian) == n_weights:
        return
    mixed = (features @ mass[:, :, None])[:, :, 0] - mass @ means.T
    hessian[n_weights:, :n_weights] += mixed
    hessian[:n_weights, n_weights:] += mixed.T
    offsets = np.arange(n_weights, len(hessian))
    hessian[offsets, offsets] += mass.sum(axis=1)
    if coupled:
        roots = fitted * np.sqrt(counts)
        hessian[n_weights:, n_weights:] -= roots @ roots.T
    else:
        hessian[offsets, offsets] -= np.einsum("kn,kn->k", mass, fitted)


def weighted_gram(features: Floats, weights: Floats) -> Floats:
    """[F, F] `Σ weights · x xᵀ` over the classes and rows of [N, F, n] features."""
    return np.asarray((features * weights[:, None] @ features.swapaxes(1, 2)).sum(axis=0))


@dataclass(frozen=True, eq=False)
class LogPool:
    """`softmax(Σ_j w_j z_j + b)` with `w ≥ 0`, and the penalty

    (w − centre)ᵀ ridge (w − centre) + offset_ridge ‖b − offset_centre‖²
    """

    logs: Floats  # [M, N, n]
    labels: Indices
    centre: Floats
    ridge: float | Floats  # or an [M, M] matrix
    offset_ridge: float = 1.0
    offset_centre: float | Floats = 0.0

    def start(self) -> Floats:
        """The point that the penalty prefers: `w`, then `b`."""
        return np.append(self.centre, np.zeros(self.logs.shape[1]) + self.offset_centre)

    def logits(self, point: Floats) -> Floats:
        """[N, n]"""
        n_models = len(self.logs)
        logits: Floats = (point[:n_models] @ self._flat).reshape(self.logs.shape[1:])
        logits += point[n_models:, None]
        return logits

    @cached_property
    def _flat(self) -> Floats:
        return self.logs.reshape(len(self.logs), -1)

    @property
    def bounded(self) -> Mask:
        """Held offsets sit at a bound with no slope, so Newton's method never looks at them."""
        is_weight = np.arange(sum(self.logs.shape[:2])) < len(self.logs)
        return is_weight | (self.offset_ridge >= HELD)

    def solve(
        self, counts: Floats, start: Floats, tolerance: float, relative: float = 0.0
    ) -> Minimum:
        """`tolerance` is a loss per row."""
        summed = tolerance * counts.sum()
        return minimise(self.objective(counts), start, self.bounded, summed, relative)

    def objective(self, counts: Floats) -> Objective:
        n_models, centre = len(self.logs), self.start()
        ridge = np.dot(self.ridge, np.eye(n_models))

        def objective(point: Floats) -> tuple[float, Derivatives]:
            loss, fitted = log_loss(self.logits(point), self.labels, counts)
            away = point - centre
            pull = np.concatenate([ridge @ away[:n_models], self.offset_ridge * away[n_models:]])

            def hessian(working: Indices) -> Floats:
                used = working[working < n_models]
                own = 2 * self.offset_ridge * np.eye(len(working))
                own[: len(used), : len(used)] = 2 * ridge[used][:, used]
                self._add_curvature(own, used, fitted, counts)
                return np.asarray(own)

            def derivatives() -> tuple[Floats, Hessian]:
                slopes = loss_slopes(fitted, self.labels, counts)
                in_offsets = slopes.sum(axis=1) * (self.offset_ridge < HELD)
                return np.concatenate([self._flat @ slopes.ravel(), in_offsets]) + 2 * pull, hessian

            return loss + float(pull @ away), derivatives

        return objective

    def _add_curvature(
        self, hessian: Floats, used: Indices, fitted: Floats, counts: Floats
    ) -> None:
        coupled = are_offsets_coupled(self.labels, counts, self.offset_ridge)
        parts = list(blocks(len(counts), len(fitted) * len(used)))
        # Then only a few weights depend on the rows, and a part of them shows the curvature.
        if not coupled and len(counts) > _ROWS_FOR_CURVATURE:
            some = parts[:: -(-len(counts) // _ROWS_FOR_CURVATURE)]
            share = sum(counts[rows].sum() for rows in some) / counts.sum()
            if share * len(counts) > _ROWS_FOR_CURVATURE / 2:
                parts, counts = some, counts / share
        for rows in parts:
            logs = self.logs[used, :, rows].swapaxes(0, 1)
            mass = fitted[:, rows] * counts[rows]
            add_curvature(hessian, logs, fitted[:, rows], mass, weighted_gram(logs, mass), coupled)
