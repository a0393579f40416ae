"""The life of a process that runs jobs: `stackweights worker`, and the server's own part."""

import asyncio
import contextlib
import logging
import signal
import tempfile
from collections.abc import AsyncIterator
from pathlib import Path

from stackweights.core.errors import InputError
from stackweights.service.jobs.kernels import prepare_cache
from stackweights.service.jobs.logs import configure_logging
from stackweights.service.jobs.pool import Pool
from stackweights.service.jobs.queue import Queue
from stackweights.service.jobs.runner import Runner
from stackweights.service.jobs.warm_up import warm_up
from stackweights.service.settings import Settings
from stackweights.service.storage.database import Database
from stackweights.service.storage.schema import open_database

logger = logging.getLogger(__name__)

# Fits give way to the process that answers requests and sends heartbeats.
_FIT_NICENESS = 5


@contextlib.asynccontextmanager
async def open_runner(settings: Settings, database: Database) -> AsyncIterator[Runner]:
    """Start the fit processes' warm-up and the queue's upkeep; stop all on the way out."""
    async with contextlib.AsyncExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="stackweights-")))
        cache = prepare_cache(folder)
        pool = Pool(
            settings,
            folder,
            size=settings.fit_processes,
            max_waiting=settings.max_waiting_fits,
            niceness=_FIT_NICENESS,
        )
        await stack.enter_async_context(contextlib.aclosing(pool))
        runner = Runner(settings, database, pool, folder)
        stack.push_async_callback(_end, asyncio.create_task(runner.keep_up()))
        if settings.warm_up:
            warming = asyncio.create_task(warm_up(pool, settings, folder, cache))
            stack.push_async_callback(_end, warming)
        yield runner


async def _end(task: asyncio.Task[None]) -> None:
    task.cancel()
    await asyncio.wait([task])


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
    async with open_runner(settings, database) as runner:
        logger.info("worker_ready", extra={"fit_processes": runner.pool.size})
        await Queue(runner).consume(stopping)
    logger.info("stopped")
