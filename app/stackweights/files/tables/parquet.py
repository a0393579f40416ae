"""Parquet, whose sizes are checked before and while it is unpacked."""

import re
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from stackweights.core.limits import Limits
from stackweights.files.sources import Content
from stackweights.files.tables.table import Column, Table, check_width

_BATCH_CELLS = 4_000_000
_DELTA_TEXT = frozenset(("DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"))


def read_parquet(content: Content, limits: Limits, spent: int = 0) -> Table:
    data = content.data
    try:
        with pa.BufferReader(data) if isinstance(data, bytes) else pa.OSFile(bytes(data)) as stream:
            table = _read_within_limits(content, stream, limits, spent)
        table.validate(full=True)
        columns = [
            c
            for pair in zip(table.column_names, table.columns, strict=True)
            for c in _flatten(*pair)
        ]
    except (pa.ArrowException, OSError, UnicodeError):
        problem = "is a damaged Parquet file. Save or copy it again."
        raise content.error("damaged_file", problem) from None
    if not table.num_rows or not columns:
        raise content.error("empty_file", "has no rows of numbers or text. Add the rows.")
    return Table(content.name, columns, table.num_rows, "Parquet")


def _read_within_limits(content: Content, stream: Any, limits: Limits, spent: int) -> Any:
    metadata = pyarrow.parquet.read_metadata(stream)
    width = metadata.num_columns
    check_width(content.name, width)
    limits.check("cells", metadata.num_rows * max(width, 1), "files")
    groups = [metadata.row_group(i) for i in range(metadata.num_row_groups)]
    limits.check("unpacked_bytes", spent + sum(g.total_byte_size for g in groups), "files")
    chunks = [(j, group.column(j)) for group in groups for j in range(width)]
    # A list in each row holds values that the count of rows does not show.
    limits.check("cells", sum(chunk.num_values for _, chunk in chunks), "files")
    # Kept as dictionaries, a long text that every row repeats can be measured before it is copied.
    # Delta-encoded text cannot be kept so, and is read in batches that fit whatever they hold.
    deltas = [(j, chunk) for j, chunk in chunks if _DELTA_TEXT.intersection(chunk.encodings)]
    longest_row = max((chunk.total_uncompressed_size for _, chunk in deltas), default=1)
    batch_rows = min(_BATCH_CELLS // max(width, 1), limits.unpacked_bytes // max(longest_row, 1))
    dictionaries = sorted(set(range(width)) - {j for j, _ in deltas})
    file = pyarrow.parquet.ParquetFile(stream, metadata=metadata, read_dictionary=dictionaries)
    batches, cells = [], 0
    for batch in file.iter_batches(max(1, batch_rows)):
        spent += sum(map(_unpacked_bytes, batch.columns))
        cells += batch.num_rows * width
        limits.check("unpacked_bytes", spent, "files")
        limits.check("cells", cells, "files")
        batches.append(batch)
    return pa.Table.from_batches(batches, file.schema_arrow)


def _unpacked_bytes(array: Any) -> int:
    if not pa.types.is_dictionary(array.type):
        return int(array.nbytes)
    array.validate(full=True)
    return int(pc.sum(pc.binary_length(array.dictionary).take(array.indices)).as_py() or 0)


def _flatten(name: str, values: Any) -> Iterator[Column]:
    """Plain columns. Lists of one length, as of class scores, give a column for each place."""
    name = "" if re.fullmatch(r"__index_level_\d__", name) else name.strip()
    if pa.types.is_dictionary(values.type):
        values = values.cast(values.type.value_type)
    kind = values.type
    if pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind):
        lengths = pc.unique(pc.list_value_length(values)).to_pylist()
        if len(lengths) == 1 and lengths[0] and pa.types.is_floating(kind.value_type):
            check_width(name, lengths[0])
            for k in range(lengths[0]):
                yield Column.of_arrow(f"{name}_{k}", pc.list_element(values, k))
    elif pa.types.is_integer(kind) or pa.types.is_floating(kind):
        yield Column.of_arrow(name, values)
    elif not pa.types.is_nested(kind):
        try:
            yield Column.of_arrow(name, pc.cast(values, pa.string()))
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            # Images and other bytes: the column is listed, with nothing to read in it.
            yield Column.of_arrow(name, pa.nulls(len(values), pa.string()))
