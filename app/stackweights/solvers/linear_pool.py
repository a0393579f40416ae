"""The calibrated linear pool: `softmax(t · log(floor + Σ_j w_j q_j) + b)`, with `w, t ≥ 0`.

It minimises the summed log loss plus

    weight_ridge ‖w − centre‖² + power_ridge (t − 1)² + offset_ridge ‖b‖² + stiffness (Σw − 1)²

This is not convex in `w` and `t` together, so the gap describes a local minimum.
"""

from dataclasses import dataclass

import numpy as np

from stackweights.core.dataset import Floats, Indices, Mask
from stackweights.solvers.pools import (
    HELD,
    add_curvature,
    are_offsets_coupled,
    blocks,
    log_loss,
    loss_slopes,
    weighted_gram,
)
from stackweights.solvers.projected_newton import (
    Derivatives,
    Hessian,
    Minimum,
    Objective,
    minimise,
    positive_definite,
)

# The loss hardly depends on the weights' sum, so a penalty has to hold it near 1.
_LEAST_STIFFNESS = 100.0


@dataclass(frozen=True, eq=False)
class LinearPool:
    """A point is `w`, then `t`, then `b`."""

    probabilities: Floats  # [N, M, n]
    labels: Indices
    floor: float
    centre: Floats  # [M]
    weight_ridge: float
    power_ridge: float
    offset_ridge: float

    def start(self, weights: Floats) -> Floats:
        return np.concatenate([weights, [1.0], np.zeros(len(self.probabilities))])

    def unpack(self, point: Floats) -> tuple[Floats, float, Floats]:
        n_models = len(self.centre)
        return point[:n_models], float(point[n_models]), point[n_models + 1 :]

    def logits(self, point: Floats) -> Floats:
        """[N, n]"""
        weights, power, offsets = self.unpack(point)
        return np.asarray(power * np.log(self._pool(weights)) + offsets[:, None])

    def _pool(self, weights: Floats) -> Floats:
        return np.asarray(weights @ self.probabilities + self.floor)

    @property
    def bounded(self) -> Mask:
        """Held offsets sit at a bound with no slope, so Newton's method never looks at them."""
        is_offset = np.arange(len(self.centre) + 1 + len(self.probabilities)) > len(self.centre)
        return ~is_offset | (self.offset_ridge >= HELD)

    def solve(
        self, counts: Floats, start: Floats, tolerance: float, relative: float = 0.0
    ) -> Minimum:
        return minimise(self.objective(counts), start, self.bounded, tolerance, relative)

    def objective(self, counts: Floats) -> Objective:
        centre = self.start(self.centre)
        is_weight = np.arange(len(centre)) < len(self.centre)
        ridge = np.where(is_weight, self.weight_ridge, self.offset_ridge)
        ridge[len(self.centre)] = self.power_ridge
        stiffness = _LEAST_STIFFNESS + counts.sum()

        def objective(point: Floats) -> tuple[float, Derivatives]:
            weights, power, offsets = self.unpack(point)
            pooled, excess = self._pool(weights), weights.sum() - 1
            logs = np.log(pooled)
            loss, fitted = log_loss(power * logs + offsets[:, None], self.labels, counts)

            def derivatives() -> tuple[Floats, Hessian]:
                slopes = loss_slopes(fitted, self.labels, counts)
                pulls = (self.probabilities @ (slopes / pooled)[:, :, None]).sum(axis=0)[:, 0]

                def hessian(working: Indices) -> Floats:
                    summed = is_weight[working]
                    used = working[summed]
                    own = self._hessian(used, power, pooled, logs, fitted, slopes, counts)
                    own[len(used), : len(used)] += pulls[used]
                    own[: len(used), len(used)] += pulls[used]
                    own[: len(used), : len(used)] += 2 * stiffness
                    if len(own) > len(working):
                        own = np.delete(np.delete(own, len(used), axis=0), len(used), axis=1)
                    return positive_definite(own + np.diag(2 * ridge[working]))

                in_weights = power * pulls + 2 * stiffness * excess
                in_offsets = slopes.sum(axis=1) * (self.offset_ridge < HELD)
                gradient = np.concatenate([in_weights, [np.vdot(slopes, logs)], in_offsets])
                return gradient + 2 * ridge * (point - centre), hessian

            penalty = ridge @ (point - centre) ** 2 + stiffness * excess**2
            return loss + float(penalty), derivatives

        return objective

    def _hessian(
        self,
        used: Indices,
        power: float,
        pooled: Floats,
        logs: Floats,
        fitted: Floats,
        slopes: Floats,
        counts: Floats,
    ) -> Floats:
        """In the used weights, the power and the offsets, without the term `∂² logits / ∂w ∂t`."""
        n_classes, n_used = len(pooled), len(used)
        hessian = np.zeros((n_used + 1 + n_classes * (self.offset_ridge < HELD),) * 2)
        coupled = are_offsets_coupled(self.labels, counts, self.offset_ridge)
        for rows in blocks(len(counts), n_classes * n_used):
            mass = fitted[:, rows] * counts[rows]
            # The logits' derivatives; those in `w` lack a factor of `power` until the end.
            features = np.empty((n_classes, n_used + 1, mass.shape[1]))
            np.multiply(
                self.probabilities[:, used, rows], 1 / pooled[:, None, rows], out=features[:, :-1]
            )
            features[:, -1] = logs[:, rows]
            # One product gives both the Gauss-Newton term and the bend of the logarithm.
            gram = weighted_gram(features, mass - slopes[:, rows] / max(power, 1e-6))
            gram[-1] = gram[:, -1] = (
                (features @ (mass * logs[:, rows])[:, :, None]).sum(axis=0).T[0]
            )
            add_curvature(hessian, features, fitted[:, rows], mass, gram, coupled)
        hessian[:n_used] *= power
        hessian[:, :n_used] *= power
        return hessian
