"""The models that give one number for a row, on the scale of the classes."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stackweights.core.dataset import Floats, Scores
from stackweights.core.errors import InputError, Notice, show, show_all
from stackweights.core.grades import NumberAsMargins, scale_of, values_of
from stackweights.core.target import Label, Target
from stackweights.inputs.arrays import has_fractions, to_floats
from stackweights.inputs.labels import factorise, match_classes


def is_number(part: NDArray[Any], classes: Sequence[Label]) -> bool:
    """Whether one value for each row is neither a vote nor the probability of class 1 of two."""
    if part.ndim != 1:
        return False
    try:
        numbers = to_floats(part, "")
    except InputError:
        return False
    numbers = numbers[~np.isnan(numbers)]
    if scale_of(classes).tolist() == [0, 1] and ((numbers >= 0) & (numbers <= 1)).all():
        return has_fractions(numbers) is False and match_classes([0, 1], classes) == [None] * 2
    if has_fractions(numbers) or has_fractions(scale_of(classes)):
        return True
    return None in match_classes(factorise(numbers).values, classes)


def as_margins(model: str, part: NDArray[Any], classes: Sequence[Label]) -> Floats:
    """[n, N] from [n], or from that number repeated for each class, as an array of both has it."""
    numbers, steps = to_floats(part, f"Model {show(model)}"), np.diff(scale_of(classes))
    if numbers.ndim == 2 and not np.array_equal(numbers[:, 1:], numbers[:, :-1], equal_nan=True):
        message = f"Model {show(model)} is of type value, but has {part.shape[1]} scores per row."
        raise InputError("invalid_shape", f"{message} Give one number.", "scores")
    if steps.min() < 0 < steps.max():
        raise InputError(
            "invalid_value",
            f"«classes» ({show_all(classes)}) neither rise nor fall, so the number that model "
            f"{show(model)} gives has no place among them. Sort them, or give class scores.",
            "classes",
        )
    numbers = numbers.reshape(len(numbers), -1)[:, 0]
    margins = NumberAsMargins.on(classes).margins(numbers)
    return np.where(np.isinf(numbers)[:, None], np.inf, margins)


def off_scale(
    scores: Scores, models: Sequence[str], target: Target, among: Collection[str]
) -> Iterator[Notice]:
    """For the models that give numbers so far from the classes that they were cut off."""
    reader, scale = NumberAsMargins.on(target.classes), scale_of(target.classes)
    reach = (reader.high - reader.low) / 2 * (1 - 1e-9)
    for j in (j for j, name in enumerate(models) if name in target.by_number and name in among):
        is_far = (
            np.abs(reader.numbers(scores.values[:, j]) - (reader.low + reader.high) / 2) > reach
        )
        if count := np.count_nonzero(is_far & (scores.present is None or scores.present[:, j])):
            what = "positions" if values_of(target.classes) is None else "values"
            yield Notice(
                "off_scale",
                f"Model {show(models[j])} is far off the classes' {what}, {scale.min():g} to "
                f"{scale.max():g}, in {count:,} of {len(scores):,} rows. Its numbers are held "
                f"within {reader.low:g} and {reader.high:g}: check its scale.",
            )
