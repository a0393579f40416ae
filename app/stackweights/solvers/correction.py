"""A linear correction to given logits: `softmax((1 + s) · base + W·z + b)`.

With features of shape [N, M, n], class `k` reads each model's feature for class `k` (type 2). With
[1, N·M, n], ordered by class and then model, it reads all of them (type 3). Each model's weights
split into a part that all classes share, of size `a_j`, and the rest. The penalty is

    shared_ridge Σ a_j² + class_ridge ‖the rest‖² + scale_ridge s² + offset_ridge ‖b‖²

which is strongly convex, so the gradient certifies the gap.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stackweights.core.dataset import Floats, Indices, Mask
from stackweights.solvers.lbfgs import StopRule, descend
from stackweights.solvers.pools import log_loss, loss_slopes
from stackweights.solvers.projected_newton import Minimum

# Rows for each feature, from which one class's curvature is estimated.
_CURVATURE_ROWS = 12


@dataclass(frozen=True, eq=False)
class Curvature:
    """An approximate inverse Hessian, with a block for each class and one for the scale."""

    blocks: Floats  # [N, F + 1, F + 1]
    scale: float


@dataclass(frozen=True, eq=False)
class Correction:
    """A point is `s`, then each class's `F` weights followed by its offset."""

    features: Floats  # [N, M, n] or [1, N·M, n]
    labels: Indices
    n_classes: int
    shared_ridge: float
    class_ridge: float
    scale_ridge: float
    offset_ridge: float

    @property
    def is_crossed(self) -> bool:
        return len(self.features) == 1

    def start(self) -> Floats:
        return np.zeros(1 + self.n_classes * (self.features.shape[1] + 1))

    def unpack(self, point: Floats) -> tuple[float, Floats, Floats]:
        """The scale, [N, F] weights and [N] offsets."""
        table = point[1:].reshape(self.n_classes, -1)
        return float(point[0]), table[:, :-1], table[:, -1]

    def restrict(self, point: Floats, kept: Mask) -> Floats:
        """The point of the same problem with only the [M] kept models."""
        scale, weights, offsets = self.unpack(point)
        return _pack(scale, weights[:, np.resize(kept, weights.shape[1])], offsets)

    def logits(self, point: Floats, base: Floats) -> Floats:
        """[N, n]"""
        scale, weights, offsets = self.unpack(point)
        if self.is_crossed:
            logits = weights @ self.features[0]
        else:
            logits = (weights[:, None] @ self.features)[:, 0]
        logits += offsets[:, None]
        logits += (1 + scale) * base
        return np.asarray(logits)

    @cached_property
    def _pattern(self) -> Floats:
        """One model's weights when `a` is 1, flattened: the same weight on every class."""
        n = self.n_classes
        return (np.eye(n) - 1 / n).ravel() if self.is_crossed else np.ones(n)

    def _pull(self, point: Floats) -> Floats:
        """Half the penalty's gradient."""
        scale, weights, offsets = self.unpack(point)
        by_model = weights.reshape(len(self._pattern), -1)
        size = self._pattern @ self._pattern
        shared = np.outer(self._pattern, self._pattern @ by_model / size)
        pull = self.class_ridge * (by_model - shared) + self.shared_ridge / size * shared
        return _pack(
            self.scale_ridge * scale, pull.reshape(weights.shape), self.offset_ridge * offsets
        )

    def _evaluate(self, point: Floats, base: Floats, counts: Floats) -> tuple[float, Floats]:
        loss, fitted = log_loss(self.logits(point, base), self.labels, counts)
        slopes, pull = loss_slopes(fitted, self.labels, counts), self._pull(point)
        if self.is_crossed:
            in_weights = (self.features[0] @ slopes.T).T
        else:
            in_weights = (self.features @ slopes[:, :, None])[:, :, 0]
        gradient = _pack(float(np.vdot(slopes, base)), in_weights, slopes.sum(axis=1))
        return loss + float(pull @ point), gradient + 2 * pull

    def _gap(self, gradient: Floats) -> float:
        """`g·P⁻¹·g / 4` for the penalty's matrix `P`, which bounds the Hessian from below."""
        scale, weights, offsets = self.unpack(gradient)
        size = self._pattern @ self._pattern
        along = np.square(self._pattern @ weights.reshape(len(self._pattern), -1)).sum()
        rest = max(0.0, np.square(weights).sum() - along / size)
        ends = scale**2 / self.scale_ridge + offsets @ offsets / self.offset_ridge
        return float(along / self.shared_ridge + rest / self.class_ridge + ends) / 4

    def curvature(self, base: Floats, counts: Floats) -> Curvature:
        """At the start. Each class is estimated from rows drawn by their share of its curvature."""
        fitted = log_loss(base, self.labels, counts)[1]
        n_features = self.features.shape[1]
        ridge = 2 * np.append(np.full(n_features, self.class_ridge), self.offset_ridge)
        hessians = np.empty((self.n_classes, n_features + 1, n_features + 1))
        for k, own in enumerate(fitted):
            rows, mass = _draw(counts * own * (1 - own), _CURVATURE_ROWS * (n_features + 40))
            features = self.features[k % len(self.features)].take(rows, axis=1)
            scaled = np.vstack([features, np.ones(len(rows))]) * np.sqrt(mass)
            hessians[k] = scaled @ scaled.T + np.diag(ridge)
        spread = np.einsum("kn,kn->n", fitted, np.square(base - (fitted * base).sum(axis=0)))
        return Curvature(np.linalg.inv(hessians), float(1 / (counts @ spread + self.scale_ridge)))

    def solve(
        self, base: Floats, counts: Floats, start: Floats, curvature: Curvature, tolerance: float
    ) -> Minimum:
        """To a gap of `tolerance` times the objective, or times 1 if that is more."""

        def is_done(value: float, gradient: Floats, _promise: float) -> bool:
            return self._gap(gradient) <= tolerance * max(value, 1.0)

        return self._descend(base, counts, start, curvature, is_done)

    def approximate(
        self, base: Floats, counts: Floats, curvature: Curvature, tolerance: float
    ) -> Floats:
        """From zero, until the next step promises less than `tolerance`."""

        def is_done(_value: float, _gradient: Floats, promise: float) -> bool:
            return promise <= tolerance

        return self._descend(base, counts, self.start(), curvature, is_done).point

    def _descend(
        self, base: Floats, counts: Floats, start: Floats, curvature: Curvature, is_done: StopRule
    ) -> Minimum:
        def precondition(gradient: Floats) -> Floats:
            table = (curvature.blocks @ gradient[1:].reshape(self.n_classes, -1, 1))[:, :, 0]
            if self.is_crossed:
                # Adding the same to every class changes nothing but the penalty.
                table -= table.sum(axis=0) / self.n_classes
            return np.append(curvature.scale * gradient[0], table)

        point, value, gradient, steps = descend(
            lambda point: self._evaluate(point, base, counts), start, precondition, is_done
        )
        return Minimum(point, value, self._gap(gradient), steps)

    def evidence(self, point: Floats, curvature: Curvature) -> tuple[Floats, Floats]:
        """[M] about how much the objective would rise without each model (Wald's test), and [M]
        how many of its weights the data determine, each worth half a unit by chance alone."""
        weights = self.unpack(point)[1]
        reach = self.n_classes if self.is_crossed else 1
        n_models = weights.shape[1] // reach
        own = weights.reshape(self.n_classes, reach, n_models).swapaxes(1, 2)
        shape = (self.n_classes, reach, n_models, reach, n_models)
        variances = np.einsum("kajbj->kjab", curvature.blocks[:, :-1, :-1].reshape(shape))
        rises = np.einsum("kja,kja->j", own, np.linalg.solve(variances, own[..., None])[..., 0]) / 2
        freedom = self.n_classes * reach - 2 * self.class_ridge * np.einsum("kjaa->j", variances)
        return rises, freedom


def _pack(scale: float, weights: Floats, offsets: Floats) -> Floats:
    return np.append(scale, np.concatenate([weights, offsets[:, None]], axis=1))


def _draw(mass: Floats, size: int) -> tuple[Indices, Floats]:
    """A systematic sample of rows in proportion to `mass`, and the mass that each stands for."""
    if len(mass) <= size:
        return np.arange(len(mass)), mass
    running = np.cumsum(mass)
    rows = np.searchsorted(running, (np.arange(size) + 0.5) * (running[-1] / size))
    distinct, repeats = np.unique(rows, return_counts=True)
    return distinct, repeats * (running[-1] / size)
