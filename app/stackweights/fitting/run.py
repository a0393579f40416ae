"""The one path from a request to a result, for the library, the service and the command line."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from stackweights.combiner.at_fit import AtFit
from stackweights.combiner.combiner import Combiner
from stackweights.combiner.conformal import Conformal
from stackweights.combiner.shift import summarise_scores
from stackweights.core.dataset import Dataset, Floats
from stackweights.core.errors import SolverError
from stackweights.core.limits import Limits
from stackweights.core.parallel import thread_budget
from stackweights.evaluation.contributions import losses_without
from stackweights.evaluation.diagnostics import importances_of
from stackweights.evaluation.findings import assess_folds, not_assessed
from stackweights.evaluation.learner import Learner
from stackweights.evaluation.report import HeldOutFindings, ModelEntry
from stackweights.evaluation.validation import Fold, validate
from stackweights.fitting.borrowing.drawing import Drawing
from stackweights.fitting.borrowing.lenders import PastSource
from stackweights.fitting.drift.forgetting import Forgetting
from stackweights.fitting.guidance import guided
from stackweights.fitting.held_out import HeldOutPredictions
from stackweights.fitting.options import takes_fit_options
from stackweights.fitting.outcome import outcome_warnings
from stackweights.fitting.reporting import write_report
from stackweights.fitting.request import FitRequest, parse_request
from stackweights.fitting.result import FitResult
from stackweights.fitting.screening import Screening, explain_unused, screen_models
from stackweights.fitting.unlabelled import fit_without_labels, nothing_measured
from stackweights.methods.method import FitContext, Fitted
from stackweights.methods.rules import BestSingle, best_model
from stackweights.metrics.choosing import read_metric
from stackweights.metrics.metric import METRICS
from stackweights.prior import Advice, Prior

Progress = Callable[[float, str], None]


@takes_fit_options
def fit(scores: Any, labels: Any = None, **options: Any) -> FitResult:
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
    past: PastSource | None = None,
    progress: Progress | None = None,
    threads: Callable[[], int] | None = None,
) -> FitResult:
    """`prior` is called only if history is needed; without it the shipped corpus is used."""
    with thread_budget(threads):
        if not request.data.n_rows:
            return _result_without_labels(request)
        return _Fit(request, Drawing(request, prior, past), progress or _ignore_progress).result()


def _ignore_progress(share: float, stage: str) -> None:
    """Nobody is watching."""


class _Fit:
    """Fits on all rows when it is made. `result` then validates and reports."""

    def __init__(self, request: FitRequest, history: Drawing, progress: Progress) -> None:
        self.request, self.progress = request, progress
        self.data = data = request.data
        metric, budget = request.metric, request.budget
        self.screening = screen_models(request)
        self.baselines = request.problem.baselines(data, metric)
        self.own_scores = self.baselines.own_scores(metric)
        affordable = budget.affordable(self.screening.varying)
        self.best_model = best_model(self.own_scores, metric, affordable)
        progress(0.0, "fitting")
        self.history, guidance = history, history.advice
        context = FitContext(metric, request.options.seed, guidance.orderings, guidance.strengths)
        self.learner = _learner(request, self.screening, guidance, context)
        self.chosen = list(self.learner.choose_models(data))
        self.fitted = self.learner.fit_on(data, self.chosen)

    def result(self) -> FitResult:
        request, data = self.request, self.data
        folds = self._validate()
        self.fitted = self.history.with_loan(self.fitted, self.learner, folds, self.chosen)
        importance = _importance(self.fitted, data)
        gaps = self.baselines.for_outages(self.fitted, importance, self.screening.varying)
        fitted = replace(self.fitted, gaps=gaps)
        findings = self._assess(folds, importance)
        losses = losses_without(data, folds, request.metric, importance, gaps) if folds else {}
        models = self._describe_models(findings, losses)
        report = write_report(request, self.baselines, fitted, importance, findings, models)
        report["best_model"], report["prior"] = data.models[self.best_model], self.history.report
        warnings = [*request.warnings, *self.screening.warnings, *self.history.warnings]
        warnings += [*self.baselines.warnings(fitted), *outcome_warnings(request, fitted, findings)]
        self.progress(1.0, "done")
        return FitResult(
            None,
            _combiner(request, fitted, data, self._remembered(), folds),
            report,
            warnings,
            request.options.name,
            held_out_predictions=HeldOutPredictions.of(folds, data, request.problem)
            if folds
            else None,
            _sends_held_out=request.options.return_held_out,
        )

    def _remembered(self) -> AtFit:
        """Also in the problem's usual metric, which a later comparison is likely to ask for."""
        problem, scores = self.request.problem, [(self.request.metric, self.own_scores)]
        if self.request.metric.name != problem.default_metric:
            usual = read_metric(problem.default_metric, problem.metric_problems)
            scores.append((usual, self.baselines.own_scores(usual)))
        if self.data.present is not None:
            named = (metric for metric, _ in scores if type(metric) in METRICS)
            scores = [(metric, self.baselines.scores_outside_gaps(metric)) for metric in named]
        return AtFit.of(self.data, self.fitted.formula.used(), scores)

    def _validate(self) -> list[Fold]:
        options = self.request.options
        if not options.evaluate:
            return []

        def on_progress(share: float) -> None:
            self.progress(0.15 + 0.7 * share, "validating")

        on_progress(0.0)
        varying = self.screening.varying
        return validate(self.data, self.learner, varying, on_progress, options.return_held_out)

    def _assess(self, folds: list[Fold], importance: Floats) -> HeldOutFindings:
        if not folds:
            is_asked = self.request.options.evaluate
            return not_assessed(
                "too few rows could be held out" if is_asked else "that was not asked for"
            )
        self.progress(0.85, "measuring each model")
        return assess_folds(self.learner, self.baselines, folds, importance, self.best_model)

    def _describe_models(
        self, findings: HeldOutFindings, losses: dict[int, float]
    ) -> dict[str, ModelEntry]:
        used, metric = np.flatnonzero(self.fitted.formula.used()).tolist(), self.request.metric
        whole = findings["held_out"]["combiner"][metric.name] if findings["held_out"] else 0.0
        coverage = _coverage(self.data)
        return {
            name: {
                "score": float(self.own_scores[j]),
                "coverage": coverage[j],
                "loss_without": losses.get(j),
                "score_if_down": whole + metric.as_loss(losses[j]) if j in losses else None,
                "algorithm": self.history.advice.algorithms.get(name),
                "unused": explain_unused(self.request, self.screening, j, used, self.chosen),
            }
            for j, name in enumerate(self.data.models)
        }


