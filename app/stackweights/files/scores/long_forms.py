"""Long files that have a row only where a model gave something: crowds' votes, hubs' forecasts."""

import re
from collections.abc import Collection, Sequence

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from stackweights.core.dataset import Floats
from stackweights.core.errors import show, show_all
from stackweights.core.headings import is_named, name_key, rank_as
from stackweights.files.names import model_name
from stackweights.files.scores.ids import combined_codes, sort_keys
from stackweights.files.scores.sheets import Sheet
from stackweights.files.tables.numbers import parse_numbers
from stackweights.files.tables.table import Column

_VOTER = r"(worker|annotator|rater|judge|labell?er|coder|voter|performer|reviewer)(_?(id|name))?"
_ITEM = r"(task|item|question|example|instance|doc|document|image|unit|hit|sample)(_?id)?"
_VOTE = r"labels?|vote|answer|annotation|response|rating|judge?ment|verdict|choice"
_LEVEL = r"output_type_id|quantile|quantile_level|level|tau"
_OBSERVED = r"observation|oracle_value"
_DAY_OBSERVED = r"date|target_(end_)?date"
_MOST_LEVELS = 200


def find_long_form(sheet: Sheet, models: Collection[str]) -> None:
    """Give the roles in such a file. Its rows must bear its headings out."""
    if not sheet.is_for_labels:
        columns = [column for column in sheet.free if column.name not in models]
        _find_forecasts(sheet, columns)
        if sheet.form == "plain":
            _find_votes(sheet, columns)


def _named(columns: Sequence[Column], pattern: str) -> Column | None:
    return next((c for c in columns if re.fullmatch(pattern, name_key(c.name))), None)


def _unnamed_output(columns: Sequence[Column]) -> Column | None:
    """`value`, `prediction` or the like, if there is just one."""
    found = [c for c in columns if c.name and not (model_name(c.name) or is_named("label", c.name))]
    return found[0] if len(found) == 1 else None


def _find_votes(sheet: Sheet, columns: Sequence[Column]) -> None:
    voter = sheet.first_with("model") or _named(columns, _VOTER)
    ids = (c for c in columns if c is not voter and rank_as("id", c.name) == 1)
    item = sheet.first_with("id") or _named(columns, _ITEM) or next(ids, None)
    vote = _named(columns, _VOTE) or _unnamed_output(columns)
    if voter is None or item is None or vote is None or item.is_unique:
        return
    # Beside scores, a column of labels is the truth, and the same in all rows of an id.
    is_constant = _n_distinct([item, vote]) == _n_distinct([item])
    is_truth = is_constant and any(column.has_fractions for column in columns if column is not vote)
    is_crowd = bool(_named([voter], _VOTER))
    if is_truth or not (is_crowd or (is_named("label", vote.name) and not is_constant)):
        return
    if _n_distinct([item, voter]) < 0.8 * sheet.table.n_rows:
        return
    sheet.form = "votes" if is_crowd else "plain"
    sheet.claim(voter, "model")
    if item not in sheet.roles:
        sheet.claim(item, "id")
    if not sheet.forced:
        sheet.forced[vote] = (None, None)
    for column in sheet.free:
        if not any(is_named(role, column.name) for role in ("label", "fold", "weight")):
            sheet.ignore(column, "not the vote")


def _n_distinct(columns: Sequence[Column]) -> int:
    return int(combined_codes(columns).max()) + 1


def _find_forecasts(sheet: Sheet, columns: Sequence[Column]) -> None:
    level = _named(columns, _LEVEL)
    numeric = [c for c in columns if c is not level and c.numbers_or_nan is not None]
    value = _named(numeric, "forecast") or _unnamed_output(numeric)
    if level is None or (value is None and not sheet.forced):
        return
    levels = _levels(sheet, level)
    given = levels[~np.isnan(levels)]
    n_levels = len(np.unique(given))
    is_sure = name_key(level.name) != "level" and n_levels <= _MOST_LEVELS
    if not (n_levels and ((given > 0) & (given < 1)).all()):
        return
    if not is_sure and not 1 < n_levels <= min(_MOST_LEVELS, len(given) / 4):
        return
    sheet.form = "forecasts"
    sheet.claim(level, "level")
    if value is not None and not sheet.forced:
        sheet.forced[value] = (None, None)
    if n_others := len(levels) - len(given):
        sheet.warn("rows_skipped", f"{n_others:,} rows of {sheet.shown} are no quantiles: skipped.")
    has_ids = sheet.first_with("id") is not None
    for column in sheet.free:
        if _is_observed(column):
            if sheet.first_with("label") is None:
                sheet.claim(column, "label")
        elif column.has_fractions or column.is_unique or name_key(column.name) == "output_type":
            if not is_named("weight", column.name):
                sheet.ignore(column, "not the forecast")
        elif not has_ids and not any(
            is_named(role, column.name) for role in ("model", "fold", "weight")
        ):
            sheet.claim(column, "id")


