"""The questions that the corpus answers, from users' fields to the JSON answers."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from stackweights.core.errors import InputError, Notice, show, suggest
from stackweights.core.fields import Fields
from stackweights.prior.algorithms import ALIASES, recognise_algorithm
from stackweights.prior.answers import Algorithm, SimilarityAnswer, SoiAnswer, Triple
from stackweights.prior.corpus import Prior, shipped_prior
from stackweights.prior.findings import Findings
from stackweights.prior.history import History
from stackweights.prior.learned import without_generated_names
from stackweights.prior.meta.names import check_meta_version, parse_meta, problem_of
from stackweights.prior.observing import Observer
from stackweights.prior.orderings import rank, triple_reliability, with_observed
from stackweights.prior.question import Question, read_question, split_commas
from stackweights.prior.similarity.model import SIMILARITIES
from stackweights.prior.tasks import SHARE_METRICS, Task, is_higher_better
from stackweights.prior.weighing import Weighing, outside_corpus, weigh

_DEFAULT_ALGORITHMS = 30
_IN_UNITS_OF_TARGET = ("rmse", "mse", "mae")

# The tasks that a service learned from its fits: those of one family, or with None all.
LearnedTasks = Callable[[str | None], Iterable[Task]]


def soi(
    meta: Any = None,
    algorithms: Sequence[str] | None = None,
    *,
    features: Any = None,
    labels: Any = None,
    problem: str | None = None,
    observed: Mapping[str, float | None] | str | None = None,
    similarity: str = "mlpu",
    exclude: Sequence[str] = (),
    family: str | None = None,
    domain: str | None = None,
    learned: bool = False,
    metric: str | None = None,
    triples: Sequence[Sequence[str]] | None = None,
) -> SoiAnswer:
    """Which algorithms beat which on past tasks like this one, from the shipped corpus.

    Describe the task by any meta-features (`meta`), or by its raw `features` and `labels`, and
    give the scores that you already have as `observed`. The arguments and the answer are those of
    `POST /soi`; only a service has fits for `learned` to add.
    """
    names = split_commas([algorithms]) if isinstance(algorithms, str) else algorithms
    task = {"meta": meta, "features": features, "labels": labels, "problem": problem}
    asked = {"algorithms": names, "observed": observed, "metric": metric, "triples": triples}
    tasks = {"exclude": exclude, "family": family, "domain": domain, "learned": learned}
    return answer_soi(shipped_prior(), task | asked | tasks | {"similarity": similarity})


def answer_soi(whole: Prior, fields: Any, learned: LearnedTasks = lambda family: ()) -> SoiAnswer:
    question = read_question(fields)
    prior = whole.about(question.problem, _learned_tasks(whole, question, learned))
    history = prior.history(_stored_metric(prior, question))
    names = [*(question.algorithms or history.commonest(_DEFAULT_ALGORITHMS)), *question.observed]
    resolved = {name: history.resolve(name) for name in names}
    weighing = weigh(prior, question.meta, question.similarity, question.selection)
    observed = _by_algorithm(question, history, resolved)
    findings, chances = _find(prior, history, weighing, resolved, observed, question.metric)
    ranking = rank(findings.comparisons)
    untried = [name for name in ranking if name not in observed]
    try_next = sorted(untried, key=lambda name: -chances.get(name, -math.inf))

    resolved |= {name: history.resolve(name) for order in question.triples for name in order}
    orders = [[resolved[name] or name for name in order] for order in question.triples]
    orders = orders or [ranking[i : i + 3] for i in range(len(ranking) - 2)]
    warnings = findings.warnings({n: a for n, a in resolved.items() if n in names or a is None})
    warnings += outside_corpus(prior, question.meta, weighing, question.selection)
    if not (question.meta or observed) and question.similarity != "uniform":
        message = "No meta-features were given, so all tasks count equally. Add «meta»."
        warnings.append(Notice("no_meta_features", message))
    return {
        "orderings": findings.orderings(),
        "ranking": ranking,
        "try_next": try_next,
        "chances": {a: max(0.0, min(1.0, chances[a])) for a in try_next if a in chances},
        "triples": [_triple(findings, order) for order in orders],
        "neighbours": findings.neighbours(),
        "algorithms": resolved,
        "similarity": weighing.similarity,
        "state": prior.state,
        "warnings": [warning.to_dict() for warning in warnings],
    }


def _learned_tasks(whole: Prior, question: Question, learned: LearnedTasks) -> list[Task]:
    """Those asked for. Another service's may have been imported into the corpus."""
    family = question.selection.family
    if not (question.learned or family):
        return []
    tasks = [*(task for task in whole.select(family, None) if task.learned), *learned(family)]
    return tasks if family else list(map(without_generated_names, tasks))


