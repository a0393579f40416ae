"""The sets that combiners of numbers are measured on, each split into fitting and test rows."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.regression.quantile_models import LEVELS, train_quantile_models

KINDS = ("profiles", "pools", "hubs", "quantile_models")


@dataclass(frozen=True)
class Case:
    name: str
    scores: np.ndarray  # [n, M], or [n, M, levels]; NaN is a gap
    labels: np.ndarray
    test_scores: np.ndarray
    test_labels: np.ndarray
    fields: dict[str, Any] = field(default_factory=dict)  # of the fit


def load_cases(data: Path, kind: str, cache: Path) -> list[Case]:
    if kind == "profiles":
        return [_profile(path) for path in sorted((data / "regression_profiles").glob("*.npz"))]
    if kind == "quantile_models":
        paths = sorted((data / "regression_sets").glob("*.csv.gz"))
        return [_trained(path, cache) for path in paths]
    task = {"pools": "regression", "hubs": "quantile"}[kind]
    paths = sorted((data / "pools").glob("*.npz"))
    return [halves(path) for path in paths if np.load(path)["task"] == task]


def is_set_aside(position: int) -> bool:
    """Every third profile and trained set, by name, played no part in choosing the constants."""
    return position % 3 == 2


def _profile(path: Path) -> Case:
    with np.load(path) as file:
        arrays = (file[key] for key in ("scores", "labels", "test_scores", "test_labels"))
        return Case(path.stem, *(a.astype(float) for a in arrays), {"folds": file["folds"]})


def _trained(path: Path, cache: Path) -> Case:
    import pandas as pd

    name = path.name.removesuffix(".csv.gz")
    saved = cache / f"quantile_models_{name}.npz"
    if not saved.exists():
        np.savez(saved, *train_quantile_models(pd.read_csv(path)))
    with np.load(saved) as file:
        return Case(name, *file.values(), {"levels": list(LEVELS)})


def halves(path: Path) -> Case:
    """Split by time, else by groups, else at random; the fit is told what it was split by."""
    with np.load(path) as file:
        pool = dict(file)
    scores, labels = pool["scores"].astype(float), pool["labels"]
    if pool["task"] in ("regression", "quantile"):
        labels = labels.astype(float)
    rng, fields = np.random.default_rng(0), {}
    if "time" in pool:
        fitting = pool["time"] < np.median(pool["time"])
        fields["time"] = pool["time"][fitting]
    elif "groups" in pool:
        groups = rng.permutation(np.unique(pool["groups"]))
        fitting = np.isin(pool["groups"], groups[: len(groups) // 2])
        fields["groups"] = pool["groups"][fitting]
    else:
        fitting = rng.permutation(len(labels)) < len(labels) // 2
    if "levels" in pool:
        fields["levels"] = pool["levels"].astype(float).round(6).tolist()
    if np.isnan(scores).any():
        fields["missing"] = "skip"
    return Case(
        path.stem, scores[fitting], labels[fitting], scores[~fitting], labels[~fitting], fields
    )
