"""Running an operation while the caller waits, or as a job; and once for each Idempotency-Key."""

import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Header, Request, Response
from fastapi.concurrency import run_in_threadpool

from stackweights.core.errors import ConflictError, error_from_response
from stackweights.core.limits import Limits
from stackweights.service.api.context import CurrentService, Service
from stackweights.service.api.jobs import job_document
from stackweights.service.api.receiving import RequestBody, read_with, while_connected
from stackweights.service.api.responses import as_asked, json_response
from stackweights.service.bodies.body import Body
from stackweights.service.bodies.request_fields import fingerprint
from stackweights.service.jobs import tasks
from stackweights.service.storage import jobs
from stackweights.service.storage.combiners import save_answer

_RESPOND_ASYNC = re.compile(r"(^|,)\s*respond-async\s*($|[,;])", re.IGNORECASE)

_Check = Callable[[Body, Limits], None]


async def _wants_job(
    request: Request,
    service: CurrentService,
    prefer: Annotated[
        str | None, Header(alias="Prefer", description="`respond-async` queues the work as a job.")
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


@dataclass(frozen=True)
class _Work:
    request: Request
    service: Service
    wants_job: bool
    body: Body
    key: str | None

    async def run_or_queue(self, operation: str, check: _Check) -> Response:
        """`operation` is a name in `tasks.QUEUED`; `check` refuses a bad body before it waits."""
        database = self.service.database
        idempotency, job = await self._idempotency(operation), None
        if idempotency:
            job = await run_in_threadpool(jobs.find_earlier_job, database, idempotency)
        if self.wants_job:
            job = job or await self._queue(operation, check, idempotency)
            self.request.state.job_id = job.id
            headers = {"Location": f"/jobs/{job.id}", "Preference-Applied": "respond-async"}
            return json_response(job_document(job, self.request), 202, headers)
        answer = _outcome_of(job) if job else await self._run(operation, idempotency)
        return json_response(as_asked(self.request, answer))

    async def _run(self, operation: str, idempotency: jobs.Idempotency | None) -> bytes:
        service, database = self.service, self.service.database
        run = service.fits.run(tasks.QUEUED[operation], self.body, service.settings)
        answer = await while_connected(self.request, run)
        if idempotency is None:
            return await run_in_threadpool(save_answer, database, answer)
        job = await run_in_threadpool(jobs.record_answer, database, operation, answer, idempotency)
        return answer.for_caller(_outcome_of(job))

    async def _idempotency(self, operation: str) -> jobs.Idempotency | None:
        """Keys are private to the API key that sent them, and to one operation."""
        if not self.key:
            return None
        request, service = self.request, self.service
        owned = f"{getattr(request.state, 'key_id', '')}:{self.key}"
        # The keys of fits are stored as they were when nothing else could be queued.
        owned = owned if operation == "fit" else f"{operation}/{owned}"
        digest = await read_with(request, service, fingerprint, self.body, service.limits)
        return jobs.Idempotency(hashlib.sha256(owned.encode()).hexdigest(), digest)

    async def _queue(
        self, operation: str, check: _Check, idempotency: jobs.Idempotency | None
    ) -> jobs.Job:
        service, body = self.service, self.body
        await while_connected(self.request, service.readers.run(check, body, service.limits))
        job = await run_in_threadpool(
            jobs.submit_job,
            service.database,
            jobs.JobInput(body.content_type, body.content_encoding, body.pieces(), operation),
            idempotency=idempotency,
            max_queued=service.settings.max_queued_jobs,
        )
        service.queue.wake()
        return job


async def _receive_work(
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
) -> _Work:
    return _Work(request, service, wants_job, body, key)


Work = Annotated[_Work, Depends(_receive_work)]


def _outcome_of(job: jobs.Job) -> bytes:
    """What a caller who waits is told when the Idempotency-Key already has a job."""
    if job.answer:
        return job.answer
    if job.error and job.error["status"] < 500:
        raise error_from_response(job.error["status"], {"error": job.error})
    message = f"This Idempotency-Key belongs to /jobs/{job.id}, whose status is {job.status}."
    raise ConflictError("idempotency_key_in_use", message, "Idempotency-Key")
