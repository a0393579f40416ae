"""Schemas of fits and predictions, for OpenAPI."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from stackweights.evaluation.report import Report
from stackweights.fitting.options import FitOptions
from stackweights.inputs.layouts import LAYOUTS

Label = str | int | float | bool
_Rows = list[list[float]]
_Scores = list[_Rows] | _Rows | dict[str, _Rows | list[Label] | None] | list[dict[str, Any]]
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
    labels: list[Label] = Field(description="The true class of each sample.")


class Combiner(_Open):
    """Self-contained: it alone predicts, in any later release. `kind` decides its other fields."""

    format: int
    kind: str = Field(examples=["linear"])
    method: dict[str, Any] = Field(description="The method, with the values that were chosen.")
    models: list[str]
    required_models: list[str] = Field(description="The models whose scores prediction needs.")


class Notice(BaseModel):
    code: str
    message: str


class FitAnswer(BaseModel):
    id: str | None = Field(description="Null with `store: false`.")
    combiner: Combiner
    report: Report
    warnings: list[Notice]


class PredictBody(_Closed):
    combiner: Combiner | str = Field(description="A combiner, or the id of a stored one.")
    scores: _Scores = Field(
        description="As in a fit. A bare array follows the combiner's `models`; by name, unused "
        "models may be left out or null."
    )
    threshold: float | None = Field(
        None, ge=0, le=1, description="For two classes: overrides the combiner's decision rule."
    )
    layout: _Layout | None = None


class Prediction(BaseModel):
    labels: list[Label] = Field(description="By the decision rule: not always the most probable.")
    probabilities: _Rows = Field(description="`[sample][class]`.")
    classes: list[Label]
    ids: list[Label | None] | None = _optional("For uploaded files: their id column, if any.")
    warnings: list[Notice] | None = _optional("For uploaded files.")
