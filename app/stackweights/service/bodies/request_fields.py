"""From a body in any accepted form to the fields of a request."""

import dataclasses
import hashlib
from collections.abc import Mapping
from typing import Any

from stackweights.core.errors import InputError, LimitError, show
from stackweights.core.fields import Fields
from stackweights.core.limits import Limits
from stackweights.files.sources import Content, gunzip
from stackweights.service.bodies.body import Body
from stackweights.service.bodies.json_text import decode_json
from stackweights.service.bodies.multipart import Form, read_form

_UNNAMED_PARTS = ("", "file", "files", "files[]", "scores")
# In a form these are read as JSON. All other parts stay text, since a column may be named 1.
_TYPED_PARTS = (
    "prior",
    "evaluate",
    "store",
    "seed",
    "max_models",
    "max_cost",
    "threshold",
    "by_position",
    "coverage",
    "learn",
)
# A file sent under one of these names holds JSON, not scores.
_JSON_PARTS = ("options", "combiner", "combiners")
# Each of these may be repeated, with one reference or document each time.
_LISTED_PARTS = ("combiners", "related")


def read_fields(body: Body, limits: Limits) -> Mapping[str, Any]:
    """The fields of a JSON or `.npz` body."""
    body = decompress(body, limits)
    if body.kind == "npz":
        from stackweights.files import read_npz

        return read_npz(body.content, limits)
    return Fields(decode_json(body.read(), limits), "").values


def read_upload(body: Body, limits: Limits) -> tuple[list[tuple[str, bytes]], dict[str, Any]]:
    """A form as the file readers take it: named files, and options."""
    form = read_form(decompress(body, limits))
    options = _read_options(form, limits)
    sources = []
    for part, filename, content in form.files:
        if part == "labels":
            _add_once(options, part, (filename, content))
        elif part not in _JSON_PARTS:
            sources.append((filename if part in _UNNAMED_PARTS else f"{part}={filename}", content))
    if not sources:
        message = "The form has no file of scores. Add one, as in curl -F files=@oof.csv."
        raise InputError("missing_field", message, "files")
    return sources, options


def decompress(body: Body, limits: Limits) -> Body:
    """Undo `Content-Encoding: gzip`, within the limit."""
    if not body.content_encoding:
        return body
    try:
        content = gunzip(Content("body", body.content), limits)
    except LimitError as error:
        raise LimitError(error.code, error.template) from None
    except InputError:
        message = "The body is not whole gzip data. Compress it again, or drop Content-Encoding."
        raise InputError("invalid_gzip", message) from None
    return dataclasses.replace(body, content=content, content_encoding="")


def fingerprint(body: Body, limits: Limits) -> str:
    """A digest that a repeat of the request shares, whatever its boundary or gzip time stamp."""
    body = decompress(body, limits)
    digest = hashlib.sha256()
    if body.kind == "multipart":
        form = read_form(body)
        files = [(*names, hashlib.sha256(content).digest()) for *names, content in form.files]
        digest.update(ascii((files, sorted(form.values))).encode())
    else:
        for piece in body.pieces():
            digest.update(piece)
    return digest.hexdigest()


def _read_options(form: Form, limits: Limits) -> dict[str, Any]:
    parts = [
        (name, _decode_part(name, content, limits))
        for name, _, content in form.files
        if name in _JSON_PARTS
    ]
    for name, text in form.values:
        is_json = name in _TYPED_PARTS or name == "options" or _is_structured(name, text)
        parts.append((name, _decode_part(name, text.encode(), limits) if is_json else text))
    options: dict[str, Any] = {}
    lists: dict[str, list[object]] = {}
    for name, value in parts:
        if name in _LISTED_PARTS:
            lists.setdefault(name, []).extend(value if isinstance(value, list) else [value])
            continue
        members = Fields(value, name).values if name == "options" else {name: value}
        for member in members.items():
            _add_once(options, *member)
    for member in lists.items():
        _add_once(options, *member)
    return options


def _is_structured(name: str, text: str) -> bool:
    names_one_thing = name.endswith("_column") or name == "positive_class"
    return not names_one_thing and text.lstrip()[:1] in ("[", "{")


def _decode_part(name: str, content: bytes, limits: Limits) -> Any:
    try:
        return decode_json(content, limits)
    except InputError as error:
        if error.code != "invalid_json":
            raise
        message = error.template.replace("The body", f"The part {show(name)}", 1)
        raise InputError(error.code, message, Fields({}, "").path(name)) from None


def _add_once(options: dict[str, Any], name: str, value: Any) -> None:
    if name in options:
        raise InputError("repeated_key", f"The form gives {show(name)} twice. Give it once.")
    options[name] = value
