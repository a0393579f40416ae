"""Challengers against an incumbent, and models against their past, on rows that none has seen."""

from collections.abc import Sequence

import numpy as np
from typing_extensions import TypedDict

from stackweights.core.dataset import Dataset
from stackweights.core.errors import show, word
from stackweights.evaluation.assessment import Assessor
from stackweights.evaluation.intervals import Gain, independent_units
from stackweights.evaluation.report import Verdict
from stackweights.evaluation.verdict import NEGLIGIBLE, figure
from stackweights.metrics.metric import Metric, Trial

_ERROR_RATE = 0.05
# A model is called worse by mistake in at most this share of evaluations.
_FALSE_DRIFT_RATE = 0.01
_RESAMPLES = 40
_FEWEST_UNITS = 10  # resampling fewer says little of their spread


class PairedGain(TypedDict):
    """Over the first combiner. Positive when this one is better, whatever the metric's sign."""

    estimate: float
    interval: list[float]
    claimed: bool


def paired_gains(assessor: Assessor, metric: Metric, trials: Sequence[Trial]) -> list[PairedGain]:
    """Of each trial after the first. The intervals hold all together (Bonferroni)."""
    incumbent, *challengers = trials
    confidence = 1 - _ERROR_RATE / max(1, len(challengers))
    return [_entry(assessor.gain(metric, one, incumbent, confidence)) for one in challengers]


def _entry(gain: Gain) -> PairedGain:
    interval = [gain.low, gain.high]
    return {"estimate": gain.estimate, "interval": interval, "claimed": gain.low > NEGLIGIBLE}


def judge(
    names: Sequence[str], gains: Sequence[PairedGain], metric: Metric, score: float
) -> Verdict:
    """`score` is the first combiner's; `gains` are those of the others."""
    incumbent = show(names[0])
    if not gains:
        message = f"{incumbent} scores {figure(score)} in {metric.title}."
        return {"code": "scored", "message": word(message)}
    name, best = max(
        zip(names[1:], gains, strict=True), key=lambda one: (one[1]["claimed"], one[1]["estimate"])
    )
    low, high = best["interval"]
    among = f", allowing for {len(gains)} challengers" if len(gains) > 1 else ""
    interval = f"(95% interval {figure(low)} to {figure(high)}{among})"
    size = figure(best["estimate"])
    if best["claimed"]:
        code = "better"
        message = f"{show(name)} beats {incumbent} by {size} in {metric.title} {interval}."
    else:
        is_worse = all(gain["interval"][1] < -NEGLIGIBLE for gain in gains)
        code = "worse" if is_worse else "no_difference_shown"
        subject = f"{show(name)}, the best challenger," if among else show(name)
        finding = "is worse than" if is_worse else "is not shown to be better than"
        message = (
            f"{subject} {finding} {incumbent}: its gain in {metric.title} is {size} {interval}."
        )
    return {"code": code, "message": word(message)}


def has_worsened(
    metric: Metric, data: Dataset, trial: Trial, before: float, rows_before: float, n_models: int
) -> bool:
    """Whether a model's loss has grown by more than the luck of both samples explains."""
    from scipy.special import stdtrit

    weights, score = data.weights, metric.scorer(trial)
    growth = metric.as_loss(score(weights)) - metric.as_loss(before)
    units = independent_units(data, np.arange(data.n_rows))
    effective_units = 1 / float(np.sum(np.bincount(units, weights) ** 2))
    if not growth > NEGLIGIBLE or effective_units < _FEWEST_UNITS:
        return False
    rng = np.random.default_rng(0)
    drawn = (weights * rng.standard_exponential(units.max() + 1)[units] for _ in range(_RESAMPLES))
    variance = float(np.var([score(one / one.sum()) for one in drawn], ddof=1))
    # The fit's rows are taken to have varied as these do.
    variance *= 1 + data.effective_rows / rows_before
    quantile = stdtrit(min(effective_units, _RESAMPLES) - 1, 1 - _FALSE_DRIFT_RATE / n_models)
    return bool(growth > quantile * np.sqrt(variance))
