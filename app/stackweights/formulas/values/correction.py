"""What `auto` adds to its weighted mean. It is linear in its coefficients."""

from dataclasses import dataclass

import numpy as np

from stackweights.core.dataset import Floats, row_blocks
from stackweights.formulas.graph import CLASSES, MODELS, Node, constant, maximum, minimum
from stackweights.formulas.values.guard import Pack


@dataclass(frozen=True, eq=False)
class Correction:
    """The coefficients have a last axis of `Q` variants, so that a fit can apply many at once.

    The pool's middle is its value at the level nearest the median.
    """

    middle: int  # that level's position
    knots: Floats  # [J] of the middle
    widest: float  # a larger spread counts as this
    signed: Floats  # [M, Q] of each model's deviation
    curve: Floats  # [1 + J, Q] of the middle less the first knot, then of its excess over each
    intercept: Floats  # [K, Q]
    by_spread: Floats  # [K, Q] of the models' spread at the middle level
    by_width: Floats  # [K, Q] of the pool less its middle

    def apply(self, pack: Pack[Floats], pool: Floats) -> Floats:
        """[n, K, Q] from the [n, K] pool."""
        middle = pool[:, self.middle, None]
        bends = np.column_stack([middle - self.knots[0], np.maximum(middle - self.knots, 0)])
        by_level = pack.deviations.swapaxes(1, 2).reshape(-1, len(self.signed))
        terms: Floats = (by_level @ self.signed).reshape(*pool.shape, self.signed.shape[1])
        spread = np.minimum(pack.spread[:, self.middle, None, None], self.widest)
        for rows in row_blocks(terms):
            terms[rows] += (bends[rows] @ self.curve)[:, None] + self.intercept
            terms[rows] += spread[rows] * self.by_spread
            if pool.shape[1] > 1:
                terms[rows] += (pool[rows] - middle[rows])[:, :, None] * self.by_width
        return terms

    def graph(self, pack: Pack[Node], pool: Node) -> Node:
        """Of the one variant that a formula has."""
        middle = self._at_middle(pool).named("middle")
        excess = maximum(middle - constant(self.knots[:, None], "knots"), 0)
        spread = minimum(self._at_middle(pack.spread), self.widest).named("disagreement")
        shared = (middle - float(self.knots[0])) * float(self.curve[0, 0])
        shared += (excess * constant(self.curve[1:], "bends")).reduce("sum", MODELS)
        terms = (pack.deviations * constant(self.signed, "signed")).reduce("sum", MODELS)
        terms += shared.named("curve") + constant(self.intercept.T, "intercept")
        terms += spread * constant(self.by_spread.T, "by_spread")
        if pool.shape[1] > 1:
            terms += (pool - middle) * constant(self.by_width.T, "by_width")
        return terms

    def _at_middle(self, values: Node) -> Node:
        if values.shape[1] == 1:
            return values
        chosen = constant(np.eye(values.shape[1])[self.middle], "is_middle")
        return (values * chosen).reduce("sum", CLASSES)
