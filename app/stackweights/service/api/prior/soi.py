"""`/soi`: which algorithms beat which on similar tasks. `/algorithms`: their names."""

import re
from collections.abc import Mapping
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field

from stackweights.core.errors import InputError, Notice
from stackweights.core.fields import Fields
from stackweights.prior import SIMILARITIES, answer_soi
from stackweights.prior.queries import list_algorithms, split_commas
from stackweights.service.api.access import requires
from stackweights.service.api.context import CurrentService, Service
from stackweights.service.api.openapi import documented_body
from stackweights.service.api.prior import schemas, work
from stackweights.service.api.receiving import RequestBody, while_connected
from stackweights.service.api.responses import json_response
from stackweights.service.bodies.request_fields import read_fields
from stackweights.service.storage.corpus import load_prior

router = APIRouter(tags=["prior"])

_ALGORITHMS = "Names as you write them, such as `rf` or `lgbm_v2`. Default: the 30 commonest."
_EXCLUDE = "Tasks or families to leave out of the sums."
_METRIC = "Use only results in this metric. Default: each task's own."
_TRIPLES = "Orders of three algorithms to rate. Default: those adjacent in the ranking."
_EXAMPLE_ALGORITHMS = ["random_forest", "svm_rbf", "decision_tree"]


class SoiRequest(schemas.PriorRequest):
    meta: schemas.MetaVector | None = None
    meta_version: schemas.MetaVersion | None = None
    features: schemas.Features | None = None
    labels: schemas.Labels | None = None
    algorithms: list[str] | None = Field(None, description=_ALGORITHMS)
    similarity: schemas.SimilarityName = "mlpu"
    exclude: list[str] | None = Field(None, description=_EXCLUDE)
    metric: str | None = Field(None, description=_METRIC)
    triples: list[tuple[str, str, str]] | None = Field(None, description=_TRIPLES)


class AlgorithmOrdering(BaseModel):
    better: str
    worse: str
    reliability: float = Field(description="Q: the weighted share of wins, less that of losses.")
    margin: float | None = Field(description="The expected lead of `better`, in `metric`.")
    metric: str | None
    tasks: int = Field(description="How many tasks compare the two.")
    effective_tasks: float = Field(description="How many equally weighted tasks they are worth.")


class Triple(BaseModel):
    order: list[str]
    reliability: float | None = Field(description="The weighted share of tasks with that order.")
    tasks: int


class Neighbour(BaseModel):
    task: str
    similarity: float


class SoiAnswer(BaseModel):
    orderings: list[AlgorithmOrdering] = Field(description="The most reliable first.")
    ranking: list[str] = Field(description="The best first, with no cycles.")
    triples: list[Triple]
    neighbours: list[Neighbour] = Field(description="The most similar tasks; none for `uniform`.")
    algorithms: dict[str, str | None] = Field(description="What each given name was taken for.")
    similarity: schemas.SimilarityUsed
    state: str = Field(description="A digest of the corpus and the active similarity model.")
    warnings: list[schemas.PriorWarning]


class Algorithm(BaseModel):
    name: str
    aliases: list[str]
    variant_of: str | None = Field(description="The built-in algorithm that its results count for.")
    tasks: int


class AlgorithmList(BaseModel):
    items: list[Algorithm]
    total: int


_TEXT = {"type": "string"}
_NAMES = {"type": "array", "items": _TEXT}
_PARAMETERS: dict[str, dict[str, Any]] = {
    "meta": {
        "description": "`name:value` pairs, or a JSON object.",
        "schema": _TEXT,
        "example": "n_samples:1000,n_features:24,n_classes:2",
    },
    "algorithms": {
        "description": f"{_ALGORITHMS} Repeated, or with commas.",
        "schema": _NAMES,
        "example": _EXAMPLE_ALGORITHMS,
    },
    "similarity": {
        "description": "How tasks are weighed.",
        "schema": _TEXT | {"enum": [*SIMILARITIES], "default": "mlpu"},
    },
    "exclude": {"description": _EXCLUDE, "schema": _NAMES},
    "metric": {"description": _METRIC, "schema": _TEXT},
    "triples": {"description": f"{_TRIPLES} Each as `a>b>c`.", "schema": _NAMES},
    "meta_version": {"description": "Of the extractor of `meta`.", "schema": {"type": "integer"}},
}


@router.get(
    "/soi",
    summary="Order algorithms for a task",
    dependencies=[requires("read")],
    response_model=SoiAnswer,
    openapi_extra={
        "parameters": [{"name": name, "in": "query", **rest} for name, rest in _PARAMETERS.items()]
    },
)
def get_soi(request: Request, service: CurrentService) -> Response:
    """Supplementary ordering information: each stored task votes, weighted by its similarity."""
    # FastAPI's own reading would ignore a misspelt parameter, and is slow beside the answer.
    query = request.query_params
    names = Fields(query, "", _PARAMETERS).values
    fields = {name: _read_parameter(name, query.getlist(name)) for name in names}
    return _answer(service, fields, [])


def _read_parameter(name: str, texts: list[str]) -> Any:
    if _PARAMETERS[name]["schema"] is _NAMES:
        return split_commas(texts)
    if len(texts) > 1:
        raise InputError("repeated_key", f"'{name}' is given twice. Give it once.", name)
    if name == "meta_version" and re.fullmatch("[0-9]{1,9}", texts[0]):
        return int(texts[0])
    return texts[0] or None


@router.post(
    "/soi",
    summary="Order algorithms for a task, from its meta-features or its raw data",
    dependencies=[requires("read")],
    response_model=SoiAnswer,
    openapi_extra=documented_body(
        SoiRequest,
        {
            "sizes": {"meta": schemas.SIZES, "algorithms": _EXAMPLE_ALGORITHMS},
            "raw data": schemas.RAW_TABLE | {"algorithms": ["rf", "lgbm_v2", "LogisticRegression"]},
        },
        npz=True,
        form=schemas.TABLE_FORM,
    ),
)
async def post_soi(request: Request, body: RequestBody, service: CurrentService) -> Response:
    """As `GET /soi`. Entries of `meta` overrule those computed from `features` and `labels`."""
    if body.is_small_json:
        fields = await run_in_threadpool(read_fields, body, service.limits)
        if fields.get("features") is None:
            return await run_in_threadpool(_answer, service, fields, [])
    reading = service.readers.run(work.read_question, body, service.limits)
    return await run_in_threadpool(_answer, service, *await while_connected(request, reading))


def _answer(service: Service, fields: Mapping[str, Any], warnings: list[Notice]) -> Response:
    answer = answer_soi(load_prior(service.database), fields)
    answer["warnings"][:0] = [warning.to_dict() for warning in warnings]
    return json_response(answer)


@router.get(
    "/algorithms",
    summary="List the known algorithms and their aliases",
    dependencies=[requires("read")],
    response_model=AlgorithmList,
)
def get_algorithms(service: CurrentService) -> Response:
    """The built-in ones, then every other name that a stored task has a result for."""
    items = list_algorithms(load_prior(service.database))
    return json_response({"items": items, "total": len(items)})
