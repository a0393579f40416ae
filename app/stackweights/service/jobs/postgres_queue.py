"""The queue on Postgres: Procrastinate hands job ids to workers on any host.

Its entries are only tickets. The job's own row decides who runs it, so a ticket that is doubled
does no harm, and one that is lost is issued again.
"""

import asyncio
import contextlib
import logging

import procrastinate
import sqlalchemy as sa

from stackweights.core.errors import UnavailableError
from stackweights.service.jobs.runner import RETRY_SECONDS, Runner

logger = logging.getLogger(__name__)

_TASK = "fit"
_QUEUED_WITHOUT_TICKET = sa.text("""
    SELECT id FROM jobs
    WHERE status = 'queued' AND NOT EXISTS (
        SELECT FROM procrastinate_jobs AS ticket
        WHERE ticket.status = 'todo' AND ticket.args ->> 'job_id' = jobs.id
    )
    ORDER BY created_at
""")
# A worker that dies leaves its ticket taken for ever.
_DELETE_SPENT_TICKETS = sa.text("""
    DELETE FROM procrastinate_jobs AS ticket
    WHERE status = 'doing' AND task_name = 'fit' AND NOT EXISTS (
        SELECT FROM jobs
        WHERE jobs.id = ticket.args ->> 'job_id'
        AND (finished_at IS NULL OR finished_at > now() - interval '1 minute')
    )
""")


class PostgresQueue:
    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        # Never opened: it only writes through the connections that it is given.
        self._issuer = procrastinate.App(connector=procrastinate.SyncPsycopgConnector())
        self._running: set[asyncio.Task[None]] = set()

    def announce(self, connection: sa.Connection, job_id: str) -> None:
        """Issue a ticket inside the caller's transaction."""
        self._issue(connection, job_id, priority=0)

    def redeliver(self) -> None:
        """Issue tickets for requeued jobs, ahead of the rest since they have waited once."""
        with self._runner.database.write(lock="tickets") as connection:
            for job_id in connection.scalars(_QUEUED_WITHOUT_TICKET).all():
                self._issue(connection, job_id, priority=1)

    def wake(self) -> None:
        """Postgres notifies the workers when a ticket is committed."""

    async def consume(self, stopping: asyncio.Event) -> None:
        """Run jobs until `stopping`; those then running get some time, and are then requeued."""
        stop = asyncio.create_task(stopping.wait())
        # Procrastinate's worker ends when it loses the database, so start it again.
        while not stop.done():
            worker = asyncio.create_task(self._work())
            await asyncio.wait([worker, stop], return_when=asyncio.FIRST_COMPLETED)
            worker.cancel()
            await asyncio.wait([worker])
            error = None if worker.cancelled() else worker.exception()
            if not stop.done():
                logger.warning("queue_unavailable", extra={"cause": error and type(error).__name__})
            await asyncio.wait([stop], timeout=RETRY_SECONDS)
        await self._runner.wind_down(self._running)

    async def _work(self) -> None:
        runner = self._runner
        url = runner.database.url.set(drivername="postgresql")
        connector = procrastinate.PsycopgConnector(
            kwargs=url.translate_connect_args(username="user", database="dbname") | dict(url.query),
            min_size=1,
            max_size=4,
            timeout=3,
            reconnect_timeout=3,
        )
        app = procrastinate.App(connector=connector)
        app.task(name=_TASK)(self._run_ticket)
        # Without a periodic task, Procrastinate does not notice that its listener has died.
        app.periodic(cron="0 * * * *")(app.task(name="sweep")(self._sweep))
        try:
            await app.open_async()
            logger.info("queue_connected")
            await app.run_worker_async(
                concurrency=runner.pool.size,
                delete_jobs="always",
                install_signal_handlers=False,
                shutdown_graceful_timeout=0,
            )
        finally:
            await app.close_async()

    async def _run_ticket(self, job_id: str) -> None:
        """The job is a task of its own, so that a restart of Postgres does not abort it."""
        job = asyncio.create_task(self._run_job(job_id))
        self._running.add(job)
        job.add_done_callback(self._running.discard)
        await asyncio.shield(job)

    async def _run_job(self, job_id: str) -> None:
        with contextlib.suppress(UnavailableError):
            await self._runner.run_job(job_id)

    def _sweep(self, timestamp: int) -> None:
        with contextlib.suppress(UnavailableError), self._runner.database.write() as connection:
            connection.execute(_DELETE_SPENT_TICKETS)

    def _issue(self, connection: sa.Connection, job_id: str, priority: int) -> None:
        driver = connection.connection.driver_connection
        try:
            ticket = self._issuer.configure_task(_TASK, connection=driver, priority=priority)
            ticket.defer(job_id=job_id)
        except procrastinate.exceptions.ConnectorException as error:
            raise sa.exc.OperationalError(None, None, error) from error
