"""Fits as tasks of the history."""

import re
from collections.abc import Mapping
from dataclasses import replace

from stackweights.prior.tasks import Task

_GENERATED = re.compile(r"(model_)?[0-9]+")


def is_generated(model: str) -> bool:
    """Whether the name only tells a position, and so means nothing outside its own fits."""
    return _GENERATED.fullmatch(model) is not None


def without_generated_names(task: Task) -> Task:
    def named(results: Mapping[str, float]) -> dict[str, float]:
        return {name: score for name, score in results.items() if not is_generated(name)}

    if not any(map(is_generated, task.results)):
        return task
    others = tuple(replace(other, results=named(other.results)) for other in task.other_metrics)
    return replace(task, results=named(task.results), other_metrics=others)
