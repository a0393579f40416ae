import numpy as np
import pytest

import stackweights
from stackweights.problems.choosing import problem_named
from support.problems import MODELS, example

METHODS = list(problem_named("regression").methods)
FIT, NEW = example("regression"), example("regression", 1000, seed=1)


def holed(scores, share=0.4):
    scores = scores.copy()
    scores[np.random.default_rng(0).random(scores.shape[:2]) < share] = np.nan
    return scores


def rmse(predicted):
    return np.sqrt(np.mean((predicted - NEW["labels"]) ** 2))


@pytest.mark.parametrize("problem", ["regression", "quantile"])
@pytest.mark.parametrize("method", METHODS)
def test_a_fit_with_gaps_has_its_report_and_gives_unscored_rows_the_base_rate(problem, method):
    fields = example(problem, 150)
    scores = holed(fields["scores"])
    scores[:, 3] = np.nan
    result = stackweights.fit(**fields | {"scores": scores}, missing="skip", method=method)
    assert result.report["gain"]["base_rate"]["claimed"]
    blank = result.combiner.predict(np.full_like(scores[:1], np.nan))[0]
    labels = fields["labels"]
    expected = np.quantile(labels, fields["levels"]) if "levels" in fields else labels.mean()
    np.testing.assert_allclose(blank, expected, rtol=0.02)


@pytest.mark.parametrize(("method", "rule"), [("equal", np.nanmean), ("median", np.nanmedian)])
def test_the_fixed_rules_take_the_models_that_are_there(method, rule):
    scores = holed(NEW["scores"], 0.2)
    scores = scores[~np.isnan(scores).all(axis=1)]
    combiner = stackweights.fit(**FIT, method=method, evaluate=False).combiner
    np.testing.assert_allclose(combiner.predict(scores, missing="skip"), rule(scores, axis=1))


@pytest.mark.parametrize("method", METHODS)
def test_the_other_models_stand_in_when_the_best_is_down(method):
    combiner = stackweights.fit(**FIT, method=method, evaluate=False).combiner
    others = dict(zip(MODELS[1:], NEW["scores"].T[1:], strict=True))
    assert rmse(combiner.predict(others, missing="skip")) < 3.5  # a constant has 8.2


def test_auto_knows_each_judges_bias_when_some_are_absent():
    biases = np.array([3, -3, 2, -2])
    fields = FIT | {"scores": holed(FIT["scores"] + biases, 0.25), "missing": "skip"}
    scores = holed(NEW["scores"] + biases, 0.25)
    auto, equal = (
        stackweights.fit(**fields, method=method, evaluate=False).combiner.predict(scores)
        for method in ("auto", "equal")
    )
    assert rmse(auto) < 0.95 * rmse(equal)


def test_a_forecast_that_lacks_a_level_is_a_gap_and_is_said_to_be():
    fields = example("quantile")
    named = {
        m: dict(zip(fields["levels"], fields["scores"][:, j].T, strict=True))
        for j, m in enumerate(MODELS)
    }
    del named["fair"][0.1]
    with pytest.raises(
        stackweights.InputError, match=r"'fair' has NaN or null at row 0.*'missing'"
    ):
        stackweights.fit(**fields | {"scores": named})
    result = stackweights.fit(**fields | {"scores": named}, missing="skip")
    assert "'fair' lacks some of the levels" in str(result.warnings)
    assert (np.diff(result.combiner.predict(named)) > 0).all()


def test_a_sentinel_and_unlabelled_rows_are_skipped():
    scores, labels = holed(FIT["scores"], 0.1), FIT["labels"].copy()
    labels[:20] = np.nan
    marked = stackweights.fit(np.nan_to_num(scores, nan=-9999), labels, abstain=-9999).combiner
    clean = stackweights.fit(scores[20:], labels[20:], missing="skip").combiner
    np.testing.assert_allclose(marked.predict(NEW["scores"]), clean.predict(NEW["scores"]))
