"""What the report's bar and line charts show."""

from collections.abc import Sequence
from dataclasses import dataclass

from stackweights.combiner.combiner import Combiner
from stackweights.evaluation.report import CalibrationCurve, CurvePoint, ModelEntry, Report
from stackweights.report.measures import Measure
from stackweights.report.scales import Scale
from stackweights.report.wording import capital, counted, number, score, share, text

_LISTED_MODELS = 8
_ON_THE_LINE = "On the dashed line, what is given 70% happens 70% of the time."
_TRUSTED = "Can the probabilities be trusted"
# By event: the heading, what the diagonal means, and the titles of the two axes.
_RELIABILITY = {
    "positive_class": (
        _TRUSTED,
        _ON_THE_LINE,
        "Predicted probability",
        "Share of rows that were {positive}",
    ),
    "most_probable_class": (
        _TRUSTED,
        _ON_THE_LINE,
        "Probability of the likeliest class",
        "Share of rows where it was right",
    ),
    "each_label": (
        _TRUSTED,
        _ON_THE_LINE,
        "Predicted probability of a label",
        "Share of cases that had it",
    ),
    "below_quantile": (
        "Do the quantiles cover what they should",
        "On the dashed line, 90% of the values fall below the 0.9 quantile.",
        "Level",
        "Share of values below the quantile",
    ),
    "value": (
        "Predicted against observed",
        "Each point is a group of rows. On the dashed line, its predictions are right on average.",
        "Mean prediction",
        "Mean observed value",
    ),
}


@dataclass(frozen=True)
class ModelRow:
    name: str
    importance: float
    interval: Sequence[float] | None
    score_type: str
    entry: ModelEntry


@dataclass(frozen=True)
class Point:
    x: float
    y: float
    note: str
    radius: float = 3.5
    mark: str = ""  # printed beside it


@dataclass(frozen=True)
class LinePlot:
    points: list[Point]
    across: Scale
    up: Scale
    across_title: str
    up_title: str


@dataclass(frozen=True)
class Reliability:
    heading: str
    lead: str
    plot: LinePlot


def model_rows(report: Report) -> list[ModelRow]:
    """The most important first."""
    intervals, types = report["importance_intervals"] or {}, report["score_types"]
    rows = [
        ModelRow(name, importance, intervals.get(name), types[name], report["models"][name])
        for name, importance in report["importance"].items()
    ]
    return sorted(rows, key=lambda row: -row.importance)


def importance_scale(rows: Sequence[ModelRow]) -> Scale:
    widest = max(max([row.importance, *(row.interval or ())]) for row in rows)
    return Scale(0.0, 1.02 * widest, widest)


def model_curve(report: Report, measure: Measure) -> LinePlot | None:
    steps = [step for step in report["model_curve"] or () if step["score"] is not None]
    if len(steps) < 2:
        return None
    points = [
        Point(len(step["models"]), step["score"], _name_step(step, measure)) for step in steps
    ]
    return LinePlot(
        points,
        Scale.covering((point.x for point in points), smallest_step=1),
        Scale.covering((point.y for point in points), 0.1**measure.decimals),
        "Models used",
        f"{capital(measure.title)} ({measure.direction})",
    )


def _name_step(step: CurvePoint, measure: Measure) -> str:
    names = step["models"]
    listed = ", ".join(names[:_LISTED_MODELS]) + ", …" * (len(names) > _LISTED_MODELS)
    return f"{measure.show(step['score'])} with {counted(len(names), 'model')}: {listed}"


def reliability(curve: CalibrationCurve | None, combiner: Combiner) -> Reliability | None:
    if not curve or not curve["bins"]:
        return None
    heading, meaning, across, up = _RELIABILITY[curve["event"]]
    is_share, error = curve["event"] != "value", curve["expected_error"]
    show, largest = share if is_share else score, max(group["rows"] for group in curve["bins"])
    points = [
        Point(
            group["predicted"],
            group["observed"],
            f"{counted(group['rows'], 'row')}: predicted {show(group['predicted'])}, "
            f"observed {show(group['observed'])}",
            round(2 + 2 * (group["rows"] / largest) ** 0.5, 1),
        )
        for group in curve["bins"]
    ]
    values = [value for point in points for value in (point.x, point.y)]
    scale = _scale_of_shares(values) if is_share else Scale.covering(values, 1e-12)
    off = f"{number(100 * error, 1)} percentage points" if is_share else score(error)
    positive = text(combiner.positive_class) if curve["event"] == "positive_class" else ""
    plot = LinePlot(points, scale, scale, across, up.format(positive=positive))
    return Reliability(heading, f"{meaning} These points are {off} from it on average.", plot)


def _scale_of_shares(values: Sequence[float]) -> Scale:
    # With a rare class, every point lies close to zero.
    scale = Scale.covering([0.0, *values])
    return scale if scale.low >= 0 and scale.high <= 0.5 else Scale(0.0, 1.0, 0.2)
