"""A report's metrics as a page shows them, and the table of held-out scores."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from statistics import median

from stackweights.evaluation.report import Report
from stackweights.metrics.metric import METRICS
from stackweights.problems.problem import Problem
from stackweights.report.wording import METRIC_NAMES, decimals_for, number, signed, text


@dataclass(frozen=True)
class Measure:
    name: str
    higher_is_better: bool | None  # unknown for a user's own, where only its name was kept
    parameters: Mapping[str, object] = field(default_factory=dict)
    decimals: int = 4

    @classmethod
    def named(cls, name: str, size: float | None) -> "Measure":
        """`size` is a typical score."""
        known = (kind.higher_is_better for kind in METRICS if kind.name == name)
        return cls(name, next(known, None), decimals=decimals_for(size))

    @classmethod
    def of_fit(cls, report: Report) -> "Measure":
        """A report of 0.1.0 states no direction, and `fpr` as its only parameter."""
        name, held_out = report["metric"], report["held_out"]
        alone = report["models"][report["best_model"]]["score"]
        blind = held_out["base_rate"][name] if held_out else 0.0
        # Either may be all but zero: a perfect model's loss, or the base rate's kappa.
        usual = cls.named(name, max(abs(alone or 0.0), abs(blind or 0.0) / 100))
        return cls(
            name,
            report.get("higher_is_better", usual.higher_is_better),
            report.get("metric_parameters") or ({"fpr": report["fpr"]} if "fpr" in report else {}),
            usual.decimals,
        )

    @property
    def title(self) -> str:
        return METRIC_NAMES.get(self.name, self.name)

    @property
    def direction(self) -> str:
        words = {True: "higher is better", False: "lower is better", None: "your own metric"}
        return words[self.higher_is_better]

    @property
    def settings(self) -> str:
        return ", ".join(f"{name} {text(value)}" for name, value in self.parameters.items())

    def show(self, value: float | None) -> str:
        return number(value, self.decimals)

    def show_gain(self, value: float | None) -> str:
        return signed(value, self.decimals)


@dataclass(frozen=True)
class ScoreRow:
    measure: Measure
    scores: list[float | None]  # the combiner's, then each baseline's

    @property
    def best(self) -> float | None:
        pick = max if self.measure.higher_is_better else min
        return pick((score for score in self.scores if score is not None), default=None)


def baselines_of(report: Report, problem: Problem) -> dict[str, str]:
    """What the combiner was compared with, as a sentence calls each."""
    titles = {
        "best_single": "the best model",
        "best_calibrated": "the best calibrated model",
        "equal": "equal weights",
        "base_rate": problem.base_rate_title,
    }
    held_out = report["held_out"] or {}
    # A method that calibrates nothing has the same baseline under both names.
    if held_out.get("best_calibrated") == held_out.get("best_single"):
        del titles["best_calibrated"]
    return {key: title for key, title in titles.items() if key in held_out}


def score_rows(report: Report, baselines: Mapping[str, str]) -> list[ScoreRow]:
    """The fit's own metric first."""
    held_out, own = report["held_out"], Measure.of_fit(report)
    if not held_out:
        return []
    rows = []
    for name in dict.fromkeys([own.name, *held_out["combiner"]]):
        scores = [held_out[key].get(name) for key in ("combiner", *baselines)]
        size = median(abs(score or 0.0) for score in scores)
        rows.append(ScoreRow(own if name == own.name else Measure.named(name, size), scores))
    return rows
