"""Reading the options of `linear`, and refusing what cannot be solved before any work starts."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from stackweights.core.dataset import Indices
from stackweights.core.errors import InputError, LimitError, show
from stackweights.core.fields import Fields
from stackweights.core.limits import Limits
from stackweights.methods.linear.method import Linear
from stackweights.methods.method import Method, Shape
from stackweights.solvers.linear.objective import CONSTRAINTS, LOSSES, PENALTIES, Objective
from stackweights.solvers.linear.tying import BY_TYPE, Custom, Tying

_OPTIONS = ("type", "tying", "loss", "penalty", "l1_ratio", "p", "lambda", "constraint")
_TYPE_OF_NAME = {"type1": 1, "type2": 2, "type3": 3}
_USE_TYPE_2 = "Use type 2, which has one weight for each model and class."

# These solvers factorise a dense matrix of this order.
_MOST_DENSE_WEIGHTS = 5_000
_MOST_GRAM_COLUMNS = 10_000
# Non-zero coefficients of one conic program. A search for lambda solves about fifty.
_MOST_CONIC_COEFFICIENTS = 10_000_000
_MOST_SEARCHED_CONIC_COEFFICIENTS = 2_500_000
# What a term's slack variable or exponential cone costs Clarabel, in coefficients.
_COST_OF_A_TERM = {"hinge": 10, "squared_hinge": 10, "logistic": 100}


def parse(name: str, options: Mapping[str, Any], shape: Shape, limits: Limits) -> Method:
    fields = Fields(options, "method", _OPTIONS)
    kind = _read_type(name, fields)
    objective = read_objective(fields, kind)
    strength = fields.number("lambda", None, above=0.0)
    if strength is not None and not 1e-12 <= strength <= 1e24:
        fields.refuse("lambda", "Give a number from 1e-12 to 1e24.")
    if kind is None:
        tying: Tying = _read_tying(fields.nested("tying", ("A", "b")), shape, limits)
    else:
        tying = BY_TYPE[kind](*shape[1:])
        advice = {1: "Use fewer models.", 2: "Use type 1.", 3: _USE_TYPE_2}[kind]
        limits.check("free_weights", tying.n_free, "method.type", advice)
    if not objective.has_dedicated_solver:
        _check_conic_size(objective, tying, shape, searched=strength is None)
    elif objective.loss == "least_squares" and kind in (3, None):
        _check_gram_size(shape)
    return Linear(kind or tying, objective, strength)


def _read_type(name: str, fields: Fields) -> int | None:
    """None stands for a custom tying."""
    given, implied = fields.integer("type", None, minimum=1, maximum=3), _TYPE_OF_NAME.get(name)
    if given and implied and given != implied:
        fields.refuse("type", f"Method {name} is type {implied}. Remove it, or use method linear.")
    if "tying" not in fields:
        return given or implied or 2
    if given or implied:
        fields.refuse("tying", "It takes the place of a type. Use method linear with no 'type'.")
    return None


def read_objective(fields: Fields, kind: int | None) -> Objective:
    objective = Objective(
        loss=fields.choice("loss", LOSSES, "hinge"),
        penalty=fields.choice("penalty", PENALTIES, "l2"),
        constraint=fields.choice("constraint", CONSTRAINTS, "none"),
        l1_ratio=fields.number("l1_ratio", 0.5, minimum=0.0, maximum=1.0),
        p=fields.number("p", 2.0, minimum=1.0, maximum=100.0),
    )
    for option, penalty in (("l1_ratio", "elastic_net"), ("p", "lp")):
        if option in fields and objective.penalty != penalty:
            fields.refuse(option, f"It needs the penalty {penalty}. Set that, or remove it.")
    if objective.penalty == "lp":
        fields.require("p")
    if objective.constraint == "simplex" and kind != 1:
        fields.refuse("constraint", "Only type 1 has it. Use type 1, or nonnegative.")
    return objective


def _read_tying(fields: Fields, shape: Shape, limits: Limits) -> Custom:
    from scipy import sparse

    _, n_models, n_classes = shape
    n_weights = n_classes * n_models * n_classes
    limits.check(
        "cells", 10 * n_weights, "method.tying", f"A custom tying is too large. {_USE_TYPE_2}"
    )
    fields.require("A")
    matrix = fields.nested("A", ("shape", "rows", "cols", "values"))
    n_columns = _read_column_count(matrix, n_weights, limits)
    values = matrix.array("values")
    if values.ndim != 1 or not values.size:
        matrix.refuse("values", "Give a flat list with at least one number.")
    rows = _read_positions(matrix, "rows", len(values), n_weights)
    columns = _read_positions(matrix, "cols", len(values), n_columns)
    offset = fields.array("b", (n_weights,)) if "b" in fields else np.zeros(n_weights)
    for place, name, numbers in ((matrix, "values", values), (fields, "b", offset)):
        if np.abs(numbers).max() > 1e50:
            place.refuse(name, "Give numbers between -1e50 and 1e50.")
    tied = sparse.csc_array((values, (rows, columns)), shape=(n_weights, n_columns))
    if not tied.count_nonzero():
        matrix.refuse("values", "It leaves no weight free. Give A an entry that is not zero.")
    return Custom(n_models, n_classes, tied, offset)


def _read_column_count(matrix: Fields, n_weights: int, limits: Limits) -> int:
    n_rows, n_columns = matrix.array("shape", (2,))
    if n_rows != n_weights or n_columns < 1 or not n_columns.is_integer():
        raise InputError(
            "invalid_value",
            f"'{matrix.path('shape')}' is [{n_rows:g}, {n_columns:g}]. Give [{n_weights}, columns]:"
            " a row for each class, model and class, and a column for each free weight.",
            matrix.path("shape"),
        )
    limits.check("free_weights", int(min(n_columns, 1e18)), "method.tying", "Tie more together.")
    if n_columns > _MOST_DENSE_WEIGHTS:
        raise LimitError(
            "too_many_free_weights",
            f"A custom tying takes at most {_MOST_DENSE_WEIGHTS:,} columns, not {n_columns:,.0f}. "
            "Tie more weights together, or use type 2 or 3.",
            "method.tying",
        )
    return int(n_columns)


def _read_positions(matrix: Fields, name: str, count: int, size: int) -> Indices:
    positions = matrix.array(name, (count,))
    wrong = (positions < 0) | (positions >= size) | (positions != np.floor(positions))
    if wrong.any():
        raise InputError(
            "invalid_value",
            f"«{matrix.path(name)}» has {positions[wrong][0]:g}. Positions count from 0: "
            f"give whole numbers up to {size - 1}.",
            matrix.path(name),
        )
    return positions.astype(np.intp)


def _check_gram_size(shape: Shape) -> None:
    width = shape[1] * shape[2]
    if width > _MOST_GRAM_COLUMNS:
        raise LimitError(
            "too_many_free_weights",
            f"Least squares across classes takes at most {_MOST_GRAM_COLUMNS:,} scores a row, not "
            f"{width:,}. {_USE_TYPE_2}",
            "method.type",
        )


def _check_conic_size(objective: Objective, tying: Tying, shape: Shape, searched: bool) -> None:
    n_rows, _, n_classes = shape
    is_penalty = objective.simplified().penalty != "l2"
    option = "penalty" if is_penalty else "constraint"
    cause = f"The {option} {show(getattr(objective, option))} needs the general solver"
    fixes = "the l2 penalty with no constraint"
    if tying.n_free > _MOST_DENSE_WEIGHTS:
        raise LimitError(
            "too_large_for_general_solver",
            f"{cause}, which takes at most {_MOST_DENSE_WEIGHTS:,} free weights, not "
            f"{tying.n_free:,}. Use fewer weights (type 2 or type 1), or {fixes}.",
            f"method.{option}",
        )
    if objective.loss == "least_squares":
        return _check_gram_size(shape) if isinstance(tying, Custom) else None
    per_term = 2 * tying.n_entries // n_classes + _COST_OF_A_TERM[objective.loss]
    per_row = (n_classes - 1) * per_term
    most_rows = (
        _MOST_SEARCHED_CONIC_COEFFICIENTS if searched else _MOST_CONIC_COEFFICIENTS
    ) // per_row
    if n_rows > most_rows:
        if searched and n_rows * per_row <= _MOST_CONIC_COEFFICIENTS:
            fixes = f"a given lambda, {fixes}"
        raise LimitError(
            "too_large_for_general_solver",
            f"{cause}, which takes at most {most_rows:,} rows of this shape, not {n_rows:,}. Use "
            f"{fixes}, the least_squares loss, fewer weights (type 2 or type 1), or fewer rows.",
            f"method.{option}",
        )
    return None