def _is_observed(column: Column) -> bool:
    """A hub's `target` is text: the name of what is forecast."""
    is_so_named = rank_as("label", column.name) in (0, 1) or _named([column], _OBSERVED)
    return bool(is_so_named) and column.numbers_or_nan is not None


def row_levels(sheet: Sheet) -> Floats:
    """[rows] of a file of forecasts; NaN for means, samples and the like."""
    return _levels(sheet, sheet.all_with("level")[0])


def _levels(sheet: Sheet, column: Column) -> Floats:
    words, codes = column.distinct
    levels = np.append(parse_numbers(words, None, False)[0].round(9), np.nan)[codes]
    return np.where(_are_quantiles(sheet), levels, np.nan)


def _are_quantiles(sheet: Sheet) -> NDArray[np.bool_]:
    kind = sheet.table.find("output_type")
    if kind is None:
        return np.ones(sheet.table.n_rows, dtype=bool)
    return np.asarray(pc.equal(pc.utf8_lower(kind.cells.fill_null("")), "quantile"))


def claim_observations(sheet: Sheet) -> None:
    """The label column in a hub's file of what came to pass."""
    if sheet.first_with("label") is None:
        # Counts without a repeat have been taken for ids.
        columns = [*sheet.free, *sheet.all_with("id", "ignored")]
        found = next(filter(_is_observed, columns), _named(columns, "value"))
        if found is None:
            problem = f"has no observations among {show_all(sheet.table.names)}."
            fix = "Name them with «label_column»."
            raise sheet.error("labels_not_found", f"{problem} {fix}", "label_column")
        sheet.claim(found, "label")


def look_up_truth(forecasts: Sheet, observed: Sheet) -> Floats:
    """[rows] Many forecasts are of one observation, so only the ids that both files have count."""
    others = [column for column in observed.table.columns if column is not observed.label_column]
    pairs = []
    for column in forecasts.id_columns:
        is_day = name_key(column.name) != "date" and _named([column], _DAY_OBSERVED)
        twin = _named(others, re.escape(name_key(column.name)))
        if twin := twin or (_named(others, _DAY_OBSERVED) if is_day else None):
            pairs.append((column, twin))
    values = observed.table.numbers_of(observed.label_column, "labels")
    is_usable = ~np.isnan(values) & (_are_quantiles(observed) | ~_are_quantiles(observed).any())
    keys = [np.nan_to_num(np.concatenate(sort_keys(pair)), nan=np.inf) for pair in pairs]
    n_rows = forecasts.table.n_rows
    truth = np.full(n_rows + len(values), np.nan)
    if keys:
        codes = np.unique(np.column_stack(keys), axis=0, return_inverse=True)[1].ravel()
        truth[codes[n_rows:][is_usable]] = values[is_usable]
        if (differs := is_usable & (truth[codes[n_rows:]] != values)).any():
            shared = show_all(column.name for column, _ in pairs)
            fix = f"Another row with the same {shared} has another value. Keep one of them."
            row = int(differs.argmax())
            raise observed.table.cell_error(
                "repeated_id", observed.label_column, row, fix, "labels"
            )
        truth = truth[codes[:n_rows]]
    if np.isnan(truth).all():
        ids = show_all(column.name for column in forecasts.id_columns)
        problem = f"has no row for any forecast in {forecasts.shown}, whose ids are {ids}."
        fix = f"Give {show(observed.label_column.name)} beside ids of those names and spellings."
        raise observed.error("id_mismatch", f"{problem} {fix}", "labels")
    for _, twin in pairs:
        observed.claim(twin, "id")
    return truth
