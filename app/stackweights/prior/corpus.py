"""The corpus in memory, with the similarity model that weighs its tasks."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stackweights.core.dataset import Floats
from stackweights.core.errors import Notice, show, show_all
from stackweights.prior.history import History
from stackweights.prior.meta.names import META_VERSION, Meta
from stackweights.prior.similarity.model import Scorer, SimilarityModel, train_similarity
from stackweights.prior.tasks import Task, digest

SHIPPED_TASKS = Path(__file__).parent / "data" / "tasks.jsonl"
SHIPPED_MODEL = Path(__file__).parent / "data" / "similarity.json"


@dataclass(frozen=True, eq=False)
class Weighing:
    """How much each stored task counts for a new one."""

    log_similarities: Floats  # [tasks]; −∞ leaves a task out
    similarity: dict[str, Any]  # the name and version of the one that was used
    warnings: tuple[Notice, ...]


class Prior:
    """Past tasks and a similarity model. It never changes, so threads may share it."""

    def __init__(
        self,
        tasks: Iterable[Task] = (),
        model: SimilarityModel | None = None,
        version: int | None = None,
    ) -> None:
        self.tasks = tuple(sorted(tasks, key=lambda task: task.name))
        self.model = model or SimilarityModel(n_tasks=0, seed=0)
        self.version = version
        self._histories: dict[str | None, History] = {}
        self._scorers: dict[str, Scorer] = {}

    @classmethod
    def train(cls, tasks: Iterable[Task], seed: int = 0) -> "Prior":
        ordered = cls(tasks).tasks
        return cls(ordered, train_similarity(ordered, seed) if ordered else None)

    def without(self, families: Collection[str]) -> "Prior":
        """A prior that has never seen these families: the scaler and similarities are refitted."""
        dropped = {families} if isinstance(families, str) else set(families)
        return self.train((t for t in self.tasks if t.family not in dropped), self.model.seed)

    @cached_property
    def state(self) -> str:
        """A digest of the tasks and the model. Equal states give equal answers."""
        return digest("".join([self.model.digest, *(task.digest for task in self.tasks)]))

    @cached_property
    def metrics(self) -> list[str]:
        return sorted({one.metric for task in self.tasks for one in task.measurements})

    def select(self, family: str | None, domain: str | None) -> list[Task]:
        """The tasks of a family and a domain; None stands for any."""
        return [t for t in self.tasks if family in (None, t.family) and domain in (None, t.domain)]

    def history(self, metric: str | None = None) -> History:
        if metric not in self._histories:
            self._histories[metric] = History(self.tasks, metric)
        return self._histories[metric]

    def usable_similarity(self, name: str) -> tuple[dict[str, Any], list[Notice]]:
        """The similarity to use for `name`: that one, or else `uniform` with a warning."""
        if name in self.model.similarities:
            return {"name": name, "version": None if name == "uniform" else self.version}, []
        message = (
            f"No active similarity model has {show(name)}, so 'uniform' was used. "
            "Train and activate one; its warnings say what the corpus lacks."
        )
        return {"name": "uniform", "version": None}, [Notice("similarity_unavailable", message)]

    def weigh(self, meta: Meta, similarity: str, exclude: Collection[str] = ()) -> Weighing:
        """With no meta-features, all tasks count equally."""
        used, warnings = self.usable_similarity(similarity if meta else "uniform")
        name = used["name"]
        if name not in self._scorers:
            metas = [task.meta if task.meta_version == META_VERSION else {} for task in self.tasks]
            self._scorers[name] = self.model.scorer(name, metas)
        logs = self._scorers[name](meta)
        if self.described.any() and not self.described.all():
            # Filled in with means, such a task would be closer to everything than real ones are.
            logs[~self.described] = _log_mean_exp(logs[self.described])
        if self._outdated and name != "uniform":
            logs[self._outdated] = -np.inf
            names = show_all(self.tasks[i].name for i in self._outdated)
            message = (
                f"Tasks whose meta-features are not of version {META_VERSION} were left out: "
                f"{names}. Compute them again, or use the similarity 'uniform'."
            )
            warnings.append(Notice("other_meta_version", message))
        for one in exclude:
            logs[self._positions.get(one, [])] = -np.inf
        if unknown := [one for one in exclude if one not in self._positions]:
            message = f"'exclude' has {show_all(unknown)}, but no task or family is named so."
            warnings.append(Notice("unknown_task", message))
        return Weighing(logs, used, tuple(warnings))

    @cached_property
    def described(self) -> NDArray[np.bool_]:
        """[tasks]: which have meta-features that can be compared."""
        return np.array([bool(t.meta) and t.meta_version == META_VERSION for t in self.tasks], bool)

    @cached_property
    def _outdated(self) -> list[int]:
        return [i for i, task in enumerate(self.tasks) if task.meta_version != META_VERSION]

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        """The tasks of each task name and family name."""
        positions = defaultdict(list)
        for i, task in enumerate(self.tasks):
            for name in {task.name, task.family}:
                positions[name].append(i)
        return dict(positions)


def _log_mean_exp(logs: Floats) -> float:
    return float(logs.max() + np.log(np.exp(logs - logs.max()).mean()))


@cache
def shipped_prior() -> Prior:
    """The corpus and the similarity model that come with the package."""
    tasks = map(Task.from_json, SHIPPED_TASKS.read_text("ascii").splitlines())
    return Prior(tasks, SimilarityModel.from_json(SHIPPED_MODEL.read_text("ascii").strip()), 1)
