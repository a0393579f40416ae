"""The losses over many rows, each reduced to a small program with the same optimum."""

import time
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from stackweights.core.dataset import Floats, Mask, row_blocks
from stackweights.solvers.linear.problem import TOLERANCE, certify
from stackweights.solvers.status import SolverStatus
from stackweights.solvers.values.conic import CurvedPenalty, minimise_with
from stackweights.solvers.values.interior_point import minimise
from stackweights.solvers.values.program import Kinks, Optimum, Program

# Up to this many rows, and so many for each weight, are solved as they are.
_FEW_ROWS = 400
_FEW_ROWS_A_WEIGHT = 15
_EXACT = 1e-9


@dataclass(frozen=True, eq=False)
class Terms:
    """What is added to the loss, and the constraint."""

    constraint: str = "none"
    l2: float = 0.0
    l1: float = 0.0
    curved: CurvedPenalty | None = None
    hinges: Kinks | None = None

    def program(self, loss: Program) -> Program:
        program = replace(loss, constraint=self.constraint)
        if self.l2:
            program = program.plus_ridge(self.l2)
        if self.l1:
            program = program.plus(Kinks.at_zero(np.eye(loss.n_weights), 0.5, 2 * self.l1))
        return program.plus(self.hinges) if self.hinges else program

    def value(self, weights: Floats) -> float:
        plain = self.program(_of_kinks(Kinks.none(len(weights)))).value(weights)
        return plain + (self.curved.value(weights) if self.curved else 0.0)

    def minimise(self, loss: Program) -> Optimum:
        solve = partial(minimise_with, self.curved) if self.curved else minimise
        return solve(self.program(loss))


class SquaredLoss:
    """`Σ sᵢ (yᵢ − xᵢ·w)²`, kept as the triangular factor of the rows, whatever their number."""

    def __init__(self, rows: Floats, targets: Floats, sizes: Floats) -> None:
        factor = np.empty((0, rows.shape[1] + 1))
        for block in row_blocks(rows):
            scaled = np.column_stack([rows[block], targets[block]]) * np.sqrt(sizes[block, None])
            factor = np.asarray(np.linalg.qr(np.vstack([factor, scaled]), mode="r"))
        self._program = Program(factor, Kinks.none(rows.shape[1]))

    def value(self, weights: Floats) -> float:
        return self._program.value(weights)

    def minimise(self, terms: Terms, start: Floats | None = None) -> Optimum:
        return terms.minimise(self._program)


class PinballLoss:
    """`Σ sᵢ pinball(yᵢ − xᵢ·w)`, by Portnoy and Koenker's preprocessing.

    Rows far from a pilot fit are summed into two: those above it and those below. That bounds the
    loss from below, and is exact at an optimum where none of them has changed sides.
    """

    def __init__(self, kinks: Kinks) -> None:
        self._kinks = kinks
        self._few = _FEW_ROWS + _FEW_ROWS_A_WEIGHT * kinks.rows.shape[1]

    def value(self, weights: Floats) -> float:
        return self._kinks.value(weights)

    def minimise(self, terms: Terms, start: Floats | None = None) -> Optimum:
        """`start` is the optimum of a similar program, which saves the pilot fit."""
        kinks, (count, width) = self._kinks, self._kinks.rows.shape
        size = max(self._few, int(np.sqrt(width) * count ** (2 / 3)))
        if 2 * size > count:
            return terms.minimise(_of_kinks(kinks))
        if start is None:
            sample = kinks.take(np.random.default_rng(0).choice(count, size, replace=False))
            sample = replace(sample, sizes=sample.sizes * count / size)
            start = PinballLoss(sample).minimise(terms).weights
        residuals = kinks.residuals(start)
        distance, above = np.abs(residuals) / self._leverage(), residuals > 0
        near, steps = np.zeros(count, dtype=bool), 0
        while True:
            near[np.argpartition(distance, min(size, count - 1))[: size + 1]] = True
            reduced = kinks.take(near) + self._sums(above & ~near, ~above & ~near)
            found = terms.minimise(_of_kinks(reduced))
            steps += found.steps
            residuals = kinks.residuals(found.weights)
            crossed = ~near & ((residuals > 0) != above)
            excess = float(kinks.sizes[crossed] @ np.abs(residuals[crossed]))
            if excess <= _EXACT * reduced.value(found.weights):
                return Optimum(found.weights, found.gap + excess, steps)
            if np.count_nonzero(crossed) > size // 4:
                size *= 2
            else:
                near |= crossed

    def _leverage(self) -> Floats:
        """[m] how far a row's fit moves with the weights: mostly, how much its models disagree."""
        rows = self._kinks.rows
        spread = np.concatenate([np.ptp(rows[block], axis=1) for block in row_blocks(rows)])
        return np.asarray(spread + (np.median(spread) or 1.0))

    def _sums(self, above: Mask, below: Mask) -> Kinks:
        kinks = self._kinks
        shares = np.array([above * kinks.levels, below * (kinks.levels - 1)]) * kinks.sizes
        return Kinks(shares @ kinks.rows, shares @ kinks.targets, np.ones(2), np.ones(2))


Loss = SquaredLoss | PinballLoss


def solve(loss: Loss, terms: Terms, start: Floats | None = None) -> tuple[Floats, SolverStatus]:
    started = time.perf_counter()
    found = loss.minimise(terms, start)
    objective = loss.value(found.weights) + terms.value(found.weights)
    # An exact fit leaves only rounding, which is measured against the loss with no weights.
    gap = max(0.0, found.gap - 1e-13 * loss.value(0 * found.weights))
    return found.weights, certify(objective, gap, TOLERANCE, found.steps, started)


def _of_kinks(kinks: Kinks) -> Program:
    return Program(np.empty((0, kinks.rows.shape[1] + 1)), kinks)
