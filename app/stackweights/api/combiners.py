"""`/combiners`: the fits that were stored."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Path, Query, Response
from pydantic import BaseModel, Field

from stackweights.api.access import requires
from stackweights.api.context import CurrentService
from stackweights.api.responses import json_response
from stackweights.api.schemas import FitAnswer
from stackweights.storage import combiners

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
    limit: Annotated[int, Query(ge=1, le=1_000)] = 50,
    offset: Annotated[int, Query(ge=0, lt=2**31)] = 0,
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
