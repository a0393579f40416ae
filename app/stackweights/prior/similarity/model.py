"""One trained version of the similarities: the scaler, MLPU and the forest. It is plain data."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from stackweights.core.dataset import Floats
from stackweights.core.errors import InputError, Notice
from stackweights.prior.history import History
from stackweights.prior.meta.names import META_VERSION, Meta
from stackweights.prior.similarity.forest import Forest, fit_forest
from stackweights.prior.similarity.mlpu import Mlpu, choose_pairs, fit_mlpu
from stackweights.prior.similarity.scaler import Scaler
from stackweights.prior.tasks import Task, digest

SIMILARITIES = ("mlpu", "forest", "cosine", "uniform")
LARGEST_SEED = 2**32 - 1
# Where every task of a pair has a similarity of 0, they count equally instead of not at all.
_SMALLEST_SIMILARITY = 1e-12

# From a new task's meta-features to the [tasks] logarithms of its similarity to stored tasks.
Scorer = Callable[[Meta], Floats]


@dataclass(frozen=True, eq=False)
class SimilarityModel:
    """A part that could not be trained is None, and `warnings` says why."""

    n_tasks: int
    seed: int
    scaler: Scaler | None = None
    mlpu: Mlpu | None = None
    forest: Forest | None = None
    warnings: tuple[Notice, ...] = ()
    meta_version: int = META_VERSION

    @property
    def similarities(self) -> list[str]:
        """Those that this version can serve."""
        parts = {"mlpu": self.mlpu, "forest": self.forest, "cosine": self.scaler}
        current = self.meta_version == META_VERSION
        return [*(name for name, part in parts.items() if part and current), "uniform"]

    def scorer(self, name: str, metas: Sequence[Meta]) -> Scorer:
        """Prepare one of `similarities` for comparing new tasks with these."""
        scaler, mlpu, forest = self.scaler, self.mlpu, self.forest
        if name == "uniform" or scaler is None:
            return lambda meta: np.zeros(len(metas))
        vectors = scaler.transform(metas)
        if name == "mlpu" and mlpu:
            embedded = mlpu.embed(vectors)
            return lambda meta: mlpu.log_similarities(scaler.transform([meta])[0], embedded)
        if name == "forest" and forest:
            leaves = forest.leaves(vectors)
            return lambda meta: _log(
                forest.similarities(scaler.transform([meta])[0], scaler.uncertainty(meta), leaves)
            )
        directions = _directions(vectors)
        return lambda meta: _log(directions @ _directions(scaler.transform([meta]))[0])

    def summary(self) -> dict[str, Any]:
        mlpu, forest = self.mlpu, self.forest
        return {
            "tasks": self.n_tasks,
            "seed": self.seed,
            "meta_version": self.meta_version,
            "similarities": self.similarities,
            "meta_features": list(self.scaler.names) if self.scaler else [],
            "mlpu": mlpu and {"gamma": mlpu.gamma.tolist(), "mu": mlpu.mu, **mlpu.training},
            "forest": forest and {"trees": len(forest.roots), "nodes": len(forest.left)},
            "warnings": [warning.to_dict() for warning in self.warnings],
        }

    def to_json(self) -> str:
        parts = {"scaler": self.scaler, "mlpu": self.mlpu, "forest": self.forest}
        values = {
            "n_tasks": self.n_tasks,
            "seed": self.seed,
            "meta_version": self.meta_version,
            "warnings": [warning.to_dict() for warning in self.warnings],
            **{name: part and part.to_dict() for name, part in parts.items()},
        }
        return json.dumps(values, separators=(",", ":"), allow_nan=False)

    @classmethod
    def from_json(cls, text: str) -> "SimilarityModel":
        values = json.loads(text)
        model = cls(
            values["n_tasks"],
            values["seed"],
            values["scaler"] and Scaler.from_dict(values["scaler"]),
            values["mlpu"] and Mlpu.from_dict(values["mlpu"]),
            values["forest"] and Forest.from_dict(values["forest"]),
            tuple(Notice(**warning) for warning in values["warnings"]),
            values["meta_version"],
        )
        model.__dict__["digest"] = digest(text)
        return model

    @cached_property
    def digest(self) -> str:
        return digest(self.to_json())


def _log(similarities: Floats) -> Floats:
    logs: Floats = np.log(similarities.clip(_SMALLEST_SIMILARITY, 1))
    return logs


def _directions(vectors: Floats) -> Floats:
    units: Floats = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)
    return units


def train_similarity(tasks: Sequence[Task], seed: int = 0) -> SimilarityModel:
    """Train on the tasks that have meta-features of this release's version."""
    if not tasks:
        message = "The corpus has no tasks to train on. Add or import some first."
        raise InputError("empty_corpus", message)
    usable = [task for task in tasks if task.meta and task.meta_version == META_VERSION]
    scaler = Scaler.fit([task.meta for task in usable])
    if not scaler.names:
        message = "No meta-feature differs between the tasks, so 'uniform' is used throughout."
        return SimilarityModel(len(usable), seed, warnings=(Notice("no_meta_features", message),))
    vectors = scaler.transform([task.meta for task in usable])
    mlpu = _train_mlpu(usable, vectors, scaler, seed)
    forest = fit_forest(vectors, History(usable), seed)
    warnings = [mlpu] if isinstance(mlpu, Notice) else []
    if forest is None:
        message = "Too few tasks have scores to train 'forest', so 'uniform' stands in for it."
        warnings.append(Notice("too_few_tasks", message))
    learned = mlpu if isinstance(mlpu, Mlpu) else None
    return SimilarityModel(len(usable), seed, scaler, learned, forest, tuple(warnings))


def _train_mlpu(tasks: Sequence[Task], vectors: Floats, scaler: Scaler, seed: int) -> Mlpu | Notice:
    akin, unlabelled = choose_pairs(tasks, np.random.default_rng(seed))
    copied = [i for i, task in enumerate(tasks) if task.meta_pca]
    copies = scaler.transform([tasks[i].meta_pca for i in copied])
    positive = np.vstack([vectors[akin[:, 0]] - vectors[akin[:, 1]], vectors[copied] - copies])
    if len(positive) == 0:
        return Notice(
            "no_positive_pairs",
            "No two tasks share a family or a domain, and none has 'meta_pca', so 'uniform' "
            "stands in for 'mlpu'.",
        )
    if len(unlabelled) == 0:
        message = "All tasks share a family or a domain, so 'uniform' stands in for 'mlpu'."
        return Notice("no_unlabelled_pairs", message)
    return fit_mlpu(vectors, positive, vectors[unlabelled[:, 0]] - vectors[unlabelled[:, 1]])
