import datetime
import decimal
import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet
import pytest

from stackweights.core.errors import InputError, LimitError
from stackweights.core.limits import Limits
from stackweights.files import read_table
from support.file_cases import FORMATS


def as_parquet(columns, **options):
    buffer = io.BytesIO()
    pyarrow.parquet.write_table(pa.table(columns), buffer, compression="zstd", **options)
    return "t.parquet", buffer.getvalue()


def test_every_plain_type_is_read():
    columns = {
        "id": [2**62 + 1, 2**62 + 2],
        "half": np.array([0.5, 0.25], dtype=np.float16),
        "gaps": [None, 0.5],
        "exact": [decimal.Decimal("0.10"), decimal.Decimal("0.25")],
        "flag": [True, False],
        "kind": pa.array(["cat", "dog"]).dictionary_encode(),
        "code": pa.array([3, 4]).dictionary_encode(),
        "day": [datetime.date(2024, 1, 31), datetime.date(2024, 2, 1)],
        "rf": [[0.1, 0.9], [0.8, 0.2]],
        "image": [b"\xff\xd8", b"\xff\xd9"],
        "nested": [{"a": 1}, {"a": 2}],
    }
    table = read_table(as_parquet(columns), Limits())
    assert table.column("id").texts() == [str(2**62 + 1), str(2**62 + 2)]
    np.testing.assert_equal(
        [column.values().tolist() for column in table.columns[1:10]],
        [[0.5, 0.25], [np.nan, 0.5], [0.1, 0.25], ["true", "false"], ["cat", "dog"],
         [3, 4], ["2024-01-31", "2024-02-01"], [0.1, 0.8], [0.9, 0.2]],
    )  # fmt: skip


@pytest.mark.parametrize("encoding", ["PLAIN", "DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"])
def test_every_encoding_of_text_is_read(encoding):
    options = {"use_dictionary": False, "column_encoding": encoding, "row_group_size": 2}
    table = read_table(as_parquet({"id": ["r1", "r2", "r3"]}, **options), Limits())
    assert table.column("id").texts() == ["r1", "r2", "r3"]


def test_polars_files_are_read():
    buffer = io.BytesIO()
    pl.DataFrame(
        {"y": pl.Series(["a", "b"], dtype=pl.Categorical), "id": ["x", "y"]}
    ).write_parquet(buffer)
    table = read_table(("t", buffer.getvalue()), Limits())
    assert [column.texts() for column in table.columns] == [["a", "b"], ["x", "y"]]


@pytest.mark.parametrize("nested", [False, True])
def test_a_repeated_long_text_is_measured_before_it_is_copied(nested):
    texts = pa.DictionaryArray.from_arrays(np.zeros(50_000, dtype=np.int32), ["x" * 100_000])
    values = pa.ListArray.from_arrays(np.arange(50_001, dtype=np.int32), texts) if nested else texts
    source = as_parquet({"text": values}, store_schema=False)
    pool = pa.default_memory_pool()
    before = pool.total_bytes_allocated()
    with pytest.raises(InputError, match="no rows of numbers" if nested else "UNPACKED_BYTES"):
        read_table(source, Limits())
    assert pool.total_bytes_allocated() - before < 50 << 20


def test_too_many_cells_are_refused():
    for column in (np.zeros(5_000), [[0.5] * 5_000]):
        with pytest.raises(LimitError, match="STACKWEIGHTS_MAX_CELLS"):
            read_table(as_parquet({"a": column}), Limits(cells=1_000))


def test_a_cut_file_is_reported():
    name, content = as_parquet({"a": [0.5, 0.25]})
    with pytest.raises(InputError, match="damaged Parquet"):
        read_table((name, content[:-9]), Limits())


def test_json_lines_keep_dates_as_written_and_unfold_objects():
    lines = '// by eval.py\n{"day": "2024-01-31", "p": {"rf": 0.5}}\n{"day": "2024-02-01", "nn": 1}'
    table = read_table(("t", lines.encode()), Limits())
    np.testing.assert_equal(
        {column.name: column.values().tolist() for column in table.columns},
        {"day": ["2024-01-31", "2024-02-01"], "p.rf": [0.5, np.nan], "nn": [np.nan, 1]},
    )


@pytest.mark.parametrize("ending", ["feather", "jsonl", "xlsx"])
def test_the_limit_on_cells_holds_in_every_format(ending):
    content = FORMATS[ending](pd.DataFrame(np.zeros((300, 4)), columns=list("abcd")))
    with pytest.raises(LimitError, match="STACKWEIGHTS_MAX_CELLS"):
        read_table(("t", content), Limits(cells=1_000))
