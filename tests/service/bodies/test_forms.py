import gzip

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stackweights.core.errors import InputError, LimitError
from stackweights.core.limits import Limits
from stackweights.service.bodies.body import Body, Spool
from stackweights.service.bodies.multipart import read_form
from stackweights.service.bodies.request_fields import fingerprint, read_fields, read_upload

LIMITS = Limits()


def form(files, **values):
    request = httpx.Request("POST", "http://localhost", files=files, data=values)
    return Body(request.headers["content-type"], "", request.read())


@given(st.lists(st.binary(max_size=200), min_size=1, max_size=4), st.text("aé\r\n-=", min_size=1))
def test_a_form_comes_back_as_it_was_sent(contents, text):
    files = [("files", (f"é;{i}.csv", content)) for i, content in enumerate(contents)]
    read = read_form(form(files, note=text))
    assert read.files == [(part, *file) for part, file in files]
    assert read.values == [("note", text)]


def test_text_and_names_are_read_as_windows_sends_them():
    whole = form([("files", ("NAME.csv", b"1"))], positive_class="CLASS", classes="\ufeff[1, 0]")
    content = whole.content.replace(b"NAME", "Škoda".encode("cp1252"))
    content = content.replace(b"CLASS", "5 € été".encode("cp1252"))
    sources, options = read_upload(Body(whole.content_type, "", content), LIMITS)
    assert sources == [("Škoda.csv", b"1")]
    assert options == {"positive_class": "5 € été", "classes": [1, 0]}


def test_a_part_with_an_empty_file_name_is_text_or_nothing():
    whole = form([("files", ("a.csv", b"1")), ("labels", ("NO", b"")), ("seed", ("NO", b"3"))])
    body = Body(whole.content_type, "", whole.content.replace(b'"NO"', b'""'))
    assert read_upload(body, LIMITS) == ([("a.csv", b"1")], {"seed": 3})


def test_repeated_combiners_make_a_list():
    files = [("files", ("a.csv", b"1")), ("combiners", ("c.json", b'{"format": 1}'))]
    options = read_upload(form(files, combiners=["a@1", '["b@2", "b@3"]']), LIMITS)[1]
    assert options == {"combiners": [{"format": 1}, "a@1", "b@2", "b@3"]}


def test_a_long_text_part_is_read_but_not_any_number_of_parts():
    text = "x" * 3 * 1024**2
    assert read_form(form([("files", ("a.csv", b"1"))], note=text)).values == [("note", text)]
    with pytest.raises(LimitError, match="20,000 parts"):
        read_form(form([("files", ("a.csv", b"1"))], note=["x"] * 20_001))


def test_a_form_cut_short_anywhere_is_refused():
    whole = form([("files", ("a.csv", b"id,p\n1,0.5\n"))])
    for length in range(len(whole.content) - len("-\r\n")):
        with pytest.raises(InputError, match="form cannot be read"):
            read_form(Body(whole.content_type, "", whole.content[:length]))


def test_parts_become_sources_and_typed_options():
    files = [("files", ("oof_rf.csv", b"1")), ("svm", ("x.csv", b"2")), ("labels", ("y.csv", b"3"))]
    values = {"seed": "3", "label_column": "1", "classes": "[1, 0]", "metric": ""}
    sources, options = read_upload(form(files, options='{"method": "equal"}', **values), LIMITS)
    assert sources == [("oof_rf.csv", b"1"), ("svm=x.csv", b"2")]
    assert options == {
        "labels": ("y.csv", b"3"),
        "method": "equal",
        "seed": 3,
        "label_column": "1",
        "classes": [1, 0],
    }


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("return_held_out", "true", True),
        ("evaluate", "False", False),
        ("learned", "TRUE", True),
        ("max_cost", "2.5", 2.5),
        ("seed", "three", "three"),
        ("abstain", "-1", -1),
        ("abstain", "007", "007"),
        ("levels", "0.1, 0.9", [0.1, 0.9]),
        ("classes", "low, high", ["low", "high"]),
        ("name", "2024", "2024"),
        ("name", "[eu] churn", "[eu] churn"),
        ("combiner", "[eu] churn@3", "[eu] churn@3"),
        ("related", '["churn@3"]', ["churn@3"]),
    ],
)
def test_a_part_is_typed_as_its_field_needs(name, text, value):
    assert read_upload(form([("files", ("a.csv", b"1"))], **{name: text}), LIMITS)[1] == {
        name: value
    }


def test_a_form_may_stand_for_json_but_no_file_of_it_is_ignored():
    upload = form([("combiner", ("fit.json", b'{"format": 1}'))], name="churn")
    assert read_fields(upload, LIMITS) == {"combiner": {"format": 1}, "name": "churn"}
    with pytest.raises(InputError, match="no file such as 'fit"):
        read_fields(form([("file", ("fit.json", b"{}"))]), LIMITS)


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"options": "{"}, "part 'options'"),
        ({"options": '{"seed": 1}', "seed": "2"}, "'seed' twice"),
        ({"metric": ["brier", "f1"]}, "'metric' twice"),
    ],
)
def test_a_bad_option_is_named(values, words):
    with pytest.raises(InputError, match=words):
        read_upload(form([("files", ("a.csv", b"1"))], **values), LIMITS)


def test_the_fingerprint_ignores_the_boundary_and_compression_but_not_the_content():
    first, again, other = (form([("files", ("a.csv", text))]) for text in (b"1", b"1", b"2"))
    packed = Body(again.content_type, "gzip", gzip.compress(again.content))
    assert first.content != again.content
    assert fingerprint(first, LIMITS) == fingerprint(packed, LIMITS) != fingerprint(other, LIMITS)


@pytest.mark.parametrize("content", [b"{}", gzip.compress(b"{}", mtime=0)[:-3]])
def test_broken_gzip_is_refused(content):
    with pytest.raises(InputError, match="gzip"):
        read_fields(Body("", "gzip", content), LIMITS)


def test_a_large_body_is_on_disk_only_while_it_is_needed(tmp_path):
    pieces = [bytes([number]) * 100_000 for number in range(20)]
    with Spool(tmp_path) as spool:
        for piece in pieces:
            spool.write(piece)
        body = spool.finish("", "")
        assert body.content.parent == tmp_path
        assert body.read() == b"".join(body.pieces()) == b"".join(pieces)
    assert not list(tmp_path.iterdir())
