"""Jobs as their workers see them.

A worker claims a job, and keeps it by heartbeats. Each of its writes names the attempt number,
so a worker that was given up for dead can no longer change anything.
"""

import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import timedelta

import sqlalchemy as sa

from stackweights.core.errors import StackweightsError
from stackweights.service.storage.combiners import Answer
from stackweights.service.storage.database import Database, current_time
from stackweights.service.storage.jobs import JobInput, end_job, end_with_answer
from stackweights.service.storage.tables import job_inputs, jobs

_QUEUED = sa.select(jobs.c.id).where(jobs.c.status == "queued")


@dataclass(frozen=True)
class Attempt:
    """One start of a job. Its methods do nothing once the job is no longer this attempt's."""

    database: Database
    job_id: str
    number: int
    content_type: str
    content_encoding: str
    operation: str

    def read_input(self) -> JobInput:
        return JobInput(self.content_type, self.content_encoding, self._pieces(), self.operation)

    def heartbeat(self, progress: float, stage: str | None) -> bool:
        """Renew the lease. False means stop: the job was cancelled or given to another worker."""
        with self.database.write() as connection:
            values = {"heartbeat_at": current_time(connection), "progress": progress}
            update = jobs.update().where(self._is_current).values(stage=stage, **values)
            return connection.execute(update).rowcount == 1

    def succeed(self, answer: Answer) -> None:
        with self.database.write() as connection:
            if self._hold(connection):
                end_with_answer(connection, self.job_id, answer)

    def fail(self, error: StackweightsError) -> None:
        with self.database.write() as connection:
            if self._hold(connection):
                _end_with_error(connection, self.job_id, error)

    def crash(self, max_attempts: int, cause: StackweightsError | None = None) -> None:
        """The worker could not go on: queue the job again, or fail it if this keeps happening."""
        with self.database.write() as connection:
            if self._hold(connection):
                _count_crash(connection, self.job_id, max_attempts, cause)

    def release(self) -> None:
        """Hand the job back, through no fault of its own."""
        with self.database.write() as connection:
            connection.execute(_requeue().where(self._is_current))

    @property
    def _is_current(self) -> sa.ColumnElement[bool]:
        same_attempt = (jobs.c.id == self.job_id) & (jobs.c.attempt == self.number)
        return same_attempt & (jobs.c.status == "running")

    def _hold(self, connection: sa.Connection) -> bool:
        query = sa.select(jobs.c.id).where(self._is_current).with_for_update()
        return connection.scalar(query) is not None

    def _pieces(self) -> Iterator[bytes]:
        query = (
            sa.select(job_inputs.c.data)
            .where(job_inputs.c.job_id == self.job_id)
            .order_by(job_inputs.c.position)
            .execution_options(yield_per=1)
        )
        with self.database.read() as connection:
            yield from connection.scalars(query)


def has_queued_job(database: Database) -> bool:
    with database.read() as connection:
        return connection.scalar(_QUEUED.limit(1)) is not None


def claim_next_job(database: Database) -> Attempt | None:
    """Start the oldest queued job that nobody else is starting."""
    with database.write() as connection:
        oldest = _QUEUED.order_by(jobs.c.created_at).limit(1).with_for_update(skip_locked=True)
        if (job_id := connection.scalar(oldest)) is None:
            return None
        update = (
            jobs.update()
            .where(jobs.c.id == job_id)
            .values(
                status="running", attempt=jobs.c.attempt + 1, heartbeat_at=current_time(connection)
            )
            .returning(*jobs.c["attempt", "content_type", "content_encoding", "operation"])
        )
        return Attempt(database, job_id, *connection.execute(update).one())


def recover_abandoned_jobs(
    database: Database, lease: timedelta, max_attempts: int, alive: Collection[str] = ()
) -> list[str]:
    """Treat each job without a heartbeat for longer than `lease` as crashed; returns their ids.

    `alive` are the caller's own, whose heartbeats a long write may have held up.
    """
    with database.write() as connection:
        is_silent = jobs.c.heartbeat_at < current_time(connection) - lease
        query = sa.select(jobs.c.id).where(
            jobs.c.status == "running", is_silent, jobs.c.id.not_in(list(alive))
        )
        abandoned = list(connection.scalars(query.with_for_update(skip_locked=True)))
        for job_id in abandoned:
            _count_crash(connection, job_id, max_attempts)
    return abandoned


def _requeue() -> sa.Update:
    return jobs.update().values(status="queued", progress=0.0, stage=None)


def _count_crash(
    connection: sa.Connection,
    job_id: str,
    max_attempts: int,
    cause: StackweightsError | None = None,
) -> None:
    update = _requeue().where(jobs.c.id == job_id).values(crashes=jobs.c.crashes + 1)
    crashes = connection.execute(update.returning(jobs.c.crashes)).scalar_one()
    if crashes >= max_attempts:
        error = cause or StackweightsError(
            "worker_died",
            f"The worker died in each of {crashes} attempts at this job "
            "(STACKWEIGHTS_MAX_JOB_ATTEMPTS). The usual cause is too little memory: send fewer "
            "rows or models, or give the workers more.",
        )
        _end_with_error(connection, job_id, error)


def _end_with_error(connection: sa.Connection, job_id: str, error: StackweightsError) -> None:
    detail = {**error.to_dict()["error"], "status": error.status, "template": error.template}
    end_job(connection, job_id, "failed", error=json.dumps(detail))
