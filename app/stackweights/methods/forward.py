"""Forward selection of models, with a quick stand-in for the real method.

The real one would be too slow to refit for every candidate.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from stackweights.core.dataset import Floats, Mask
from stackweights.methods.budget import COST_ROUNDING
from stackweights.methods.method import Fitted
from stackweights.solvers.projected_newton import bounded_step


@dataclass(frozen=True, eq=False)
class Step:
    """The stand-in for the models chosen so far."""

    columns: tuple[int, ...]
    weights: Floats  # of those models, not negative
    loss: float


_Step = TypeVar("_Step", bound=Step)


class Selection(ABC, Generic[_Step]):
    def steps(self, costs: Floats, max_cost: float, per_cost: bool = False) -> Iterator[_Step]:
        """Add one affordable model at a time, by its gain or by its gain for its cost."""
        prices = costs + 1e-6 * (costs.max() or 1.0) if per_cost else np.ones(len(costs))
        step = self.blank()
        while True:
            chosen = list(step.columns)
            allowed = costs + costs[chosen].sum() <= max_cost * COST_ROUNDING
            allowed[chosen] = False
            if not allowed.any():
                return
            step = self.extend(step, allowed, prices)
            yield step

    @abstractmethod
    def blank(self) -> _Step:
        """With no model."""

    @abstractmethod
    def extend(self, step: _Step, allowed: Mask, prices: Floats) -> _Step:
        """With the allowed model that gains most for its price."""

    @abstractmethod
    def fitted(self, step: _Step) -> Fitted:
        """The stand-in at one of the steps, over that step's models in the order chosen."""


class LeastSquaresSelection(Selection[Step]):
    """From the models' [M, M] `gram`, their `products` with the labels, and the labels' own."""

    def __init__(self, gram: Floats, products: Floats, total: float) -> None:
        self._gram, self._products, self._total = gram, products, total

    def blank(self) -> Step:
        return Step((), np.empty(0), self._total)

    def extend(self, step: Step, allowed: Mask, prices: Floats) -> Step:
        chosen, sizes = list(step.columns), self._gram.diagonal()
        slopes = self._products - step.weights @ self._gram[chosen]
        promise = promises(slopes, sizes, self._gram[chosen], chosen, least=1e-12 * sizes)
        chosen.append(int(np.where(allowed, promise / prices, -np.inf).argmax()))
        gram, products = self._gram[np.ix_(chosen, chosen)], self._products[chosen]
        weights = bounded_step(gram, -products, np.zeros(len(chosen)), np.ones(len(chosen), bool))
        return Step(tuple(chosen), weights, self._total - float(products @ weights))


def promises(
    slopes: Floats, diagonal: Floats, rows: Floats, chosen: list[int], least: Floats | float
) -> Floats:
    """[M] twice what a Newton step on each model would save; negative if the model hurts.

    The Hessian is given by its diagonal, and by the `rows` of the models already chosen.
    """
    explained = (rows * np.linalg.solve(rows[:, chosen], rows)).sum(axis=0)
    return np.asarray(slopes * np.abs(slopes) / np.maximum(diagonal - explained, least))
