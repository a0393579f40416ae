"""A combiner as one SQL query that runs unchanged in SQLite and in Postgres."""

import textwrap
from typing import Any

from numpy.typing import NDArray

from stackweights.core.errors import InputError
from stackweights.exports.program import Program, write_program
from stackweights.exports.sql_steps import Steps
from stackweights.exports.sql_table import (
    Identifiers,
    ScoreTable,
    lay_out_table,
    quote,
    spell,
)
from stackweights.exports.sql_terms import Expression, translate, verbatim
from stackweights.formulas.graph import Node, count_uses
from stackweights.formulas.recipe import Recipe

# In one SELECT of Postgres. SQLite allows 2,000.
_MOST_COLUMNS = 1_664
_INTRODUCTION = """\
A combiner exported by Stackweights, for SQLite 3.38 and Postgres 12 or later.
It gives each row's id, label and class probabilities, or NULLs if a score is missing.
Adding and subtracting 1e-100 keeps tiny scores from raising underflow errors in Postgres.

It reads a table or view named scores, with a column id and these:"""


def to_sql(recipe: Recipe) -> bytes:
    program = write_program(recipe)
    _check_width(recipe, max(len(program.used), len(recipe.classes)))
    table = lay_out_table(recipe, program.used)
    row_id = verbatim("scores.id", "id")
    outputs = {"id": Expression("{}", (row_id,)), **_outputs(recipe, program, table)}
    sources, values = [row_id, *table.sources], list(outputs.values())
    steps = Steps(sources, values, narrow=table.holds_arrays)
    if steps.most_columns > _MOST_COLUMNS and not table.holds_arrays:
        steps = Steps(sources, values, narrow=True)
    _check_width(recipe, max(steps.most_columns, len(outputs)))
    chain = ",\n".join(_write_step(steps, step) for step in range(1, steps.count + 1))
    selected = ",\n".join(f"  {steps.write(value)} AS {name}" for name, value in outputs.items())
    query = f"WITH\n{chain}\nSELECT\n{selected}\nFROM step_{steps.count}\n"
    return (_write_header(recipe, table) + query).encode()


def _outputs(recipe: Recipe, program: Program, table: ScoreTable) -> dict[str, Expression]:
    terms = _translate_all(program, table)
    complete, position = terms[program.complete].item(), terms[program.position].item()
    choices = " ".join(f"WHEN {k} THEN {name}" for k, name in enumerate(_class_literals(recipe)))
    label = Expression("CASE {} {} END", (position, verbatim(choices)))
    identifiers, values = Identifiers(), {"label": label}
    for name, probability in zip(recipe.classes, terms[program.probabilities][0], strict=True):
        values[identifiers.take(f"probability_{spell(name)}")] = probability
    return {
        name: Expression("CASE WHEN {} THEN {} END", (complete, value))
        for name, value in values.items()
    }


def _translate_all(program: Program, table: ScoreTable) -> dict[Node, NDArray[Any]]:
    terms: dict[Node, NDArray[Any]] = {}
    for node in count_uses([program.probabilities, program.position, program.complete]):
        operands = [terms[operand] for operand in node.operands]
        terms[node] = table.scores if node.operation == "scores" else translate(node, operands)
        for term in terms[node].flat:
            if isinstance(term, Expression):
                term.name = term.name or node.name
                term.per_score = min(node.shape) > 1
    return terms


def _class_literals(recipe: Recipe) -> list[str]:
    """A column has one type, so classes of mixed types become text."""
    kinds = set(map(type, recipe.classes))
    if len(kinds) == 1 and str not in kinds:
        return [spell(name).upper() for name in recipe.classes]
    return ["'" + spell(name).replace("'", "''") + "'" for name in recipe.classes]


def _write_step(steps: Steps, step: int) -> str:
    # Without MATERIALIZED both databases paste each column's formula into every use of it.
    handed_on, computed = steps.columns(step)
    lines = [line.rstrip(",") for line in textwrap.wrap(", ".join(handed_on), 92)] + computed
    selected = ",\n    ".join(lines)
    source = f"step_{step - 1}" if step > 1 else "scores"
    return f"step_{step} AS MATERIALIZED (\n  SELECT\n    {selected}\n  FROM {source}\n)"


def _write_header(recipe: Recipe, table: ScoreTable) -> str:
    lines = [*_INTRODUCTION.split("\n"), *(f"  {line}" for line in table.legend)]
    if table.holds_arrays:
        order = ", ".join(quote(spell(name)) for name in recipe.classes)
        lines.append(f"The classes of an array are in this order: {order}")
    return "".join(f"-- {line}".rstrip() + "\n" for line in lines)


def _check_width(recipe: Recipe, columns: int) -> None:
    if columns > _MOST_COLUMNS:
        raise InputError(
            "too_wide_for_sql",
            f"As SQL, {len(recipe.required_models):,} models and {len(recipe.classes):,} "
            f"classes need {columns:,} columns, and Postgres allows {_MOST_COLUMNS:,}. "
            "Fit with «max_models», or export as onnx or python.",
            "format",
        )
