"""`/combiners`: the fits that were stored."""

from typing import Annotated, Any

from fastapi import APIRouter, Path, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, ConfigDict, Field

from stackweights.service.api import examples
from stackweights.service.api.access import requires
from stackweights.service.api.context import CurrentService, PageOffset, PageSize
from stackweights.service.api.openapi import documented_body
from stackweights.service.api.receiving import RequestBody, read_with
from stackweights.service.api.responses import as_asked, json_response
from stackweights.service.api.schemas import FitAnswer
from stackweights.service.jobs import tasks
from stackweights.service.operations import registry
from stackweights.service.storage import combiners

router = APIRouter(tags=["combiners"])

CombinerId = Annotated[
    str, Path(alias="id", description="An id, or `churn@3`, `churn@latest`, `churn@production`.")
]


class CombinerPage(BaseModel):
    items: list[combiners.Listed]
    total: int


class FittedElsewhere(BaseModel):
    model_config = ConfigDict(extra="forbid")

    combiner: dict[str, Any] = Field(description="A combiner, or the whole answer of a fit.")
    name: str | None = Field(None, description="Store it as the next version of this name.")


@router.get(
    "/combiners",
    summary="List the stored combiners",
    dependencies=[requires("read")],
    response_model=CombinerPage,
)
def list_combiners(
    service: CurrentService,
    limit: PageSize = 50,
    offset: PageOffset = 0,
    name: Annotated[str, Query(description="Only the versions of this name.")] = "",
    search: Annotated[
        str, Query(max_length=200, description="Words of a name, alias, id, method or problem.")
    ] = "",
) -> Response:
    """Newest first."""
    return json_response(combiners.list_combiners(service.database, limit, offset, name, search))


@router.post(
    "/combiners",
    summary="Store a combiner that was fitted elsewhere",
    dependencies=[requires("fit")],
    status_code=201,
    response_model=registry.Receipt,
    openapi_extra=documented_body(FittedElsewhere, examples.UPLOADS),
)
async def upload_combiner(request: Request, service: CurrentService, body: RequestBody) -> Response:
    """It gets a new id. Send the whole answer of its fit to keep the report too."""
    answer = await read_with(request, service, tasks.read_fitted, body, service.limits)
    receipt = await run_in_threadpool(registry.store_fitted, service.database, answer)
    return json_response(receipt, 201, {"Location": f"/combiners/{receipt.id}"})


@router.get(
    "/combiners/{id}",
    summary="Get a fit's answer again",
    dependencies=[requires("read")],
    response_model=FitAnswer,
)
def get_combiner(reference: CombinerId, request: Request, service: CurrentService) -> Response:
    stored = combiners.load_stored(service.database, reference)
    return json_response(as_asked(request, stored.answer))


@router.delete(
    "/combiners/{id}", summary="Delete a combiner", dependencies=[requires("fit")], status_code=204
)
def delete_combiner(reference: CombinerId, service: CurrentService) -> None:
    """Its report and the job that made it go with it. 409 while an alias points to it."""
    combiners.delete_combiner(service.database, reference)
