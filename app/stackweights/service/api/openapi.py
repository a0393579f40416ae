"""The OpenAPI document. Routes read their own bodies, so their schemas are attached here."""

from collections.abc import Mapping
from typing import Any

from fastapi import FastAPI
from fastapi.encoders import jsonable_encoder
from fastapi.routing import iter_route_contexts
from pydantic import BaseModel, Field

from stackweights.service.api.access import RequiredScope

_SCHEMAS = "#/components/schemas/"
FILE = {"type": "string", "format": "binary"}
FILES = {"type": "array", "items": FILE, "description": "Files of scores, as the commands read."}
OPTIONS = {"type": "string", "description": "The other fields, as JSON.", "examples": ["{}"]}
_ERRORS = {
    400: "The request is not valid HTTP.",
    401: "The API key is missing, unknown or revoked.",
    403: "The key lacks the scope, or the Host or Origin is not allowed.",
    404: "Nothing is stored under that name or id.",
    408: "The body stopped coming.",
    409: "The request contradicts what is stored.",
    413: "The request is past a limit, which the message names.",
    415: "The Content-Encoding is not gzip.",
    422: "The input is wrong or ambiguous, or the fit ran out of time.",
    429: "The service is full. Try again after `Retry-After` seconds.",
    503: "The database or a process is unavailable. Try again after `Retry-After` seconds.",
}
_BODIES: dict[str, type[BaseModel]] = {}


class ErrorDetail(BaseModel):
    code: str = Field(description="Stable across releases.", examples=["non_finite_score"])
    message: str = Field(description="The value at fault and the fix. The wording may change.")
    field: str | None
    template: str | None = Field(
        None, description="With `Stackweights-Templates: true`: the message, options as «name»."
    )


class Error(BaseModel):
    error: ErrorDetail


def error_responses(*statuses: int) -> dict[int | str, dict[str, Any]]:
    content = {"application/json": {"schema": {"$ref": f"{_SCHEMAS}Error"}}}
    return {
        str(status): {"description": _ERRORS[status], "content": content} for status in statuses
    }


def documented_body(
    model: type[BaseModel],
    examples: Mapping[str, Any],
    *,
    npz: bool = False,
    form: Mapping[str, Any] | None = None,
    required: bool = True,
) -> dict[str, Any]:
    """For a route's `openapi_extra`. `form` gives the properties of a multipart upload."""
    _BODIES[model.__name__] = model
    content: dict[str, Any] = {
        "application/json": {
            "schema": {"title": model.__name__},  # `complete_openapi` fills it in
            "examples": {name: {"value": value} for name, value in examples.items()},
        }
    }
    if npz:
        content["application/x-npz"] = {"schema": FILE}
    if form:
        content["multipart/form-data"] = {"schema": {"type": "object", "properties": dict(form)}}
    return {"requestBody": {"required": required, "content": content}}


def route_scopes(app: FastAPI) -> dict[tuple[str, str], tuple[str, ...]]:
    """The scopes that open each `(method, path)`; empty where no key is needed."""
    table = {}
    for route in iter_route_contexts(app.routes):
        guards = [depends.dependency for depends in getattr(route, "dependencies", ())]
        scopes = [s for guard in guards if isinstance(guard, RequiredScope) for s in guard.scopes]
        for method in route.methods or ("GET",):
            table[method, route.path_format or ""] = tuple(scopes)
    return table


def complete_openapi(app: FastAPI) -> dict[str, Any]:
    """FastAPI's document with each route's body, scope and errors, in place of its own 422."""
    document = FastAPI.openapi(app)
    schemas = document["components"]["schemas"]
    for unused in ("HTTPValidationError", "ValidationError"):
        schemas.pop(unused, None)
    schemas["Error"] = _schema_of(Error, schemas)
    scopes = route_scopes(app)
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            if "requestBody" in operation:
                body = operation["requestBody"]["content"]["application/json"]
                body["schema"] = _schema_of(_BODIES[body["schema"]["title"]], schemas)
            if needed := scopes[method.upper(), path]:
                _describe_guarded(operation, method, path, needed)
    return document


def _describe_guarded(
    operation: dict[str, Any], method: str, path: str, scopes: tuple[str, ...]
) -> None:
    note = f"Scope: {' or '.join(f'`{scope}`' for scope in scopes)}."
    operation["description"] = f"{operation.get('description', '')}\n\n{note}".strip()
    statuses = {400, 401, 403, 422, 503}
    if "{" in path:
        statuses |= {404}
    if method != "get":
        statuses |= {409}
    if "requestBody" in operation:
        statuses |= {408, 413, 415, 422, 429}
    responses = operation["responses"] | error_responses(*statuses)
    operation["responses"] = dict(sorted(responses.items()))


def _schema_of(model: type[BaseModel], shared: dict[str, Any]) -> dict[str, Any]:
    """The definitions that it refers to join the `shared` ones."""
    written = model.model_json_schema(ref_template=f"{_SCHEMAS}{{model}}")
    schema: dict[str, Any] = jsonable_encoder(written, exclude_none=True)  # as FastAPI does
    for name, definition in schema.pop("$defs", {}).items():
        shared.setdefault(name, definition)
    return schema
