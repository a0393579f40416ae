"""Late compilation. Kernels are plain functions, so a tiny problem can run them as they are."""

import threading
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any, TypeVar, cast

_Kernel = TypeVar("_Kernel", bound=Callable[..., Any])
_Value = TypeVar("_Value")

_lock = threading.Lock()
# Sums may be reordered, which lets loops vectorise. Infinities keep their meaning.
OPTIONS = {"fastmath": {"reassoc", "contract"}, "error_model": "numpy"}


def borrowed(value: _Value) -> _Value:
    """A kernel's arguments (an array, or a tuple of them) as views that own no memory.

    Numba counts references to an array, atomically, whenever it is passed to a helper, which
    doubles the time of these kernels. The caller keeps the arguments alive, so none is needed.
    """
    return value


def compiled(kernel: _Kernel, *helpers: Callable[..., Any]) -> _Kernel:
    """`kernel` as machine code that releases the GIL, cached on disk where that is possible.

    `helpers` are the functions that it calls; keep them in its file, which is all that the cache
    watches.
    """
    with _lock:
        import_module("stackweights.solvers.borrowing")
        for helper in helpers:
            _register(helper)
        return cast("_Kernel", _dispatcher(kernel))


def inlined(helper: _Kernel) -> _Kernel:
    """Let kernels call `helper`. It is inlined, so that `borrowed` reaches into it."""
    _register(helper)
    return helper


@cache
def _register(helper: Callable[..., Any]) -> None:
    from numba.extending import register_jitable

    register_jitable(forceinline=True, **OPTIONS)(helper)


@cache
def _dispatcher(kernel: Callable[..., Any]) -> Any:
    from numba import njit

    try:
        return njit(cache=True, nogil=True, **OPTIONS)(kernel)
    except RuntimeError:  # Neither the package's folder nor the user's cache is writable.
        return njit(nogil=True, **OPTIONS)(kernel)
