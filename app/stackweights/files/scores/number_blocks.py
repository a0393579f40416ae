"""Which columns are which model's estimates of a number, or of its quantiles."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from stackweights.core.errors import show, show_all
from stackweights.core.headings import is_named, name_key
from stackweights.files.names import says_prediction, says_score
from stackweights.files.scores.evidence import agrees, without_measures
from stackweights.files.scores.long_forms import row_levels
from stackweights.files.scores.other_labels import is_doubtful_id
from stackweights.files.scores.setting import USE_IT, Block, Setting
from stackweights.files.scores.sheets import Sheet
from stackweights.files.tables.table import Column
from stackweights.inputs.level_columns import do_rise

# `lgb_0.1`, `lgb_q0.1`, `lgb_q10`, `lgb_p2.5` and `lgb 10%`, or the same with no model.
_LEVEL = re.compile(
    r"(?P<stem>.*?)(?:^|[\W_]+)(?:(?:q|quantile|p|percentile)[_ ]?)?"
    r"(?:(?<![\d.])(?P<share>0?\.\d+)(?!%)|(?<![\d.])(?P<percent>\d\d?(?:\.\d+)?)%?)[)\]]?",
    re.IGNORECASE | re.DOTALL,
)


def find_levels(sheets: Sequence[Sheet], is_declared: bool) -> tuple[float, ...]:
    """Undeclared, only columns that rise with their level count: `ridge_0.1` may be a model."""
    levels: set[float] = set()
    for sheet in sheets:
        if sheet.form == "forecasts":
            levels.update(np.unique(row_levels(sheet)).tolist())
        for columns in _by_level(sheet).values():
            if is_declared or _rise([columns[level] for level in sorted(columns)]):
                levels.update(columns)
    return tuple(sorted(level for level in levels if 0 < level < 1))


def _by_level(sheet: Sheet) -> dict[str, dict[float, Column]]:
    found: dict[str, dict[float, Column]] = defaultdict(dict)
    arrays = {column for matrix in (sheet.matrices | sheet.lists).values() for column in matrix}
    for column in sheet.free:
        named = level_in(column.name)
        if named and column.numbers_or_nan is not None and column not in arrays:
            found[named[0]].setdefault(named[1], column)
    return found


def level_in(heading: str) -> tuple[str, float] | None:
    """The rest of the heading, and the level that ends it."""
    named = _LEVEL.fullmatch(heading)
    level = named and float(named["share"] or float(named["percent"]) / 100)
    return (named["stem"], round(level, 9)) if named and level else None


def _rise(columns: Sequence[Column]) -> bool:
    if len(columns) < 2 or not re.search(r"[q%p.]", columns[0].name[-12:], re.IGNORECASE):
        return False
    return do_rise([c.numbers_or_nan for c in columns if c.numbers_or_nan is not None])


def find_number_blocks(sheet: Sheet, setting: Setting) -> list[Block]:
    levels = setting.target.levels
    # With one level, a model's only column need not name it.
    is_named_by_level = len(levels) > 1 or any(
        round(q, 9) in own for own in _by_level(sheet).values() for q in levels
    )
    if is_named_by_level and sheet.form != "forecasts":
        return _quantile_blocks(sheet, setting)
    blocks = [
        Block(
            model or column.name, model or setting.stem_of(column.name), {None: column}, False, True
        )
        for column, (model, _) in sheet.forced.items()
    ]
    _reclaim_ids(sheet, setting)
    is_alone = len(sheet.free) == 1 and not blocks
    for column in sheet.free:
        reason = (
            None if is_alone or setting.expects(column.name) else _why_no_estimate(sheet, column)
        )
        if reason is None:
            blocks.append(Block(column.name, setting.stem_of(column.name), {None: column}))
        elif reason in ("text", "constant") or setting.models is not None:
            sheet.ignore(column, reason)
        else:
            sheet.ignore_aloud(column, reason)
    return without_measures(sheet, blocks, setting)


def _reclaim_ids(sheet: Sheet, setting: Setting) -> None:
    """Rounded prices have no repeats either."""
    doubtful = [
        c for c in sheet.table.columns if is_doubtful_id(sheet, c) and c.numbers is not None
    ]
    is_all_there_is = len(doubtful) == 1 and not sheet.free and not sheet.forced
    for column in doubtful:
        is_meant = name_key(column.name) in setting.label_names or setting.expects(column.name)
        is_near = sheet.truth is not None and agrees(column.values(), sheet.truth)
        if is_all_there_is or is_meant or is_near:
            del sheet.roles[column]


def _why_no_estimate(sheet: Sheet, column: Column) -> str | None:
    numbers = column.numbers
    if is_named("label", column.name) and sheet.truth is None and len(sheet.free) > 1:
        return f"named as the labels are; {USE_IT}"
    if column.has_fractions or column.holds_broken_fractions:
        return None
    if numbers is None:
        return "text"
    if column.is_empty:
        return "empty"
    if np.fmin.reduce(numbers) == np.fmax.reduce(numbers):
        return "constant"
    references = [c.values() for c in sheet.free if c.has_fractions]
    references = references if sheet.truth is None else [sheet.truth]
    is_near = not references or any(agrees(numbers, other, 0.1) for other in references)
    is_said = says_prediction(column.name) or says_score(column.name)
    return None if is_near or is_said else f"whole numbers unlike the labels; {USE_IT}"


def _quantile_blocks(sheet: Sheet, setting: Setting) -> list[Block]:
    places = {round(level, 9): k for k, level in enumerate(setting.target.levels)}
    named = _by_level(sheet)
    for column, (model, level) in sheet.forced.items():
        if not re.fullmatch(r"0?\.\d+", level or "") or round(float(level or 0), 9) not in places:
            problem = f"needs a level for {show(column.name)}, one of {show_all(places)}."
            fix = "Give «score_columns» as «COLUMN=MODEL:LEVEL», and all levels in «levels»."
            raise sheet.error("invalid_value", f"{problem} {fix}", "score_columns")
        named[model or column.name][round(float(level or 0), 9)] = column
    blocks = []
    for stem, by_level in named.items():
        columns: dict[int | None, Column] = {
            places[q]: by_level[q] for q in by_level if q in places
        }
        if columns:
            blocks.append(Block(stem, setting.stem_of(stem), columns))
    for name, matrix in (sheet.matrices | sheet.lists).items():
        if set(matrix) <= set(sheet.free):
            if len(matrix) != len(places):
                problem = f"has {len(matrix)} numbers in each row, for {len(places)} levels."
                raise sheet.error("invalid_shape", f"{problem} Check «levels».", "levels")
            blocks.append(Block(name, setting.stem_of(name), dict(enumerate(matrix))))
    taken = {column for block in blocks for column in block.columns.values()}
    for column in sheet.free:
        if column not in taken:
            is_aloud = column.has_fractions and setting.models is None
            (sheet.ignore_aloud if is_aloud else sheet.ignore)(
                column, "it names none of the levels"
            )
    return blocks
