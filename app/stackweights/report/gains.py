"""The report's headline, the gain over each baseline, and where the gain comes from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from stackweights.evaluation.report import Report
from stackweights.evaluation.verdict import NEGLIGIBLE, figure
from stackweights.report.measures import Measure
from stackweights.report.scales import Scale

_HEADLINES = {
    "better": "Combining improves {metric} by {combining} over {rival}.",
    "no_better_than_equal": (
        "Combining improves {metric} by {combining}, but equal weights may do as well."
    ),
    "calibration_only": (
        "The gain of {total} in {metric} may all come from calibrating one model, “{calibrated}”."
    ),
    "no_better_than_best_single": (
        "The combiner is no better than “{best}” alone, at {best_single} in {metric}."
    ),
    "worse_than_best_single": "The combiner is worse than “{best}” alone, by {total} in {metric}.",
    "no_better_than_base_rate": (
        "The combiner is no better than {blind}, at {base_rate} in {metric}."
    ),
}


@dataclass(frozen=True)
class Gain:
    baseline: str
    estimate: float
    interval: Sequence[float]
    claimed: bool
    scale: Scale

    @property
    def tone(self) -> str:
        if self.claimed:
            return "good"
        return "bad" if self.interval[1] < -NEGLIGIBLE else "unsure"

    @property
    def reading(self) -> str:
        return {"good": "better", "bad": "worse", "unsure": "no clear gain"}[self.tone]


@dataclass(frozen=True)
class Split:
    """The gain over the best model, as two steps on one axis."""

    model: str
    calibration: float
    combining: float
    tone: str  # of the second step

    @property
    def total(self) -> float:
        return self.calibration + self.combining

    @property
    def scale(self) -> Scale:
        ends = (0.0, self.calibration, self.total)
        return Scale(min(ends), max(*ends, min(ends) + NEGLIGIBLE), 1.0)


def has_labels(report: Report) -> bool:
    return any(model["score"] is not None for model in report["models"].values())


def headline(report: Report, measure: Measure, baselines: Mapping[str, str]) -> str:
    """One sentence with one number."""
    gain, held_out, split = report["gain"], report["held_out"], report.get("gain_split")
    if not has_labels(report):
        return "Without labels, nobody can know what this combiner gains."
    if not gain or not held_out:
        return "The combiner is fitted, but what it gains is unknown."
    total = gain["best_single"]["estimate"]
    return _HEADLINES[report["verdict"]["code"]].format(
        metric=measure.title,
        total=figure(abs(total)),
        combining=figure(split["combining"] if split else total),
        calibrated=split and split["model"],
        rival=baselines.get("best_calibrated", baselines["best_single"]),
        best=report["best_model"],
        blind=baselines["base_rate"],
        best_single=measure.show(held_out["best_single"][measure.name]),
        base_rate=measure.show(held_out["base_rate"][measure.name]),
    )


def gains_over(report: Report, measure: Measure, baselines: Mapping[str, str]) -> dict[str, Gain]:
    found, gains = report["gain"] or {}, {}
    for key, title in baselines.items():
        if gain := found.get(key):
            # One axis each: the gain over the base rate would dwarf the others.
            scale = Scale.covering(
                [0.0, gain["estimate"], *gain["interval"]], 0.1**measure.decimals
            )
            gains[key] = Gain(title, gain["estimate"], gain["interval"], gain["claimed"], scale)
    return gains


def split_of(report: Report, gains: Mapping[str, Gain]) -> Split | None:
    if not (split := report.get("gain_split")):
        return None
    tone = gains.get("best_calibrated", gains["best_single"]).tone
    return Split(split["model"], split["calibration"], split["combining"], tone)
