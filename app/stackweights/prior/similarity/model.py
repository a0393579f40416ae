"""One trained version of the similarities: the scalers, MLPU and the forest. It is plain data."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from stackweights.core.dataset import Floats
from stackweights.core.errors import InputError, Notice
from stackweights.prior.answers import ModelSummary
from stackweights.prior.history import History
from stackweights.prior.meta.names import META_VERSION, PROBLEMS, Meta, Problem
from stackweights.prior.similarity.forest import Forest, fit_forest
from stackweights.prior.similarity.lessons import teach_by_domains, teach_by_results
from stackweights.prior.similarity.mlpu import Mlpu
from stackweights.prior.similarity.scaler import Scaler
from stackweights.prior.tasks import Task, digest

SIMILARITIES = ("mlpu", "forest", "cosine", "mlpu_paper", "uniform")
LARGEST_SEED = 2**32 - 1
# Where every task of a pair has a similarity of 0, they count equally instead of not at all.
_SMALLEST_SIMILARITY = 1e-12


@dataclass(frozen=True, eq=False)
class Likeness:
    """How stored tasks lie around a new one. Only MLPU taught by results has axes."""

    logs: Floats  # [tasks] logarithms of the similarities
    gaps: Floats | None = None  # [K, tasks] along the axes, in standard deviations
    variances: Floats | None = None  # [K] of the new task's place, for what it left unsaid


Scorer = Callable[[Meta], Likeness]


@dataclass(frozen=True, eq=False)
class SimilarityModel:
    """A part that could not be trained is None, and `warnings` says why."""

    n_tasks: int
    seed: int
    scaler: Scaler | None = None
    mlpu: Mlpu | None = None  # as the paper trains it, on `scaler`
    forest: Forest | None = None
    warnings: tuple[Notice, ...] = ()
    meta_version: int = META_VERSION
    ranker: Scaler | None = None
    taught_mlpu: Mlpu | None = None  # taught by results, on `ranker`
    regression: "SimilarityModel | None" = None

    def about(self, problem: Problem) -> "SimilarityModel":
        return self.regression if problem == "regression" and self.regression else self

    @property
    def similarities(self) -> list[str]:
        """Those that this version can serve."""
        parts = (self.taught_mlpu or self.mlpu, self.forest, self.scaler, self.mlpu)
        current = self.meta_version == META_VERSION
        named = zip(SIMILARITIES, parts, strict=False)
        return [*(name for name, part in named if part and current), "uniform"]

    def scorer(self, name: str, metas: Sequence[Meta]) -> Scorer:
        """Prepare one of `similarities` for comparing new tasks with these."""
        scaler, mlpu, forest = self.scaler, self.mlpu, self.forest
        if name == "uniform" or scaler is None:
            return lambda meta: Likeness(np.zeros(len(metas)))
        if name == "mlpu" and self.ranker and self.taught_mlpu:
            return _taught_scorer(self.ranker, self.taught_mlpu, metas)
        vectors = scaler.transform(metas)
        if name in ("mlpu", "mlpu_paper") and mlpu:
            places = mlpu.axes.T @ vectors.T
            return lambda meta: Likeness(
                mlpu.log_similarities(places - mlpu.axes.T @ scaler.transform([meta]).T)
            )
        if name == "forest" and forest:
            leaves = forest.leaves(vectors)
            return lambda meta: _from_shares(
                forest.similarities(scaler.transform([meta])[0], scaler.uncertainty(meta), leaves)
            )
        directions = _directions(vectors)
        return lambda meta: _from_shares(directions @ _directions(scaler.transform([meta]))[0])

    def summary(self) -> ModelSummary:
        mlpu, forest = self.taught_mlpu or self.mlpu, self.forest
        return {
            "tasks": self.n_tasks,
            "seed": self.seed,
            "meta_version": self.meta_version,
            "similarities": self.similarities,
            "meta_features": list(self.scaler.names) if self.scaler else [],
            "taught_by": "results" if self.taught_mlpu else "domains",
            "mlpu": mlpu.summary() if mlpu else None,
            "forest": {"trees": len(forest.roots), "nodes": len(forest.left)} if forest else None,
            "regression_tasks": self.regression.n_tasks if self.regression else 0,
            "warnings": [warning.to_dict() for warning in self.warnings],
        }

    def to_dict(self) -> dict[str, Any]:
        return {
            "n_tasks": self.n_tasks,
            "seed": self.seed,
            "meta_version": self.meta_version,
            "warnings": [warning.to_dict() for warning in self.warnings],
            **{name: (part := getattr(self, name)) and part.to_dict() for name in _PARTS},
        }

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> "SimilarityModel":
        """A version that was trained before a part existed lacks it."""
        return cls(
            values["n_tasks"],
            values["seed"],
            warnings=tuple(Notice(**warning) for warning in values["warnings"]),
            meta_version=values["meta_version"],
            **{name: read(values[name]) for name, read in _PARTS.items() if values.get(name)},
        )

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), separators=(",", ":"), allow_nan=False)

    @classmethod
    def from_json(cls, text: str) -> "SimilarityModel":
        model = cls.from_dict(json.loads(text))
        model.__dict__["digest"] = digest(text)
        return model

    @cached_property
    def digest(self) -> str:
        return digest(self.to_json())


_PARTS: dict[str, Callable[[Any], Any]] = {
    "scaler": Scaler.from_dict,
    "mlpu": Mlpu.from_dict,
    "forest": Forest.from_dict,
    "ranker": Scaler.from_dict,
    "taught_mlpu": Mlpu.from_dict,
    "regression": SimilarityModel.from_dict,
}


def _taught_scorer(ranker: Scaler, mlpu: Mlpu, metas: Sequence[Meta]) -> Scorer:
    places = mlpu.axes.T @ ranker.transform(metas).T

    def score(meta: Meta) -> Likeness:
        gaps = places - mlpu.axes.T @ ranker.transform([meta]).T
        variances = (mlpu.axes * (ranker.doubt(meta) @ mlpu.axes)).sum(axis=0).clip(0)
        return Likeness(mlpu.log_similarities(gaps, variances), gaps, variances)

    return score


def _from_shares(similarities: Floats) -> Likeness:
    return Likeness(np.log(similarities.clip(_SMALLEST_SIMILARITY, 1)))


def _directions(vectors: Floats) -> Floats:
    units: Floats = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)
    return units


def train_similarity(tasks: Sequence[Task], seed: int = 0) -> SimilarityModel:
    """Train on the tasks that have meta-features of this release's version, problem by problem."""
    if not tasks:
        message = "The corpus has no tasks to train on. Add or import some first."
        raise InputError("empty_corpus", message)
    usable = [t for t in tasks if t.meta and t.meta_version == META_VERSION and not t.learned]
    model, regression = (_train([t for t in usable if t.problem == p], seed) for p in PROBLEMS)
    return replace(model, regression=regression) if regression.scaler else model


def _train(tasks: Sequence[Task], seed: int) -> SimilarityModel:
    metas = [task.meta for task in tasks]
    scaler, ranker = Scaler.fit(metas), Scaler.fit(metas, ranked=True)
    if not scaler.names:
        message = "No meta-feature differs between the tasks, so 'uniform' is used throughout."
        return SimilarityModel(len(tasks), seed, warnings=(Notice("no_meta_features", message),))
    paper, taught = teach_by_domains(tasks, scaler, seed), teach_by_results(tasks, ranker, seed)
    forest = fit_forest(scaler.transform(metas), History(tasks), seed)
    warnings = [paper] if isinstance(paper, Notice) else []
    if forest is None:
        message = "Too few tasks have scores to train 'forest', so 'uniform' stands in for it."
        warnings.append(Notice("too_few_tasks", message))
    mlpu = paper if isinstance(paper, Mlpu) else None
    model = SimilarityModel(len(tasks), seed, scaler, mlpu, forest, tuple(warnings))
    return replace(model, ranker=ranker, taught_mlpu=taught) if taught else model
