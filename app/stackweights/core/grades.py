"""The scale that ordered classes lie on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stackweights.core.dataset import Floats
from stackweights.core.target import Label


def values_of(classes: Sequence[Label]) -> Floats | None:
    """[N] if every class is a number, or text that spells one."""
    try:
        values = np.array([float(name) for name in classes])
    except ValueError:
        return None
    return values if np.isfinite(values).all() and len(set(values)) == len(values) else None


def scale_of(classes: Sequence[Label]) -> Floats:
    """[N] the classes' values, or else their positions from 0."""
    values = values_of(classes)
    return np.arange(len(classes), dtype=np.float64) if values is None else values


@dataclass(frozen=True, eq=False)
class NumberAsMargins:
    """One number as a score for each class: minus half its squared distance, up to a constant.

    A softmax of these margins is a bell around the number, and fitting their scale fits its width.
    So every method of classes takes such a model as it is.
    """

    low: float  # numbers are held within the scale's length of its ends, or three classes
    high: float
    slopes: Floats  # [N]
    intercepts: Floats  # [N]

    @classmethod
    def on(cls, classes: Sequence[Label]) -> "NumberAsMargins":
        scale = scale_of(classes)
        middle, length = (scale.min() + scale.max()) / 2, np.ptp(scale)
        step = length / (len(scale) - 1)
        places = (scale - middle) / step
        slopes = places / step
        reach = length / 2 + max(length, 3 * step)
        return cls(middle - reach, middle + reach, slopes, -middle * slopes - places**2 / 2)

    def margins(self, numbers: Floats) -> Floats:
        """[n, N] from [n]."""
        return np.clip(numbers, self.low, self.high)[:, None] * self.slopes + self.intercepts

    def numbers(self, margins: Floats) -> Floats:
        """The inverse, over the last axis."""
        return (margins - self.intercepts) @ self.slopes / float(self.slopes @ self.slopes)
