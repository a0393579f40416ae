"""Users' tables and array files. Readers load on first use, as they need pyarrow."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from stackweights.files.arrays import read_npz as read_npz
    from stackweights.files.raw_data import RawData as RawData
    from stackweights.files.raw_data import read_raw_data as read_raw_data
    from stackweights.files.roles import FileInput as FileInput
    from stackweights.files.roles import Role as Role
    from stackweights.files.scores.fitting import read_fit_files as read_fit_files
    from stackweights.files.scores.options import FILE_OPTIONS as FILE_OPTIONS
    from stackweights.files.scores.predicting import read_evaluation_files as read_evaluation_files
    from stackweights.files.scores.predicting import read_predict_batches as read_predict_batches
    from stackweights.files.scores.predicting import read_predict_files as read_predict_files
    from stackweights.files.scores.preview import Preview as Preview
    from stackweights.files.scores.preview import preview_files as preview_files
    from stackweights.files.sources import Source as Source
    from stackweights.files.tables.any_table import read_table as read_table
    from stackweights.files.tables.table import Table as Table

_MODULES = {
    "FILE_OPTIONS": "scores.options",
    "FileInput": "roles",
    "Preview": "scores.preview",
    "RawData": "raw_data",
    "Role": "roles",
    "Source": "sources",
    "Table": "tables.table",
    "preview_files": "scores.preview",
    "read_evaluation_files": "scores.predicting",
    "read_fit_files": "scores.fitting",
    "read_npz": "arrays",
    "read_predict_batches": "scores.predicting",
    "read_predict_files": "scores.predicting",
    "read_raw_data": "raw_data",
    "read_table": "tables.any_table",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
