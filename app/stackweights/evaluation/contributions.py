"""What each model adds, on held-out rows: the loss without it, and the curve of models used."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from stackweights.core.dataset import Dataset, Floats, Indices
from stackweights.core.parallel import map_folds
from stackweights.core.probabilities import normalise, softmax, to_probabilities
from stackweights.evaluation.held_out import HeldOutRows
from stackweights.evaluation.validation import Fold, Predictions
from stackweights.methods.budget import Learner
from stackweights.methods.method import Fitted
from stackweights.methods.selection import ForwardSelection, Step
from stackweights.metrics.scoring import Metric

_SAMPLE_CELLS = 400_000
_FEWEST_SAMPLE_ROWS = 2_000
_MOST_REMOVED_MODELS = 30
_CURVE_SIZES = (1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 25, 30)
_FLOOR = 0.01


class _Imputer:
    """Predicts one model's scores from the other models', by least squares on log scores."""

    def __init__(self, data: Dataset) -> None:
        sample = data.thinned(_SAMPLE_CELLS)
        logs = self._logs(sample)
        self._means = logs.mean(axis=0)
        flat = (logs - self._means).transpose(1, 0, 2).reshape(data.n_models, -1)
        gram = flat @ flat.T
        self._precision = np.linalg.inv(gram + np.diag(1e-7 * np.diag(gram) + 1e-12))

    @staticmethod
    def _logs(data: Dataset) -> Floats:
        logs = np.log(to_probabilities(data.scores, data.score_types) + _FLOOR)
        margins = np.array(data.score_types) == "margin"
        logs[:, margins] = data.scores[:, margins]
        return np.asarray(logs - logs.mean(axis=2, keepdims=True))

    def impute(self, data: Dataset) -> Floats:
        """[n, M, N] each model's scores as the others predict them, in its own type."""
        logs = self._logs(data)
        surprise = self._precision @ (logs - self._means) / np.diag(self._precision)[:, None]
        predicted = logs - surprise
        padded = softmax(predicted) * (1 + data.n_classes * _FLOOR)
        scores = normalise(np.maximum(padded - _FLOOR, 0))
        types = np.array(data.score_types)
        scores[:, types == "percent"] *= 100
        margins = types == "margin"
        scores[:, margins] = data.scores[:, margins] - surprise[:, margins]
        return scores


def losses_without(
    data: Dataset, folds: Sequence[Fold], metric: Metric, importance: Floats
) -> dict[int, float]:
    """How much worse the score gets when a model's scores must be guessed from the others'.

    That approximates refitting without the model, at the cost of a prediction. Models that the
    combiner does not use lose 0; past the most important few, none is reported.
    """
    ranked = np.argsort(-importance, kind="stable")[:_MOST_REMOVED_MODELS]
    models = [int(j) for j in ranked if importance[j] > 0]
    imputer, tests = _Imputer(data), _sampled_tests(data, folds)

    def predict(index: int) -> list[Predictions]:
        test, fitted = data.take(tests[index]), folds[index].fitted
        imputed, working = imputer.impute(test), replace(test, scores=test.scores.copy())
        found = [Predictions(*fitted.predict(test))]
        for j in models:
            working.scores[:, j] = imputed[:, j]
            found.append(Predictions(*fitted.predict(working)))
            working.scores[:, j] = test.scores[:, j]
        return found

    by_fold = map_folds(predict, range(len(folds)), cells=data.scores.size)
    full, *reduced = _score_variants(data, tests, by_fold, metric)
    sign = 1 if metric.higher_is_better else -1
    unused = {int(j): 0.0 for j in np.flatnonzero(importance == 0)}
    return unused | {
        j: sign * (full - score) + 0.0 for j, score in zip(models, reduced, strict=True)
    }


def model_curve(data: Dataset, folds: Sequence[Fold], learner: Learner) -> list[dict[str, Any]]:
    """The held-out score with the first 1, 2, 3... models of a forward selection.

    Each fold selects on its own training rows. With a budget the method is refitted at each size;
    without one the selection's own pool stands in for it.
    """
    candidates = np.array(learner.candidates)
    costs = learner.budget.costs[candidates]
    sizes = _curve_sizes(len(candidates), learner)
    tests = _sampled_tests(data, folds)
    per_cost = bool(np.isfinite(learner.budget.max_cost))

    def select(rows: Dataset) -> tuple[ForwardSelection, list[Step]]:
        selection = ForwardSelection(rows.select(candidates))
        steps = list(islice(selection.steps(costs, np.inf, per_cost), sizes[-1]))
        return selection, [steps[size - 1] for size in sizes]

    def predict(index: int) -> list[Predictions]:
        train = data.take(_spread(folds[index].split.train, _sample_size(data, 10)))
        test = data.take(tests[index])
        selection, steps = select(train)
        found = []
        for step in steps:
            columns = candidates[list(step.columns)]
            if learner.budget.is_limited:
                found.append(Predictions(*learner.refit(train, list(columns)).predict(test)))
            else:
                pool = Fitted(selection.formula(step), {})
                found.append(Predictions(*pool.predict(test.select(columns))))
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
    return multiple * max(_FEWEST_SAMPLE_ROWS, _SAMPLE_CELLS // (data.n_models * data.n_classes))


def _spread(rows: Indices, most: int) -> Indices:
    """At most so many of the rows, drawn with a fixed seed."""
    if len(rows) <= most:
        return rows
    return np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


def _sampled_tests(data: Dataset, folds: Sequence[Fold]) -> list[Indices]:
    return [_spread(fold.split.test, _sample_size(data, 5) // len(folds)) for fold in folds]


def _score_variants(
    data: Dataset, tests: list[Indices], by_fold: list[list[Predictions]], metric: Metric
) -> list[float]:
    """One held-out score for each variant that every fold predicted with."""
    held_out = HeldOutRows(data, tests)
    variants = zip(*by_fold, strict=True)
    return [held_out.score(metric, Predictions.join(list(parts))) for parts in variants]
