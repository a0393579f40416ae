"""Stackweights: the best way to combine models, with an honest estimate of the gain.

The names in `__all__` are the public interface; every module beneath is internal. They load on
first use, so that importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from stackweights.client import Client, Job
    from stackweights.combiner.combiner import Combiner
    from stackweights.core.errors import (
        AuthError,
        BusyError,
        ConflictError,
        ForbiddenError,
        InputError,
        LimitError,
        NotFoundError,
        Notice,
        SolverError,
        StackweightsError,
        TimeLimitError,
        UnavailableError,
    )
    from stackweights.estimator import (
        CombinerClassifier,
        CombinerRegressor,
        StackedClassifier,
        StackedRegressor,
    )
    from stackweights.fitting.evaluating import evaluate
    from stackweights.fitting.result import FitResult
    from stackweights.fitting.run import fit
    from stackweights.metrics.users.declaration import Metric
    from stackweights.prior import compute_meta as meta_features
    from stackweights.prior import soi

__all__ = [
    "AuthError",
    "BusyError",
    "Client",
    "Combiner",
    "CombinerClassifier",
    "CombinerRegressor",
    "ConflictError",
    "FitResult",
    "ForbiddenError",
    "InputError",
    "Job",
    "LimitError",
    "Metric",
    "NotFoundError",
    "Notice",
    "SolverError",
    "StackedClassifier",
    "StackedRegressor",
    "StackweightsError",
    "TimeLimitError",
    "UnavailableError",
    "evaluate",
    "fit",
    "meta_features",
    "soi",
]

# Names that are not listed here come from `errors`.
_MODULE_OF = {
    "Client": "client",
    "Combiner": "combiner.combiner",
    "CombinerClassifier": "estimator",
    "CombinerRegressor": "estimator",
    "FitResult": "fitting.result",
    "Job": "client",
    "Metric": "metrics.users.declaration",
    "StackedClassifier": "estimator",
    "StackedRegressor": "estimator",
    "evaluate": "fitting.evaluating",
    "fit": "fitting.run",
    "meta_features": "prior",
    "soi": "prior",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("stackweights")
    if name not in __all__:
        raise AttributeError(f"module 'stackweights' has no attribute {name!r}")
    module = import_module(f"stackweights.{_MODULE_OF.get(name, 'core.errors')}")
    return getattr(module, "compute_meta" if name == "meta_features" else name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
