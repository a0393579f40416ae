"""Many logistic regressions whose coefficients are a shared vector plus each one's own deviation.

Both parts have normal priors. Their variances are fitted too, by MacKay's updates of the evidence,
so the data says how alike the regressions are and no fold is needed. Eliminating the deviations
from Newton's system makes a step linear in the number of regressions.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stackweights.core.dataset import Floats
from stackweights.solvers.projected_newton import Minimum

_STEPS_THAT_FIT_VARIANCES = 6
_MOST_STEPS = 50
_MOST_HALVINGS = 20
_TOLERANCE = 1e-6  # of the objective
# A given spread counts as so many well-determined coefficients.
_WEIGHT_OF_GIVEN_SPREAD = 2.0
_NO_VARIANCE = 1e-12


@dataclass(frozen=True)
class Block:
    """Features that have one prior, with the standard deviations that its fit starts from."""

    size: int
    shared: float
    own: float
    centre: float = 0.0


class RelatedLogistic:
    """Of `L` regressions, each with `m` rows of its own and the same `d` kinds of feature."""

    def __init__(
        self, features: Floats, outcomes: Floats, counts: Floats, blocks: Sequence[Block]
    ) -> None:
        self._features = features  # [L, d, m]
        self._outcomes, self._counts = outcomes, counts  # [L, m]
        self._block = np.repeat(np.arange(len(blocks)), [block.size for block in blocks])
        self._centre = np.array([block.centre for block in blocks])[self._block]
        self._given = np.array([(one.shared, one.own) for one in blocks]).T ** 2 + _NO_VARIANCE
        self.variances = self._given[:, self._block]  # [2, d] of the shared part, and of the others

    def solve(self, fits_variances: bool = True) -> tuple[Floats, Minimum]:
        """[L, d] coefficients. The minimum's point is the shared part, then the deviations."""
        point = np.vstack([self._centre, np.zeros(self._features.shape[:2])])
        loss, chances = self._loss(point)
        for step in range(1, _MOST_STEPS + 1):
            gradients, hessians = self._derivatives(chances)
            targets = _times(hessians, point[0] + point[1:]) - gradients
            is_learning = fits_variances and step <= _STEPS_THAT_FIT_VARIANCES
            if is_learning:
                self._update_variances(*self._posterior(hessians, targets))
            move = self._posterior(hessians, targets)[0] - point
            value = loss + self._penalty(point)
            slope = np.vdot(gradients, move[0] + move[1:]) + np.vdot(self._pulls(point), move)
            gap = max(0.0, -float(slope) / 2)
            for length in 0.5 ** np.arange(_MOST_HALVINGS):
                trial = point + length * move
                trial_loss, trial_chances = self._loss(trial)
                if trial_loss + self._penalty(trial) <= value + 1e-4 * length * slope:
                    point, loss, chances = trial, trial_loss, trial_chances
                    break
            if not is_learning and gap <= tolerance_at(value):
                break
        return point[0] + point[1:], Minimum(point, loss + self._penalty(point), gap, step)

    def _loss(self, point: Floats) -> tuple[float, Floats]:
        logits = ((point[0] + point[1:])[:, None] @ self._features)[:, 0]
        tails = np.exp(-np.abs(logits))
        losses = np.log1p(tails) + np.maximum(logits, 0) - self._outcomes * logits
        return float(np.vdot(self._counts, losses)), np.where(logits > 0, 1, tails) / (1 + tails)

    def _pulls(self, point: Floats) -> Floats:
        """The penalty's gradient."""
        shared, own = self.variances
        return np.vstack([(point[0] - self._centre) / shared, point[1:] / own])

    def _penalty(self, point: Floats) -> float:
        pulls = self._pulls(point)
        return float(np.vdot(pulls, point) - pulls[0] @ self._centre) / 2

    def _derivatives(self, chances: Floats) -> tuple[Floats, Floats]:
        gradients = _times(self._features, self._counts * (chances - self._outcomes))
        roots = np.sqrt(self._counts * chances * (1 - chances))
        # One at a time, the scaled features stay in cache and the product is a symmetric one.
        scaled = (own * root for own, root in zip(self._features, roots, strict=True))
        return gradients, np.array([own @ own.T for own in scaled])

    def _posterior(self, hessians: Floats, targets: Floats) -> tuple[Floats, Floats]:
        """The [1 + L, d] means and variances under the quadratic model of the loss."""
        shared, own = self.variances
        alone = np.linalg.inv(hessians + np.diag(1 / own))
        absorbed, unshared = alone @ hessians, _times(alone, targets)
        covariance = np.linalg.inv(np.diag(1 / shared) + absorbed.sum(axis=0) / own[:, None])
        mean = covariance @ (self._centre / shared + unshared.sum(axis=0) / own)
        spreads = np.einsum("lii->li", alone) + ((absorbed @ covariance) * absorbed).sum(axis=2)
        return np.vstack([mean, unshared - absorbed @ mean]), np.vstack(
            [np.diag(covariance), spreads]
        )

    def _update_variances(self, means: Floats, spreads: Floats) -> None:
        parts = (means[:1] - self._centre, spreads[:1]), (means[1:], spreads[1:])
        for part, (deviations, doubts) in enumerate(parts):
            squares = np.bincount(self._block, (deviations**2).sum(axis=0))
            determined = np.bincount(self._block, (1 - doubts / self.variances[part]).sum(axis=0))
            squares = squares + _WEIGHT_OF_GIVEN_SPREAD * self._given[part]
            self.variances[part] = (squares / (determined + _WEIGHT_OF_GIVEN_SPREAD))[self._block]


def tolerance_at(value: float) -> float:
    return _TOLERANCE * max(value, 1.0)


def _times(matrices: Floats, vectors: Floats) -> Floats:
    return (matrices @ vectors[..., None])[..., 0]
