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
_KEY_BYTES = 7


def sort_keys(columns: Sequence[Column]) -> list[Floats]:
    """For each column, [n] numbers that order and equate the ids; NaN where one is missing.

    As numbers, `7`, `007` and `7.0` are one id. As text, shorter ids come first: `r2`, `r10`.
    """
    if all(map(_is_numbered, columns)):
        return [column.numbers for column in columns if column.numbers is not None]
    cells = pa.concat_arrays([column.cells for column in columns])
    texts = cells.fill_null("")
    ranks = _ranks_by_first_bytes(texts)
    keys = (_ranks_by_whole_text(texts) if ranks is None else ranks).astype(np.float64)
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


def _ranks_by_whole_text(texts: Texts) -> Indices:
    encoded = texts.dictionary_encode()
    words = pa.table({"length": pc.binary_length(encoded.dictionary), "text": encoded.dictionary})
    order = pc.sort_indices(words, [("length", "ascending"), ("text", "ascending")]).to_numpy()
    ranks: Indices = np.argsort(order)[encoded.indices.to_numpy()]
    return ranks


def _ranks_by_first_bytes(texts: Texts) -> Indices | None:
    """The same ranks, by sorting integers: the length, and the bytes after the shared prefix.

    None if those do not tell the ids apart.
    """
    first, last = (text.encode() for text in pc.min_max(texts).as_py().values())
    shared = next((i for i, byte in enumerate(first) if byte != last[i]), len(first))
    _, offset_buffer, data = texts.buffers()
    offsets = np.frombuffer(offset_buffer, np.int32, len(texts) + 1, 4 * texts.offset)
    lengths = np.diff(offsets).astype(np.uint64)
    if not 0 < lengths.max() < 256:
        return None
    padded = data.to_pybytes() + bytes(8)
    words: NDArray[Any] = np.ndarray(len(padded) - 7, ">u8", padded, strides=(1,))
    unused_bits = 8 * (_KEY_BYTES - np.minimum(lengths - shared, _KEY_BYTES))
    keys = lengths << 56 | words[offsets[:-1] + shared] >> 8 >> unused_bits
    distinct, ranks = np.unique(keys, return_inverse=True)
    if len(distinct) == len(keys) or lengths.max() <= shared + _KEY_BYTES:
        return ranks
    examples = np.empty(len(distinct), dtype=np.intp)
    examples[ranks] = np.arange(len(ranks))
    return ranks if texts.take(examples[ranks]).equals(texts) else None
