"""Which problem a request is of."""

from functools import cache

from stackweights.core.errors import Notice
from stackweights.core.fields import Fields
from stackweights.metrics.choosing import name_in, problems_with
from stackweights.problems.problem import PROBLEMS, Problem

DEFAULT_PROBLEM = "classification"


def problem_names() -> list[str]:
    return sorted(kind.name for kind in PROBLEMS)


@cache
def problem_named(name: str) -> Problem:
    return next(kind() for kind in PROBLEMS if kind.name == name)


def method_names() -> list[str]:
    """Of all problems."""
    names = (name for problem in problem_names() for name in problem_named(problem).methods)
    return list(dict.fromkeys(names))


def stated_problem(fields: Fields) -> str | None:
    """The problem that the options settle, before any data is seen."""
    if "problem" in fields:
        return fields.choice("problem", problem_names(), DEFAULT_PROBLEM)
    for kind in PROBLEMS:
        if any(name in fields for name in kind.own_fields):
            return kind.name
    owners = problems_with(name_in(fields.values.get("metric")))
    return owners.pop() if len(owners) == 1 and DEFAULT_PROBLEM not in owners else None


def settle_problem(fields: Fields) -> tuple[Problem, tuple[Notice, ...]]:
    """The problem that the options settle, else the one that the data implies."""
    if stated := stated_problem(fields):
        return problem_named(stated), ()
    notices: tuple[Notice, ...] = ()
    for name in problem_names():
        found = problem_named(name).recognise(fields)
        if found.is_match:
            return problem_named(name), found.notices
        notices += found.notices
    return problem_named(DEFAULT_PROBLEM), notices
