"""The sets of each comparison, split into fitting and test rows."""

from pathlib import Path

import numpy as np

from benchmarks.labels.multilabel_models import train_multilabel_models
from benchmarks.regression.cases import Case, halves

# The share of rows below each of the cuts that turn a regression's labels into five grades.
_GRADE_SHARES = (0.1, 0.35, 0.7, 0.92)


def profiles(data: Path, folder: str = "profiles") -> list[Case]:
    return [_profile(path) for path in sorted((data / folder).glob("*.npz"))]


def graded_profiles(data: Path) -> list[Case]:
    return [_graded(case) for case in profiles(data, "regression_profiles")]


def pools(data: Path, task: str) -> list[Case]:
    paths = sorted((data / "pools").glob("*.npz"))
    return [halves(path) for path in paths if np.load(path)["task"] == task]


def multilabel_sets(data: Path, cache: Path) -> list[Case]:
    return [_trained(path, cache) for path in sorted((data / "multilabel_sets").glob("*.csv.gz"))]


def _profile(path: Path) -> Case:
    with np.load(path) as file:
        scores, new = file["scores"].astype(float), file["test_scores"].astype(float)
        fields = {"folds": file["folds"]}
        return Case(path.stem, scores, file["labels"], new, file["test_labels"], fields)


def _graded(case: Case) -> Case:
    """Labels with few values stay grades. Others are cut, and the numbers moved to that scale."""
    values = np.unique(np.append(case.labels, case.test_labels))
    if len(values) <= 10:
        cuts = (values[1:] + values[:-1]) / 2
    else:
        cuts = np.unique(np.quantile(case.labels, _GRADE_SHARES, method="lower"))
    knots = np.concatenate([[values[0] - 1e-9], cuts, [values[-1] + 1e-9]])
    scores, new = (
        np.interp(part, knots, np.arange(len(knots)) - 0.5)
        for part in (case.scores, case.test_scores)
    )
    labels, new_labels = np.searchsorted(cuts, case.labels), np.searchsorted(cuts, case.test_labels)
    fields = case.fields | {"classes": list(range(len(cuts) + 1))}
    return Case(case.name, scores, labels, new, new_labels, fields)


def _trained(path: Path, cache: Path) -> Case:
    import pandas as pd

    name = path.name.removesuffix(".csv.gz")
    saved = cache / f"multilabel_models_{name}.npz"
    if not saved.exists():
        np.savez(saved, *train_multilabel_models(pd.read_csv(path)))
    with np.load(saved) as file:
        return Case(name, *file.values())
