"""Processes for work that must not hold up the event loop, and that can be stopped at any point."""

import asyncio
import contextlib
import ctypes
import logging
import multiprocessing
import os
from collections.abc import AsyncIterator, Callable
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import Any, TypeVar

from pebble import ProcessExpired, ProcessPool

from stackweights.core.errors import BusyError, TimeLimitError, UnavailableError
from stackweights.service.jobs import logs, process
from stackweights.service.settings import Settings

logger = logging.getLogger(__name__)

T = TypeVar("T")

_SPAWN = multiprocessing.get_context("spawn")
# A new process takes seconds to warm, so an unwanted task gets this long to end by itself.
_WORTH_WAITING_SECONDS = 0.5


class ProcessDiedError(UnavailableError):
    """The process ended in the middle of a task."""


class Slot:
    """One process, replaced whenever it dies or has to be killed.

    Each has a Pebble pool to itself. In a shared one, a process that dies while idle, or while it
    holds the lock on the common pipe, takes the others' tasks with it.
    """

    def __init__(self, link: process.Link, seconds: float) -> None:
        self._link = link
        self._seconds = seconds
        self.warm_up: Callable[[], None] | None = None
        self._pebble: ProcessPool | None = None
        self._ready: asyncio.Future[Any] | None = None
        self._stopping: set[asyncio.Future[None]] = set()

    @property
    def is_started(self) -> bool:
        return self._pebble is not None

    @property
    def is_ready(self) -> bool:
        return self._ready is not None and self._ready.done()

    @property
    def progress(self) -> tuple[float, str | None]:
        shared = self._link.progress
        return shared.share, shared.stage.decode(errors="ignore") or None

    async def start(self) -> None:
        """Wait until the process has imported and compiled what it needs."""
        if self._pebble is None or not self._pebble.active:
            self._replace()
        while self._ready is not None and not self._ready.done():
            await asyncio.wait([self._ready])

    async def warm(self) -> None:
        """Run `warm_up` now, or after the task at hand."""
        if self._pebble is not None and self._pebble.active:
            self._begin_warm_up()
        await self.start()

    async def run(self, function: Callable[..., T], *arguments: Any) -> T:
        """Call `function` in the process. Cancelling the call stops the work."""
        self._link.progress.share, self._link.progress.stage = 0.0, b""
        await self.start()
        self._link.running_tasks.value += 1
        try:
            return await self._finish(self._schedule(function, arguments, self._seconds))
        except TimeoutError:
            self._discard()
            raise TimeLimitError(
                "time_limit",
                f"The work ran past the limit of {self._seconds:g} seconds "
                "(STACKWEIGHTS_MAX_FIT_SECONDS). Set 'evaluate' to false, fix the method's "
                "options, or raise the limit.",
            ) from None
        except (ProcessExpired, BrokenProcessPool):
            self._discard()
            logger.warning("process_died")
            message = "The process doing this work died, perhaps for lack of memory. Try again."
            raise ProcessDiedError("worker_died", message) from None
        finally:
            self._link.running_tasks.value -= 1

    def restart_if_needed(self) -> None:
        """Warm a replacement now, so that the next task need not wait for it."""
        if self.warm_up and not self.is_started:
            self._replace()

    async def close(self) -> None:
        self._discard()
        await asyncio.gather(*self._stopping)

    async def _finish(self, task: asyncio.Future[T]) -> T:
        try:
            return await asyncio.shield(task)
        finally:
            if not task.done():
                task.add_done_callback(_ignore_outcome)
                await asyncio.wait([task], timeout=_WORTH_WAITING_SECONDS)
            if not task.done():
                self._discard()

    def _schedule(
        self, function: Callable[..., T], arguments: tuple[Any, ...], seconds: float | None
    ) -> asyncio.Future[T]:
        assert self._pebble is not None
        if not self._pebble.active:
            raise BrokenProcessPool
        task = (logs.request_id.get(), function, *arguments)
        return asyncio.wrap_future(self._pebble.schedule(process.run_task, task, timeout=seconds))

    def _replace(self) -> None:
        self._discard()
        self._pebble = ProcessPool(1, 0, process.initialise, (self._link,), _SPAWN)
        self._begin_warm_up()

    def _begin_warm_up(self) -> None:
        self._ready = self._schedule(self.warm_up or os.getpid, (), None)
        # A failed warm-up has been logged, and only makes the first task slower.
        self._ready.add_done_callback(_ignore_outcome)

    def _discard(self) -> None:
        if self._ready is not None:
            self._ready.cancel()
        pebble, self._pebble, self._ready = self._pebble, None, None
        if pebble is not None:
            pebble.stop()  # type: ignore[no-untyped-call]
            stopping = asyncio.get_running_loop().run_in_executor(None, pebble.join)
            self._stopping.add(stopping)
            stopping.add_done_callback(self._stopping.discard)


def _ignore_outcome(task: asyncio.Future[Any]) -> None:
    """asyncio complains of an exception that nobody has looked at."""
    if not task.cancelled():
        task.exception()


class Pool:
    """A fixed number of slots, given out in order of arrival."""

    def __init__(
        self,
        settings: Settings,
        spool_folder: Path,
        *,
        size: int,
        max_waiting: int,
        niceness: int = 0,
        least_seconds: float = 0.0,
    ) -> None:
        self.size = size
        self.waiting = 0
        self._max_waiting = max_waiting
        self._is_closed = False
        self._room = asyncio.Semaphore(size)
        running_tasks = _SPAWN.RawValue(ctypes.c_int)
        shared = (running_tasks, spool_folder, settings.log_level, niceness)
        links = [process.Link(_SPAWN.RawValue(process.Progress), *shared) for _ in range(size)]
        seconds = max(settings.max_fit_seconds, least_seconds)
        self._slots = [Slot(link, seconds) for link in links]
        self._free = list(self._slots)

    @property
    def busy(self) -> int:
        return self.size - len(self._free)

    async def warm(self, function: Callable[[], None], count: int | None = None) -> None:
        """Run `function` in `count` processes or all, and from now on in each new one."""
        for slot in self._slots:
            slot.warm_up = function
        await asyncio.gather(*(slot.warm() for slot in self._slots[:count]))

    async def aclose(self) -> None:
        self._is_closed = True
        await asyncio.gather(*(slot.close() for slot in self._slots))

    def check_room(self) -> None:
        if self._room.locked() and self.waiting >= self._max_waiting:
            raise BusyError(
                "too_busy",
                f"Every process is busy, and {self.waiting} requests are waiting "
                "(STACKWEIGHTS_MAX_WAITING_FITS). Try again shortly, or queue the fit with the "
                "header 'Prefer: respond-async'.",
            )

    async def run(self, function: Callable[..., T], *arguments: Any) -> T:
        """Call `function` in the next free process, unless too many callers are waiting."""
        self.check_room()
        async with self.slot() as slot:
            return await slot.run(function, *arguments)

    @contextlib.asynccontextmanager
    async def slot(self) -> AsyncIterator[Slot]:
        self.waiting += 1
        try:
            await self._room.acquire()
        finally:
            self.waiting -= 1
        slot = max(self._free, key=lambda free: (free.is_ready, free.is_started))
        self._free.remove(slot)
        try:
            yield slot
        finally:
            self._free.append(slot)
            self._room.release()
            if not self._is_closed:
                slot.restart_if_needed()
