"""`/similarity-models`: the trained versions. `/similarity`: how alike two tasks are."""

from typing import Annotated

from fastapi import APIRouter, Path, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field

from stackweights.prior.answers import SimilarityAnswer, SimilarityVersion
from stackweights.prior.similarity.model import LARGEST_SEED
from stackweights.service.api.access import requires
from stackweights.service.api.context import CurrentService, PageOffset, PageSize
from stackweights.service.api.openapi import documented_body
from stackweights.service.api.prior import schemas, work
from stackweights.service.api.receiving import JsonFields, RequestBody, read_with, while_connected
from stackweights.service.api.responses import json_response
from stackweights.service.bodies.request_fields import read_fields
from stackweights.service.operations import advising, corpus
from stackweights.service.storage import corpus_models

router = APIRouter(tags=["corpus"])

_Version = Annotated[int, Path(examples=[1])]


class TrainingRequest(schemas.PriorRequest):
    activate: bool = Field(False, description="Serve the new version at once.")
    seed: int = Field(0, ge=0, le=LARGEST_SEED)


class SimilarityVersionPage(BaseModel):
    items: list[SimilarityVersion]
    total: int


class SimilarityRequest(schemas.PriorRequest):
    a: schemas.MetaVector
    b: schemas.MetaVector
    similarity: schemas.SimilarityName = "mlpu"
    meta_version: schemas.MetaVersion | None = None


@router.get(
    "/similarity-models",
    summary="List the versions of the similarity model",
    dependencies=[requires("read")],
    response_model=SimilarityVersionPage,
)
def list_versions(
    service: CurrentService,
    limit: PageSize = 50,
    offset: PageOffset = 0,
) -> Response:
    """Newest first."""
    items = corpus_models.list_models(service.database)
    return json_response({"items": items[offset : offset + limit], "total": len(items)})


_TRAINING_BODY = documented_body(TrainingRequest, {"for later": {"activate": False, "seed": 0}})
_TRAINING_BODY["requestBody"]["required"] = False


@router.post(
    "/similarity-models",
    summary="Train a version on the stored tasks",
    dependencies=[requires("corpus")],
    status_code=201,
    response_model=SimilarityVersion,
    openapi_extra=_TRAINING_BODY,
)
async def train_version(request: Request, body: RequestBody, service: CurrentService) -> Response:
    """A version holds the scalers of the meta-features, MLPU and the forest."""
    fields = {}
    if body.content:
        fields = dict(await read_with(request, service, read_fields, body, service.limits))
    asked = corpus.read_training(fields)
    training = service.fits.run(work.train_model, service.settings.database_url, asked.seed)
    model = await while_connected(request, training)
    save = corpus_models.save_model
    saved = await run_in_threadpool(save, service.database, model, asked.activate)
    return json_response(saved, 201, {"Location": f"/similarity-models/{saved['version']}"})


@router.get(
    "/similarity-models/{version}",
    summary="Inspect a version",
    dependencies=[requires("read")],
    response_model=SimilarityVersion,
)
def get_version(version: _Version, service: CurrentService) -> Response:
    return json_response(corpus_models.describe_model(service.database, version))


@router.post(
    "/similarity-models/{version}/activate",
    summary="Activate a version",
    dependencies=[requires("corpus")],
    response_model=SimilarityVersion,
)
def activate_version(version: _Version, service: CurrentService) -> Response:
    """Every server and worker on this database uses it from its next request."""
    return json_response(corpus_models.activate_model(service.database, version))


@router.post(
    "/similarity",
    summary="Score how alike two tasks are",
    dependencies=[requires("read")],
    response_model=SimilarityAnswer,
    openapi_extra=documented_body(
        SimilarityRequest, {"sizes": {"a": schemas.SIZES, "b": {"n_samples": 150, "n_classes": 3}}}
    ),
)
def score_similarity(fields: JsonFields, service: CurrentService) -> Response:
    return json_response(advising.compare_tasks(service.database, fields))
