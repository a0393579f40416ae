"""Numbers as people and spreadsheets write them.

Arrow reads plain ones. No table reader takes `93.5%` or `(0.5)`, or finds the decimal mark itself.
"""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stackweights.core.dataset import Floats, Mask

Texts: TypeAlias = Any  # a pyarrow array of strings, null where a cell is empty

MISSING = (
    *("", "NA", "na", "N/A", "n/a", "N.A.", "n.a.", "<NA>", "NaN", "nan", "NAN", "-nan", "NaT"),
    *("null", "NULL", "Null", "None", "none", "\\N", "#N/A", "#NUM!", "#DIV/0!", "#VALUE!", "#NV"),
    *("?", "-", "--", "–", "—", "."),
)
# Among words, `None` and `-` are as likely to be categories.
MISSING_WORDS = frozenset(("NA", "N/A", "n/a", "NaN", "nan", "null", "NULL", "<NA>", "#N/A", "?"))
# These patterns mean the same to Python's re and to Arrow's RE2.
_CLEANING = (
    ("[−–]", "-"),
    ("[ \u00a0\u202f]*[$€£¥][ \u00a0\u202f]*", ""),
    (r"^\((.+)\)$", r"-\1"),
    (r"^([0-9.,]+)-$", r"-\1"),
    ("[ \u00a0\u202f]*%$", ""),
    (r"^\+", ""),
)
_GROUPS = {".": "[,'’ \u00a0\u202f]", ",": "[.'’ \u00a0\u202f]"}
_PATTERNS = {
    mark: (
        rf"^-?(([0-9]+|[1-9][0-9]{{0,2}}({group}[0-9]{{3}})+)([{mark}][0-9]*)?|[{mark}][0-9]+)"
        r"([eE][-+]?[0-9]+)?$|^-?(?i:inf|infinity)$"
    )
    for mark, group in _GROUPS.items()
}
_COMPILED = {mark: re.compile(pattern) for mark, pattern in _PATTERNS.items()}
_COMPILED_CLEANING = [(re.compile(pattern), replacement) for pattern, replacement in _CLEANING]
_FULL_WIDTH = re.compile("[０-９]")
_MAY_BE_NUMBER = re.compile(r"\d|inf", re.IGNORECASE)
_PLAIN_FRACTION = re.compile(r"-?0([.,])[0-9]+")
_LONGEST_NUMBER = 400


def marks_that_fit(text: str) -> str:
    """The decimal marks under which `text` is a number: both for `12` and for `1,234`."""
    if len(text) > _LONGEST_NUMBER or not _MAY_BE_NUMBER.search(text):
        return ""
    if plain := _PLAIN_FRACTION.fullmatch(text):
        return plain[1]
    text = unicodedata.normalize("NFKC", text) if _FULL_WIDTH.search(text) else text
    for pattern, replacement in _COMPILED_CLEANING:
        text = pattern.sub(replacement, text)
    return "".join(mark for mark, pattern in _COMPILED.items() if pattern.match(text))


def has_fraction(text: str) -> bool:
    return bool(re.search(r"[.,]\d*[1-9]\d*( ?%|$)|\d[eE]-\d", text) and marks_that_fit(text))


def evident_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark of most of the cells that allow only one."""
    marks = [marks_that_fit(cell) for cell in cells]
    points, commas = marks.count("."), marks.count(",")
    return None if points == commas else "." if points > commas else ","


def parse_numbers(cells: Texts, mark: str | None, is_forced: bool) -> tuple[Floats, Mask]:
    """[n] numbers with NaN for the rest, and [n] which cells are neither numbers nor missing.

    `1,234` is read as the column's other cells suggest, or else by the file's decimal `mark`.
    With no evidence either way it counts as not a number.
    """
    cells = pc.if_else(pc.is_in(cells, pa.array(MISSING)), None, cells)
    if mark != ",":
        try:
            return to_floats(cells), np.zeros(len(cells), dtype=bool)
        except pa.ArrowInvalid:
            pass
    is_wide = pc.match_substring_regex(cells, _FULL_WIDTH.pattern)
    if pc.any(is_wide).as_py():
        cells = pc.if_else(is_wide, pc.utf8_normalize(cells, "NFKC"), cells)
    percentages = to_flags(pc.ends_with(cells, "%"))
    for pattern, replacement in _CLEANING:
        cells = pc.replace_substring_regex(cells, pattern, replacement)
    by_point, by_comma = _read_with(cells, "."), _read_with(cells, ",")
    points, commas = ~np.isnan(by_point), ~np.isnan(by_comma)
    lead = int((points & ~commas).sum() - (commas & ~points).sum())
    if lead and not is_forced:
        mark = "." if lead > 0 else ","
    numbers = np.where(commas & (~points | (mark == ",")), by_comma, by_point)
    if mark is None:
        numbers[points & commas & to_flags(pc.match_substring(cells, ","))] = np.nan
    numbers[percentages] /= 100
    return numbers, np.isnan(numbers) & to_flags(pc.is_valid(cells))


def _read_with(cells: Texts, mark: str) -> Floats:
    fitting = pc.if_else(pc.match_substring_regex(cells, _PATTERNS[mark]), cells, None)
    plain = pc.replace_substring(pc.replace_substring_regex(fitting, _GROUPS[mark], ""), ",", ".")
    return to_floats(plain)


def to_floats(values: Any) -> Floats:
    """[n] from an Arrow column of numbers, with NaN for null."""
    return np.asarray(pc.cast(values, pa.float64(), safe=False).to_numpy(zero_copy_only=False))


def to_flags(values: Any) -> Mask:
    """[n] from an Arrow column of booleans, with False for null."""
    return np.asarray(pc.fill_null(values, False).to_numpy(zero_copy_only=False))
