"""Predictions in the columns and the row order of a competition's sample submission."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from stackweights.combiner.combiner import Combiner
from stackweights.core.dataset import Indices
from stackweights.core.errors import Notice, show, show_all
from stackweights.core.headings import is_named, name_key
from stackweights.files.labels import typed_labels
from stackweights.files.predictions import Columns, Frame, answer_columns, frame_of
from stackweights.files.scores.class_groups import ClassNames
from stackweights.files.scores.ids import sort_keys
from stackweights.files.scores.number_blocks import level_in
from stackweights.files.sources import file_error, show_file
from stackweights.files.tables.numbers import Texts
from stackweights.files.tables.table import Column, Table
from stackweights.inputs.labels import match_classes


class Sample:
    """`wants` is labels or probabilities, for where the sample's own cells do not show which."""

    def __init__(self, table: Table, combiner: Combiner, wants: str | None) -> None:
        self.table = table
        self.combiner = combiner
        self.wants = wants
        self.warnings: list[Notice] = []

    def filled(self, answer: Mapping[str, Any], ids: Mapping[str, Texts]) -> Frame:
        fixed, by_place = answer_columns(answer)
        id_columns = self._id_columns(ids)
        others = [column for column in self.table.columns if column not in id_columns]
        values = self._values(others, fixed, list(by_place.values()))
        rows = self._rows(id_columns, list(ids.values()), len(values[0]))
        cells = {c: np.asarray(own)[rows] for c, own in zip(others, values, strict=True)}
        cells |= {column: column.cells for column in id_columns}
        columns = [(column.name, cells[column]) for column in self.table.columns]
        return frame_of(columns, map(self.table.columns.index, id_columns))

    def _error(self, code: str, problem: str) -> Exception:
        return file_error(self.table.file, code, problem, "like")

    def _id_columns(self, ids: Mapping[str, Texts]) -> list[Column]:
        columns = self.table.columns
        found = [column for name in ids if (column := self.table.find(name))]
        if ids and len(found) == len(ids):
            return found
        if len(ids) > 1:
            problem = f"needs the id columns {show_all(ids)}, among {show_all(self.table.names)}."
            raise self._error("missing_id", f"{problem} Rename them, or check «id_column».")
        named = [column for column in columns if is_named("id", column.name) and column.is_unique]
        is_leading = len(columns) > 1 and columns[0].is_unique and not columns[0].has_fractions
        return named[:1] or columns[: int(is_leading)]

    def _rows(self, columns: Sequence[Column], ids: Sequence[Texts], n_rows: int) -> Indices:
        """[rows of the sample] where each is among the predictions."""
        shown = show_file(self.table.file)
        if not (columns and ids):
            if n_rows != self.table.n_rows:
                problem = f"has {self.table.n_rows:,} rows, for {n_rows:,} predictions."
                raise self._error("length_mismatch", f"{problem} Give both the same rows, or ids.")
            message = f"Without ids on both sides, the rows of {shown} are paired in order."
            self.warnings.append(Notice("joined_by_position", message))
            return np.arange(n_rows)
        pairs = zip(ids, columns, strict=True)
        keys = [np.concatenate(sort_keys([Column.of_arrow("", own), c])) for own, c in pairs]
        codes = np.unique(np.column_stack(keys), axis=0, return_inverse=True)[1].ravel()
        if len(np.unique(codes[:n_rows])) < n_rows:
            problem = "cannot be filled, as the scores repeat an id. Check «id_column»."
            raise self._error("repeated_id", problem)
        places = np.full(len(codes), -1, dtype=np.intp)
        places[codes[:n_rows]] = np.arange(n_rows)
        rows = places[codes[n_rows:]]
        if (rows < 0).any():
            fix = f"No scores have that id, nor {(rows < 0).sum() - 1:,} others. Score every row."
            raise self.table.cell_error("id_mismatch", columns[0], int(rows.argmin()), fix, "like")
        if n_extra := n_rows - len(np.unique(rows)):
            message = f"{n_extra:,} rows have ids that are not in {shown}: left out."
            self.warnings.append(Notice("rows_skipped", message))
        return rows

    def _values(
        self, columns: Sequence[Column], fixed: Columns, by_place: Sequence[Any]
    ) -> list[Any]:
        """For each of the sample's `columns`, the predictions that it stands for."""
        combiner = self.combiner
        places = [self._place(column.name, is_alone=len(columns) == 1) for column in columns]
        if self.wants == "labels" and combiner.problem == "multilabel":
            by_place = list(fixed.values())
        named = {name_key(name): values for name, values in fixed.items()}
        if len(columns) == 1 and places == [None] and "label" in fixed:
            return [self._label_or_probability(columns[0], fixed["label"], by_place)]
        found = [
            by_place[k] if k is not None else named.get(name_key(column.name))
            for column, k in zip(columns, places, strict=True)
        ]
        open_columns = [c for c, values in zip(columns, found, strict=True) if values is None]
        if len(open_columns) == 1 and "prediction" in fixed:
            return [fixed["prediction"] if values is None else values for values in found]
        if open_columns or not columns:
            offered = show_all([*fixed, *(combiner.classes or combiner.levels)])
            names = show_all(column.name for column in open_columns or self.table.columns)
            problem = f"cannot be filled from its columns {names}. Beside the id, it needs columns"
            raise self._error("unknown_column", f"{problem} that are named for {offered}.")
        return found

    def _place(self, heading: str, is_alone: bool) -> int | None:
        """The class or level that a heading names."""
        if levels := self.combiner.levels:
            found = level_in(heading)
            return next(
                (k for k, q in enumerate(levels) if found and round(q, 9) == found[1]), None
            )
        names = ClassNames(self.combiner.classes)
        named = names.split(heading) or names.split_from_start(heading)
        # A lone `is_spam` may ask for the label, though it names a class.
        return None if named is None or (is_alone and self.wants == "labels") else named[1]

    def _label_or_probability(self, column: Column, labels: Any, by_place: Sequence[Any]) -> Any:
        classes = self.combiner.classes
        if len(classes) != 2:
            if self.wants == "probabilities":
                problem = f"has one column, for the probabilities of {len(classes)} classes."
                raise self._error("invalid_shape", f"{problem} Give it a column for each.")
            return labels
        wants = self.wants
        if wants is None:
            seen = [] if column.has_fractions else typed_labels(column).values
            are_classes = bool(seen) and None not in match_classes(seen, classes)
            is_float = any(isinstance(value, float) for value in seen)
            wants = "labels" if are_classes and not is_float else "probabilities"
            if wants == "labels" and column.numbers is not None:
                if len(seen) == 1 and self.combiner.threshold is None:
                    wants = "probabilities"
                message = (
                    f"Column {show(column.name)} of {show_file(self.table.file)} could be for "
                    f"labels or for probabilities, and gets {wants}. Choose with «like_values»."
                )
                self.warnings.append(Notice("values_guessed", message))
        return (
            labels if wants == "labels" else by_place[classes.index(self.combiner.positive_class)]
        )
