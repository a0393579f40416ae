"""Each model's score on fresh rows, beside its score at the fit."""

import math
from collections.abc import Iterator, Mapping, Sequence

from typing_extensions import TypedDict

from stackweights.combiner.combiner import Combiner
from stackweights.core.errors import Notice, show
from stackweights.evaluation.assessment import Assessor
from stackweights.evaluation.comparing import has_worsened
from stackweights.evaluation.verdict import figure
from stackweights.fitting.fresh_rows import FreshRows
from stackweights.metrics.metric import Metric

_MOST_WARNINGS = 10


class ModelChange(TypedDict):
    """Each on the rows that the model scored. The first combiner that has it knows the fit's."""

    score: float
    score_at_fit: float | None
    worse: bool


def model_changes(
    rows: FreshRows, combiners: Sequence[Combiner], metric: Metric
) -> dict[str, ModelChange]:
    changes: dict[str, ModelChange] = {}
    for combiner in combiners:
        if any(name not in changes for name in combiner.models):
            changes |= dict(_changes_of(rows, combiner, metric, set(changes)))
    return changes


def _changes_of(
    rows: FreshRows, combiner: Combiner, metric: Metric, known: set[str]
) -> Iterator[tuple[str, ModelChange]]:
    data, at_fit = rows.models_of(combiner), combiner._at_fit
    if not data.n_models:
        return
    earlier = dict(zip(combiner.models, (at_fit and at_fit.scores_in(metric)) or (), strict=False))
    baselines = rows.problem.baselines(data, metric)
    for j, name in enumerate(data.models):
        if name in known or (found := baselines.outside_gaps(j)) is None:
            continue
        own, prediction = found
        trial = Assessor(own).trial(prediction)
        score, before, is_worse = metric.scorer(trial)(own.weights), earlier.get(name), False
        if at_fit and before is not None:
            # It is taken to have scored the same share of the fit's rows.
            rows_before = at_fit.effective_rows * own.n_rows / data.n_rows
            is_worse = has_worsened(metric, own, trial, before, rows_before, data.n_models)
        if math.isfinite(score):
            yield name, {"score": score, "score_at_fit": before, "worse": is_worse}


def drift_warnings(changes: Mapping[str, ModelChange], metric: Metric) -> Iterator[Notice]:
    """For the models that have lost the most."""
    worse = [
        (name, before, change["score"])
        for name, change in changes.items()
        if change["worse"] and (before := change["score_at_fit"]) is not None
    ]
    for name, before, now in sorted(worse, key=lambda one: -abs(one[2] - one[1]))[:_MOST_WARNINGS]:
        yield Notice(
            "model_drift",
            f"Model {show(name)} has got worse since the fit: its {metric.title} was "
            f"{figure(before)}, and is {figure(now)} on these rows. Check it, or fit again.",
        )
