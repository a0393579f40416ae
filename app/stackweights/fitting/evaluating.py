"""Saved combiners on fresh labelled rows, for the library, the service and the command line."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any

from typing_extensions import TypedDict

from stackweights.combiner.combiner import Combiner
from stackweights.core.dataset import Dataset
from stackweights.core.errors import InputError, LimitError, Notice, show, show_all
from stackweights.core.fields import Fields, as_list
from stackweights.core.limits import Limits
from stackweights.core.target import Target
from stackweights.evaluation.assessment import Assessor, reported_metrics
from stackweights.evaluation.comparing import PairedGain, judge, paired_gains
from stackweights.evaluation.report import Verdict
from stackweights.fitting.fresh_rows import FreshRows
from stackweights.fitting.model_changes import ModelChange, drift_warnings, model_changes
from stackweights.fitting.result import FitResult
from stackweights.metrics.choosing import read_metric
from stackweights.metrics.metric import Metric
from stackweights.metrics.ranking import RankingMetric
from stackweights.problems.problem import Problem

EVALUATE_FIELDS = (
    *("combiners", "scores", "labels", "metric"),
    *("sample_weight", "groups", "time", "missing", "abstain", "layout"),
)
_MOST_COMBINERS = 50


class Result(TypedDict):
    """`combiner` is the reference as it was given, or a document's place in the request."""

    combiner: str
    id: str | None
    metrics: dict[str, float | None]
    gain: PairedGain | None


class Evaluation(TypedDict):
    """What `POST /evaluate` answers."""

    metric: str
    higher_is_better: bool
    rows: int
    results: list[Result]
    models: dict[str, ModelChange]
    verdict: Verdict
    warnings: list[dict[str, str]]


@dataclass(frozen=True)
class Entrant:
    label: str
    combiner: Combiner
    id: str | None = None


def evaluate(
    combiners: Any,
    scores: Any,
    labels: Any,
    *,
    metric: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
    time: Any = None,
    missing: str | None = None,
    abstain: Any = None,
    layout: str | None = None,
) -> Evaluation:
    """Score combiners on fresh rows, and measure each one's gain over the first. Fits nothing.

    `combiners` holds `Combiner`s, `FitResult`s, their documents or the paths of their files.
    `metric` defaults to the one that the first was fitted for. The rest is as in `fit`.
    """
    fields = {"scores": scores, "labels": labels, "metric": metric, "layout": layout}
    fields |= {"sample_weight": sample_weight, "groups": groups, "time": time}
    fields |= {"missing": missing, "abstain": abstain}
    entrants = [_entrant(one, i) for i, one in enumerate(listed_combiners(combiners))]
    return run_evaluation(entrants, fields, Limits.from_environment())


def listed_combiners(given: object) -> list[object]:
    listed = [] if given is None else as_list(given)
    if not listed:
        message = "«combiners» is missing. List the one in service first, then its challengers."
        raise InputError("missing_field", message, "combiners")
    if len(listed) > _MOST_COMBINERS:
        message = f"«combiners» has {len(listed):,}. Compare at most {_MOST_COMBINERS} at a time."
        raise LimitError("too_many_combiners", message, "combiners")
    for one in listed:
        if isinstance(one, int | float) or one is None:
            message = f"«combiners» has {show(one)}. Give combiners, or references such as churn@7."
            raise InputError("invalid_value", message, "combiners")
    return listed


def label_of(given: object, position: int) -> str:
    return str(given) if isinstance(given, str | PathLike) else f"combiners[{position}]"


def _entrant(given: Any, position: int) -> Entrant:
    label = label_of(given, position)
    if isinstance(given, FitResult):
        return Entrant(label, given.combiner, given.id)
    if isinstance(given, str | PathLike):
        try:
            return Entrant(label, Combiner.load(given))
        except FileNotFoundError:
            message = f"There is no file {show(label)}. For a stored combiner, use Client.evaluate."
            raise InputError("invalid_value", message, "combiners") from None
    return Entrant(label, given if isinstance(given, Combiner) else Combiner.from_dict(given))


