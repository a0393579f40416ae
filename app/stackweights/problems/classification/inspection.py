"""The warnings about a classification's data."""

from collections.abc import Iterator

from stackweights.core.dataset import Dataset
from stackweights.core.errors import InputError, Notice, show
from stackweights.core.fields import Fields
from stackweights.inputs.checks import (
    find_inverted_models,
    inspect_classes,
    inspect_scores,
    inverted_notice,
)
from stackweights.inputs.classification import ClassReading
from stackweights.metrics.metric import Metric

# Accuracy says little once the largest class has this share of the weight.
_UNEVEN_SHARE = 0.9
_UNEVEN_RATIO = 20


def inspect(fields: Fields, reading: ClassReading, metric: Metric) -> Iterator[Notice]:
    data = reading.data
    yield from reading.warnings
    if not data.n_rows:
        return
    yield from _check_orientation(fields, reading, metric)
    yield from inspect_classes(data, data.target.classes)
    yield from inspect_scores(data, data.target.classes)
    yield from _check_metric_suits(data, metric)


def _check_orientation(fields: Fields, reading: ClassReading, metric: Metric) -> Iterator[Notice]:
    """Whether the scores are those of the class taken as positive."""
    data, positive = reading.data, reading.data.target.classes[reading.data.positive]
    inverted = find_inverted_models(data)
    matters = reading.one_column or metric.is_for_positive_class
    is_implied = isinstance(positive, str) and not (
        "classes" in fields or "positive_class" in fields
    )
    if data.n_classes == 2 and matters and is_implied:
        other = reading.data.target.classes[1 - data.positive]
        if len(inverted) > data.n_models / 2:
            raise InputError(
                "wrong_positive_class",
                f"{len(inverted)} of {data.n_models} models score far below chance for "
                f"{show(positive)}, the last label in sorted order. If the scores are those of "
                f"{show(other)}, set «positive_class» to it (with two columns, set «classes»).",
                "positive_class",
            )
        yield Notice(
            "positive_class_implied",
            f"{show(positive)} is taken as the positive class, because it sorts after "
            f"{show(other)}. Set «positive_class» to confirm or change that.",
        )
    for name, area in inverted.items():
        yield inverted_notice(name, area, positive)


def _check_metric_suits(data: Dataset, metric: Metric) -> Iterator[Notice]:
    shares = data.class_shares[data.class_shares > 0]
    is_uneven = shares.max() >= min(_UNEVEN_SHARE, max(0.5, _UNEVEN_RATIO * shares.min()))
    if metric.name == "accuracy" and is_uneven:
        yield Notice(
            "uneven_classes",
            f"One class has {shares.max():.1%} of the rows and another {shares.min():.1%}, so "
            "accuracy says little. Consider «metric» balanced_accuracy, f1 or log_loss.",
        )