def _stored_metric(prior: Prior, question: Question) -> str | None:
    metric = question.metric
    if metric is not None and prior.tasks and metric not in prior.metrics:
        raise InputError(
            "invalid_value",
            f"«metric» is {show(metric)}. No {question.problem} task has results in it. "
            + suggest(metric, prior.metrics),
            "metric",
        )
    return metric


def _by_algorithm(
    question: Question, history: History, resolved: Mapping[str, str | None]
) -> dict[str, float]:
    """The observed scores as `history` keeps its own. An algorithm counts by its best model."""
    metric, scores = question.metric or "", question.observed
    is_share, given = metric in SHARE_METRICS, Fields(scores, "observed")
    for name, score in scores.items():
        if is_share and not (-100 if metric in ("mcc", "kappa") else 0) <= score <= 100:
            given.refuse(name, f"That is no score in {show(metric)}. Name its «metric».")
        if score < 0 and not is_higher_better(metric):
            given.refuse(name, f"A score in {show(metric)} is not negative. Drop the sign.")
    in_percent = is_share and max(scores.values(), default=0) > 1
    unit = (100 if in_percent else 1) * (1 if history.higher_is_better else -1)
    worst_first = sorted(scores, key=lambda name: scores[name] / unit)
    return {resolved[name] or name: scores[name] / unit for name in worst_first}


def _find(
    prior: Prior,
    history: History,
    weighing: Weighing,
    resolved: Mapping[str, str | None],
    observed: Mapping[str, float],
    metric: str | None,
) -> tuple[Findings, dict[str, float]]:
    """The findings, and each untried algorithm's chance of beating those observed."""
    if not (observed and metric):
        return Findings.gather(prior, history, weighing, resolved.values()), {}
    observer = Observer(history, weighing, metric, sorted(observed))
    weights = observer.weights(observed)
    findings = Findings.gather(prior, history, weighing, resolved.values(), weights)
    untried = [name for name in findings.algorithms if name not in observed]
    estimated = findings.comparisons
    if metric in _IN_UNITS_OF_TARGET:
        unit = observer.unit(observed)
        estimated = [replace(one, margin=one.margin and unit * one.margin) for one in estimated]
    comparisons = with_observed(estimated, observed, metric)
    return replace(findings, comparisons=comparisons), observer.chances(observed, untried, weights)


def _triple(findings: Findings, order: list[str]) -> Triple:
    reliability, tasks = triple_reliability(findings.history, findings.weights, order)
    return {"order": order, "reliability": reliability, "tasks": tasks}


def answer_similarity(whole: Prior, fields: Any) -> SimilarityAnswer:
    """How alike tasks `a` and `b` are."""
    given = Fields(fields, "", ("a", "b", "similarity", "meta_version"))
    given.require("a", "b")
    check_meta_version(given)
    a, b = (parse_meta(given.values[name], name) for name in "ab")
    for name, meta in (("a", a), ("b", b)):
        if not meta:
            given.refuse(name, "Give at least one meta-feature.")
    prior = whole.about(problem_of(a | b) or "classification")
    used, warnings = prior.usable_similarity(given.choice("similarity", SIMILARITIES, "mlpu"))
    # Similarities treat the new and the stored task differently, so take both directions.
    both = [prior.model.scorer(used["name"], [one])(other) for one, other in ((a, b), (b, a))]
    return {
        "score": sum(math.exp(likeness.logs[0]) for likeness in both) / 2,
        "similarity": used,
        "warnings": [warning.to_dict() for warning in warnings],
    }


def list_algorithms(prior: Prior) -> list[Algorithm]:
    """The built-in algorithms, then the corpus's own."""
    counts = prior.history().counts
    return [
        {
            "name": name,
            "aliases": list(ALIASES.get(name, ())),
            "variant_of": None if name in ALIASES else recognise_algorithm(name),
            "tasks": counts[name],
        }
        for name in [*ALIASES, *sorted(counts.keys() - ALIASES.keys())]
    ]
