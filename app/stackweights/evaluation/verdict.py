"""What the gains amount to, in one sentence."""

from collections.abc import Mapping

from stackweights.core.errors import show, word
from stackweights.evaluation.intervals import Gain
from stackweights.evaluation.report import GainEntry, Verdict
from stackweights.metrics.metric import Metric

# A gain below this is rounding: the two predictors are the same.
_NEGLIGIBLE = 1e-9


def describe_gains(
    gains: Mapping[str, Gain],
    metric: Metric,
    base_rate: str,
    best_model: str,
    is_alone: bool,
    over_best_model: float,
) -> dict[str, GainEntry]:
    """The report's `gain`. `is_alone` says that the combiner uses no model but the best.

    `over_best_model` is the gain over that model on every fold, whichever each fold chose.
    """
    rivals = {
        "best_single": f"model {show(best_model)} alone",
        "equal": "equal weights",
        "base_rate": base_rate,
    }
    # Say so where the gain need not come from combining.
    if is_alone and gains["best_single"].low > _NEGLIGIBLE:
        rivals["best_single"] = f"the raw scores of {show(best_model)}, the one model that it uses,"
    elif metric.needs_labels and metric.name != "accuracy":
        rivals["best_single"] += " at its default threshold"
    asides = {}
    if _figure(over_best_model) != _figure(gains["best_single"].estimate):
        asides["best_single"] = (
            f"; some folds chose another model, and over {show(best_model)} itself the gain is "
            f"{_figure(over_best_model)}"
        )
    return {
        name: {
            "estimate": gain.estimate,
            "interval": [gain.low, gain.high],
            "claimed": gain.low > _NEGLIGIBLE,
            "verdict": word(_sentence(gain, metric, rivals[name], asides.get(name, ""), name)),
        }
        for name, gain in gains.items()
    }


def overall_verdict(gains: Mapping[str, GainEntry]) -> Verdict:
    """The most sobering of the described gains. Beating useless models is no achievement."""
    for name in ("base_rate", "best_single"):
        if not gains[name]["claimed"]:
            worse = name == "best_single" and gains[name]["interval"][1] < -_NEGLIGIBLE
            code = f"worse_than_{name}" if worse else f"no_better_than_{name}"
            return {"code": code, "message": gains[name]["verdict"]}
    if gains["equal"]["claimed"]:
        return {"code": "better", "message": gains["best_single"]["verdict"]}
    message = f"{gains['best_single']['verdict'][:-1]}, but is no better than equal weights."
    return {"code": "no_better_than_equal", "message": message}


def _sentence(gain: Gain, metric: Metric, rival: str, aside: str, name: str) -> str:
    words = metric.title
    interval = f"95% interval {_figure(gain.low)} to {_figure(gain.high)}{aside}"
    if gain.low > _NEGLIGIBLE:
        return f"The combiner beats {rival} by {_figure(gain.estimate)} in {words} ({interval})."
    figures = f"its gain in {words} is {_figure(gain.estimate)} ({interval})"
    if name == "base_rate":
        return f"The combiner does not beat {rival}: {figures}."
    if gain.high < -_NEGLIGIBLE:
        return f"The combiner is no better than {rival}, and in fact worse: {figures}."
    return f"On this evidence the combiner is no better than {rival}: {figures}."


def _figure(value: float) -> str:
    if abs(value) <= _NEGLIGIBLE:
        return "0"
    return f"{value:.4f}" if abs(value) >= 0.001 else f"{value:.2g}"
