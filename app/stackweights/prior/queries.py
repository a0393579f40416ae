"""The questions that the corpus answers, from users' fields to the JSON answers."""

import math
from collections.abc import Sequence
from typing import Any

from stackweights.core.errors import InputError, Notice, show, suggest
from stackweights.core.fields import Fields, as_list, single
from stackweights.prior.algorithms import ALIASES, recognise_algorithm
from stackweights.prior.corpus import Prior, shipped_prior
from stackweights.prior.findings import Findings
from stackweights.prior.meta.extract import compute_meta
from stackweights.prior.meta.names import Meta, check_meta_version, parse_meta
from stackweights.prior.orderings import rank, triple_reliability
from stackweights.prior.similarity.model import SIMILARITIES
from stackweights.prior.tasks import metric_name

MOST_ALGORITHMS = 250
_DEFAULT_ALGORITHMS = 30
_MOST_TRIPLES = 1_000
SOI_FIELDS = (
    *("meta", "meta_version", "features", "labels", "algorithms"),
    *("similarity", "exclude", "metric", "triples"),
)


def soi(
    meta: Any = None,
    algorithms: Sequence[str] | None = None,
    *,
    features: Any = None,
    labels: Any = None,
    similarity: str = "mlpu",
    exclude: Sequence[str] = (),
    metric: str | None = None,
    triples: Sequence[Sequence[str]] | None = None,
) -> dict[str, Any]:
    """Which algorithms beat which on past tasks like this one, from the shipped corpus.

    Describe the task by any meta-features (`meta`), or by its raw `features` and `labels`.
    The arguments and the answer are those of `POST /soi`.
    """
    task = {"meta": meta, "features": features, "labels": labels}
    options = {"similarity": similarity, "exclude": exclude, "metric": metric, "triples": triples}
    names = split_commas([algorithms]) if isinstance(algorithms, str) else algorithms
    return answer_soi(shipped_prior(), task | options | {"algorithms": names})


def answer_soi(prior: Prior, fields: Any) -> dict[str, Any]:
    given = Fields(fields, "", SOI_FIELDS)
    similarity = given.choice("similarity", SIMILARITIES, "mlpu")
    history = prior.history(_metric(prior, given))
    names = _names(given, "algorithms") or history.commonest(_DEFAULT_ALGORITHMS)
    if len(names) > MOST_ALGORITHMS:
        given.refuse("algorithms", f"Name at most {MOST_ALGORITHMS} algorithms.")
    asked_triples, meta = _triples(given), read_meta(given)
    resolved = {name: history.resolve(name) for name in names}
    weighing = prior.weigh(meta, similarity, _names(given, "exclude"))
    findings = Findings.gather(prior, history, weighing, resolved.values())
    ranking = rank(findings.comparisons)
    resolved |= {name: history.resolve(name) for order in asked_triples for name in order}
    orders = [[resolved[name] or name for name in order] for order in asked_triples]
    orders = orders or [ranking[i : i + 3] for i in range(len(ranking) - 2)]
    warnings = findings.warnings({n: a for n, a in resolved.items() if n in names or a is None})
    if not meta and similarity != "uniform":
        message = "No meta-features were given, so all tasks count equally. Add 'meta'."
        warnings.append(Notice("no_meta_features", message))
    return {
        "orderings": findings.orderings(),
        "ranking": ranking,
        "triples": [_triple(findings, order) for order in orders],
        "neighbours": findings.neighbours(),
        "algorithms": resolved,
        "similarity": weighing.similarity,
        "state": prior.state,
        "warnings": [warning.to_dict() for warning in warnings],
    }


def _triple(findings: Findings, order: list[str]) -> dict[str, Any]:
    reliability, tasks = triple_reliability(findings.history, findings.weights, order)
    return {"order": order, "reliability": reliability, "tasks": tasks}


def split_commas(texts: list[str]) -> list[str]:
    """Lists as a URL, a form or a command gives them."""
    return [part for text in texts for part in text.split(",") if part.strip()]


def _names(given: Fields, field: str) -> list[str]:
    return list(dict.fromkeys(name.strip() for name in given.texts(field) if name.strip()))


def read_meta(given: Fields) -> Meta:
    """What `features` and `labels` give, overruled by `meta`."""
    check_meta_version(given)
    meta = parse_meta(given.values.get("meta"))
    if "features" not in given and "labels" not in given:
        return meta
    given.require("features", "labels")
    return compute_meta(given.values["features"], given.values["labels"]) | meta


def _metric(prior: Prior, given: Fields) -> str | None:
    if "metric" not in given or not prior.tasks:
        return None
    metric = metric_name(given.text("metric", ""))
    if metric not in prior.metrics:
        given.refuse("metric", f"No task has results in it. {suggest(metric, prior.metrics)}")
    return metric


def _triples(given: Fields) -> list[tuple[str, ...]]:
    """Each is three names, or text such as `a>b>c`."""
    items = as_list(given.values["triples"]) if "triples" in given else []
    if len(items) > _MOST_TRIPLES:
        given.refuse("triples", f"Ask for at most {_MOST_TRIPLES:,}.")
    triples = []
    for item in map(single, items):
        listed = Fields({"triples": item.split(">") if isinstance(item, str) else item}, "")
        names = _names(listed, "triples")
        if len(names) != 3 or len(listed.texts("triples")) != 3:
            message = f"'triples' has {show(item)}. Give three different algorithms, as in a>b>c."
            raise InputError("invalid_value", message, "triples")
        triples.append(tuple(names))
    return triples


def answer_similarity(prior: Prior, fields: Any) -> dict[str, Any]:
    """How alike tasks `a` and `b` are."""
    given = Fields(fields, "", ("a", "b", "similarity", "meta_version"))
    given.require("a", "b")
    check_meta_version(given)
    a, b = (parse_meta(given.values[name], name) for name in "ab")
    for name, meta in (("a", a), ("b", b)):
        if not meta:
            given.refuse(name, "Give at least one meta-feature.")
    used, warnings = prior.usable_similarity(given.choice("similarity", SIMILARITIES, "mlpu"))
    # The forest treats the new and the stored task differently, so take both directions.
    both = [prior.model.scorer(used["name"], [one])(other)[0] for one, other in ((a, b), (b, a))]
    return {
        "score": sum(map(math.exp, both)) / 2,
        "similarity": used,
        "warnings": [warning.to_dict() for warning in warnings],
    }


def list_algorithms(prior: Prior) -> list[dict[str, Any]]:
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
