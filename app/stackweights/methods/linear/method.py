"""Fitting a linear combiner: choose `λ`, solve on all rows, and calibrate on held-out ones."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from stackweights.core.dataset import Dataset, Floats
from stackweights.core.errors import InputError, Notice
from stackweights.core.splits import Split, make_splits
from stackweights.core.target import Truth
from stackweights.formulas.calibration import Calibration
from stackweights.formulas.linear import LinearFormula
from stackweights.methods.calibration import fit_calibration
from stackweights.methods.linear.search import HeldOutPaths, rank
from stackweights.methods.linear.sizes import find_divisors, lambda_grid, rescaled_notice
from stackweights.methods.method import FitContext, Fitted, MethodDetails
from stackweights.solvers.linear.choice import make_solver
from stackweights.solvers.linear.objective import Objective
from stackweights.solvers.linear.problem import Problem, Solution, Solver
from stackweights.solvers.linear.tying import BY_TYPE, Tying

# Held-out rows for the calibration. With a given lambda they cost solves; a search has them.
_CALIBRATION_ROWS = 1_000
_SEARCHED_CALIBRATION_ROWS = 10_000
# With this many mistakes for each free weight, the fit's own scores calibrate as well as held-out
# ones. It can hardly have them with fewer rows than the second figure for each weight.
_MISTAKES_PER_WEIGHT = 3
_ROWS_PER_WEIGHT = 20
# A class with a smaller share than this needs more rows in proportion.
_RARE_SHARE = 0.02
# Tried in turn when no row can be held out, or when the whole grid gives zeros.
_FALLBACK_LAMBDAS = (1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8)


@dataclass(frozen=True, eq=False)
class _Outcome:
    strength: float
    solution: Solution
    calibration: Calibration
    had_enough_rows: bool
    scores: dict[float, float] | None = None  # of the search, by `λ`
    n_unconverged: int = 0  # of the search's solves


@dataclass(frozen=True)
class Linear:
    tying: int | Tying  # a type, or a custom tying
    objective: Objective
    strength: float | None  # lambda; None to cross-validate it

    @property
    def needs_all_models(self) -> bool:
        return not isinstance(self.tying, int)

    def fit(self, data: Dataset, context: FitContext) -> Fitted:
        lambdas = lambda_grid(data) if self.strength is None else [self.strength]
        can_stall = self.objective.loss == "hinge" and self.objective.has_dedicated_solver
        if can_stall and isinstance(self.tying, int):
            divisors = find_divisors(data, lambdas[-1])
            if (divisors > 1).any():
                scaled = replace(data, scores=data.scores / divisors[:, None])
                fitted = self._fit(scaled, context, lambdas, divisors)
                notice = rescaled_notice(data, divisors, lambdas[-1])
                return replace(fitted, warnings=(notice, *fitted.warnings))
        return self._fit(data, context, lambdas, np.ones(data.n_models))

    def _fit(
        self, data: Dataset, context: FitContext, lambdas: list[float], divisors: Floats
    ) -> Fitted:
        """`data` holds the user's scores over the [M] `divisors`."""
        tying = self.tying
        if isinstance(tying, int):
            tying = BY_TYPE[tying](data.n_models, data.n_classes)
        problem = Problem(data.scores, data.labels, data.weights, tying)
        if self.strength is None:
            outcome = self._search(data, problem, context, lambdas)
        else:
            outcome = self._solve_at(self.strength, data, problem, context.seed)
        weights = outcome.solution.weights
        weights = weights / (divisors if weights.ndim == 1 else divisors[:, None])
        return Fitted(
            LinearFormula(weights, calibration=outcome.calibration),
            self._describe(outcome.strength),
            solver=outcome.solution.status,
            warnings=self._warnings(outcome),
            details={} if outcome.scores is None else _searched(outcome.scores),
        )

    def _search(
        self, data: Dataset, problem: Problem, context: FitContext, lambdas: list[float]
    ) -> _Outcome:
        splits = make_splits(data, context.seed)
        solver = self._solver(problem, splits)
        paths = HeldOutPaths(data, solver, lambdas, splits, problem.tying.n_free)
        if problem.tying.n_free > data.n_rows:
            scores = paths.solve_until_overfitted(context.metric)
        else:
            paths.solve_all()
            scores = paths.score(context.metric, lambdas)
        ranked = [*rank(scores, context.metric), *_FALLBACK_LAMBDAS]
        strength, solution = self._first_with_weights(solver, ranked, paths.start)
        calibration = _calibrate(paths, strength, solution)
        return _Outcome(strength, solution, calibration, bool(splits), scores, paths.n_unconverged)

    def _solve_at(self, strength: float, data: Dataset, problem: Problem, seed: int) -> _Outcome:
        solution, n_free = None, problem.tying.n_free
        are_independent = data.groups is None and data.time is None
        if are_independent and data.effective_rows >= _ROWS_PER_WEIGHT * n_free:
            _, solution = self._first_with_weights(self._solver(problem, []), [strength])
            class_scores = LinearFormula(solution.weights).class_scores(data.scores)
            error_rate = data.weights @ (class_scores.argmax(axis=1) != data.labels)
            if error_rate * data.effective_rows >= _MISTAKES_PER_WEIGHT * n_free:
                return _Outcome(strength, solution, fit_calibration(class_scores, data), True)
        splits = _enough_to_calibrate(data, make_splits(data, seed), _CALIBRATION_ROWS)
        solver = self._solver(problem, splits)
        paths = HeldOutPaths(data, solver, [strength], splits, n_free)
        paths.solve_all()
        if solution is None:
            _, solution = self._first_with_weights(solver, [strength], paths.start)
        return _Outcome(strength, solution, _calibrate(paths, strength, solution), bool(splits))

    def _solver(self, problem: Problem, splits: list[Split]) -> Solver:
        held_out = [split.test for split in splits]
        return make_solver(replace(problem, held_out=held_out), self.objective)

    def _first_with_weights(
        self,
        solver: Solver,
        ranked: list[float],
        start_at: Callable[[float], Solution | None] = lambda _: None,
    ) -> tuple[float, Solution]:
        """The first `λ` whose optimum on all rows is not all zeros, with that optimum."""
        for strength in ranked:
            [solution] = solver.path([strength], start=start_at(strength))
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

    def _warnings(self, outcome: _Outcome) -> tuple[Notice, ...]:
        notices, solution = [], outcome.solution
        if solution.status.status != "optimal":
            notices.append(
                Notice(
                    "not_converged",
                    f"The solver stopped with its objective up to {solution.status.gap:.2g} above "
                    "the optimum. Raise lambda, or put the models' scores on similar scales.",
                )
            )
        if outcome.n_unconverged:
            notices.append(
                Notice(
                    "search_not_converged",
                    f"{outcome.n_unconverged} of the solves that chose lambda stopped short of "
                    "their optimum, so another lambda may be better.",
                )
            )
        if not outcome.had_enough_rows:
            unchosen = "lambda is a default and " if self.strength is None else ""
            message = f"No rows could be held out, so {unchosen}probabilities may be overconfident."
            notices.append(Notice("not_cross_validated", message))
        return tuple(notices)


def _searched(scores: dict[float, float]) -> MethodDetails:
    return {"lambda_search": [{"lambda": x, "score": y} for x, y in scores.items()]}


def _calibrate(paths: HeldOutPaths, strength: float, solution: Solution) -> Calibration:
    """On held-out rows, if any split has weights at this `λ`."""
    data, splits = paths.data, list(paths.splits)
    if strength not in paths:
        return fit_calibration(LinearFormula(solution.weights).class_scores(data.scores), data)
    used = _enough_to_calibrate(data, splits, _SEARCHED_CALIBRATION_ROWS)
    truth = Truth.of(data, np.concatenate([split.test for split in used]))
    return fit_calibration(paths.class_scores(strength, len(splits) - len(used)), truth)


def _enough_to_calibrate(data: Dataset, splits: list[Split], rows: int) -> list[Split]:
    """The last few splits, which in a time series are those with the most training rows."""
    rarest = data.class_shares[data.class_shares > 0].min()
    wanted = rows * max(1.0, _RARE_SHARE / rarest) * data.n_rows / data.effective_rows
    for first in reversed(range(len(splits))):
        wanted -= len(splits[first].test)
        if wanted <= 0:
            return splits[first:]
    return splits
