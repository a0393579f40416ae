"""Solutions on each validation split for each `λ`, and their scores on the held-out rows."""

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
_FOLD_TOLERANCE = 1e-3
# With very many weights, the last digit of that gap is half of the work.
_MANY_WEIGHTS = 2_000
_ROUGH_TOLERANCE = 1e-2

# In standard errors: a rise in held-out mistakes that is overfitting, and not chance.
_CLEAR_RISE = 2.5
_BLOCK_CELLS = 1 << 16


def rank(scores: dict[float, float], metric: Metric) -> list[float]:
    """The best `λ` first. The sort is stable and the grid falls, so a tie goes to the larger."""
    sign = -1 if metric.higher_is_better else 1
    return sorted(scores, key=lambda strength: round(sign * scores[strength], 12))


class HeldOutPaths:
    """No split starts from another's solution, which has seen its held-out rows."""

    def __init__(
        self,
        data: Dataset,
        solver: Solver,
        lambdas: Sequence[float],
        splits: Sequence[Split],
        n_free: int,
    ) -> None:
        self.data, self.splits = data, splits
        self.n_unconverged = 0
        self._lambdas = list(lambdas) if splits else []  # those still to solve
        tolerance = _ROUGH_TOLERANCE if n_free > _MANY_WEIGHTS else _FOLD_TOLERANCE
        self._walks = [solver.walk(lambdas, split.train, tolerance, None) for split in splits]
        self._solutions: dict[float, Sequence[Solution]] = {}

    def solve_all(self) -> None:
        paths = map_folds(list, self._walks, cells=self.data.scores.size)
        for strength, solutions in zip(self._lambdas, zip(*paths, strict=True), strict=True):
            self._keep(strength, solutions)

    def solve_until_overfitted(self, metric: Metric) -> dict[float, float]:
        """The scores of each `λ` down to one that is clearly past the best.

        With many weights, the smallest `λ` cost the most by far and are the least use.
        """
        scores: dict[float, float] = {}
        mistakes: dict[float, Floats] = {}
        for strength in self._lambdas:
            self._keep(strength, map_folds(next, self._walks, cells=self.data.scores.size))
            if strength not in self:
                continue
            class_scores = self.class_scores(strength)
            mistakes[strength] = self.truth.weights * (class_scores.argmax(1) != self.truth.labels)
            scores |= self.score(metric, [strength])
            rises = mistakes[strength] - mistakes[rank(scores, metric)[0]]
            if rises.sum() > _CLEAR_RISE * np.linalg.norm(rises):  # McNemar's test
                break
        self._walks.clear()  # They hold the solvers' factors.
        return scores

    def _keep(self, strength: float, solutions: Sequence[Solution]) -> None:
        self.n_unconverged += sum(one.status.status != "optimal" for one in solutions)
        if any(solution.weights.any() for solution in solutions):
            self._solutions[strength] = solutions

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

    def score(self, metric: Metric, lambdas: Sequence[float]) -> dict[float, float]:
        """The held-out score of each `λ` that has weights, as the finished combiner would get."""
        lambdas = [strength for strength in lambdas if strength in self]
        if not lambdas:
            return {}
        cells = self.data.scores.size
        if isinstance(metric, ConfusionMetric):
            predict = partial(self._predict, lambdas)
            predicted = np.hstack(map_folds(predict, range(len(self.splits)), cells=cells))
            counts = np.array([confusion(self.truth, labels) for labels in predicted])
            scores = metric.score_confusion(counts, self.truth.target).tolist()
        else:
            scores = map_folds(partial(self._score_calibrated, metric), lambdas, cells=cells)
        return dict(zip(lambdas, scores, strict=True))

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

    def _predict(self, lambdas: Sequence[float], split: int) -> Indices:
        """[λ, rows] the labels of a split's held-out rows, in one pass over their scores."""
        weights = np.array([self._solutions[strength][split].weights for strength in lambdas])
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
