"""Seeded requests for each problem. A problem's module here has `example(n_rows, seed)`."""

from importlib import import_module

from stackweights.problems.choosing import problem_names

PROBLEMS = problem_names()
MODELS = ["best", "good", "fair", "weak"]


def example(problem, n_rows=300, seed=0):
    """A fit's fields: `scores` as one array over MODELS, and three classes if there are any."""
    fields = import_module(f"{__name__}.{problem}").example(n_rows, seed)
    return {"problem": problem, "models": MODELS, **fields}
