"""All five families of meta-features, from a table and its labels."""

from dataclasses import replace
from typing import Any

import numpy as np

from stackweights.core.dataset import Dataset
from stackweights.core.fields import Fields
from stackweights.prior.meta import statistics
from stackweights.prior.meta.encoding import as_points, discretised, principal_axes
from stackweights.prior.meta.names import FEATURES_OF, Meta, MetaFeature, Problem, read_problem
from stackweights.prior.meta.sample import Sample, take_sample

_DIGITS = 6


def compute_meta(features: Any, labels: Any, *, problem: str | None = None) -> Meta:
    """The meta-features of a task, by name.

    `features` is [sample][feature]: an array, a data frame, an Arrow table, lists or records, with
    numbers, text categories and empty cells. Large tables are described by a seeded sample of
    their rows and columns. A meta-feature that the table does not define is left out.
    `problem` is `classification` or `regression`; by default the labels settle it.
    """
    return _describe(take_sample(features, labels, _checked(problem)))


def describe_dataset(features: Any, data: Dataset) -> Meta:
    """Of a fit's labelled rows. Of several labels, the most even one is described."""
    labels = data.labels
    if labels.ndim > 1:
        labels = labels[:, np.abs(labels.mean(axis=0) - 0.5).argmin()]
    problem: Problem = "classification" if data.target.classes else "regression"
    return _describe(take_sample(features, labels, problem, data.origins))


def compute_meta_pca(features: Any, labels: Any, *, problem: str | None = None) -> Meta:
    """The meta-features of the task's PCA-reduced copy, which MLPU takes for a similar task."""
    sample = take_sample(features, labels, _checked(problem))
    points = as_points(sample, discretised(sample))
    if points.shape[1] == 0:
        return {}
    centred = points - points.mean(axis=0)
    reduced = centred @ principal_axes(centred)
    width = reduced.shape[1]
    numeric = np.zeros(width, dtype=bool)
    return _describe(replace(sample, values=reduced, categorical=numeric, n_features=width))


def _checked(problem: str | None) -> Problem | None:
    return read_problem(Fields({"problem": problem}, ""))


def _describe(sample: Sample) -> Meta:
    from stackweights.prior.meta import learners, targets  # they load scikit-learn

    codes = discretised(sample)
    meta = statistics.sizes(sample) | statistics.moments(sample) | statistics.itemsets(codes)
    meta |= statistics.information(codes, sample.labels)
    points = as_points(sample, codes)
    if points.shape[1] > 0 and sample.labels.max() > 0:
        meta |= learners.from_learners(points, sample.labels, codes.shape[1])
    if sample.targets is not None:
        meta |= targets.from_targets(points, sample.targets)
    listed = FEATURES_OF["classification" if sample.targets is None else "regression"]
    return {one.name: _tidy(one, meta[one.name]) for one in listed if one.name in meta}


def _tidy(feature: MetaFeature, value: float) -> float:
    """Drop rounding noise, which could also put a value just outside its range."""
    if isinstance(value, int):
        return value
    return min(max(feature.minimum, float(f"{round(value, 12):.{_DIGITS}g}")), feature.maximum)
