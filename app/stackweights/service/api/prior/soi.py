"""`/soi`: which algorithms beat which on similar tasks. `/algorithms`: their names."""

import re
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field

from stackweights.core.errors import InputError
from stackweights.core.fields import Fields
from stackweights.prior import SIMILARITIES
from stackweights.prior.answers import Algorithm, SoiAnswer
from stackweights.prior.meta.names import PROBLEMS
from stackweights.prior.question import split_commas
from stackweights.service.api.access import requires
from stackweights.service.api.context import CurrentService
from stackweights.service.api.openapi import documented_body
from stackweights.service.api.prior import schemas, work
from stackweights.service.api.receiving import RequestBody, while_connected
from stackweights.service.api.responses import as_asked, json_response
from stackweights.service.bodies.request_fields import read_fields
from stackweights.service.operations.advising import known_algorithms, order_algorithms
from stackweights.service.operations.documents import to_json

router = APIRouter(tags=["prior"])

_ALGORITHMS = "Names as you write them, such as `rf` or `lgbm_v2`. Default: the 30 commonest."
_EXCLUDE = "Tasks or families to leave out of the sums."
_METRIC = "Use only results in it. Default: each task's own; with `observed`, accuracy."
_TRIPLES = "Orders of three algorithms to rate. Default: those adjacent in the ranking."
_OBSERVED = "The scores in `metric` that algorithms already have on this task."
_FAMILY = "Keep to the tasks of this family, with the fits learned under that name."
_DOMAIN = "Keep to the tasks of this domain."
_LEARNED = "Count the fits that the service has learned, too."
_EXAMPLE_ALGORITHMS = ["random_forest", "svm_rbf", "decision_tree"]


class SoiRequest(schemas.PriorRequest):
    meta: schemas.MetaVector | None = None
    meta_version: schemas.MetaVersion | None = None
    features: schemas.Features | None = None
    labels: schemas.Labels | None = None
    problem: schemas.ProblemName = None
    algorithms: list[str] | None = Field(None, description=_ALGORITHMS)
    observed: dict[str, float | None] | None = Field(None, description=_OBSERVED)
    similarity: schemas.SimilarityName = "mlpu"
    exclude: list[str] | None = Field(None, description=_EXCLUDE)
    family: str | None = Field(None, description=_FAMILY)
    domain: str | None = Field(None, description=_DOMAIN)
    learned: bool = Field(False, description=_LEARNED)
    metric: str | None = Field(None, description=_METRIC)
    triples: list[tuple[str, str, str]] | None = Field(None, description=_TRIPLES)


class AlgorithmList(BaseModel):
    items: list[Algorithm]
    total: int


_TEXT = {"type": "string"}
_NAMES = {"type": "array", "items": _TEXT}
_FLAGS = {"true": True, "1": True, "false": False, "0": False}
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
    "observed": {"description": f"{_OBSERVED} As in `rf:0.81,lr:0.79`.", "schema": _TEXT},
    "problem": {
        "description": "Default: as `meta` or `metric` imply.",
        "schema": _TEXT | {"enum": [*PROBLEMS]},
    },
    "similarity": {
        "description": "How tasks are weighed.",
        "schema": _TEXT | {"enum": [*SIMILARITIES], "default": "mlpu"},
    },
    "exclude": {"description": _EXCLUDE, "schema": _NAMES},
    "family": {"description": _FAMILY, "schema": _TEXT},
    "domain": {"description": _DOMAIN, "schema": _TEXT},
    "learned": {"description": _LEARNED, "schema": {"type": "boolean"}},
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
    return json_response(order_algorithms(service.database, fields))


def _read_parameter(name: str, texts: list[str]) -> Any:
    if _PARAMETERS[name]["schema"] is _NAMES:
        return split_commas(texts)
    if len(texts) > 1:
        raise InputError("repeated_key", f"'{name}' is given twice. Give it once.", name)
    if name == "meta_version" and re.fullmatch("[0-9]{1,9}", texts[0]):
        return int(texts[0])
    if name == "learned":
        return _FLAGS.get(texts[0].lower(), texts[0] or None)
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
            "what to try next": {"meta": schemas.SIZES, "observed": {"rf": 0.81, "lr": 0.79}},
            "raw data": schemas.RAW_TABLE | {"algorithms": ["rf", "lgbm_v2", "LogisticRegression"]},
        },
        npz=True,
        form=schemas.TABLE_FORM,
    ),
)
async def post_soi(request: Request, body: RequestBody, service: CurrentService) -> Response:
    """As `GET /soi`. Entries of `meta` overrule those computed from `features` and `labels`."""
    database = service.database
    if body.is_small_json:
        fields = await run_in_threadpool(read_fields, body, service.limits)
        if fields.get("features") is None:
            return json_response(await run_in_threadpool(order_algorithms, database, fields))
    reading = service.readers.run(work.read_question, body, service.limits)
    reduced, warnings = await while_connected(request, reading)
    answer = await run_in_threadpool(order_algorithms, database, reduced, warnings)
    return json_response(as_asked(request, to_json(answer)))


@router.get(
    "/algorithms",
    summary="List the known algorithms and their aliases",
    dependencies=[requires("read")],
    response_model=AlgorithmList,
)
def get_algorithms(service: CurrentService) -> Response:
    """The built-in ones, then every other name that a stored task has a result for."""
    items = known_algorithms(service.database)
    return json_response({"items": items, "total": len(items)})
