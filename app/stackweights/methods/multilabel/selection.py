"""Forward selection of models, by what each adds to a least-squares fit over all labels."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from stackweights.core.dataset import Dataset, Floats
from stackweights.core.probabilities import normalise
from stackweights.formulas.multilabel.rule import LabelRule
from stackweights.methods.budget import COST_ROUNDING
from stackweights.methods.method import Fitted
from stackweights.methods.multilabel.calibration import (
    calibrate,
    filled_chances,
    fit_chances,
    with_thresholds,
)
from stackweights.solvers.projected_newton import bounded_step

_SAMPLE_CELLS = 500_000


@dataclass(frozen=True, eq=False)
class Step:
    columns: tuple[int, ...]
    weights: Floats  # of those models, not negative
    loss: float


class LabelSelection:
    def __init__(self, data: Dataset) -> None:
        self._sample = sample = data.thinned(_SAMPLE_CELLS, fewest_rows=500)
        self._chances, roots = fit_chances(sample), np.sqrt(sample.weights)[:, None]
        each = filled_chances(sample, self._chances).swapaxes(0, 1)
        flat = ((each - (sample.weights @ each)[:, None]) * roots).reshape(data.n_models, -1)
        self._gram, self._products = flat @ flat.T, flat @ (sample.labels * roots).ravel()
        self._gram += np.diag(np.diag(self._gram) / data.effective_rows + 1e-12)

    def steps(self, costs: Floats, max_cost: float, per_cost: bool = False) -> Iterator[Step]:
        prices = costs + 1e-6 * (costs.max() or 1.0) if per_cost else np.ones(len(costs))
        step = Step((), np.empty(0), 0.0)
        while True:
            chosen = list(step.columns)
            allowed = costs + costs[chosen].sum() <= max_cost * COST_ROUNDING
            allowed[chosen] = False
            if not allowed.any():
                return
            worth = np.where(allowed, self._promise(step) / prices, -np.inf)
            step = self._fit([*chosen, int(worth.argmax())])
            yield step

    def _promise(self, step: Step) -> Floats:
        """[M] the squared error that each model would save; negative if it would be subtracted."""
        shared = self._gram[list(step.columns)]
        slopes = self._products - step.weights @ shared
        explained = (shared * np.linalg.solve(shared[:, list(step.columns)], shared)).sum(axis=0)
        return np.asarray(
            slopes * np.abs(slopes) / np.maximum(np.diag(self._gram) - explained, 1e-13)
        )

    def _fit(self, columns: list[int]) -> Step:
        gram, products = self._gram[np.ix_(columns, columns)], self._products[columns]
        weights = bounded_step(gram, -products, np.zeros(len(columns)), np.ones(len(columns), bool))
        return Step(tuple(columns), weights, float(-products @ weights))

    def fitted(self, step: Step) -> Fitted:
        rule = LabelRule("mean", normalise(step.weights), self._chances.select(step.columns))
        sample = self._sample.select(step.columns)
        return with_thresholds(calibrate(rule, sample), {}, sample)
