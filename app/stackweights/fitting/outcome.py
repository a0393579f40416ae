"""The warnings that only the finished fit can give."""

from collections.abc import Iterator

from stackweights.core.errors import Notice
from stackweights.evaluation.report import HeldOutFindings
from stackweights.fitting.request import FitRequest
from stackweights.methods.method import Fitted

_SAMPLE_CELLS = 50_000
# Any calibration moves a few rows that are near the boundary.
_MANY_CONTRADICTED = 0.05


def outcome_warnings(
    request: FitRequest, fitted: Fitted, findings: HeldOutFindings
) -> Iterator[Notice]:
    yield from fitted.warnings
    has_said_so = any(notice.code == "not_converged" for notice in fitted.warnings)
    if fitted.solver.status == "not_converged" and not has_said_so:
        message = "The solver stopped short of the optimum: see the gap in report.solver."
        yield Notice("not_converged", message)
    if request.options.evaluate and findings["held_out"] is None:
        yield Notice(
            "too_few_rows",
            f"These {request.data.n_rows} rows have no validation split with different labels on "
            "each side, so held_out is null. Give more rows, folds, groups or distinct times.",
        )
    if findings["verdict"]["code"] == "no_better_than_base_rate":
        yield Notice(
            "no_signal",
            f"The combiner does not beat {request.problem.base_rate_title} on held-out rows. "
            "The models may be noise, or the rows too few.",
        )
    yield from _contradictions(request, fitted)


def _contradictions(request: FitRequest, fitted: Fitted) -> Iterator[Notice]:
    metric, entry = request.metric, request.method.entry
    is_ruled = metric.decides_for_every_method or (
        metric.has_decision_rule and entry.tunes_decision
    )
    if not request.data.target.has_one_label or (request.method.name == "auto" and not is_ruled):
        return
    sample = request.data.thinned(_SAMPLE_CELLS, fewest_rows=500)
    values, decided = fitted.predict(sample)
    chosen = values[range(sample.n_rows), decided]
    share = float(sample.weights @ (chosen < values.max(axis=1) - 1e-9))
    if share >= _MANY_CONTRADICTED:
        ruler = f"metric {metric.name}" if is_ruled else f"method {request.method.name}"
        yield Notice(
            "label_not_most_probable",
            f"On {share:.0%} of the rows the label is not the most probable class, since {ruler} "
            "has its own rule. Use the probabilities where you want that class.",
        )
