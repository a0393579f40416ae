"""Every kind of combiner, and its decision rule, as a graph over the required models' scores."""

from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import cast

import numpy as np

from stackweights.combiner.combiner import Combiner
from stackweights.core.dataset import Floats, Indices
from stackweights.core.probabilities import EMPTY_TOTAL, softmax
from stackweights.core.scaling import Scaling
from stackweights.exports.graph import (
    CLASSES,
    MODELS,
    SAFE_EXPONENT,
    Node,
    Reduction,
    constant,
    contract,
    exp,
    log,
    where,
)
from stackweights.formulas.blend import BlendFormula, LinearTerm, LogTerm
from stackweights.formulas.calibration import Calibration
from stackweights.formulas.decision import TIE_TOLERANCE
from stackweights.formulas.linear import LinearFormula
from stackweights.formulas.rule import CALIBRATION_FLOOR, PRODUCT_FLOOR, RuleFormula


@dataclass(frozen=True, eq=False)
class Program:
    used: Indices  # where the models of the node `scores` are among the combiner's
    probabilities: Node  # [row, 1, N]
    position: Node  # [row, 1, 1] of the predicted class
    complete: Node  # [row, 1, 1] whether all of the row's scores are finite


@dataclass(frozen=True, eq=False)
class _Input:
    scores: Node
    used: Indices
    score_types: list[str]

    def by_model(self, values: Floats, name: str) -> Node:
        """The used models' part of [M] or [M, N] values."""
        return constant(values[self.used].reshape(len(self.used), -1), name)

    def weigh(self, values: Node, weights: Floats) -> Node:
        """[row, 1, N] sums over the models, under [M], [M, N] or [N, M, N] weights."""
        if weights.ndim < 3:
            return (values * self.by_model(weights, "weights")).reduce("sum", MODELS)
        matrix = weights[:, self.used].reshape(len(weights), -1).T
        return contract(values, constant(matrix, "weights"))

    def as_probabilities(self, scaling: Scaling) -> Node:
        is_margin = np.array(self.score_types)[:, None] == "margin"
        has_offsets = scaling.offsets[self.used].any(axis=1, keepdims=True)
        clipped = where(self.scores >= 0, self.scores, 0)
        if (has_offsets & ~is_margin).any():
            clipped = clipped * self.by_model(scaling.factors, "score_factors")
        shares = _normalise(clipped.named("clipped"))
        if not is_margin.any():
            return shares.named("p")
        logits = self.scores * self.by_model(scaling.margin_scales, "margin_scales")
        if (has_offsets & is_margin).any():
            logits = logits + self.by_model(scaling.offsets, "score_offsets")
        from_margins = _softmax(logits)
        if is_margin.all():
            return from_margins.named("p")
        return where(constant(is_margin, "is_margin"), from_margins, shares).named("p")


def write_program(combiner: Combiner) -> Program:
    used = np.flatnonzero(combiner._formula.used())
    scores = Node("scores", (), (len(used), len(combiner.classes)), name="scores")
    given = _Input(scores, used, [combiner.score_types[j] for j in used])
    match combiner._formula:
        case LinearFormula() as linear:
            class_scores, probabilities = _linear(linear, given)
        case RuleFormula() as rule:
            class_scores, probabilities = _rule(rule, given)
        case BlendFormula() as blend:
            class_scores = probabilities = _blend(blend, given)
        case other:
            raise TypeError(f"No export is written for the kind {other.kind}.")
    position = _decide(combiner, class_scores.named("class_scores"), probabilities)
    checksum = scores.reduce("sum", CLASSES).reduce("sum", MODELS).named("checksum")
    return Program(
        used,
        probabilities.named("probabilities"),
        position.named("predicted"),
        # False for NaN even in Postgres, where NaN is greater than every number.
        (constant(0.0) >= checksum - checksum).named("complete"),
    )


def _linear(formula: LinearFormula, given: _Input) -> tuple[Node, Node]:
    class_scores = given.weigh(given.scores, formula.weights)
    return class_scores, _calibrate(class_scores, formula.calibration)


