"""A user's function, as the metric that fits and reports work with."""

import inspect
import math
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stackweights.core.dataset import Floats, Indices
from stackweights.core.errors import InputError, show, show_all, verbatim
from stackweights.core.grades import scale_of
from stackweights.core.target import Labelled, Target
from stackweights.formulas.decision import Decision
from stackweights.metrics.metric import METRICS, Metric, Needs, Scorer, Trial
from stackweights.metrics.users import declaration
from stackweights.metrics.users.rule_search import search_rule

# What each problem predicts. The first is the default.
_NEEDS: dict[str, tuple[Needs, ...]] = {
    "classification": ("labels", "probabilities"),
    "multilabel": ("labels", "probabilities"),
    "ordinal": ("labels", "probabilities", "values"),
    "regression": ("values",),
    "quantile": ("values",),
}


class FunctionMetric(Metric):
    is_for_positive_class = True

    def __init__(self, declared: declaration.Metric, problem: str) -> None:
        self.needs = declared.needs or _NEEDS[problem][0]
        if self.needs not in _NEEDS[problem]:
            message = f"«metric.needs» is {show(self.needs)}, which «problem» {problem} lacks."
            fix = f"Use {show_all(_NEEDS[problem])}, or set «problem»."
            raise InputError("invalid_value", f"{message} {fix}", "metric.needs")
        self.problem, self.higher_is_better = problem, bool(declared.higher_is_better)
        self.name = _name_of(declared)
        self.title = verbatim(self.name)
        self.has_decision_rule = self.needs == "labels"
        self.has_long_tail = not (self.has_decision_rule or self.higher_is_better)
        self._function, self._takes_weights = declared.function, False
        with suppress(ValueError):  # Some compiled functions have no signature.
            self._takes_weights = "sample_weight" in inspect.signature(self._function).parameters

    def score(self, truth: Labelled, values: Floats, decided: NDArray[Any] | None = None) -> float:
        true = _as_given(truth.labels, truth.target)
        predicted = self._predicted(values, decided, truth)
        if self._takes_weights:
            return self._call(true, predicted, sample_weight=truth.weights * len(true))
        rows = _repeat_by_weight(truth)
        return self._call(true[rows], predicted[rows])

    def scorer(self, trial: Trial) -> Scorer:
        if not (trial.is_blind and self.has_decision_rule):
            return super().scorer(trial)
        # Without any score one would always give the best answer, not the commonest.
        truth, values = trial.truth, trial.prediction.values
        answers = range(2 if truth.labels.ndim == 2 else truth.target.width)
        guesses = [trial.prediction.decided, *(np.full_like(truth.labels, k) for k in answers)]
        best = min(guesses, key=lambda guess: self.loss(truth, values, guess))
        return lambda weights: self.score(trial.weighted(weights), values, best)

    def fit_decision(self, values: Floats, truth: Labelled) -> Decision:
        return search_rule(self, values, truth)

    def _predicted(
        self, values: Floats, decided: NDArray[Any] | None, truth: Labelled
    ) -> NDArray[Any]:
        target, has_several = truth.target, truth.labels.ndim == 2
        if self.needs == "labels":
            if decided is None:
                decided = (values >= 0.5).astype(np.intp) if has_several else values.argmax(axis=1)
            return _as_given(decided, target)
        if self.needs == "probabilities":
            is_binary = target.width == 2 and not has_several
            return (values[:, target.positive] if is_binary else values).copy()
        if target.classes:
            return values @ scale_of(target.classes)
        return (values if target.levels else values[:, 0]).copy()

    def _call(self, true: NDArray[Any], predicted: NDArray[Any], **weights: Floats) -> float:
        subject = (
            f"«metric» {show(self.name)}, given {self.needs} of shape {list(predicted.shape)},"
        )
        try:
            score = float(self._function(true, predicted, **weights))
        except Exception as error:
            cause = verbatim(f"{type(error).__name__}: {error}".rstrip("."))
            message = f"{subject} failed with {cause}. Check «metric.needs» and the function."
            raise InputError("metric_failed", message, "metric") from error
        if not math.isfinite(score):
            message = f"{subject} gave {score}. It must be finite, for a constant prediction too."
            raise InputError("metric_failed", message, "metric")
        return score


def _name_of(declared: declaration.Metric) -> str:
    """Never that of a built-in metric, which is reported beside it and may differ."""
    function = getattr(declared.function, "func", declared.function)  # of a partial
    own = getattr(function, "__name__", "")
    name = declared.name or (own if own.isidentifier() else "custom")
    return f"custom_{name}" if any(kind.name == name for kind in METRICS) else name


def _as_given(labels: NDArray[Any], target: Target) -> NDArray[Any]:
    """A new array, which the function may change."""
    if labels.ndim == 2 or not target.classes:
        return labels.copy()
    is_mixed = len(set(map(type, target.classes))) > 1
    return np.asarray(np.array(target.classes, dtype=object if is_mixed else None)[labels])


def _repeat_by_weight(truth: Labelled) -> Indices:
    """About `n` row numbers, by systematic sampling. No class is lost, since many metrics fail."""
    n_rows = len(truth.weights)
    ends = np.floor(n_rows * np.cumsum(truth.weights) / truth.weights.sum() + 0.5)
    counts = np.diff(ends, prepend=0).astype(np.intp)
    if truth.target.classes:
        classes = np.arange(truth.target.width)
        has_several = truth.labels.ndim == 2
        members = truth.labels > 0 if has_several else truth.labels[:, None] == classes
        is_lost = members.any(axis=0) & (counts @ members == 0)
        counts[members[:, is_lost].argmax(axis=0)] = 1
    return np.repeat(np.arange(n_rows), counts)
