"""Tables that Arrow reads with their types: Parquet, Feather and JSON Lines."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json
import pyarrow.parquet

from stackweights.core.errors import show
from stackweights.core.limits import Limits
from stackweights.files.sources import CHUNK_BYTES, Content
from stackweights.files.tables.lists import list_columns
from stackweights.files.tables.table import Column, Table, check_width
from stackweights.files.tables.text import Text

JSON_REMARKS = re.compile(r"^(#|//|```).*", re.MULTILINE)  # comments, and a chat's code fence
_BATCH_CELLS = 4_000_000
_DELTA_TEXT = frozenset(("DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"))


def read_parquet(content: Content, limits: Limits, spent: int = 0) -> Table:
    with _opened(content, "Parquet") as stream:
        return _table(content, _read_within_limits(content, stream, limits, spent), "Parquet")


def parquet_batches(content: Content, n_cells: int) -> Iterator[Table]:
    with _opened(content, "Parquet") as stream:
        file = pyarrow.parquet.ParquetFile(stream, buffer_size=CHUNK_BYTES, pre_buffer=False)
        check_width(content.name, file.metadata.num_columns)
        rows_before = 0
        for batch in file.iter_batches(max(1, n_cells // max(1, file.metadata.num_columns))):
            table = _table(content, pa.Table.from_batches([batch]), "Parquet")
            yield replace(table, rows_before=rows_before)
            rows_before += batch.num_rows


def read_feather(content: Content, limits: Limits, spent: int = 0) -> Table:
    from pyarrow.dataset import IpcFileFormat

    with _opened(content, "Feather") as stream:
        file = pa.ipc.open_file(stream)
        check_width(content.name, len(file.schema))
        n_rows = IpcFileFormat().make_fragment(stream).count_rows()
        limits.check("cells", n_rows * len(file.schema), "files")
        batches = map(file.get_batch, range(file.num_record_batches))
        return _table(content, _collect(batches, file.schema, limits, spent), "Feather")


def read_json_lines(text: Text, limits: Limits) -> Table:
    content, data = text.content, JSON_REMARKS.sub("", text.read()).encode()
    # Every key becomes a column of all rows, however few of them have it.
    width = len({key[1] for key in re.finditer(rb'[{,]\s*"([^"]*+)"\s*:', data)})
    check_width(content.name, width)
    limits.check("cells", width * data.count(b"\n"), "files")
    reading = pyarrow.json.ReadOptions(block_size=min(len(data) + 1, 2**31 - 1))
    try:
        table = pyarrow.json.read_json(pa.BufferReader(data), reading)
        # Dates stay as they were written, since they may be ids.
        if any(map(pa.types.is_timestamp, table.schema.types)):
            fields = (
                f.with_type(pa.string()) if pa.types.is_timestamp(f.type) else f
                for f in table.schema
            )
            parsing = pyarrow.json.ParseOptions(pa.schema(fields))
            table = pyarrow.json.read_json(pa.BufferReader(data), reading, parsing)
        table = table.flatten()
        is_document = table.num_rows == 1 and all(map(pa.types.is_nested, table.schema.types))
        if not is_document:
            return _table(content, table, "JSON Lines")
        reason = "it is one document"
    except (pa.ArrowException, UnicodeError) as error:
        reason = show(str(error).removeprefix("JSON parse error: "))
    problem = f"is JSON, but no table ({reason}). Give an object for each row, one to a line."
    raise content.error("unsupported_file", problem)


@contextmanager
def _opened(content: Content, form: str) -> Iterator[Any]:
    data = content.data
    try:
        with pa.BufferReader(data) if isinstance(data, bytes) else pa.OSFile(bytes(data)) as stream:
            yield stream
    except (pa.ArrowException, OSError, UnicodeError):
        problem = f"is a damaged {form} file. Save or copy it again."
        raise content.error("damaged_file", problem) from None


def _table(content: Content, table: Any, form: str) -> Table:
    table.validate(full=True)
    pairs = zip(table.column_names, table.columns, strict=True)
    columns = [column for pair in pairs for column in _flatten(*pair)]
    if not table.num_rows or not columns:
        raise content.error("empty_file", "has no rows of numbers or text. Add the rows.")
    return Table(content.name, columns, table.num_rows, form)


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
    return _collect(file.iter_batches(max(1, batch_rows)), file.schema_arrow, limits, spent)


def _collect(batches: Iterable[Any], schema: Any, limits: Limits, spent: int) -> Any:
    kept, cells = [], 0
    for batch in batches:
        spent += sum(map(_unpacked_bytes, batch.columns))
        cells += batch.num_rows * batch.num_columns
        limits.check("unpacked_bytes", spent, "files")
        limits.check("cells", cells, "files")
        kept.append(batch)
    return pa.Table.from_batches(kept, schema)


def _unpacked_bytes(array: Any) -> int:
    if not pa.types.is_dictionary(array.type):
        return int(array.nbytes)
    array.validate(full=True)
    if pa.types.is_primitive(array.type.value_type):
        return 8 * len(array)
    return int(pc.sum(pc.binary_length(array.dictionary).take(array.indices)).as_py() or 0)


def _flatten(name: str, values: Any) -> Iterator[Column]:
    """Plain columns. Lists of one length, as of class scores, give a column for each place."""
    name = "" if re.fullmatch(r"__index_level_\d__", name) else name.strip()
    if pa.types.is_dictionary(values.type):
        values = values.cast(values.type.value_type)
    kind = values.type
    if pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind):
        yield from list_columns(name, values)
    elif pa.types.is_integer(kind) or pa.types.is_floating(kind):
        yield Column.of_arrow(name, values)
    elif not pa.types.is_nested(kind):
        try:
            yield Column.of_arrow(name, pc.cast(values, pa.string()))
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            # Images and other bytes: the column is listed, with nothing to read in it.
            yield Column.of_arrow(name, pa.nulls(len(values), pa.string()))
