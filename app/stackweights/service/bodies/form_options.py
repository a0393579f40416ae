"""A form's parts, which are all text, as the values of a request's fields."""

import re
from typing import Any

from stackweights.core.errors import InputError, show
from stackweights.core.fields import Fields
from stackweights.core.limits import Limits
from stackweights.fitting.options import FitOptions, Flag
from stackweights.service.bodies.json_text import decode_json
from stackweights.service.bodies.multipart import Form

# A file sent under one of these names holds JSON, not scores.
JSON_PARTS = ("options", "combiner", "combiners")
# Each of these may be repeated, with one reference or document each time.
_LISTED_PARTS = ("combiners", "related")
_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?")
# A name may start with a bracket, but a reference does not end with one.
_REFERENCE = re.compile(r"[^@]+@[^@]*[^@\]}\s]")

# A fit's options are typed as their flags are. The rest stay text, since a column may be named 1.
_FORMS: dict[str, str] = {
    name: next((mark.form for mark in field.metadata if isinstance(mark, Flag)), "json")
    for name, field in FitOptions.model_fields.items()
} | {"threshold": "number", "coverage": "number"}
_SWITCHES = {
    name
    for name, field in FitOptions.model_fields.items()
    if field.annotation in (bool, bool | None)
} | {"by_position", "learned", "activate"}


def read_options(form: Form, limits: Limits) -> dict[str, Any]:
    parts = [
        (name, _decode(name, data, limits)) for name, _, data in form.files if name in JSON_PARTS
    ]
    parts += [(name, _value_of(name, text, limits)) for name, text in form.values]
    options: dict[str, Any] = {}
    lists: dict[str, list[object]] = {}
    for name, value in parts:
        if name in _LISTED_PARTS:
            lists.setdefault(name, []).extend(value if isinstance(value, list) else [value])
            continue
        members = Fields(value, name).values if name == "options" else {name: value}
        for member in members.items():
            add_once(options, *member)
    for member in lists.items():
        add_once(options, *member)
    return options


def add_once(options: dict[str, Any], name: str, value: object) -> None:
    if name in options:
        raise InputError("repeated_key", f"The form gives {show(name)} twice. Give it once.")
    options[name] = value


def _value_of(name: str, text: str, limits: Limits) -> object:
    """Text that is not what its field takes stays text, for that field's own message."""
    form, word = _FORMS.get(name), text.strip()
    if name.endswith("_column") or name in ("name", "positive_class"):
        return text
    if name in ("combiner", *_LISTED_PARTS) and _REFERENCE.fullmatch(text):
        return text
    if name == "options" or word[:1] in ("[", "{"):
        return _decode(name, text.encode(), limits)
    is_plain = form in ("integer", "number") or name in _SWITCHES
    if is_plain and word.lower() in ("true", "false", "null"):  # as Python and R write them, too
        return _decode(name, word.lower().encode(), limits)
    if (is_plain or form == "json") and _NUMBER.fullmatch(word):
        return _decode(name, word.encode(), limits)
    if form == "numbers" and all(_NUMBER.fullmatch(one.strip()) for one in text.split(",")):
        return _decode(name, f"[{text}]".encode(), limits)
    return [one.strip() for one in text.split(",")] if form == "list" else text


def _decode(name: str, content: bytes, limits: Limits) -> object:
    try:
        return decode_json(content, limits)
    except InputError as error:
        if error.code != "invalid_json":
            raise
        message = error.template.replace("The body", f"The part {show(name)}", 1)
        raise InputError(error.code, message, Fields({}, "").path(name)) from None
