"""Pay for imports and compiling before the first request does."""

import importlib
import pkgutil

import numpy as np

from stackweights import files, methods, solvers
from stackweights.fitting.run import fit
from stackweights.prior import compute_meta
from stackweights.service.jobs import process
from stackweights.service.storage.corpus import load_prior

_METHODS = ("auto", "type2", "lpboost", "greedy")
_LABELS = np.arange(60) % 2
_SCORES = np.random.default_rng(0).uniform(0, 0.7, size=(60, 3)) + 0.3 * _LABELS[:, None]


def warm_up(database_url: str) -> None:
    """Load the methods, the readers and the prior, and fit a few rows."""
    compile_kernels()
    load_readers()
    load_prior(process.database(database_url))
    for method in _METHODS:
        fit(_SCORES, _LABELS, method=method, prior=False, evaluate=method == "auto")


def load_readers() -> None:
    """Import what reading files and describing raw features need."""
    importlib.import_module("stackweights.service.jobs.tasks")
    for reader in ("read_npz", "read_fit_files"):
        getattr(files, reader)
    compute_meta(_SCORES, _LABELS)


def compile_kernels() -> None:
    """Import every solver and method, and call each `warm_up`. The image's build runs this too."""
    for package in (solvers, methods):
        for found in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            module = importlib.import_module(found.name)
            if hasattr(module, "warm_up"):
                module.warm_up()
