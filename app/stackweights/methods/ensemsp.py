"""LPBoost and EnsemSP: the weights with the largest soft margin, leaning toward known orderings."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from stackweights.core.dataset import Dataset, Floats
from stackweights.core.errors import Notice
from stackweights.core.fields import Fields
from stackweights.core.limits import Limits
from stackweights.core.parallel import map_folds
from stackweights.core.splits import Split, make_splits
from stackweights.core.target import Truth
from stackweights.formulas.calibration import Calibration
from stackweights.formulas.linear import LinearFormula
from stackweights.methods.calibration import fit_calibration
from stackweights.methods.method import (
    FitContext,
    Fitted,
    Method,
    MethodDetails,
    Ordering,
    OrderingOutcome,
    Shape,
)
from stackweights.metrics.classification.log_loss import LogLoss
from stackweights.metrics.metric import Metric
from stackweights.solvers.soft_margin import Orderings, SoftMargin, Solution

LAMBDA1_GRID = (1.0, 1.1, 1.25, 1.5, 2.0, 3.0, 5.0, 10.0, 50.0, 100.0)
LAMBDA2_SHARES = (0.0, 0.1, 0.2, 0.5, 1.0)  # of lambda1
SIMILARITIES = ("mlpu", "forest", "cosine", "mlpu_paper", "uniform")

Lambdas = tuple[float, float]

# With too few rows to search: half of them inside the margin, and a mild pull of the orderings.
_DEFAULT_LAMBDA1, _DEFAULT_SHARE = 2.0, 0.2
# More held-out rows than this no longer change a calibration.
_CALIBRATION_ROWS = 20_000
_SAME_WEIGHT = 1e-9
_SAME_DECIMALS = 10


def parse(name: str, options: Mapping[str, Any], shape: Shape, limits: Limits) -> Method:
    allowed = ("lambda1",) if name == "lpboost" else ("lambda1", "lambda2", "similarity", "exclude")
    fields = Fields(options, "method", allowed)
    lambda1 = fields.number("lambda1", None)
    if lambda1 is not None and lambda1 < 1:
        fields.refuse(
            "lambda1",
            "Below 1 the program is unbounded, since 1/lambda1 is the share of rows allowed inside "
            "the margin. Give at least 1, or leave it out to have it cross-validated.",
        )
    return EnsemSP(
        name,
        lambda1,
        0.0 if name == "lpboost" else fields.number("lambda2", None, minimum=0),
        fields.choice("similarity", SIMILARITIES, "mlpu"),
        fields.texts("exclude"),
    )


@dataclass(frozen=True)
class EnsemSP:
    """A `λ` of None is cross-validated. `similarity` and `exclude` are for asking the prior."""

    name: str = "ensemsp"
    lambda1: float | None = None
    lambda2: float | None = None
    similarity: str = "mlpu"
    exclude: tuple[str, ...] = ()

    def fit(self, data: Dataset, context: FitContext) -> Fitted:
        used = [] if self.name == "lpboost" else applicable(context.orderings, data.models)
        orderings = by_position(used, data.models)
        program = SoftMargin.of(data.scores, data.labels, data.weights, orderings)
        grid = self.grid(bool(used))
        splits = make_splits(data, context.seed)
        if len(grid) == 1:
            splits = _enough_to_calibrate(splits)
        held_out = _HeldOut(data, program, splits, grid) if splits else None
        ranked = held_out.rank(context.metric) if held_out else _rank_by_default(grid)
        lambdas, solution = _first_with_margin(program, ranked)
        if held_out:
            calibration = held_out.calibrate(lambdas)
        else:
            calibration = fit_calibration(program.class_scores(solution.weights), data)
        method: dict[str, object] = {"name": self.name, "lambda1": lambdas[0]}
        details = MethodDetails()
        if self.name == "ensemsp":
            method["lambda2"] = lambdas[1]
            details["orderings"] = describe_orderings(used, orderings.shortfalls(solution.weights))
        return Fitted(
            LinearFormula(solution.weights.copy(), calibration),
            method,
            solver=solution.status,
            warnings=tuple(self._warnings(lambdas, solution, bool(used))),
            details=details,
        )

    def grid(self, has_orderings: bool) -> list[Lambdas]:
        """The pairs to try, in rising order."""
        lambda1s = LAMBDA1_GRID if self.lambda1 is None else (self.lambda1,)
        if self.lambda2 is not None:
            return [(lambda1, self.lambda2) for lambda1 in lambda1s]
        shares = LAMBDA2_SHARES if has_orderings else (0.0,)
        return [(lambda1, round(share * lambda1, 12)) for lambda1 in lambda1s for share in shares]

    def _warnings(
        self, lambdas: Lambdas, solution: Solution, has_orderings: bool
    ) -> Iterator[Notice]:
        if self.name == "ensemsp" and not has_orderings and self.lambda2 != 0:
            yield Notice(
                "no_orderings",
                "No ordering applies to these models, so this fit is LPBoost. Give «orderings», "
                "or name the models' «algorithms» for the prior.",
            )
        if not solution.has_margin:
            code, fix = "no_margin", "It cannot go lower: use method auto."
            if self.lambda1 is not None and self.lambda1 > 1:
                code = "lambda1_too_large"
                fix = "Lower «lambda1», or leave it out to have it cross-validated."
            yield Notice(
                code,
                f"At lambda1 = {lambdas[0]:g} the optimal objective, {solution.objective:.3g}, is "
                f"not negative, so the program favours the least confident models. {fix}",
            )


class _HeldOut:
    """Each split's weights along the grid, and their scores on the rows that they did not see."""

    def __init__(
        self, data: Dataset, program: SoftMargin, splits: Sequence[Split], grid: list[Lambdas]
    ) -> None:
        self._paths = map_folds(
            lambda split: _follow(program.on_rows(split.train), grid),
            splits,
            cells=data.scores.size,
        )
        self._tests = [program.on_rows(split.test) for split in splits]
        self._truth = Truth.of(data, np.concatenate([split.test for split in splits]))
        self._solved = [at for at in grid if all(at in path for path in self._paths)]

    def rank(self, metric: Metric) -> list[Lambdas]:
        """The best first; ties go to the calibrated log loss, and then to the smaller `λ`.

        Pairs that leave a split no margin are left out. If all do, those of the least `λ₁` stay.
        """
        sound = [at for at in self._solved if all(path[at].has_margin for path in self._paths)]
        candidates = sound or [at for at in self._solved if at[0] == self._solved[0][0]]
        if len(candidates) == 1:
            return candidates
        losses = self._losses(candidates, metric)
        tied = [at for at in candidates if losses[at] == min(losses.values())]
        second = self._losses(tied, LogLoss()) if len(tied) > 1 else {}
        return sorted(candidates, key=lambda at: (losses[at], second.get(at, 0.0)))

    def calibrate(self, lambdas: Lambdas) -> Calibration:
        return fit_calibration(self._class_scores(lambdas), self._truth)

    def _losses(self, candidates: list[Lambdas], metric: Metric) -> dict[Lambdas, float]:
        """Neighbours on the grid often have the same weights, and are scored once."""
        keys = {at: self._weights(at).round(_SAME_DECIMALS).tobytes() for at in candidates}
        distinct = {key: at for at, key in keys.items()}
        losses = {key: self._loss(at, metric) for key, at in distinct.items()}
        return {at: round(losses[key], _SAME_DECIMALS) for at, key in keys.items()}

    def _loss(self, lambdas: Lambdas, metric: Metric) -> float:
        scores = self._class_scores(lambdas)
        if metric.needs_labels:
            return metric.loss(self._truth, scores)
        return metric.loss(self._truth, fit_calibration(scores, self._truth).apply(scores))

    def _weights(self, lambdas: Lambdas) -> Floats:
        return np.array([path[lambdas].weights for path in self._paths])

    def _class_scores(self, lambdas: Lambdas) -> Floats:
        by_split = zip(self._tests, self._weights(lambdas), strict=True)
        return np.concatenate([test.class_scores(weights) for test, weights in by_split])


