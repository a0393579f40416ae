"""Files in, the scores that fitted combiners need out."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from stackweights.combiner.combiner import Combiner
from stackweights.core.dataset import Floats
from stackweights.core.errors import show_all
from stackweights.core.headings import name_key
from stackweights.core.limits import Limits
from stackweights.files.roles import FileInput, RequestFields
from stackweights.files.scores import bundles, targets, values
from stackweights.files.scores.blocks import find_blocks
from stackweights.files.scores.classes import refuse_unknown_classes
from stackweights.files.scores.families import find_families
from stackweights.files.scores.gaps import Gaps
from stackweights.files.scores.joining import join, parts_to_join
from stackweights.files.scores.label_columns import claim_label_columns, mark_labels_file
from stackweights.files.scores.loading import load, sheet_of_table
from stackweights.files.scores.naming import Model, find_models, match_names
from stackweights.files.scores.number_blocks import find_number_blocks
from stackweights.files.scores.options import FileOptions, refuse_row_fields, split_options
from stackweights.files.scores.parts import Part
from stackweights.files.scores.row_values import (
    as_input,
    joined_truth,
    row_fields,
    spelled_labels,
)
from stackweights.files.scores.setting import Setting
from stackweights.files.scores.sheets import Sheet
from stackweights.files.scores.structure import find_structure
from stackweights.files.sources import Source
from stackweights.files.tables.any_table import table_batches
from stackweights.files.tables.table import Table

BATCH_BYTES = 16 << 20


def read_predict_files(
    sources: Sequence[Source], combiner: Combiner, options: Mapping[str, object], limits: Limits
) -> FileInput:
    """The scores of the models that `combiner` needs, in the order of their first file's rows."""
    file_options, fields = split_options(options)
    sheets, found_bundles = load(sources, file_options, limits)
    if found_bundles:
        return bundles.for_prediction(found_bundles, sheets, file_options, fields, combiner, limits)
    return _Matching(sheets, [combiner], file_options, fields, limits).read()


def read_predict_batches(
    sources: Sequence[Source],
    combiner: Combiner,
    options: Mapping[str, object],
    limits: Limits,
    batch_bytes: int = BATCH_BYTES,
) -> Iterator[FileInput]:
    """The same in batches, if a large file has all of a row's scores in one line."""
    file_options, fields = split_options(options)
    first = sources[0]
    path = first[1] if isinstance(first, tuple) else first
    is_large = isinstance(path, Path) and path.is_file() and path.stat().st_size > batch_bytes
    if len(sources) == 1 and is_large:
        tables = table_batches(
            first, limits, file_options.decimal, file_options.encoding, batch_bytes
        )
        if (table := next(tables, None)) is not None:
            matching = _Matching([sheet_of_table(table)], [combiner], file_options, fields, limits)
            if matching.has_lone_rows:
                found = matching.read()
                yield replace(found, forms={table.file: f"in batches; {table.form}"})
                yield from map(matching.read_more, tables)
                return
    yield read_predict_files(sources, combiner, options, limits)


def read_evaluation_files(
    sources: Sequence[Source],
    combiners: Sequence[Combiner],
    options: Mapping[str, object],
    limits: Limits,
) -> FileInput:
    """The scores that any of `combiners` needs, with the rows' labels, groups, time and weights."""
    file_options, fields = split_options(options)
    sheets, found_bundles = load(sources, file_options, limits)
    if found_bundles:
        return bundles.for_evaluation(
            found_bundles, sheets, file_options, fields, combiners, limits
        )
    return _Matching(sheets, combiners, file_options, fields, limits, needs_labels=True).read()


