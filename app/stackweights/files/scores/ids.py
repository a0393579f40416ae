"""Ids as numbers, so that rows can be sorted and matched."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from stackweights.core.dataset import Floats, Indices
from stackweights.files.tables.numbers import Texts
from stackweights.files.tables.table import Column

_EXACT_INTEGERS = 2.0**53


def sort_keys(columns: Sequence[Column]) -> list[Floats]:
    """For each column, [n] numbers that order and equate the ids; NaN where one is missing.

    As numbers, `7`, `007` and `7.0` are one id. As text, shorter ids come first: `r2`, `r10`.
    """
    if all(map(_is_numbered, columns)):
        return [column.numbers for column in columns if column.numbers is not None]
    cells = pa.concat_arrays([column.cells for column in columns])
    keys = _ranks(cells.fill_null("")).astype(np.float64)
    keys[cells.is_null().to_numpy(zero_copy_only=False)] = np.nan
    return np.split(keys, np.cumsum([len(column.cells) for column in columns])[:-1])


def combined_codes(columns: Sequence[Column]) -> Indices:
    """[n] a code, from 0, for each combination of the columns' values."""
    codes = np.zeros(len(columns[0].cells), dtype=np.intp)
    for column in columns:
        words, positions = column.distinct
        codes = np.unique(codes * (len(words) + 1) + positions + 1, return_inverse=True)[1]
    return codes


def ascends(keys: NDArray[Any]) -> bool:
    return bool((keys[1:] > keys[:-1]).all())


def _is_numbered(column: Column) -> bool:
    """Whether the ids are numbers that tell apart all that their spellings do."""
    numbers = column.numbers
    if numbers is None or not (np.abs(numbers) < _EXACT_INTEGERS).all():
        return False
    ordered = numbers if ascends(numbers) else np.sort(numbers)
    n_distinct = 1 + np.count_nonzero(np.diff(ordered))
    return bool(n_distinct == len(numbers) or n_distinct == len(column.distinct[0]))


def _ranks(texts: Texts) -> Indices:
    encoded = texts.dictionary_encode()
    words = pa.table({"length": pc.binary_length(encoded.dictionary), "text": encoded.dictionary})
    order = pc.sort_indices(words, [("length", "ascending"), ("text", "ascending")]).to_numpy()
    ranks: Indices = np.argsort(order)[encoded.indices.to_numpy()]
    return ranks
