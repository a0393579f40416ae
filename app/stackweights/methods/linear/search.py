"""Solutions on each validation split for each `λ`, and their scores on the held-out rows."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property, partial

import numpy as np

from stackweights.core.dataset import Dataset, Floats, Indices
from stackweights.core.parallel import map_folds
from stackweights.core.splits import Split
from stackweights.core.target import Truth
from stackweights.formulas.linear import LinearFormula
from stackweights.methods.calibration import fit_calibration
from stackweights.metrics.confusion import ConfusionMetric, confusion
from stackweights.metrics.metric import Metric
from stackweights.solvers.linear.problem import Solution, Solver
from stackweights.solvers.linear.tying import flatten

# Solves on a split only rank the lambdas and calibrate, for which this relative gap is plenty.
FOLD_TOLERANCE = 1e-3

_MOST_EXTRA_STEPS = 12
_BLOCK_CELLS = 1 << 16


def lambda_grid(data: Dataset) -> list[float]:
    """Half decades from 1e-1 down to 1e-5, and on for scores far from the size of probabilities.

    Scores `c` times as large need an `l2` penalty `c²` times as strong.
    """
    size = 1.0
    if not {"probability", "vote"} & set(data.score_types):
        sample = data.scores[:: max(1, min(data.n_rows // 100, data.scores.size // _BLOCK_CELLS))]
        size = float(np.abs(sample).max(axis=0).max(axis=1).min()) or 1.0
    extra = int(np.clip(round(4 * math.log10(size)), -_MOST_EXTRA_STEPS, _MOST_EXTRA_STEPS))
    return [
        float(f"{10 ** (step / 2):.15g}")
        for step in range(max(extra, 0) - 2, min(extra, 0) - 11, -1)
    ]


class HeldOutPaths:
    """No split starts from another's solution, which has seen its held-out rows."""

    def __init__(
        self, data: Dataset, solver: Solver, lambdas: Sequence[float], splits: Sequence[Split]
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

    def class_scores(self, strength: float, first: int = 0) -> Floats:
        """[held-out rows, N] of the splits from `first` on."""
        formulas = [LinearFormula(solution.weights) for solution in self._solutions[strength]]
        return np.concatenate(
            [
                formulas[i].class_scores(block)
                for i in range(first, len(formulas))
                for block in self._blocks(i)
            ]
        )

    def score(self, metric: Metric) -> dict[float, float]:
        """The held-out score of each `λ` that has weights, as the finished combiner would get."""
        if not self._solutions:
            return {}
        cells = self.data.scores.size
        if isinstance(metric, ConfusionMetric):
            predicted = np.hstack(map_folds(self._predict, range(len(self.splits)), cells=cells))
            counts = np.array([confusion(self.truth, labels) for labels in predicted])
            scores = metric.score_confusion(counts, self.truth.target).tolist()
        else:
            scores = map_folds(
                partial(self._score_calibrated, metric), self._solutions, cells=cells
            )
        return dict(zip(self._solutions, scores, strict=True))

    def _score_calibrated(self, metric: Metric, strength: float) -> float:
        class_scores = self.class_scores(strength)
        return metric.score(
            self.truth, fit_calibration(class_scores, self.truth).apply(class_scores)
        )

    def _blocks(self, split: int) -> Iterator[Floats]:
        """The scores of a split's held-out rows, a few at a time."""
        scores, rows = self.data.scores, self.splits[split].test
        step = max(256, _BLOCK_CELLS // scores[0].size)
        return (scores.take(rows[at : at + step], axis=0) for at in range(0, len(rows), step))

    def _predict(self, split: int) -> Indices:
        """[λ, rows] the labels of a split's held-out rows, in one pass over their scores."""
        weights = np.array([solutions[split].weights for solutions in self._solutions.values()])
        n_classes, labels = self.data.n_classes, []
        for block in self._blocks(split):
            if weights.ndim == 4:
                stacked = weights.reshape(-1, block[0].size) @ flatten(block).T
                by_class = stacked.reshape(len(weights), n_classes, -1).swapaxes(0, 1)
            else:
                each = weights.reshape(len(weights), self.data.n_models, -1).transpose(2, 0, 1)
                by_class = np.ascontiguousarray(each) @ np.ascontiguousarray(block.transpose())
            labels.append(_first_highest(by_class).astype(np.min_scalar_type(n_classes)))
        return np.hstack(labels)


def _first_highest(by_class: Floats) -> Indices:
    """`argmax` over the first axis, without numpy's slow loop over a short axis."""
    places = np.arange(len(by_class), 0, -1, dtype=np.int16)[:, None, None]
    return np.asarray(len(by_class) - ((by_class == by_class.max(axis=0)) * places).max(axis=0))
