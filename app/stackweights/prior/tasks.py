"""A past task: what its data was like, and how algorithms fared on it."""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from stackweights.prior.algorithms import canonical_name
from stackweights.prior.meta.names import (
    META_VERSION,
    Meta,
    Problem,
)

LONGEST_NAME = 200

# Metrics from 0 to 1. A task with a larger value is taken to give percentages.
SHARE_METRICS = frozenset(
    {"accuracy", "balanced_accuracy", "f1", "roc_auc", "auc", "average_precision", "precision"}
    | {"recall", "recall_at_fpr", "mcc", "kappa", "error", "error_rate"}
)
REGRESSION_METRICS = frozenset({"rmse", "mse", "mae", "r2", "rmsle", "mape", "smape", "poisson"})
_LOWER_IS_BETTER = re.compile(
    r"(?!neg_).*(loss|error|brier|entropy)"
    r"|(r?mse|mae|rmsle|s?mape|poisson|pinball|wis|hamming|(.*_)?rank)$"
)


@dataclass(frozen=True)
class Measurement:
    """Scores by algorithm, in one metric."""

    metric: str
    higher_is_better: bool
    results: Mapping[str, float]

    def to_dict(self) -> dict[str, Any]:
        results = dict(self.results)
        return {
            "metric": self.metric,
            "higher_is_better": self.higher_is_better,
            "results": results,
        }


@dataclass(frozen=True)
class Task:
    name: str
    family: str = ""  # tasks made from the same source data; empty for the task alone
    domain: str | None = None
    meta: Meta = field(default_factory=dict)
    meta_pca: Meta = field(default_factory=dict)
    meta_version: int = META_VERSION
    results: Mapping[str, float] = field(default_factory=dict)
    metric: str = "accuracy"
    higher_is_better: bool = True
    orderings: tuple[tuple[str, str], ...] = ()  # better, worse
    other_metrics: tuple[Measurement, ...] = ()
    problem: Problem = "classification"
    learned: bool = False  # from a fit, so it counts only for those who ask

    def __post_init__(self) -> None:
        object.__setattr__(self, "family", self.family or self.name)

    @property
    def measurements(self) -> tuple[Measurement, ...]:
        return (Measurement(self.metric, self.higher_is_better, self.results), *self.other_metrics)

    def is_in(self, family: str | None, domain: str | None) -> bool:
        """None stands for any."""
        return family in (None, self.family) and domain in (None, self.domain)

    def bears_on(self, problem: Problem) -> bool:
        """A task that was stored without its problem is known for a regression by its metric."""
        if problem == "regression" and self.problem == "classification":
            return self.metric in REGRESSION_METRICS
        return problem == self.problem

    def to_dict(self) -> dict[str, Any]:
        # Defaults that older tasks lack are left out, so that those keep their digests.
        return {
            "name": self.name,
            "family": self.family,
            "domain": self.domain,
            **self.measurements[0].to_dict(),
            "orderings": [{"better": better, "worse": worse} for better, worse in self.orderings],
            "other_metrics": [other.to_dict() for other in self.other_metrics],
            "meta": _plain_numbers(self.meta),
            "meta_pca": _plain_numbers(self.meta_pca),
            "meta_version": self.meta_version,
            **({} if self.problem == "classification" else {"problem": self.problem}),
            **({"learned": True} if self.learned else {}),
        }

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), separators=(",", ":"), allow_nan=False)

    @classmethod
    def from_json(cls, text: str) -> "Task":
        """Read what `to_json` wrote. Users' input goes through `parse_task`."""
        values = json.loads(text)
        values["orderings"] = tuple((o["better"], o["worse"]) for o in values["orderings"])
        values["other_metrics"] = tuple(Measurement(**other) for other in values["other_metrics"])
        task = cls(**values)
        task.__dict__["digest"] = digest(text)
        return task

    @cached_property
    def digest(self) -> str:
        return digest(self.to_json())


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _plain_numbers(meta: Meta) -> Meta:
    """Counts without a decimal point."""
    return {name: int(v) if v == int(v) and v < 2**53 else v for name, v in meta.items()}


def metric_name(text: str) -> str:
    name = re.sub(r"[\s-]+", "_", text.strip().lower())
    return {"logloss": "log_loss", "auc": "roc_auc", "acc": "accuracy"}.get(name, name)


def is_higher_better(metric: str) -> bool:
    """Going by the name."""
    return not _LOWER_IS_BETTER.match(metric_name(metric))


def oriented_scores(task: Task) -> dict[str, float]:
    sign = 1 if task.higher_is_better else -1
    return {canonical_name(name): sign * score for name, score in task.results.items()}


def implied_orderings(task: Task) -> dict[tuple[str, str], None]:
    """Every (better, worse) that the task's orderings and results imply, as an ordered set."""
    scores = oriented_scores(task)
    beats = {a: {b for b in scores if scores[a] > scores[b]} for a in scores}
    for better, worse in task.orderings:
        beats.setdefault(canonical_name(better), set()).add(canonical_name(worse))
    for middle, beaten in beats.items():
        for reached in beats.values():
            if middle in reached:
                reached |= beaten
    return dict.fromkeys((a, b) for a, beaten in beats.items() for b in sorted(beaten))


def export_tasks(tasks: Iterable[Task]) -> bytes:
    """What `parse_tasks` reads, with a task on each line."""
    lines = ",\n".join(task.to_json() for task in tasks)
    return f'{{"format":1,"tasks":[\n{lines}\n]}}\n'.encode()
