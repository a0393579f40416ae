"""The two pages, and the values that their templates get."""

from stackweights.combiner.combiner import Combiner
from stackweights.fitting.result import FitResult
from stackweights.methods.registry import METHOD_NAMES
from stackweights.metrics.scoring import METRIC_NAMES, Metric
from stackweights.report import heat_maps, plots
from stackweights.report.markup import Page, render_page
from stackweights.report.wording import text


def home_page() -> Page:
    """The same for everyone: its script asks the service for the data."""
    plain_metrics = [name for name in METRIC_NAMES if name != "recall_at_fpr"]
    return render_page("home.html", "home.js", methods=METHOD_NAMES, metrics=plain_metrics)


def report_page(result: FitResult, *, served: bool) -> Page:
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
        metric=Metric(report["metric"], report.get("fpr")),
        baselines=plots.BASELINES,
        gains=plots.gains(report),
        held_out=_held_out_rows(report),
        models=models,
        importance_scale=plots.importance_scale(models),
        weights=heat_maps.weight_map(combiner, ranking),
        curve=plots.model_curve(report),
        correlation=heat_maps.correlation_map(report, ranking),
        reliability=plots.reliability_diagram(report),
        decision=_describe_decision(combiner),
    )


def _held_out_rows(report: plots.Report) -> list[tuple[Metric, list[float | None], float | None]]:
    """Per metric: the combiner's score, then each baseline's, and the best of them."""
    held_out = report.get("held_out")
    if not held_out:
        return []
    rows = []
    for name in held_out["combiner"]:
        metric = Metric(name)
        scores = [held_out[key].get(name) for key in ("combiner", *plots.BASELINES)]
        pick = max if metric.higher_is_better else min
        rows.append((metric, scores, pick((s for s in scores if s is not None), default=None)))
    return rows


def _describe_decision(combiner: Combiner) -> str:
    threshold = combiner.threshold
    if threshold is not None:
        return f"{text(combiner.positive_class)} when its probability is at least {threshold:.4g}"
    if combiner._decision.offsets is not None:
        return "the most probable class, after an offset for each class"
    return "the class with the highest score"
