"""What a pool's process knows of itself, and how it runs a task."""

import ctypes
import logging
import multiprocessing
import os
import shutil
import signal
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from stackweights.core.errors import LimitError, StackweightsError
from stackweights.core.parallel import available_cores
from stackweights.service.jobs import logs

if TYPE_CHECKING:
    from stackweights.service.storage.database import Database

logger = logging.getLogger(__name__)

T = TypeVar("T")

_STAGE_BYTES = 64


class Progress(ctypes.Structure):
    """In shared memory, without a lock, which a killed process would never release."""

    _fields_ = (("share", ctypes.c_double), ("stage", ctypes.c_char * _STAGE_BYTES))


@dataclass(frozen=True)
class Link:
    """What a process shares with its pool."""

    progress: Progress
    running_tasks: ctypes.c_int
    spool_folder: Path
    log_level: str
    niceness: int


_link: Link


def initialise(link: Link) -> None:
    global _link
    _link = link
    # Pebble's handler would wait for compiled code to return before it stops the process.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    logs.configure_logging(link.log_level)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    if hasattr(os, "nice"):
        os.nice(link.niceness)


def _exit_with_parent() -> None:
    """A parent that is killed cannot stop its processes, nor delete the bodies it was holding."""
    if parent := multiprocessing.parent_process():
        parent.join()
        shutil.rmtree(_link.spool_folder, ignore_errors=True)
        os._exit(1)


def run_task(request_id: str | None, function: Callable[..., T], *arguments: Any) -> T:
    """Call `function`; whatever it raises comes out as one of our errors."""
    logs.request_id.set(request_id)
    try:
        return function(*arguments)
    except StackweightsError:
        raise
    except Exception as error:
        raise explain_failure(error) from None


def explain_failure(error: Exception) -> StackweightsError:
    """Log an unexpected exception, and give the error that its caller should see."""
    if isinstance(error, MemoryError):
        logger.warning("out_of_memory")
        message = "The server has too little memory for this. Send fewer rows, models or classes."
        return LimitError("out_of_memory", message)
    logger.error("internal_error", exc_info=error)
    message = (
        f"This is a bug in Stackweights. Its log has the place, under {logs.request_id.get()}."
    )
    return StackweightsError("internal_error", message)


def report_progress(share: float, stage: str) -> None:
    _link.progress.share = min(max(share, 0.0), 1.0)
    _link.progress.stage = stage.encode()[: _STAGE_BYTES - 1]


def thread_share() -> int:
    """This task's part of the cores, as of now."""
    return max(1, available_cores() // max(1, _link.running_tasks.value))


@cache
def database(url: str) -> "Database":
    """This process's own connection pool."""
    from stackweights.service.storage.database import Database

    return Database(url)
