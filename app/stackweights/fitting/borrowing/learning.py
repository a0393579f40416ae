"""A finished fit as a task of the history: its meta-features and its models' scores."""

import math
from collections.abc import Mapping

from stackweights.core.errors import InputError
from stackweights.fitting.guidance import corpus_problem, describe_fit, observe
from stackweights.fitting.request import FitRequest
from stackweights.fitting.result import FitResult
from stackweights.prior.task_fields import MOST_RESULTS, check_name
from stackweights.prior.tasks import Measurement, Task


def is_learned(request: FitRequest) -> bool:
    options = request.options
    is_asked = options.name is not None if options.learn is None else options.learn
    return is_asked and request.data.n_rows > 0  # without labels, no model has a score


def as_task(request: FitRequest, result: FitResult) -> Task:
    """It is named when it is stored. Its own metric is the corpus's, if the problem has that."""
    metric, measurements = request.metric, []
    if seen := observe(request.data):
        higher = seen.metric == "accuracy"
        scores = {model: abs(score) for model, score in seen.scores.items()}
        measurements.append(_measurement(request, seen.metric, higher, scores))
    if not seen or (metric.name != seen.metric and not metric.parameters):
        alone = {name: model["score"] for name, model in result.report["models"].items()}
        measurements.append(_measurement(request, metric.name, metric.higher_is_better, alone))
    own, *others = measurements
    return Task(
        name="",
        meta=describe_fit(request),
        results=own.results,
        metric=own.metric,
        higher_is_better=own.higher_is_better,
        other_metrics=tuple(others),
        problem=corpus_problem(request.data),
        learned=True,
    )


def _measurement(
    request: FitRequest, metric: str, higher_is_better: bool, scores: Mapping[str, float | None]
) -> Measurement:
    """By algorithm where the request names one, which then counts by its best model."""
    finite = {m: score for m, score in scores.items() if score is not None and math.isfinite(score)}
    worst_first = sorted(finite, key=finite.__getitem__, reverse=not higher_is_better)
    results = {
        name: finite[model]
        for model in worst_first[-MOST_RESULTS:]
        if (name := _storable(request.algorithms.get(model) or model))
    }
    return Measurement(metric, higher_is_better, results)


def _storable(name: str) -> str | None:
    """A model may have a name that no task can hold, and an export must import again."""
    try:
        return check_name(name, "models")
    except InputError:
        return None
