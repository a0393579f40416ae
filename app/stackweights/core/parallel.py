"""Threads over folds. BLAS stays on one thread, so no result depends on the thread count."""

import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache, lru_cache
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

# Smaller problems spend their time in the interpreter, where threads only queue for its lock.
_CELLS_WORTH_THREADS = 100_000
_KEPT_BYTES = 48 << 20

_budget: ContextVar[Callable[[], int] | None] = ContextVar("thread_budget", default=None)


class _RunningFits:
    """Counts this process's fits, and holds BLAS to one thread while there is any."""

    def __init__(self) -> None:
        self.count = 0
        self._lock = threading.Lock()
        self._limits = ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            self.count += 1
            if self.count == 1:
                blas = _blas_libraries("scipy.linalg" in sys.modules)
                self._limits.enter_context(blas.limit(limits=1))

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self.count -= 1
            if self.count == 0:
                self._limits.close()


@lru_cache(maxsize=2)
def _blas_libraries(_scipy_is_loaded: bool) -> Any:
    """Finding the libraries takes milliseconds, so repeat it only once SciPy has added its own."""
    return ThreadpoolController().select(user_api="blas")


@cache
def _keep_freed_memory() -> None:
    """glibc gives freed memory back to the system, which costs a small fit a third of its time.

    Once a large block has been freed, it keeps up to twice that much: see mallopt(3).
    """
    np.empty(_KEPT_BYTES // 2, np.uint8)


_running_fits = _RunningFits()


def available_cores() -> int:
    """The cores that affinity and a container's quota allow, within any `OMP_NUM_THREADS`."""
    from joblib import cpu_count

    cores: int = cpu_count()
    cap = os.environ.get("OMP_NUM_THREADS", "")
    return min(cores, int(cap)) if cap.isdecimal() and int(cap) > 0 else cores


def _fair_share() -> int:
    return available_cores() // max(1, _running_fits.count)


@contextmanager
def thread_budget(threads: Callable[[], int] | None = None) -> Iterator[None]:
    """Run one fit. `threads` is asked anew for every batch of folds, so it can follow the load."""
    _keep_freed_memory()
    token = _budget.set(threads or _fair_share)
    try:
        with _running_fits:
            yield
    finally:
        _budget.reset(token)


def map_folds(
    function: Callable[[_Item], _Result], items: Iterable[_Item], *, cells: int
) -> list[_Result]:
    """Apply `function` to each item, in order. `cells` is the size of the scores it works on.

    Threads start with no budget of their own, so a nested call runs serially.
    """
    work = list(items)
    budget = _budget.get()
    threads = min(budget(), len(work)) if budget and cells >= _CELLS_WORTH_THREADS else 1
    if threads <= 1:
        return [function(item) for item in work]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(function, work))
