"""The formula of the kind `blend`: a weighted mean of calibrated pools of the models."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from dataclasses import fields as fields_of
from functools import cached_property, reduce
from operator import add
from typing import Any, ClassVar, Self, TypeVar

import numpy as np

from stackweights.core.dataset import Dataset, Floats, Indices, Mask, Scores
from stackweights.core.fields import Fields
from stackweights.core.probabilities import softmax, to_probabilities, weighted_sum
from stackweights.core.scaling import Scaling, read_bounded
from stackweights.core.target import Target
from stackweights.formulas.formula import FORMULAS, Formula
from stackweights.formulas.graph import CLASSES, Node, constant, log, where
from stackweights.formulas.graph_scores import GivenScores, softmax_of
from stackweights.formulas.terms import AbsenceTerm, LinearTerm, LogTerm, Term, VoteTerm

_POOLS: Mapping[str, type[Term]] = {"linear_pool": LinearTerm, "log_pool": LogTerm}
_TERMS: Mapping[str, type[Term]] = {**_POOLS, "votes": VoteTerm, "absence": AbsenceTerm}
_Value = TypeVar("_Value")
_Pools = dict[tuple[bytes, bytes, float], _Value]  # by `LinearTerm.pool_key`


@dataclass(frozen=True, eq=False)
class Component:
    """The softmax of the offsets plus whichever terms it has."""

    share: float
    offsets: Floats  # [N]
    linear_pool: LinearTerm | None = None
    log_pool: LogTerm | None = None
    votes: VoteTerm | None = None
    absence: AbsenceTerm | None = None

    @cached_property
    def terms(self) -> dict[str, Term]:
        return {name: term for name in _TERMS if (term := getattr(self, name)) is not None}

    def logits(self, probabilities: Floats, scores: Scores, pools: _Pools[Floats]) -> Floats:
        """[n, N], or [N] with no term. Components that share a linear pool share `pools`."""
        logits = self.offsets
        for term in self.terms.values():
            if not isinstance(term, LinearTerm):
                logits = term.apply(probabilities, scores) + logits
                continue
            if term.pool_key not in pools:
                pools[term.pool_key] = term.log_of_pool(probabilities, scores.usable)
            logits = term.power * pools[term.pool_key] + logits
        return logits

    def apply(self, probabilities: Floats, scores: Scores) -> Floats:
        """[n, N] from the [n, M, N] probabilities that were made from `scores`."""
        shares = softmax(self.logits(probabilities, scores, {}))
        return np.broadcast_to(shares, (len(scores), len(self.offsets)))

    def widen(self, columns: Indices, n_models: int) -> Self:
        return replace(
            self,
            linear_pool=self.linear_pool and self.linear_pool.widen(columns, n_models),
            log_pool=self.log_pool and self.log_pool.widen(columns, n_models),
            votes=self.votes and self.votes.widen(columns, n_models),
            absence=self.absence and self.absence.widen(columns, n_models),
        )

    def to_dict(self) -> dict[str, Any]:
        terms = {name: term.to_dict() for name, term in self.terms.items()}
        return {"share": float(self.share), "offsets": self.offsets.tolist(), **terms}

    @classmethod
    def from_fields(cls, fields: Fields, n_models: int, n_classes: int) -> Self:
        fields.require("share")
        terms: dict[str, Any] = {
            name: term.from_fields(
                fields.nested(name, [own.name for own in fields_of(term)]), n_models, n_classes
            )
            for name, term in _TERMS.items()
            if name in fields
        }
        share = fields.number("share", 1.0, above=0, maximum=1)
        return cls(share, read_bounded(fields, "offsets", (n_classes,)), **terms)


@FORMULAS.add
@dataclass(frozen=True, eq=False)
class BlendFormula(Formula):
    """Class scores and probabilities are both `Σ_c share_c · component_c(p)`."""

    kind: ClassVar[str] = "blend"
    term_names: ClassVar[tuple[str, ...]] = tuple(_POOLS)

    components: tuple[Component, ...]
    scaling: Scaling

    def apply(self, scores: Scores) -> tuple[Floats, Floats]:
        each = to_probabilities(scores.values, scores.types, self.scaling)
        pools: _Pools[Floats] = {}
        logits = np.empty_like(each, shape=(len(each), len(self.components), each.shape[2]))
        for c, part in enumerate(self.components):
            logits[:, c] = part.logits(each, scores, pools)
        blended = weighted_sum(self._shares, softmax(logits))
        return blended, blended

    @cached_property
    def _shares(self) -> Floats:
        return np.array([part.share for part in self.components])

    def graph(self, given: GivenScores) -> tuple[Node, Node]:
        terms = _BlendTerms(given, given.as_probabilities(self.scaling))
        parts = []
        for component in self.components:
            if component.terms:
                summed = reduce(add, map(terms.write, component.terms.values()))
                parts.append(
                    softmax_of(summed + constant(component.offsets, "offsets")) * component.share
                )
            else:
                parts.append(constant(component.share * softmax(component.offsets), "frequencies"))
        blended = reduce(add, parts)
        return blended, blended

    def used(self) -> Mask:
        used = np.zeros(len(self.scaling), dtype=bool)
        for part in self.components:
            for term in part.terms.values():
                used |= term.used()
        return used

    def class_weights(self) -> Floats:
        """[M, N] how much a model's score for a class lifts that class, over all components."""
        n_classes = len(self.components[0].offsets)
        total = np.zeros((len(self.scaling), n_classes))
        for part in self.components:
            for term in part.terms.values():
                total += part.share * term.class_weights(n_classes)
        return total

    def influence(self, data: Dataset) -> Floats:
        coverage = 1.0 if data.present is None or not data.n_rows else data.weights @ data.present
        # A used model keeps a trace of influence even if its terms cancel.
        sizes = np.abs(self.class_weights()).mean(axis=1) * coverage + 1e-12
        return np.asarray(sizes * self.used())

    def widen(self, columns: Indices, n_models: int) -> Self:
        return replace(
            self,
            components=tuple(part.widen(columns, n_models) for part in self.components),
            scaling=self.scaling.widen(columns, n_models),
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "components": [part.to_dict() for part in self.components],
            **self.scaling.to_dict(),
        }

    @classmethod
    def from_fields(cls, fields: Fields, n_models: int, target: Target) -> Self:
        n_classes = target.width
        fields.require("components")
        records = fields.records("components", ("share", "offsets", *cls.term_names))
        components = tuple(Component.from_fields(part, n_models, n_classes) for part in records)
        if abs(sum(part.share for part in components) - 1) > 1e-6:
            fields.refuse("components", "Give components whose shares sum to 1.")
        return cls(components, Scaling.from_fields(fields, n_models, n_classes))


