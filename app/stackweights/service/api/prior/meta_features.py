"""`/meta-features`: the numbers that describe a task."""

import math

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel

from stackweights.prior.answers import MetaAnswer
from stackweights.prior.meta.names import FEATURES_OF, META_VERSION, Problem
from stackweights.service.api.access import requires
from stackweights.service.api.context import CurrentService
from stackweights.service.api.openapi import documented_body
from stackweights.service.api.prior import schemas, work
from stackweights.service.api.receiving import RequestBody, while_connected
from stackweights.service.api.responses import json_response

router = APIRouter(tags=["prior"])


class MetaFeature(BaseModel):
    name: str
    family: str
    description: str
    minimum: float
    maximum: float | None


class MetaFeatureList(BaseModel):
    items: list[MetaFeature]
    total: int
    meta_version: schemas.MetaVersion


class MetaRequest(schemas.PriorRequest):
    features: schemas.Features
    labels: schemas.Labels
    problem: schemas.ProblemName = None


@router.get(
    "/meta-features",
    summary="List the meta-features",
    dependencies=[requires("read")],
    response_model=MetaFeatureList,
)
async def list_meta_features(problem: Problem = "classification") -> Response:
    items = [
        {
            "name": one.name,
            "family": one.family,
            "description": one.description,
            "minimum": one.minimum,
            "maximum": one.maximum if math.isfinite(one.maximum) else None,
        }
        for one in FEATURES_OF[problem]
    ]
    return json_response({"items": items, "total": len(items), "meta_version": META_VERSION})


@router.post(
    "/meta-features",
    summary="Compute the meta-features of a table",
    dependencies=[requires("read")],
    response_model=MetaAnswer,
    openapi_extra=documented_body(
        MetaRequest, {"mixed columns": schemas.RAW_TABLE}, npz=True, form=schemas.TABLE_FORM
    ),
)
async def compute_meta_features(
    request: Request, body: RequestBody, service: CurrentService
) -> Response:
    """Cells may be numbers, text categories or null. Nothing is stored."""
    work_done = service.readers.run(work.describe_table, body, service.limits)
    return json_response(await while_connected(request, work_done))
