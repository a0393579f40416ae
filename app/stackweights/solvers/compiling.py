"""Late compilation. Kernels are plain functions, so a tiny problem can run them as they are."""

import threading
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, cast

_Kernel = TypeVar("_Kernel", bound=Callable[..., Any])

_lock = threading.Lock()
# Sums may be reordered, which lets loops vectorise. Infinities keep their meaning.
OPTIONS = {"fastmath": {"reassoc", "contract"}, "error_model": "numpy", "_nrt": False}


def compiled(kernel: _Kernel, *helpers: Callable[..., Any]) -> _Kernel:
    """`kernel` as machine code that releases the GIL, cached on disk where that is possible.

    `helpers` are the functions that it calls; keep them in its file, which is all that the cache
    watches. None of them may allocate an array: they are built without reference counting.
    """
    with _lock:
        for helper in helpers:
            _register(helper)
        return cast("_Kernel", _dispatcher(kernel))


@cache
def _register(helper: Callable[..., Any]) -> None:
    from numba.extending import register_jitable

    register_jitable(**OPTIONS)(helper)


@cache
def _dispatcher(kernel: Callable[..., Any]) -> Any:
    from numba import njit

    try:
        return njit(cache=True, nogil=True, **OPTIONS)(kernel)
    except RuntimeError:  # Neither the package's folder nor the user's cache is writable.
        return njit(nogil=True, **OPTIONS)(kernel)
