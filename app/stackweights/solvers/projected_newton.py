"""Newton's method for smooth objectives in which some variables cannot be negative.

Each step minimises the quadratic model exactly under the bounds, so zeros are exact.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from stackweights.core.dataset import Floats, Indices, Mask

RELATIVE_TOLERANCE = 1e-5

_MOST_STEPS = 100
_MOST_HALVINGS = 30
_SUFFICIENT_DECREASE = 1e-4
# Few of hundreds of models end up with weight, so the Hessian covers only those that have or
# most want some.
_MOST_ENTERING = 24

Hessian = Callable[[Indices], Floats]  # among the given variables
Derivatives = Callable[[], tuple[Floats, Hessian]]
# Gives the value at a point, and a function for the gradient and Hessian there.
Objective = Callable[[Floats], tuple[float, Derivatives]]


@dataclass(frozen=True, eq=False)
class Minimum:
    point: Floats
    value: float
    gap: float  # how far `value` may be above the minimum
    steps: int

    @property
    def has_converged(self) -> bool:
        """A summed loss below 1 means separable rows, where nothing is left to gain."""
        return self.gap <= RELATIVE_TOLERANCE * max(self.value, 1.0)


def minimise(
    objective: Objective, start: Floats, bounded: Mask, tolerance: float, relative: float = 0.0
) -> Minimum:
    """Stop after a step that promised at most `tolerance`, or `relative` times the value.

    That promise is the gap.
    """
    point = start
    value, derivatives = objective(point)
    for steps in range(1, _MOST_STEPS + 1):
        step, slope, promise = _newton_step(point, bounded, *derivatives())
        is_last = promise <= max(tolerance, relative * abs(value - promise))
        for halvings in range(1 if is_last else _MOST_HALVINGS):
            trial = point + 0.5**halvings * step
            trial_value, derivatives = objective(trial)
            if trial_value <= value + _SUFFICIENT_DECREASE * 0.5**halvings * slope:
                point, value = trial, trial_value
                break
        else:
            return Minimum(point, value, promise, steps)
        if is_last:
            break
    return Minimum(point, value, promise, steps)


def _newton_step(
    point: Floats, bounded: Mask, gradient: Floats, hessian: Hessian
) -> tuple[Floats, float, float]:
    """The step, the slope along it, and the decrease that the quadratic model promises."""
    is_working = ~bounded | (point > 0)
    entering = np.flatnonzero(~is_working & (gradient < 0))
    is_working[entering[np.argsort(gradient[entering])[:_MOST_ENTERING]]] = True
    working = np.flatnonzero(is_working)
    curvature, step = hessian(working), np.zeros(len(point))
    step[working] = own = bounded_step(
        curvature, gradient[working], point[working], bounded[working]
    )
    slope = float(gradient @ step)
    return step, slope, max(0.0, -slope - float(own @ curvature @ own) / 2)


def bounded_step(hessian: Floats, gradient: Floats, point: Floats, bounded: Mask) -> Floats:
    """Minimise `g·s + s·H·s / 2` with `point + s ≥ 0` where bounded, by block pivoting.

    Exchanging one variable at a time when whole blocks stall rules out cycles (Júdice and Pires).
    """
    at_zero = np.zeros(len(point), dtype=bool)
    slack = 1e-12 * float(np.abs(gradient).max())
    fewest, patience = len(point) + 1, 0
    for _ in range(20 * len(point)):
        step = np.where(at_zero, -point, 0.0)
        free = np.flatnonzero(~at_zero)
        rows = hessian[free]
        step[free] = np.linalg.solve(rows[:, free], -gradient[free] - rows @ step)
        wrong = bounded & np.where(at_zero, gradient + hessian @ step < -slack, step < -point)
        count = int(np.count_nonzero(wrong))
        if count == 0:
            break
        fewest, patience = (count, 3) if count < fewest else (fewest, patience - 1)
        if patience < 0:
            wrong[: np.flatnonzero(wrong)[-1]] = False
        at_zero ^= wrong
    return np.where(bounded, np.maximum(step, -point), step)


def positive_definite(hessian: Floats) -> Floats:
    """`hessian`, with any negative curvature mirrored so that a Newton step goes downhill."""
    try:
        np.linalg.cholesky(hessian)
    except np.linalg.LinAlgError:
        scale = np.sqrt(np.abs(np.diag(hessian))) + 1e-12
        values, vectors = np.linalg.eigh(hessian / scale / scale[:, None])
        vectors *= scale[:, None]
        return np.asarray(vectors * np.maximum(np.abs(values), 1e-8) @ vectors.T)
    return hessian
