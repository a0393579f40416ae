"""JSON answers, and the one shape of every error."""

import json
from collections.abc import Mapping
from typing import Any

import msgspec
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from stackweights.core.errors import InputError, Notice, StackweightsError, show

_JSON = "application/json"
_HEADERS_BY_STATUS = {
    # Basic makes a browser ask for the key, and send it with everything that a page loads.
    401: {"WWW-Authenticate": 'Basic realm="Stackweights: give an API key as the password"'},
    429: {"Retry-After": "1"},
    503: {"Retry-After": "2"},
}
_ROUTING_ERRORS = {
    404: ("not_found", "There is no such route. /docs lists them."),
    405: ("method_not_allowed", "This route does not take that method. /docs lists what it takes."),
}


def json_response(
    content: Any, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    """Bytes are taken to be JSON already."""
    body = content if isinstance(content, bytes) else msgspec.json.encode(content)
    return Response(body, status, headers, _JSON)


def http_error(status: int, code: str, message: str, field: str | None = None) -> StackweightsError:
    """An error with a status that only HTTP has."""
    error = StackweightsError(code, message, field)
    error.status = status
    return error


def wants_templates(request: Request) -> bool:
    """Whether the caller words options itself, as flags or as the controls of a page."""
    return request.headers.get("stackweights-templates") == "true"


def as_asked(request: Request, answer: bytes) -> bytes:
    """An operation's answer, whose warnings keep their templates only if the caller wants them."""
    if wants_templates(request) or b'"template"' not in answer:
        return answer
    members = msgspec.json.decode(answer, type=dict[str, msgspec.Raw])
    warnings = map(Notice.from_dict, msgspec.json.decode(members["warnings"]))
    return msgspec.json.encode({**members, "warnings": [one.to_dict() for one in warnings]})


def error_response(
    error: StackweightsError, headers: Mapping[str, str] | None = None, with_template: bool = False
) -> Response:
    document = error.to_dict()
    if with_template:
        document["error"]["template"] = error.template
    all_headers = {**_HEADERS_BY_STATUS.get(error.status, {}), **(headers or {})}
    # The standard encoder can escape half of a surrogate pair, should a message quote one.
    return json_response(json.dumps(document).encode(), error.status, all_headers)


def install_error_handlers(app: FastAPI) -> None:
    for kind in (StackweightsError, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _handle)


async def _handle(request: Request, raised: Exception) -> Response:
    error = _translate(raised)
    request.state.error_code = error.code
    return error_response(error, getattr(raised, "headers", None), wants_templates(request))


def _translate(raised: Exception) -> StackweightsError:
    if isinstance(raised, HTTPException):
        fallback = ("bad_request", "The request cannot be read. /docs describes each route.")
        return http_error(raised.status_code, *_ROUTING_ERRORS.get(raised.status_code, fallback))
    if isinstance(raised, RequestValidationError):
        problem = raised.errors()[0]
        name = str(problem["loc"][-1])
        if problem["type"] == "missing":
            return InputError("missing_field", f"«{name}» is missing. Add it.", name)
        message = f"«{name}» is {show(problem.get('input'))}. {problem['msg']}."
        return InputError("invalid_value", message, name)
    assert isinstance(raised, StackweightsError)
    return raised