def _rule(formula: RuleFormula, given: _Input) -> tuple[Node, Node]:
    if formula.rule == "vote":
        each = _one_hot_of_highest(given.scores)
    else:
        each = given.as_probabilities(formula.scaling)
    if formula.rule in ("mean", "vote"):
        shares = _normalise(given.weigh(each, formula.weights).named("pooled"))
    elif formula.rule == "product":
        shares = _softmax(log(each + PRODUCT_FLOOR).reduce("sum", MODELS))
    else:
        shares = _normalise(each.reduce(cast(Reduction, formula.rule), MODELS).named("pooled"))
    if formula.calibration is None:
        return shares, shares
    return shares, _calibrate(log(shares + CALIBRATION_FLOOR), formula.calibration)


def _blend(formula: BlendFormula, given: _Input) -> Node:
    terms = _BlendTerms(given, given.as_probabilities(formula.scaling))
    parts = []
    for component in formula.components:
        if component.terms:
            summed = reduce(add, map(terms.write, component.terms.values()))
            parts.append(
                _softmax(summed + constant(component.offsets, "offsets")) * component.share
            )
        else:
            parts.append(constant(component.share * softmax(component.offsets), "frequencies"))
    return reduce(add, parts)


class _BlendTerms:
    """Writes once what components share. In SQL, each sum over classes costs a column a model."""

    def __init__(self, given: _Input, each: Node) -> None:
        self._given, self._each = given, each
        self._logs: dict[float, Node] = {}
        self._pools: dict[tuple[bytes, bytes, float], Node] = {}

    def write(self, term: LinearTerm | LogTerm) -> Node:
        if isinstance(term, LogTerm):
            return self._given.weigh(self._log(term.floor), term.weights)
        key = (term.weights.tobytes(), term.exponents.tobytes(), term.floor)
        if key not in self._pools:
            pooled = self._given.weigh(self._sharpen(term), term.weights)
            self._pools[key] = log(pooled + term.floor).named("pool")
        return self._pools[key] * term.power

    def _log(self, floor: float) -> Node:
        return self._logs.setdefault(floor, log(self._each + floor).named("logs"))

    def _sharpen(self, term: LinearTerm) -> Node:
        if (term.exponents == 1).all():
            return (self._each + term.floor) / (1 + term.floor * self._each.shape[1])
        logits = self._log(term.floor) * self._given.by_model(term.exponents, "exponents")
        reach = np.abs(term.exponents).max() * max(-np.log(term.floor), np.log1p(term.floor))
        return _softmax(logits, shift=reach > SAFE_EXPONENT).named("sharpened")


def _decide(combiner: Combiner, class_scores: Node, probabilities: Node) -> Node:
    decision, positive = combiner._decision, combiner._positive
    if decision.threshold is not None:
        chance = (probabilities * constant(np.eye(2)[positive], "positive")).reduce("sum", CLASSES)
        return where(chance >= decision.threshold - TIE_TOLERANCE, positive, 1 - positive)
    ranked = class_scores
    if decision.offsets is not None:
        ranked = (probabilities * constant(np.exp(decision.offsets), "factors")).named("ranked")
    cutoff = (ranked.reduce("max", CLASSES) - TIE_TOLERANCE).named("cutoff")
    last = ranked.shape[1] - 1
    return where(ranked >= cutoff, _positions(ranked), last).reduce("min", CLASSES)


def _one_hot_of_highest(scores: Node) -> Node:
    highest = scores.reduce("max", CLASSES).named("highest")
    tied = where(scores >= highest, _positions(scores), scores.shape[1]).named("tied")
    return where(tied.reduce("min", CLASSES).named("first_tied") >= tied, 1, 0).named("votes")


def _positions(values: Node) -> Node:
    return constant(np.arange(values.shape[1], dtype=np.float64), "positions")


def _calibrate(logits: Node, calibration: Calibration | None) -> Node:
    if calibration is None:
        return _softmax(logits)
    return _softmax(logits * calibration.scale + constant(calibration.offsets, "offsets"))


def _softmax(logits: Node, *, shift: bool = True) -> Node:
    """Logits within ±SAFE_EXPONENT need no `shift`."""
    logits.named(logits.name or "logits")
    if shift:
        logits = logits - logits.reduce("max", CLASSES).named("highest")
    powers = exp(logits).named("powers")
    return powers / powers.reduce("sum", CLASSES).named("total")


def _normalise(shares: Node) -> Node:
    total = shares.reduce("sum", CLASSES).named("total")
    return where(total >= EMPTY_TOTAL, shares / total, 1 / shares.shape[1])
