"""What the request or the prior says about which models to favour."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from stackweights.core.dataset import Dataset
from stackweights.core.errors import Notice
from stackweights.fitting.request import FitRequest
from stackweights.methods.method import FitContext, Fitted, Method, Ordering
from stackweights.prior import Advice, Prior, Task, advise, shipped_prior
from stackweights.prior.advice import Observation, Reviser
from stackweights.prior.combiners.informed import Informed
from stackweights.prior.meta.names import PROBLEMS, Meta, Problem

_OBSERVED_CELLS = 200_000


@dataclass(frozen=True)
class _Observant:
    """A method whose strengths follow the models' scores on the rows that it is given."""

    method: Method
    reviser: Reviser

    def fit(self, data: Dataset, context: FitContext) -> Fitted:
        seen = observe(data)
        strengths = self.reviser.strengths(seen) if seen else context.strengths
        return self.method.fit(data, replace(context, strengths=strengths))


def guided(method: Method, advice: Advice) -> Method:
    method = Informed(method) if advice.informs else method
    return _Observant(method, advice.reviser) if advice.reviser else method


def seek_guidance(
    request: FitRequest, prior: Callable[[], Prior] | None, learned: Sequence[Task] = ()
) -> Advice:
    method, options = request.method, request.options
    if not method.entry.is_guided:
        ignored = Notice("orderings_ignored", f"Method {method.name} takes no «orderings».")
        advice = Advice(warnings=(ignored,) if request.orderings else ())
        why_unused = f"method {method.name} asks no past tasks"
    elif request.orderings is not None:
        advice = Advice(request.orderings, _strengths(request.orderings))
        why_unused = "«orderings» take the place of past tasks"
    elif not options.prior:
        advice, why_unused = Advice(), "«prior» is false"
    else:
        advice = _ask((prior or shipped_prior)(), request, learned)
        why_unused = "the similarity is 'uniform'"
        if advice.report is None:
            why_unused = "no past task compares two of these models. Name their «algorithms»"
    is_asked = options.prior and request.orderings is None and method.name == "auto"
    advice = replace(advice, informs=is_asked and request.problem.name in PROBLEMS)
    is_used = advice.report is not None and advice.report["similarity"]["name"] != "uniform"
    if is_used or not request.meta or options.name or options.learn:  # history keeps it
        return advice
    unused = Notice("meta_ignored", f"Nothing uses «meta» or «features», since {why_unused}.")
    return replace(advice, warnings=(*advice.warnings, unused))


def _ask(prior: Prior, request: FitRequest, learned: Sequence[Task]) -> Advice:
    method, data = request.method.method, request.data
    similarity = getattr(method, "similarity", None)
    return advise(
        prior.about(corpus_problem(data), learned),
        models=data.models,
        meta=describe_fit(request),
        algorithms=request.algorithms,
        similarity=similarity,
        exclude=getattr(method, "exclude", ()),
        # A method that names its similarity is the paper's, which orders by history alone.
        seen=None if similarity else observe(data),
    )


def corpus_problem(data: Dataset) -> Problem:
    return "classification" if data.target.classes else "regression"


def describe_fit(request: FitRequest) -> Meta:
    classes = request.data.target.classes
    sizes: Meta = {"n_samples": request.data.n_rows, "n_classes": len(classes)}
    return {name: size for name, size in sizes.items() if size} | request.meta


def observe(data: Dataset) -> Observation | None:
    """Each model's accuracy or RMSE, as the corpus has them. None for other kinds of label."""
    if data.labels.ndim > 1 or data.target.levels:
        return None
    rows = data.thinned(_OBSERVED_CELLS)
    present = np.ones(rows.scores.shape[:2], dtype=bool) if rows.present is None else rows.present
    if rows.target.classes:
        each = rows.scores.argmax(axis=2) == rows.labels[:, None]
    else:
        each = (rows.scores[:, :, 0] - rows.labels[:, None]) ** 2
    coverage = rows.weights @ present
    means = rows.weights @ (each * present) / np.maximum(coverage, 1e-300)
    metric, signed = ("accuracy", means) if rows.target.classes else ("rmse", -np.sqrt(means))
    scores = {rows.models[j]: float(signed[j]) for j in np.flatnonzero(coverage)}
    return Observation(metric, scores, rows.effective_rows)


def _strengths(orderings: tuple[Ordering, ...]) -> dict[str, float]:
    """Each model's mean reliability against the other models that the orderings name."""
    totals: dict[str, float] = {}
    for ordering in orderings:
        totals[ordering.better] = totals.get(ordering.better, 0.0) + ordering.reliability
        totals[ordering.worse] = totals.get(ordering.worse, 0.0) - ordering.reliability
    return {name: max(-1.0, min(1.0, total / (len(totals) - 1))) for name, total in totals.items()}
