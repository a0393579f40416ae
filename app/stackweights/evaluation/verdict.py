"""What the gains amount to, in one sentence."""

from collections.abc import Mapping
from dataclasses import dataclass

from stackweights.core.errors import Wording, show, word
from stackweights.evaluation.intervals import Gain
from stackweights.evaluation.report import GainEntry, Verdict
from stackweights.metrics.metric import Metric

NEGLIGIBLE = 1e-9
_ONE_MODEL = "«max_models» 1"


@dataclass(frozen=True)
class Rivals:
    """What a sentence calls the baselines."""

    metric: Metric
    base_rate: str
    best_model: str
    best_calibrated: str  # the model
    is_calibrated: bool  # whether the method calibrates at all

    def title(self, name: str) -> str:
        if name == "best_single":
            is_tuned = self.metric.has_decision_rule and not self.metric.decides_for_every_method
            is_tuned &= self.metric.name != "accuracy"
            return f"model {show(self.best_model)} alone{' at its default threshold' * is_tuned}"
        if name == "best_calibrated":
            calibrated = " and calibrated" * self.is_calibrated
            return f"model {show(self.best_calibrated)} alone{calibrated}"
        return "equal weights" if name == "equal" else self.base_rate


def describe_gains(gains: Mapping[str, Gain], rivals: Rivals) -> dict[str, GainEntry]:
    return {
        name: {
            "estimate": gain.estimate,
            "interval": [gain.low, gain.high],
            "claimed": gain.is_claimed,
            "verdict": word(_sentence(gain, rivals, name)),
        }
        for name, gain in gains.items()
    }


def overall_verdict(gains: Mapping[str, Gain], rivals: Rivals) -> Verdict:
    """The most sobering of the gains. Neither useless models nor recalibration is combining."""
    combining = gains["best_calibrated"]
    if not gains["base_rate"].is_claimed:
        code, message = (
            "no_better_than_base_rate",
            _sentence(gains["base_rate"], rivals, "base_rate"),
        )
    elif not gains["best_single"].is_claimed:
        code = "worse_than" if gains["best_single"].is_lost else "no_better_than"
        code, message = (
            f"{code}_best_single",
            _sentence(gains["best_single"], rivals, "best_single"),
        )
    elif not combining.is_claimed:
        code = "calibration_only"
        message = (
            f"No gain from combining was shown: over {rivals.title('best_calibrated')}, which "
            f"{_ONE_MODEL} gives you, {_figures(combining, rivals.metric)}."
        )
    elif not gains["equal"].is_claimed:
        code = "no_better_than_equal"
        beats = _sentence(combining, rivals, "best_calibrated").removesuffix(".")
        message = f"{beats}, but is no better than equal weights."
    else:
        code, message = "better", _sentence(combining, rivals, "best_calibrated")
    return {"code": code, "message": word(message)}


def verdict_in(verdict: Verdict, wording: Wording) -> str:
    """Its sentence as an entrance says it. A report holds the text, and not the template."""
    return verdict["message"].replace(word(_ONE_MODEL), word(_ONE_MODEL, wording))


def _sentence(gain: Gain, rivals: Rivals, name: str) -> str:
    rival, figures = rivals.title(name), _figures(gain, rivals.metric)
    if gain.is_claimed:
        size = f"{figure(gain.estimate)} in {rivals.metric.title}"
        return f"The combiner beats {rival} by {size} {_interval(gain)}."
    if name == "base_rate":
        return f"The combiner does not beat {rival}: {figures}."
    if gain.is_lost:
        return f"The combiner is no better than {rival}, and in fact worse: {figures}."
    return f"On this evidence the combiner is no better than {rival}: {figures}."


def _figures(gain: Gain, metric: Metric) -> str:
    return f"its gain in {metric.title} is {figure(gain.estimate)} {_interval(gain)}"


def _interval(gain: Gain) -> str:
    return f"(95% interval {figure(gain.low)} to {figure(gain.high)})"


def figure(value: float) -> str:
    if 1e3 <= abs(value) < 1e9:
        return f"{value:,.0f}"
    if 0.001 <= abs(value) < 1:
        return f"{value:.4f}"
    return f"{value + 0.0:.4g}" if abs(value) >= 1 else f"{value + 0.0:.2g}"
