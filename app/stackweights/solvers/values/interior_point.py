"""Mehrotra's predictor-corrector for a `Program`. A step costs one weighted Gram matrix.

Each kink's residual is `above − below`, and its multiplier is `level − to_top = to_bottom − 1 +
level`. A sign constraint is a kink with no `above`. With no squares this is Frisch-Newton.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack, solve_triangular

from stackweights.core.dataset import Floats
from stackweights.solvers.values.program import Optimum, Program

_TOLERANCE = 1e-11
_MOST_STEPS = 100
_TO_THE_BOUNDARY = 0.9995
# A weight is dropped when all such together cost less than this share of the objective.
_COST_OF_ZEROS = 1e-9


def minimise(program: Program) -> Optimum:
    origin, basis = _coordinates(program)
    scale = program.value(origin)
    if not basis.size or scale == 0:
        return Optimum(origin, 0.0, 0)
    path = _Path.start(program, origin, basis, scale)
    best_point, best_gap, steps = path.point, np.inf, 0
    while steps < _MOST_STEPS and best_gap > _TOLERANCE * path.objective() + 1e-24:
        path.advance()
        steps += 1
        gap = path.gap()
        if gap < best_gap:
            best_point, best_gap = path.point, gap
        if not 1e-6 * gap < path.primal @ path.dual:  # What is left is rounding.
            break
    return Optimum(tidy(program, origin + basis @ best_point), best_gap * scale, steps)


def tidy(program: Program, weights: Floats) -> Floats:
    """Exact zeros and exact feasibility, which an interior point only approaches."""

    def feasible(point: Floats) -> Floats:
        point = point if program.constraint == "none" else np.maximum(point, 0)
        return point / point.sum() if program.constraint == "simplex" else point

    weights = feasible(weights)
    allowed = program.value(weights) * (1 + _COST_OF_ZEROS)
    for threshold in (1e-5, 1e-7, 1e-9):
        trimmed = feasible(np.where(np.abs(weights) < threshold, 0.0, weights))
        if program.value(trimmed) <= allowed:
            return trimmed
    return weights


def _coordinates(program: Program) -> tuple[Floats, Floats]:
    """`w = origin + basis·v` keeps a simplex's sum, and makes the rows nearly orthonormal in `v`.

    Predictions of one quantity are close to collinear, and one model may be wild by 1e15.
    """
    kinks, size = program.kinks, program.n_weights
    rows = np.vstack([program.squares[:, :-1], kinks.rows * kinks.sizes[:, None]])
    origin, basis = np.zeros(size), np.eye(size)
    if program.constraint == "simplex":
        tamest = int(np.abs(rows).sum(axis=0).argmin())
        origin[tamest], basis[tamest] = 1.0, -1.0
        basis = np.delete(basis, tamest, axis=1)
    if not basis.size:
        return origin, basis
    rows = rows @ basis
    lengths = np.linalg.norm(rows, axis=0)
    lengths[lengths == 0] = 1.0
    factor = np.linalg.qr(np.vstack([rows / lengths, 1e-9 * np.eye(len(lengths))]), mode="r")
    return origin, solve_triangular(factor, (basis / lengths).T, trans="T").T


@dataclass(eq=False)
class _Path:
    """The iterate, in an objective that is 1 at the origin. Kinks come before constraints."""

    squares: Floats  # [q, P]
    square_targets: Floats  # [q]
    rows: Floats  # [m + c, P]
    targets: Floats  # [m + c]
    lowest: Floats  # [m + c] of each multiplier
    point: Floats  # [P]
    primal: Floats  # [2m + c] `below`, then `above`
    dual: Floats  # [2m + c] `to_bottom`, then `to_top`

    @classmethod
    def start(cls, program: Program, origin: Floats, basis: Floats, scale: float) -> "_Path":
        kinks, count = program.kinks, len(program.kinks)
        squares = program.squares[:, :-1] @ basis / np.sqrt(scale)
        square_targets = -program.squares @ np.append(origin, -1) / np.sqrt(scale)
        rows = kinks.rows @ basis * (kinks.sizes / scale)[:, None]
        targets, lowest = kinks.residuals(origin) * kinks.sizes / scale, kinks.levels - 1
        point = np.linalg.lstsq(
            squares.T @ squares + count * rows.T @ rows,
            squares.T @ square_targets + count * rows.T @ targets,
        )[0]
        if program.constraint != "none":
            # A weight's bound is measured by what a unit of that weight does to the objective.
            units = np.linalg.norm(basis, axis=1) / np.linalg.norm(np.vstack([squares, rows]))
            rows = np.vstack([rows, basis / units[:, None]])
            targets, lowest = np.append(targets, -origin / units), np.append(lowest, 0 * origin)
        residuals = targets - rows @ point
        primal = np.maximum(np.append(-residuals, residuals[:count]), 0)
        primal += primal.mean() + 1e-12 if len(primal) else 0
        dual = np.full(len(primal), 0.5)
        return cls(squares, square_targets, rows, targets, lowest, point, primal, dual)

    def objective(self) -> float:
        count, misses = len(self.primal) - len(self.rows), self._misses()
        residuals = self.targets[:count] - self.rows[:count] @ self.point
        return float(misses @ misses + residuals @ (self.lowest[:count] + (residuals > 0)))

    def gap(self) -> float:
        """Complementarity, and what the equations' residuals could add to it."""
        slope, slack = self._infeasibility()
        drift = np.abs(slope) @ np.abs(self.point) + np.abs(slack) @ self.dual[: len(slack)]
        return float(self.primal @ self.dual + drift)

    def advance(self) -> None:
        total, count = len(self.rows), len(self.primal) - len(self.rows)
        slope, slack = self._infeasibility()
        ratios = self.primal / self.dual
        softness = ratios[:total].copy()
        softness[:count] += ratios[total:]
        weighted = self.rows.T / softness
        factor = _factorise(2 * self.squares.T @ self.squares + weighted @ self.rows)

        def direction(wanted: Floats) -> tuple[Floats, Floats, Floats, float]:
            """Toward these products of primal and dual; and how far the way is free."""
            pull = wanted / self.dual - self.primal
            right = slack + pull[:total]
            right[:count] -= pull[total:]
            move = lapack.dpotrs(factor, weighted @ right - slope)[0]
            change = (right - self.rows @ move) / softness
            dual = np.append(change, -change[:count])
            primal = pull - ratios * dual
            worst = max(
                np.max(-primal / self.primal, initial=0), np.max(-dual / self.dual, initial=0)
            )
            return move, primal, dual, _TO_THE_BOUNDARY / max(worst, _TO_THE_BOUNDARY)

        move, primal, dual, length = direction(np.zeros(len(self.primal)))
        if total:
            now = self.primal @ self.dual
            then = (self.primal + length * primal) @ (self.dual + length * dual)
            centre = (then / now) ** 3 * now / len(primal)
            move, primal, dual, length = direction(centre - length * primal * dual)
        self.point = self.point + length * move
        self.primal += length * primal
        self.dual += length * dual

    def _misses(self) -> Floats:
        return self.squares @ self.point - self.square_targets

    def _infeasibility(self) -> tuple[Floats, Floats]:
        """[P] the Lagrangian's slope, and [m + c] each residual less `above − below`."""
        total = len(self.rows)
        slope = 2 * self._misses() @ self.squares - (self.lowest + self.dual[:total]) @ self.rows
        slack = self.targets - self.rows @ self.point + self.primal[:total]
        slack[: len(self.primal) - total] -= self.primal[total:]
        return slope, slack


def _factorise(matrix: Floats) -> Floats:
    """Near a degenerate optimum the matrix is singular to rounding, and gets a little ridge."""
    for ridge in (1e-15, 1e-12, 1e-9, 1e-6):
        factor, failed = lapack.dpotrf(matrix + np.diag(ridge * matrix.diagonal() + 1e-300))
        if not failed:
            break
    return np.asarray(factor)
