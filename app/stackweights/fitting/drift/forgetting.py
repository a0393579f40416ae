"""Any method, fitted on rows that have a time."""

from dataclasses import dataclass, replace

from stackweights.core.dataset import Dataset
from stackweights.core.errors import Notice, show
from stackweights.fitting.drift.choosing import Plan, choose_plan
from stackweights.fitting.drift.declines import Decline, find_declines
from stackweights.fitting.drift.half_life import stated
from stackweights.methods.method import FitContext, Fitted, Method
from stackweights.problems.problem import Problem


@dataclass(frozen=True, eq=False)
class Forgetting:
    """It is a method itself, so validation repeats its choices and cannot be flattered by them."""

    method: Method
    problem: Problem
    half_life: float | None
    chooses: bool  # whether to choose a half-life when none is given

    def fit(self, data: Dataset, context: FitContext) -> Fitted:
        if data.clock is None or not data.n_rows:
            return self.method.fit(data, context)
        declines = find_declines(data, self.problem, context.metric)
        plan = Plan() if self.half_life is None else Plan(self.half_life)
        if self.half_life is None and self.chooses:
            plan = choose_plan(self.method, self.problem, data, context, declines)
        fitted = plan.fit(self.method, data, context)
        described = dict(fitted.method)
        if self.half_life is not None or self.chooses:
            described["half_life"] = stated(plan.half_life, data.clock)
        warnings = (*fitted.warnings, *(_warn(decline, data, plan) for decline in declines))
        return replace(fitted, method=described, warnings=warnings)


def _warn(decline: Decline, data: Dataset, plan: Plan) -> Notice:
    advice = "Check what changed, then leave it out or shorten «half_life»."
    if decline.model in plan.left_out:
        advice = "It is left out; a given «half_life» would keep it. Check what changed."
    return Notice(
        "model_drift",
        f"Model {show(data.models[decline.model])} is clearly worse on about the latest "
        f"{decline.recent_rows:,} of the {data.n_rows:,} rows than it was before. {advice}",
    )
