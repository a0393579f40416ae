"""How a text file is laid out, from its first lines: delimiter, header and decimal mark.

Arrow and Polars must be told all three. DuckDB's sniffer loses the header under a title, and in
R's write.table.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, pairwise

from stackweights.files.tables.header import Row, find_header, usual_width
from stackweights.files.tables.numbers import evident_mark, has_fraction, marks_that_fit
from stackweights.files.tables.table import check_width
from stackweights.files.tables.text import Text

# Commas come late, since they may be decimal marks; a space stands for any run of blanks.
DELIMITERS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
ONE_COLUMN = "\x1f"
_SAMPLE_SIZES = (1 << 16, 1 << 20, 1 << 24)
_SAMPLE_LINES = 120
_SAMPLE_CELLS = 1_000
_NOT_A_TABLE = "is JSON or markup, not a table. Save it as CSV, or as JSON Lines."
_ARFF_ATTRIBUTE = re.compile(r"""@attribute\s+(?:'(.*?)'|"(.*?)"|([^\s{]+))""", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    names: list[str]
    has_header: bool
    delimiter: str
    skipped_lines: int  # before the first data row
    skipped_text: str
    decimal: str | None  # None when nothing in the sample shows it
    sample: Sequence[Row]  # the first data rows
    is_plain: bool  # whether Arrow can split the rows as they are
    has_quotes: bool = False
    is_arff: bool = False

    @property
    def quote(self) -> str:
        return "'" if self.is_arff and not self.has_quotes else '"'


def find_layout(text: Text) -> Layout:
    content, lines = text.content, _first_lines(text)
    opening = next((line.lstrip().lower() for line in lines if line.strip()[:1] not in "%"), "")
    if opening.startswith("@relation"):
        return _arff_layout(text)
    if re.match(
        r'\[?\s*\{\s*"|\[\s*\[|<\?xml|<!doctype|<html', "".join(lines[:3]).lstrip().lower()
    ):
        raise content.error("unsupported_file", _NOT_A_TABLE)
    # Excel reads and some programs write a first line such as `sep=;`.
    hint = re.fullmatch(r'"?sep=([^"\r\n\w])"?\s*', lines[0], re.IGNORECASE)
    blanked = _without_comments(lines)
    if hint:
        blanked[0] = "\n"
    delimiter = hint[1] if hint and hint[1].isascii() else _find_delimiter(blanked)
    rows, line_counts = _sample_rows(blanked, delimiter)
    if not any(map(any, rows)):
        raise content.error("empty_file", "has no rows. Give a file with rows.")
    check_width(content.name, max(map(len, rows)))
    header = find_header(rows)
    skipped = line_counts[header.first_data_row]
    names = header.names or _names_in_comment(lines[:skipped], delimiter, header.width)
    sample = [row for row in rows[header.first_data_row :] if any(row)]
    body = "".join(lines[skipped:])
    return Layout(
        names=[*(names or ()), *[""] * (header.width - len(names or ()))],
        has_header=names is not None,
        delimiter=delimiter,
        skipped_lines=skipped,
        skipped_text="".join(lines[:skipped]),
        decimal=_find_decimal(sample, delimiter),
        sample=sample,
        is_plain=delimiter != " " and ' "' not in body,
        has_quotes='"' in body,
    )


def _first_lines(text: Text) -> list[str]:
    for size in _SAMPLE_SIZES:
        head = text.read(size)
        lines = list(islice(io.StringIO(head.rstrip("\x1a"), newline=""), _SAMPLE_LINES + 1))
        if len(head) < size or len(lines) > _SAMPLE_LINES // 8:
            break
    if len(head) == size:
        lines.pop()
        if not lines:
            raise text.content.error("unsupported_file", "has no line ends. Save it as CSV.")
    return lines or ["\n"]


def _without_comments(lines: Sequence[str]) -> list[str]:
    """A line with numbers and the usual delimiters is a row, even if its id starts with `#`."""
    shapes = [tuple(map(line.count, ",;\t|")) for line in lines]
    usual = Counter(shapes[len(lines) // 2 :]).most_common(1)[0][0]

    def is_row(line: str, shape: tuple[int, ...]) -> bool:
        return shape == usual and any(map(has_fraction, re.split(r"[,;\t|]", line.strip())[1:]))

    pairs = zip(lines, shapes, strict=True)
    return [
        "\n" if _is_comment(line) and not is_row(line, shape) else line for line, shape in pairs
    ]


def _is_comment(line: str) -> bool:
    """`#` alone also heads a column of row numbers."""
    return bool(re.match(r"#+( [^,;\t|]|\s*$)", line))


def _names_in_comment(lines: Sequence[str], delimiter: str, width: int) -> list[str] | None:
    """numpy.savetxt writes its header as a comment."""
    if not lines or not _is_comment(lines[-1]):
        return None
    rows = _sample_rows([lines[-1].lstrip("# ")], delimiter)[0]
    return list(rows[0]) if rows and len(rows[0]) == width > 1 else None


def _sample_rows(
    lines: Sequence[str], delimiter: str, quote: str = '"'
) -> tuple[list[Row], list[int]]:
    """Trimmed records, and the number of lines before each and after the last."""
    rows: list[Row] = []
    line_counts = [0]
    if delimiter == " ":
        lines = [line.replace("\t", " ").strip() + "\n" for line in lines]
    escape = "\\" if quote == "'" else None
    reader = csv.reader(
        lines, delimiter=delimiter, quotechar=quote, escapechar=escape, skipinitialspace=True
    )
    try:
        for row in reader:
            rows.append([cell.strip().lstrip("\ufeff") for cell in row])
            line_counts.append(reader.line_num)
    except csv.Error:
        pass  # An overlong field: the full read names its line.
    return rows, line_counts


def _find_delimiter(lines: Sequence[str]) -> str:
    filled = [line for line in lines if line.strip()][:60]
    agreement = {}
    for delimiter in DELIMITERS:
        if any(delimiter in line for line in filled):
            rows = [row for row in _sample_rows(filled, delimiter)[0] if any(row)]
            if rows and _separates_columns(rows, delimiter):
                width, late_rows = usual_width(rows), rows[len(rows) // 2 :]
                share = sum(len(row) == width for row in late_rows) / len(late_rows)
                agreement[delimiter] = (min(share, 0.7), _fits_header(rows, delimiter, width))
    spaced = agreement.pop(" ", None)
    return max(agreement, key=agreement.__getitem__, default=" " if spaced else ONE_COLUMN)


def _fits_header(rows: Sequence[Row], delimiter: str, width: int) -> bool:
    """Whether the even rows begin with one that holds no fraction."""
    runs = (row for row, below in pairwise(rows) if len(row) == len(below) == width)
    return not re.search(r"\d[.,]\d", delimiter.join(next(runs, ["0.0"])))


def _separates_columns(rows: Sequence[Row], delimiter: str) -> bool:
    width = usual_width(rows)
    if width == 1:
        return False
    last = [row for row in rows if len(row) == width][-20:]
    has_words = any(len(row) == width and not any(map(marks_that_fit, row)) for row in rows)
    if delimiter == " ":
        # Not `class 1` or `New York`, in a single column.
        has_fractions = any(marks_that_fit(cell) == "." for row in last for cell in row)
        has_ids = len({row[0] for row in last}) == len(last) > 2
        is_numeric = all(map(marks_that_fit, last[-1]))
        return has_fractions or (len(rows[0]) > 1 and (has_ids or is_numeric))
    if delimiter == "," and width == 2 and not has_words and len(rows[0]) == 1:
        # A name above `0,93` is one column with decimal commas.
        return not all("," in marks_that_fit(",".join(row)) for row in last)
    return True


def _find_decimal(sample: Sequence[Row], delimiter: str) -> str | None:
    cells = list(islice((cell for row in sample for cell in row), _SAMPLE_CELLS))
    if mark := evident_mark(cells):
        return mark
    return "," if delimiter == ";" and any("," in c and marks_that_fit(c) for c in cells) else None


def _arff_layout(text: Text) -> Layout:
    content, lines = text.content, io.StringIO(text.read(_SAMPLE_SIZES[-1]), newline="")
    head = list(_until_data(lines))
    matches = (_ARFF_ATTRIBUTE.match(line.strip()) for line in head)
    names = [next(filter(None, match.groups()), "") for match in matches if match]
    check_width(content.name, len(names))
    data = [line for line in islice(lines, _SAMPLE_LINES) if line.strip()[:1] not in "%"]
    if not names or not data or data[0].lstrip().startswith("{"):
        problem = "is an ARFF file with sparse rows, or without attributes or rows. Save it as CSV."
        raise content.error("unsupported_file", problem)
    has_quotes = bool(re.search(r'(^|,)\s*"', "".join(data), re.MULTILINE))
    layout = Layout(names, True, ",", len(head), "".join(head), ".", [], False, has_quotes, True)
    return replace(layout, sample=_sample_rows(data, ",", layout.quote)[0])


def _until_data(lines: Iterable[str]) -> Iterator[str]:
    for line in lines:
        yield line
        if line.strip().lower().startswith("@data"):
            return
