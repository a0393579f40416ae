"""`/aliases`: which combiner is in service, and the way back."""

from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, ConfigDict, Field

from stackweights.service.api.access import KeyName, requires
from stackweights.service.api.context import CurrentService, PageOffset, PageSize
from stackweights.service.api.openapi import documented_body
from stackweights.service.api.receiving import JsonFields, RequestBody, read_with
from stackweights.service.api.responses import json_response
from stackweights.service.bodies.request_fields import read_fields
from stackweights.service.operations import registry
from stackweights.service.storage import aliases

router = APIRouter(tags=["aliases"])

_Alias = Annotated[str, Path(description="Such as `churn@production`.")]


class AliasPage(BaseModel):
    items: list[aliases.Alias]
    total: int


class Rollback(BaseModel):
    model_config = ConfigDict(extra="forbid")

    expected: str | None = Field(None, description="409 unless the alias still points to this.")


class Promotion(Rollback):
    combiner: str = Field(description="An id, or a reference such as `churn@7`.")


@router.get(
    "/aliases",
    summary="List the aliases",
    dependencies=[requires("read")],
    response_model=AliasPage,
)
def list_aliases(
    service: CurrentService,
    limit: PageSize = 50,
    offset: PageOffset = 0,
    name: Annotated[str, Query(description="Only the aliases of this name.")] = "",
) -> Response:
    return json_response(aliases.list_aliases(service.database, limit, offset, name))


@router.get(
    "/aliases/{alias}",
    summary="Get an alias and its history",
    dependencies=[requires("read", "promote")],
    response_model=aliases.Alias,
)
def get_alias(alias: _Alias, service: CurrentService) -> Response:
    return json_response(registry.get_alias(service.database, alias))


@router.put(
    "/aliases/{alias}",
    summary="Create or move an alias",
    dependencies=[requires("promote")],
    response_model=aliases.Alias,
    openapi_extra=documented_body(
        Promotion, {"If nobody else has moved it": {"combiner": "churn@7", "expected": "churn@6"}}
    ),
)
def move_alias(alias: _Alias, fields: JsonFields, service: CurrentService, by: KeyName) -> Response:
    """Every server answers with the new combiner from its next request."""
    return json_response(registry.move_alias(service.database, alias, fields, by))


@router.post(
    "/aliases/{alias}/rollback",
    summary="Move an alias back",
    dependencies=[requires("promote")],
    response_model=aliases.Alias,
    openapi_extra=documented_body(Rollback, {}, required=False),
)
async def roll_back_alias(
    alias: _Alias, request: Request, body: RequestBody, service: CurrentService, by: KeyName
) -> Response:
    """To the combiner before; again, to the one before that. 409 if that one was deleted."""
    is_empty = body.content == b""
    fields = (
        {} if is_empty else await read_with(request, service, read_fields, body, service.limits)
    )
    moved = await run_in_threadpool(registry.roll_back, service.database, alias, fields, by)
    return json_response(moved)


@router.delete(
    "/aliases/{alias}",
    summary="Delete an alias",
    dependencies=[requires("promote")],
    response_model=aliases.Alias,
)
def delete_alias(alias: _Alias, service: CurrentService, by: KeyName) -> Response:
    """Answers where it pointed last. The combiner stays."""
    return json_response(registry.delete_alias(service.database, alias, by))
