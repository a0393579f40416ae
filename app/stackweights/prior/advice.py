"""The prior's part in a fit: from orderings of algorithms to orderings of models."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from stackweights.core.dataset import Floats
from stackweights.core.errors import Notice
from stackweights.methods.method import Ordering
from stackweights.prior.answers import PriorReport
from stackweights.prior.corpus import Prior
from stackweights.prior.findings import Findings
from stackweights.prior.meta.names import Meta
from stackweights.prior.observing import Observer
from stackweights.prior.orderings import mean_reliabilities
from stackweights.prior.weighing import Selection, Weighing, weigh

# On the even scale, the variance of a lead that was measured on one row.
_NOISE_OF_A_ROW = 0.25


@dataclass(frozen=True)
class Observation:
    """The models' own scores on some rows, signed so that higher is better."""

    metric: str
    scores: Mapping[str, float]
    rows: float


class Reviser:
    """Strengths that heed the models' own scores. Prepared once, and asked in every fold."""

    def __init__(
        self, prior: Prior, weighing: Weighing, algorithms: Mapping[str, str], metric: str
    ) -> None:
        self._history, self._algorithms = prior.history(), algorithms
        self._names = sorted(set(algorithms.values()))
        self.observer = Observer(prior.history(metric), weighing, metric, self._names)

    def strengths(self, seen: Observation) -> dict[str, float]:
        means, slopes, has_met = self._linear_form
        revised = (means + slopes @ self.observer.tilt(*self.as_observed(seen))).clip(-1, 1)
        found = {self._names[j]: float(revised[j]) for j in np.flatnonzero(has_met)}
        return {model: found[name] for model, name in self._algorithms.items() if name in found}

    def as_observed(self, seen: Observation) -> tuple[dict[str, float], float]:
        """Each algorithm's best score, and their noise."""
        known = (model for model in seen.scores if model in self._algorithms)
        worst_first = sorted(known, key=seen.scores.__getitem__)
        best = {self._algorithms[model]: seen.scores[model] for model in worst_first}
        return best, _NOISE_OF_A_ROW / seen.rows

    @cached_property
    def _linear_form(self) -> tuple[Floats, Floats, Floats]:
        """Each algorithm's mean Q, its [tasks] slopes in the tilt, and how many it has met."""
        count = len(self._names)
        means, rivals = np.zeros((2, count))
        slopes = np.zeros((count, self._history.n_tasks))
        for j, b in enumerate(self._names):
            for i, a in enumerate(self._names[:j]):
                pair = self._history.meetings(a, b)
                weights, total = self.observer.untilted.of(pair.met)
                if total:
                    q = weights.dot(pair.signs) / total
                    slope = weights * (pair.signs - q) / total
                    for k, sign in ((i, 1), (j, -1)):
                        means[k] += sign * q
                        slopes[k] += sign * slope
                        rivals[k] += 1
        return means / rivals.clip(1), slopes / rivals.clip(1)[:, None], rivals


@dataclass(frozen=True)
class Advice:
    """`orderings` and `strengths` have seen no row of the fit. A `reviser` takes their place."""

    orderings: tuple[Ordering, ...] = ()  # by model name
    strengths: Mapping[str, float] = field(default_factory=dict)  # mean Q against the other models
    algorithms: Mapping[str, str | None] = field(default_factory=dict)
    report: PriorReport | None = None  # None when the history compares no two of the models
    warnings: tuple[Notice, ...] = ()
    reviser: Reviser | None = None
    informs: bool = False  # whether the prior over combiners may take part


def advise(
    prior: Prior,
    *,
    models: Sequence[str],
    meta: Meta,
    algorithms: Mapping[str, str] | None = None,
    similarity: str | None = None,
    exclude: Collection[str] = (),
    seen: Observation | None = None,
) -> Advice:
    """What past tasks of one problem say about these models. The report heeds what was `seen`.

    Without `similarity`, the caller did not ask for the prior, and only what the caller put in
    `algorithms` is warned about.
    """
    history = prior.history()
    names = {model: (algorithms or {}).get(model, model) for model in models}
    resolved = {name: history.resolve(name) for name in names.values()}
    by_model = {model: resolved[name] for model, name in names.items()}
    if similarity is None and not algorithms and len(set(resolved.values()) - {None}) < 2:
        return Advice(algorithms=by_model)
    weighing = weigh(prior, meta, similarity or "mlpu", Selection(exclude))
    known = {model: name for model, name in by_model.items() if name is not None}
    reviser, weights = None, None
    if seen is not None and seen.metric in prior.metrics:
        reviser = Reviser(prior, weighing, known, seen.metric)
        weights = reviser.observer.weights(*reviser.as_observed(seen))
    findings = Findings.gather(prior, history, weighing, known.values(), weights)
    if similarity is None:
        given = {name: resolved[name] for name in (algorithms or {}).values() if name in resolved}
        warnings = [w for w in findings.warnings(given) if w.code == "unknown_algorithm"]
    else:
        warnings = findings.warnings(resolved)
    if not findings.comparisons:
        return Advice(algorithms=by_model, warnings=tuple(warnings))
    report: PriorReport = {
        "similarity": weighing.similarity,
        "state": prior.state,
        "orderings": findings.orderings(),
        "neighbours": findings.neighbours(),
    }
    if reviser:
        return Advice((), {}, by_model, report, tuple(warnings), reviser)
    means = mean_reliabilities(findings.comparisons)
    strengths = {model: means[name] for model, name in known.items() if name in means}
    return Advice(_by_model(findings, known), strengths, by_model, report, tuple(warnings))


def _by_model(findings: Findings, algorithms: Mapping[str, str]) -> tuple[Ordering, ...]:
    """An ordering of two algorithms holds for every pair of their models."""
    models: dict[str, list[str]] = {}
    for model, algorithm in algorithms.items():
        models.setdefault(algorithm, []).append(model)
    return tuple(
        Ordering(better, worse, one.reliability)
        for one in findings.comparisons
        if one.reliability > 0
        for better in models[one.better]
        for worse in models[one.worse]
    )
