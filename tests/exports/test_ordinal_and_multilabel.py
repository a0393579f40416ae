import numpy as np
import pytest
from scipy.special import logit, softmax

import stackweights
from support.exported import assert_exports_agree
from support.problems import multilabel, ordinal

pytestmark = pytest.mark.filterwarnings("ignore:Model")


def with_gaps(by_model):
    rng = np.random.default_rng(0)
    holed = {name: part.copy() for name, part in by_model.items()}
    for part in holed.values():
        part[rng.random(len(part)) < 0.3] = part[-1] = np.nan
    return holed


def check(by_model, labels, database, **options):
    combiner = stackweights.fit(by_model, labels, evaluate=False, **options).combiner
    assert_exports_agree(combiner, by_model, database)
    assert_exports_agree(combiner, with_gaps(by_model), database, "skip")
    holed = stackweights.fit(with_gaps(by_model), labels, evaluate=False, missing="skip", **options)
    assert_exports_agree(holed.combiner, with_gaps(by_model), database)
    return combiner


@pytest.mark.parametrize(
    ("method", "n_labels"), [("auto", 2), ("auto", 18), ("greedy", 3), ("median", 3), ("linear", 3)]
)
def test_several_labels(method, n_labels, export_database):
    fields = multilabel.example(80, 0, n_labels)
    a, b, c, d = fields["scores"].swapaxes(0, 1)
    by_model = {"a": a, "b": 100 * b, "c": 3 * logit(c) + 1, "d": d.round()}
    combiner = check(by_model, fields["labels"], export_database, method=method, metric="f1")
    assert combiner.score_types == ("probability", "percent", "margin", "vote")


@pytest.mark.parametrize("method", ["auto", "greedy"])
def test_grades_from_numbers(method, export_database):
    numbers, labels = ordinal.numbers(120, 0, 4)
    numbers[0, 0] = 1e3
    by_model = dict(zip("abcd", 1 + numbers.T / 2, strict=True))
    combiner = check(by_model, 1 + labels / 2, export_database, problem="ordinal", method=method)
    assert combiner.classes == (1, 1.5, 2, 2.5)


def test_grades_from_numbers_and_class_scores(export_database):
    numbers, labels = ordinal.numbers(300, 0, 4)
    # This model mistakes the highest class for the lowest, which no order explains.
    odd = softmax(-((numbers[:, :1] - np.array([3, 1, 2, 0])) ** 2), axis=1)
    by_model = {
        "odd": np.where(np.arange(300)[:, None] % 3, odd, 0.25),
        "b": numbers[:, 1],
        "c": numbers[:, 2],
    }
    combiner = check(by_model, labels, export_database, problem="ordinal", metric="mae")
    assert "unordered" in combiner.to_dict()
