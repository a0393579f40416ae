"""Mixing a finished fit with earlier combiners, and the report of it.

This comes after validation, which therefore measures the fit without the loan. Rows that an
earlier fit also had cannot always be recognised, and so they could never flatter `held_out`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from stackweights.core.dataset import Dataset, Floats, Indices
from stackweights.core.errors import Notice, show
from stackweights.core.target import Truth
from stackweights.evaluation.learner import Learner
from stackweights.evaluation.validation import Fold, outer_splits
from stackweights.fitting.borrowing.lenders import Lender, adapt, match_models
from stackweights.fitting.borrowing.trust import weigh_lenders
from stackweights.formulas.mixture import LACKING, MixtureFormula, Part
from stackweights.methods.method import Fitted
from stackweights.metrics.choosing import read_metric
from stackweights.metrics.metric import Metric
from stackweights.prior.answers import Borrowing, LenderEntry, LoanGain, WhyUnused

_MOST_ROWS = 2_000
# A lender that borrowed brings its own lenders, so that versions would grow without end.
_MOST_LENT_PARTS = 3
_EXPLANATIONS: dict[WhyUnused, str] = {
    "other_target": "it predicts another problem, or other classes or levels, or in another order",
    "no_shared_models": "it relies on no model of the same name and score type as one of these",
    "rows_seen_in_fit": "it was fitted on some of these rows, which would flatter it",
}


@dataclass(frozen=True, eq=False)
class Loan:
    fitted: Fitted
    report: Borrowing
    warnings: list[Notice]  # of each lender that could not be tried


@dataclass(frozen=True, eq=False)
class _HeldOut:
    rows: Dataset
    own: Floats  # [rows, width] from fits that did not see them
    folds: Indices  # [rows]


def borrow(
    data: Dataset,
    learner: Learner,
    fitted: Fitted,
    folds: Sequence[Fold],
    lenders: Sequence[Lender],
    allowed: Sequence[int],
) -> Loan:
    """`fitted` mixed with the lenders that its rows agree with, on the `allowed` models only."""
    entries, offers, warnings = [], [], []
    for lender in lenders:
        entry, formula = _consider(lender, data, allowed)
        entries.append(entry)
        if formula is not None:
            offers.append((entry, formula))
        elif entry["unused"]:
            message = f"Nothing was borrowed from {show(lender.title)}: "
            warnings.append(
                Notice("related_ignored", f"{message}{_EXPLANATIONS[entry['unused']]}.")
            )
    report = Borrowing(lenders=entries, trust=0.0, gain=None, held_out="without_loan")
    if not offers:
        return Loan(fitted, report, warnings)

    held_out, metric = _hold_out(data, learner, fitted, folds), learner.context.metric
    lent = [replace(fitted, formula=one).predict(held_out.rows).values for _, one in offers]
    truth, loss = Truth.of(held_out.rows, np.arange(len(held_out.own))), _loss_of(learner, data)
    shares = weigh_lenders(held_out.own, lent, truth, loss)
    for (entry, _), share in zip(offers, shares[1:].tolist(), strict=True):
        entry.update({"trust": share, "unused": None if share else "rows_disagree"})
    if shares[0] < 1:
        report.update({"trust": float(1 - shares[0]), "gain": _gain(held_out, lent, loss)})
        fitted = replace(fitted, formula=_mix(fitted, [one for _, one in offers], shares))
        if metric.has_decision_rule:
            mixed = np.tensordot(shares, np.array([held_out.own, *lent]), 1)
            fitted = replace(fitted, decision=metric.fit_decision(mixed, truth))
    return Loan(fitted, report, warnings)


def _consider(
    lender: Lender, data: Dataset, allowed: Sequence[int]
) -> tuple[LenderEntry, MixtureFormula | None]:
    matched = match_models(lender, data, allowed)
    shared = [data.models[j] for j in matched[matched != LACKING]]
    entry = LenderEntry(combiner=lender.title, shared_models=shared, trust=0.0, unused=None)
    formula = adapt(lender, data, matched)
    if isinstance(formula, str):
        return entry | {"unused": formula}, None
    return entry, formula


def _hold_out(data: Dataset, learner: Learner, fitted: Fitted, folds: Sequence[Fold]) -> _HeldOut:
    """The same whether or not the fit was validated, so that `evaluate` changes no combiner."""
    tests = [fold.split.test for fold in folds]
    values = [fold.predictions["combiner"].values for fold in folds]
    for split in [] if folds else outer_splits(data, learner.context.seed):
        tests.append(split.test)
        values.append(learner.refit(data.take(split.train)).predict(data.take(split.test)).values)
    if not tests:  # too few rows; the fit's own predictions favour it, which is the safe side
        tests, values = [np.arange(data.n_rows)], [fitted.predict(data).values]
    rows, codes = np.concatenate(tests), np.repeat(np.arange(len(tests)), list(map(len, tests)))
    kept = np.random.default_rng(0).permutation(len(rows))[:_MOST_ROWS]
    return _HeldOut(data.take(rows[kept]), np.concatenate(values)[kept], codes[kept])


def _loss_of(learner: Learner, data: Dataset) -> Metric:
    """Log loss tells most about probabilities, whatever the fit's metric."""
    metric, problem = learner.context.metric, learner.problem
    if data.target.classes:
        return read_metric("log_loss", problem.metric_problems)
    if metric.name in ("mae", "rmsle"):
        return metric
    return read_metric(problem.default_metric, problem.metric_problems)


def _gain(held_out: _HeldOut, lent: Sequence[Floats], loss: Metric) -> LoanGain | None:
    """Each fold is mixed by the trust that the other folds give."""
    if np.ptp(held_out.folds) == 0:
        return None
    each, mixed = np.array([held_out.own, *lent]), np.empty_like(held_out.own)
    for fold in np.unique(held_out.folds):
        tested, others = held_out.folds == fold, np.flatnonzero(held_out.folds != fold)
        own, *rest = each[:, others]
        shares = weigh_lenders(own, rest, Truth.of(held_out.rows, others), loss)
        mixed[tested] = np.tensordot(shares, each[:, tested], 1)
    alone, together = (loss.score(held_out.rows, values) for values in (held_out.own, mixed))
    return LoanGain(metric=loss.name, without_loan=alone, with_loan=together)


def _mix(own: Fitted, lent: Sequence[MixtureFormula], shares: Floats) -> MixtureFormula:
    parts = [
        replace(part, share=share * part.share)
        for formula, share in zip(lent, shares[1:], strict=True)
        for part in formula.parts
        if share > 0
    ]
    parts = sorted(parts, key=lambda part: -part.share)[:_MOST_LENT_PARTS]
    scale = (1 - shares[0]) / sum(part.share for part in parts)
    first: Part = replace(MixtureFormula.of(own.formula).parts[0], share=shares[0])
    return MixtureFormula((first, *(replace(part, share=scale * part.share) for part in parts)))
