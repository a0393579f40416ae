"""The stored results, indexed to answer: on which tasks did these two algorithms meet?"""

import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from stackweights.core.dataset import Floats, Indices, Mask
from stackweights.prior.algorithms import canonical_name, recognise_algorithm
from stackweights.prior.tasks import (
    LONGEST_NAME,
    SHARE_METRICS,
    Measurement,
    Task,
    implied_orderings,
)

_MOST_RANKED = 50
_CACHED_CELLS = 5_000_000  # pairs or algorithms, times tasks
_LAST_WORD = re.compile(r"[\W_][^\W_]*$")


@dataclass(frozen=True, eq=False)
class Meetings:
    """How algorithms a and b compare, in [tasks] arrays that are small enough to stay in cache."""

    met: Mask
    count: int
    signs: NDArray[np.int8]  # 1 where a won, −1 where b won, else 0
    metric: str | None  # the one that most of these tasks are scored in
    scored: Mask  # the tasks with both scores in that metric; `met` itself if that is all of them
    scores: tuple[Floats, Floats]  # a's and b's, shared with their other pairs


class History:
    """Results in each task's own metric or, given `metric`, in that metric alone.

    A variant such as `lgbm_v2` is kept under its own name. It also stands for its algorithm
    (with the median, if there are several) on tasks that have no result for the algorithm itself.
    The tasks come after those of `earlier`, which are not read again.
    """

    def __init__(
        self, tasks: Sequence[Task], metric: str | None = None, earlier: "History | None" = None
    ) -> None:
        first = earlier.n_tasks if earlier else 0
        self.n_tasks: int = first + len(tasks)
        self._metric_of_task = np.zeros(self.n_tasks, dtype=np.intp)
        self._given: dict[tuple[str, str], dict[int, int]] = {}
        self._kinds: dict[tuple[str, bool], int] = {}  # metrics with their directions
        self._scores: dict[str, tuple[Indices, Floats]] = {}
        self.counts: Counter[str] = Counter()  # tasks by algorithm
        if earlier:
            self._metric_of_task[:first] = earlier._metric_of_task
            self._given = {pair: dict(signs) for pair, signs in earlier._given.items()}
            self._kinds, self._scores = dict(earlier._kinds), dict(earlier._scores)
            self.counts = earlier.counts.copy()
        scores: dict[str, dict[int, float]] = defaultdict(dict)
        for position, task in enumerate(tasks, first):
            measured = next((m for m in task.measurements if metric in (None, m.metric)), None)
            if measured is None:
                continue
            kind = measured.metric, measured.higher_is_better
            self._metric_of_task[position] = self._kinds.setdefault(kind, len(self._kinds))
            named = scores_by_name(measured)
            for name, score in named.items():
                scores[name][position] = score
            ordered = self._add_orderings(position, task) if measured.metric == task.metric else ()
            self.counts.update({*named, *ordered})
        self._metrics = [name for name, _ in self._kinds]
        for name, found in scores.items():
            places, values = self._scores.get(name, (np.empty(0, np.intp), np.empty(0)))
            self._scores[name] = np.append(places, [*found]), np.append(values, [*found.values()])
        self._by_lower_case = {name.lower(): name for name in sorted(self.counts)}
        cached = lru_cache(max(64, _CACHED_CELLS // max(self.n_tasks, 1_000)))
        self.scores = cached(self._dense_scores)
        self.meetings = cached(self._meetings)

    def _add_orderings(self, position: int, task: Task) -> set[str]:
        if not task.orderings:
            return set()
        wins = Counter(
            (a, b)
            for better, worse in implied_orderings(task)
            for a in _names_of(better)
            for b in _names_of(worse)
        )
        for a, b in wins:
            sign = int(np.sign(wins[a, b] - wins[b, a]))
            self._given.setdefault((a, b), {})[position] = sign
            self._given.setdefault((b, a), {})[position] = -sign
        return {name for pair in wins for name in pair}

    def resolve(self, name: str) -> str | None:
        """The algorithm that a user's name stands for: a stored name, or a recognised one."""
        found = self._resolve(name)
        # In a regression, `lr` and `glm` are the linear model.
        is_linear = found == "logistic_regression" and found not in self.counts
        return "linear_regression" if is_linear and "linear_regression" in self.counts else found

    def _resolve(self, name: str) -> str | None:
        canonical = canonical_name(name.strip())
        if canonical in self.counts:
            return canonical
        stem = canonical.lower()[: LONGEST_NAME + 1]
        while stem:
            stored = self._by_lower_case.get(stem)
            # A stored `my_net` covers `my_net_v2`; recognition decides for well-known names.
            if stored is not None and (
                stem == canonical.lower() or not recognise_algorithm(stored)
            ):
                return stored
            stem = stem[: found.start()] if (found := _LAST_WORD.search(stem)) else ""
        return recognise_algorithm(name)

    def commonest(self, count: int) -> list[str]:
        """The algorithms with the most tasks."""
        return sorted(self.counts, key=lambda name: (-self.counts[name], name))[:count]

    @property
    def higher_is_better(self) -> bool:
        """Of the history in one metric: the direction that its first task gave."""
        return next((higher for _, higher in self._kinds), True)

    def table(self, algorithms: Sequence[str]) -> Floats:
        """[algorithms, tasks] scores, where higher is better and NaN is none."""
        rows = [np.where(has, scores, np.nan) for scores, has in map(self.scores, algorithms)]
        return np.array(rows).reshape(len(algorithms), self.n_tasks)

    def ranks(self) -> tuple[Floats, Mask]:
        """[tasks, commonest algorithms] ranks from −1 to 1, and which tasks have two scores.

        An algorithm that was not run gets its usual rank.
        """
        scores = self.table(self.commonest(_MOST_RANKED)).T
        rivals = (~np.isnan(scores)).sum(axis=1) - 1
        absent = np.isnan(scores) | (rivals < 1)[:, None]
        ranks = np.zeros(scores.shape)
        for j, column in enumerate(scores.T):
            ranks[:, j] = np.nansum(np.sign(column[:, None] - scores), axis=1) / rivals.clip(1)
        usual = ranks.sum(axis=0) / np.maximum((~absent).sum(axis=0), 1)
        return np.where(absent, usual, ranks), rivals > 0

    def _dense_scores(self, algorithm: str) -> tuple[Floats, Mask]:
        """[tasks] scores (higher is better; 0 for none), and which tasks have one."""
        scores, present = np.zeros(self.n_tasks), np.zeros(self.n_tasks, dtype=bool)
        if algorithm in self._scores:
            tasks, values = self._scores[algorithm]
            scores[tasks], present[tasks] = values, True
        return scores, present

    def _meetings(self, a: str, b: str) -> Meetings:
        found = self._direct_meetings(a, b)
        general = [recognise_algorithm(name) or name for name in (a, b)]
        if found.count == 0 and general[0] != general[1]:
            return self._direct_meetings(*general)
        return found

    def _direct_meetings(self, a: str, b: str) -> Meetings:
        (first, has_first), (second, has_second) = self.scores(a), self.scores(b)
        scored = met = has_first & has_second
        signs = ((first > second).astype(np.int8) - (first < second)) * scored
        if given := self._given.get((a, b)):
            ordered = np.fromiter(given, np.intp)
            signs[ordered] = np.where(scored[ordered], signs[ordered], list(given.values()))
            met = scored.copy()
            met[ordered] = True
        metric = None
        if len(kinds := self._metric_of_task[scored]):
            commonest = int(np.bincount(kinds).argmax())
            metric = self._metrics[commonest]
            if (kinds != commonest).any():
                scored = scored & (self._metric_of_task == commonest)
        return Meetings(met, int(np.count_nonzero(met)), signs, metric, scored, (first, second))


@lru_cache(maxsize=4096)
def _names_of(name: str) -> tuple[str, ...]:
    """The names that a stored result counts under: its own, then its algorithm's."""
    own = canonical_name(name)
    return tuple(dict.fromkeys((own, recognise_algorithm(own) or own)))


def scores_by_name(measured: Measurement) -> dict[str, float]:
    """Signed so that higher is better, with percentages as shares."""
    in_percent = measured.metric in SHARE_METRICS and max(measured.results.values(), default=0) > 1
    unit = (100 if in_percent else 1) * (1 if measured.higher_is_better else -1)
    own: dict[str, list[float]] = {}
    variants: dict[str, list[float]] = {}
    for name, score in measured.results.items():
        for group, key in zip((own, variants), _names_of(name), strict=False):
            group.setdefault(key, []).append(score / unit)
    return {
        name: found[0] if len(found) == 1 else statistics.median(found)
        for name, found in (variants | own).items()
    }
