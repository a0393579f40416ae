"""A chart's axis."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from stackweights.report.wording import number

_MOST_STEPS = 4
_UNITS, _ONE = ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")), (1.0, "")


@dataclass(frozen=True)
class Scale:
    """From `low` to `high`, with a tick at every multiple of `step`."""

    low: float
    high: float
    step: float

    @classmethod
    def covering(cls, values: Iterable[float], smallest_step: float = 1e-6) -> "Scale":
        """An axis with round ends that holds all the values."""
        listed = list(values)
        low, high = min(listed), max(listed)
        rough = max((high - low) / _MOST_STEPS or abs(high) / 10 or 0.01, smallest_step)
        unit = 10.0 ** math.floor(math.log10(rough))
        step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough)
        first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
        if first == last:
            first, last = first - 1, last + 1
        return cls(first * step, last * step, step)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        """Each tick's value and label."""
        largest = max(abs(self.low), abs(self.high))
        unit, suffix = next(
            (one for one in _UNITS if self.step * 10 >= one[0] <= largest / 5), _ONE
        )
        decimals = max(0, -math.floor(math.log10(self.step / unit) + 1e-9))
        count = round((self.high - self.low) / self.step)
        values = [self.low + index * self.step for index in range(count + 1)]
        return [(value, number(value / unit, decimals) + suffix * bool(value)) for value in values]

    def x(self, value: float) -> str:
        """The position from the left, as an SVG length."""
        return f"{self._share(value):.2%}"

    def span(self, start: float, end: float) -> str:
        """The width between two values."""
        return f"{abs(self._share(end) - self._share(start)):.2%}"

    def y(self, value: float) -> str:
        """The position from the top."""
        return f"{1 - self._share(value):.2%}"

    def _share(self, value: float) -> float:
        return (value - self.low) / (self.high - self.low)
