"""A workbook's sheet, which has the titles, padding and totals that its CSV export would have."""

import csv
import io
from dataclasses import replace

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from stackweights.core.errors import Notice, show, show_all
from stackweights.core.limits import Limits
from stackweights.files.sources import Content, show_file
from stackweights.files.tables.delimited import read_delimited
from stackweights.files.tables.table import Table
from stackweights.files.tables.text import Text


def read_workbook(content: Content, limits: Limits, decimal: str | None) -> Table:
    """The visible sheet with the most cells."""
    sizes: dict[str, int] = {}
    try:
        with content.open() as stream, CalamineWorkbook.from_filelike(stream) as book:
            for entry in book.sheets_metadata:
                sheet = book.get_sheet_by_name(entry.name)
                if entry.visible == SheetVisibleEnum.Visible and sheet.height:
                    sizes[entry.name] = sheet.height * sheet.width
            if not sizes:
                raise content.error("empty_file", "has no sheet with cells. Add the rows.")
            name = max(sizes, key=sizes.__getitem__)
            limits.check("cells", sizes.pop(name), "files")
            exported = io.StringIO()
            exported.write("sep=\t\n")
            writer = csv.writer(exported, delimiter="\t")
            for row in book.get_sheet_by_name(name).iter_rows():
                writer.writerow(map(_as_shown, row))
                limits.check("unpacked_bytes", exported.tell(), "files")
    except CalamineError as error:
        problem = f"cannot be read as a workbook ({show(str(error))}). Save the sheet as CSV."
        raise content.error("unsupported_file", problem) from None
    text = Text(Content(content.name, exported.getvalue().encode()), "utf-8")
    table = replace(read_delimited(text, limits, decimal), form=f"workbook, sheet {name}")
    if not sizes:
        return table
    message = f"Sheet {show(name)} of {show_file(content.name)} is read, and not {show_all(sizes)}."
    notice = Notice("sheets_skipped", f"{message} Save each sheet that is needed as a file.")
    return replace(table, warnings=(notice, *table.warnings))


def _as_shown(cell: object) -> object:
    """A workbook keeps 7 as 7.0."""
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell
