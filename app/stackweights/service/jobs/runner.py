"""Running queued jobs, and recovering those whose workers died. The same on both back ends."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial
from pathlib import Path

from stackweights.core.errors import StackweightsError, UnavailableError
from stackweights.service.bodies.body import Body, Spool
from stackweights.service.jobs import logs, tasks
from stackweights.service.jobs.pool import Pool, ProcessDiedError, Slot
from stackweights.service.settings import Settings
from stackweights.service.storage.attempts import Attempt, claim_next_job, recover_abandoned_jobs
from stackweights.service.storage.database import Database
from stackweights.service.storage.jobs import forget_old_jobs

logger = logging.getLogger(__name__)

RETRY_SECONDS = 1.0
_HEARTBEAT_SECONDS = 0.5
_UPKEEP_SECONDS = 1.0
_PAUSE_SECONDS = 0.02


@dataclass(frozen=True)
class Runner:
    """What one process needs to run jobs."""

    settings: Settings
    database: Database
    pool: Pool
    spool_folder: Path
    _alive: list[str] = field(default_factory=list, init=False)

    async def run_next_job(self, stopping: asyncio.Event) -> None:
        """Run the oldest job, once a process is ready for it. Cancelling this requeues the job."""
        async with self.pool.slot() as slot:
            await slot.start()
            if stopping.is_set():
                return
            if attempt := await asyncio.to_thread(claim_next_job, self.database):
                with logs.known_as(attempt.job_id):
                    await self._run_attempt(attempt, slot)
            else:
                # Another worker was quicker, or is stuck in the middle of taking it.
                await asyncio.sleep(_PAUSE_SECONDS)

    async def _run_attempt(self, attempt: Attempt, slot: Slot) -> None:
        started = time.monotonic()
        logger.info("job_started", extra={"attempt": attempt.number})
        work = asyncio.create_task(self._work(attempt, slot))
        outcome = "taken_away"
        self._alive.append(attempt.job_id)
        try:
            while not (await asyncio.wait([work], timeout=_HEARTBEAT_SECONDS))[0]:
                if not await _is_still_ours(attempt, slot):
                    return
            outcome, record = work.result()
            await _persist(record)
        except asyncio.CancelledError:
            outcome = "requeued"
            with contextlib.suppress(UnavailableError):
                await asyncio.to_thread(attempt.release)
            raise
        finally:
            self._alive.remove(attempt.job_id)
            work.cancel()
            await asyncio.wait([work])
            seconds = round(time.monotonic() - started, 3)
            logger.info("job_ended", extra={"outcome": outcome, "seconds": seconds})

    async def keep_up(self) -> None:
        """Requeue the jobs of dead workers and forget old ones, for as long as this runs."""
        lease = timedelta(seconds=self.settings.job_lease_seconds)
        retention = timedelta(days=self.settings.job_retention_days)
        trust_leases_from = 0.0
        while True:
            try:
                if time.monotonic() >= trust_leases_from:
                    await asyncio.to_thread(self._recover, lease)
                await asyncio.to_thread(forget_old_jobs, self.database, retention)
            except UnavailableError:
                # Live workers could not renew their leases either, so give them time to.
                trust_leases_from = time.monotonic() + lease.total_seconds()
            except Exception:
                logger.exception("upkeep_failed")
            await asyncio.sleep(_UPKEEP_SECONDS)

    def _recover(self, lease: timedelta) -> None:
        most = self.settings.max_job_attempts
        for job_id in recover_abandoned_jobs(self.database, lease, most, self._alive):
            logger.warning("job_abandoned", extra={"request_id": job_id})

    async def _work(self, attempt: Attempt, slot: Slot) -> tuple[str, Callable[[], None]]:
        """Run the operation. Returns how that ended, and the call that writes it down."""
        try:
            with Spool(self.spool_folder) as spool:
                body = await asyncio.to_thread(_fetch_body, attempt, spool)
                answer = await slot.run(tasks.QUEUED[attempt.operation], body, self.settings)
        except ProcessDiedError:
            return "crashed", partial(attempt.crash, self.settings.max_job_attempts)
        except UnavailableError as error:
            await asyncio.sleep(RETRY_SECONDS)
            if error.code == "database_unavailable":
                return "requeued", attempt.release
            return "crashed", partial(attempt.crash, self.settings.max_job_attempts, error)
        except StackweightsError as error:
            return "failed", partial(attempt.fail, error)
        return "succeeded", partial(attempt.succeed, answer)


async def _persist(record: Callable[[], None]) -> None:
    """Finished work outlasts an outage, rather than being computed again."""
    while True:
        with contextlib.suppress(UnavailableError):
            return await asyncio.to_thread(record)
        await asyncio.sleep(RETRY_SECONDS)


async def _is_still_ours(attempt: Attempt, slot: Slot) -> bool:
    try:
        return await asyncio.to_thread(attempt.heartbeat, *slot.progress)
    except UnavailableError:
        return True


def _fetch_body(attempt: Attempt, spool: Spool) -> Body:
    given = attempt.read_input()
    for piece in given.pieces:
        spool.write(piece)
    return spool.finish(given.content_type, given.content_encoding)
