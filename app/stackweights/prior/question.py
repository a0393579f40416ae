"""A question to the corpus, read from users' fields."""

from dataclasses import dataclass
from typing import Any

from stackweights.core.errors import InputError, show
from stackweights.core.fields import Fields, as_list, single
from stackweights.prior.meta.extract import compute_meta
from stackweights.prior.meta.names import (
    Meta,
    Problem,
    check_meta_version,
    pairs_from_text,
    parse_meta,
    problem_of,
    read_problem,
)
from stackweights.prior.similarity.model import SIMILARITIES
from stackweights.prior.task_fields import read_results
from stackweights.prior.tasks import REGRESSION_METRICS, metric_name
from stackweights.prior.weighing import Selection

MOST_ALGORITHMS = 250
_MOST_TRIPLES = 1_000
SOI_FIELDS = (
    *("meta", "meta_version", "features", "labels", "problem", "algorithms", "observed"),
    *("similarity", "exclude", "family", "domain", "learned", "metric", "triples"),
)
USUAL_METRIC: dict[Problem, str] = {"classification": "accuracy", "regression": "rmse"}


@dataclass(frozen=True)
class Question:
    meta: Meta
    problem: Problem
    algorithms: list[str]
    observed: dict[str, float]
    metric: str | None  # None for each task's own
    similarity: str
    selection: Selection
    learned: bool
    triples: list[tuple[str, ...]]


def read_question(fields: Any) -> Question:
    given = Fields(fields, "", SOI_FIELDS)
    similarity = given.choice("similarity", SIMILARITIES, "mlpu")
    algorithms, observed, triples = _names(given, "algorithms"), _observed(given), _triples(given)
    for field, names in (("algorithms", algorithms), ("observed", observed)):
        if len(names) > MOST_ALGORITHMS:
            given.refuse(field, f"Name at most {MOST_ALGORITHMS} algorithms.")
    metric, meta = _metric(given), read_meta(given)
    problem = read_problem(given) or problem_of(meta) or _problem_by_metric(given)
    problem = problem or "classification"
    family, domain = (given.text(field, "").strip() or None for field in ("family", "domain"))
    return Question(
        meta=meta,
        problem=problem,
        algorithms=algorithms,
        observed=observed,
        metric=metric or (USUAL_METRIC[problem] if observed else None),
        similarity=similarity,
        selection=Selection(_names(given, "exclude"), family, domain),
        learned=given.flag("learned", False),
        triples=triples,
    )


def read_meta(given: Fields) -> Meta:
    """What `features` and `labels` give, overruled by `meta`."""
    check_meta_version(given)
    meta = parse_meta(given.values.get("meta"))
    if "features" not in given and "labels" not in given:
        return meta
    given.require("features", "labels")
    problem = read_problem(given) or _problem_by_metric(given)
    return compute_meta(given.values["features"], given.values["labels"], problem=problem) | meta


def split_commas(texts: list[str]) -> list[str]:
    """Lists as a URL, a form or a command gives them."""
    return [part for text in texts for part in text.split(",") if part.strip()]


def _metric(given: Fields) -> str | None:
    return metric_name(given.text("metric", "")) if "metric" in given else None


def _problem_by_metric(given: Fields) -> Problem | None:
    return "regression" if _metric(given) in REGRESSION_METRICS else None


def _names(given: Fields, field: str) -> list[str]:
    return list(dict.fromkeys(name.strip() for name in given.texts(field) if name.strip()))


def _observed(given: Fields) -> dict[str, float]:
    """An object, JSON text, or `name:score` pairs. A null is a run that failed."""
    value: Any = given.values.get("observed")
    value = value.to_dict() if hasattr(value, "iloc") else single(value)
    if value is None or (isinstance(value, list) and not value):  # R writes {} as []
        return {}
    if isinstance(value, str):
        value = pairs_from_text(value, "observed", "rf:0.81,lr:0.79")
    return read_results(Fields(value, "observed"))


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
            message = f"«triples» has {show(item)}. Give three different algorithms, as in a>b>c."
            raise InputError("invalid_value", message, "triples")
        triples.append(tuple(names))
    return triples
