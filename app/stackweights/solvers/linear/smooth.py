"""Squared hinge and logistic with `λ‖w‖²`: Newton steps by preconditioned conjugate gradients.

The objective is `2λ`-strongly convex, so `‖gradient‖² / 4λ` is a duality gap.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from stackweights.core.dataset import Floats
from stackweights.solvers.linear.continuation import scaled_sum_rule, solve_sample
from stackweights.solvers.linear.margins import Margins
from stackweights.solvers.linear.preconditioners import (
    Preconditioner,
    by_consensus,
    cost_in_passes,
    precondition,
)
from stackweights.solvers.linear.problem import is_within
from stackweights.solvers.linear.smooth_losses import LossAt, at_precision, loss_named

_MOST_STEPS = 500
_MOST_ROUGH_STEPS = 20
_SEARCH_STEPS = 60
_MOST_CONJUGATE_STEPS = 100
_MOST_PRODUCTS = 3_000
# With more samples than both of these, start from the solution on a share of them.
_MANY_SAMPLES = 8_000
_MANY_SAMPLES_PER_WEIGHT = 20
_LOOSEST_FORCING = 0.2


class Smooth:
    def __init__(
        self,
        loss: str,
        margins: Margins,
        sample_weights: Floats,
        strength: float,
        start: Floats | None,
    ) -> None:
        self.margins = margins
        self.loss = partial(
            loss_named(loss, margins.is_binary), margins.spread(sample_weights), sample_weights
        )
        if start is not None:
            self.point = start
        elif margins.n_samples > max(_MANY_SAMPLES, _MANY_SAMPLES_PER_WEIGHT * margins.n_free):
            self.point = solve_sample(partial(Smooth, loss), margins, sample_weights, strength)
        else:
            self.point, _ = scaled_sum_rule(margins, sample_weights, strength)
        self._evaluate(margins.rough or margins)
        self.inverse: Preconditioner = np.copy
        self.products = 0  # with the Hessian
        self.preconditioned_at = -math.inf if margins.is_dense else 0.0

    def solve(self, strength: float, tolerance: float) -> tuple[float, float, int]:
        """The objective, the gap and the Newton steps. The gap is always in double precision."""
        rough_steps = 0
        if rough := self.margins.rough:
            *_, rough_steps = self._descend(rough, strength, tolerance, 1, _MOST_ROUGH_STEPS)
            self._evaluate(self.margins)
        # A start can be close in objective and still far in weights, so take at least one step.
        fewest = 0 if rough_steps else 1
        objective, gap, steps = self._descend(
            self.margins, strength, tolerance, fewest, _MOST_STEPS
        )
        return objective, gap, rough_steps + steps

    def _evaluate(self, margins: Margins) -> None:
        self.values = _as_double(margins.at, self.point, margins)
        self.at = self.loss(self.values)
        self.loss_gradient = _as_double(margins.combine, self.at.slopes(), margins)

    def _descend(
        self, margins: Margins, strength: float, tolerance: float, fewest: int, most: int
    ) -> tuple[float, float, int]:
        most_products = self.products + _MOST_PRODUCTS
        for steps in range(most + 1):
            objective = self._objective(self.at, self.point, strength)
            gradient = self.loss_gradient + 2 * strength * self.point
            gap = float(gradient @ gradient) / (4 * strength)
            if (steps >= fewest and is_within(gap, objective, tolerance)) or not gap:
                break
            if steps == most or self.products > most_products:
                break
            # Ask more of each step as the gap closes, but no more than would close it.
            relative_gap = gap / (objective + 1e-300)
            forcing = max(relative_gap**0.25, 0.6 * math.sqrt(tolerance / relative_gap))
            direction = self._newton_direction(
                gradient, 2 * strength, min(forcing, _LOOSEST_FORCING)
            )
            if not self._advance(margins, direction, float(gradient @ direction), strength):
                break
        return objective, gap, steps

    def _objective(self, at: LossAt, point: Floats, strength: float) -> float:
        return at.value + strength * float(point @ point + self.margins.tying.fixed_norm)

    def _newton_direction(self, gradient: Floats, ridge: float, forcing: float) -> Floats:
        """The step, with a residual of `forcing` times the gradient."""
        curvatures = self.at.curvatures()
        if self.products - self.preconditioned_at >= cost_in_passes(self.margins, curvatures):
            self.inverse = precondition(self.margins, curvatures, ridge)
            self.preconditioned_at = self.products
        elif not self.preconditioned_at and self.margins.rough:
            self.inverse = by_consensus(self.margins, curvatures, ridge)
        hessian = self._hessian()
        direction, residual = np.zeros_like(gradient), -gradient
        search = self.inverse(residual)
        progress, goal = residual @ search, forcing**2 * (gradient @ gradient)
        for _ in range(_MOST_CONJUGATE_STEPS):
            bent = hessian(search) + ridge * search
            self.products += 1
            bend = search @ bent
            if not (bend > 0 and progress > 0):
                break
            length = progress / bend
            direction, residual = direction + length * search, residual - length * bent
            if residual @ residual <= goal:
                break
            scaled = self.inverse(residual)
            previous, progress = progress, residual @ scaled
            search = scaled + progress / previous * search
        return direction

    def _hessian(self) -> Callable[[Floats], Floats]:
        """The loss's Hessian as a product. It only steers, so single precision may do."""
        rough = self.margins.rough or self.margins
        bend = self.at.bending(rough.scores.dtype)
        return lambda vector: _as_double(
            lambda x: rough.combine(bend(rough.apply(x))), vector, rough
        )

    def _advance(self, margins: Margins, direction: Floats, slope: float, strength: float) -> bool:
        """Take the whole step if it helps, else go to the lowest point on it; false if stuck."""
        objective = self._objective(self.at, self.point, strength)
        change = _as_double(margins.apply, direction, margins)
        low, length, high = 0.0, 1.0, 1.0
        for _ in range(_SEARCH_STEPS if slope < 0 else 0):
            point, values = self.point + length * direction, self.values + length * change
            at = self.loss(values)
            rise, slopes = self._objective(at, point, strength) - objective, at.slopes()
            new_slope = float(slopes @ change + 2 * strength * point @ direction)
            # Close to the optimum, rounding hides the decrease while the gradient still shrinks.
            helps = rise <= 1e-4 * length * slope + 1e-15 * objective
            if helps and (length == 1 or new_slope > slope / 2):
                self.point, self.values, self.at = point, values, at
                self.loss_gradient = _as_double(margins.combine, slopes, margins)
                return True
            low, high = (length, high) if new_slope < 0 else (low, length)
            bend = at.bending(change.dtype)(change.copy()) @ change
            length -= new_slope / float(bend + 2 * strength * direction @ direction)
            if not low < length < high:
                length = (low + high) / 2 if low else high / 8
        return False


def _as_double(linear_map: Callable[[Floats], Floats], vector: Floats, margins: Margins) -> Floats:
    """Apply a map that works in the precision of `margins`."""
    if margins.scores.dtype == np.float64:
        return linear_map(vector)
    size = max(vector.max(), -vector.min()) or 1.0
    return np.multiply(
        linear_map(at_precision(vector / size, margins.scores.dtype)), size, dtype=float
    )
