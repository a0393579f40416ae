"""The queue is the table of jobs: each free process takes the oldest, on either back end.

A queue library cannot keep the promises that the tests hold. Procrastinate has no SQLite, and lets
a worker that was given up for dead end the job that another now runs.
"""

import asyncio
import contextlib
import logging

from stackweights.core.errors import UnavailableError
from stackweights.service.jobs.runner import RETRY_SECONDS, Runner
from stackweights.service.storage.attempts import has_queued_job

logger = logging.getLogger(__name__)

# Workers ask rather than LISTEN, which a pooler in transaction mode does not pass on.
_POLL_SECONDS = 0.25


class Queue:
    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._has_news = asyncio.Event()
        self._watching = asyncio.Lock()

    def wake(self) -> None:
        """Say that a job was committed, which spares this process the wait for its next look."""
        self._has_news.set()

    async def consume(self, stopping: asyncio.Event) -> None:
        """Run jobs until `stopping`; those then running get some time, and are then requeued."""
        lanes = [asyncio.create_task(self._lane(stopping)) for _ in range(self._runner.pool.size)]
        await stopping.wait()
        self.wake()
        await asyncio.wait(lanes, timeout=self._runner.settings.shutdown_seconds)
        for lane in lanes:
            lane.cancel()
        await asyncio.wait(lanes)

    async def _lane(self, stopping: asyncio.Event) -> None:
        while not stopping.is_set():
            try:
                if await self._wait_for_job(stopping):
                    await self._runner.run_next_job(stopping)
            except Exception as error:
                if not isinstance(error, UnavailableError):
                    logger.exception("dispatch_failed")
                await asyncio.sleep(RETRY_SECONDS)

    async def _wait_for_job(self, stopping: asyncio.Event) -> bool:
        """One idle lane watches the table for all."""
        async with self._watching:
            while not stopping.is_set():
                self._has_news.clear()
                if await asyncio.to_thread(has_queued_job, self._runner.database):
                    return True
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._has_news.wait(), _POLL_SECONDS)
        return False
