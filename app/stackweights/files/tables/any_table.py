"""Any table, by its content."""

import re
from collections.abc import Iterable, Iterator

from stackweights.core.limits import Limits
from stackweights.files.sources import Content, Source, as_it_is, open_source
from stackweights.files.tables.columnar import (
    JSON_REMARKS,
    parquet_batches,
    read_feather,
    read_json_lines,
    read_parquet,
)
from stackweights.files.tables.delimited import delimited_batches, read_delimited
from stackweights.files.tables.table import Table
from stackweights.files.tables.text import Text, as_text
from stackweights.files.tables.workbook import read_workbook


def read_table(
    source: Source, limits: Limits, *, decimal: str | None = None, encoding: str | None = None
) -> Table:
    """Delimited text, ARFF, JSON Lines, Parquet, Feather or a workbook, perhaps packed."""
    return parse_table(open_source(source, limits), limits, decimal=decimal, encoding=encoding)


def parse_table(
    content: Content, limits: Limits, *, decimal: str | None, encoding: str | None, spent: int = 0
) -> Table:
    match content.kind:
        case "parquet":
            return read_parquet(content, limits, spent)
        case "feather":
            return read_feather(content, limits, spent)
        case "workbook":
            return read_workbook(content, limits, decimal)
        case "text":
            text = as_text(content, encoding)
            if _is_json_lines(text):
                return read_json_lines(text, limits)
            return read_delimited(text, limits, decimal)
    raise content.error("unsupported_file", "holds arrays, not a table. Give CSV or Parquet.")


def table_batches(
    source: Source, limits: Limits, decimal: str | None, encoding: str | None, batch_bytes: int
) -> Iterator[Table]:
    """Parquet or delimited text of any size, a batch of rows at a time. Of other kinds, none."""
    content = as_it_is(source, limits)
    tables: Iterable[Table] = ()
    if content.kind == "parquet":
        tables = parquet_batches(content, batch_bytes // 8)
    elif content.kind == "text" and not _is_json_lines(text := as_text(content, encoding)):
        tables = delimited_batches(text, limits, decimal, batch_bytes)
    return (table for table in tables if table.n_rows)


def _is_json_lines(text: Text) -> bool:
    return bool(re.match(r'\s*\{[ \t]*"', JSON_REMARKS.sub("", text.read(2_000))))
