"""Any table, by its content."""

from stackweights.core.limits import Limits
from stackweights.files.sources import Content, Source, open_source
from stackweights.files.tables.delimited import read_delimited
from stackweights.files.tables.parquet import read_parquet
from stackweights.files.tables.table import Table


def read_table(
    source: Source, limits: Limits, *, decimal: str | None = None, encoding: str | None = None
) -> Table:
    """Delimited text, ARFF or Parquet, perhaps in a gzip or zip."""
    return parse_table(open_source(source, limits), limits, decimal=decimal, encoding=encoding)


def parse_table(
    content: Content, limits: Limits, *, decimal: str | None, encoding: str | None, spent: int = 0
) -> Table:
    if content.kind == "parquet":
        return read_parquet(content, limits, spent)
    if content.kind != "text":
        raise content.error("unsupported_file", "holds arrays, not a table. Give CSV or Parquet.")
    return read_delimited(content, limits, decimal, encoding)
