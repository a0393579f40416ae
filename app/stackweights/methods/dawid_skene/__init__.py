"""`dawid_skene`: a table of confusions for each voter, from any number of labels, even none."""

import time
from collections.abc import Mapping

from stackweights.core.dataset import Dataset
from stackweights.core.fields import Fields
from stackweights.core.limits import Limits
from stackweights.core.scaling import Scaling
from stackweights.core.splits import FEWEST_ROWS
from stackweights.formulas.blend import blend_of
from stackweights.formulas.decision import Decision
from stackweights.formulas.formula import apply_in_blocks
from stackweights.methods.dawid_skene.voters import Voters
from stackweights.methods.method import FitContext, Fitted, Method, Shape
from stackweights.methods.rescaling import fit_scaling
from stackweights.solvers.status import SolverStatus


def parse(name: str, options: Mapping[str, object], shape: Shape, limits: Limits) -> Method:
    Fields(options, "method", allowed=())
    return DawidSkene()


class DawidSkene:
    def fit(self, data: Dataset, context: FitContext) -> Fitted:
        started, has_labels = time.perf_counter(), data.n_rows >= FEWEST_ROWS
        scaling = fit_scaling(data) if has_labels else Scaling.neutral(*data.scores.shape[1:])
        counts = data.weights * (data.effective_rows if data.n_rows else 0)
        voters = Voters(data, counts, scaling, context.seed)
        formula = blend_of([voters.component()], scaling)
        decision, status = Decision(), SolverStatus()
        if has_labels and context.metric.has_decision_rule:
            decision = context.metric.fit_decision(apply_in_blocks(formula, data.given)[1], data)
        if found := voters.minimum:
            status = SolverStatus(
                "optimal" if found.has_converged else "not_converged",
                found.value / counts.sum(),
                found.gap / counts.sum(),
                found.steps,
                time.perf_counter() - started,
            )
        return Fitted(formula, {"name": "dawid_skene"}, decision, status)
