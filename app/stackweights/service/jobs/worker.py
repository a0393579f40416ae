"""The life of a process that runs jobs: `stackweights worker`, and the server's own part."""

import asyncio
import contextlib
import logging
import signal
import tempfile
from collections.abc import AsyncIterator
from functools import partial
from pathlib import Path
from typing import Protocol

import sqlalchemy as sa

from stackweights.core.errors import InputError
from stackweights.service.jobs.local_queue import LocalQueue
from stackweights.service.jobs.logs import configure_logging
from stackweights.service.jobs.pool import Pool
from stackweights.service.jobs.runner import Runner
from stackweights.service.jobs.warm_up import warm_up
from stackweights.service.settings import Settings
from stackweights.service.storage.database import Database
from stackweights.service.storage.schema import open_database

logger = logging.getLogger(__name__)

# Fits give way to the process that answers requests and sends heartbeats.
_FIT_NICENESS = 5


class Queue(Protocol):
    """How accepted jobs reach the processes that run them."""

    def announce(self, connection: sa.Connection, job_id: str) -> None:
        """Called inside the transaction that stores a job."""

    def wake(self) -> None:
        """Called on the event loop once that transaction is committed."""

    def redeliver(self) -> None:
        """Called every so often, to bring requeued jobs back to a worker."""

    async def consume(self, stopping: asyncio.Event) -> None:
        """Run jobs in this process until `stopping` is set."""


@contextlib.asynccontextmanager
async def open_runner(
    settings: Settings, database: Database, stopping: asyncio.Event
) -> AsyncIterator[tuple[Runner, Queue]]:
    """Start the fit processes and the queue's upkeep; stop both on the way out.

    `stopping` cuts the warm-up short.
    """
    async with contextlib.AsyncExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="stackweights-")))
        pool = Pool(
            settings,
            folder,
            size=settings.fit_processes,
            max_waiting=settings.max_waiting_fits,
            niceness=_FIT_NICENESS,
            warm_up=partial(warm_up, settings.database_url) if settings.warm_up else None,
        )
        stack.push_async_callback(pool.close)
        if settings.warm_up:
            logger.info(
                "warming_up", extra={"note": "After an install this takes about half a minute."}
            )
        waits = [asyncio.create_task(wait) for wait in (pool.start(), stopping.wait())]
        await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        for wait in waits:
            wait.cancel()
        runner = Runner(settings, database, pool, folder)
        queue = _queue_for(runner)
        stack.callback(asyncio.create_task(runner.keep_up(queue.redeliver)).cancel)
        yield runner, queue


def run_worker(settings: Settings) -> None:
    """Take jobs from Postgres until SIGTERM or Ctrl-C."""
    if not Database(settings.database_url).is_postgres:
        raise InputError(
            "invalid_setting",
            "Workers need Postgres: set STACKWEIGHTS_DATABASE_URL to postgresql://... On SQLite, "
            "`stackweights serve` runs queued fits itself.",
            "STACKWEIGHTS_DATABASE_URL",
        )
    configure_logging(settings.log_level)
    with contextlib.closing(open_database(settings.database_url)) as database:
        asyncio.run(_work(settings, database))


async def _work(settings: Settings, database: Database) -> None:
    stopping = asyncio.Event()
    loop = asyncio.get_running_loop()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(
            number, lambda *_: loop.is_closed() or loop.call_soon_threadsafe(stopping.set)
        )
    async with open_runner(settings, database, stopping) as (runner, queue):
        logger.info("worker_ready", extra={"fit_processes": runner.pool.size})
        await queue.consume(stopping)
    logger.info("stopped")


def _queue_for(runner: Runner) -> Queue:
    if not runner.database.is_postgres:
        return LocalQueue(runner)
    from stackweights.service.jobs.postgres_queue import PostgresQueue

    return PostgresQueue(runner)
