"""A model's several files, one for each fold: `oof_lgb_fold0.csv`, `oof_lgb_fold1.csv`, …"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

import numpy as np
import pyarrow as pa

from stackweights.core.headings import name_key
from stackweights.files.names import model_name, split_source_name
from stackweights.files.scores.ids import sort_keys
from stackweights.files.scores.sheets import Sheet
from stackweights.files.scores.structure import is_mere_count
from stackweights.files.tables.table import Column

_FOLD = re.compile(
    r"(?:k?fold|split|(?<![a-z])(?:cv|f|k))[_\-. =]?\d+(?:_?of_?\d+)?", re.IGNORECASE
)
_NUMBER = re.compile(r"\d{4}-\d\d-\d\d|(?:part[_\-. =]?)?\d+", re.IGNORECASE)
_MOST_ROWS = 10**10


def find_families(
    sheets: Sequence[Sheet], allows_gaps: bool, models: Collection[str] | None = None
) -> None:
    """Files belong together if only a number parts their names, and no id is in two of them.

    With a combiner's `models` they may also score the same rows, which are then averaged.
    """
    for pattern in (_FOLD, _NUMBER):
        candidates = defaultdict(list)
        for sheet in sheets:
            if not sheet.is_for_labels and (sheet.free or sheet.forced):
                for name, marker in _names_without(pattern, sheet.table.file):
                    candidates[name].append((sheet, marker))
        for name, members in candidates.items():
            family = [sheet for sheet, _ in members]
            if len({sheet.table.file for sheet in family}) < 2 or any(s.family for s in family):
                continue
            # Where gaps are allowed, `worker1` and `worker2` may have no row in common.
            is_said = pattern is _FOLD or family[0].form == "forecasts" or not members[0][1]
            is_known = models is not None and _is_one_model(name, members, sheets, models, is_said)
            if is_known or ((is_said or not allows_gaps) and _share_no_row(family, is_said)):
                _unite(family, name)


def _names_without(pattern: re.Pattern[str], file: str) -> Iterator[tuple[str, str]]:
    """The file's name without each number in turn, and that number."""
    if given := split_source_name(file)[0]:
        yield f"{given}=", ""
        return
    for found in reversed(list(pattern.finditer(file))):
        before, after = file[: found.start()], file[found.end() :]
        if before[-1:] in ("", "/", "\\"):
            yield before + after.lstrip("_- /\\"), found[0]
        else:
            yield before.rstrip("_-. ") + after, found[0]


def _is_one_model(
    name: str,
    members: Sequence[tuple[Sheet, str]],
    sheets: Sequence[Sheet],
    models: Collection[str],
    is_said: bool,
) -> bool:
    """Unless the combiner knows the files as models of their own."""
    known = {name_key(model) for model in models}
    if is_said:
        markers = [name_key(marker) for _, marker in members if marker]
        return not any(marker in model for marker in markers for model in known)
    own, *others = (_model_in(file) for file in (name, *(sheet.table.file for sheet in sheets)))
    numbered = {_model_in(sheet.table.file) for sheet, _ in members}
    return own in known and own not in others and not numbered & known


def _model_in(file: str) -> str:
    given, path = split_source_name(file)
    return name_key(given or model_name(path.name) or model_name(path.parent.name))


def _share_no_row(family: Sequence[Sheet], is_said: bool) -> bool:
    if all(sheet.id_columns and not is_mere_count(sheet.id_column) for sheet in family):
        keys = [np.unique(own) for own in sort_keys([sheet.id_column for sheet in family])]
        return len(np.unique(np.concatenate(keys))) == sum(map(len, keys))
    # Without ids, only labels that differ show that the files hold different rows.
    if not is_said or not all(sheet.first_with("label") for sheet in family):
        return False
    first, *others = (sheet.label_column.cells for sheet in family)
    if any(map(first.equals, others)):
        return False
    for place, sheet in enumerate(_in_order(family)):
        ids = pa.array(np.arange(sheet.table.n_rows) + place * _MOST_ROWS)
        sheet.made_id = Column.of_arrow("row", ids)
    return True


def _unite(family: Sequence[Sheet], name: str) -> None:
    for place, sheet in enumerate(_in_order(family)):
        sheet.family, sheet.place = name, place


def _in_order(family: Sequence[Sheet]) -> list[Sheet]:
    return sorted(family, key=lambda sheet: (len(sheet.table.file), sheet.table.file))
