import json

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

import stackweights
from stackweights.core.dataset import Scores
from stackweights.methods.calibration import fit_calibration
from support.registered import METHOD_NAMES
from support.simulated import as_profiles, simulate

SCORES, LABELS = simulate(150, 4, 3)
BY_HAND = {
    "format": 1,
    "kind": "linear",
    "method": {"name": "linear", "type": 2},
    "models": ["rf", "svm"],
    "classes": ["ham", "spam"],
    "weights": [[1.2, 1.1], [0.3, 0.4]],
    "calibration": {"scale": 2.0, "offsets": [0.0, 1.0]},
}


def combiner_of(method, scores=SCORES, **fields):
    return stackweights.fit(scores, LABELS, method=method, evaluate=False, **fields).combiner


@pytest.mark.parametrize("method", METHOD_NAMES)
def test_a_saved_combiner_predicts_exactly_as_before(method, tmp_path):
    combiner = combiner_of(method)
    combiner.save(tmp_path / "combiner.json")
    loaded = stackweights.Combiner.load(tmp_path / "combiner.json")
    assert loaded == combiner
    np.testing.assert_array_equal(loaded.predict_proba(SCORES), combiner.predict_proba(SCORES))
    np.testing.assert_allclose(loaded.predict_proba(SCORES).sum(axis=1), 1)
    assert np.mean(loaded.predict(SCORES) == LABELS) > 0.55


def test_a_linear_document_follows_its_formula_and_decides_by_the_highest_score():
    combiner = stackweights.Combiner.from_dict(BY_HAND)
    scores = [[[0.5, 0.5], [0.9, 0.1]]]
    expected = softmax([2 * (0.6 + 0.27), 2 * (0.55 + 0.04) + 1])
    np.testing.assert_allclose(combiner.predict_proba(scores), [expected])
    assert expected[1] > 0.6
    assert combiner.predict(scores).tolist() == ["ham"]
    assert combiner.predict(scores, threshold=0.6).tolist() == ["spam"]


@pytest.mark.parametrize(("change", "field"), [({"format": 2}, "format"), ({"kind": "x"}, "kind")])
def test_a_document_from_a_later_release_asks_for_an_upgrade(change, field):
    with pytest.raises(stackweights.InputError, match="Upgrade") as caught:
        stackweights.Combiner.from_dict(BY_HAND | change)
    assert caught.value.field == f"combiner.{field}"


def test_a_missing_model_is_named_at_prediction():
    with pytest.raises(stackweights.InputError, match=r"'svm'.*'svc'"):
        stackweights.Combiner.from_dict(BY_HAND).predict({"rf": [0.2], "svc": [0.4]})


def test_a_failed_save_keeps_the_old_file(tmp_path):
    path = tmp_path / "combiner.json"
    stackweights.Combiner.from_dict(BY_HAND).save(path)
    with pytest.raises(ValueError, match="JSON"):
        stackweights.Combiner.from_dict(BY_HAND | {"method": {"x": np.nan}}).save(path)
    assert json.loads(path.read_text())["weights"] == BY_HAND["weights"]


@pytest.mark.parametrize(
    ("method", "rule"),
    [
        ("equal", np.mean),
        ("product", np.prod),
        ("max", np.max),
        ("min", np.min),
        ("median", np.median),
        ("vote", lambda s, axis: np.eye(3)[s.argmax(axis=2)].sum(axis=axis)),
    ],
)
def test_fixed_rules_give_their_normalised_scores(method, rule):
    expected = rule(SCORES, axis=1)
    expected /= expected.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(combiner_of(method).predict_proba(SCORES), expected, atol=1e-7)


def test_weighted_vote_counts_each_vote_by_its_accuracy():
    votes = SCORES.argmax(axis=2)
    accuracies = (votes == LABELS[:, None]).mean(axis=0)
    combiner = combiner_of("weighted_vote")
    np.testing.assert_allclose(combiner.weights, accuracies / accuracies.sum())
    np.testing.assert_array_equal(
        combiner.predict(SCORES), (accuracies @ np.eye(3)[votes]).argmax(1)
    )


def test_the_best_single_model_depends_on_the_metric():
    timid = 1 / 3 + 0.01 * (np.eye(3)[LABELS] - 1 / 3)
    scores = {"bold": SCORES[:, 0], "timid": timid}
    assert combiner_of("best_single", scores).required_models == ("bold",)
    assert combiner_of("best_single", scores, metric="accuracy").required_models == ("timid",)


@pytest.mark.parametrize("size", [1e-6, 1.0, 1e6])
def test_calibration_minimises_its_objective_at_any_scale_of_scores(size):
    data = as_profiles(SCORES, LABELS, weights=1 + np.arange(150) % 3)
    logits, rows = np.log(SCORES[:, 0]), data.effective_rows
    smoothing = 0.5 / (rows + 1)
    targets = (1 - smoothing) * np.eye(3)[LABELS] + smoothing / 3

    def objective(point):
        losses = -(targets * log_softmax(point[0] * logits + point[1:], axis=1)).sum(axis=1)
        return data.weights @ losses + point[1:] @ point[1:] / (2 * rows)

    found = fit_calibration(size * logits, data)
    best = minimize(objective, np.ones(4), method="BFGS", options={"gtol": 1e-9}).fun
    assert objective(np.append(found.scale * size, found.offsets)) == pytest.approx(best, rel=1e-7)


@pytest.mark.parametrize("missing", ["error", "skip"])
@pytest.mark.parametrize("method", ["auto", "greedy", "type3"])
def test_unused_models_change_nothing_and_count_against_no_limit(method, missing, monkeypatch):
    scores, labels = simulate(200, 200, 3)
    combiner = stackweights.fit(
        scores, labels, method=method, max_models=3, evaluate=False
    ).combiner
    recipe = combiner._recipe.skipping(missing == "skip")
    present = np.random.default_rng(0).random((200, 200)) > (0.3 if recipe.skips else -1)
    given = Scores(scores, recipe.score_types).keeping(present, recipe.target)
    gappy = np.where(present[:, :, None], scores, np.nan)
    monkeypatch.setenv("STACKWEIGHTS_MAX_CELLS", str(200 * 3 * (66 if recipe.skips else 4)))
    for sent in (gappy, dict(zip(combiner.models, gappy.swapaxes(0, 1), strict=True))):
        found = combiner.predict_proba(sent, missing=missing)
        np.testing.assert_allclose(found, recipe.predict(given).values, atol=1e-12)