class _Matching:
    """Finds the combiners' models in the sheets."""

    def __init__(
        self,
        sheets: Sequence[Sheet],
        combiners: Sequence[Combiner],
        options: FileOptions,
        fields: RequestFields,
        limits: Limits,
        needs_labels: bool = False,
    ) -> None:
        refuse_row_fields(fields)
        self.sheets = sheets
        self.combiners = combiners
        self.options = options
        self.fields = fields
        self.limits = limits
        self.needs_labels = needs_labels
        self.target = combiners[0]._recipe.target
        pairs = (zip(one.models, one.score_types, strict=True) for one in reversed(combiners))
        self.kinds: dict[str, str | None] = {name: kind for own in pairs for name, kind in own}
        if needs_labels:
            mark_labels_file(sheets)
        find_structure(sheets, options, self.kinds, needs_labels)
        self.gaps = _gaps(combiners[0], fields, sheets)

    @property
    def has_lone_rows(self) -> bool:
        """Whether no row is joined or averaged with another."""
        sheet = self.sheets[0]
        is_listed_in_rounds = any(column.name.lower() == "row_ids" for column in sheet.id_columns)
        return not (sheet.all_with("model", "repeat", "fold", "level") or is_listed_in_rounds)

    def read(self) -> FileInput:
        sheets, gaps, limits = self.sheets, self.gaps, self.limits
        self._read_labels()
        gaps.blank_scores(sheets, self.target.classes)
        find_families(sheets, gaps.are_allowed, self.kinds)
        offered, parts = self._offered()
        models = self._match(offered)
        needed = {part for model in models.values() for part, _ in model.pieces}
        if gaps.are_allowed:
            # A row that only an unneeded model scored still gets its prediction.
            needed |= {part for part in parts if part.sheet.id_columns}
        used = [part for part in parts if part in needed or part.sheet.truth is not None]
        placed = join(used, self.options.by_position, True, gaps.are_allowed)
        limits.check("cells", placed[0].n_slots * len(models) * self.target.width, "files")
        for model in offered:
            for part, block in model.pieces:
                for column in block.columns.values():
                    part.sheet.ignore(column, "the combiner does not need it")
        joined = dict(zip(used, placed, strict=True))
        self.models = {
            name: Model([(joined[part], block) for part, block in model.pieces], model.names)
            for name, model in models.items()
        }
        return self._input(self.models, sheets, placed)

    def read_more(self, table: Table) -> FileInput:
        """Further rows of the one file that was read, whose columns keep their roles."""
        first, sheet = self.sheets[0], sheet_of_table(table)
        if sheet.table.names != first.table.names:
            problem = f"has other lists from data row {table.rows_before + 1:,} on."
            raise sheet.error("invalid_shape", f"{problem} Give every row the same.", "scores")
        twins = dict(zip(first.table.columns, sheet.table.columns, strict=True))
        sheet.roles = {twins[column]: first.roles[column] for column in first.id_columns}
        self.gaps.blank_scores([sheet], self.target.classes)
        part = Part(sheet, slice(None), n_slots=table.n_rows, n_filled=table.n_rows)
        models = {}
        for name, model in self.models.items():
            columns = {k: twins[column] for k, column in model.block.columns.items()}
            predicted = model.block.predicted and twins[model.block.predicted]
            block = replace(model.block, columns=columns, predicted=predicted)
            models[name] = Model([(part, block)], model.names)
        return self._input(models, [sheet], [part])

    def _read_labels(self) -> None:
        sheets, target = self.sheets, self.target
        if not self.needs_labels:
            claim_label_columns(sheets, are_needed=False)
            return
        are_numbers, sets = targets.claim_labels(sheets, target.problem)
        self.gaps.blank_labels(sheets, target.classes)
        if are_numbers:
            targets.read_number_truth(sheets, self.gaps)
        elif sets:
            targets.read_set_truth(sets, target.classes, self.gaps)
        else:
            truth = targets.read_class_labels(sheets, target, self.gaps, self.limits)
            targets.set_class_truth(truth, target.classes)

    def _offered(self) -> tuple[list[Model], list[Part]]:
        scoring = [sheet for sheet in self.sheets if not sheet.is_for_labels]
        is_one_of_several = len({sheet.family or sheet for sheet in scoring}) > 1
        labels = (c for s in self.sheets if s.is_for_labels for c in s.all_with("label"))
        label_names = {name_key(column.name) for column in labels}
        self.setting = Setting(
            self.target, is_one_of_several, self.gaps.are_allowed, label_names, self.kinds
        )
        if self.setting.has_one_class_per_row:
            refuse_unknown_classes(scoring, self.setting.names, "the combiner's")
        find = find_blocks if self.target.classes else find_number_blocks
        blocks = {sheet: find(sheet, self.setting) for sheet in scoring}
        parts = parts_to_join(self.sheets, self.limits)
        return find_models(parts, blocks, is_one_of_several), parts

    def _match(self, offered: Sequence[Model]) -> dict[str, Model]:
        """With gaps any model may be absent, and any may stand in for another."""
        models: dict[str, Model] = {}
        for one in self.combiners:
            recipe = one._recipe.skipping(self.gaps.are_allowed)
            wanted = [
                name for name, is_read in zip(one.models, recipe.consulted, strict=True) if is_read
            ]
            models |= match_names(offered, one.models, wanted, () if recipe.skips else wanted)
            if absent := [name for name in one.required_models if name not in models]:
                message = f"No file has scores of {show_all(absent)}, so that counts as a gap."
                self.sheets[0].warn("model_absent", f"{message} If it is there, check its name.")
        if self.needs_labels:
            n_rows = {model.part.size for model in models.values()}
            spare = match_names(offered, list(self.kinds), list(self.kinds), ())
            models = {
                n: m for n, m in spare.items() if m.part.size in n_rows and self._is_sound(m)
            } | models
        return models

    def _is_sound(self, model: Model) -> bool:
        """A model that no combiner needs is worth scoring, but not worth an error."""
        columns = model.block.columns
        takes_one = (
            model.block.is_vote or self.setting.takes_lone_numbers or not self.target.classes
        )
        is_complete = takes_one if None in columns else len(columns) == self.target.width
        cells = (column.numbers for _, block in model.pieces for column in block.columns.values())
        return is_complete and all(own is not None and np.isfinite(own).all() for own in cells)

    def _input(
        self, models: Mapping[str, Model], sheets: Sequence[Sheet], parts: Sequence[Part]
    ) -> FileInput:
        cells = parts[0].n_slots * len(models) * self.target.width
        scores: dict[str, Floats] = values.Scorer(self.setting, self.kinds).all_scores(
            models, cells
        )
        for name, model in models.items():
            values.check_finite(model, scores[name], self.gaps.are_allowed)
            if self.kinds[name] in ("probability", "percent"):
                values.warn_of_hard_labels(name, model, scores[name])
        fields = self.fields | {"scores": scores}
        if self.gaps.are_implied:
            fields["missing"] = "skip"
        if self.needs_labels and (truth := joined_truth(parts)) is not None:
            by_row = {name: own for name, own in row_fields(parts).items() if name != "folds"}
            fields |= by_row | {"labels": spelled_labels(truth, self.setting)}
        return as_input(fields, sheets, parts)


def _gaps(combiner: Combiner, fields: RequestFields, sheets: Sequence[Sheet]) -> Gaps:
    """The request's `missing` and `abstain` override the fit's."""
    recipe = combiner._recipe
    kept = {"missing": "skip" if recipe.skips else None, "abstain": recipe.abstain}
    given = fields if fields.get("missing") == "error" else kept | fields
    return Gaps.of(given, sheets if recipe.gaps else ())
