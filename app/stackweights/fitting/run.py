"""The one path from a request to a result, for the library, the service and the command line."""

from collections.abc import Callable, Iterator
from importlib.metadata import version
from typing import Any

import numpy as np

from stackweights.combiner.combiner import Combiner
from stackweights.core.dataset import Floats
from stackweights.core.errors import Notice, SolverError
from stackweights.core.limits import Limits
from stackweights.core.parallel import thread_budget
from stackweights.evaluation.contributions import losses_without
from stackweights.evaluation.diagnostics import error_correlation, importance_of
from stackweights.evaluation.findings import assess_folds, not_assessed
from stackweights.evaluation.learner import Learner
from stackweights.evaluation.report import HeldOutFindings, ModelEntry, Report
from stackweights.evaluation.validation import Fold, validate
from stackweights.fitting.guidance import guided, seek_guidance
from stackweights.fitting.options import takes_fit_options
from stackweights.fitting.request import FitRequest, parse_request
from stackweights.fitting.result import FitResult
from stackweights.fitting.screening import explain_unused, screen_models
from stackweights.methods.method import FitContext
from stackweights.methods.rules import best_model
from stackweights.prior import Prior

Progress = Callable[[float, str], None]

_RELEASE = version("stackweights")


@takes_fit_options
def fit(scores: Any, labels: Any, **options: Any) -> FitResult:
    """Fit a combiner on out-of-fold scores, and measure what it gains.

    `scores` is an array `[sample][model][class]`, an array `[sample][model]` of the positive
    class's scores, a list of `predict_proba` outputs, a dict by model name, or a pandas or polars
    frame. The keywords are the fields of `POST /fit-weights`. Bad input raises `InputError`.
    """
    body = {"scores": scores, "labels": labels, **options}
    return run_fit(parse_request(body, Limits.from_environment()))


def run_fit(
    request: FitRequest,
    *,
    prior: Callable[[], Prior] | None = None,
    progress: Progress | None = None,
    threads: Callable[[], int] | None = None,
) -> FitResult:
    """`prior` is called only if history is needed; without it the shipped corpus is used."""
    with thread_budget(threads):
        return _Fit(request, prior, progress or _ignore_progress).result()


def _ignore_progress(share: float, stage: str) -> None:
    """Nobody is watching."""


class _Fit:
    """Fits on all rows when it is made. `result` then validates and reports."""

    def __init__(
        self, request: FitRequest, prior: Callable[[], Prior] | None, progress: Progress
    ) -> None:
        self.request, self.progress = request, progress
        self.data = data = request.data
        metric, budget = request.metric, request.budget
        self.screening = screen_models(request)
        self.baselines = request.problem.baselines(data, metric)
        self.own_scores = self.baselines.own_scores(metric)
        affordable = budget.affordable(self.screening.varying)
        self.best_model = best_model(self.own_scores, metric, affordable)
        progress(0.0, "fitting")
        self.guidance = guidance = seek_guidance(request, prior)
        context = FitContext(metric, request.options.seed, guidance.orderings, guidance.strengths)
        method = guided(request.method.method, guidance)
        self.learner = Learner(request.problem, method, context, self.screening.candidates, budget)
        self.chosen = list(self.learner.choose_models(data))
        self.fitted = self.learner.fit_on(data, self.chosen)

    def result(self) -> FitResult:
        importance = self._importance()
        folds = self._validate()
        findings = self._assess(folds, importance)
        combiner = Combiner(dict(self.fitted.method), self.fitted.recipe(self.data))
        report = self._report(findings, folds, importance)
        warnings = [*self.request.warnings, *self.screening.warnings, *self.guidance.warnings]
        warnings += self._outcome_warnings(findings)
        self.progress(1.0, "done")
        return FitResult(None, combiner, report, warnings, name=self.request.options.name)

    def _importance(self) -> Floats:
        if not self.fitted.formula.used().any():
            message = "The fit gave every model a weight of zero. Use method auto."
            raise SolverError("solver_failed", message, "method")
        return importance_of(self.fitted.formula, self.data)

    def _validate(self) -> list[Fold]:
        if not self.request.options.evaluate:
            return []

        def on_progress(share: float) -> None:
            self.progress(0.15 + 0.7 * share, "validating")

        on_progress(0.0)
        return validate(self.data, self.learner, self.screening.varying, on_progress)

    def _assess(self, folds: list[Fold], importance: Floats) -> HeldOutFindings:
        if not folds:
            is_asked = self.request.options.evaluate
            return not_assessed(
                "too few rows could be held out" if is_asked else "'evaluate' is false"
            )
        self.progress(0.85, "measuring each model")
        return assess_folds(self.learner, self.baselines, folds, importance, self.best_model)

    def _report(self, findings: HeldOutFindings, folds: list[Fold], importance: Floats) -> Report:
        data, metric, problem = self.data, self.request.metric, self.request.problem
        report: Report = {
            **findings,
            "problem": problem.name,
            "metric": metric.name,
            "metric_parameters": metric.parameters,
            "higher_is_better": metric.higher_is_better,
            "importance": dict(zip(data.models, importance.tolist(), strict=True)),
            "best_model": data.models[self.best_model],
            "models": self._describe_models(folds, importance),
            "score_types": dict(zip(data.models, data.score_types, strict=True)),
            "error_correlation": error_correlation(problem, self.baselines, importance),
            "solver": self.fitted.solver.to_dict(),
            "prior": self.guidance.report,
            **self.fitted.details,  # type: ignore[typeddict-item]
            "rows": data.n_rows,
            "effective_rows": round(data.effective_rows, 6),
            "release": _RELEASE,
        }
        if isinstance(fpr := metric.parameters.get("fpr"), float):
            report["fpr"] = fpr  # where 0.1.0 put its only parameter
        return report

    def _describe_models(self, folds: list[Fold], importance: Floats) -> dict[str, ModelEntry]:
        used = np.flatnonzero(self.fitted.formula.used()).tolist()
        losses = losses_without(self.data, folds, self.learner, importance) if folds else {}
        return {
            name: {
                "score": float(self.own_scores[j]),
                "loss_without": losses.get(j),
                "algorithm": self.guidance.algorithms.get(name),
                "unused": explain_unused(self.request, self.screening, j, used, self.chosen),
            }
            for j, name in enumerate(self.data.models)
        }

    def _outcome_warnings(self, findings: HeldOutFindings) -> Iterator[Notice]:
        fitted = self.fitted
        yield from fitted.warnings
        has_said_so = any(notice.code == "not_converged" for notice in fitted.warnings)
        if fitted.solver.status == "not_converged" and not has_said_so:
            message = "The solver stopped short of the optimum: see the gap in report.solver."
            yield Notice("not_converged", message)
        if self.request.options.evaluate and findings["held_out"] is None:
            yield Notice(
                "too_few_rows",
                f"These {self.data.n_rows} rows have no validation split with different labels on "
                "each side, so held_out is null. Give more rows, folds, groups or distinct times.",
            )
        yield from self.baselines.warnings(fitted)
        if findings["verdict"]["code"] == "no_better_than_base_rate":
            yield Notice(
                "no_signal",
                f"The combiner does not beat {self.request.problem.base_rate_title} on held-out "
                "rows. The models may be noise, or the rows too few.",
            )
