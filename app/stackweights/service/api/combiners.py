"""`/combiners`: the fits that were stored."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Path, Response
from pydantic import BaseModel, Field

from stackweights.service.api.access import requires
from stackweights.service.api.context import CurrentService, PageOffset, PageSize
from stackweights.service.api.responses import json_response
from stackweights.service.api.schemas import FitAnswer
from stackweights.service.storage import combiners

router = APIRouter(tags=["combiners"])

CombinerId = Annotated[str, Path(alias="id", description="From the answer of a fit.")]


class CombinerSummary(BaseModel):
    id: str
    created_at: datetime
    method: str
    metric: str
    score: float | None = Field(description="The metric on held-out rows.")
    verdict: str
    n_rows: int
    n_models: int
    n_classes: int


class CombinerPage(BaseModel):
    items: list[CombinerSummary]
    total: int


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
) -> Response:
    """Newest first."""
    return json_response(combiners.list_combiners(service.database, limit, offset))


@router.get(
    "/combiners/{id}",
    summary="Get a fit's answer again",
    dependencies=[requires("read")],
    response_model=FitAnswer,
)
def get_combiner(combiner_id: CombinerId, service: CurrentService) -> Response:
    return json_response(combiners.load_answer(service.database, combiner_id))


@router.delete(
    "/combiners/{id}", summary="Delete a combiner", dependencies=[requires("fit")], status_code=204
)
def delete_combiner(combiner_id: CombinerId, service: CurrentService) -> None:
    """Its report and the job that made it go with it."""
    combiners.delete_combiner(service.database, combiner_id)
