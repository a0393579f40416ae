"""The formula of the kind `mixture`: a weighted mean of other formulas, each on its own models."""

from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import add
from typing import Any, ClassVar, Self

import numpy as np

from stackweights.core.dataset import Dataset, Floats, Indices, Mask, Scores
from stackweights.core.fields import Fields
from stackweights.core.probabilities import normalise
from stackweights.core.target import Target
from stackweights.formulas.formula import FORMULAS, Formula, spread_out
from stackweights.formulas.graph import MODELS, Node, constant, maximum, take_models, where
from stackweights.formulas.graph_scores import GivenScores

LACKING = -1
_MOST_PARTS = 32
_NO_WEIGHT = 1e-30


@dataclass(frozen=True, eq=False)
class Part:
    """A formula that was fitted on `S` models, some of which the mixture may not have."""

    share: float
    formula: Formula
    columns: Indices  # [S] where each is among the mixture's `M` models, or LACKING
    # [M] A lacking model's scores are the mean of the others' under these weights.
    stand_in: Floats

    def scores(self, given: Scores) -> Scores:
        own, lacking = given.select(self._sources), self._is_replaced
        if not lacking.any():
            return own
        weights = np.broadcast_to(self.stand_in, given.values.shape[:2])
        weights = weights if given.present is None else weights * given.present
        total = weights.sum(axis=1, keepdims=True)
        mean = np.einsum("nj,njk->nk", weights, given.values) / np.maximum(total, _NO_WEIGHT)
        values = np.where((lacking & (total > 0))[:, :, None], mean[:, None], own.values)
        present = None if own.present is None else np.where(lacking, total > 0, own.present)
        return replace(own, values=values, present=present)

    def graph(self, given: GivenScores) -> Node:
        read = self.formula.used() if given.present is None else self.formula.consulted()
        used = np.flatnonzero(read)
        places = np.searchsorted(given.used, self._sources[used])
        scores, present, usable = (
            node and take_models(node, places)
            for node in (given.scores, given.present, given.usable)
        )
        assert scores is not None
        if self._is_replaced[used].any():
            lacking = constant(1.0 * self._is_replaced[used, None], "is_lacking")
            weights = given.by_model(self.stand_in, "stand_in")
            weights = weights if given.present is None else weights * given.present
            total = weights.reduce("sum", MODELS).named("stand_ins")
            mean = (given.scores * weights).reduce("sum", MODELS) / maximum(total, _NO_WEIGHT)
            is_replaced = (lacking * total >= _NO_WEIGHT).named("is_replaced")
            scores = where(is_replaced, mean.named("mean"), scores)
            present, usable = (node and where(is_replaced, 1, node) for node in (present, usable))
        types = [given.score_types[place] for place in places]
        return self.formula.graph(GivenScores(scores.named("own"), used, types, present, usable))[1]

    def influence(self, data: Dataset) -> Floats:
        """[M] summing to 1. A lacking model's goes to those that stand in for it."""
        sizes = normalise(self.own_influence(data))
        spread = np.bincount(self._sources, sizes * ~self._is_replaced, len(self.stand_in))
        return np.asarray(spread + sizes[self._is_replaced].sum() * normalise(self.stand_in))

    def own_influence(self, data: Dataset) -> Floats:
        """[S]."""
        own = self.scores(data.given)
        names = tuple(data.models[j] for j in self._sources)
        seen = replace(
            data, scores=own.values, models=names, score_types=own.types, present=own.present
        )
        return self.formula.influence(seen)

    def used(self) -> Mask:
        used = (self.stand_in > 0) & self._is_replaced.any()
        used[self._sources[self.formula.used()]] = True
        return np.asarray(used)

    def consulted(self) -> Mask:
        consulted = self.used()
        consulted[self._sources[self.formula.consulted()]] = True
        return consulted

    def widen(self, columns: Indices, n_models: int) -> Self:
        return replace(
            self,
            columns=np.where(self.columns == LACKING, LACKING, columns[self.columns]),
            stand_in=spread_out(self.stand_in, columns, n_models),
        )

    @cached_property
    def _is_replaced(self) -> Mask:
        return np.asarray((self.columns == LACKING) & self.formula.consulted())

    @cached_property
    def _sources(self) -> Indices:
        """[S] A lacking model takes its score type from the chief of those that stand in."""
        return np.where(self.columns == LACKING, self.stand_in.argmax(), self.columns)

    def to_dict(self) -> dict[str, Any]:
        return {
            "share": float(self.share),
            "columns": self.columns.tolist(),
            **({"stand_in": self.stand_in.tolist()} if self.stand_in.any() else {}),
            "formula": {"kind": self.formula.kind, **self.formula.to_dict()},
        }

    @classmethod
    def from_fields(cls, fields: Fields, n_models: int, target: Target) -> Self:
        fields.require("share", "formula")
        columns, inner = fields.array("columns"), fields.nested("formula")
        if columns.ndim != 1 or not np.isin(columns, np.arange(LACKING, n_models)).all():
            fields.refuse("columns", "Give positions among the models, or -1.")
        stand_in = np.zeros(n_models)
        if "stand_in" in fields:
            stand_in = fields.array("stand_in", (n_models,))
        kinds = {one.kind: one for one in FORMULAS if target.problem in one.problems}
        del kinds[MixtureFormula.kind]
        inner.require("kind")
        formula = kinds[inner.choice("kind", kinds, "")].from_fields(inner, len(columns), target)
        if not formula.used().any():
            fields.refuse("formula", "Every weight of it is zero. Fit the combiner again.")
        share = fields.number("share", 1.0, above=0, maximum=1)
        part = cls(share, formula, columns.astype(np.intp), stand_in)
        is_bounded = 0 <= stand_in.min() <= stand_in.max() <= 1
        if not is_bounded or (part._is_replaced.any() and not stand_in.any()):
            fields.refuse("stand_in", "Give weights from 0 to 1, not all zero.")
        return part


