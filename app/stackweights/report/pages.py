"""The two pages, and the values that their templates get."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from stackweights.combiner.combiner import Combiner
from stackweights.core.errors import Notice
from stackweights.evaluation.report import Report
from stackweights.metrics.choosing import metrics_of, required_parameters
from stackweights.metrics.metric import METRICS
from stackweights.problems.choosing import method_names
from stackweights.report import heat_maps, plots
from stackweights.report.markup import Page, render_page


class Answer(Protocol):
    """What a page shows of a `FitResult`."""

    @property
    def id(self) -> str | None: ...
    @property
    def combiner(self) -> Combiner: ...
    @property
    def report(self) -> Report: ...
    @property
    def warnings(self) -> Sequence[Notice]: ...


@dataclass(frozen=True)
class ShownMetric:
    name: str
    higher_is_better: bool
    parameters: Mapping[str, object]


def home_page() -> Page:
    """The same for everyone: its script asks the service for the data."""
    plain_metrics = [
        name
        for name, kind in metrics_of(["classification"]).items()
        if not required_parameters(kind)
    ]
    return render_page("home.html", "home.js", methods=method_names(), metrics=plain_metrics)


def report_page(result: Answer, *, served: bool) -> Page:
    """A `served` report links to the service's root page and to the exports."""
    report, combiner = result.report, result.combiner
    models = plots.model_rows(report)
    ranking = [row.name for row in models]
    return render_page(
        "report.html",
        served=served,
        id=result.id,
        report=report,
        combiner=combiner,
        warnings=result.warnings,
        metric=_shown_metric(report, report["metric"]),
        baselines=plots.BASELINES,
        gains=plots.gains(report),
        held_out=_held_out_rows(report),
        models=models,
        importance_scale=plots.importance_scale(models),
        weights=heat_maps.weight_map(combiner, ranking),
        curve=plots.model_curve(report),
        correlation=heat_maps.correlation_map(report, ranking),
        reliability=plots.reliability_diagram(report),
        decision=combiner._recipe.decision.describe(combiner._recipe.target),
    )


def _held_out_rows(
    report: plots.Report,
) -> list[tuple[ShownMetric, list[float | None], float | None]]:
    """Per metric: the combiner's score, then each baseline's, and the best of them."""
    held_out = report.get("held_out")
    if not held_out:
        return []
    rows = []
    for name in held_out["combiner"]:
        metric = _shown_metric(report, name)
        scores = [held_out[key].get(name) for key in ("combiner", *plots.BASELINES)]
        pick = max if metric.higher_is_better else min
        rows.append((metric, scores, pick((s for s in scores if s is not None), default=None)))
    return rows


def _shown_metric(report: plots.Report, name: str) -> ShownMetric:
    """A report of 0.1.0 states no direction, and `fpr` as its only parameter."""
    if name == report["metric"] and "higher_is_better" in report:
        return ShownMetric(name, report["higher_is_better"], report["metric_parameters"])
    higher_is_better = any(kind.higher_is_better for kind in METRICS if kind.name == name)
    return ShownMetric(name, higher_is_better, {"fpr": report["fpr"]} if "fpr" in report else {})
