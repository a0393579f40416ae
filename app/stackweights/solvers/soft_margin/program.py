"""The soft-margin program, solved coarse to fine on the rows near the margin.

    min  −ρ + λ₁ Σ_i s_i φ_i + (λ₂/R) Σ_r Q_r ψ_r
    s.t. Σ_j β_j (p[i,j,y_i] − p[i,j,k]) + φ_i ≥ ρ     for every row i and rival class k
         β_better(r) − β_worse(r) + ψ_r ≥ 0            for each of the R orderings
         β ≥ 0,  Σ β = 1,  φ ≥ 0,  ψ ≥ 0

A sample of the rows gives a point near the optimum. The simplex method then solves the program
that is exact near that point and lower elsewhere, so its dual bounds the whole program too. That
repeats, with more pieces each time, until the bound meets the objective on all rows.
"""

import math
import time
from dataclasses import dataclass, field, replace

import numpy as np

from stackweights.core.dataset import Floats, Indices, Mask
from stackweights.solvers.soft_margin.screening import Rows, Survey, reduce_program, survey
from stackweights.solvers.soft_margin.simplex import descend
from stackweights.solvers.status import SolverStatus

# These three are relative to the range of the weighted scores.
_TOLERANCE = 1e-9
_PERTURBATION = 1e-10
_NEGLIGIBLE = 1e-13

_MOST_ROUNDS = 40
# The interpreter solves this many scores sooner than compiled code loads.
_INTERPRETED_CELLS = 200
# Odd and prime, so that rows which cycle through the classes still give a fair sample.
_THINNING = 7
_UNSCREENED_PIECES = 2_000
_FEWEST_SAMPLED_ROWS = 30
# A sample's optimum is off by about √(M/n), which moves this many times √(nM) rows past the margin.
_BAND = 5.0
# More models than this seldom have weight, so they need no wider band.
_MOST_WEIGHTS = 50


@dataclass(frozen=True, eq=False)
class Orderings:
    pairs: Indices = field(default_factory=lambda: np.empty((0, 2), np.intp))  # [R, 2] better first
    reliabilities: Floats = field(default_factory=lambda: np.empty(0))  # [R] above zero

    def shortfalls(self, weights: Floats) -> Floats:
        """[R] by how much each worse model outweighs the better one."""
        return np.maximum(weights[self.pairs[:, 1]] - weights[self.pairs[:, 0]], 0.0)


@dataclass(frozen=True, eq=False)
class Solution:
    weights: Floats  # [M] β
    margin: float  # ρ
    objective: float
    gap: float
    tolerance: float
    iterations: int
    seconds: float = 0.0

    @property
    def has_margin(self) -> bool:
        """Whether the objective is negative. If not, the program rewards small margins."""
        return self.objective < -self.tolerance

    @property
    def status(self) -> SolverStatus:
        name = "optimal" if self.gap <= self.tolerance else "not_converged"
        return SolverStatus(name, self.objective, self.gap, self.iterations, self.seconds)


@dataclass(frozen=True, eq=False)
class _Shared:
    """What the programs on any rows of the same scores have in common."""

    orderings: Orderings
    units: Floats  # [M + 1] the range of each model's scores, and 1 for ρ
    reach: float  # no margin is larger
    compile: bool


