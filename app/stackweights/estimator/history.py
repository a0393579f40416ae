"""What a stack tells the prior about its task."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stackweights.core.errors import InputError
from stackweights.prior import compute_meta


def describe_task(X: Any, labels: NDArray[Any], in_full: bool) -> dict[str, float]:
    """The meta-features of a table. Of texts or images, only the sizes."""
    shape = getattr(X, "shape", None)
    if shape is None and isinstance(X[0], list | tuple):
        shape = (len(X), len(X[0]))
    meta: dict[str, float] = {"n_samples": len(labels), "n_classes": len(np.unique(labels))}
    if shape is None or len(shape) != 2:
        return meta
    meta["n_features"] = shape[1]
    if in_full:
        # The base models accepted X, so cells that the extractor cannot read are no fault.
        with suppress(InputError):
            meta |= compute_meta(X, labels)
    return meta


def task_results(
    report: Mapping[str, Any], accuracies: Mapping[str, float], algorithms: Mapping[str, str]
) -> dict[str, object]:
    """A task's results in accuracy, as the shipped corpus has them, and in the fit's metric."""
    results = _measurement("accuracy", True, accuracies, algorithms)
    if report["metric"] != "accuracy" and not report["metric_parameters"]:
        scores = {name: model["score"] for name, model in report["models"].items()}
        results["other_metrics"] = [
            _measurement(report["metric"], report["higher_is_better"], scores, algorithms)
        ]
    return results


def _measurement(
    metric: str, higher_is_better: bool, scores: Mapping[str, float], algorithms: Mapping[str, str]
) -> dict[str, object]:
    """An algorithm with several models counts by its best."""
    worst_first = sorted(scores, key=scores.__getitem__, reverse=not higher_is_better)
    results = {algorithms.get(name, name): scores[name] for name in worst_first}
    return {"metric": metric, "higher_is_better": higher_is_better, "results": results}
