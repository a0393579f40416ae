"""Schemas of fits and predictions. They only document: `request.py` does the checking."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from stackweights.inputs.layouts import LAYOUTS
from stackweights.methods.registry import METHOD_NAMES
from stackweights.metrics.scoring import METRIC_NAMES

Label = str | int | float | bool
_Rows = list[list[float]]
_Scores = list[_Rows] | _Rows | dict[str, _Rows | list[Label] | None] | list[dict[str, Any]]
_Layout = Annotated[str, Field(json_schema_extra={"enum": [*LAYOUTS]})]
_MethodName = Annotated[str, Field(json_schema_extra={"enum": [*METHOD_NAMES]})]
_MetricName = Annotated[str, Field(json_schema_extra={"enum": [*METRIC_NAMES]})]


def _optional(description: str) -> Any:
    return Field(None, description=description)


class _Closed(BaseModel):
    model_config = ConfigDict(extra="forbid")


class _Open(BaseModel):
    model_config = ConfigDict(extra="allow")


class Method(_Open):
    """A method with its options.

    `linear`, `type1`, `type2`, `type3`: `type`, `tying`, `loss`, `penalty`, `l1_ratio`, `p`,
    `lambda`, `constraint`. `ensemsp`: `lambda1`, `lambda2`, `similarity`, `exclude`.
    `lpboost`: `lambda1`. `greedy`: `rounds`. A `lambda` that is left out is cross-validated.
    """

    name: _MethodName


class Metric(_Closed):
    name: _MetricName
    fpr: float | None = _optional("The false-positive rate of `recall_at_fpr`.")


class GivenOrdering(_Closed):
    better: str
    worse: str
    reliability: float = Field(1.0, ge=-1, le=1)


class FitBody(_Closed):
    scores: _Scores = Field(
        description="Out-of-fold scores as `[sample][model][class]`; or `[sample][model]`, the "
        "positive class's score; or an object from model name to `[sample][class]`, `[sample]` "
        "scores or `[sample]` predicted labels; or a data frame as a list of records."
    )
    labels: list[Label] = Field(description="The true class of each sample.")
    models: list[str] | None = _optional("Names. Default `model_0`, `model_1`, ...")
    classes: list[Label] | None = _optional("The class axis. Default: the sorted distinct labels.")
    positive_class: Label | None = _optional("Default: the last of `classes`.")
    score_types: dict[str, Literal["probability", "percent", "margin", "vote"]] | None = _optional(
        "By model name. Default: recognised from the scores."
    )
    layout: _Layout = Field("sample_model_class", description="The order of the axes of `scores`.")
    method: _MethodName | Method = "auto"
    metric: _MetricName | Metric | None = _optional(
        "What to optimise and choose by. Default `log_loss`; `accuracy` for the papers' methods."
    )
    sample_weight: list[float] | None = _optional("One for each sample.")
    folds: list[Label] | None = _optional("Each sample's fold. Validation keeps to them.")
    groups: list[Label] | None = _optional("Each sample's group. Validation keeps groups whole.")
    time: list[float | str] | None = _optional(
        "Numbers or ISO 8601. Validation trains only on rows earlier than those it scores."
    )
    max_models: int | None = Field(None, ge=1, description="Use at most this many models.")
    costs: dict[str, float] | list[float] | None = _optional("The cost of running each model.")
    max_cost: float | None = _optional("The most that the models used may cost together.")
    algorithms: dict[str, str] | None = _optional(
        "From model name to algorithm, for the prior. Default: recognised from the name."
    )
    meta: dict[str, float] | None = _optional("Meta-features for the prior: see `/meta-features`.")
    features: list[list[Label | None]] | None = _optional(
        "Raw features `[sample][feature]`, from which `meta` is computed."
    )
    orderings: list[GivenOrdering] | None = _optional("By model name, in place of the prior.")
    prior: bool = Field(True, description="`false` keeps stored history out of the fit.")
    evaluate: bool = Field(True, description="`false` skips `report.held_out`.")
    store: bool = Field(True, description="Keep the combiner and its report, never the scores.")
    seed: int = Field(0, ge=0)


class Combiner(_Open):
    """Self-contained: it alone predicts, in any later release. `kind` decides its other fields."""

    format: int
    kind: str = Field(examples=["linear"])
    method: dict[str, Any] = Field(description="The method, with the values that were chosen.")
    models: list[str]
    classes: list[Label]
    required_models: list[str] = Field(description="The models whose scores prediction needs.")


class Solver(BaseModel):
    status: str
    objective: float | None
    gap: float | None
    iterations: int
    seconds: float


class Verdict(BaseModel):
    code: str
    message: str


class Report(_Open):
    verdict: Verdict
    metric: str
    importance: dict[str, float] = Field(description="Each model's share of the absolute weight.")
    held_out: dict[str, dict[str, float | None]] | None = Field(
        description="Every metric of `combiner`, `equal`, `best_single` and `base_rate`, from "
        "nested validation. Null with too few rows, or with `evaluate: false`."
    )
    solver: Solver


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
