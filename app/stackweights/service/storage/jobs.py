"""Jobs as their callers see them: accepted, looked up, cancelled and in the end forgotten."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa

from stackweights.core.errors import BusyError, ConflictError, NotFoundError, show
from stackweights.service.storage.combiners import Answer, insert_combiner
from stackweights.service.storage.database import Database, current_time, take_lock
from stackweights.service.storage.tables import combiners, has_id, job_inputs, jobs, new_id

STATUSES = ("queued", "running", "succeeded", "failed", "cancelled")
UNFINISHED = jobs.c.status.in_(("queued", "running"))


@dataclass(frozen=True)
class Job:
    """A job's state. `answer` is its operation's JSON once it has succeeded."""

    id: str
    status: str
    progress: float
    stage: str | None
    attempts: int
    created_at: datetime
    finished_at: datetime | None
    answer: bytes | None
    error: dict[str, Any] | None


@dataclass(frozen=True)
class Idempotency:
    """Digests of a caller's `Idempotency-Key`, and of the request that it stands for."""

    key: str
    fingerprint: str


@dataclass(frozen=True)
class JobInput:
    """A request's body, as it was sent, and what to do with it."""

    content_type: str
    content_encoding: str
    pieces: Iterable[bytes]
    operation: str = "fit"


def submit_job(
    database: Database,
    given: JobInput,
    *,
    idempotency: Idempotency | None,
    max_queued: int,
) -> Job:
    """Store a job and its input, all or nothing. A repeated request gets the first one's job."""
    with database.write(lock=idempotency.key if idempotency else None) as connection:
        if earlier := _find_earlier(connection, idempotency):
            return earlier
        _check_room(connection, max_queued)
        job_id = _insert(
            connection,
            idempotency,
            operation=given.operation,
            content_type=given.content_type,
            content_encoding=given.content_encoding,
        )
        for position, data in enumerate(given.pieces):
            piece = {"job_id": job_id, "position": position, "data": data}
            connection.execute(job_inputs.insert(), piece)
        # Only the count that decides takes turns, so a long input holds up nobody.
        take_lock(connection, "queue")
        _check_room(connection, max_queued, besides=job_id)
        return _load(connection, job_id)


def record_answer(
    database: Database, operation: str, answer: Answer, idempotency: Idempotency
) -> Job:
    """Keep an answer that was waited for as a finished job, unless a repeat got there first."""
    with database.write(lock=idempotency.key) as connection:
        if earlier := _find_earlier(connection, idempotency):
            return earlier
        job_id = _insert(connection, idempotency, operation=operation, attempt=1)
        end_with_answer(connection, job_id, answer)
        return _load(connection, job_id)


def find_earlier_job(database: Database, idempotency: Idempotency) -> Job | None:
    with database.read() as connection:
        return _find_earlier(connection, idempotency)


def check_queue_room(database: Database, max_queued: int) -> None:
    with database.read() as connection:
        _check_room(connection, max_queued)


def load_job(database: Database, job_id: str) -> Job:
    with database.read() as connection:
        return _load(connection, job_id)


def cancel_job(database: Database, job_id: str) -> Job:
    """Cancel a job. Its worker, if it has one, finds out at its next heartbeat."""
    with database.write() as connection:
        unfinished = sa.select(jobs.c.id).where(has_id(jobs, job_id), UNFINISHED)
        if connection.scalar(unfinished.with_for_update()):
            end_job(connection, job_id, "cancelled")
        job = _load(connection, job_id)
    if job.status != "cancelled":
        message = f"Job {job.id} has already {job.status}, so it cannot be cancelled."
        raise ConflictError("job_finished", message)
    return job


def count_jobs(database: Database) -> dict[str, int]:
    query = sa.select(jobs.c.status, sa.func.count()).group_by(jobs.c.status)
    with database.read() as connection:
        counts = {row[0]: row[1] for row in connection.execute(query)}
    return {status: counts.get(status, 0) for status in STATUSES}


def oldest_wait_seconds(database: Database) -> float:
    query = sa.select(sa.func.min(jobs.c.created_at)).where(jobs.c.status == "queued")
    with database.read() as connection:
        oldest: datetime | None = connection.scalar(query)
        return (current_time(connection) - oldest).total_seconds() if oldest else 0.0


def forget_old_jobs(database: Database, age: timedelta) -> None:
    """Delete the jobs that finished longer ago than `age`. Their combiners stay."""
    with database.write() as connection:
        connection.execute(jobs.delete().where(jobs.c.finished_at < current_time(connection) - age))


def end_job(connection: sa.Connection, job_id: str, status: str, **values: Any) -> None:
    """The one way to a final status, which also removes the input. The caller holds the row."""
    values |= {"status": status, "stage": None, "finished_at": current_time(connection)}
    connection.execute(jobs.update().where(jobs.c.id == job_id).values(values))
    connection.execute(job_inputs.delete().where(job_inputs.c.job_id == job_id))


def end_with_answer(connection: sa.Connection, job_id: str, answer: Answer) -> None:
    if answer.summary:
        insert_combiner(connection, answer.summary, answer.json)
        end_job(connection, job_id, "succeeded", progress=1.0, combiner_id=answer.summary.id)
    else:
        end_job(connection, job_id, "succeeded", progress=1.0, answer=answer.json.decode())


def _insert(connection: sa.Connection, idempotency: Idempotency | None, **values: Any) -> str:
    job_id = new_id()
    values |= {"id": job_id, "status": "queued", "created_at": current_time(connection)}
    if idempotency:
        values |= {"idempotency_key": idempotency.key, "fingerprint": idempotency.fingerprint}
    connection.execute(jobs.insert(), values)
    return job_id


def _check_room(connection: sa.Connection, max_queued: int, besides: str = "") -> None:
    queued = sa.select(sa.func.count()).where(jobs.c.status == "queued", jobs.c.id != besides)
    if connection.execute(queued).scalar_one() >= max_queued:
        raise BusyError(
            "queue_full",
            f"The queue is at its limit of {max_queued:,} jobs (STACKWEIGHTS_MAX_QUEUED_JOBS). "
            "Try again shortly, or start more workers.",
        )


def _find_earlier(connection: sa.Connection, idempotency: Idempotency | None) -> Job | None:
    if idempotency is None:
        return None
    query = sa.select(jobs.c.id, jobs.c.fingerprint)
    row = connection.execute(query.where(jobs.c.idempotency_key == idempotency.key)).first()
    if row and row.fingerprint != idempotency.fingerprint:
        raise ConflictError(
            "idempotency_key_reused",
            "This Idempotency-Key was first sent with another body. Use a new key for a new fit.",
            "Idempotency-Key",
        )
    return _load(connection, row.id) if row else None


def _load(connection: sa.Connection, job_id: str) -> Job:
    query = sa.select(jobs, combiners.c.answer.label("stored")).outerjoin(combiners)
    row = connection.execute(query.where(has_id(jobs, job_id))).first()
    if row is None:
        raise NotFoundError(
            "job_not_found",
            f"No job has the id {show(job_id)}. A finished job is kept for "
            "STACKWEIGHTS_JOB_RETENTION_DAYS, or until its combiner is deleted.",
        )
    answer = row.stored or row.answer
    return Job(
        id=row.id,
        status=row.status,
        progress=row.progress,
        stage=row.stage,
        attempts=row.attempt,
        created_at=row.created_at,
        finished_at=row.finished_at,
        answer=answer.encode() if answer else None,
        error=json.loads(row.error) if row.error else None,
    )
