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
from stackweights.service.bodies.form_options import JSON_PARTS, add_once, read_options
from stackweights.service.bodies.json_text import decode_json
from stackweights.service.bodies.multipart import read_form

_UNNAMED_PARTS = ("", "file", "files", "files[]", "scores")


def read_fields(body: Body, limits: Limits) -> Mapping[str, Any]:
    """The fields of a body that holds no files of scores."""
    body = decompress(body, limits)
    if body.kind == "multipart":
        return _read_plain_form(body, limits)
    if body.kind == "npz":
        from stackweights.files import read_npz

        return read_npz(body.content, limits)
    return Fields(decode_json(body.read(), limits), "").values


def _read_plain_form(body: Body, limits: Limits) -> Mapping[str, Any]:
    form = read_form(body)
    if stray := [name for part, name, _ in form.files if part not in JSON_PARTS]:
        message = f"This route reads no file such as {show(stray[0])}. Send its fields as JSON."
        raise InputError("invalid_json", message)
    return read_options(form, limits)


def read_upload(body: Body, limits: Limits) -> tuple[list[tuple[str, bytes]], dict[str, Any]]:
    """A form as the file readers take it: named files, and options."""
    form = read_form(decompress(body, limits))
    options = read_options(form, limits)
    sources = []
    for part, filename, content in form.files:
        if part == "labels":
            add_once(options, part, (filename, content))
        elif part not in JSON_PARTS:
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
