"""What holds for every registered problem. Each needs an example in `support/problems`."""

import runpy
from functools import cache

import numpy as np
import pytest

import stackweights
from stackweights.problems.choosing import problem_named
from stackweights.report import render_report
from support.problems import MODELS, PROBLEMS, example

each_problem = pytest.mark.parametrize("problem", PROBLEMS)


@cache
def fitted(problem):
    return stackweights.fit(**example(problem))


@each_problem
def test_the_answer_states_it_and_is_reported_in_its_metrics(problem):
    result, declared = fitted(problem), problem_named(problem)
    assert result.report["problem"] == result.combiner.to_dict()["problem"] == problem
    assert result.report["metric"] == declared.default_metric
    for scores in result.report["held_out"].values():
        assert set(declared.headline_metrics) <= set(scores)
    assert result.report["verdict"]["message"] in repr(result)
    assert all(name in render_report(result) for name in MODELS)


@each_problem
def test_scores_by_model_name_are_scores_in_an_array(problem):
    fields = example(problem)
    named = {name: fields["scores"][:, j].tolist() for j, name in enumerate(MODELS)}
    again = stackweights.fit(**fields | {"scores": named, "labels": fields["labels"].tolist()})
    assert again.combiner == fitted(problem).combiner
    backwards = dict(reversed(named.items()))
    np.testing.assert_array_equal(
        again.combiner.predict(backwards), again.combiner.predict(fields["scores"])
    )


@each_problem
@pytest.mark.filterwarnings("ignore:.*fallback_rows")
@pytest.mark.parametrize("max_models", [1, None])
def test_a_model_is_down_alike_when_left_out_null_or_nan(problem, max_models):
    fields = example(problem)
    combiner = stackweights.fit(**fields, max_models=max_models, evaluate=False).combiner
    others = {name: fields["scores"][:4, j] for j, name in enumerate(MODELS)}
    down = combiner.required_models[0]
    nans = others.pop(down) * np.nan
    expected = combiner.predict(others | {down: nans}, missing="skip")
    for form in ({}, {down: None}, {down: [None] * 4}):
        np.testing.assert_array_equal(combiner.predict(others | form, missing="skip"), expected)


@each_problem
def test_the_python_export_takes_a_model_of_nulls(problem, tmp_path):
    combiner, scores = fitted(problem).combiner, example(problem)["scores"][:4]
    named = dict(zip(MODELS, scores.swapaxes(0, 1), strict=True))
    named[combiner.required_models[0]] = [None] * 4
    combiner.export(tmp_path / "combiner.py", missing="skip")
    exported = runpy.run_path(tmp_path / "combiner.py")["predict"](named)
    np.testing.assert_allclose(exported, combiner.predict(named, missing="skip"))


def test_a_warning_tells_of_rows_that_nothing_stands_in_for():
    fields = example("multilabel")
    combiner = stackweights.fit(**fields, max_models=1, evaluate=False).combiner
    spare = next(name for name in MODELS if name not in combiner.required_models)
    with pytest.warns(UserWarning, match="every row gets the base rate"):
        found = combiner.predict_proba({spare: fields["scores"][:1, 0]}, missing="skip")
    np.testing.assert_allclose(found[0], fields["labels"].mean(axis=0), atol=0.01)


@each_problem
@pytest.mark.parametrize(
    ("field", "values"),
    [("folds", np.arange(300) % 4), ("groups", np.arange(300) // 5), ("time", np.arange(300))],
)
def test_validation_keeps_to_the_rows_structure(problem, field, values):
    report = stackweights.fit(**example(problem), **{field: values}).report
    assert report["validation"]["scheme"] == f"by_{field}"
    assert report["gain"]["base_rate"]["claimed"]


@each_problem
def test_models_that_are_noise_are_not_called_better(problem):
    fields = example(problem)
    fields["labels"] = np.random.default_rng(5).permutation(fields["labels"])
    assert stackweights.fit(**fields).report["verdict"]["code"] == "no_better_than_base_rate"


@each_problem
def test_labels_of_another_length_are_refused(problem):
    fields = example(problem)
    with pytest.raises(stackweights.InputError) as caught:
        stackweights.fit(**fields | {"labels": fields["labels"][:-1]})
    assert caught.value.code == "length_mismatch"


@each_problem
def test_a_service_answers_as_the_library_does(problem, server):
    fields = example(problem)
    with stackweights.Client(server.url) as client:
        remote = client.fit(**fields)
        predicted = client.predict(remote.id, fields["scores"])
    assert remote.report["held_out"] == fitted(problem).report["held_out"]
    np.testing.assert_array_equal(predicted, fitted(problem).combiner.predict(fields["scores"]))
