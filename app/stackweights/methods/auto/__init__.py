"""`auto`: four ways to pool the models, blended by how well each predicts held-out rows."""

import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from stackweights.core.dataset import Dataset, Floats
from stackweights.core.fields import Fields
from stackweights.core.limits import Limits
from stackweights.core.probabilities import normalise
from stackweights.core.target import Truth
from stackweights.formulas.blend import BlendFormula
from stackweights.formulas.decision import Decision
from stackweights.formulas.formula import apply_in_blocks
from stackweights.methods.auto import candidates
from stackweights.methods.auto.candidates import Candidate, tolerance_at
from stackweights.methods.auto.corrected import CorrectedPool
from stackweights.methods.auto.folds import Folds
from stackweights.methods.auto.inputs import Inputs, prepare
from stackweights.methods.method import FitContext, Fitted, Method, Shape
from stackweights.metrics.metric import Metric
from stackweights.solvers.mixture import fit_mixture
from stackweights.solvers.status import SolverStatus

# Imagined rows that only this component explains. They decide when the real rows are few.
_PRIOR_ROWS = {"calibrated_pool": 1.5, "corrected_pool": 1.5, "plain_mean": 0.3}
_PRIOR_ROWS_WITHOUT_SIGNAL = {"calibrated_pool": 1.5, "frequencies": 3.0}
# A smaller share is not worth the models that it would make prediction run.
_SMALLEST_SHARE = {"calibrated_pool": 0.03, "corrected_pool": 0.03, "plain_mean": 0.05}
_EVIDENCE_FOR_FREQUENCIES = 3.0  # in summed log loss


def parse(name: str, options: Mapping[str, Any], shape: Shape, limits: Limits) -> Method:
    Fields(options, "method", allowed=())
    return Auto()


class Auto:
    def fit(self, data: Dataset, context: FitContext) -> Fitted:
        started = time.perf_counter()
        inputs = prepare(data, context.strengths)
        folds = Folds.of(data, inputs.counts, context.seed)
        parts, shares = _fit_parts(inputs, folds)
        components = (replace(parts[name].component, share=s) for name, s in shares.items())
        formula = BlendFormula(tuple(components), inputs.scaling)
        held_out = np.sum([s * parts[name].held_out for name, s in shares.items()], axis=0)
        return Fitted(
            formula,
            {"name": "auto", "components": list(shares)},
            _decide(formula, held_out, data, folds, context.metric),
            _status(parts, shares, inputs.independent_rows, time.perf_counter() - started),
        )


def _fit_parts(inputs: Inputs, folds: Folds) -> tuple[dict[str, Candidate], dict[str, float]]:
    """The candidates, and the shares of those that have one."""
    plain = candidates.plain_mean(inputs, folds)
    ridge = candidates.offset_ridge(inputs, plain)
    pool, base = candidates.calibrated_pool(inputs, folds, ridge)
    parts = {
        "calibrated_pool": pool,
        "plain_mean": plain,
        "frequencies": candidates.class_frequencies(inputs, folds),
    }
    if not folds.splits:
        return parts, {"calibrated_pool": 1.0}
    corrected = CorrectedPool(inputs, folds, pool, base, ridge)
    held_out = {name: part.held_out for name, part in parts.items()}
    shares = _choose_shares({**held_out, "corrected_pool": corrected.held_out}, inputs, folds)
    if "corrected_pool" in shares:
        others = (pool.component, *(parts[name].component for name in shares if name in parts))
        parts["corrected_pool"] = corrected.finish(BlendFormula(others, inputs.scaling).used())
    return parts, shares


def _choose_shares(held_out: dict[str, Floats], inputs: Inputs, folds: Folds) -> dict[str, float]:
    """The most likely mixture of the candidates' [tested, N] probabilities."""
    rows, names = folds.tested, list(held_out)
    own = np.arange(len(rows)), inputs.data.labels[rows]
    real = np.array([each[own] for each in held_out.values()]) + 1e-12
    likelihoods = np.hstack([real, np.eye(len(names)) + 1e-3])
    prior = _PRIOR_ROWS if inputs.has_signal else _PRIOR_ROWS_WITHOUT_SIGNAL
    counts = np.append(folds.counts[rows], [prior.get(name, 0.0) for name in names])
    is_pool = np.array(names) != "frequencies"
    everything = fit_mixture(likelihoods, counts, normalise(np.ones(len(names))), 1e-8)
    pools = fit_mixture(likelihoods * is_pool[:, None], counts, normalise(1.0 * is_pool), 1e-8)
    is_doubted = not inputs.has_signal or pools.value - everything.value > _EVIDENCE_FOR_FREQUENCIES
    shares = everything.point if is_doubted else pools.point
    # Noise models must leave a combiner that still uses them, so smallness is among the pools.
    pooled = shares[is_pool].sum()
    kept = shares > [pooled * _SMALLEST_SHARE.get(name, 0.0) for name in names]
    return {names[c]: float(shares[c] / shares[kept].sum()) for c in np.flatnonzero(kept)}


def _decide(
    formula: BlendFormula, held_out: Floats, data: Dataset, folds: Folds, metric: Metric
) -> Decision:
    if not metric.has_decision_rule:
        return Decision()
    if 2 * len(held_out) > data.n_rows:
        return metric.fit_decision(held_out, Truth.of(data, folds.tested))
    # Either no row could be held out, or the rows are so many that the fit has not memorised any.
    return metric.fit_decision(apply_in_blocks(formula, data.given)[1], data)


def _status(
    parts: dict[str, Candidate], shares: dict[str, float], rows: float, seconds: float
) -> SolverStatus:
    """The components' penalised log losses and gaps per row, weighted by their shares."""
    solved = [(s, found) for name, s in shares.items() if (found := parts[name].minimum)]
    total = rows * sum(share for share, _ in solved)
    converged = all(found.gap <= tolerance_at(found.value) for _, found in solved)
    return SolverStatus(
        "optimal" if converged else "not_converged",
        sum(share * found.value for share, found in solved) / total,
        sum(share * found.gap for share, found in solved) / total,
        sum(found.steps for _, found in solved),
        seconds,
    )
