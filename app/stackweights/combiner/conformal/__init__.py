"""Class sets and intervals that hold the truth at a chosen rate, from the fit's held-out rows.

Each held-out row has a miss: how far its prediction was from the truth. A new row's answer is
everything that would miss by no more than most of those did.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal, Self

import numpy as np

from stackweights.combiner.conformal.quantiles import MissQuantiles
from stackweights.combiner.conformal.widths import Widths, disagreement
from stackweights.core.dataset import Dataset, Scores
from stackweights.core.errors import InputError, Notice
from stackweights.core.fields import Fields
from stackweights.core.target import Prediction, Target, Truth
from stackweights.evaluation.validation import Fold
from stackweights.formulas.decision import TIE_TOLERANCE
from stackweights.formulas.recipe import Recipe
from stackweights.problems.problem import Answer


@dataclass(frozen=True, eq=False)
class Conformal:
    misses: MissQuantiles
    widths: Widths | None  # for numbers; a class's miss is 1 less its probability
    had_gaps: bool

    @classmethod
    def of(cls, folds: Sequence[Fold], data: Dataset, recipe: Recipe) -> Self | None:
        if not (folds and _takes_coverage(data.target)):
            return None
        rows = np.concatenate([fold.split.test for fold in folds])
        values = Prediction.join([fold.predictions["combiner"] for fold in folds]).values
        truth, had_gaps = Truth.of(data, rows), _has_gaps(data.given, recipe)
        if data.target.classes:
            misses = 1 - values[np.arange(len(rows)), truth.labels]
            return cls(MissQuantiles.of(misses, truth.weights), None, had_gaps)
        errors = truth.labels - values[:, 0]
        spreads = disagreement(data.given.take(rows), values[:, 0], recipe.formula.used())
        widths = Widths.choose(errors, spreads, truth.weights)
        return cls(
            MissQuantiles.of(widths.misses(errors, spreads), truth.weights), widths, had_gaps
        )

    def answer(
        self, coverage: float, scores: Scores, prediction: Prediction, recipe: Recipe
    ) -> Answer:
        bound = self.misses.at(coverage)
        if self.widths is None:
            are_in = 1 - prediction.values <= bound + TIE_TOLERANCE
            members = np.array(recipe.classes, dtype=object)[np.nonzero(are_in)[1]].tolist()
            ends = np.cumsum(are_in.sum(axis=1)).tolist()
            return {"sets": [members[a:b] for a, b in zip([0, *ends], ends, strict=False)]}
        if np.isinf(bound):
            raise InputError(
                "invalid_value",
                f"«coverage» is {coverage:g}, but the fit's {self.misses.rows:,} held-out rows "
                f"support at most {self.misses.coverages[-1]:g}. Ask for less, or add rows.",
                "coverage",
            )
        centre = prediction.values[:, 0]
        below, above = self.widths.units(disagreement(scores, centre, recipe.formula.used()))
        return {"lower": centre - bound * below, "upper": centre + bound * above}

    def warnings(self, scores: Scores, recipe: Recipe) -> list[Notice]:
        if self.had_gaps or not _has_gaps(scores, recipe):
            return []
        message = "Some rows lack a model that the fit always had, so they may fall short of"
        return [Notice("coverage_not_guaranteed", f"{message} «coverage».")]

    def to_dict(self) -> dict[str, Any]:
        shape = {"widths": asdict(self.widths)} if self.widths else {}
        return self.misses.to_dict() | shape | {"had_gaps": self.had_gaps}

    @classmethod
    def from_fields(cls, fields: Fields, target: Target) -> Self:
        widths = None if target.classes else Widths.from_fields(fields.nested("widths"))
        return cls(MissQuantiles.from_fields(fields), widths, fields.flag("had_gaps", False))


def read_coverage(fields: Fields, target: Target, conformal: Conformal | None) -> float | None:
    """A prediction's `coverage`, if it has one that this combiner can answer."""
    coverage = fields.number("coverage", None)
    if coverage is None:
        return None
    if not 0 < coverage < 1:
        fields.refuse("coverage", "Give a share between 0 and 1, such as 0.9.")
    if not _takes_coverage(target):
        fix = "It is for classification, ordinal and regression"
        fields.refuse("coverage", f"{fix}, and this combiner is for {target.problem}. Remove it.")
    if conformal is None:
        raise InputError(
            "coverage_unavailable",
            "«coverage» needs held-out rows, and this combiner has no record of any: it was fitted "
            "with «evaluate» off, on too few rows, or by release 0.1.0. Fit it again with "
            "«evaluate» on.",
            "coverage",
        )
    return coverage


def require_coverage(
    coverage: object, target: Target, wanted: Literal["sets", "intervals"]
) -> None:
    """For the methods that give one of the two."""
    Fields({"coverage": coverage}, "").require("coverage")
    given, method = (
        ("sets", "predict_sets") if target.classes else ("intervals", "predict_interval")
    )
    if _takes_coverage(target) and given != wanted:
        message = f"This {target.problem} combiner gives {given}, not {wanted}. Use {method}."
        raise InputError("wrong_problem", message, "combiner")


def _has_gaps(scores: Scores, recipe: Recipe) -> bool:
    return scores.present is not None and not scores.present[:, recipe.formula.used()].all()


def _takes_coverage(target: Target) -> bool:
    return target.has_one_label or not (target.classes or target.levels)
