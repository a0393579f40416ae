import pickle

import pytest

from stackweights.core.errors import InputError, LimitError
from stackweights.core.limits import Limits
from stackweights.methods.linear import parse

SHAPE = (100, 2, 2)
MATRIX = {"shape": [8, 1], "rows": [0, 5], "cols": [0, 0], "values": [1, 1]}


def tying(b=None, **changes):
    return {"tying": {"A": {**MATRIX, **changes}, "b": b}}


@pytest.mark.parametrize(
    ("options", "field", "fix"),
    [
        ({"lamda": 1}, "lamda", "'lambda'"),
        ({"type": 4}, "type", "from 1 to 3"),
        ({"loss": "hing"}, "loss", "'hinge'"),
        ({"lambda": 0}, "lambda", "above 0"),
        ({"lambda": float("nan")}, "lambda", "finite"),
        ({"lambda": 1e-200}, "lambda", "1e-12"),
        ({"l1_ratio": 0.5}, "l1_ratio", "elastic_net"),
        ({"penalty": "elastic_net", "l1_ratio": 2}, "l1_ratio", "at most 1"),
        ({"p": 3}, "p", "penalty lp"),
        ({"penalty": "lp"}, "p", "missing"),
        ({"penalty": "lp", "p": 0.5}, "p", "at least 1"),
        ({"constraint": "simplex"}, "constraint", "type 1"),
        ({"type": 2, **tying()}, "tying", "no 'type'"),
        ({"tying": {}}, "tying.A", "missing"),
        ({"tying": {"A": [[1, 0], [0, 1]]}}, "tying.A", "object"),
        (tying(shape=[7, 1]), "tying.A.shape", "[8, columns]"),
        (tying(shape=[8, 1.5]), "tying.A.shape", "1.5"),
        (tying(rows=[1, 8]), "tying.A.rows", "from 0"),
        (tying(rows=[0]), "tying.A.rows", "[2]"),
        (tying(cols=[0, 0.5]), "tying.A.cols", "whole"),
        (tying(values=[1, None]), "tying.A.values", "finite"),
        (tying(values=[1, -1], rows=[3, 3]), "tying.A.values", "not zero"),
        (tying(b=[0, 0]), "tying.b", "[8]"),
        (tying(b=[1e200] * 8), "tying.b", "1e50"),
    ],
)
def test_a_wrong_option_names_the_field_and_the_fix(options, field, fix):
    with pytest.raises(InputError) as raised:
        parse("linear", options, SHAPE, Limits())
    assert raised.value.field == f"method.{field}"
    assert fix in raised.value.message


def test_a_name_and_a_type_must_agree():
    assert parse("type3", {"type": [3]}, SHAPE, Limits()).tying == 3
    with pytest.raises(InputError, match="type3 is type 3"):
        parse("type3", {"type": 1}, SHAPE, Limits())


@pytest.mark.parametrize(
    ("options", "shape", "fix"),
    [
        ({"type": 3}, (1000, 20, 100), "type 2"),
        ({"type": 3, "loss": "least_squares"}, (100, 5000, 3), "type 2"),
        ({"type": 3, "penalty": "l1"}, (100, 12, 26), "type 2"),
        ({"penalty": "group"}, (100_000, 20, 2), "a given lambda"),
        ({"constraint": "nonnegative", "lambda": 0.1}, (1_000_000, 20, 2), "no constraint"),
        (tying(shape=[8, 1e30]), SHAPE, "Tie more"),
        (tying(shape=[8, 10_000]), SHAPE, "Tie more"),
    ],
)
def test_a_problem_too_large_is_refused_with_a_way_out(options, shape, fix):
    with pytest.raises(LimitError, match=fix):
        parse("linear", options, shape, Limits())


@pytest.mark.parametrize(
    "options",
    [
        {"penalty": "lp", "p": 2},
        {"penalty": "elastic_net", "l1_ratio": 0},
        {"penalty": "l1", "loss": "least_squares"},
    ],
)
def test_these_take_any_number_of_rows(options):
    assert not parse("linear", options, (5_000_000, 20, 2), Limits()).needs_all_models


def test_a_custom_tying_reaches_a_worker_and_needs_every_model():
    method = pickle.loads(pickle.dumps(parse("linear", tying(), SHAPE, Limits())))
    assert method.needs_all_models
    assert method.tying.n_free == 1
