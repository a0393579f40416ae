"""Users' tables and arrays in, exports out. Readers load on first use, as they need pyarrow."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from stackweights.files.arrays import read_npz as read_npz
    from stackweights.files.raw_data import RawData as RawData
    from stackweights.files.raw_data import read_raw_data as read_raw_data
    from stackweights.files.sources import Source as Source
    from stackweights.files.tables.reading import read_table as read_table
    from stackweights.files.tables.table import Table as Table

_MODULES = {
    "RawData": "raw_data",
    "Source": "sources",
    "Table": "tables.table",
    "read_npz": "arrays",
    "read_raw_data": "raw_data",
    "read_table": "tables.reading",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
