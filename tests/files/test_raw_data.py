import numpy as np
import pytest

from stackweights.core.errors import InputError
from stackweights.core.limits import Limits
from stackweights.files import read_raw_data


def read(text, label_column=None):
    return read_raw_data(("data.csv", text.encode()), label_column, Limits())


def test_features_keep_their_kinds_and_gaps():
    data = read("id;size;city;Class\n1;1,5;Köln;a\n2;;?;b\n3;NA;Ko\u0308ln;a\n")
    np.testing.assert_equal(data.features["size"], [1.5, np.nan, np.nan])
    assert data.features["city"].tolist() == ["Köln", None, "Köln"]
    assert data.labels.tolist() == ["a", "b", "a"]
    assert [role.role for role in data.roles] == ["id", "feature", "feature", "label"]
    assert data.warnings == []


@pytest.mark.parametrize(
    ("header", "option", "labels", "is_guess"),
    [
        ("target,b,c", None, [0, 1], False),
        ("a,b,c", None, [4, 5], True),
        ("x,y,kind", None, [2, 3], True),
        ("a,b,c", "B", [2, 3], False),
    ],
)
def test_the_label_column(header, option, labels, is_guess):
    data = read(f"{header}\n0,2,4\n1,3,5\n", option)
    assert data.labels.tolist() == labels
    assert [warning.code for warning in data.warnings] == ["label_column_guessed"] * is_guess


def test_stray_text_among_numbers_is_reported():
    data = read("x,class\n0.5,a\nabout 3,b\n1.5,a\n")
    np.testing.assert_equal(data.features["x"], [0.5, np.nan, 1.5])
    assert "'about 3' in data row 2" in data.warnings[0].message


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("x,class\n1,0\n2,NA\n3,1\n", "'NA' in data row 2"),
        ("id,class\n1,a\n2,b\n", "Add the features"),
    ],
)
def test_tables_that_are_no_classification_task(text, words):
    with pytest.raises(InputError, match=words):
        read(text)


@pytest.mark.parametrize("text", ["x,price\n1,0.5\n2,0.7\n", "target,x\n0.5,1\n0.7,2\n"])
def test_labels_may_be_numbers(text):
    data = read_raw_data(("data.csv", text.encode()), None, Limits())
    assert (list(data.features), data.labels.tolist()) == (["x"], [0.5, 0.7])
