"""A combiner's formula and decision rule, as a graph over the required models' scores."""

from dataclasses import dataclass

import numpy as np

from stackweights.core.dataset import Indices
from stackweights.formulas.graph import CLASSES, MODELS, Node, constant
from stackweights.formulas.graph_scores import GivenScores
from stackweights.formulas.recipe import Recipe


@dataclass(frozen=True, eq=False)
class Program:
    used: Indices  # where the models of the node `scores` are among the combiner's
    probabilities: Node  # [row, 1, N]
    position: Node  # [row, 1, 1] of the predicted class
    complete: Node  # [row, 1, 1] whether all of the row's scores are finite


def write_program(recipe: Recipe) -> Program:
    used = np.flatnonzero(recipe.formula.used())
    scores = Node("scores", (), (len(used), recipe.target.width), name="scores")
    given = GivenScores(scores, used, [recipe.score_types[j] for j in used])
    ranked, probabilities = recipe.formula.graph(given)
    position = recipe.decision.graph(ranked.named("class_scores"), probabilities, recipe.target)
    checksum = scores.reduce("sum", CLASSES).reduce("sum", MODELS).named("checksum")
    return Program(
        used,
        probabilities.named("probabilities"),
        position.named("predicted"),
        # False for NaN even in Postgres, where NaN is greater than every number.
        (constant(0.0) >= checksum - checksum).named("complete"),
    )