def run_evaluation(
    entrants: Sequence[Entrant],
    given: Mapping[str, Any],
    limits: Limits,
    notices: Sequence[Notice] = (),
    with_templates: bool = False,
) -> Evaluation:
    """`notices` are those from reading the files that `given` came in."""
    check_comparable(entrants)
    combiners = [entrant.combiner for entrant in entrants]
    rows = FreshRows(Fields(given, "", EVALUATE_FIELDS), combiners, limits)
    first = rows.apply(combiners[0])
    data = first.data
    metric = _choose_metric(rows.fields, combiners[0], rows.problem)
    metric.check(data)
    assessor, metrics = Assessor(data), reported_metrics(rows.problem, metric, data)
    if (data.labels == data.labels[0]).all():
        metrics = [one for one in metrics if not isinstance(one, RankingMetric)]
    trials, warnings = [], [*notices]
    for position, entrant in enumerate(entrants):
        applied = rows.apply(entrant.combiner) if position else first
        trials.append(assessor.trial(applied.prediction))
        warnings += [*applied.warnings, *_warn_of_rows_seen(entrant, applied.data)]
    scored = [assessor.score_all(metrics, trial) for trial in trials]
    if not all(math.isfinite(scores.get(metric.name, math.nan)) for scores in scored):
        message = f"These rows have no {metric.title}. Give more varied rows, or another «metric»."
        raise InputError("invalid_value", message, "metric")
    gains = paired_gains(assessor, metric, trials)
    models = model_changes(rows, combiners, metric)
    warnings += drift_warnings(models, metric)
    return {
        "metric": metric.name,
        "higher_is_better": metric.higher_is_better,
        "rows": data.n_rows,
        "results": [
            {"combiner": entrant.label, "id": entrant.id, "metrics": _finite(scores), "gain": gain}
            for entrant, scores, gain in zip(entrants, scored, [None, *gains], strict=True)
        ],
        "models": models,
        "verdict": judge([one.label for one in entrants], gains, metric, scored[0][metric.name]),
        "warnings": [one.to_dict(with_templates) for one in dict.fromkeys(warnings)],
    }


def check_comparable(entrants: Sequence[Entrant]) -> None:
    first, *others = entrants
    ours = first.combiner._recipe.target
    for other in others:
        if (theirs := other.combiner._recipe.target) != ours:
            raise InputError(
                "incomparable_combiners",
                f"{show(first.label)} is for {_describe(ours)}, but {show(other.label)} for "
                f"{_describe(theirs)}. Compare combiners that predict the same thing.",
                "combiners",
            )


def _describe(target: Target) -> str:
    if target.classes:
        positive = show(target.classes[target.positive])
        return f"{target.problem} of {show_all(target.classes, most=4)} (positive: {positive})"
    return f"the levels {show_all(target.levels)}" if target.levels else target.problem


def _choose_metric(fields: Fields, first: Combiner, problem: Problem) -> Metric:
    at_fit = first._at_fit
    default = at_fit.scores[0].metric if at_fit and at_fit.scores else problem.default_metric
    asked = fields.values["metric"] if "metric" in fields else default
    return read_metric(asked, problem.metric_problems)


def _warn_of_rows_seen(entrant: Entrant, data: Dataset) -> Iterator[Notice]:
    at_fit, used = entrant.combiner._at_fit, entrant.combiner._recipe.formula.used()
    if at_fit and (share := at_fit.digest.share_seen(data.scores, data.present, used)):
        amount = "all" if share == 1 else f"about {max(share, 0.01):.0%}"
        yield Notice(
            "rows_seen_in_fit",
            f"These rows include {amount} of those that {show(entrant.label)} was fitted on, "
            "which flatter it. Use rows that came after the fit.",
        )


def _finite(scores: Mapping[str, float]) -> dict[str, float | None]:
    return {name: score if math.isfinite(score) else None for name, score in scores.items()}
