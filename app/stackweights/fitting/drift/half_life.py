"""The option `half_life`, as a user gives it and as a combiner states it."""

import math
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

import numpy as np
from pydantic import TypeAdapter

from stackweights.core.dataset import Clock, Dataset, Floats
from stackweights.core.fields import Fields, single

NEVER = math.inf

# Weights must stay above zero, and so must their squares.
_MOST_HALVINGS = 200
_DAY = 86_400


def read_half_life(fields: Fields, clock: Clock | None) -> float | None:
    """In the clock's units; None if it is not given."""
    if "half_life" not in fields:
        return None
    given = single(fields.values["half_life"])
    if isinstance(given, str) and given.strip().lower() == "none":
        return NEVER
    if clock is None:
        fields.refuse("half_life", "It needs «time», to know each row's age. Give that too.")
    span = math.nan
    with suppress(TypeError, ValueError, OverflowError):
        if clock.is_calendar and (isinstance(given, timedelta) or str(given).startswith("P")):
            span = TypeAdapter(timedelta).validate_python(given).total_seconds()
        elif not clock.is_calendar and not isinstance(given, bool):
            span = float(given)
    if not span > 0:
        wanted = "dates, so give an ISO 8601 duration such as P30D or PT12H"
        if not clock.is_calendar:
            wanted = "numbers, so give a number above 0 in the same units"
        fields.refuse("half_life", f"«time» has {wanted}, or 'none'.")
    return span


def stated(half_life: float, clock: Clock) -> float | str:
    """In a form that `read_half_life` reads."""
    if half_life == NEVER:
        return "none"
    if not clock.is_calendar:
        return half_life
    if half_life % _DAY == 0:
        return f"P{half_life // _DAY:.0f}D"
    return str(TypeAdapter(timedelta).dump_python(timedelta(seconds=half_life), mode="json"))


def rounded(span: float, clock: Clock) -> float:
    """To what a person would type."""
    if clock.is_calendar and span >= _DAY:
        return float(round(span / _DAY) * _DAY)
    return float(f"{span:.2g}")


def ages_of(data: Dataset) -> Floats:
    """[n] how long before the latest row each one is."""
    assert data.clock is not None
    assert data.time is not None
    moments = data.clock.moments[data.time]
    return np.asarray(moments.max() - moments)


def faded(data: Dataset, half_life: float) -> Dataset:
    if half_life == NEVER:
        return data
    halvings = np.minimum(ages_of(data), _MOST_HALVINGS * half_life) / half_life
    weights = data.weights * np.exp2(-halvings)
    return replace(data, weights=weights / weights.sum())
