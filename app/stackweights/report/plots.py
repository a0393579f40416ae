"""What the report's bar, interval and line charts show."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from stackweights.report.scales import Scale
from stackweights.report.wording import counted, number, share

Report = Mapping[str, Any]

BASELINES = {
    "best_single": "Best single model",
    "best_calibrated": "The same, calibrated",
    "equal": "Equal weights",
    "base_rate": "Class frequencies",
}
_LISTED_MODELS = 8
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Gain:
    baseline: str
    estimate: float
    interval: Sequence[float]
    claimed: bool

    @property
    def tone(self) -> str:
        if self.claimed:
            return "good"
        return "bad" if self.interval[1] < -_ROUNDING else "unsure"

    @property
    def reading(self) -> str:
        return {"good": "better", "bad": "worse", "unsure": "no clear gain"}[self.tone]

    @property
    def scale(self) -> Scale:
        # One axis each: the gain over the class frequencies would dwarf the other two.
        return Scale.covering([0.0, self.estimate, *self.interval], smallest_step=1e-4)


@dataclass(frozen=True)
class ModelRow:
    name: str
    importance: float
    interval: Sequence[float] | None
    score: float | None
    loss_without: float | None
    score_type: str
    unused: str | None  # why


@dataclass(frozen=True)
class Point:
    x: float
    y: float
    note: str
    radius: float = 3.5


@dataclass(frozen=True)
class LinePlot:
    points: list[Point]
    across: Scale
    up: Scale


def gains(report: Report) -> list[Gain]:
    found = report.get("gain") or {}
    return [
        Gain(title, gain["estimate"], gain["interval"], gain["claimed"])
        for key, title in BASELINES.items()
        if (gain := found.get(key))
    ]


def model_rows(report: Report) -> list[ModelRow]:
    """The most important first."""
    intervals = report.get("importance_intervals") or {}
    rows = []
    for name, importance in report["importance"].items():
        about = report["models"][name]
        row = ModelRow(
            name,
            importance,
            intervals.get(name),
            about["score"],
            about["loss_without"],
            report["score_types"][name],
            about["unused"] and about["unused"]["message"],
        )
        rows.append(row)
    return sorted(rows, key=lambda row: -row.importance)


def importance_scale(rows: Sequence[ModelRow]) -> Scale:
    widest = max(max([row.importance, *(row.interval or ())]) for row in rows)
    return Scale(0.0, 1.02 * widest, widest)


def model_curve(report: Report) -> LinePlot | None:
    steps = [step for step in report.get("model_curve") or () if step["score"] is not None]
    if len(steps) < 2:
        return None
    radius = 3.5 if len(steps) <= 40 else 2
    points = [Point(len(step["models"]), step["score"], _name_step(step), radius) for step in steps]
    return LinePlot(
        points,
        Scale.covering((point.x for point in points), smallest_step=1),
        Scale.covering(point.y for point in points),
    )


def _name_step(step: Mapping[str, Any]) -> str:
    names = step["models"]
    listed = ", ".join(names[:_LISTED_MODELS]) + ", …" * (len(names) > _LISTED_MODELS)
    return f"{number(step['score'])} with {counted(len(names), 'model')}: {listed}"


def reliability_diagram(report: Report) -> LinePlot | None:
    bins = (report.get("calibration") or {}).get("bins")
    if not bins:
        return None
    largest = max(group["rows"] for group in bins)
    points = [
        Point(
            group["predicted"],
            group["observed"],
            f"{counted(group['rows'], 'row')}: predicted {share(group['predicted'])}, "
            f"observed {share(group['observed'])}",
            round(2 + 2 * (group["rows"] / largest) ** 0.5, 1),
        )
        for group in bins
    ]
    # With a rare class, every point lies close to zero.
    scale = Scale.covering([0.0, *(max(point.x, point.y) for point in points)])
    if scale.high > 0.5 or scale.low < 0:
        scale = Scale(0.0, 1.0, 0.2)
    return LinePlot(points, scale, scale)
