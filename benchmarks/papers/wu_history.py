"""The history that Wu used: the accuracies that Fernández-Delgado et al. (2014) published."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.corpus.catalog import fd121_sets
from benchmarks.papers.cache import Arrays, cached
from benchmarks.papers.wu_sets import RECIPES
from stackweights.core.limits import Limits
from stackweights.files.past_results import ResultsOptions, read_past_results
from stackweights.prior import Prior, Task

# Of the 179 classifiers, those that stand for the five learners. The paper does not name its own.
COLUMNS = {
    "svm_rbf": "svm_C",
    "random_forest": "rf_caret",
    "adaboost": "adaboost_R",
    "decision_tree": "J48_weka",
    "logistic_regression": "Logistic_weka",
}


def prior_for(data: Path, folder: Path, name: str) -> Prior:
    """A prior whose history, scaler and similarity have never seen the set's family."""
    return _prior_without(data, folder, RECIPES[name].family)


@cache
def _prior_without(data: Path, folder: Path, family: str | None) -> Prior:
    stored = cached(folder / "wu" / "combiners" / "history.npz", lambda: _import_history(data))
    tasks = [Task.from_json(text) for text in stored["tasks"].tolist()]
    if family and not any(task.family == family for task in tasks):
        raise LookupError(f"The history has no family {family!r} to leave out.")
    return Prior.train(task for task in tasks if task.family != family)


def _import_history(data: Path) -> Arrays:
    """The tasks whose data is at hand, each with its family, its domain and the five results."""
    table = data / "results" / "fd2014_accuracy_wide.csv"
    options = ResultsOptions(data=data / "fd121")
    imported, _ = read_past_results(table, options, Limits(), lambda share, stage: None)
    by_name = {task.name: task for task in imported}
    tasks = []
    for source in fd121_sets(data):
        task = by_name[source.name]
        results = {name: task.results[c] for name, c in COLUMNS.items() if c in task.results}
        tasks.append(replace(task, family=source.family, domain=source.domain, results=results))
    return {"tasks": np.array([task.to_json() for task in tasks])}
