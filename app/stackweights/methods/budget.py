"""Fitting a method on the models that are usable and affordable."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from stackweights.core.dataset import Dataset, Floats
from stackweights.core.errors import InputError
from stackweights.methods.method import FitContext, Fitted, Method
from stackweights.methods.rescaling import fit_scaling
from stackweights.methods.rules import fit_base_rate, score_models
from stackweights.methods.selection import COST_ROUNDING, ForwardSelection
from stackweights.metrics.scoring import Metric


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


@dataclass(frozen=True, eq=False)
class Learner:
    """The whole procedure from rows to a combiner, so that validation repeats every choice."""

    method: Method
    context: FitContext
    candidates: tuple[int, ...]  # the models that may be used
    budget: Budget

    def fit_on(self, data: Dataset, columns: Sequence[int]) -> Fitted:
        """Fit on these models, giving a formula over all of them."""
        ordered = np.sort(np.asarray(columns, dtype=np.intp))
        fitted = self.method.fit(data.select(ordered), self.context)
        return replace(fitted, formula=fitted.formula.widen(ordered, data.n_models))

    def refit(self, data: Dataset, columns: Sequence[int] | None = None) -> Fitted:
        """Fit on part of the rows. A penalty that leaves no weight there predicts the base rate."""
        try:
            return self.fit_on(data, self.choose_models(data) if columns is None else columns)
        except InputError as error:
            if error.code != "all_weights_zero":
                raise
            return fit_base_rate(data)

    def choose_models(self, data: Dataset) -> Sequence[int]:
        if self.budget.allows(self.candidates):
            return self.candidates
        candidates = np.array(self.candidates)
        offered, costs = data.select(candidates), self.budget.costs[candidates]
        if self.budget.max_models == 1:
            affordable = self.budget.affordable(self.candidates)
            return [affordable[_best_alone(data.select(affordable), self.context.metric)]]
        selection = ForwardSelection(offered)
        # As in a knapsack, neither the best gain nor the best gain for its cost always wins.
        rankings = (False, True) if math.isfinite(self.budget.max_cost) else (False,)
        paths = (selection.steps(costs, self.budget.max_cost, per_cost) for per_cost in rankings)
        ends = [list(islice(path, self.budget.max_models))[-1] for path in paths]
        return [int(candidates[j]) for j in min(ends, key=lambda step: step.loss).columns]


def _best_alone(data: Dataset, metric: Metric) -> int:
    """Scores that depend on calibration are compared after it, since the method will calibrate."""
    if not metric.higher_is_better:
        return next(ForwardSelection(data).steps(np.ones(data.n_models), math.inf)).columns[0]
    return int(score_models(data, metric, fit_scaling(data)).argmax())
