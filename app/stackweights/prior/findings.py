"""What the corpus says about some algorithms on a new task."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import cast

import numpy as np

from stackweights.core.errors import Notice, nearest, show, show_all
from stackweights.prior.algorithms import ALIASES
from stackweights.prior.answers import AlgorithmOrdering, Neighbour
from stackweights.prior.corpus import Prior
from stackweights.prior.history import History
from stackweights.prior.orderings import Comparison, TaskWeights, compare_all
from stackweights.prior.weighing import Weighing

_NEIGHBOURS = 5
_MOST_SUGGESTIONS = 5


@dataclass(frozen=True, eq=False)
class Findings:
    prior: Prior
    history: History
    weighing: Weighing
    weights: TaskWeights
    algorithms: list[str]
    comparisons: list[Comparison]

    @classmethod
    def gather(
        cls,
        prior: Prior,
        history: History,
        weighing: Weighing,
        algorithms: Collection[str | None],
        weights: TaskWeights | None = None,
    ) -> "Findings":
        known = sorted({name for name in algorithms if name is not None})
        weights = weights or TaskWeights(weighing.log_weights)
        return cls(prior, history, weighing, weights, known, compare_all(history, weights, known))

    def orderings(self) -> list[AlgorithmOrdering]:
        found = (one for one in self.comparisons if one.reliability > 0)
        return [cast(AlgorithmOrdering, dict(vars(one))) for one in found]

    def neighbours(self) -> list[Neighbour]:
        """The most similar of the tasks that compare any of the algorithms."""
        if self.weighing.similarity["name"] == "uniform":
            return []
        relevant = np.zeros(self.history.n_tasks, dtype=bool)
        for one in self.comparisons:
            relevant |= self.history.meetings(*sorted((one.better, one.worse))).met
        logs, counted = self.weighing.likeness.logs, np.isfinite(self.weighing.log_shares)
        tasks = np.flatnonzero(relevant & self.prior.described & counted)
        if len(tasks) > _NEIGHBOURS:
            tasks = tasks[logs[tasks] >= np.partition(logs[tasks], -_NEIGHBOURS)[-_NEIGHBOURS]]
        closest = tasks[np.argsort(-logs[tasks], kind="stable")[:_NEIGHBOURS]]
        return [
            {"task": self.prior.tasks[i].name, "similarity": float(np.exp(logs[i]))}
            for i in closest
        ]

    def warnings(self, resolved: Mapping[str, str | None]) -> list[Notice]:
        """Why any of these names, given with the algorithms they stand for, has no ordering."""
        if not self.prior.tasks:
            message = "The corpus is empty, so there are no orderings. Add or import tasks."
            return [Notice("empty_corpus", message)]
        warnings = list(self.weighing.warnings)
        if unknown := [name for name, algorithm in resolved.items() if algorithm is None]:
            warnings.append(self._unknown(unknown))
        compared = {name for one in self.comparisons for name in (one.better, one.worse)}
        asked = {algorithm for algorithm in resolved.values() if algorithm is not None}
        if len(self.algorithms) == 1 and not unknown and asked <= set(self.history.counts):
            message = (
                f"Only {show(self.algorithms[0])} was named. An ordering needs two algorithms."
            )
            warnings.append(Notice("one_algorithm", message))
        elif lonely := sorted(asked - compared):
            message = (
                f"No task compares {show_all(lonely)} with the other algorithms, so there is no "
                "ordering. Add tasks that do."
            )
            warnings.append(Notice("no_history", message))
        return warnings

    def _unknown(self, names: list[str]) -> Notice:
        options = [*ALIASES, *self.history.commonest(500)]
        near = [match for name in names[:_MOST_SUGGESTIONS] if (match := nearest(name, options))]
        hint = f" Did you mean {show_all(dict.fromkeys(near))}?" if near else ""
        return Notice(
            "unknown_algorithm",
            f"No algorithm is known for {show_all(names)}, so there is no ordering.{hint} "
            "Name a known one in «algorithms», or add tasks with results under that name.",
        )
