"""How many models a combiner may use, and what they may cost."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from stackweights.core.dataset import Floats

# Lets costs such as 0.1 + 0.2 fit a budget of 0.3.
COST_ROUNDING = 1 + 1e-9


@dataclass(frozen=True, eq=False)
class Budget:
    costs: Floats  # [M]
    max_models: int | None = None
    max_cost: float = math.inf

    @property
    def is_limited(self) -> bool:
        return self.max_models is not None or math.isfinite(self.max_cost)

    def affordable(self, columns: Iterable[int]) -> list[int]:
        """Those of the models that the budget allows alone."""
        return [j for j in columns if self.allows([j])]

    def allows(self, columns: Sequence[int]) -> bool:
        affordable = self.costs[list(columns)].sum() <= self.max_cost * COST_ROUNDING
        return bool(affordable and len(columns) <= (self.max_models or len(columns)))
