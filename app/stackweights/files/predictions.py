"""Predictions as a file that is safe to open in a spreadsheet."""

import csv
import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet
from numpy.typing import NDArray

from stackweights.files.tables.numbers import Texts
from stackweights.profiles.data import Floats, Label

_BATCH_ROWS = 65_536
_FORMULA = r"^[\t\r]|^ *[-=+@]."
# Ids such as `-x7Kq` must come back as they were, so only those that could act are guarded.
_ACTIVE_FORMULA = r"^ *(=.|[-+@].*[(|!])"
_NUMBER = r"^[-+]?[0-9]+(\.[0-9]*)?([eE][-+]?[0-9]+)?$"


@dataclass(frozen=True, eq=False)
class Predictions:
    id_name: str
    ids: Texts | None  # None to number the rows from 0
    labels: NDArray[Any]  # [n]
    probabilities: Floats  # [n, N]
    classes: Sequence[Label]

    def to_parquet(self) -> bytes:
        buffer = io.BytesIO()
        pyarrow.parquet.write_table(self._table(), buffer)
        return buffer.getvalue()

    def to_csv(self, verbatim: bool) -> Iterator[bytes]:
        """Unless `verbatim`, text that a spreadsheet would run gets a leading apostrophe."""
        table = self._table()
        names, ids, labels = pa.array(table.column_names), table[0], self._label_texts()
        if not verbatim:
            names, labels = _guard(names, _FORMULA), _guard(labels, _FORMULA)
            ids = _guard(ids, _ACTIVE_FORMULA)
        header = io.StringIO()
        # csv quotes only the line ends that it is told to write.
        csv.writer(header, lineterminator="\r\n").writerow(names.to_pylist())
        yield f"{header.getvalue()[:-2]}\n".encode()
        table = table.set_column(0, "id", ids).set_column(1, "label", labels)
        is_special = (
            pc.any(pc.match_substring_regex(c, '[",\r\n]')).as_py() for c in (ids, labels)
        )
        style = "needed" if any(is_special) else "none"
        options = pyarrow.csv.WriteOptions(include_header=False, quoting_style=style)
        for batch in table.to_batches(_BATCH_ROWS):
            buffer = io.BytesIO()
            pyarrow.csv.write_csv(batch, buffer, options)
            yield buffer.getvalue()

    @property
    def has_formulas(self) -> bool:
        """Whether `to_csv` guards anything."""
        names = pa.array([self.id_name, *map(str, self.classes)])
        checks = [(names, _FORMULA), *([] if self.ids is None else [(self.ids, _ACTIVE_FORMULA)])]
        return any(pc.any(_is_formula(*check)).as_py() for check in checks)

    def _label_texts(self) -> Texts:
        return pa.array(self.labels.astype(str))

    def _table(self) -> Any:
        ids = (
            pa.array(np.arange(len(self.labels))).cast(pa.string())
            if self.ids is None
            else self.ids
        )
        labels = self._label_texts() if self.labels.dtype == object else pa.array(self.labels)
        id_name = self.id_name if self.id_name not in ("", "label") else "id"
        headings = [str(name) for name in self.classes]
        while {id_name, "label"} & set(headings):
            headings = [f"p_{heading}" for heading in headings]
        columns = [ids, labels, *map(pa.array, self.probabilities.T)]
        return pa.table(columns, names=[id_name, "label", *headings])


def _is_formula(texts: Texts, pattern: str) -> Any:
    matches = (pc.match_substring_regex(texts, p) for p in (pattern, _NUMBER))
    return pc.and_not(*matches)


def _guard(texts: Texts, pattern: str) -> Texts:
    guarded = pc.binary_join_element_wise("'", texts, "")
    return pc.if_else(_is_formula(texts, pattern), guarded, texts)
