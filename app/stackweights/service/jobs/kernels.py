"""Compiled kernels: where they are kept, and that only one process compiles each."""

import contextlib
import importlib
import logging
import os
import pkgutil
import shutil
import tempfile
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path

from stackweights import methods, solvers

logger = logging.getLogger(__name__)

_VARIABLE = "NUMBA_CACHE_DIR"
# Past this, the holder of the lock is taken to be stuck, and the work is done twice.
_LONGEST_WAIT_SECONDS = 120


def prepare_cache(scratch: Path) -> Path:
    """A folder that this process's children can write, and that Numba will use or lie beside.

    Numba does not even read a cache that it cannot write, so a read-only one is copied.
    """
    given = os.environ.get(_VARIABLE)
    usual = [Path(solvers.__file__).with_name("__pycache__"), user_cache_path("numba")]
    if folder := next(filter(_is_writable, [Path(given)] if given else usual), None):
        return folder
    folder = scratch / "kernels"
    folder.mkdir()
    if given and Path(given).is_dir():
        shutil.copytree(given, folder, dirs_exist_ok=True)
        for path in (folder, *folder.rglob("*")):
            path.chmod(0o700)
    else:
        logger.warning("kernels_not_kept", extra={"fix": f"Set {_VARIABLE} to a lasting folder."})
    os.environ[_VARIABLE] = str(folder)
    return folder


@cache
def take_turns_to_compile(folder: Path) -> None:
    """From now on this process waits for another that compiles, and then finds its work cached."""
    from filelock import FileLock
    from numba.core import event

    lock = FileLock(folder / "compiling.lock", timeout=_LONGEST_WAIT_SECONDS)

    class TakingTurns(event.Listener):  # type: ignore[misc]
        def on_start(self, _: object) -> None:
            try:
                lock.acquire()
            except OSError:
                lock.timeout = 0

        def on_end(self, _: object) -> None:
            lock.release()

    event.register("numba:compiler_lock", TakingTurns())


def compile_kernels() -> None:
    """Import every solver and method, and call each `warm_up`. The image's build runs this too."""
    for package in (solvers, methods):
        for found in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            module = importlib.import_module(found.name)
            if hasattr(module, "warm_up"):
                module.warm_up()


def _is_writable(folder: Path) -> bool:
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
        return True
    return False
