"""Fitted combiners, on rows with gaps, in every runtime."""

from functools import cache

import numpy as np
import onnxruntime
import pytest

import stackweights
from stackweights.exports import export_combiner
from support import runtimes
from support.registered import METHOD_NAMES
from support.simulated import simulate, with_gaps

TYPES = ["probability", "margin", "percent", "vote", "probability"]
METHODS = [name for name in METHOD_NAMES if name not in ("linear", "type1", "ensemsp")]


def mixed(n_rows, n_classes, seed):
    scores, labels = simulate(n_rows, len(TYPES), n_classes, seed)
    scores[:, 1] = np.log(scores[:, 1]) - np.log(scores[:, 1]).mean(axis=1, keepdims=True)
    scores[:, 2] *= 100
    scores[:, 3] = np.eye(n_classes)[scores[:, 3].argmax(axis=1)]
    return scores, labels


@cache
def fitted(method, n_classes, has_gaps):
    scores, labels = mixed(400, n_classes, seed=0)
    options = {"missing": "skip"} if has_gaps else {}
    scores = with_gaps(scores, 0.3) if has_gaps else scores
    return stackweights.fit(scores, labels, method=method, evaluate=False, **options).combiner


def run(runtime, request, combiner, scores, missing):
    if runtime in ("onnx", "python"):
        exported = export_combiner(combiner, runtime, missing)
        return getattr(runtimes, f"run_{runtime}")(exported, scores)
    query = export_combiner(combiner, "sql", missing)
    columns = runtimes.score_columns(combiner.to_dict(), scores, combiner.models)
    # NULL and NaN are both gaps.
    columns = {
        name: [None if np.isnan(value) and row % 2 else value for row, value in enumerate(values)]
        for name, values in columns.items()
    }
    place = [request.getfixturevalue("export_database")] if runtime == "postgres" else []
    return runtimes.predictions(getattr(runtimes, f"query_{runtime}")(*place, query, columns))


def check(runtime, request, combiner, missing):
    scores = with_gaps(mixed(40, len(combiner.classes), seed=1)[0], 0.4)
    scores[5] = np.nan
    labels, probabilities = run(runtime, request, combiner, scores, missing)
    expected_labels, expected = combiner.predict_with_proba(scores, missing="skip")
    np.testing.assert_allclose(probabilities, expected, rtol=0, atol=1e-9, equal_nan=False)
    assert labels == expected_labels.tolist()


@pytest.mark.parametrize("runtime", ["onnx", "python", "sqlite"])
@pytest.mark.parametrize("method", METHODS)
def test_a_fit_with_gaps_exports_its_way_with_them(runtime, request, method):
    check(runtime, request, fitted(method, 3, True), None)


@pytest.mark.parametrize("runtime", ["onnx", "python", "sqlite", "postgres", "duckdb"])
@pytest.mark.parametrize(("method", "n_classes"), [("auto", 2), ("best_single", 3), ("median", 2)])
def test_any_fit_can_be_exported_to_survive_an_outage(runtime, request, method, n_classes):
    check(runtime, request, fitted(method, n_classes, False), "skip")


def test_the_python_module_takes_abstentions_and_models_left_out():
    scores, labels = simulate(200, 3, 3)
    names = np.array(["a", "b", "c"], dtype=object)
    votes = np.where(np.isnan(with_gaps(scores, 0.3)[:, :, 0]), "n/a", names[scores.argmax(axis=2)])
    by_model = dict(zip("xyz", votes.T.tolist(), strict=True))
    combiner = stackweights.fit(by_model, names[labels], abstain="n/a", evaluate=False).combiner
    module = runtimes.load_python(export_combiner(combiner, "python"))
    del by_model["y"]
    np.testing.assert_allclose(module["predict_proba"](by_model), combiner.predict_proba(by_model))


@pytest.mark.parametrize("ending", [".onnx", ".py", ".sql", ".json"])
def test_a_file_is_saved_in_the_format_that_its_ending_names(tmp_path, ending):
    combiner = fitted("greedy", 3, True)
    combiner.save(tmp_path / f"combiner{ending.upper()}")
    format = {".py": "python"}.get(ending, ending[1:])
    assert (tmp_path / f"combiner{ending.upper()}").read_bytes() == export_combiner(
        combiner, format
    )


@pytest.mark.parametrize("abstain", [-999, 0, "n/a"])
@pytest.mark.parametrize("problem", ["regression", "classification"])
def test_the_value_that_abstained_in_the_fit_is_a_gap(problem, abstain, capfd):
    rng = np.random.default_rng(0)
    truth = rng.normal(size=200)
    scores = with_gaps(truth[:, None, None] + rng.normal(size=(200, 3, 1)), 0.3)[:, :, 0]
    marked = np.where(np.isnan(scores), abstain, scores.astype(object))
    labels = truth if problem == "regression" else np.where(truth > 0, "up", "down")
    combiner = stackweights.fit(marked, labels, abstain=abstain, evaluate=False).combiner
    function = "predict" if problem == "regression" else "predict_proba"
    found = [runtimes.load_python(export_combiner(combiner, "python"))[function](marked)]
    if abstain != "n/a":
        columns = dict(zip(combiner.models, marked.T.tolist(), strict=True))
        rows = runtimes.query_sqlite(export_combiner(combiner, "sql"), columns)[1]
        found.append([row[1] if problem == "regression" else row[2:] for row in rows])
        if problem == "classification":
            halves = np.stack([-scores / 2, scores / 2], axis=2)
            marked = np.where(np.isnan(halves), abstain, halves)
        session = onnxruntime.InferenceSession(export_combiner(combiner, "onnx"))
        found.append(session.run(None, {"scores": marked.astype(float)})[-1])
    for theirs in found:
        np.testing.assert_allclose(theirs, getattr(combiner, function)(scores), atol=1e-9)
    assert "onnxruntime" not in capfd.readouterr().err
