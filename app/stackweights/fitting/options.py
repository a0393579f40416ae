"""The one declaration of a fit's options. Keywords, flags and OpenAPI all come from it."""

import inspect
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from stackweights.core.validation import Documented, Number, Switch, Text, Whole
from stackweights.fitting import option_schemas as schemas

_Function = TypeVar("_Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class Flag:
    """How an option is typed as a flag. Without one, it is `--its-name` with JSON or text."""

    metavar: str = "VALUE"
    form: Literal["json", "text", "integer", "number", "list", "numbers", "pairs", "repeated"] = (
        "json"
    )
    name: str | None = None


class FromFiles:
    """Marks an option that the command reads from files, and that so has no flag of its own."""


def about(description: str, **bounds: Any) -> Any:
    return Field(description=description, **bounds)


class FitOptions(BaseModel):
    """A field of type `Any` takes arrays and frames too, and is checked against the data."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    problem: Annotated[
        Any,
        Documented(schemas.problem),
        about("What is predicted. Default: recognised from the labels."),
        Flag("KIND", "text"),
    ] = None
    method: Annotated[
        Any,
        Documented(schemas.method),
        about("How to combine: a name, or an object with `name` and options. Default `auto`."),
        Flag("M", "text"),
    ] = None
    metric: Annotated[
        Any,
        Documented(schemas.metric),
        about(
            "What to optimise and choose by: a name, or an object with `name` and parameters. "
            "Default: the problem's, and `accuracy` for the papers' methods."
        ),
        Flag("M", "text"),
    ] = None
    models: Annotated[
        Any,
        Documented(lambda: list[str] | None),
        about("The models' names. Default `model_0`, `model_1`, ..."),
        Flag("A,B,...", "list"),
    ] = None
    classes: Annotated[
        Any,
        Documented(lambda: list[schemas.Label] | None),
        about("All classes, in the order of the scores. Default: the sorted distinct labels."),
        Flag("A,B,...", "list"),
    ] = None
    levels: Annotated[
        Any,
        Documented(lambda: list[float] | None),
        about("The quantiles that each model predicts, such as 0.1, 0.5 and 0.9."),
        Flag("Q,Q,...", "numbers"),
    ] = None
    positive_class: Annotated[
        Any,
        Documented(lambda: schemas.Label | None),
        about("The class that one column of scores is for. Default: the last of `classes`."),
        Flag("CLASS", "text"),
    ] = None
    score_types: Annotated[
        Any,
        Documented(schemas.score_types),
        about("probability, percent, margin or vote, for all or by model. Default: recognised."),
        Flag("[MODEL=]TYPE", "repeated", "--score-type"),
    ] = None
    layout: Annotated[
        Any,
        Documented(schemas.layout),
        about("The order of the axes of `scores`. Default `sample_model_class`."),
        Flag("L", "text"),
    ] = None
    missing: Annotated[
        Any,
        Documented(schemas.missing),
        about("`skip` reads null and NaN as no score, or no label. Default `error`."),
        Flag("error|skip", "text"),
    ] = None
    abstain: Annotated[
        Any,
        Documented(lambda: schemas.Label | None),
        about("A value among the scores, such as -1, that means no score. It implies `skip`."),
    ] = None
    sample_weight: Annotated[
        Any, Documented(lambda: list[float] | None), about("One for each sample."), FromFiles
    ] = None
    folds: Annotated[
        Any,
        Documented(lambda: list[schemas.Label] | None),
        about("Each sample's fold. Validation keeps to them."),
        FromFiles,
    ] = None
    groups: Annotated[
        Any,
        Documented(lambda: list[schemas.Label] | None),
        about("Each sample's group. Validation keeps groups whole."),
        FromFiles,
    ] = None
    time: Annotated[
        Any,
        Documented(lambda: list[float | str] | None),
        about("Numbers or ISO 8601. Validation trains only on rows earlier than those it scores."),
        FromFiles,
    ] = None
    half_life: Annotated[
        Any,
        Documented(lambda: float | str | None),
        about(
            "A row counts half as much for each such span before the latest row: a number in the "
            "units of `time`, an ISO 8601 duration, or `none`. Default: `auto` chooses."
        ),
        Flag("SPAN", "text"),
    ] = None
    max_models: Annotated[
        Whole | None, about("Use at most this many models.", ge=1, lt=2**63), Flag("N", "integer")
    ] = None
    costs: Annotated[
        Any,
        Documented(lambda: dict[str, float] | list[float] | None),
        about("The cost of running each model."),
        Flag("MODEL=COST", "pairs", "--cost"),
    ] = None
    max_cost: Annotated[
        Number | None,
        about("The most that the models used may cost together.", ge=0),
        Flag("COST", "number"),
    ] = None
    algorithms: Annotated[
        Any,
        Documented(lambda: dict[str, str] | list[str] | None),
        about("Each model's algorithm, for the prior. Default: recognised from its name."),
        Flag("MODEL=NAME", "repeated", "--algorithm"),
    ] = None
    meta: Annotated[
        Any,
        Documented(lambda: dict[str, float] | None),
        about("Meta-features, for the prior."),
        Flag("NAME=VALUE", "pairs"),
    ] = None
    features: Annotated[
        Any,
        Documented(lambda: list[list[schemas.Label | None]] | None),
        about("Raw features `[sample][feature]`, from which `meta` is computed."),
        FromFiles,
    ] = None
    orderings: Annotated[
        Any,
        Documented(lambda: list[schemas.GivenOrdering] | None),
        about("Which models are better than which, in place of the prior."),
        Flag("BETTER,WORSE[,Q]", "repeated", "--ordering"),
    ] = None
    prior: Annotated[Switch, about("Whether past tasks may guide the fit.")] = True
    evaluate: Annotated[Switch, about("Whether to measure the gain on held-out rows.")] = True
    return_held_out: Annotated[
        Switch, about("Whether the answer has `held_out_predictions`, for every row it can.")
    ] = False
    store: Annotated[
        Switch, about("Whether a service keeps the combiner and its report. It keeps no scores.")
    ] = True
    name: Annotated[
        Text | None,
        about("A service stores the fit as the next version of this name."),
        Flag("NAME", "text"),
    ] = None
    learn: Annotated[
        Switch | None,
        about("Whether a service adds this fit to its history. Default: true with a `name`."),
    ] = None
    related: Annotated[
        Any,
        Documented(lambda: list[str | dict[str, Any]] | None),
        about(
            "Earlier fits to borrow from, as references or combiners. "
            "Default with a `name`: the service's history."
        ),
        Flag("FIT", "repeated"),
    ] = None
    seed: Annotated[
        Whole, about("Decides the validation splits.", ge=0, lt=2**63), Flag("N", "integer")
    ] = 0


FIELD_NAMES = ("scores", "labels", *FitOptions.model_fields)


def takes_fit_options(function: _Function) -> _Function:
    """Spell out a function's `**options` in its signature and its docstring."""
    signature = inspect.signature(function)
    own = [one for one in signature.parameters.values() if one.kind is not one.VAR_KEYWORD]
    keywords, lines = [], []
    for name, field in FitOptions.model_fields.items():
        keywords.append(
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=field.default)
        )
        lines += textwrap.wrap(f"{name}: {field.description}", 92, subsequent_indent="    ")
    function.__dict__["__signature__"] = signature.replace(parameters=[*own, *keywords])
    function.__doc__ = "\n".join([inspect.getdoc(function) or "", "", *lines])
    return function
