"""A fit's report as a page."""

from collections.abc import Sequence
from typing import Literal, Protocol

from stackweights.combiner.combiner import Combiner
from stackweights.core.errors import Notice, word
from stackweights.evaluation.report import Report
from stackweights.problems.choosing import problem_named
from stackweights.report import forms, gains, heat_maps, measures, plots
from stackweights.report.markup import Page, render_page

# A served report links to the service. For a browser it also takes new files to score.
Reader = Literal["file", "program", "browser"]


class Answer(Protocol):
    """What a page shows of a `FitResult`."""

    @property
    def id(self) -> str | None: ...
    @property
    def name(self) -> str | None: ...
    @property
    def version(self) -> int | None: ...
    @property
    def combiner(self) -> Combiner: ...
    @property
    def report(self) -> Report: ...
    @property
    def warnings(self) -> Sequence[Notice]: ...


def report_page(result: Answer, reader: Reader = "file") -> Page:
    report, combiner = result.report, result.combiner
    templates, controls = {}, {}
    if reader == "browser" and "templates" in report:
        warnings = {one.message: one.worded("«{}»".format) for one in result.warnings}
        templates, controls = report["templates"] | warnings, forms.fit_form().wording

    def worded(message: str) -> str:
        """A fit of uploaded files speaks of the root page's controls."""
        template = templates.get(message)
        return word(template, lambda name: controls.get(name, f"“{name}”")) if template else message

    # A combiner may have been stored without its report.
    is_bare = "importance" not in report
    return render_page(
        "bare_report.html" if is_bare else "report.html",
        None if reader == "file" else "../../",
        "report" if reader == "browser" else None,
        result=result,
        report=report,
        combiner=combiner,
        worded=worded,
        form=forms.prediction_form(combiner) if reader == "browser" else None,
        decision=combiner.classes and combiner._recipe.decision.describe(combiner._recipe.target),
        **_of_combiner(combiner) if is_bare else _of_report(report, combiner),
    )


def _of_combiner(combiner: Combiner) -> dict[str, object]:
    return {"weights": heat_maps.weight_map(combiner, combiner.models)}


def _of_report(report: Report, combiner: Combiner) -> dict[str, object]:
    measure, models = measures.Measure.of_fit(report), plots.model_rows(report)
    problem = problem_named(combiner.problem)
    baselines = measures.baselines_of(report, problem)
    gains_over = gains.gains_over(report, measure, baselines)
    ranking = [row.name for row in models]
    return {
        "measure": measure,
        "headline": gains.headline(report, measure, baselines),
        "has_labels": gains.has_labels(report),
        "baselines": baselines,
        "gains": gains_over,
        "split": gains.split_of(report, gains_over),
        "held_out": measures.score_rows(report, baselines),
        "models": models,
        "usual_score_type": problem.score_types[0],
        "importance_scale": plots.importance_scale(models),
        "weights": heat_maps.weight_map(combiner, ranking),
        "correlation": heat_maps.correlation_map(report["error_correlation"], ranking),
        "curve": plots.model_curve(report, measure),
        "reliability": plots.reliability(report["calibration"], combiner),
    }
