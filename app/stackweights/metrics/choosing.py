"""From a request's `metric` to a `Metric`."""

from collections.abc import Mapping, Sequence
from dataclasses import MISSING, Field, fields, is_dataclass
from functools import cache

from stackweights.core.errors import InputError, show, suggest
from stackweights.core.fields import Fields, single
from stackweights.core.validation import checked
from stackweights.metrics.metric import METRICS, Metric
from stackweights.metrics.users.adapter import FunctionMetric
from stackweights.metrics.users.declaration import Metric as UsersMetric


def metrics_of(problems: Sequence[str]) -> dict[str, type[Metric]]:
    """By name. Where two problems share a name, the earlier one has it."""
    found: dict[str, type[Metric]] = {}
    for problem in problems:
        own = {kind.name: kind for kind in METRICS if kind.problem == problem}
        found |= {name: own[name] for name in sorted(own) if name not in found}
    return found


def problems_with(name: object) -> set[str]:
    """The problems that have a metric of this name or alias."""
    return {kind.problem for kind in METRICS if name in (kind.name, *kind.aliases)}


@cache
def required_parameters(kind: type[Metric]) -> tuple[str, ...]:
    return tuple(name for name, one in parameters_of(kind).items() if one.default is MISSING)


def name_in(given: object) -> object:
    """The name in a request's `metric`, which may be an object with parameters."""
    given = single(given)
    return single(given.get("name")) if isinstance(given, Mapping) else given


def read_metric(given: object, problems: Sequence[str] = ("classification",)) -> Metric:
    """`given` is a name, an object with `name` and parameters, or a user's function."""
    given = single(given)
    if isinstance(given, UsersMetric):
        return FunctionMetric(given, problems[0])
    if callable(given):
        raise InputError(
            "invalid_value",
            "«metric» is a function or a scorer. Give a metric's name, or wrap a function of "
            "(y_true, y_pred) as stackweights.Metric(function, higher_is_better=..., needs=...).",
            "metric",
        )
    if not isinstance(given, Mapping):
        return _with_parameters(_find(given, "metric", problems), {})
    Fields(given, "metric").require("name")
    kind = _find(name_in(given), "metric.name", problems)
    return _with_parameters(kind, {key: value for key, value in given.items() if key != "name"})


def _find(name: object, field: str, problems: Sequence[str]) -> type[Metric]:
    offered = metrics_of(problems)
    if isinstance(name, str):
        for kind in offered.values():
            if name in (kind.name, *kind.aliases):
                return kind
    fix = suggest(name, offered)
    if isinstance(name, str) and (others := problems_with(name)):
        fix = f"It is for {min(others)}, not {problems[0]}: set «problem». {suggest(None, offered)}"
    raise InputError("invalid_value", f"«{field}» is {show(name)}. {fix}", field)


def _with_parameters(kind: type[Metric], values: Mapping[str, object]) -> Metric:
    given = Fields(values, "metric", {name for other in METRICS for name in parameters_of(other)})
    for name in values:
        if name in given and name not in parameters_of(kind):
            owners = sorted({other.name for other in METRICS if name in parameters_of(other)})
            given.refuse(name, f"Only {' and '.join(owners)} takes it: remove it.")
    for name in required_parameters(kind):
        if name not in given:
            example = f'{{"name": "{kind.name}", "{name}": ...}}'
            message = f"«metric» {kind.name} needs «metric.{name}»: give {example}."
            raise InputError("missing_field", message, f"metric.{name}")
    return checked(kind, values, "metric") if is_dataclass(kind) else kind()


def parameters_of(kind: type[Metric]) -> dict[str, Field[object]]:
    return {one.name: one for one in fields(kind)} if is_dataclass(kind) else {}
