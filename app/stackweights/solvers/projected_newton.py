"""Newton's method for smooth objectives in which some variables cannot be negative.

Each step minimises the quadratic model exactly under the bounds, so zeros are exact.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from stackweights.profiles.data import Floats, Mask

_MOST_STEPS = 60
_MOST_HALVINGS = 30
_SUFFICIENT_DECREASE = 1e-4

Derivatives = Callable[[], tuple[Floats, Floats]]
# Gives the value at a point, and a function for the gradient and Hessian there.
Objective = Callable[[Floats], tuple[float, Derivatives]]


@dataclass(frozen=True, eq=False)
class Minimum:
    point: Floats
    value: float
    decrement: float  # what one more Newton step would gain
    steps: int


def minimise(objective: Objective, start: Floats, bounded: Mask, tolerance: float) -> Minimum:
    """Stop once a step would gain less than `tolerance` of the value."""
    point = start
    value, derivatives = objective(point)
    steps = 0
    while True:
        gradient, hessian = derivatives()
        step = bounded_step(hessian, gradient, point, bounded)
        slope = float(gradient @ step)
        decrement = max(0.0, -slope - float(step @ hessian @ step) / 2)
        if decrement <= tolerance * abs(value) or steps == _MOST_STEPS:
            return Minimum(point, value, decrement, steps)
        for halvings in range(_MOST_HALVINGS):
            length = 0.5**halvings
            trial_value, derivatives = objective(point + length * step)
            if trial_value <= value + _SUFFICIENT_DECREASE * length * slope:
                break
        else:
            return Minimum(point, value, decrement, steps)
        point, value, steps = point + length * step, trial_value, steps + 1


def bounded_step(hessian: Floats, gradient: Floats, point: Floats, bounded: Mask) -> Floats:
    """Minimise `g·s + s·H·s / 2` with `point + s ≥ 0` where bounded, by block pivoting.

    Exchanging one variable at a time when whole blocks stall rules out cycles (Júdice and Pires).
    """
    at_zero = bounded & (point <= 0) & (gradient > 0)
    slack = 1e-12 * float(np.abs(gradient).max())
    fewest, patience = len(point) + 1, 0
    for _ in range(20 * len(point)):
        step = np.where(at_zero, -point, 0.0)
        free = np.flatnonzero(~at_zero)
        rows = hessian[free]
        step[free] = np.linalg.solve(rows[:, free], -gradient[free] - rows @ step)
        wrong = bounded & np.where(at_zero, gradient + hessian @ step < -slack, step < -point)
        count = np.count_nonzero(wrong)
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
