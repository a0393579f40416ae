"""Pay for imports and compiling in the background, while requests are served already."""

import contextlib
import importlib
import logging
import time
from functools import partial
from pathlib import Path

import numpy as np

from stackweights import files
from stackweights.fitting.run import fit
from stackweights.prior import compute_meta
from stackweights.service.jobs import kernels, process
from stackweights.service.jobs.pool import Pool
from stackweights.service.settings import Settings
from stackweights.service.storage.corpus import load_prior

logger = logging.getLogger(__name__)

_OTHER_METHODS = ("type2", "lpboost", "greedy")
_LABELS = np.arange(60) % 2
_SCORES = np.linspace(0, 40, 180).reshape(60, 3) % 0.7 + 0.3 * _LABELS[:, None]


async def warm_up(pool: Pool, settings: Settings, scratch: Path, cache: Path) -> None:
    """Fit processes first load what a default fit needs, and the kernels once they are compiled.

    So a fit waits only for the kernels that it uses, and compiling has normal priority.
    """
    started = time.monotonic()
    await pool.warm(partial(_load_default_fit, settings.database_url, cache))
    compiler = Pool(settings, scratch, size=1, max_waiting=0)
    async with contextlib.aclosing(compiler):
        await compiler.warm(partial(_compile, cache))
    await pool.warm(partial(_load_everything, settings.database_url, cache))
    logger.info("warmed_up", extra={"seconds": round(time.monotonic() - started, 1)})


def load_readers() -> None:
    """Import what reading files and describing raw features need."""
    importlib.import_module("stackweights.service.jobs.tasks")
    for reader in ("read_npz", "read_fit_files"):
        getattr(files, reader)
    compute_meta(_SCORES, _LABELS)


def _load_default_fit(database_url: str, cache: Path) -> None:
    kernels.take_turns_to_compile(cache)
    importlib.import_module("stackweights.service.jobs.tasks")
    fit(_SCORES, _LABELS, prior=False)
    load_prior(process.database(database_url))


def _compile(cache: Path) -> None:
    kernels.take_turns_to_compile(cache)
    kernels.compile_kernels()


def _load_everything(database_url: str, cache: Path) -> None:
    _compile(cache)
    load_readers()
    for method in _OTHER_METHODS:
        fit(_SCORES, _LABELS, method=method, prior=False, evaluate=False)
    _load_default_fit(database_url, cache)
