"""What each model adds, on held-out rows: the loss without it, and the curve of models used."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from stackweights.core.dataset import Dataset, Floats, Indices
from stackweights.core.parallel import map_folds
from stackweights.core.probabilities import quick_order
from stackweights.core.target import Prediction
from stackweights.evaluation.assessment import Assessor
from stackweights.evaluation.learner import Learner
from stackweights.evaluation.report import CurvePoint
from stackweights.evaluation.validation import Fold
from stackweights.formulas.gaps import Gaps
from stackweights.formulas.recipe import Recipe
from stackweights.methods.forward import Selection, Step
from stackweights.methods.method import Fitted
from stackweights.metrics.metric import Metric

_TRAINING_CELLS = 4_000_000
_PREDICTED_CELLS = 6_000_000
_FEWEST_ROWS = 1_000
_FEWEST_REFIT_ROWS = 20_000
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
    models = [int(j) for j in ranked if importance[j] > 0]
    recipes = [_ready_for_gaps(fold.fitted, gaps, data) for fold in folds]
    n_read = max(len(columns) for _, columns in recipes)
    tests = _sampled_tests(data, folds, (1 + len(models)) * n_read)

    def predict(index: int) -> list[Prediction]:
        recipe, columns = recipes[index]
        given = data.given.take(tests[index]).select(columns)
        given = replace(given, values=np.asarray(given.values, order=quick_order(given.values)))
        present = np.ones(given.values.shape[:2], bool) if given.present is None else given.present
        others = (present & (columns != j) for j in models)
        without = (recipe.predict(given.keeping(kept, data.target)) for kept in others)
        return [recipe.predict(given), *without]

    by_fold = map_folds(predict, range(len(folds)), cells=data.scores.size)
    full, *reduced = _score_variants(data, tests, by_fold, metric)
    sign = 1 if metric.higher_is_better else -1
    unused = {int(j): 0.0 for j in np.flatnonzero(importance == 0)}
    return unused | {
        j: sign * (full - score) + 0.0 for j, score in zip(models, reduced, strict=True)
    }


def _ready_for_gaps(fitted: Fitted, final: Gaps, data: Dataset) -> tuple[Recipe, Indices]:
    """A fold's combiner over the models that it reads, and where those are."""
    gaps = final if fitted.gaps is None else replace(fitted.gaps, doubts=final.doubts)
    recipe = replace(fitted.recipe(data), gaps=gaps, skips=True)
    return recipe.narrowed if recipe.reads_few else (recipe, np.arange(data.n_models))


def model_curve(data: Dataset, folds: Sequence[Fold], learner: Learner) -> list[CurvePoint]:
    """The held-out score with the first 1, 2, 3... models of a forward selection.

    Each fold selects on its own training rows. With a budget the method is refitted at each size;
    without one the selection's own pool stands in for it.
    """
    candidates = np.array(learner.candidates)
    costs = learner.budget.costs[candidates]
    sizes = _curve_sizes(len(candidates), learner)
    tests = _sampled_tests(data, folds, sum(sizes))
    # The stand-in reads only a sample anyway, and taking all the rows would copy them.
    fewest_rows = _FEWEST_REFIT_ROWS if learner.budget.is_limited else _FEWEST_ROWS
    train_rows = max(fewest_rows, _TRAINING_CELLS // _cells(data, data.n_models))
    per_cost = bool(np.isfinite(learner.budget.max_cost))

    def select(rows: Dataset) -> tuple[Selection[Step], list[Step]]:
        selection = learner.problem.selection(rows.select(candidates))
        steps = list(islice(selection.steps(costs, np.inf, per_cost), sizes[-1]))
        return selection, [steps[size - 1] for size in sizes]

    def predict(index: int) -> list[Prediction]:
        train = data.take(_spread(folds[index].split.train, train_rows))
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
        for step, score in zip(
            select(data.thinned(_TRAINING_CELLS, _FEWEST_ROWS))[1], scores, strict=True
        )
    ]


def _curve_sizes(n_models: int, learner: Learner) -> list[int]:
    marked = {min(n_models, _CURVE_SIZES[-1]), learner.budget.max_models or 1}
    return sorted(size for size in {*_CURVE_SIZES, *marked} if size <= n_models)


def _cells(data: Dataset, n_models: int) -> int:
    # Each row of numbers says more than a row of classes does, and takes longer to predict.
    return n_models * max(2 if data.target.classes else 10, data.target.width)


def _spread(rows: Indices, most: int) -> Indices:
    """At most so many of the rows, drawn with a fixed seed."""
    if len(rows) <= most:
        return rows
    return np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


def _sampled_tests(data: Dataset, folds: Sequence[Fold], n_read: int) -> list[Indices]:
    """So many rows that reading `n_read` models on each costs about one pass over large data."""
    rows = max(_FEWEST_ROWS, max(_PREDICTED_CELLS, data.scores.size) // _cells(data, n_read))
    return [_spread(fold.split.test, rows // len(folds)) for fold in folds]


def _score_variants(
    data: Dataset, tests: list[Indices], by_fold: list[list[Prediction]], metric: Metric
) -> list[float]:
    """One held-out score for each variant that every fold predicted with."""
    assessor = Assessor(data, tests)
    variants = zip(*by_fold, strict=True)
    return [assessor.score(metric, assessor.trial(Prediction.join(parts))) for parts in variants]
