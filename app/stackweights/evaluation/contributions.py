"""What each model adds, on held-out rows: the loss without it, and the curve of models used."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from stackweights.core.dataset import Dataset, Floats, Indices
from stackweights.core.parallel import map_folds
from stackweights.core.target import Prediction
from stackweights.evaluation.assessment import Assessor
from stackweights.evaluation.learner import Learner
from stackweights.evaluation.report import CurvePoint
from stackweights.evaluation.validation import Fold
from stackweights.formulas.gaps import Gaps
from stackweights.methods.method import Selection, SelectionStep
from stackweights.metrics.metric import Metric

_SAMPLE_CELLS = 400_000
_FEWEST_SAMPLE_ROWS = 2_000
_MOST_REMOVED_MODELS = 30
_CURVE_SIZES = (1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 25, 30)


def losses_without(
    data: Dataset, folds: Sequence[Fold], metric: Metric, importance: Floats, gaps: Gaps
) -> dict[int, float]:
    """How much worse the score gets when a model is down, and `gaps` makes up for it.

    That also approximates refitting without the model, at the cost of a prediction. Models that
    the combiner does not use lose 0; past the most important few, none is reported.
    """
    ranked = np.argsort(-importance, kind="stable")[:_MOST_REMOVED_MODELS]
    models, tests = [int(j) for j in ranked if importance[j] > 0], _sampled_tests(data, folds)

    def predict(index: int) -> list[Prediction]:
        test, fitted = data.take(tests[index]), folds[index].fitted
        own = gaps if fitted.gaps is None else replace(fitted.gaps, doubts=gaps.doubts)
        recipe = replace(fitted, gaps=own).recipe(data)
        present = np.ones(test.scores.shape[:2], bool) if test.present is None else test.present
        others = (present & (np.arange(data.n_models) != j) for j in models)
        without = (recipe.predict(test.given.keeping(kept, data.target)) for kept in others)
        return [recipe.predict(test.given), *without]

    by_fold = map_folds(predict, range(len(folds)), cells=data.scores.size)
    full, *reduced = _score_variants(data, tests, by_fold, metric)
    sign = 1 if metric.higher_is_better else -1
    unused = {int(j): 0.0 for j in np.flatnonzero(importance == 0)}
    return unused | {
        j: sign * (full - score) + 0.0 for j, score in zip(models, reduced, strict=True)
    }


def model_curve(data: Dataset, folds: Sequence[Fold], learner: Learner) -> list[CurvePoint]:
    """The held-out score with the first 1, 2, 3... models of a forward selection.

    Each fold selects on its own training rows. With a budget the method is refitted at each size;
    without one the selection's own pool stands in for it.
    """
    candidates = np.array(learner.candidates)
    costs = learner.budget.costs[candidates]
    sizes = _curve_sizes(len(candidates), learner)
    tests = _sampled_tests(data, folds)
    per_cost = bool(np.isfinite(learner.budget.max_cost))

    def select(rows: Dataset) -> tuple[Selection, list[SelectionStep]]:
        selection = learner.problem.selection(rows.select(candidates))
        steps = list(islice(selection.steps(costs, np.inf, per_cost), sizes[-1]))
        return selection, [steps[size - 1] for size in sizes]

    def predict(index: int) -> list[Prediction]:
        train = data.take(_spread(folds[index].split.train, _sample_size(data, 10)))
        test = data.take(tests[index])
        selection, steps = select(train)
        found = []
        for step in steps:
            columns = candidates[list(step.columns)]
            if learner.budget.is_limited:
                found.append(learner.refit(train, list(columns)).predict(test))
            else:
                found.append(selection.fitted(step).predict(test.select(columns)))
        return found

    by_fold = map_folds(predict, range(len(folds)), cells=data.scores.size)
    scores = _score_variants(data, tests, by_fold, learner.context.metric)
    return [
        {
            "models": [data.models[candidates[j]] for j in step.columns],
            "cost": float(costs[list(step.columns)].sum()),
            "score": score,
        }
        for step, score in zip(select(data.thinned(10 * _SAMPLE_CELLS))[1], scores, strict=True)
    ]


def _curve_sizes(n_models: int, learner: Learner) -> list[int]:
    marked = {min(n_models, _CURVE_SIZES[-1]), learner.budget.max_models or 1}
    return sorted(size for size in {*_CURVE_SIZES, *marked} if size <= n_models)


def _sample_size(data: Dataset, multiple: int = 1) -> int:
    # Each row of numbers says more than a row of classes does, and takes longer to predict.
    width = max(2 if data.target.classes else 10, data.target.width)
    return multiple * max(_FEWEST_SAMPLE_ROWS, _SAMPLE_CELLS // (data.n_models * width))


def _spread(rows: Indices, most: int) -> Indices:
    """At most so many of the rows, drawn with a fixed seed."""
    if len(rows) <= most:
        return rows
    return np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


def _sampled_tests(data: Dataset, folds: Sequence[Fold]) -> list[Indices]:
    return [_spread(fold.split.test, _sample_size(data, 5) // len(folds)) for fold in folds]


def _score_variants(
    data: Dataset, tests: list[Indices], by_fold: list[list[Prediction]], metric: Metric
) -> list[float]:
    """One held-out score for each variant that every fold predicted with."""
    assessor = Assessor(data, tests)
    variants = zip(*by_fold, strict=True)
    return [assessor.score(metric, assessor.trial(Prediction.join(parts))) for parts in variants]