class SoftMargin:
    """The program on fixed rows. Each solve starts from what the one before it found."""

    def __init__(self, rows: Rows, shared: _Shared) -> None:
        self._rows, self._shared = rows, shared
        n_rows, (_, n_models, n_classes) = len(rows.numbers), rows.scores.shape
        self._band = pieces = n_rows * (n_classes - 1)
        self._coarser: SoftMargin | None = None
        if pieces > _UNSCREENED_PIECES and n_rows > _FEWEST_SAMPLED_ROWS * _THINNING:
            self._coarser = self.on_rows(np.arange(0, n_rows, _THINNING))
            self._band = int(_BAND * math.sqrt(n_rows * min(n_models, _MOST_WEIGHTS)))
        self._lambda1 = self._lambda2 = math.nan
        self._costs = rows.weights
        self._seen: Survey | None = None
        self._solution: Solution | None = None

    @classmethod
    def of(
        cls, scores: Floats, labels: Indices, weights: Floats, orderings: Orderings | None = None
    ) -> "SoftMargin":
        """From [n, M, N] scores, [n] class positions and [n] weights that sum to 1."""
        # Numba compiles anew for each layout and for read-only arrays, so give it one kind.
        scores = np.ascontiguousarray(scores, dtype=np.float64).view()
        scores.flags.writeable = False
        rows = Rows(scores, np.arange(len(scores)), labels.astype(np.intp), weights.astype(float))
        reach = float(np.ptp(scores)) or 1.0
        glance = scores[:: 1 + len(scores) // 100]
        # A nearly constant model is still rounded in proportion to its size.
        ranges = (np.ptp(glance, axis=0) + 1e-3 * np.abs(glance[0])).max(axis=1)
        units = np.append(np.where(ranges > 1e-12 * reach, ranges, reach), 1.0)
        compile = scores.size > _INTERPRETED_CELLS
        return cls(rows, _Shared(orderings or Orderings(), units, reach, compile))

    def on_rows(self, rows: Indices | slice) -> "SoftMargin":
        """The program on some of the rows, with their weights rescaled."""
        scores, numbers, labels, weights = self._rows
        share = weights[rows] / weights[rows].sum()
        return SoftMargin(Rows(scores, numbers[rows], labels[rows], share), self._shared)

    def solve(self, lambda1: float, lambda2: float = 0.0) -> Solution:
        """The optimum, for `lambda1` of at least 1."""
        started = time.perf_counter()
        if self._solution and self._stays_optimal(self._solution, lambda1, lambda2):
            return replace(self._solution, iterations=0, seconds=0.0)
        seen, iterations = self._start(lambda1, lambda2)
        solution = self._refine(seen, self._pair_costs(lambda2))
        self._lambda1, self._lambda2 = lambda1, lambda2
        self._solution = replace(
            solution,
            iterations=iterations + solution.iterations,
            seconds=time.perf_counter() - started,
        )
        return self._solution

    def class_scores(self, weights: Floats) -> Floats:
        """[n, N] the rows' scores under [M] `weights`, less each row's highest."""
        return -self._survey(np.append(weights, 0.0)).depths

    def _stays_optimal(self, last: Solution, lambda1: float, lambda2: float) -> bool:
        """Weights that keep every ordering stay optimal when breaking one costs more."""
        only_dearer = lambda1 == self._lambda1 and lambda2 >= self._lambda2
        return only_dearer and not self._shared.orderings.shortfalls(last.weights).any()

    def _pair_costs(self, lambda2: float) -> Floats:
        """[R] the price of each ψ. From some price on it is a hard constraint, so stop there."""
        reliabilities = self._shared.orderings.reliabilities
        hard = 4 * self._rows.scores.shape[1] * self._shared.reach
        return np.asarray(np.minimum(lambda2 * reliabilities / max(1, len(reliabilities)), hard))

    def _start(self, lambda1: float, lambda2: float) -> tuple[Survey, int]:
        """A point near the optimum, and the iterations spent on finding it."""
        if self._seen is not None and lambda1 == self._lambda1:
            return self._seen, 0
        # At any price above 1 a row's slack is zero, and a larger one would only magnify rounding.
        self._costs = np.minimum(lambda1 * self._rows.weights, 2.0)
        if self._coarser is not None:
            rough = self._coarser.solve(lambda1, lambda2)
            return self._survey(np.append(rough.weights, rough.margin)), rough.iterations
        return self._survey(self._seen.point if self._seen else self._best_model()), 0

    def _best_model(self) -> Floats:
        """[M + 1] the first model with the best mean margin over an average rival, and that."""
        scores, numbers, labels, weights = self._rows
        own = scores[numbers]
        leads = own[np.arange(len(own)), :, labels] - own.mean(axis=2)
        means = (leads * weights[:, None]).sum(axis=0)
        return np.append(np.arange(len(means)) == means.argmax(), means.max())

    def _survey(self, point: Floats) -> Survey:
        return survey(self._rows, self._costs, point, compile=self._shared.compile)

    def _objective(self, seen: Survey, pair_costs: Floats) -> float:
        return seen.loss + float(pair_costs @ self._shared.orderings.shortfalls(seen.point))

    def _scale(self, point: Floats) -> float:
        """The range of the weighted scores."""
        return float(point[:-1] @ self._shared.units[:-1])

    def _refine(self, best: Survey, pair_costs: Floats) -> Solution:
        """Solve ever larger reduced programs, until one's bound meets the best objective."""
        objective, bound, iterations = self._objective(best, pair_costs), -math.inf, 0
        band, perturbation = self._band, _PERTURBATION
        kept = best.nearest(band, _TOLERANCE * self._scale(best.point))
        for _ in range(_MOST_ROUNDS):
            trial, trial_bound, steps = self._descend(best, kept, pair_costs, perturbation)
            bound, iterations = max(bound, trial_bound), iterations + steps
            trial_objective = self._objective(trial, pair_costs)
            if trial_objective <= objective + _NEGLIGIBLE * self._scale(trial.point):
                best, objective = trial, trial_objective
            tie = _TOLERANCE * self._scale(best.point)
            tolerance = tie + _TOLERANCE * abs(objective)
            if objective - bound <= tolerance:
                break
            missed = np.count_nonzero((trial.depths == 0) & ~kept)
            if best is trial or 0 < missed <= band:
                kept |= trial.nearest(band // 2, tie)
            if not 0 < missed <= band:
                # The trial ran far off, or was stopped by something other than a missing piece.
                band *= 2
                kept |= best.nearest(band, tie)
            if missed == 0 and kept.all():
                perturbation /= 10
        self._seen = best
        weights, margin = best.point[:-1], float(best.point[-1])
        return Solution(
            weights, margin, objective, max(objective - bound, 0.0), tolerance, iterations
        )

    def _descend(
        self, start: Survey, kept: Mask, pair_costs: Floats, perturbation: float
    ) -> tuple[Survey, float, int]:
        """Solve the program of the `kept` pieces: its optimum, its bound and the steps taken."""
        shared, priced = self._shared, pair_costs > 0
        terms = reduce_program(
            self._rows,
            self._costs,
            start,
            kept,
            shared.orderings.pairs[priced],
            pair_costs[priced],
            perturbation * self._scale(start.point),
            compile=shared.compile,
        )
        point, bound, steps = descend(
            terms, start.point, shared.units, shared.reach, compile=shared.compile
        )
        weights = point[:-1]
        weights[weights * shared.units[:-1] < _NEGLIGIBLE * self._scale(point)] = 0.0
        weights /= weights.sum()
        return self._survey(point), bound, steps


def warm_up() -> None:
    """Compile the kernels, or load them from the cache."""
    scores = np.random.default_rng(0).random((_INTERPRETED_CELLS, 2, 2))
    labels = np.arange(len(scores)) % 2
    SoftMargin.of(scores, labels, np.full(len(scores), 1 / len(scores))).solve(2.0)
