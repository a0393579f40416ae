"""One row takes a short cut, which must end where the full reader does."""

import warnings

import numpy as np
import pandas as pd
import pytest

import stackweights
from support.simulated import simulate

NAMES = ["shares", "percent", "logits", "noise"]


def class_scores(n_rows, n_classes):
    rng = np.random.default_rng(0)
    labels = rng.integers(n_classes, size=n_rows)
    logits = rng.normal(size=(n_rows, 4, n_classes))
    logits[np.arange(n_rows), :3, labels] += 1.5
    scores = np.exp(logits) / np.exp(logits).sum(axis=2, keepdims=True)
    scores[:, 1] *= 100
    scores[:, 2] = logits[:, 2]
    return scores, labels


def by_name(scores):
    return dict(zip(NAMES, scores.swapaxes(0, 1), strict=True))


FORMS = {
    "array": lambda scores: scores,
    "lists": lambda scores: scores.tolist(),
    "arrays by name": by_name,
    "lists by name": lambda scores: {m: part.tolist() for m, part in by_name(scores).items()},
}


@pytest.fixture(scope="module")
def three_classes():
    scores, labels = class_scores(600, 3)
    combiner = stackweights.fit(scores, labels, models=NAMES, evaluate=False).combiner
    assert combiner.required_models == tuple(NAMES[:3])
    return combiner, scores


def outcome(combiner, scores):
    """The first row's probabilities and the warnings' codes, or the error's code."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            found = combiner.predict_proba(scores)[0].round(12).tolist()
        except stackweights.InputError as error:
            return error.code
    return found, [str(one.message).rsplit("[", 1)[1] for one in caught]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("value", [None, np.nan, np.inf, -1e-4, -0.5, 0.0, 1.5, 1e200])
@pytest.mark.parametrize("model", range(4))
def test_one_row_gets_what_it_gets_in_a_batch(three_classes, form, value, model):
    combiner, scores = three_classes
    rows = scores[:2].copy()
    if value is not None:
        rows[0, model] = value
    assert outcome(combiner, FORMS[form](rows[:1])) == outcome(combiner, FORMS[form](rows))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("positive", [0, 1])
@pytest.mark.parametrize("missing", ["error", "skip"])
def test_one_score_for_each_model_is_that_of_the_positive_class(form, positive, missing):
    scores, labels = class_scores(400, 2)
    column = scores[:, :, positive]
    options = {"models": NAMES, "positive_class": positive, "missing": missing, "evaluate": False}
    combiner = stackweights.fit(column, labels, **options).combiner
    assert combiner.score_types[:3] == ("probability", "percent", "margin")
    alone, among = (combiner.predict_proba(FORMS[form](column[:n])) for n in (1, 2))
    np.testing.assert_allclose(alone, among[:1], rtol=1e-12)


def test_the_headings_of_one_row_are_heeded(three_classes):
    combiner, scores = three_classes
    frames = {m: pd.DataFrame(part) for m, part in by_name(scores[:1]).items()}
    backwards = {m: frame.iloc[:, ::-1] for m, frame in frames.items()}
    np.testing.assert_allclose(
        combiner.predict_proba(backwards), combiner.predict_proba(scores[:1])
    )


def test_one_row_keeps_to_the_limit(three_classes, monkeypatch):
    combiner, scores = three_classes
    monkeypatch.setenv("STACKWEIGHTS_MAX_CELLS", "5")
    with pytest.raises(stackweights.LimitError, match="past the limit of 5"):
        combiner.predict(scores[:1])


@pytest.mark.parametrize("missing", ["error", "skip"])
def test_one_row_for_a_few_models_of_many(missing):
    scores, labels = simulate(300, 40, 3)
    fitted = stackweights.fit(scores, labels, max_models=3, missing=missing, evaluate=False)
    combiner = fitted.combiner
    wanted = combiner.predict_proba(scores)[:1]
    needed = {m: scores[:1, combiner.models.index(m)] for m in combiner.required_models}
    for given in (scores[:1], needed):
        np.testing.assert_allclose(combiner.predict_proba(given), wanted, rtol=1e-12)
