"""Schemas of fits, predictions and evaluations, for OpenAPI."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from stackweights.core.errors import Notice
from stackweights.core.validation import Documented
from stackweights.evaluation.report import Report, Verdict
from stackweights.fitting import option_schemas
from stackweights.fitting.options import FitOptions
from stackweights.inputs.layouts import LAYOUTS

Label = str | int | float | bool
_Rows = list[list[float | None]]
_Labels = list[Label | None] | list[list[int]]
_Scores = list[_Rows] | _Rows | dict[str, _Rows | list[Label | None] | None] | list[dict[str, Any]]
_Missing = Literal["error", "skip"]
_Layout = Annotated[str, Field(json_schema_extra={"enum": [*LAYOUTS]})]


def _optional(description: str) -> Any:
    return Field(None, description=description)


class _Closed(BaseModel):
    model_config = ConfigDict(extra="forbid")


class _Open(BaseModel):
    model_config = ConfigDict(extra="allow")


class FitBody(FitOptions):
    scores: _Scores = Field(
        description="Out-of-fold scores as `[sample][model][class]`; or `[sample][model]`, the "
        "positive class's score; or an object from model name to `[sample][class]`, `[sample]` "
        "scores or `[sample]` predicted labels; or a data frame as a list of records."
    )
    labels: _Labels = Field(description="Each sample's true class, number, or row of 0 and 1.")


class Combiner(_Open):
    """Self-contained: it alone predicts, in any later release. `kind` decides its other fields."""

    format: int
    kind: str = Field(examples=["linear"])
    method: dict[str, Any] = Field(description="The method, with the values that were chosen.")
    models: list[str]
    required_models: list[str] = Field(description="The models whose scores prediction needs.")


class NoReport(_Closed):
    """Of a combiner that was uploaded alone."""

    verdict: Verdict
    held_out: None


class FitAnswer(BaseModel):
    id: str | None = Field(description="Null with `store: false`.")
    name: str | None = _optional("If it was given one.")
    version: int | None = _optional("Its number under that name.")
    combiner: Combiner
    report: Report | NoReport
    held_out_predictions: dict[str, Any] | None = _optional("With `return_held_out`; not stored.")
    warnings: list[Notice]


class PredictBody(_Closed):
    combiner: Combiner | str = Field(description="A combiner, or its id or reference.")
    scores: _Scores = Field(
        description="As in a fit. A bare array follows the combiner's `models`; by name, unused "
        "models may be left out or null."
    )
    threshold: float | None = Field(
        None, ge=0, le=1, description="For two classes: overrides the combiner's decision rule."
    )
    layout: _Layout | None = None
    missing: _Missing | None = _optional("With `skip`, any model may be null or left out.")
    abstain: Label | None = _optional("A value that means no score.")
    coverage: float | None = Field(
        None, gt=0, lt=1, description="Adds conformal `sets` of classes, or `lower` and `upper`."
    )


class Prediction(BaseModel):
    """It has `labels`, `probabilities` and `classes`, or else `predictions`."""

    labels: _Labels | None = _optional("By the decision rule: not always the most probable.")
    probabilities: list[list[float]] | None = _optional("`[sample][class]`.")
    classes: list[Label] | None = None
    predictions: list[float] | list[list[float]] | None = _optional("Or `[sample][level]`.")
    levels: list[float] | None = None
    sets: list[list[Label]] | None = None
    lower: list[float] | None = None
    upper: list[float] | None = None
    ids: list[Label | None] | None = _optional("For uploaded files: their id column, if any.")
    fallback_rows: list[int] | None = _optional("With `skip`: the rows that got the base rate.")
    warnings: list[Notice]
    id: str | None = Field(description="The stored combiner that served it.")
    name: str | None = None
    version: int | None = None


class EvaluateBody(_Closed):
    combiners: list[str | Combiner] = Field(
        min_length=1, description="References or documents: the one in service, then challengers."
    )
    scores: _Scores = Field(description="On rows that came after the fits, as for `/predict`.")
    labels: _Labels
    metric: Annotated[Any, Documented(option_schemas.metric)] = _optional(
        "Default: the one that the first combiner was fitted for."
    )
    sample_weight: list[float] | None = None
    groups: list[Label] | None = _optional("The intervals take each group as one unit.")
    time: list[float | str] | None = _optional("The intervals allow for errors that come in runs.")
    missing: _Missing | None = _optional("As in a fit.")
    abstain: Label | None = _optional("As in a fit.")
    layout: _Layout | None = None
