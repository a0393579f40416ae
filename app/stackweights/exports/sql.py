"""A combiner as one SQL query that runs unchanged in SQLite, Postgres and DuckDB."""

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
A combiner exported by Stackweights, for SQLite 3.39, Postgres 12 and DuckDB 1 or later.
It gives each row's id and {outputs}. {gaps}
Adding and subtracting 1e-100 keeps tiny scores from raising underflow errors in Postgres.

It reads a table or view named scores, with a column id and these:"""


def to_sql(recipe: Recipe) -> bytes:
    program = write_program(recipe)
    _check_width(recipe, max(len(program.used), recipe.target.width))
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
    identifiers, target, columns = Identifiers(), recipe.target, {}
    names = [spell(name) for name in target.classes or target.levels]
    if program.decided is not None and target.has_one_label:
        choices = " ".join(
            f"WHEN {k} THEN {name}" for k, name in enumerate(_class_literals(recipe))
        )
        position = terms[program.decided].item()
        columns["label"] = Expression("CASE {} {} END", (position, verbatim(choices)))
    elif program.decided is not None:
        for name, flag in zip(names, terms[program.decided][0], strict=True):
            columns[identifiers.take(f"label_{name}")] = Expression("CAST({} AS INTEGER)", (flag,))
    prefix = "probability" if target.classes else "quantile"
    headings = [identifiers.take(f"{prefix}_{name}") for name in names] or ["prediction"]
    for heading, value in zip(headings, terms[program.values][0], strict=True):
        columns[heading] = Expression("{}", (value,))
    if program.complete is None:
        return columns
    complete = terms[program.complete].item()
    return {
        name: Expression("CASE WHEN {} THEN {} END", (complete, value))
        for name, value in columns.items()
    }


def _translate_all(program: Program, table: ScoreTable) -> dict[Node, NDArray[Any]]:
    terms: dict[Node, NDArray[Any]] = {}
    for node in count_uses(program.outputs):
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
    introduction = _INTRODUCTION.format(
        outputs="its label and probabilities" if recipe.classes else "prediction",
        gaps="A NULL score is a gap." if recipe.skips else "A NULL score gives NULLs.",
    )
    lines = [*introduction.split("\n"), *(f"  {line}" for line in table.legend)]
    if table.holds_arrays:
        order = ", ".join(quote(spell(name)) for name in recipe.classes or recipe.target.levels)
        lines.append(f"The elements of an array are in this order: {order}")
    return "".join(f"-- {line}".rstrip() + "\n" for line in lines)


def _check_width(recipe: Recipe, columns: int) -> None:
    if columns > _MOST_COLUMNS:
        noun = "classes" if recipe.classes else "values"
        raise InputError(
            "too_wide_for_sql",
            f"As SQL, {len(recipe.required_models):,} models and {recipe.target.width:,} {noun} "
            f"need {columns:,} columns, and Postgres allows {_MOST_COLUMNS:,}. "
            "Fit with «max_models», or export as onnx or python.",
            "format",
        )
