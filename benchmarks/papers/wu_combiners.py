"""Wu's competing ensembles, fitted on the validation part and scored on the test part."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import stackweights
from benchmarks.papers.cache import Arrays, cached
from benchmarks.papers.wu_history import prior_for
from benchmarks.papers.wu_learners import MODELS, base_scores, flip
from benchmarks.papers.wu_sets import load_set
from stackweights import FitResult
from stackweights.prior import answer_soi, compute_meta

_RIVALS = {"Voting": "vote", "wVoting": "weighted_vote", "LPBoost": "lpboost"}
_ORDERING = ("better", "worse", "reliability")


@dataclass(frozen=True)
class Condition:
    """The shares of labels that are flipped. Test labels never are."""

    training: float
    validation: float


CLEAN, BOTH_NOISY = Condition(0.0, 0.0), Condition(0.3, 0.3)
NOISE_LEVELS = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5)


class Experiments:
    """Runs each set, split and condition when it is first asked for."""

    def __init__(self, data: Path, cache: Path, repeats: int) -> None:
        self.data, self.cache, self.repeats = data, cache, repeats
        self._done: dict[tuple[Condition, str, int], Arrays] = {}

    def table(self, condition: Condition, names: Iterable[str], column: str) -> np.ndarray:
        """[set, repeat]"""
        repeats = range(self.repeats)
        return np.array([[self.run(condition, n, r)[column] for r in repeats] for n in names])

    def run(self, condition: Condition, name: str, repeat: int) -> Arrays:
        key = condition, name, repeat
        if key not in self._done:
            file = f"{name}-{repeat}-{condition.training:.1f}-{condition.validation:.1f}.npz"
            path = self.cache / "wu" / "combiners" / file
            self._done[key] = cached(path, partial(self._compete, *key))
        return self._done[key]

    def _compete(self, condition: Condition, name: str, repeat: int) -> Arrays:
        print(f"{name}, split {repeat}, {condition}", file=sys.stderr)
        base = base_scores(self.data, self.cache, name, repeat, condition.training)
        labels = flip(base["labels"], condition.validation, (repeat, 1))
        # As in the paper's Algorithm 1, the validation part describes the task.
        meta = compute_meta(load_set(self.data, name)[0][base["rows"]], labels)
        prior = prior_for(self.data, self.cache, name)

        def fit(method: str, **fields: Any) -> FitResult:
            fields |= {"models": MODELS, "evaluate": False, "seed": repeat}
            return stackweights.fit(base["scores"], labels, method=method, **fields)

        def orderings(similarity: str) -> list[dict[str, Any]]:
            answer = answer_soi(
                prior, {"meta": meta, "algorithms": MODELS, "similarity": similarity}
            )
            if answer["similarity"]["name"] != similarity or not answer["orderings"]:
                raise RuntimeError(f"No orderings by {similarity}: {answer['warnings']}")
            return [{key: one[key] for key in _ORDERING} for one in answer["orderings"]]

        learned = orderings("mlpu_paper")
        fits = {column: fit(method) for column, method in _RIVALS.items()}
        fits["EnsemSP"] = fit("ensemsp", orderings=learned)
        if condition == CLEAN:
            fits["EnsemSP-D"] = fit("ensemsp", orderings=orderings("uniform"))
            fits["EnsemSP-C"] = fit("ensemsp", orderings=orderings("cosine"))
        if condition in (CLEAN, BOTH_NOISY):
            backwards = [one | {"better": one["worse"], "worse": one["better"]} for one in learned]
            fits["reversed"] = fit("ensemsp", orderings=backwards)
        return _score(fits, base)


def _score(fits: dict[str, FitResult], base: Arrays) -> Arrays:
    scores, truth = base["test_scores"], base["test_labels"]
    predictions = {column: one.combiner.predict(scores) for column, one in fits.items()}
    predictions["RF"] = scores[:, MODELS.index("random_forest")].argmax(axis=1)
    results = {column: 100 * np.mean(found == truth) for column, found in predictions.items()}
    chosen = {column: one.combiner.method for column, one in fits.items()}
    return results | {f"{c} λ2": m["lambda2"] for c, m in chosen.items() if "lambda2" in m}
