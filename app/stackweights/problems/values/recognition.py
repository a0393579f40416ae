"""Whether the labels of a request that names no problem are amounts or classes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stackweights.core.dataset import Expected, Floats
from stackweights.core.errors import InputError, Notice
from stackweights.core.fields import Fields, as_list
from stackweights.core.limits import Limits
from stackweights.inputs.arrays import has_fractions, to_array, to_floats
from stackweights.inputs.by_model import read_model_names
from stackweights.inputs.classification import read_dataset
from stackweights.inputs.layouts import LAYOUTS, arrange
from stackweights.inputs.values import VALUE_TYPES
from stackweights.metrics.choosing import name_in, problems_with
from stackweights.problems.problem import Recognition

_OF_CLASSES = ("classes", "positive_class")
_GLANCE_ROWS = 5_000
_MANY_VALUES = 10
_FEWEST_COUNTS, _FEWEST_MISSES = 5, 10
# Wrong votes are near misses when they are off by less than this share of a guess's error.
_NEAR = 0.7
# Noisy counts are missed less narrowly, but far more often than a classifier misses its class.
_NEAR_IF_NOISY, _NOISY_SHARE = 0.9, 0.6


def recognise_regression(fields: Fields) -> Recognition:
    metric = fields.values.get("metric")
    owners = problems_with(name_in(metric))
    is_for_values = "regression" in owners or getattr(metric, "needs", None) == "values"
    if any(name in fields for name in _OF_CLASSES) or (owners and not is_for_values):
        return Recognition()
    if _has_types_of_classes(fields) or _has_columns_of_lists(fields.values["scores"]):
        return Recognition()
    given = to_array(fields.values["labels"], "«labels»", "labels")
    if given.size != len(given) or (labels := _numbers(given.ravel())) is None:
        return Recognition()
    # Texts such as "1.5" may be the names of classes.
    if is_for_values or (given.dtype.kind == "f" and has_fractions(labels)):
        return Recognition(True)
    distinct = np.unique(labels[np.isfinite(labels)])
    if len(distinct) <= 2 or (scores := _one_column_each(fields, len(labels))) is None:
        return Recognition()
    return _of_possible_classes(fields, scores, labels, distinct)


def _of_possible_classes(
    fields: Fields, scores: Floats, labels: Floats, distinct: Floats
) -> Recognition:
    """What can be read as a classification is one."""
    rows = np.flatnonzero(np.isfinite(labels))[:: 1 + len(labels) // _GLANCE_ROWS]
    scores, labels = scores[rows], labels[rows]
    if has_fractions(scores):
        are_amounts = _are_on_scale(scores, labels, len(distinct))
    else:
        are_amounts = _miss_narrowly(scores, labels)
    try:
        read_dataset(fields, Limits.from_environment())
    except InputError as error:
        if are_amounts:
            message = (
                f"The labels are {len(distinct):,} different numbers, and the models predict "
                "on their scale, so this is a regression. Set «problem» to confirm or change that."
            )
            return Recognition(True, (Notice("problem_implied", message),))
        if error.field not in ("scores", "labels", "classes"):
            raise
        fix = "If the labels are amounts and not classes, set «problem» to regression."
        raise type(error)(error.code, f"{error.template} {fix}", error.field) from None
    return Recognition(False, (_may_be_amounts(len(distinct)),) * are_amounts)


def inspect_votes(votes: Floats, labels: Floats) -> tuple[Notice, ...]:
    """For [n, M] votes and [n] labels, all of them whole numbers that were taken for classes."""
    step = 1 + len(labels) // _GLANCE_ROWS
    are_amounts = _miss_narrowly(votes[::step], labels[::step])
    return (_may_be_amounts(len(np.unique(labels))),) * are_amounts


def _may_be_amounts(n_classes: int) -> Notice:
    return Notice(
        "problem_uncertain",
        f"The labels are taken for {n_classes} unordered classes, but the scores come close to "
        "them as amounts do. If they are counts or grades, set «problem» to regression or ordinal.",
    )


def _has_types_of_classes(fields: Fields) -> bool:
    given = fields.values.get("score_types")
    types = given.values() if isinstance(given, Mapping) else as_list(given)
    return given is not None and any(str(kind) not in VALUE_TYPES for kind in types)


def _has_columns_of_lists(scores: Any) -> bool:
    """Whether a model has several scores for a row, going by the first, which is quick."""
    depth = 0
    while isinstance(scores, list | tuple | Mapping) and scores:
        values = scores.values() if isinstance(scores, Mapping) else scores
        if depth == 2:
            return len(scores) > 1
        scores, depth = next((value for value in values if value is not None), None), depth + 1
    shape = getattr(scores, "shape", ())
    return depth + len(shape) > 2 and shape[-1:] != (1,)


def _numbers(column: NDArray[Any] | None) -> Floats | None:
    """If it is one column of numbers, or of texts that spell them."""
    if column is None or column.ndim != 1 or column.dtype.kind == "b":
        return None
    try:
        return to_floats(column, "")
    except InputError:
        return None


def _one_column_each(fields: Fields, n_rows: int) -> Floats | None:
    """[n, M], if the scores can be read so."""
    layout = fields.choice("layout", LAYOUTS, None)
    models = read_model_names(fields) if "models" in fields else None
    if layout == "sample_flat":
        return None
    try:
        parts = arrange(fields.values["scores"], layout, Expected((), 0, models, n_rows)).parts
    except InputError:
        return None
    columns = [numbers for part in parts if (numbers := _numbers(part)) is not None]
    return np.column_stack(columns) if len(columns) == len(parts) else None


def _miss_narrowly(votes: Floats, labels: Floats) -> bool:
    if len(np.unique(labels)) < _FEWEST_COUNTS:
        return False
    misses = np.abs(votes - labels[:, None])
    guesses = np.abs(votes - np.random.default_rng(0).permutation(labels)[:, None])
    n_votes = np.count_nonzero(misses >= 0)
    misses, guesses = misses[misses > 0], guesses[guesses > 0]
    is_noisy = len(misses) > max(_NOISY_SHARE * n_votes, 20 * _FEWEST_MISSES)
    is_enough = min(len(misses), len(guesses)) >= _FEWEST_MISSES
    near = _NEAR_IF_NOISY if is_noisy else _NEAR
    return bool(is_enough and misses.mean() < near * guesses.mean())


def _are_on_scale(scores: Floats, labels: Floats, n_values: int) -> bool:
    """Whether at least half of the models are. With few values, they must also follow them."""
    if not (np.abs(scores - 0.5) > 0.5).any():  # These may be probabilities.
        return False
    is_scored = np.isfinite(scores)
    errors = np.abs(np.where(is_scored, scores - labels[:, None], 0)).sum(axis=0)
    of_constant = np.abs(labels - labels.mean()) @ is_scored
    most = 1.5 if n_values >= _MANY_VALUES else 1.0
    return bool(np.mean(errors < most * of_constant) >= 0.5)
