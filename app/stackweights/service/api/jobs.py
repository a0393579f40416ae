"""`/jobs`: fits and evaluations that were queued with `Prefer: respond-async`."""

from dataclasses import asdict
from datetime import datetime
from typing import Annotated, Literal

import msgspec
from fastapi import APIRouter, Path, Request, Response
from pydantic import BaseModel, Field

from stackweights.fitting.evaluating import Evaluation
from stackweights.service.api.access import requires
from stackweights.service.api.context import CurrentService
from stackweights.service.api.openapi import ErrorDetail
from stackweights.service.api.responses import as_asked, json_response, wants_templates
from stackweights.service.api.schemas import FitAnswer
from stackweights.service.storage import jobs

router = APIRouter(tags=["jobs"])

_JobId = Annotated[str, Path(alias="id", description="From the answer that queued the fit.")]


class JobError(ErrorDetail):
    status: int = Field(description="The HTTP status of this kind of error.")


class JobState(BaseModel):
    id: str
    status: Literal["queued", "running", "succeeded", "failed", "cancelled"]
    progress: float = Field(ge=0, le=1)
    stage: str | None = Field(description="What a running fit is doing.")
    attempts: int = Field(description="How often a worker has started it.")
    created_at: datetime
    finished_at: datetime | None
    result: FitAnswer | Evaluation | None = Field(None, description="Once it has succeeded.")
    error: JobError | None = Field(None, description="Once it has failed.")


def job_document(job: jobs.Job, request: Request) -> dict[str, object]:
    document = asdict(job)
    if answer := document.pop("answer"):
        document["result"] = msgspec.Raw(as_asked(request, answer))
    if job.error is None:
        del document["error"]
    elif not wants_templates(request):
        document["error"].pop("template", None)
    return document


@router.get(
    "/jobs/{id}",
    summary="Get a job",
    dependencies=[requires("read", "fit")],
    response_model=JobState,
)
def get_job(job_id: _JobId, request: Request, service: CurrentService) -> Response:
    """Its status and progress, and in the end its `result` or `error`."""
    job = jobs.load_job(service.database, job_id)
    return json_response(job_document(job, request))


@router.delete(
    "/jobs/{id}", summary="Cancel a job", dependencies=[requires("fit")], response_model=JobState
)
def cancel_job(job_id: _JobId, request: Request, service: CurrentService) -> Response:
    """A running fit is stopped within about a second. 409 if it has succeeded or failed."""
    return json_response(job_document(jobs.cancel_job(service.database, job_id), request))