def _learner(
    request: FitRequest, screening: Screening, guidance: Advice, context: FitContext
) -> Learner:
    chosen = request.method
    return Learner(
        request.problem,
        Forgetting(
            guided(chosen.method, guidance),
            request.problem,
            request.half_life,
            chooses=chosen.name == "auto",
        ),
        context,
        screening.candidates,
        request.budget,
        method_for_one=BestSingle() if chosen.needs_all_models else None,
        calibrates=not chosen.entry.is_fixed and getattr(chosen.method, "calibrate", True),
        tunes_decision=chosen.entry.tunes_decision,
    )


def _result_without_labels(request: FitRequest) -> FitResult:
    fitted, guessed = fit_without_labels(request)
    importance, coverage = _importance(fitted, guessed), _coverage(guessed)
    models: dict[str, ModelEntry] = {
        name: {
            "score": None,
            "coverage": coverage[j],
            "loss_without": None,
            "score_if_down": None,
            "algorithm": None,
            "unused": None,
        }
        for j, name in enumerate(guessed.models)
    }
    baselines = request.problem.baselines(guessed, request.metric)
    report = write_report(request, baselines, fitted, importance, nothing_measured(), models)
    warnings = [*request.warnings, *fitted.warnings]
    combiner = _combiner(request, fitted, guessed, None)
    return FitResult(None, combiner, report, warnings, request.options.name)


def _importance(fitted: Fitted, data: Dataset) -> Floats:
    if not fitted.formula.used().any():
        message = "The fit gave every model a weight of zero. Use method auto."
        raise SolverError("solver_failed", message, "method")
    return importances_of([fitted.formula], data)[0]


def _coverage(data: Dataset) -> list[float]:
    shares = np.ones(data.n_models) if data.present is None else data.present.mean(axis=0)
    return [float(share) for share in shares]


def _combiner(
    request: FitRequest,
    fitted: Fitted,
    data: Dataset,
    at_fit: AtFit | None,
    folds: Sequence[Fold] = (),
) -> Combiner:
    recipe = replace(
        fitted.recipe(data), skips=request.skips, abstain=request.abstain, layout=request.layout
    )
    summaries = summarise_scores(data.given, recipe)
    return Combiner(
        dict(fitted.method),
        recipe,
        _at_fit=at_fit,
        _summaries=summaries,
        _conformal=Conformal.of(folds, data, recipe),
    )
