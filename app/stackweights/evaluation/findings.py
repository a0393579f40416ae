"""The part of the report that rests on held-out rows."""

from collections.abc import Sequence

import numpy as np

from stackweights.core.dataset import Dataset, Floats
from stackweights.core.splits import describe_scheme
from stackweights.core.target import Prediction
from stackweights.evaluation.assessment import Assessor, reported_metrics
from stackweights.evaluation.contributions import model_curve
from stackweights.evaluation.diagnostics import calibration_curve, importances_of
from stackweights.evaluation.intervals import importance_intervals
from stackweights.evaluation.learner import Learner
from stackweights.evaluation.report import HeldOutFindings
from stackweights.evaluation.validation import BASELINES, Fold
from stackweights.evaluation.verdict import Rivals, describe_gains, overall_verdict
from stackweights.problems.problem import Baselines

_LUCKY_ROWS = 7  # the rows whose share of the score a few weights can win or lose by chance
_FEWEST_REFITS = 4
_EXTRA_REFIT_ROWS = 10_000


def not_assessed(reason: str) -> HeldOutFindings:
    return {
        "verdict": {"code": "not_evaluated", "message": f"The gain was not measured: {reason}."},
        "held_out": None,
        "gain": None,
        "gain_split": None,
        "validation": None,
        "importance_intervals": None,
        "model_curve": None,
        "calibration": None,
    }


def assess_folds(
    learner: Learner,
    baselines: Baselines,
    folds: Sequence[Fold],
    importance: Floats,
    best_model: int,
) -> HeldOutFindings:
    data, metric, problem = baselines.data, learner.context.metric, learner.problem
    assessor = Assessor(data, [fold.split.test for fold in folds])
    trials = {
        name: assessor.trial(
            Prediction.join([fold.predictions[name] for fold in folds]),
            is_blind=name == "base_rate",
        )
        for name in ("combiner", *BASELINES)
    }
    gains = {name: assessor.gain(metric, trials["combiner"], trials[name]) for name in BASELINES}
    # Folds may each pick another best model. The gap to the one that the verdict names shows
    # how much hangs on that choice.
    named = assessor.trial(baselines.alone(best_model, data).take(assessor.rows))
    luck = assessor.score(metric, named) - assessor.score(metric, trials["best_single"])
    gains["best_single"] = gains["best_single"].with_doubt(luck)
    calibrated = learner.best_alone(data) if learner.calibrates else best_model
    # Two fits that nearly agree differ by the luck of their weights, which no test row shows.
    noise = _LUCKY_ROWS * assessor.score(metric, trials["best_calibrated"]) / data.effective_rows
    gains["best_calibrated"] = gains["best_calibrated"].with_doubt(noise)
    if not learner.calibrates:
        gains["best_calibrated"] = gains["best_single"]
    best, base_rate = data.models[best_model], problem.base_rate_title
    rivals = Rivals(metric, base_rate, best, data.models[calibrated], learner.calibrates)
    combining = gains["best_calibrated"].estimate
    metrics = reported_metrics(problem, metric, data)
    intervals = importance_intervals(importance, _refits(data, learner, folds))
    events = problem.events(assessor.truth, trials["combiner"].prediction)
    return {
        "verdict": overall_verdict(gains, rivals),
        "held_out": {name: assessor.score_all(metrics, trial) for name, trial in trials.items()},
        "gain": describe_gains(gains, rivals),
        "gain_split": {
            "model": rivals.best_calibrated,
            "calibration": gains["best_single"].estimate - combining,
            "combining": combining,
        },
        "validation": {
            "scheme": describe_scheme(data),
            "splits": len(folds),
            "rows_scored": len(assessor.rows),
            "curve_method": "refit" if learner.budget.is_limited else problem.selection_name,
        },
        "importance_intervals": dict(zip(data.models, intervals.tolist(), strict=True)),
        "model_curve": model_curve(data, folds, learner),
        "calibration": calibration_curve(events),
    }


def _refits(data: Dataset, learner: Learner, folds: Sequence[Fold]) -> list[tuple[float, Floats]]:
    """Each refit's share of the rows, and its importance. Small fits make up for too few folds."""
    sizes = [len(fold.split.train) for fold in folds]
    formulas = [fold.fitted.formula for fold in folds]
    if len(folds) == 1 and data.n_rows >= _FEWEST_REFITS * _EXTRA_REFIT_ROWS:
        shuffled = np.random.default_rng(0).permutation(data.n_rows)
        extra = np.split(shuffled[: (_FEWEST_REFITS - 1) * _EXTRA_REFIT_ROWS], _FEWEST_REFITS - 1)
        sizes += map(len, extra)
        formulas += [learner.refit(data.take(np.sort(rows))).formula for rows in extra]
    shares = [size / data.n_rows for size in sizes]
    return list(zip(shares, importances_of(formulas, data), strict=True))
