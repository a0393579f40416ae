"""The one path from a request to a result, for the library, the service and the command line."""

from collections.abc import Callable, Iterator
from importlib.metadata import version
from typing import Any, Unpack

import numpy as np

from stackweights.combiner.combiner import Combiner
from stackweights.core.dataset import Floats
from stackweights.core.errors import Notice, SolverError, show_all
from stackweights.core.limits import Limits
from stackweights.core.parallel import thread_budget
from stackweights.evaluation.diagnostics import error_correlation, importance_of
from stackweights.evaluation.evaluate import Evaluation, evaluate
from stackweights.evaluation.validation import validate
from stackweights.fitting.guidance import Guidance, seek_guidance
from stackweights.fitting.request import FitFields, FitRequest, parse_request
from stackweights.fitting.result import FitResult
from stackweights.fitting.screening import Screening, explain_unused, screen_models
from stackweights.formulas.linear import LinearFormula
from stackweights.formulas.rule import RuleFormula
from stackweights.methods.budget import Learner
from stackweights.methods.method import FitContext, Fitted
from stackweights.methods.rescaling import fit_scaling
from stackweights.methods.rules import best_model, score_models
from stackweights.prior import Prior

Progress = Callable[[float, str], None]

_RELEASE = version("stackweights")


def fit(scores: Any, labels: Any, **fields: Unpack[FitFields]) -> FitResult:
    """Fit a combiner on out-of-fold scores, and measure what it gains.

    `scores` is an array `[sample][model][class]`, an array `[sample][model]` of the positive
    class's scores, a list of `predict_proba` outputs, a dict by model name, or a pandas or polars
    frame. The keywords are the fields of `POST /fit-weights`. Bad input raises `InputError`.
    """
    body = {"scores": scores, "labels": labels, **fields}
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
        return _Fit(request, screen_models(request), progress or _ignore_progress).run(prior)


def _ignore_progress(share: float, stage: str) -> None:
    """Nobody is watching."""


class _Fit:
    def __init__(self, request: FitRequest, screening: Screening, progress: Progress) -> None:
        self.request, self.screening, self.progress = request, screening, progress
        self.data = request.data
        self.scaling = fit_scaling(self.data)
        self.own_scores = score_models(self.data, request.metric, self.scaling)
        self.best_model = best_model(
            self.own_scores, request.metric, request.budget.affordable(screening.varying)
        )

    def run(self, prior: Callable[[], Prior] | None) -> FitResult:
        request, data = self.request, self.data
        self.progress(0.0, "fitting")
        guidance = seek_guidance(request, prior)
        context = FitContext(request.metric, request.seed, guidance.orderings, guidance.strengths)
        learner = Learner(request.method.method, context, self.screening.candidates, request.budget)
        chosen = list(learner.choose_models(data))
        fitted = learner.fit_on(data, chosen)
        importance = self._importance(fitted)
        evaluation = self._evaluate(learner, importance)
        combiner = Combiner(
            method=fitted.method,
            models=data.models,
            classes=request.classes,
            score_types=data.score_types,
            _positive=data.positive,
            _formula=fitted.formula,
            _decision=fitted.decision,
        )
        report = self._report(fitted, chosen, importance, evaluation, guidance)
        warnings = [*request.warnings, *self.screening.warnings, *guidance.warnings]
        warnings += self._outcome_warnings(fitted, evaluation)
        self.progress(1.0, "done")
        return FitResult(None, combiner, report, warnings)

    def _importance(self, fitted: Fitted) -> Floats:
        if not fitted.formula.used().any():
            message = "The fit gave every model a weight of zero. Use method auto."
            raise SolverError("solver_failed", message, "method")
        return importance_of(fitted.formula, self.data)

    def _evaluate(self, learner: Learner, importance: Floats) -> Evaluation:
        if not self.request.evaluate:
            return Evaluation.skipped("'evaluate' is false")

        def on_progress(share: float) -> None:
            self.progress(0.15 + 0.7 * share, "validating")

        on_progress(0.0)
        folds = validate(self.data, learner, self.screening.varying, on_progress)
        if not folds:
            return Evaluation.skipped("too few rows could be held out")
        self.progress(0.85, "measuring each model")
        return evaluate(self.data, learner, folds, importance, self.best_model, self.scaling)

    def _report(
        self,
        fitted: Fitted,
        chosen: list[int],
        importance: Floats,
        evaluation: Evaluation,
        guidance: Guidance,
    ) -> dict[str, Any]:
        data, metric = self.data, self.request.metric
        used = np.flatnonzero(fitted.formula.used()).tolist()
        models = {
            name: {
                "score": float(self.own_scores[j]),
                "loss_without": evaluation.losses_without.get(j),
                "algorithm": guidance.algorithms.get(name),
                "unused": explain_unused(self.request, self.screening, j, used, chosen),
            }
            for j, name in enumerate(data.models)
        }
        return {
            "verdict": evaluation.verdict,
            "metric": metric.name,
            **({} if metric.fpr is None else {"fpr": metric.fpr}),
            "importance": dict(zip(data.models, importance.tolist(), strict=True)),
            "importance_intervals": evaluation.importance_intervals,
            "held_out": evaluation.held_out,
            "gain": evaluation.gain,
            "validation": evaluation.validation,
            "best_model": data.models[self.best_model],
            "models": models,
            "score_types": dict(zip(data.models, data.score_types, strict=True)),
            "model_curve": evaluation.model_curve,
            "calibration": evaluation.calibration,
            "error_correlation": error_correlation(data, importance, self.scaling),
            "solver": fitted.solver.to_dict(),
            "prior": guidance.report,
            **fitted.details,
            "rows": data.n_rows,
            "effective_rows": round(data.effective_rows, 6),
            "release": _RELEASE,
        }

    def _outcome_warnings(self, fitted: Fitted, evaluation: Evaluation) -> Iterator[Notice]:
        yield from fitted.warnings
        has_said_so = any(notice.code == "not_converged" for notice in fitted.warnings)
        if fitted.solver.status == "not_converged" and not has_said_so:
            message = "The solver stopped short of the optimum: see the gap in report.solver."
            yield Notice("not_converged", message)
        if self.request.evaluate and evaluation.held_out is None:
            yield Notice(
                "too_few_rows",
                f"These {self.data.n_rows} rows have no validation split with two classes on each "
                "side, so held_out is null. Give more rows, folds, groups or distinct times.",
            )
        yield from self._off_centre_warnings(fitted)
        if evaluation.verdict["code"] == "no_better_than_base_rate":
            message = "The combiner does not beat the class frequencies on held-out rows."
            yield Notice("no_signal", f"{message} The models may be noise, or the rows too few.")

    def _off_centre_warnings(self, fitted: Fitted) -> Iterator[Notice]:
        formula = fitted.formula
        is_off = self.scaling.offsets.any(axis=1) & formula.used()
        is_vote = isinstance(formula, RuleFormula) and formula.rule == "vote"
        if is_off.any() and (is_vote or isinstance(formula, LinearFormula)):
            names = show_all(self.data.models[j] for j in np.flatnonzero(is_off))
            yield Notice(
                "off_centre_margins",
                f"Model {names} has margins that do not part the classes at 0, and method "
                f"{self.request.method.name} takes scores as given. Centre them, or use auto.",
            )
