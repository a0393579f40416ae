"""Lists in cells, such as a model's scores for all classes, as a column for each place."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stackweights.files.tables.numbers import MISSING, Texts, to_floats
from stackweights.files.tables.table import Column, Table, check_width

# As Python, NumPy, PyTorch, R and Postgres print them.
_WRAPPING = r"^(?:array|tensor|c)?\(?[\[{(]\s*(.*?)[\s,]*(?:\](?:,[^\]]*)?\)|[\]})])$"
_SCALAR_TYPE = r"np\.\w+\(([^)]*)\)"
_FEWEST_DISTINCT = 20


def list_columns(name: str, lists: Texts) -> list[Column]:
    """None unless they are of one length, and hold fractions or only 0 and 1."""
    lengths = pc.unique(pc.list_value_length(lists)).drop_null().to_pylist()
    kind = lists.type.value_type
    if len(lengths) != 1 or not lengths[0] or not pa.types.is_primitive(kind):
        return []
    is_flag = pa.types.is_integer(kind) and np.isin(to_floats(pc.list_flatten(lists)), (0, 1)).all()
    if not (is_flag or pa.types.is_floating(kind)):
        return []
    check_width(name, lengths[0])
    columns = [Column.of_arrow(f"{name}_{k}", pc.list_element(lists, k)) for k in range(lengths[0])]
    for column in columns:
        column.list_name = name
    return columns


def printed_lists(table: Table, column: Column) -> list[Column]:
    """The places of a column of text such as `[0.1, 0.9]`; none if it holds anything else."""
    if column.numbers is not None:
        return []
    first = next((c for c in column.cells.drop_null()[:9].to_pylist() if c not in MISSING), "")
    if not re.match(_WRAPPING, first, re.DOTALL) or not re.search(r"\d", first):
        return []
    cells = pc.if_else(pc.is_in(column.cells, pa.array(MISSING)), None, column.cells)
    inner = pc.replace_substring_regex(cells, f"(?s){_WRAPPING}", r"\1")
    inner = pc.replace_substring_regex(inner, _SCALAR_TYPE, r"\1")
    try:
        lists = pc.split_pattern_regex(inner, r"[\s,;]+").cast(pa.list_(pa.float64()))
    except pa.ArrowInvalid:
        return []
    lengths = pc.list_value_length(lists)
    if not _are_scores(column, lists):
        return []
    if len(pc.unique(lengths).drop_null()) > 1:
        row = pc.index(pc.equal(lengths, pc.mode(lengths)[0]["mode"]), False).as_py()
        fix = "Give every row a list of the same length, or set «ignore_columns»."
        raise table.cell_error("invalid_shape", column, row, fix, "scores")
    places = list_columns(column.name, lists)
    if len(places) == 1:
        places[0].name, places[0].list_name = column.name, None
    return places


def _are_scores(column: Column, lists: Texts) -> bool:
    """Not classes that are named as ranges, such as `[0, 2.5)`, nor lists of ids."""
    numbers = to_floats(pc.list_flatten(lists))
    n_lists = len(lists) - lists.null_count
    if np.isin(numbers, (0, 1)).all() or np.isclose(numbers.sum(), n_lists, rtol=0.01):
        return True
    is_varied = len(column.distinct[0]) > min(_FEWEST_DISTINCT, n_lists / 2)
    return is_varied and bool((np.floor(numbers) < numbers).any())
