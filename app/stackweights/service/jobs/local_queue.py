"""The queue on SQLite: the server itself runs the oldest queued job whenever a process is free."""

import asyncio
import contextlib
import logging

import sqlalchemy as sa

from stackweights.core.errors import UnavailableError
from stackweights.service.jobs.runner import RETRY_SECONDS, Runner
from stackweights.service.storage.attempts import oldest_queued_job

logger = logging.getLogger(__name__)


class LocalQueue:
    """The table of jobs is the whole queue."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._has_news = asyncio.Event()

    def announce(self, connection: sa.Connection, job_id: str) -> None:
        """The job's own row is all that `consume` needs."""

    def redeliver(self) -> None:
        """`consume` finds requeued jobs by itself."""

    def wake(self) -> None:
        self._has_news.set()

    async def consume(self, stopping: asyncio.Event) -> None:
        """Run jobs until `stopping`; those then running get some time, and are then requeued."""
        lanes = [asyncio.create_task(self._lane(stopping)) for _ in range(self._runner.pool.size)]
        await stopping.wait()
        self.wake()
        await self._runner.wind_down(lanes)

    async def _lane(self, stopping: asyncio.Event) -> None:
        while not stopping.is_set():
            self._has_news.clear()
            try:
                if await self._run_oldest(stopping):
                    continue
            except UnavailableError:
                pass
            except Exception:
                logger.exception("dispatch_failed")
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._has_news.wait(), RETRY_SECONDS)

    async def _run_oldest(self, stopping: asyncio.Event) -> bool:
        job_id = await asyncio.to_thread(oldest_queued_job, self._runner.database)
        if job_id is None or stopping.is_set():
            return False
        await self._runner.run_job(job_id)
        return True
