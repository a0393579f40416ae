"""The corpus in memory, with the similarity model that weighs its tasks."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from stackweights.core.dataset import Floats, Mask
from stackweights.core.errors import Notice, show
from stackweights.prior.answers import SimilarityUsed
from stackweights.prior.history import History
from stackweights.prior.meta.names import META_VERSION, Meta, Problem
from stackweights.prior.similarity.model import Likeness, Scorer, SimilarityModel, train_similarity
from stackweights.prior.tasks import Task, digest

_DATA = Path(__file__).parent / "data"
SHIPPED_TASKS = _DATA / "tasks.jsonl"
SHIPPED_MODEL = _DATA / "similarity.json"
# The digests that shipped tasks had in earlier releases, one on each line.
SUPERSEDED = _DATA / "superseded.txt"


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
        self._parts: dict[Problem, Prior] = {}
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

    def about(self, problem: Problem, learned: Iterable[Task] = ()) -> "Prior":
        """The tasks and the model of one problem. Of learned fits, it has only those given."""
        if problem not in self._parts:
            tasks = (task for task in self.tasks if task.bears_on(problem) and not task.learned)
            part = Prior(tasks, self.model.about(problem), self.version)
            part.__dict__["state"] = self.state
            self._parts[problem] = part
        more = [task for task in learned if task.bears_on(problem)]
        return _Extended(self._parts[problem], more) if more else self._parts[problem]

    @cached_property
    def state(self) -> str:
        """A digest of the tasks and the model. Equal states give equal answers."""
        return digest("".join([self.model.digest, *(task.digest for task in self.tasks)]))

    @cached_property
    def metrics(self) -> list[str]:
        return sorted({one.metric for task in self.tasks for one in task.measurements})

    def select(self, family: str | None, domain: str | None) -> list[Task]:
        """The tasks of a family and a domain; None stands for any."""
        return [task for task in self.tasks if task.is_in(family, domain)]

    def history(self, metric: str | None = None) -> History:
        if metric not in self._histories:
            self._histories[metric] = self._read_history(metric)
        return self._histories[metric]

    def _read_history(self, metric: str | None) -> History:
        return History(self.tasks, metric)

    def usable_similarity(self, name: str) -> tuple[SimilarityUsed, list[Notice]]:
        """The similarity to use for `name`: that one, or else `uniform` with a warning."""
        if name in self.model.similarities:
            return {"name": name, "version": None if name == "uniform" else self.version}, []
        message = (
            f"No active similarity model has {show(name)}, so 'uniform' was used. "
            "Train and activate one; its warnings say what the corpus lacks."
        )
        return {"name": "uniform", "version": None}, [Notice("similarity_unavailable", message)]

    def likeness(self, meta: Meta, similarity: str) -> Likeness:
        if similarity not in self._scorers:
            self._scorers[similarity] = self.model.scorer(similarity, self._metas)
        return self._scorers[similarity](meta)

    @cached_property
    def log_shares(self) -> Floats:
        """[tasks]: the learned fits of a family share the weight of one task."""
        sizes = Counter(task.family for task in self.tasks if task.learned)
        return -np.log([sizes[task.family] if task.learned else 1 for task in self.tasks])

    @cached_property
    def described(self) -> Mask:
        """[tasks]: which have meta-features that can be compared."""
        return np.array([bool(meta) for meta in self._metas], dtype=bool)

    @cached_property
    def outdated(self) -> list[int]:
        return [i for i, task in enumerate(self.tasks) if task.meta_version != META_VERSION]

    @cached_property
    def standardised(self) -> Floats:
        """[D, tasks] the meta-features that the scaler knows, with NaN where absent."""
        scaler = self.model.scaler
        return scaler.standardise(self._metas).T.copy() if scaler else np.empty((0, 0))

    @cached_property
    def positions(self) -> dict[str, list[int]]:
        """The tasks of each task name and family name."""
        positions: dict[str, list[int]] = {}
        for i, task in enumerate(self.tasks):
            for name in {task.name, task.family}:
                positions.setdefault(name, []).append(i)
        return positions

    @cached_property
    def _metas(self) -> list[Meta]:
        return [task.meta if task.meta_version == META_VERSION else {} for task in self.tasks]


class _Extended(Prior):
    """A prior with a few more tasks at its end, made without reading the others again."""

    def __init__(self, base: Prior, more: Sequence[Task]) -> None:
        super().__init__((), base.model, base.version)
        self._base, self._more = base, Prior(more, base.model)
        self.tasks = (*base.tasks, *self._more.tasks)
        self.__dict__.update(
            state=digest(base.state + self._more.state),
            metrics=sorted({*base.metrics, *self._more.metrics}),
            log_shares=np.append(base.log_shares, self._more.log_shares),
            described=np.append(base.described, self._more.described),
            outdated=[*base.outdated, *(len(base.tasks) + i for i in self._more.outdated)],
        )

    def _read_history(self, metric: str | None) -> History:
        return History(self._more.tasks, metric, self._base.history(metric))

    def likeness(self, meta: Meta, similarity: str) -> Likeness:
        first, second = (part.likeness(meta, similarity) for part in (self._base, self._more))
        logs = np.append(first.logs, second.logs)
        if first.gaps is None or second.gaps is None:
            return Likeness(logs)
        return Likeness(logs, np.hstack([first.gaps, second.gaps]), first.variances)


@cache
def shipped_prior() -> Prior:
    """The corpus and the similarity model that come with the package."""
    tasks = map(Task.from_json, SHIPPED_TASKS.read_text("ascii").splitlines())
    return Prior(tasks, SimilarityModel.from_json(SHIPPED_MODEL.read_text("ascii").strip()), 1)


def is_superseded(earlier_digest: str | None, name: str, later_digest: str) -> bool:
    """Whether these are an earlier release's edition of a shipped task, and this release's."""
    return earlier_digest in _superseded() and _shipped_digests().get(name) == later_digest


@cache
def _superseded() -> frozenset[str]:
    return frozenset(SUPERSEDED.read_text("ascii").split())


@cache
def _shipped_digests() -> dict[str, str]:
    return {task.name: task.digest for task in shipped_prior().tasks}
