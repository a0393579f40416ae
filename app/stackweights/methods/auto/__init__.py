"""`auto`: several ways to pool the models, blended by how well each predicts held-out rows."""

import time
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from stackweights.core.dataset import Dataset, Floats
from stackweights.core.fields import Fields
from stackweights.core.limits import Limits
from stackweights.core.probabilities import softmax
from stackweights.core.target import Truth
from stackweights.formulas.blend import BlendFormula, Component, blend_of
from stackweights.formulas.decision import Decision
from stackweights.formulas.formula import apply_in_blocks
from stackweights.formulas.terms import AbsenceTerm
from stackweights.methods.auto.absence import fit_absence
from stackweights.methods.auto.candidates import Candidate
from stackweights.methods.auto.components import contenders, fit_components
from stackweights.methods.auto.folds import Folds
from stackweights.methods.auto.inputs import prepare
from stackweights.methods.dawid_skene import DawidSkene
from stackweights.methods.gaps import fill_gaps
from stackweights.methods.method import FitContext, Fitted, Method, Shape
from stackweights.metrics.metric import Metric
from stackweights.solvers.status import SolverStatus

_DENSE = 0.3


def parse(name: str, options: Mapping[str, object], shape: Shape, limits: Limits) -> Method:
    Fields(options, "method", allowed=())
    return Auto()


class Auto:
    def fit(self, data: Dataset, context: FitContext) -> Fitted:
        if not data.n_rows:
            return DawidSkene().fit(data, context)
        started = time.perf_counter()
        data, filling = fill_gaps(data, _worth_filling(data))
        inputs = prepare(data, context.strengths)
        names, folds = contenders(inputs), Folds.of(data, inputs.counts, context.seed)
        if len(names) == 1 and data.present is None:
            folds = replace(folds, splits=[])
        parts, shares = fit_components(inputs, folds, names, context.seed)
        components = [replace(parts[name].component, share=s) for name, s in shares.items()]
        held_out = np.sum([s * parts[name].held_out for name, s in shares.items()], axis=0)
        if data.present is not None and folds.splits:
            components, held_out = _heed_gaps(components, held_out, data, folds)
        formula = blend_of(components, inputs.scaling)
        return Fitted(
            formula,
            {"name": "auto", "components": list(shares)},
            _decide(formula, held_out, data, folds, context.metric),
            _status(parts, shares, inputs.independent_rows, time.perf_counter() - started),
            filling=filling,
        )


def _worth_filling(data: Dataset) -> list[int]:
    """Not the models that are mostly absent, whose few scores would drown in the estimates."""
    if data.present is None:
        return []
    coverage = data.weights @ data.present
    return [int(j) for j in np.argsort(-coverage, kind="stable") if coverage[j] >= _DENSE]


def _heed_gaps(
    components: list[Component], held_out: Floats, data: Dataset, folds: Folds
) -> tuple[list[Component], Floats]:
    assert data.present is not None
    rows = folds.tested
    gaps = ~data.present[rows]
    weights, offsets = fit_absence(held_out, gaps, data.labels[rows], folds.counts[rows])
    if not weights.any():
        return components, held_out
    moved = [
        replace(
            part,
            offsets=part.offsets + offsets,
            absence=AbsenceTerm(weights + (part.absence.weights if part.absence else 0)),
        )
        for part in components
    ]
    return moved, softmax(np.log(held_out + 1e-300) + gaps @ weights + offsets)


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
    if not solved:
        return SolverStatus(seconds=seconds)
    total = rows * sum(share for share, _ in solved)
    converged = all(found.has_converged for _, found in solved)
    return SolverStatus(
        "optimal" if converged else "not_converged",
        sum(share * found.value for share, found in solved) / total,
        sum(share * found.gap for share, found in solved) / total,
        sum(found.steps for _, found in solved),
        seconds,
    )
