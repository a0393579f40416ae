"""pydantic's checks, with R's boxed values and with errors that name the field, value and fix."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, TypeVar

from pydantic import (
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


Switch = Annotated[bool, Strict()]
Whole = Annotated[int, Strict()]
Number = Annotated[float, Strict(), AllowInfNan(False)]
Text = Annotated[str, Strict()]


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
    while True:
        try:
            found: _Checked = _adapter(kind).validate_python(given)
        except ValidationError as error:
            problem = error.errors()[0]
            name = str(problem["loc"][0])
            if name not in given or (plain := _unboxed(given[name], problem)) is given[name]:
                raise _refusal(problem, where) from None
            given[name] = plain
        else:
            return found


def _unboxed(value: Any, problem: ErrorDetails) -> Any:
    """Only a refused value is unwrapped, so a list of one stays a list where one is wanted."""
    is_whole = problem["type"] == "int_type" and isinstance(value, float) and value.is_integer()
    return int(value) if is_whole else single(value)


def _refusal(problem: ErrorDetails, where: str) -> InputError:
    field = ".".join(filter(None, [where, str(problem["loc"][0])]))
    if problem["type"] == "missing":
        return InputError("missing_field", f"«{field}» is missing. Add it.", field)
    fix = _FIXES.get(problem["type"], "{message}.")
    fix = fix.format(message=problem["msg"], **problem.get("ctx", {}))
    verb = "is" if len(problem["loc"]) == 1 else "has"
    return InputError("invalid_value", f"«{field}» {verb} {show(problem['input'])}. {fix}", field)
