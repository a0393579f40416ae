"""Predictions as a file that is safe to open in a spreadsheet."""

import csv
import io
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet
from numpy.typing import NDArray

from stackweights.core.dataset import Floats, Label
from stackweights.files.tables.numbers import Texts

_BATCH_ROWS = 65_536
_FORMULA = r"^[\t\r]|^ *[-=+@]."
# Ids such as `-x7Kq` must come back as they were, so only those that could act are guarded.
_ACTIVE_FORMULA = r"^ *(=.|[-+@].*[(|!])"
_NUMBER = r"^[-+]?[0-9]+(\.[0-9]*)?([eE][-+]?[0-9]+)?$"


@dataclass(frozen=True, eq=False)
class Predictions:
    ids: Mapping[str, Texts]  # by heading; empty to number the rows from 0
    labels: NDArray[Any]  # [n]
    probabilities: Floats  # [n, N]
    classes: Sequence[Label]

    def to_parquet(self) -> bytes:
        labels = self.labels.astype(str) if self.labels.dtype == object else self.labels
        buffer = io.BytesIO()
        pyarrow.parquet.write_table(self._table([*self._ids(), pa.array(labels)]), buffer)
        return buffer.getvalue()

    def to_csv(self, verbatim: bool) -> Iterator[bytes]:
        """Unless `verbatim`, text that a spreadsheet would run gets a leading apostrophe."""
        headings, labels = pa.array(self._headings()), pa.array(self.labels.astype(str))
        texts = [*self._ids(), labels]
        if not verbatim:
            headings = _guard(headings, _FORMULA)
            texts = [
                *(_guard(ids, _ACTIVE_FORMULA) for ids in texts[:-1]),
                _guard(labels, _FORMULA),
            ]
        header = io.StringIO()
        # csv quotes only the line ends that it is told to write.
        csv.writer(header, lineterminator="\r\n").writerow(headings.to_pylist())
        yield f"{header.getvalue()[:-2]}\n".encode()
        is_special = (pc.any(pc.match_substring_regex(text, '[",\r\n]')).as_py() for text in texts)
        style = "needed" if any(is_special) else "none"
        options = pyarrow.csv.WriteOptions(include_header=False, quoting_style=style)
        for batch in self._table(texts).to_batches(_BATCH_ROWS):
            buffer = io.BytesIO()
            pyarrow.csv.write_csv(batch, buffer, options)
            yield buffer.getvalue()

    @property
    def has_formulas(self) -> bool:
        """Whether `to_csv` guards anything."""
        names = pa.array([*self.ids, *map(str, self.classes)])
        checks = [(names, _FORMULA), *((ids, _ACTIVE_FORMULA) for ids in self.ids.values())]
        return any(pc.any(_is_formula(*check)).as_py() for check in checks)

    def _ids(self) -> list[Texts]:
        return list(self.ids.values()) or [pa.array(np.arange(len(self.labels))).cast(pa.string())]

    def _headings(self) -> list[str]:
        leading = [
            *(name if name not in ("", "label") else "id" for name in self.ids or [""]),
            "label",
        ]
        classes = [str(name) for name in self.classes]
        while set(leading) & set(classes):
            classes = [f"p_{name}" for name in classes]
        return [*leading, *classes]

    def _table(self, leading: Sequence[Any]) -> Any:
        return pa.table([*leading, *map(pa.array, self.probabilities.T)], names=self._headings())


def _is_formula(texts: Texts, pattern: str) -> Any:
    matches = (pc.match_substring_regex(texts, p) for p in (pattern, _NUMBER))
    return pc.and_not(*matches)


def _guard(texts: Texts, pattern: str) -> Texts:
    guarded = pc.binary_join_element_wise("'", texts, "")
    return pc.if_else(_is_formula(texts, pattern), guarded, texts)
