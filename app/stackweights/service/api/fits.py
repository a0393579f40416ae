"""`/fit-weights`."""

import hashlib
import re
from typing import Annotated

from fastapi import APIRouter, Depends, Header, Request, Response
from fastapi.concurrency import run_in_threadpool

from stackweights.core.errors import ConflictError, error_from_response
from stackweights.service.api import examples
from stackweights.service.api.access import requires
from stackweights.service.api.context import CurrentService, Service
from stackweights.service.api.jobs import JobState, job_document
from stackweights.service.api.openapi import FILE, FILES, OPTIONS, documented_body
from stackweights.service.api.receiving import RequestBody, read_with, while_connected
from stackweights.service.api.responses import json_response
from stackweights.service.api.schemas import FitAnswer, FitBody
from stackweights.service.bodies.body import Body
from stackweights.service.bodies.request_fields import fingerprint
from stackweights.service.jobs import tasks
from stackweights.service.storage import jobs
from stackweights.service.storage.combiners import save_answer

router = APIRouter(tags=["combiners"])

_RESPOND_ASYNC = re.compile(r"(^|,)\s*respond-async\s*($|[,;])", re.IGNORECASE)


async def _wants_job(
    request: Request,
    service: CurrentService,
    prefer: Annotated[
        str | None, Header(alias="Prefer", description="`respond-async` queues the fit as a job.")
    ] = None,
) -> bool:
    """Also turns the caller away if there is no room, before the body is sent."""
    wanted = bool(prefer and _RESPOND_ASYNC.search(",".join(request.headers.getlist("prefer"))))
    # A repeated request needs no room.
    if "idempotency-key" in request.headers:
        return wanted
    if wanted:
        limit = service.settings.max_queued_jobs
        await run_in_threadpool(jobs.check_queue_room, service.database, limit)
    else:
        service.fits.check_room()
    return wanted


@router.post(
    "/fit-weights",
    summary="Fit a combiner",
    dependencies=[requires("fit")],
    response_model=FitAnswer,
    responses={202: {"model": JobState, "description": "Queued. `Location` names the job."}},
    openapi_extra=documented_body(
        FitBody,
        examples.FITS,
        npz=True,
        form={"files": FILES, "labels": FILE, "options": OPTIONS},
    ),
)
async def fit_weights(
    request: Request,
    service: CurrentService,
    wants_job: Annotated[bool, Depends(_wants_job)],
    body: RequestBody,
    key: Annotated[
        str | None,
        Header(
            alias="Idempotency-Key",
            max_length=255,
            description="A repeat with the same key and body gets the first one's answer or job.",
        ),
    ] = None,
) -> Response:
    """Find the weights from out-of-fold scores and labels, and measure what they gain.

    Send large inputs as an `.npz` file whose arrays are named as the fields, with the other fields
    as JSON text in an array named `options`; or upload the files that `stackweights fit` reads.
    """
    idempotency = await _idempotency(request, service, body, key) if key else None
    job = None
    if idempotency:
        job = await run_in_threadpool(jobs.find_earlier_job, service.database, idempotency)
    if wants_job:
        job = job or await _queue(request, service, body, idempotency)
        request.state.job_id = job.id
        headers = {"Location": f"/jobs/{job.id}", "Preference-Applied": "respond-async"}
        return json_response(job_document(job), 202, headers)
    if job is None:
        answer = await while_connected(request, service.fits.run(tasks.fit, body, service.settings))
        if idempotency is None:
            return json_response(await run_in_threadpool(save_answer, service.database, answer))
        job = await run_in_threadpool(jobs.record_answer, service.database, answer, idempotency)
    return json_response(_outcome_of(job))


async def _idempotency(
    request: Request, service: Service, body: Body, key: str
) -> jobs.Idempotency:
    """Keys are private to the API key that sent them."""
    owned = f"{getattr(request.state, 'key_id', '')}:{key}"
    digest = await read_with(request, service, fingerprint, body, service.limits)
    return jobs.Idempotency(hashlib.sha256(owned.encode()).hexdigest(), digest)


async def _queue(
    request: Request, service: Service, body: Body, idempotency: jobs.Idempotency | None
) -> jobs.Job:
    await while_connected(request, service.readers.run(tasks.check_fit, body, service.limits))
    job = await run_in_threadpool(
        jobs.submit_job,
        service.database,
        jobs.JobInput(body.content_type, body.content_encoding, body.pieces()),
        idempotency=idempotency,
        max_queued=service.settings.max_queued_jobs,
        announce=service.queue.announce,
    )
    service.queue.wake()
    return job


def _outcome_of(job: jobs.Job) -> bytes:
    """What a direct fit answers when its Idempotency-Key already has a job."""
    if job.answer:
        return job.answer
    if job.error and job.error["status"] < 500:
        raise error_from_response(job.error["status"], {"error": job.error})
    message = f"This Idempotency-Key belongs to /jobs/{job.id}, whose status is {job.status}."
    raise ConflictError("idempotency_key_in_use", message, "Idempotency-Key")
