"""Checking the tasks that users give."""

import re
from typing import Any

from stackweights.core.errors import InputError, Notice, show
from stackweights.core.fields import Fields, check_text
from stackweights.prior.algorithms import canonical_name
from stackweights.prior.meta.names import META_VERSION, parse_meta, problem_of, read_problem
from stackweights.prior.tasks import (
    LONGEST_NAME,
    REGRESSION_METRICS,
    SHARE_METRICS,
    Measurement,
    Task,
    implied_orderings,
    is_higher_better,
    metric_name,
    oriented_scores,
)

MOST_RESULTS = 1_000
MOST_ORDERED = 200  # algorithms in a task that has orderings, which are closed under transitivity
_MOST_METRICS = 20
_LONGEST_REFERENCE = LONGEST_NAME + 10  # with @ and a version
_LARGEST_SCORE = 1e100
_UNNAMED_METRIC = "score"
_MEASUREMENT_FIELDS = ("metric", "higher_is_better", "results")
TASK_FIELDS = (
    *("name", "family", "domain", *_MEASUREMENT_FIELDS, "orderings", "other_metrics"),
    *("meta", "meta_pca", "meta_version", "problem", "learned"),
)


def parse_task(values: Any, where: str = "") -> tuple[Task, list[Notice]]:
    """Check a task from a user. `where` is its path in the request."""
    given = Fields(values, where, TASK_FIELDS)
    given.require("name")
    learned = given.flag("learned", False)
    longest = _LONGEST_REFERENCE if learned else LONGEST_NAME
    name = check_name(given.text("name", ""), given.path("name"), longest)
    if name in {"import", "export"} or {".", ".."}.intersection(name.split("/")):
        given.refuse("name", "It cannot follow /tasks/ in a URL. Choose another.")
    warnings: list[Notice] = []
    main = _measurement(given, warnings)
    others = [
        _measurement(o, warnings) for o in given.records("other_metrics", _MEASUREMENT_FIELDS)
    ]
    if len(others) >= _MOST_METRICS or len({m.metric for m in (main, *others)}) <= len(others):
        given.refuse("other_metrics", f"Give at most {_MOST_METRICS} metrics, each of them once.")
    family, domain = given.text("family", "").strip(), given.text("domain", "").strip()
    meta = parse_meta(given.values.get("meta"), given.path("meta"))
    task = Task(
        name=name,
        family=family and check_name(family, given.path("family")),
        domain=check_name(domain, given.path("domain")) if domain else None,
        meta=meta,
        meta_pca=parse_meta(given.values.get("meta_pca"), given.path("meta_pca")),
        meta_version=given.integer("meta_version", META_VERSION, minimum=1, maximum=2**31 - 1),
        results=main.results,
        metric=main.metric,
        higher_is_better=main.higher_is_better,
        orderings=tuple(_ordering(one) for one in given.records("orderings", ("better", "worse"))),
        other_metrics=tuple(others),
        problem=read_problem(given) or problem_of(meta) or "classification",
        learned=learned,
    )
    _check_comparisons(task, given)
    return task, warnings


def check_name(text: str, field: str, longest: int = LONGEST_NAME) -> str:
    name = check_text(text, field).strip()
    if not 0 < len(name) <= longest or re.search(r"[\x00-\x1f\x7f]", name):
        message = f"'{field}' has {show(text)}. Use 1 to {longest} characters on one line."
        raise InputError("invalid_value", message, field)
    return name


def _measurement(given: Fields, warnings: list[Notice]) -> Measurement:
    metric = check_name(metric_name(given.text("metric", _UNNAMED_METRIC)), given.path("metric"))
    results = read_results(given.nested("results"))
    usual = is_higher_better(metric)
    known = not usual or metric in SHARE_METRICS | REGRESSION_METRICS
    higher = given.flag("higher_is_better", None)
    if higher is None and not known and metric != _UNNAMED_METRIC and results:
        message = (
            f"Higher scores were taken to be better in {show(metric)}. "
            "Set 'higher_is_better' to say which way it goes."
        )
        warnings.append(Notice("assumed_direction", message))
    if higher is not None and known and higher != usual:
        message = (
            f"{'Higher' if usual else 'Lower'} is usually better in {show(metric)}, "
            "but 'higher_is_better' says the opposite, and was followed."
        )
        warnings.append(Notice("unusual_direction", message))
    return Measurement(metric, usual if higher is None else higher, results)


def read_results(given: Fields) -> dict[str, float]:
    if len(given.values) > MOST_RESULTS:
        message = (
            f"'{given.where}' has {len(given.values):,} scores. Give at most {MOST_RESULTS:,}."
        )
        raise InputError("invalid_value", message, given.where)
    results = {}
    for name in given.values:
        algorithm = check_name(str(name), given.where)
        score = given.number(name, None)
        if algorithm in results:
            given.refuse(name, "Its name is given twice. Keep one.")
        if score is not None:
            if abs(score) > _LARGEST_SCORE:
                given.refuse(name, "Give a score of ordinary size, or null for a failed run.")
            results[algorithm] = score
    return results


def _ordering(given: Fields) -> tuple[str, str]:
    given.require("better", "worse")
    better, worse = (check_name(given.text(s, ""), given.path(s)) for s in ("better", "worse"))
    if canonical_name(better) == canonical_name(worse):
        given.refuse("worse", f"That is the same algorithm as {show(better)}. Name another.")
    return better, worse


def _check_comparisons(task: Task, given: Fields) -> None:
    if not task.orderings:
        if len({canonical_name(name) for name in task.results}) < 2 and not task.learned:
            message = (
                f"Task {show(task.name)} compares nothing. Give 'results' for at least two "
                "algorithms, or 'orderings'."
            )
            raise InputError("no_comparison", message, given.path("results"))
        return
    if len(set(task.results).union(*task.orderings)) > MOST_ORDERED:
        given.refuse("orderings", f"With orderings, name at most {MOST_ORDERED} algorithms.")
    pairs = implied_orderings(task)
    scores = oriented_scores(task)
    for better, worse in pairs:
        tied = better in scores and scores[better] == scores.get(worse)
        if better != worse and (tied or (worse, better) in pairs):
            message = (
                f"In task {show(task.name)}, the orderings contradict each other or the results "
                f"about {show(better)} and {show(worse)}. Remove one."
            )
            raise InputError("contradictory_orderings", message, given.path("orderings"))


def parse_tasks(values: Any) -> tuple[list[Task], list[Notice]]:
    """Check an export: `{"tasks": [...]}`, or the bare list."""
    given = Fields(
        {"tasks": values} if isinstance(values, list) else values, "", ("format", "tasks")
    )
    given.require("tasks")
    if given.integer("format", 1) != 1:
        given.refuse("format", "This release reads format 1. Upgrade Stackweights.")
    tasks: dict[str, Task] = {}
    warnings: dict[Notice, None] = {}
    for record in given.records("tasks"):
        task, notices = parse_task(record.values, record.where)
        if task.name in tasks:
            record.refuse("name", "An earlier task has that name. Rename or remove one.")
        tasks[task.name] = task
        warnings |= dict.fromkeys(notices)
    return list(tasks.values()), list(warnings)
