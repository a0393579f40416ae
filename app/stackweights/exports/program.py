"""A combiner's formula and decision rule, as a graph over the scores of the models it reads."""

from dataclasses import dataclass

import numpy as np

from stackweights.core.dataset import Indices, neutral_scores
from stackweights.core.grades import NumberAsMargins
from stackweights.core.target import Target
from stackweights.formulas.graph import CLASSES, MODELS, Node, constant, maximum, where
from stackweights.formulas.graph_scores import GivenScores
from stackweights.formulas.recipe import Recipe


@dataclass(frozen=True, eq=False)
class Program:
    used: Indices  # where the models of the node `scores` are among the combiner's
    values: Node  # [row, 1, width]
    decided: Node | None  # [row, 1, 1] a class's position, or [row, 1, width] of 0 and 1
    complete: Node | None  # [row, 1, 1] whether all scores are finite; None if gaps are taken

    @property
    def outputs(self) -> list[Node]:
        return [node for node in (self.values, self.decided, self.complete) if node is not None]


def write_program(recipe: Recipe) -> Program:
    used, target = np.flatnonzero(recipe.consulted), recipe.target
    scores = Node("scores", (), (len(used), target.width), name="scores")
    types = [recipe.score_types[j] for j in used]
    totals, complete = scores.reduce("sum", CLASSES), None
    has_score = _has_score(scores, totals, abstaining_number(recipe))
    scores = _with_numbers_as_margins(scores, [recipe.models[j] for j in used], target)
    if recipe.skips and recipe.gaps is not None:
        present = has_score.named("present")
        neutral = constant(neutral_scores(types, target)[:, None], "neutral")
        known = where(present >= 1, scores, neutral).named("known")
        given = GivenScores(known, used, types, present, present)
        ranked, values = recipe.gaps.graph(recipe.formula, given)
    else:
        complete = _is_finite(totals.reduce("sum", MODELS)).named("complete")
        ranked, values = recipe.formula.graph(GivenScores(scores, used, types))
    if not target.classes:
        return Program(used, values.named("predictions"), None, complete)
    decided = recipe.decision.graph(ranked.named("class_scores"), values, target)
    return Program(used, values.named("probabilities"), decided.named("predicted"), complete)


def abstaining_number(recipe: Recipe) -> float | None:
    abstain = recipe.abstain if recipe.skips else None
    return None if abstain is None or isinstance(abstain, str | bool) else float(abstain)


def _has_score(scores: Node, totals: Node, abstain: float | None) -> Node:
    """[row, M, 1] of 1 and 0. A model abstains with all its scores for the row."""
    if abstain is None:
        return where(_is_finite(totals), 1, 0)
    distance = maximum(scores - abstain, constant(abstain) - scores).reduce("sum", CLASSES)
    return where(_is_finite(totals), where(constant(0.0) >= distance, 0, 1), 0)


def _with_numbers_as_margins(scores: Node, models: list[str], target: Target) -> Node:
    """Such a model's number stands in the place of every class."""
    is_number = np.array([[name in target.by_number] for name in models])
    if not is_number.any():
        return scores
    reader = NumberAsMargins.on(target.classes)
    held = where(scores >= reader.high, reader.high, maximum(scores, reader.low)).named("held")
    margins = held * constant(reader.slopes, "slopes") + constant(reader.intercepts, "intercepts")
    return where(constant(is_number, "is_number"), margins, scores).named("given")


def _is_finite(value: Node) -> Node:
    """False for NaN even in Postgres, where NaN is greater than every number."""
    return constant(0.0) >= value.named("checksum") - value
