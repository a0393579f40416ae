"""The one exception family, and warnings. Codes are stable; messages may be reworded.

A message names an option as «max_models». That reads 'max_models' in Python and over HTTP, and
another entrance puts its own flag or control there with `worded`.
"""

import difflib
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

# What scikit-learn calls our fields.
_USUAL_NAMES = {"random_state": "seed", "scoring": "metric", "cv": "folds", "y": "labels"}
_SHOWN_CHARACTERS = 60
_OPTION = re.compile("«([^«»]*)»")
# Stand-ins for guillemets in a user's text, which must not be taken for an option's marks.
_HIDE_MARKS, _SHOW_MARKS = str.maketrans("«»", "\ufdd0\ufdd1"), str.maketrans("\ufdd0\ufdd1", "«»")

Wording = Callable[[str], str]  # from an option's name to what an entrance calls it


def quoted(option: str) -> str:
    return f"'{option}'"


def word(template: str, wording: Wording = quoted) -> str:
    """The text of a message, as one entrance says it."""
    return _OPTION.sub(lambda found: wording(found[1]), template).translate(_SHOW_MARKS)


def verbatim(text: str) -> str:
    """Text from elsewhere, safe to put in a message."""
    return text.translate(_HIDE_MARKS)


class StackweightsError(Exception):
    """Base of every error: a stable `code`, a `message` with the fix, and the `field` at fault."""

    status = 500

    def __init__(self, code: str, message: str, field: str | None = None) -> None:
        # Passing all three keeps the error picklable across worker processes.
        super().__init__(code, message, field)
        self.code = code
        self.template = message
        self.message = word(message)
        self.field = field

    def worded(self, wording: Wording) -> str:
        return word(self.template, wording)

    def __str__(self) -> str:
        return self.message

    def to_dict(self) -> dict[str, Any]:
        """The body that the service answers with."""
        return {"error": {"code": self.code, "message": self.message, "field": self.field}}


class InputError(StackweightsError, ValueError):
    """The input is wrong or ambiguous."""

    status = 422


class LimitError(InputError):
    """The input is larger than a configured limit."""

    status = 413


class AuthError(StackweightsError):
    """The API key is missing, wrong or revoked."""

    status = 401


class ForbiddenError(StackweightsError):
    """The caller may not do this."""

    status = 403


class NotFoundError(StackweightsError):
    """Nothing is stored under that name or id."""

    status = 404


class ConflictError(StackweightsError):
    """The request contradicts what is stored."""

    status = 409


class BusyError(StackweightsError):
    """The service is full for now."""

    status = 429


class UnavailableError(StackweightsError):
    """The service or its database cannot be reached."""

    status = 503


class SolverError(StackweightsError):
    """The optimiser found no usable solution."""

    status = 422


class TimeLimitError(StackweightsError):
    """The fit ran past its time limit."""

    status = 422


_ERRORS_BY_STATUS: dict[int, type[StackweightsError]] = {
    kind.status: kind
    for kind in (
        LimitError,
        AuthError,
        ForbiddenError,
        NotFoundError,
        ConflictError,
        BusyError,
        UnavailableError,
    )
}
# These share their status with InputError, so only the code tells them apart.
_ERRORS_BY_CODE: dict[str, type[StackweightsError]] = {
    "solver_failed": SolverError,
    "time_limit": TimeLimitError,
}


def error_from_response(status: int, body: Mapping[str, Any]) -> StackweightsError:
    """Rebuild the exception behind an error body."""
    detail = body["error"]
    fallback = InputError if 400 <= status < 500 else StackweightsError
    kind = _ERRORS_BY_CODE.get(detail["code"]) or _ERRORS_BY_STATUS.get(status, fallback)
    template = detail.get("template") or verbatim(detail["message"])
    error = kind(detail["code"], template, detail.get("field"))
    error.status = status
    return error


@dataclass(frozen=True)
class Notice:
    """A warning: the fit went ahead, but the user should know this."""

    code: str
    message: str

    def __post_init__(self) -> None:
        # The template is no field, so that a notice stays a code and a message to callers.
        self.__dict__.update(template=self.message, message=word(self.message))

    def worded(self, wording: Wording) -> str:
        return word(self.__dict__["template"], wording)

    def to_dict(self, with_template: bool = False) -> dict[str, str]:
        """`with_template` adds the template, if the message names an option."""
        template = self.__dict__["template"]
        marked = {"template": template} if with_template and _OPTION.search(template) else {}
        return {"code": self.code, "message": self.message, **marked}

    @classmethod
    def from_dict(cls, written: Mapping[str, object]) -> "Notice":
        template = written.get("template") or verbatim(str(written.get("message")))
        return cls(str(written.get("code")), str(template))

    def extended(self, ending: str) -> "Notice":
        return Notice(self.code, self.__dict__["template"] + ending)


def show(value: object) -> str:
    """Quote a user's value for a message's template: short, and on one line."""
    if getattr(value, "ndim", None) == 0 and hasattr(value, "item"):
        value = value.item()
    if value is None:
        return "null"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str):
        cut = len(value) > _SHOWN_CHARACTERS
        return verbatim(repr(str(value[:_SHOWN_CHARACTERS]) + "…" * cut))
    if isinstance(value, int) and abs(value) >= 10**_SHOWN_CHARACTERS:
        return "a huge integer"
    if isinstance(value, int | float):
        return repr(value)
    if isinstance(value, Mapping):
        return "an object"
    if isinstance(value, list | tuple):
        return f"a list of {len(value)}"
    return f"a value of type {type(value).__name__}"


def show_all(values: Iterable[object], most: int = 8) -> str:
    """Quote the first few values and count the rest."""
    listed = list(values)
    shown = ", ".join(show(value) for value in listed[:most])
    return shown if len(listed) <= most else f"{shown} and {len(listed) - most} more"


def nearest(name: object, options: Iterable[str]) -> str | None:
    """The option that `name` is most likely a misspelling of."""
    if not isinstance(name, str):
        return None
    by_lower_case = {option.lower(): option for option in options}
    matches = difflib.get_close_matches(name[:_SHOWN_CHARACTERS].lower(), by_lower_case, n=1)
    return by_lower_case[matches[0]] if matches else None


def suggest(name: object, options: Iterable[str]) -> str:
    """A closing sentence for an unknown name: the nearest option, or else all of them."""
    listed = list(options)
    usual = _USUAL_NAMES.get(name) if isinstance(name, str) else None
    if match := usual if usual in listed else nearest(name, listed):
        return f"Did you mean {show(match)}?"
    return f"Use one of {show_all(listed, most=24)}." if listed else "Remove it."
