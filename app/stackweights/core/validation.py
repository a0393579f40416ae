"""pydantic's checks, with R's boxed values and with errors that name the field, value and fix."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, TypeVar

from pydantic import (
    BeforeValidator,
    GetJsonSchemaHandler,
    Strict,
    TypeAdapter,
    ValidationError,
)
from pydantic.json_schema import JsonSchemaValue
from pydantic.types import AllowInfNan
from pydantic_core import CoreSchema, ErrorDetails

from stackweights.core.errors import InputError, show
from stackweights.core.values import single

_Checked = TypeVar("_Checked")
_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)
_FIXES = {
    "bool_type": "Give true or false.",
    "int_type": "Give a whole number.",
    "float_type": "Give a finite number.",
    "finite_number": "Give a finite number.",
    "string_type": "Give text.",
    "greater_than": "Give a number above {gt:g}.",
    "greater_than_equal": "Give a number that is at least {ge:g}.",
    "less_than": "Give a number below {lt:g}.",
    "less_than_equal": "Give a number that is at most {le:g}.",
}


def _whole(value: Any) -> Any:
    value = single(value)
    return int(value) if isinstance(value, float) and value.is_integer() else value


Switch = Annotated[bool, Strict(), BeforeValidator(single)]
Whole = Annotated[int, Strict(), BeforeValidator(_whole)]
Number = Annotated[float, Strict(), AllowInfNan(False), BeforeValidator(single)]
Text = Annotated[str, Strict(), BeforeValidator(single)]


@dataclass(frozen=True, eq=False)
class Documented:
    """Gives a field the JSON schema of the type that `describe` returns, and checks nothing."""

    describe: Callable[[], Any]

    def __get_pydantic_json_schema__(
        self, schema: CoreSchema, handler: GetJsonSchemaHandler
    ) -> JsonSchemaValue:
        return handler(TypeAdapter(self.describe()).core_schema)


def checked(kind: type[_Checked], values: Mapping[str, object], where: str = "") -> _Checked:
    """A model or dataclass from its fields. Null stands for the default."""
    given = {name: value for name, value in values.items() if value is not None}
    try:
        found: _Checked = _adapter(kind).validate_python(given)
    except ValidationError as error:
        raise _refusal(error.errors()[0], where) from None
    return found


def _refusal(problem: ErrorDetails, where: str) -> InputError:
    field = ".".join(filter(None, [where, str(problem["loc"][0])]))
    if problem["type"] == "missing":
        return InputError("missing_field", f"«{field}» is missing. Add it.", field)
    fix = _FIXES.get(problem["type"], "{message}.")
    fix = fix.format(message=problem["msg"], **problem.get("ctx", {}))
    verb = "is" if len(problem["loc"]) == 1 else "has"
    return InputError("invalid_value", f"«{field}» {verb} {show(problem['input'])}. {fix}", field)
