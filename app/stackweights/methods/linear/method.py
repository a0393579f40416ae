"""Fitting a linear combiner: choose `λ`, solve on all rows, and calibrate on held-out ones."""

from dataclasses import dataclass, replace

import numpy as np

from stackweights.core.dataset import Dataset
from stackweights.core.errors import InputError, Notice
from stackweights.core.splits import Split, make_splits
from stackweights.core.target import Truth
from stackweights.formulas.linear import LinearFormula
from stackweights.methods.calibration import fit_calibration
from stackweights.methods.linear.search import HeldOutPaths, lambda_grid
from stackweights.methods.method import FitContext, Fitted, MethodDetails
from stackweights.solvers.linear.choice import make_solver
from stackweights.solvers.linear.objective import Objective
from stackweights.solvers.linear.problem import Problem, Solution, Solver
from stackweights.solvers.linear.tying import BY_TYPE, Tying

# Held-out rows for the calibration. With a given lambda they cost solves; a search has them.
_CALIBRATION_ROWS = 1_000
_SEARCHED_CALIBRATION_ROWS = 10_000
# A class with a smaller share than this needs more rows in proportion.
_RARE_SHARE = 0.02
# Tried in turn when no row can be held out, or when the whole grid gives zeros.
_FALLBACK_LAMBDAS = (1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8)


@dataclass(frozen=True)
class Linear:
    tying: int | Tying  # a type, or a custom tying
    objective: Objective
    strength: float | None  # lambda; None to cross-validate it

    @property
    def needs_all_models(self) -> bool:
        return not isinstance(self.tying, int)

    def fit(self, data: Dataset, context: FitContext) -> Fitted:
        tying = self.tying
        if isinstance(tying, int):
            tying = BY_TYPE[tying](data.n_models, data.n_classes)
        splits = make_splits(data, context.seed)
        if self.strength is not None:
            splits = _enough_to_calibrate(data, splits, _CALIBRATION_ROWS)
        tests = [split.test for split in splits]
        problem = Problem(data.scores, data.labels, data.weights, tying, tests)
        solver = make_solver(problem, self.objective)
        if self.strength is not None:
            paths = HeldOutPaths(data, solver, [self.strength], splits)
            ranked, details = [self.strength], MethodDetails()
        else:
            paths = HeldOutPaths(data, solver, lambda_grid(data), splits)
            scores = paths.score(context.metric)
            sign = -1 if context.metric.higher_is_better else 1
            # The sort is stable and the grid falls, so a tie goes to the stronger penalty.
            ranked = sorted(scores, key=lambda strength: round(sign * scores[strength], 12))
            ranked += _FALLBACK_LAMBDAS
            details = {"lambda_search": [{"lambda": x, "score": y} for x, y in scores.items()]}
        strength, solution = self._first_with_weights(solver, paths, ranked)
        formula = LinearFormula(solution.weights)
        if strength in paths:
            count = len(_enough_to_calibrate(data, splits, _SEARCHED_CALIBRATION_ROWS))
            truth = Truth.of(data, np.concatenate(tests[-count:]))
            calibration = fit_calibration(paths.class_scores(strength, len(splits) - count), truth)
        else:
            calibration = fit_calibration(formula.class_scores(data.scores), data)
        return Fitted(
            replace(formula, calibration=calibration),
            self._describe(strength),
            solver=solution.status,
            warnings=self._warnings(solution, paths),
            details=details,
        )

    def _first_with_weights(
        self, solver: Solver, paths: HeldOutPaths, ranked: list[float]
    ) -> tuple[float, Solution]:
        """The first `λ` whose optimum on all rows is not all zeros, with that optimum."""
        for strength in ranked:
            [solution] = solver.path([strength], start=paths.start(strength))
            if solution.weights.any():
                return strength, solution
        if self.strength is not None:
            message = (
                f"«method.lambda» is {self.strength:g}, which makes every weight zero. Lower it."
            )
            raise InputError("all_weights_zero", message, "method.lambda")
        raise InputError(
            "all_weights_zero",
            "Every weight is zero at every lambda: no model's scores favour the true class. Check "
            "the order of «classes», or remove the constraint.",
            "method",
        )

    def _describe(self, strength: float) -> dict[str, object]:
        objective = self.objective
        own_option = {"elastic_net": {"l1_ratio": objective.l1_ratio}, "lp": {"p": objective.p}}
        return {
            "name": "linear",
            "type": self.tying if isinstance(self.tying, int) else "custom",
            "loss": objective.loss,
            "penalty": objective.penalty,
            **own_option.get(objective.penalty, {}),
            **({} if objective.constraint == "none" else {"constraint": objective.constraint}),
            "lambda": strength,
        }

    def _warnings(self, solution: Solution, paths: HeldOutPaths) -> tuple[Notice, ...]:
        notices = []
        if solution.status.status != "optimal":
            notices.append(
                Notice(
                    "not_converged",
                    f"The solver stopped with its objective up to {solution.status.gap:.2g} above "
                    "the optimum. Raise lambda, or put the models' scores on similar scales.",
                )
            )
        if self.strength is None and paths.n_unconverged:
            notices.append(
                Notice(
                    "search_not_converged",
                    f"{paths.n_unconverged} of the solves that chose lambda stopped short of their "
                    "optimum, so another lambda may be better.",
                )
            )
        if not paths.splits:
            unchosen = "lambda is a default and " if self.strength is None else ""
            message = f"No rows could be held out, so {unchosen}probabilities may be overconfident."
            notices.append(Notice("not_cross_validated", message))
        return tuple(notices)


def _enough_to_calibrate(data: Dataset, splits: list[Split], rows: int) -> list[Split]:
    """The last few splits, which in a time series are those with the most training rows."""
    rarest = data.class_shares[data.class_shares > 0].min()
    wanted = rows * max(1.0, _RARE_SHARE / rarest) * data.n_rows / data.effective_rows
    for first in reversed(range(len(splits))):
        wanted -= len(splits[first].test)
        if wanted <= 0:
            return splits[first:]
    return splits