def _follow(program: SoftMargin, grid: list[Lambdas]) -> dict[Lambdas, Solution]:
    """Solve along the grid. The objective rises with both `λ`, so a lost margin stays lost."""
    path: dict[Lambdas, Solution] = {}
    lost: list[Lambdas] = []
    for lambdas in grid:
        if lambdas[0] == grid[0][0] or not any(lambdas[1] >= known[1] for known in lost):
            path[lambdas] = program.solve(*lambdas)
            if not path[lambdas].has_margin:
                lost.append(lambdas)
    return path


def _first_with_margin(program: SoftMargin, ranked: list[Lambdas]) -> tuple[Lambdas, Solution]:
    """The best pair that keeps a margin on all rows, or else the best with the smallest `λ₁`.

    Each solve starts afresh, so a search returns the weights that its `λ` would give if given.
    """
    solutions = {}
    for lambdas in ranked:
        solutions[lambdas] = program.on_rows(slice(None)).solve(*lambdas)
        if solutions[lambdas].has_margin:
            return lambdas, solutions[lambdas]
    lambdas = min(ranked, key=lambda at: at[0])
    return lambdas, solutions[lambdas]


def _rank_by_default(grid: list[Lambdas]) -> list[Lambdas]:
    def distance(lambdas: Lambdas) -> tuple[bool, float, float]:
        beyond = lambdas[0] - _DEFAULT_LAMBDA1
        return beyond > 0, abs(beyond), abs(lambdas[1] / lambdas[0] - _DEFAULT_SHARE)

    return sorted(grid, key=distance)


def _enough_to_calibrate(splits: list[Split]) -> list[Split]:
    """The last splits, which under `time` have the most rows to train on."""
    tested = np.cumsum([len(split.test) for split in reversed(splits)])
    return splits[-1 - int(np.searchsorted(tested, _CALIBRATION_ROWS)) :]


def applicable(orderings: Sequence[Ordering], models: Sequence[str]) -> list[Ordering]:
    names = set(models)
    return [o for o in orderings if o.reliability > 0 and o.better in names and o.worse in names]


def by_position(orderings: Sequence[Ordering], models: Sequence[str]) -> Orderings:
    positions = {name: j for j, name in enumerate(models)}
    pairs = np.array([(positions[o.better], positions[o.worse]) for o in orderings], dtype=np.intp)
    return Orderings(
        pairs.reshape(-1, 2), np.array([o.reliability for o in orderings], dtype=float)
    )


def describe_orderings(orderings: Sequence[Ordering], shortfalls: Floats) -> list[OrderingOutcome]:
    return [
        {"better": o.better, "worse": o.worse, "reliability": o.reliability, "kept": kept}
        for o, kept in zip(orderings, (shortfalls <= _SAME_WEIGHT).tolist(), strict=True)
    ]
