"""The report of a fit. Callers get a plain dict; answers of 0.1.0 lack what is not required."""

from typing import Any, NotRequired

from typing_extensions import TypedDict

from stackweights.methods.method import MethodDetails
from stackweights.prior.answers import PriorReport
from stackweights.solvers.status import SolverSummary


class Verdict(TypedDict):
    code: str
    message: str


class GainEntry(TypedDict):
    """Positive when the combiner is the better one, whatever the metric's sign."""

    estimate: float
    interval: list[float]
    claimed: bool
    verdict: str


class GainSplit(TypedDict):
    """The gain over the best single model, in two parts."""

    model: str  # the best one after calibration
    calibration: float  # what that model gains alone
    combining: float  # what the others add


class Validation(TypedDict):
    scheme: str
    splits: int
    rows_scored: int
    curve_method: str


class CurvePoint(TypedDict):
    models: list[str]
    cost: float
    score: float


class CalibrationBin(TypedDict):
    predicted: float
    observed: float
    rows: int


class CalibrationCurve(TypedDict):
    event: str
    expected_error: float
    bins: list[CalibrationBin]


class ErrorCorrelation(TypedDict):
    models: list[str]
    matrix: list[list[float]]


class Unused(TypedDict):
    reason: str
    message: str


class ModelEntry(TypedDict):
    score: float | None  # null without labels
    coverage: NotRequired[float]
    loss_without: float | None
    score_if_down: NotRequired[float | None]
    algorithm: str | None
    unused: Unused | None


class HeldOutFindings(TypedDict):
    """From nested validation. All but the verdict are null when no rows were held out."""

    verdict: Verdict
    held_out: dict[str, dict[str, float]] | None
    gain: dict[str, GainEntry] | None
    gain_split: NotRequired[GainSplit | None]
    validation: Validation | None
    importance_intervals: dict[str, list[float]] | None
    model_curve: list[CurvePoint] | None
    calibration: CalibrationCurve | None


class Report(HeldOutFindings, MethodDetails):
    """What the combiner gains on held-out rows, and what each model adds."""

    problem: NotRequired[str]
    metric: str
    metric_parameters: NotRequired[dict[str, object]]
    higher_is_better: NotRequired[bool]
    fpr: NotRequired[float]
    importance: dict[str, float]
    best_model: str
    models: dict[str, ModelEntry]
    score_types: dict[str, str]
    error_correlation: ErrorCorrelation
    solver: SolverSummary
    prior: PriorReport | None
    rows: int
    effective_rows: float
    release: str
    columns: NotRequired[list[Any]]
    templates: NotRequired[dict[str, str]]  # of the reasons in an upload's `columns`
