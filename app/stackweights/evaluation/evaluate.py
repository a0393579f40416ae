"""The part of the report that rests on held-out rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from stackweights.core.dataset import Dataset, Floats
from stackweights.core.scaling import Scaling
from stackweights.core.splits import describe_scheme
from stackweights.evaluation.contributions import losses_without, model_curve
from stackweights.evaluation.diagnostics import calibration_curve, importance_of
from stackweights.evaluation.held_out import HeldOutRows
from stackweights.evaluation.intervals import importance_intervals, independent_units, paired_gain
from stackweights.evaluation.validation import BASELINES, Fold, Predictions
from stackweights.evaluation.verdict import describe_gains, overall_verdict
from stackweights.methods.budget import Learner
from stackweights.methods.rules import model_probabilities
from stackweights.metrics.scoring import METRIC_NAMES, Metric

_FEWEST_REFITS = 4
_EXTRA_REFIT_ROWS = 10_000


@dataclass(frozen=True)
class Evaluation:
    """Fields of the report. All but the verdict are None when nothing was held out."""

    verdict: dict[str, str]
    held_out: dict[str, dict[str, float]] | None = None
    gain: dict[str, Any] | None = None
    validation: dict[str, Any] | None = None
    importance_intervals: dict[str, list[float]] | None = None
    model_curve: list[dict[str, Any]] | None = None
    calibration: dict[str, Any] | None = None
    losses_without: dict[int, float] = field(default_factory=dict)

    @classmethod
    def skipped(cls, reason: str) -> "Evaluation":
        return cls({"code": "not_evaluated", "message": f"The gain was not measured: {reason}."})


def evaluate(
    data: Dataset,
    learner: Learner,
    folds: Sequence[Fold],
    importance: Floats,
    best_model: int,
    scaling: Scaling,
) -> Evaluation:
    metric = learner.context.metric
    held_out = HeldOutRows(data, [fold.split.test for fold in folds])
    predictions = {
        name: Predictions.join([fold.predictions[name] for fold in folds])
        for name in ("combiner", *BASELINES)
    }
    units = independent_units(data, held_out.rows)
    ours = predictions["combiner"]
    gains = {
        name: paired_gain(held_out, units, metric, ours, predictions[name]) for name in BASELINES
    }
    # Folds may each pick another best model. The gap to the one that the verdict names shows
    # how much hangs on that choice.
    named = model_probabilities(data, best_model, scaling)[held_out.rows]
    luck = held_out.score(metric, Predictions(named, named.argmax(axis=1)))
    luck -= held_out.score(metric, predictions["best_single"])
    over_best = gains["best_single"].estimate - (luck if metric.higher_is_better else -luck)
    gains["best_single"] = gains["best_single"].with_doubt(luck)
    if metric.name == "average_precision":
        # On n rows a random ranking's average precision is up to log(n) / n above the base rate.
        n = len(held_out.rows) / len(folds)
        gains["base_rate"] = gains["base_rate"].with_doubt(2 * np.log(n) / n)
    is_alone = np.flatnonzero(importance).tolist() == [best_model]
    described = describe_gains(gains, metric, data.models[best_model], is_alone, over_best)
    metrics = _metrics_that_apply(metric)
    intervals = importance_intervals(importance, _refits(data, learner, folds))
    return Evaluation(
        verdict=overall_verdict(described),
        held_out={name: held_out.score_all(metrics, found) for name, found in predictions.items()},
        gain=described,
        validation={
            "scheme": describe_scheme(data),
            "splits": len(folds),
            "rows_scored": len(held_out.rows),
            "curve_method": "refit" if learner.budget.is_limited else "log_pool",
        },
        importance_intervals=dict(zip(data.models, intervals.tolist(), strict=True)),
        model_curve=model_curve(data, folds, learner),
        calibration=calibration_curve(held_out.truth, ours.probabilities),
        losses_without=losses_without(data, folds, metric, importance),
    )


def _metrics_that_apply(chosen: Metric) -> list[Metric]:
    """Recall at a false-positive rate applies only when the request names the rate."""
    plain = [Metric(name) for name in METRIC_NAMES if name != "recall_at_fpr"]
    return plain if chosen.fpr is None else [*plain, chosen]


def _refits(data: Dataset, learner: Learner, folds: Sequence[Fold]) -> list[tuple[float, Floats]]:
    """Each refit's share of the rows, and its importance. Small fits make up for too few folds."""
    sample = data.thinned(400_000)
    refits = [
        (len(fold.split.train) / data.n_rows, importance_of(fold.fitted.formula, sample))
        for fold in folds
    ]
    if len(refits) == 1 and data.n_rows >= _FEWEST_REFITS * _EXTRA_REFIT_ROWS:
        shuffled = np.random.default_rng(0).permutation(data.n_rows)
        for rows in shuffled[: (_FEWEST_REFITS - 1) * _EXTRA_REFIT_ROWS].reshape(
            -1, _EXTRA_REFIT_ROWS
        ):
            formula = learner.refit(data.take(np.sort(rows))).formula
            refits.append((len(rows) / data.n_rows, importance_of(formula, sample)))
    return refits
