"""The table that a SQL export reads, and users' names as SQL."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stackweights.core.dataset import Indices, Label
from stackweights.exports import sql_terms
from stackweights.exports.program import abstaining_number
from stackweights.exports.sql_terms import Expression, Term
from stackweights.formulas.linear import LinearFormula
from stackweights.formulas.recipe import Recipe

# Postgres cuts a longer identifier short, without an error.
_IDENTIFIER_BYTES = 63
# A Postgres row holds about 1,000 doubles, and the query needs columns of its own beside them.
_MOST_SCORE_COLUMNS = 800


class Identifiers:
    """Quoted column names that stay distinct in both databases; SQLite ignores letter case."""

    def __init__(self, *reserved: str) -> None:
        self._taken = set(reserved)

    def take(self, name: str) -> str:
        printable = "".join(c if c.isprintable() else "_" for c in name) or "_"
        suffix, attempt = "", 1
        while True:
            room = _IDENTIFIER_BYTES - len(suffix)
            candidate = printable.encode()[:room].decode(errors="ignore") + suffix
            if candidate.lower() not in self._taken:
                self._taken.add(candidate.lower())
                return '"' + candidate.replace('"', '""') + '"'
            attempt += 1
            suffix = f"_{attempt}"


def spell(label: Label) -> str:
    return label if isinstance(label, str) else json.dumps(label)


def quote(text: str) -> str:
    """For a comment, which a line break in a name would end."""
    return json.dumps(text) if not text.isprintable() else json.dumps(text, ensure_ascii=False)


@dataclass(frozen=True, eq=False)
class ScoreTable:
    sources: list[Expression]  # its columns, but for the id
    legend: list[str]  # what each column holds
    scores: NDArray[Any]  # [M, N] terms
    holds_arrays: bool


def lay_out_table(recipe: Recipe, used: Indices) -> ScoreTable:
    widths = [1 if _needs_one_score(recipe, j) else recipe.target.width for j in used]
    holds_arrays = sum(widths) > _MOST_SCORE_COLUMNS and recipe.target.width > 1
    abstain = abstaining_number(recipe)
    noun = "class" if recipe.classes else "level"
    identifiers, sources, legend, rows = Identifiers("id"), [], [], []

    def column(name: str, meaning: str) -> Expression:
        identifier = identifiers.take(name)
        legend.append(f"{identifier}: {meaning}")
        # Unqualified, SQLite would take a missing column for a string, and that for 0.
        given = sql_terms.verbatim(f"scores.{identifier}", "m")
        sources.append(given if holds_arrays else sql_terms.score(given))
        return sources[-1]

    for j, width in zip(used, widths, strict=True):
        model, kind = recipe.models[j], recipe.score_types[j]
        what = f"{'vote (1 or 0)' if kind == 'vote' else kind} from model {quote(model)} for"
        row: list[Term]
        if model in recipe.target.by_number:
            number = column(model, f"number from model {quote(model)}")
            row = [sql_terms.score(number) if holds_arrays else number] * recipe.target.width
        elif holds_arrays:
            array = column(model, f"JSON array of the {what} each {noun}")
            row = [_element(array, k) for k in range(recipe.target.width)]
        elif not (recipe.classes or recipe.target.levels):
            row = [column(model, f"prediction of model {quote(model)}")]
        elif width < recipe.target.width:
            given = column(
                model, f"{what} class {quote(spell(recipe.classes[recipe.target.positive]))}"
            )
            # The other class's score would hide an abstention. Here, a vote of 0 or 1 is none.
            if abstain is not None and not (kind == "vote" and abstain in (0, 1)):
                given = Expression("NULLIF({}, {})", (given, abstain))
            row = _both_classes(given, kind, recipe.target.positive)
        else:
            row = [
                column(f"{model}_{name}", f"{what} {noun} {quote(name)}")
                for name in map(spell, recipe.classes or recipe.target.levels)
            ]
        rows.append(row)
    return ScoreTable(sources, legend, np.array(rows, dtype=object), holds_arrays)


def _element(array: Expression, position: int) -> Expression:
    return sql_terms.score(Expression(f"{{}} ->> {position}", (array,)))


def _needs_one_score(recipe: Recipe, model: int) -> bool:
    """Of two classes one score tells all, unless each of two margins has a weight of its own."""
    formula = recipe.formula
    weighs_each_class = isinstance(formula, LinearFormula) and formula.weights.ndim > 1
    is_margin = recipe.score_types[model] == "margin"
    is_binary = recipe.target.has_one_label and len(recipe.classes) == 2
    is_number = recipe.models[model] in recipe.target.by_number
    return is_number or (is_binary and not (is_margin and weighs_each_class))


def _both_classes(given: Term, kind: str, positive: int) -> list[Term]:
    if kind == "margin":
        pair = [sql_terms.multiply(given, -0.5), sql_terms.multiply(given, 0.5)]
    else:
        pair = [sql_terms.subtract(100.0 if kind == "percent" else 1.0, given), given]
    return pair if positive == 1 else pair[::-1]
