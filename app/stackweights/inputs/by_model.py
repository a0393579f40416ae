"""The fields that name the models, or say something of each."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from stackweights.core.errors import InputError, show, suggest
from stackweights.core.fields import Fields, as_list
from stackweights.inputs.arrays import check_distinct

_Value = TypeVar("_Value")


def read_model_names(fields: Fields) -> tuple[str, ...]:
    names = fields.texts("models")
    if not names:
        fields.refuse("models", "Name at least one model.")
    check_distinct(names, fields.path("models"))
    return names


def read_score_types(fields: Fields, models: Sequence[str], known: Sequence[str]) -> dict[str, str]:
    if isinstance(fields.values.get("score_types"), str):
        return dict.fromkeys(models, fields.choice("score_types", known, ""))
    return read_by_model(
        fields, "score_types", models, lambda types, name: types.choice(name, known, "")
    )


def read_by_model(
    fields: Fields, field: str, models: Sequence[str], read: Callable[[Fields, str], _Value]
) -> dict[str, _Value]:
    """A field that maps model names to values, or lists a value for each model in order."""
    given, path = fields.values.get(field), fields.path(field)
    if given is not None and not hasattr(given, "keys"):
        listed = as_list(given)
        if len(listed) == 1 and isinstance(listed[0], Mapping):
            given = listed[0]
        elif len(listed) in (0, len(models)):
            given = dict(zip(models, listed, strict=False))
        else:
            fields.refuse(field, f"Give an object by model name, or {len(models)} values in order.")
    by_model = Fields({} if given is None else dict(given), path)
    for name in by_model.values:
        if name not in models:
            message = f"«{path}» names {show(name)}, which is not a model. {suggest(name, models)}"
            raise InputError("unknown_model", message, path)
    return {name: read(by_model, name) for name in models if name in by_model}
