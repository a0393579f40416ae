import json
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from stackweights.core.errors import InputError, LimitError
from stackweights.core.limits import Limits
from stackweights.service.bodies import json_arrays
from stackweights.service.bodies.json_arrays import decode_array
from stackweights.service.bodies.json_text import decode_json

LIMITS = Limits()
NUMBERS = st.floats(allow_nan=False, allow_infinity=False)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | NUMBERS | st.text('[]{}",:\\é a'),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(), inner, max_size=4),
    max_leaves=15,
)
DOCUMENTS = st.dictionaries(st.sampled_from(["scores", "labels"]) | st.text(), VALUES, max_size=4)


def depth_of(value):
    if not isinstance(value, list | dict):
        return 0
    return 1 + max(map(depth_of, value.values() if isinstance(value, dict) else value), default=0)


def unrepeated(pairs):
    if len(dict(pairs)) < len(pairs):
        raise KeyError
    return dict(pairs)


@pytest.fixture(scope="module", params=[0, 16])
def tiny_batches(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_arrays, "_BATCH_BYTES", request.param)
        yield


@settings(max_examples=200)
@given(DOCUMENTS, st.sampled_from([None, 2]), st.booleans())
def test_any_document_reads_as_in_the_standard_library(document, indent, ascii_only):
    text = json.dumps(document, indent=indent, ensure_ascii=ascii_only)
    # Compared as text, where 1, 1.0 and true differ.
    assert json.dumps(decode_json(text.encode(), LIMITS)) == json.dumps(json.loads(text))


@settings(max_examples=200)
@given(DOCUMENTS, st.data())
def test_damaged_text_is_refused_only_if_it_is_no_longer_json(document, data):
    text = json.dumps(document).encode()
    start = data.draw(st.integers(0, len(text)))
    text = text[:start] + data.draw(st.binary(max_size=2)) + text[start + 1 :]
    try:
        expected = json.loads(text, object_pairs_hook=unrepeated)
    except (ValueError, KeyError):
        with pytest.raises(InputError) as refusal:
            decode_json(text, LIMITS)
        assert refusal.value.code in ("invalid_json", "repeated_key")
    else:
        assert json.dumps(decode_json(text, LIMITS)) == json.dumps(expected)


@given(DOCUMENTS)
def test_the_depth_limit_is_exact_and_ignores_brackets_in_text(document):
    text, depth = json.dumps(document).encode(), depth_of(document)
    assert decode_json(text, Limits(json_depth=depth)) == document
    if depth > 1:
        with pytest.raises(LimitError, match="STACKWEIGHTS_MAX_JSON_DEPTH"):
            decode_json(text, Limits(json_depth=depth - 1))


@pytest.mark.parametrize("opening", [b"[", b'{"a":'])
@pytest.mark.parametrize("start", [b"", b'{"scores":', b'{"method":'])
def test_endless_nesting_is_refused(start, opening):
    with pytest.raises(LimitError, match="nesting"):
        decode_json(start + opening * 200_000, LIMITS)


def test_long_scores_by_name_and_features_become_arrays_but_labels_do_not():
    values = np.random.default_rng(0).normal(size=(2_000, 2))
    document = {"scores": {"rf": values.tolist()}, "features": values.tolist()}
    decoded = decode_json(json.dumps(document | {"labels": [1] * 5_000}).encode(), LIMITS)
    assert decoded["scores"]["rf"].tobytes() == decoded["features"].tobytes() == values.tobytes()
    assert decoded["labels"] == [1] * 5_000


@pytest.mark.parametrize("shape", [(10_000, 10, 2), (10, 15_000, 2)])
def test_memory_stays_near_the_size_of_the_array(shape):
    scores = np.random.default_rng(0).random(shape)
    text = json.dumps({"scores": scores.tolist()}).encode()
    tracemalloc.start()
    decoded = decode_json(text, LIMITS)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(decoded["scores"], scores)
    assert peak < 2 * scores.nbytes


@pytest.mark.parametrize("first", ["1", "NaN"])
def test_too_many_cells_are_refused_before_decoding(first):
    text = f'{{"scores": [{first}{",1" * 2_000}]}}'.encode()
    with pytest.raises(LimitError, match="STACKWEIGHTS_MAX_CELLS"):
        decode_json(text, Limits(cells=1_000))


@pytest.mark.parametrize("first", ["NaN", '"NA"', "[]"])
def test_json_that_needs_an_object_for_each_value_has_a_lower_limit(first):
    limits, rest = Limits(cells=2_000_000), ",1" * 300_000
    assert len(decode_json(f'{{"scores": [1{rest}]}}'.encode(), limits)["scores"]) == 300_001
    with pytest.raises(LimitError, match="200,000 values"):
        decode_json(f'{{"scores": [{first}{rest}]}}'.encode(), limits)


@pytest.mark.parametrize("rows", [1, 3_000])
@pytest.mark.parametrize(
    "template", ['{"scores": @, "scores": @}', '{"scores": {"rf": @, "r\\u0066": @}}']
)
def test_a_repeated_key_is_not_overwritten_in_silence(template, rows):
    with pytest.raises(InputError, match="is repeated"):
        decode_json(template.replace("@", json.dumps([0.5] * rows)).encode(), LIMITS)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_what_python_and_windows_write_is_accepted(encoding):
    decoded = decode_json('{"é": [NaN, -Infinity, 1e999]}'.encode(encoding), LIMITS)
    np.testing.assert_array_equal(decoded["é"], [np.nan, -np.inf, np.inf])


def test_a_syntax_error_gives_its_place():
    with pytest.raises(InputError, match="line 2, column 12"):
        decode_json(b'{"scores": [1],\n "labels": }', LIMITS)


@pytest.mark.usefixtures("tiny_batches")
class TestBlocksOfNumbers:
    @given(
        arrays.arrays(float, arrays.array_shapes(max_dims=3), elements=NUMBERS | st.just(np.nan)),
        st.sampled_from([None, 1]),
    )
    def test_every_bit_comes_back(self, array, indent):
        text = json.dumps(array.tolist(), indent=indent).replace("NaN", "null")
        np.testing.assert_array_equal(decode_array(memoryview(text.encode())), array, strict=True)

    @settings(max_examples=250)
    @given(st.recursive(st.sampled_from([1, 0.5, "1", True]), lambda x: st.lists(x, max_size=3)))
    def test_only_a_true_block_becomes_an_array(self, value):
        array = decode_array(memoryview(json.dumps([value]).encode()))
        cells = np.array([value], dtype=object)
        if cells.size and cells.ndim <= 3 and all(type(c) in (int, float) for c in cells.flat):
            assert array.tolist() == [value]
        else:
            assert array is None
