"""Limited-memory BFGS with a preconditioner, for smooth convex objectives."""

from collections import deque
from collections.abc import Callable

from stackweights.core.dataset import Floats

_MEMORY = 15
_MOST_STEPS = 300
_MOST_HALVINGS = 30
_SUFFICIENT_DECREASE = 1e-4

Pair = tuple[Floats, Floats, float]  # a step, the gradient's change, and their product
# Gets the value, the gradient, and the decrease that the next step promises.
StopRule = Callable[[float, Floats, float], bool]


def descend(
    objective: Callable[[Floats], tuple[float, Floats]],
    start: Floats,
    precondition: Callable[[Floats], Floats],
    is_done: StopRule,
) -> tuple[Floats, float, Floats, int]:
    """The last point, its value and gradient, and the number of steps."""
    point = start
    value, gradient = objective(point)
    history: deque[Pair] = deque(maxlen=_MEMORY)
    for steps in range(_MOST_STEPS):
        direction = _direction(gradient, history, precondition)
        slope = float(gradient @ direction)
        if is_done(value, gradient, -slope / 2):
            return point, value, gradient, steps
        for halvings in range(_MOST_HALVINGS):
            step = 0.5**halvings * direction
            trial_value, trial_gradient = objective(point + step)
            if trial_value <= value + _SUFFICIENT_DECREASE * 0.5**halvings * slope:
                break
        else:
            return point, value, gradient, steps
        change = trial_gradient - gradient
        if (product := float(step @ change)) > 0:
            history.append((step, change, product))
        point, value, gradient = point + step, trial_value, trial_gradient
    return point, value, gradient, _MOST_STEPS


def _direction(
    gradient: Floats, history: deque[Pair], precondition: Callable[[Floats], Floats]
) -> Floats:
    """The two-loop recursion."""
    direction, amounts = -gradient, []
    for step, change, product in reversed(history):
        amounts.append(step @ direction / product)
        direction -= amounts[-1] * change
    direction = precondition(direction)
    if history:
        _, change, product = history[-1]
        direction *= product / (change @ precondition(change))
    for (step, change, product), amount in zip(history, reversed(amounts), strict=True):
        direction += (amount - change @ direction / product) * step
    return direction