@FORMULAS.add
@dataclass(frozen=True, eq=False)
class MixtureFormula(Formula):
    kind: ClassVar[str] = "mixture"
    problems: ClassVar[tuple[str, ...]] = (
        *("classification", "ordinal", "multilabel"),
        *("regression", "quantile"),
    )

    parts: tuple[Part, ...]

    @classmethod
    def of(cls, formula: Formula) -> "MixtureFormula":
        """Any formula as a mixture."""
        if isinstance(formula, MixtureFormula):
            return formula
        n_models = len(formula.used())
        return cls((Part(1.0, formula, np.arange(n_models), np.zeros(n_models)),))

    def apply(self, scores: Scores) -> tuple[Floats, Floats]:
        each = (part.share * part.formula.apply(part.scores(scores))[1] for part in self.parts)
        mixed = reduce(add, each)
        return mixed, mixed

    def graph(self, given: GivenScores) -> tuple[Node, Node]:
        mixed = reduce(add, (part.graph(given).named("part") * part.share for part in self.parts))
        return mixed, mixed

    def used(self) -> Mask:
        return np.asarray(np.any([part.used() for part in self.parts], axis=0))

    def consulted(self) -> Mask:
        return np.asarray(np.any([part.consulted() for part in self.parts], axis=0))

    @property
    def leaves_gaps_out(self) -> bool:
        return all(part.formula.leaves_gaps_out for part in self.parts)

    def influence(self, data: Dataset) -> Floats:
        total = sum(part.share * part.influence(data) for part in self.parts)
        return np.asarray((total + 1e-12) * self.used())

    def widen(self, columns: Indices, n_models: int) -> Self:
        return replace(self, parts=tuple(part.widen(columns, n_models) for part in self.parts))

    def to_dict(self) -> dict[str, Any]:
        return {"parts": [part.to_dict() for part in self.parts]}

    @classmethod
    def from_fields(cls, fields: Fields, n_models: int, target: Target) -> Self:
        records = fields.records("parts", ("share", "columns", "stand_in", "formula"))
        if not 0 < len(records) <= _MOST_PARTS:
            fields.refuse("parts", f"Give 1 to {_MOST_PARTS} parts.")
        parts = tuple(Part.from_fields(record, n_models, target) for record in records)
        if abs(sum(part.share for part in parts) - 1) > 1e-6:
            fields.refuse("parts", "Give parts whose shares sum to 1.")
        return cls(parts)
