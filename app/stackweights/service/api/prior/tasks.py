"""`/tasks`: the corpus of past tasks."""

from typing import Annotated, Literal
from urllib.parse import quote

from fastapi import APIRouter, Path, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field

from stackweights.core.errors import Notice
from stackweights.prior.tasks import export_tasks
from stackweights.service.api.access import requires
from stackweights.service.api.context import CurrentService, PageOffset, PageSize
from stackweights.service.api.openapi import documented_body
from stackweights.service.api.prior import schemas, work
from stackweights.service.api.receiving import JsonFields, RequestBody, read_with
from stackweights.service.api.responses import json_response
from stackweights.service.operations import corpus
from stackweights.service.storage import corpus_tasks

router = APIRouter(tags=["corpus"])

_Name = Annotated[str, Path(description="The task's name.", examples=["churn_2026"])]
_Filter = Annotated[str | None, Query(description="Only the tasks that have this value.")]

_SCORED = {
    "family": "churn",
    "domain": "finance",
    "meta": {"n_samples": 7000, "n_features": 20, "n_classes": 2},
    "metric": "log_loss",
    "results": {"lightgbm": 0.412, "random_forest": 0.437, "house_net": 0.405},
}
_ORDERED = {"meta": schemas.SIZES, "orderings": [{"better": "svm_rbf", "worse": "decision_tree"}]}


class Measurement(schemas.PriorRequest):
    metric: str = Field("score", description="Margins are averaged within one metric.")
    higher_is_better: bool | None = Field(None, description="Default: as the metric's name says.")
    results: dict[str, float | None] = Field({}, description="By algorithm; null for a failed run.")


class GivenOrdering(schemas.PriorRequest):
    better: str
    worse: str


class TaskContent(Measurement):
    """Give `results` for two algorithms or more, or `orderings`, or both."""

    family: str | None = Field(None, description="Shared by tasks made from the same source data.")
    domain: str | None = Field(None, description="Such as `finance`; `/soi` can keep to one.")
    orderings: list[GivenOrdering] = Field([], description="Wins that are known without scores.")
    other_metrics: list[Measurement] = Field([], description="For `/soi` with `metric`.")
    meta: schemas.MetaVector | None = None
    meta_pca: schemas.MetaVector | None = None
    meta_version: schemas.MetaVersion | None = None
    problem: schemas.ProblemName = None
    learned: bool = Field(False, description="From a fit: it counts only for those who ask.")


class NamedTask(TaskContent):
    name: str = Field(min_length=1, description="At most 200 characters.")


class SavedTask(NamedTask):
    warnings: list[Notice]


class TaskPage(BaseModel):
    items: list[NamedTask]
    total: int


class TaskExport(schemas.PriorRequest):
    format: Literal[1] = 1
    tasks: list[NamedTask]


class ImportAnswer(BaseModel):
    added: int
    replaced: int
    skipped: int
    unchanged: int = Field(description="Tasks that were already stored exactly so.")
    warnings: list[Notice]


@router.get(
    "/tasks", summary="List the tasks", dependencies=[requires("read")], response_model=TaskPage
)
def list_tasks(
    service: CurrentService,
    limit: PageSize = 1_000,
    offset: PageOffset = 0,
    family: _Filter = None,
    domain: _Filter = None,
) -> Response:
    """By name."""
    tasks = corpus.list_tasks(service.database, family, domain)
    items = [task.to_dict() for task in tasks[offset : offset + limit]]
    return json_response({"items": items, "total": len(tasks)})


@router.post(
    "/tasks",
    summary="Add a task",
    dependencies=[requires("corpus")],
    status_code=201,
    response_model=SavedTask,
    openapi_extra=documented_body(
        NamedTask,
        {
            "scores": {"name": "churn_2025", **_SCORED},
            "orderings from a paper": {"name": "table_3", **_ORDERED},
        },
    ),
)
def add_task(fields: JsonFields, service: CurrentService) -> Response:
    """It counts in the next `/soi` and the next fit, with no training."""
    return _saved(corpus.add_task(service.database, fields))


@router.get(
    "/tasks/export",
    summary="Export the tasks",
    dependencies=[requires("read")],
    response_model=TaskExport,
)
def export(service: CurrentService, family: _Filter = None, domain: _Filter = None) -> Response:
    return json_response(export_tasks(corpus.list_tasks(service.database, family, domain)))


@router.post(
    "/tasks/import",
    summary="Import tasks",
    dependencies=[requires("corpus")],
    response_model=ImportAnswer,
    openapi_extra=documented_body(
        TaskExport, {"one task": {"tasks": [{"name": "churn_2024", **_SCORED}]}}
    ),
)
async def import_tasks(
    request: Request,
    body: RequestBody,
    service: CurrentService,
    on_conflict: Annotated[
        corpus_tasks.OnConflict, Query(description="For a name that another task has.")
    ] = "error",
) -> Response:
    """The body is what `GET /tasks/export` gives. An import that fails changes nothing."""
    tasks, warnings = await read_with(request, service, work.read_export, body, service.limits)
    store = corpus_tasks.import_tasks
    counts = await run_in_threadpool(store, service.database, tasks, on_conflict)
    return json_response({**counts, "warnings": [warning.to_dict() for warning in warnings]})


@router.get(
    "/tasks/{name:path}",
    summary="Get a task",
    dependencies=[requires("read")],
    response_model=NamedTask,
)
def get_task(name: _Name, service: CurrentService) -> Response:
    return json_response(corpus_tasks.load_task(service.database, name).to_dict())


@router.put(
    "/tasks/{name:path}",
    summary="Replace a task, or add it",
    dependencies=[requires("corpus")],
    response_model=SavedTask,
    responses={201: {"model": SavedTask, "description": "There was no task of that name."}},
    openapi_extra=documented_body(TaskContent, {"scores": _SCORED}),
)
def put_task(name: _Name, fields: JsonFields, service: CurrentService) -> Response:
    """A `name` in the body must be the one in the path."""
    return _saved(corpus.put_task(service.database, name, fields))


@router.delete(
    "/tasks/{name:path}",
    summary="Delete a task",
    dependencies=[requires("corpus")],
    status_code=204,
)
def delete_task(name: _Name, service: CurrentService) -> None:
    """A deleted task of the shipped corpus stays deleted, through restarts and upgrades."""
    corpus_tasks.delete_tasks(service.database, [name])


def _saved(saved: corpus.Saved) -> Response:
    answer = saved.task.to_dict() | {"warnings": [one.to_dict() for one in saved.warnings]}
    location = f"/tasks/{quote(saved.task.name, safe='')}"
    return json_response(answer, 201 if saved.is_new else 200, {"Location": location})
