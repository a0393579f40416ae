import gzip
import lzma
import os
import pickle
import threading
import tracemalloc

import pytest

from stackweights.core.errors import InputError, LimitError
from stackweights.core.limits import Limits
from stackweights.files import read_fit_files, read_table
from support.score_files import as_npy, as_zip

TABLE = b"id,y,p\n1,0,0.25\n2,1,0.75\n"


def test_gzip_that_unpacks_to_gigabytes_is_refused_without_the_memory():
    content = gzip.compress(bytes(20 << 20)) * 500
    tracemalloc.start()
    try:
        with pytest.raises(LimitError, match="STACKWEIGHTS_MAX_UNPACKED_BYTES"):
            read_table(("t.csv.gz", content), Limits(unpacked_bytes=200 << 20))
        assert tracemalloc.get_traced_memory()[1] < 50 << 20
    finally:
        tracemalloc.stop()


def test_a_large_gzip_within_the_limit_is_read_whole():
    rows = gzip.compress((b"x" * 1_000 + b",0.5\n") * 1_000)
    table = read_table(("t.csv.gz", gzip.compress(b"text,p\n") + rows * 40), Limits())
    assert table.column("p").numbers.sum() == 20_000


@pytest.mark.parametrize("limit", [{"unpacked_bytes": 3 * len(TABLE)}, {"cells": 20}])
def test_limits_hold_for_all_files_together(limit):
    files = [(f"{name}.csv.gz", gzip.compress(TABLE)) for name in "abcd"]
    assert read_fit_files(files[:2], {}, Limits(**limit)).fields["models"] == ["a", "b"]
    with pytest.raises(LimitError):
        read_fit_files(files, {}, Limits(**limit))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (gzip.compress(TABLE, mtime=0)[:-12], "cut short"),
        (gzip.compress(gzip.compress(TABLE, mtime=0), mtime=0), "compressed twice"),
        (lzma.compress(TABLE), "Unpack it first"),
        (pickle.dumps([0.5]), "pickle"),
        (gzip.compress(b"X\n\0\0\0\3", mtime=0), "R data"),
        (
            as_zip(**{"[Content_Types].xml": "", "xl/workbook.xml": ""}),
            "cannot be read as a workbook",
        ),
        (as_zip(**{"a.csv": TABLE, "b.csv": TABLE}), "several files"),
        (as_npy([0.5]), "not a table"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_kinds_of_file_are_named(content, words):
    with pytest.raises(InputError, match=words):
        read_table(("t.csv", content), Limits())


def test_paths_that_are_no_files(tmp_path):
    with pytest.raises(InputError, match="is a folder"):
        read_table(tmp_path, Limits())
    with pytest.raises(InputError, match=r"missing\.csv' does not exist"):
        read_table(tmp_path / ("long" * 30) / "missing.csv", Limits())


def test_a_pipe_is_read_once(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[TABLE], daemon=True).start()
    assert read_table(pipe, Limits()).column("p").texts() == ["0.25", "0.75"]