@FORMULAS.add
class VoteBlendFormula(BlendFormula):
    """A blend whose components may also count votes and gaps."""

    kind = "vote_blend"
    term_names = tuple(_TERMS)

    @property
    def leaves_gaps_out(self) -> bool:
        return not any(name in _POOLS for part in self.components for name in part.terms)


def blend_of(components: Iterable[Component], scaling: Scaling) -> BlendFormula:
    """Of the plainer kind where that will do, since older readers know no other."""
    parts = tuple(components)
    is_plain = all(name in _POOLS for part in parts for name in part.terms)
    return (BlendFormula if is_plain else VoteBlendFormula)(parts, scaling)


class _BlendTerms:
    """Writes once what components share. In SQL, each sum over classes costs a column a model."""

    def __init__(self, given: GivenScores, each: Node) -> None:
        self._given, self._each = given, each
        self._logs: dict[float, Node] = {}
        self._pools: _Pools[Node] = {}

    def write(self, term: Term) -> Node:
        if isinstance(term, VoteTerm):
            return self._given.weigh(self._votes, term.weights)
        if isinstance(term, AbsenceTerm):
            if self._given.present is None:
                return constant(0.0)
            return self._given.weigh(constant(1.0) - self._given.present, term.weights)
        if isinstance(term, LogTerm):
            return self._given.weigh(self._log(term.floor), term.weights)
        key = term.pool_key
        if key not in self._pools:
            each, usable = self._sharpen(term), self._given.usable
            pooled = self._given.weigh(each if usable is None else each * usable, term.weights)
            self._pools[key] = log(pooled + term.floor).named("pool")
        return self._pools[key] * term.power

    @cached_property
    def _votes(self) -> Node:
        highest = self._each.reduce("max", CLASSES).named("highest")
        tied = where(self._each >= highest, 1, 0).named("tied")
        shared = tied / tied.reduce("sum", CLASSES).named("ties")
        present = self._given.present
        return (shared if present is None else shared * present).named("votes")

    def _log(self, floor: float) -> Node:
        return self._logs.setdefault(floor, log(self._each + floor).named("logs"))

    def _sharpen(self, term: LinearTerm) -> Node:
        if term.is_plain:
            return (self._each + term.floor) / (1 + term.floor * self._each.shape[1])
        logits = self._log(term.floor) * self._given.by_model(term.exponents, "exponents")
        return softmax_of(logits, shift=term.may_overflow).named("sharpened")
