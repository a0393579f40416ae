import io
import json
import tracemalloc
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as numpy_strategies

from stackweights.core.errors import InputError
from stackweights.core.limits import Limits
from stackweights.files import read_npz
from support.score_files import as_npy, as_npz, as_zip

UNPICKLED = []


class Witness:
    def __reduce__(self):
        return UNPICKLED.append, ("loaded",)


def with_header(shape, descr="<f8", data=b""):
    buffer = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        buffer, {"descr": descr, "fortran_order": False, "shape": shape}
    )
    return as_zip(**{"scores.npy": buffer.getvalue() + data})


def with_declared_size(archive, size):
    """Rewrite the size that the zip's directory gives for its only member."""
    place = archive.rindex(b"PK\x01\x02") + 24
    return archive[:place] + size.to_bytes(4, "little") + archive[place + 4 :]


def refusal(content, **limits):
    """The error, which must come before any large allocation."""
    tracemalloc.start()
    try:
        with pytest.raises(InputError) as caught:
            read_npz(content, Limits(**limits))
        assert tracemalloc.get_traced_memory()[1] < 4 << 20
    finally:
        tracemalloc.stop()
    return caught.value


DTYPES = (
    numpy_strategies.boolean_dtypes()
    | numpy_strategies.integer_dtypes()
    | numpy_strategies.floating_dtypes()
)


@given(numpy_strategies.arrays(DTYPES, numpy_strategies.array_shapes(min_side=0)), st.booleans())
def test_arrays_are_read_as_numpy_reads_them(array, is_fortran):
    content = as_npz(scores=np.asfortranarray(array) if is_fortran else array)
    found = read_npz(content, Limits())["scores"]
    np.testing.assert_array_equal(found, np.load(io.BytesIO(content))["scores"])
    assert (found.shape, found.dtype) == (array.shape, array.dtype.newbyteorder("="))


def test_options_and_arrays_become_fields(tmp_path):
    path = tmp_path / "request.npz"
    arrays = {"scores/svm": [0.5], "scores/rf": [0.25], "labels": ["é".encode()], "seed": 3}
    np.savez(path, **arrays, options=json.dumps({"method": {"name": "equal"}, "seed": None}))
    fields = read_npz(path, Limits())
    np.testing.assert_equal(
        fields,
        {
            "labels": ["é"],
            "seed": 3,
            "method": {"name": "equal"},
            "scores": {"svm": [0.5], "rf": [0.25]},
        },
    )
    assert list(fields["scores"]) == ["svm", "rf"]


def test_nothing_is_unpickled():
    assert refusal(as_npz(labels=np.array([Witness()]))).code == "pickled_array"
    assert not UNPICKLED


@pytest.mark.parametrize(
    ("content", "code"),
    [
        (b"id,p\n1,0.5\n", "invalid_npz"),
        (as_npz(scores=np.arange(100))[:-30], "damaged_file"),
        (with_header((10**5, 10**4), data=bytes(80)), "damaged_file"),
        (with_header((2,), data=bytes(80)), "damaged_file"),
        (with_header((-2, -5), data=bytes(80)), "damaged_file"),
        (with_header((10**11, 0)), "too_many_cells"),
        (with_header((10**11,), "<U0"), "invalid_array"),
        (with_header((1,), "<U1", b"\xff\xff\xff\xff"), "invalid_text"),
        (as_zip(**{"a.npy": b"\x93NUMPY\x02\0\xff\xff\xff\x7f" + bytes(10**7)}), "damaged_file"),
        (as_zip(**{"a.npy": b"\x93NUMPY\x01\0\x03\0{(("}), "damaged_file"),
        (as_npz(scores=np.zeros(2, dtype=[("a", float)])), "invalid_array"),
        (as_npz(options="[1]"), "invalid_json"),
        (as_npz(options=np.arange(3)), "invalid_json"),
        (as_npz(options='{"a":' * 40 + "1" + "}" * 40), "too_deeply_nested"),
        (as_npz(options="[" * 100_000), "too_deeply_nested"),
        (as_npz(seed=1, options='{"seed": 2}'), "repeated_field"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_are_refused(content, code):
    assert refusal(content).code == code


def test_sizes_are_refused_before_unpacking():
    zeros = as_npz(scores=np.zeros(20_000_000, dtype=np.uint8))
    assert refusal(zeros, unpacked_bytes=10**7).code == "too_many_unpacked_bytes"
    assert refusal(zeros, cells=10**7).code == "too_many_cells"
    assert refusal(with_declared_size(zeros, 1_000)).code == "damaged_file"
    inflated = with_declared_size(with_header((10**8,)), 128 + 8 * 10**8)
    assert refusal(inflated).code == "damaged_file"


def test_a_flood_of_arrays_is_refused():
    content = as_zip(**{f"{i}.npy": as_npy(0) for i in range(400)})
    assert refusal(content, models=10).code == "too_many_models"


def test_compression_without_a_bound_is_refused():
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("scores.npy", as_npy(np.arange(10)))
    assert refusal(buffer.getvalue()).code == "unsupported_file"
