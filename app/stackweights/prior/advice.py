"""The prior's part in a fit: from orderings of algorithms to orderings of models."""

from collections.abc import Collection, Mapping, Sequence, Sized
from dataclasses import dataclass, field
from typing import Any

from stackweights.core.errors import Notice
from stackweights.methods.method import Ordering
from stackweights.prior.corpus import Prior
from stackweights.prior.findings import Findings
from stackweights.prior.meta.names import Meta
from stackweights.prior.orderings import mean_reliabilities

# The most accurate on held-out families, and level with the others on sizes alone.
_BEST_SIMILARITY = "forest"


@dataclass(frozen=True)
class Advice:
    orderings: tuple[Ordering, ...] = ()  # by model name
    strengths: dict[str, float] = field(default_factory=dict)  # mean Q against the other models
    algorithms: dict[str, str | None] = field(default_factory=dict)
    report: dict[str, Any] | None = None  # None when the history compares no two of the models
    warnings: tuple[Notice, ...] = ()


def advise(
    prior: Prior,
    *,
    models: Sequence[str],
    labels: Sized,
    n_classes: int,
    algorithms: Mapping[str, str] | None = None,
    meta: Meta | None = None,
    similarity: str | None = None,
    exclude: Collection[str] = (),
) -> Advice:
    """What past tasks say about these models.

    Without `similarity`, the caller did not ask for the prior: the best similarity is used, and
    only what the caller put in `algorithms` is warned about.
    """
    described = {"n_samples": len(labels), "n_classes": n_classes, **(meta or {})}
    history = prior.history()
    names = {model: (algorithms or {}).get(model, model) for model in models}
    resolved = {name: history.resolve(name) for name in names.values()}
    by_model = {model: resolved[name] for model, name in names.items()}
    if similarity is None and not algorithms and len(set(resolved.values()) - {None}) < 2:
        return Advice(algorithms=by_model)
    weighing = prior.weigh(described, similarity or _BEST_SIMILARITY, exclude)
    findings = Findings.gather(prior, history, weighing, resolved.values())
    if similarity is None:
        given = {name: resolved[name] for name in (algorithms or {}).values() if name in resolved}
        warnings = [w for w in findings.warnings(given) if w.code == "unknown_algorithm"]
    else:
        warnings = findings.warnings(resolved)
    if not findings.comparisons:
        return Advice(algorithms=by_model, warnings=tuple(warnings))
    report = {
        "similarity": weighing.similarity,
        "state": prior.state,
        "orderings": findings.orderings(),
        "neighbours": findings.neighbours(),
    }
    means = mean_reliabilities(findings.comparisons)
    strengths = {model: means[name] for model, name in by_model.items() if name in means}
    return Advice(_by_model(findings, by_model), strengths, by_model, report, tuple(warnings))


def _by_model(findings: Findings, algorithms: Mapping[str, str | None]) -> tuple[Ordering, ...]:
    """An ordering of two algorithms holds for every pair of their models."""
    models: dict[str | None, list[str]] = {}
    for model, algorithm in algorithms.items():
        models.setdefault(algorithm, []).append(model)
    return tuple(
        Ordering(better, worse, one.reliability)
        for one in findings.comparisons
        if one.reliability > 0
        for better in models[one.better]
        for worse in models[one.worse]
    )
