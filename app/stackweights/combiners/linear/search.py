"""Solutions on each validation split for each `λ`, and their scores on the held-out rows."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from stackweights.combiners.calibration import fit_calibration
from stackweights.combiners.formulas import LinearFormula
from stackweights.parallel import map_folds
from stackweights.profiles.data import Floats, Profiles
from stackweights.profiles.metrics import Metric, Truth
from stackweights.profiles.splits import Split
from stackweights.solvers.linear.problem import Solution, Solver

# Solves on a split only rank the lambdas and calibrate, for which this relative gap is plenty.
FOLD_TOLERANCE = 1e-3

_MOST_EXTRA_STEPS = 12
_BLOCK_CELLS = 1 << 16


def lambda_grid(data: Profiles) -> list[float]:
    """Half decades from 1e-1 down to 1e-5, and on for scores far from the size of probabilities.

    Scores `c` times as large need an `l2` penalty `c²` times as strong.
    """
    sample = data.scores[:: max(1, data.scores.size // _BLOCK_CELLS)]
    size = float(np.abs(sample).max(axis=(0, 2)).min())
    if all(kind in ("probability", "vote") for kind in data.score_types) or size == 0:
        size = 1.0
    extra = int(np.clip(round(4 * math.log10(size)), -_MOST_EXTRA_STEPS, _MOST_EXTRA_STEPS))
    return [
        float(f"{10 ** (step / 2):.15g}")
        for step in range(max(extra, 0) - 2, min(extra, 0) - 11, -1)
    ]


class HeldOutPaths:
    """No split starts from another's solution, which has seen its held-out rows."""

    def __init__(
        self, data: Profiles, solver: Solver, lambdas: Sequence[float], splits: Sequence[Split]
    ) -> None:
        self.data, self.splits = data, splits
        paths = map_folds(
            lambda split: solver.path(lambdas, split.train, FOLD_TOLERANCE),
            splits,
            cells=data.scores.size,
        )
        self.n_unconverged = sum(one.status.status != "optimal" for path in paths for one in path)
        by_lambda = zip(lambdas, zip(*paths, strict=True), strict=bool(splits))
        self._solutions = {
            strength: solutions
            for strength, solutions in by_lambda
            if any(solution.weights.any() for solution in solutions)
        }

    @cached_property
    def truth(self) -> Truth:
        """Of the held-out rows, split after split."""
        return Truth.of(self.data, np.concatenate([split.test for split in self.splits]))

    def __contains__(self, strength: float) -> bool:
        """Whether some split has weights other than zeros at this `λ`."""
        return strength in self._solutions

    def start(self, strength: float) -> Solution | None:
        return self._solutions[strength][-1] if strength in self else None

    def class_scores(self, strength: float) -> Floats:
        """[held-out rows, N]"""
        scores = self.data.scores
        step = max(64, _BLOCK_CELLS // scores[0].size)
        return np.concatenate(
            [
                LinearFormula(solution.weights).class_scores(scores.take(rows, axis=0))
                for split, solution in zip(self.splits, self._solutions[strength], strict=True)
                for rows in (split.test[at : at + step] for at in range(0, len(split.test), step))
            ]
        )

    def score(self, metric: Metric) -> dict[float, float]:
        """The held-out score of each `λ` that has weights, as the finished combiner would get."""

        def score_one(strength: float) -> float:
            class_scores = self.class_scores(strength)
            if metric.needs_labels:
                return metric.score(self.truth, class_scores)
            calibration = fit_calibration(class_scores, self.truth)
            return metric.score(self.truth, calibration.apply(class_scores))

        scores = map_folds(score_one, self._solutions, cells=self.data.scores.size)
        return dict(zip(self._solutions, scores, strict=True))
