"""Putting the report together."""

from importlib.metadata import version

from stackweights.core.dataset import Floats
from stackweights.evaluation.diagnostics import error_correlation
from stackweights.evaluation.report import HeldOutFindings, ModelEntry, Report
from stackweights.fitting.request import FitRequest
from stackweights.methods.method import Fitted
from stackweights.problems.problem import Baselines

_RELEASE = version("stackweights")


def write_report(
    request: FitRequest,
    baselines: Baselines,
    fitted: Fitted,
    importance: Floats,
    findings: HeldOutFindings,
    models: dict[str, ModelEntry],
) -> Report:
    """With no prior, and the most important model as the best."""
    data, metric, problem = baselines.data, request.metric, request.problem
    report: Report = {
        **findings,
        "problem": problem.name,
        "metric": metric.name,
        "metric_parameters": metric.parameters,
        "higher_is_better": metric.higher_is_better,
        "importance": dict(zip(data.models, importance.tolist(), strict=True)),
        "best_model": data.models[importance.argmax()],
        "models": models,
        "score_types": data.target.given_types(data.models, data.score_types),
        "error_correlation": error_correlation(problem, baselines, importance),
        "solver": fitted.solver.to_dict(),
        "prior": None,
        **fitted.details,  # type: ignore[typeddict-item]
        "rows": data.n_rows,
        "effective_rows": round(data.effective_rows, 6),
        "release": _RELEASE,
    }
    if isinstance(fpr := metric.parameters.get("fpr"), float):
        report["fpr"] = fpr  # where 0.1.0 put its only parameter
    return report
