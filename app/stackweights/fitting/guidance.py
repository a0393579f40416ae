"""What the request or the prior says about which models to favour."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from stackweights.core.errors import Notice
from stackweights.fitting.request import FitRequest
from stackweights.methods.method import Ordering
from stackweights.prior import Prior, advise, shipped_prior
from stackweights.prior.answers import PriorReport


@dataclass(frozen=True)
class Guidance:
    orderings: tuple[Ordering, ...] = ()
    strengths: Mapping[str, float] = field(default_factory=dict)
    algorithms: Mapping[str, str | None] = field(default_factory=dict)
    report: PriorReport | None = None
    warnings: tuple[Notice, ...] = ()


def seek_guidance(request: FitRequest, prior: Callable[[], Prior] | None) -> Guidance:
    method = request.method
    if not method.entry.is_guided:
        ignored = Notice("orderings_ignored", f"Method {method.name} takes no «orderings».")
        return Guidance(warnings=(ignored,) if request.orderings else ())
    if request.orderings is not None:
        return Guidance(request.orderings, _strengths(request.orderings))
    if not request.options.prior:
        return Guidance()
    advice = advise(
        (prior or shipped_prior)(),
        models=request.data.models,
        labels=request.data.labels,
        n_classes=request.data.n_classes,
        algorithms=request.algorithms,
        meta=request.meta,
        similarity=getattr(method.method, "similarity", None),
        exclude=getattr(method.method, "exclude", ()),
    )
    return Guidance(
        advice.orderings, advice.strengths, advice.algorithms, advice.report, advice.warnings
    )


def _strengths(orderings: tuple[Ordering, ...]) -> dict[str, float]:
    """Each model's mean reliability against the other models that the orderings name."""
    totals: dict[str, float] = {}
    for ordering in orderings:
        totals[ordering.better] = totals.get(ordering.better, 0.0) + ordering.reliability
        totals[ordering.worse] = totals.get(ordering.worse, 0.0) - ordering.reliability
    return {name: max(-1.0, min(1.0, total / (len(totals) - 1))) for name, total in totals.items()}
