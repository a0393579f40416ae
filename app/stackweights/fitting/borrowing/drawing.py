"""When a fit draws on earlier ones, and what its report then says."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from stackweights.core.errors import Notice
from stackweights.evaluation.learner import Learner
from stackweights.evaluation.validation import Fold
from stackweights.fitting.borrowing.lenders import Past, PastSource, past_of_library
from stackweights.fitting.borrowing.loan import borrow
from stackweights.fitting.guidance import seek_guidance
from stackweights.fitting.request import FitRequest
from stackweights.methods.method import Fitted
from stackweights.prior import Prior, shipped_prior
from stackweights.prior.answers import PriorReport


class Drawing:
    """All that one fit takes from history: `advice` before it, and a loan after."""

    def __init__(
        self, request: FitRequest, prior: Callable[[], Prior] | None, past: PastSource | None
    ) -> None:
        self._request, self._prior = request, prior or shipped_prior
        self._past = (past or past_of_library)(request) if request.options.prior else Past()
        self.advice = seek_guidance(request, prior, self._past.tasks)
        self.report = self.advice.report
        if self.report is not None and self._past.tasks:
            self.report["learned_fits"] = [task.name for task in self._past.tasks]
        self.warnings = list(self.advice.warnings)
        if reason := self._why_no_loan():
            self._past = replace(self._past, lenders=())
            self._warn_if_asked([Notice("related_ignored", f"«related» is not used: {reason}.")])

    def with_loan(
        self, fitted: Fitted, learner: Learner, folds: Sequence[Fold], allowed: Sequence[int]
    ) -> Fitted:
        if not self._past.lenders:
            return fitted
        loan = borrow(self._request.data, learner, fitted, folds, self._past.lenders, allowed)
        self.report = (self.report or self._without_orderings()) | {"borrowed": loan.report}
        self._warn_if_asked(loan.warnings)
        return loan.fitted

    def _why_no_loan(self) -> str | None:
        if not self._request.options.prior:
            return "«prior» is false"
        name = self._request.method.name
        return None if name == "auto" else f"only method auto borrows, and this is {name}"

    def _warn_if_asked(self, warnings: Sequence[Notice]) -> None:
        if self._request.options.related is not None:
            self.warnings += warnings

    def _without_orderings(self) -> PriorReport:
        return {
            "similarity": {"name": "uniform", "version": None},
            "state": self._prior().state,
            "orderings": [],
            "neighbours": [],
        }
