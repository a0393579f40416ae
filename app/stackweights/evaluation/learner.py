"""The whole procedure from rows to a combiner, so that validation repeats every choice."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from stackweights.core.dataset import Dataset
from stackweights.core.errors import InputError
from stackweights.methods.budget import Budget
from stackweights.methods.method import FitContext, Fitted, Method, with_metrics_rule
from stackweights.methods.rules import best_model
from stackweights.problems.problem import Problem


@dataclass(frozen=True, eq=False)
class Learner:
    problem: Problem
    method: Method
    context: FitContext
    candidates: tuple[int, ...]  # the models that may be used
    budget: Budget
    # For one model, where that is not `method`: a user's tying refers to all of them.
    method_for_one: Method | None = None
    calibrates: bool = True
    tunes_decision: bool = False

    def fit_on(self, data: Dataset, columns: Sequence[int]) -> Fitted:
        """Fit on these models, giving a formula over all of them."""
        ordered = np.sort(np.asarray(columns, dtype=np.intp))
        fitted = self.method.fit(data.select(ordered).scored(), self.context)
        return self.finish(fitted.widen(ordered, data.n_models), data)

    def finish(self, fitted: Fitted, data: Dataset) -> Fitted:
        """Add what every method and baseline gets: a way with gaps, and the metric's own rule."""
        if data.present is not None:
            fitted = self.problem.baselines(data, self.context.metric).taking_gaps(fitted)
        return with_metrics_rule(fitted, data, self.context.metric)

    def refit(self, data: Dataset, columns: Sequence[int] | None = None) -> Fitted:
        """Fit on part of the rows. A penalty that leaves no weight there predicts the base rate."""
        try:
            return self.fit_on(data, self.choose_models(data) if columns is None else columns)
        except InputError as error:
            if error.code != "all_weights_zero":
                raise
            return self.problem.baselines(data, self.context.metric).base_rate()

    def refit_alone(self, data: Dataset) -> Fitted:
        """The best single model, with the calibration and decision rule of this method."""
        learner = replace(self, method=self.method_for_one or self.method)
        return learner.refit(data, [self.best_alone(data)])

    def choose_models(self, data: Dataset) -> Sequence[int]:
        if self.budget.allows(self.candidates):
            return self.candidates
        if self.budget.max_models == 1:
            return [self.best_alone(data)]
        candidates = np.array(self.candidates)
        selection = self.problem.selection(data.select(candidates))
        costs = self.budget.costs[candidates]
        # As in a knapsack, neither the best gain nor the best gain for its cost always wins.
        rankings = (False, True) if math.isfinite(self.budget.max_cost) else (False,)
        paths = (selection.steps(costs, self.budget.max_cost, per_cost) for per_cost in rankings)
        ends = [list(islice(path, self.budget.max_models))[-1] for path in paths]
        return [int(candidates[j]) for j in min(ends, key=lambda step: step.loss).columns]

    def best_alone(self, data: Dataset) -> int:
        """Where calibration matters, models are compared after it, as the method will calibrate."""
        affordable, metric = self.budget.affordable(self.candidates), self.context.metric
        if len(affordable) == 1:
            return affordable[0]
        offered = data.select(affordable)
        if metric.rewards_calibration or (metric.has_decision_rule and self.tunes_decision):
            first = next(self.problem.selection(offered).steps(np.ones(len(affordable)), math.inf))
            return affordable[int(first.columns[0])]
        scores = self.problem.baselines(offered, metric).own_scores(metric)
        return affordable[best_model(scores, metric, range(len(affordable)))]
