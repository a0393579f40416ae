"""The JSON forms of the options, for OpenAPI. The registries are read only when it is built."""

from functools import cache
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, create_model

Label = str | int | float | bool

_METHOD_OPTIONS = """A method with its options.

`linear`, `type1`, `type2`, `type3`: `type`, `tying`, `loss`, `penalty`, `l1_ratio`, `p`, `lambda`,
`constraint`. `ensemsp`: `lambda1`, `lambda2`, `similarity`, `exclude`. `lpboost`: `lambda1`.
`greedy`: `rounds`. A `lambda` that is left out is cross-validated."""


class GivenOrdering(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)

    better: str
    worse: str
    reliability: float = Field(1.0, ge=-1, le=1)


def problem() -> Any:
    from stackweights.problems.choosing import problem_names

    return _one_of(problem_names()) | None


def layout() -> Any:
    from stackweights.inputs.layouts import LAYOUTS

    return _one_of(LAYOUTS) | None


def missing() -> Any:
    from stackweights.inputs.absences import MISSING

    return _one_of(MISSING) | None


def score_types() -> Any:
    from stackweights.problems.problem import PROBLEMS

    name = _one_of(dict.fromkeys(name for kind in PROBLEMS for name in kind.score_types))
    return name | dict[str, name] | list[name] | None  # type: ignore[valid-type]


@cache
def method() -> Any:
    from stackweights.problems.choosing import method_names

    name, config = _one_of(method_names()), ConfigDict(extra="allow")
    detailed = create_model("Method", __config__=config, __doc__=_METHOD_OPTIONS, name=(name, ...))
    return name | detailed | None


@cache
def metric() -> Any:
    from stackweights.metrics.choosing import parameters_of
    from stackweights.metrics.metric import METRICS

    kinds = sorted(METRICS, key=lambda kind: kind.name)
    name = _one_of(dict.fromkeys(name for kind in kinds for name in (kind.name, *kind.aliases)))
    parameters: dict[str, Any] = {
        one.name: (one.type, None) for kind in kinds for one in parameters_of(kind).values()
    }
    config = ConfigDict(extra="forbid")
    return name | create_model("Metric", __config__=config, name=(name, ...), **parameters) | None


def _one_of(names: Any) -> Any:
    return Annotated[str, Field(json_schema_extra={"enum": list(names)})]
