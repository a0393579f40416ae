"""Predictions as a table, and as a file that is safe to open in a spreadsheet."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet
from numpy.typing import ArrayLike

from stackweights.files.tables.numbers import Texts

Frame: TypeAlias = Any  # a pyarrow table
Columns: TypeAlias = dict[str, ArrayLike]  # by heading

_BATCH_ROWS = 65_536
_FORMULA = r"^[\t\r]|^ *[-=+@]."
# Ids such as `-x7Kq` must come back as they were, so only those that could act are guarded.
_ACTIVE_FORMULA = r"^ *(=.|[-+@].*[(|!])"
_NUMBER = r"^[-+]?[0-9]+(\.[0-9]*)?([eE][-+]?[0-9]+)?$"
_ID = {b"role": b"id"}


def answer_columns(answer: Mapping[str, Any]) -> tuple[Columns, Columns]:
    """Of what `/predict` answers: the columns with fixed headings, and one per class or level."""
    fixed: Columns = {}
    places = [str(name) for name in answer.get("classes", ())]
    places = places or [f"q{level}" for level in answer.get("levels", ())]
    values = np.asarray(answer["probabilities" if "labels" in answer else "predictions"], float)
    if "labels" in answer:
        labels = np.asarray(answer["labels"])
        labels = labels.astype(str) if labels.dtype == object else labels
        headings = ["label"] if labels.ndim == 1 else [f"label:{name}" for name in places]
        fixed |= zip(headings, labels.reshape(len(labels), -1).T, strict=True)
    if values.ndim == 1:
        fixed["prediction"] = values
    fixed |= {
        name: np.asarray(answer[name], float) for name in ("lower", "upper") if name in answer
    }
    if "sets" in answer:
        fixed["set"] = [json.dumps(list(one), ensure_ascii=False) for one in answer["sets"]]
    return fixed, dict(zip(places, values.T, strict=True)) if values.ndim > 1 else {}


def answer_frame(answer: Mapping[str, Any], ids: Mapping[str, Texts], first_row: int = 0) -> Frame:
    """Without `ids`, the rows are numbered from `first_row`."""
    fixed, by_place = answer_columns(answer)
    n_rows = len(answer["labels" if "labels" in answer else "predictions"])
    ids = ids or {"": pa.array(np.arange(first_row, first_row + n_rows)).cast(pa.string())}
    id_names = [name if name and name not in fixed else "id" for name in ids]
    while {*id_names, *fixed} & set(by_place):
        by_place = {f"p_{name}": values for name, values in by_place.items()}
    columns = [*zip(id_names, ids.values(), strict=True), *fixed.items(), *by_place.items()]
    return frame_of(columns, id_places=range(len(ids)))


def frame_of(columns: Iterable[tuple[str, Any]], id_places: Iterable[int]) -> Frame:
    names, arrays = zip(*((name, pa.array(values)) for name, values in columns), strict=True)
    fields = [pa.field(name, array.type) for name, array in zip(names, arrays, strict=True)]
    for j in id_places:
        fields[j] = fields[j].with_metadata(_ID)
    return pa.table(list(arrays), schema=pa.schema(fields))


def to_parquet(frames: Iterator[Frame]) -> Iterator[bytes]:
    first, sink = next(frames), _Spout()
    with pyarrow.parquet.ParquetWriter(sink, first.schema) as writer:
        for frame in chain([first], frames):
            writer.write_table(frame)
            yield sink.drain()
    yield sink.drain()


class _Spout(io.RawIOBase):
    def __init__(self) -> None:
        self._pieces: list[bytes] = []

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._pieces.append(bytes(data))
        return len(self._pieces[-1])

    def drain(self) -> bytes:
        pieces, self._pieces = self._pieces, []
        return b"".join(pieces)


class CsvWriter:
    """Unless `verbatim`, text that a spreadsheet would run gets a leading apostrophe."""

    def __init__(self, verbatim: bool) -> None:
        self.verbatim = verbatim
        self.has_guarded = False

    def chunks(self, frames: Iterator[Frame]) -> Iterator[bytes]:
        first = next(frames)
        header = io.StringIO()
        headings = self._guarded(pa.array(first.column_names), _FORMULA)
        # csv quotes only the line ends that it is told to write.
        csv.writer(header, lineterminator="\r\n").writerow(headings.to_pylist())
        yield f"{header.getvalue()[:-2]}\n".encode()
        for frame in chain([first], frames):
            yield from self._rows(frame)

    def _rows(self, frame: Frame) -> Iterator[bytes]:
        style = "none"
        for j, field in enumerate(frame.schema):
            if pa.types.is_boolean(field.type):
                frame = frame.set_column(j, field.name, pc.if_else(frame[j], "True", "False"))
            elif field.name == "label" and pa.types.is_floating(field.type):
                frame = frame.set_column(j, field.name, pa.array(frame[j].to_numpy().astype(str)))
            elif pa.types.is_string(field.type):
                texts = self._guarded(frame[j], _ACTIVE_FORMULA if field.metadata else _FORMULA)
                frame = frame.set_column(j, field.name, texts)
                if pc.any(pc.match_substring_regex(texts, '[",\r\n]')).as_py():
                    style = "needed"
        options = pyarrow.csv.WriteOptions(include_header=False, quoting_style=style)
        for batch in frame.to_batches(_BATCH_ROWS):
            buffer = io.BytesIO()
            pyarrow.csv.write_csv(batch, buffer, options)
            yield buffer.getvalue()

    def _guarded(self, texts: Texts, pattern: str) -> Texts:
        if self.verbatim or not pc.any(matches := pc.match_substring_regex(texts, pattern)).as_py():
            return texts
        is_formula = pc.and_not(matches, pc.match_substring_regex(texts, _NUMBER))
        self.has_guarded |= bool(pc.any(is_formula).as_py())
        return pc.if_else(is_formula, pc.binary_join_element_wise("'", texts, ""), texts)
