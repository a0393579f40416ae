"""Typed reading of named options, with errors that name the field, the value and the fix."""

import math
from collections.abc import Collection, Mapping
from numbers import Integral, Real
from typing import Any, NoReturn, TypeVar

import numpy as np
from numpy.typing import NDArray

from stackweights.core.errors import InputError, show, suggest
from stackweights.core.values import as_list as as_list
from stackweights.core.values import single as single

_Default = TypeVar("_Default")
_NAME_LENGTH = 1_000


def check_text(text: str, field: str) -> str:
    """Refuse a name that databases, files or JSON could not hold."""
    if len(text) > _NAME_LENGTH or any(c == "\0" or "\ud800" <= c <= "\udfff" for c in text):
        raise InputError(
            "invalid_text",
            f"«{field}» has {show(text)}. Use at most {_NAME_LENGTH:,} characters of valid "
            "Unicode, with no NUL.",
            field,
        )
    return str(text)


class Fields:
    """The options of one object. `where` is its path in the request, empty at the top.

    A missing or null option gives the default. `allowed=None` accepts any name.
    """

    def __init__(self, values: Any, where: str, allowed: Collection[str] | None = None) -> None:
        values = single(values)
        if not isinstance(values, Mapping):
            subject = f"«{where}»" if where else "The request"
            raise InputError(
                "invalid_value", f"{subject} is {show(values)}. Give an object.", where or None
            )
        self.values: Mapping[str, Any] = values
        self.where = where
        for name in values:
            if allowed is not None and name not in allowed:
                place = f" in «{where}»" if where else ""
                raise InputError(
                    "unknown_field",
                    f"Unknown field {show(name)}{place}. {suggest(name, allowed)}",
                    self.path(name),
                )

    def __contains__(self, name: str) -> bool:
        return self.values.get(name) is not None

    def path(self, name: object) -> str:
        """The dotted path of an option, safe to put in an error."""
        name = str(name)[:100].encode(errors="replace").decode().replace("\0", "?")
        return f"{self.where}.{name}" if self.where else name

    def refuse(self, name: str, fix: str) -> NoReturn:
        """Raise the error for an option with a wrong value."""
        value = show(single(self.values.get(name)))
        raise InputError("invalid_value", f"«{self.path(name)}» is {value}. {fix}", self.path(name))

    def require(self, *names: str) -> None:
        for name in names:
            if name not in self:
                message = f"«{self.path(name)}» is missing. Add it."
                raise InputError("missing_field", message, self.path(name))

    def number(
        self,
        name: str,
        default: _Default,
        *,
        minimum: float = -math.inf,
        maximum: float = math.inf,
        above: float = -math.inf,
    ) -> float | _Default:
        """A finite number in `[minimum, maximum]` and strictly greater than `above`."""
        value = single(self.values.get(name))
        if value is None:
            return default
        is_number = isinstance(value, Real) and not isinstance(value, bool)
        if not (is_number and abs(value) < 1e300 and minimum <= value <= maximum and value > above):
            self.refuse(name, f"Give a finite number{_describe_range(minimum, maximum, above)}.")
        return float(value)

    def integer(
        self, name: str, default: _Default, *, minimum: int = 0, maximum: int = 2**63 - 1
    ) -> int | _Default:
        value = single(self.values.get(name))
        if value is None:
            return default
        is_whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
        if isinstance(value, bool) or not is_whole or not minimum <= value <= maximum:
            self.refuse(name, f"Give a whole number from {minimum:,} to {maximum:,}.")
        return int(value)

    def flag(self, name: str, default: _Default) -> bool | _Default:
        value = single(self.values.get(name))
        if value is None:
            return default
        if not isinstance(value, bool):
            self.refuse(name, "Give true or false.")
        return value

    def text(self, name: str, default: _Default) -> str | _Default:
        value = single(self.values.get(name))
        if value is None:
            return default
        if not isinstance(value, str):
            self.refuse(name, "Give text.")
        return check_text(value, self.path(name))

    def choice(self, name: str, options: Collection[str], default: _Default) -> str | _Default:
        value = single(self.values.get(name))
        if value is None:
            return default
        if not isinstance(value, str) or value not in options:
            self.refuse(name, suggest(value, options))
        return str(value)

    def texts(self, name: str) -> tuple[str, ...]:
        """A list of names; empty when the option is missing."""
        if name not in self:
            return ()
        path = self.path(name)
        items = [single(item) for item in as_list(self.values[name])]
        for item in items:
            if not isinstance(item, str):
                message = f"«{path}» has {show(item)}. Give a list of names as text."
                raise InputError("invalid_value", message, path)
        return tuple(check_text(item, path) for item in items)

    def array(self, name: str, *shapes: tuple[int, ...]) -> NDArray[np.float64]:
        """A required array of finite numbers, in one of `shapes` if any are given."""
        self.require(name)
        try:
            array = np.atleast_1d(np.asarray(self.values[name]))
        except ValueError:
            self.refuse(name, "Give lists of equal length.")
        if array.dtype.kind not in "biuf" or not np.isfinite(array).all():
            self.refuse(name, "Give finite numbers only.")
        if shapes and array.shape not in shapes:
            wanted = " or ".join(str(list(shape)) for shape in shapes)
            self.refuse(name, f"Its shape is {list(array.shape)}; give {wanted}.")
        return array.astype(np.float64)

    def nested(self, name: str, allowed: Collection[str] | None = None) -> "Fields":
        """The options of an inner object; empty when it is missing."""
        return Fields(self.values[name] if name in self else {}, self.path(name), allowed)

    def records(self, name: str, allowed: Collection[str] | None = None) -> list["Fields"]:
        """The options of each object in a list; empty when it is missing."""
        items = as_list(self.values[name]) if name in self else []
        return [Fields(item, f"{self.path(name)}[{i}]", allowed) for i, item in enumerate(items)]


def _describe_range(minimum: float, maximum: float, above: float) -> str:
    bounds = (("at least", minimum), ("above", above), ("at most", maximum))
    parts = [f"{words} {bound:g}" for words, bound in bounds if math.isfinite(bound)]
    return f" that is {' and '.join(parts)}" if parts else ""
