"""Arrays and frames that could be misread give the clean result, or a message with the cause."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.metrics import log_loss

import stackweights
from stackweights import Combiner, InputError
from support.simulated import simulate

SCORES, LABELS = simulate(600, 3, 2)
COLUMNS = dict(zip(["lgb", "xgb", "rf"], SCORES[:, :, 1].T, strict=True))
THREE, THREE_LABELS = simulate(600, 3, 3)
FOLDS = np.arange(600) % 5


def fit(scores, labels=LABELS, **options):
    return stackweights.fit(scores, labels, **{"evaluate": False, **options})


def messages(result):
    return {notice.code: notice.message for notice in result.warnings}


def loss(result, scores, labels=LABELS):
    return log_loss(labels, result.combiner.predict_proba(scores))


@pytest.mark.parametrize("heading", ["fold", "kfold", "CV Split"])
def test_a_frames_fold_id_and_label_columns_are_not_models(heading):
    frame = pd.DataFrame({"id": np.arange(600), **COLUMNS, heading: FOLDS, "target": LABELS})
    result, clean = fit(frame, evaluate=True), fit(COLUMNS, folds=FOLDS, evaluate=True)
    assert result.report["held_out"] == clean.report["held_out"]
    assert [notice.code for notice in result.warnings] == ["column_role_guessed"] * 3
    assert loss(result, frame) == loss(clean, COLUMNS)


@pytest.mark.parametrize("name", ["cv", "id", "target", "weight"])
def test_a_heading_alone_does_not_drop_a_model(name):
    result = fit(pd.DataFrame({**COLUMNS, name: SCORES[:, :2, 1].mean(axis=1)}))
    assert name in result.combiner.models
    assert result.warnings == []


def test_features_beside_scores_are_named():
    rng = np.random.default_rng(0)
    features = {"age": rng.integers(18, 90, 600), "income": rng.normal(size=600) + 0.2 * LABELS}
    scores = COLUMNS | features | {"svm": logit(SCORES[:, :2, 1].mean(axis=1))}
    assert "Model 'age', 'income' is" in messages(fit(scores))["feature_like_columns"]


@pytest.mark.parametrize("form", ["classes", "votes", "column"])
def test_rows_that_were_never_filled_are_gaps(form):
    scores, labels = (SCORES[:, :, 1], LABELS) if form == "column" else (THREE, THREE_LABELS)
    scores = np.eye(3)[scores.argmax(axis=2)] if form == "votes" else scores
    unfilled, gappy = scores.copy(), scores.copy()
    unfilled[FOLDS == 2, 0], gappy[FOLDS == 2, 0] = 0, np.nan
    result = fit(unfilled, labels)
    assert all(
        part in messages(result)["empty_scores"] for part in ("model_0", "120 rows", "'missing'")
    )
    assert loss(result, scores, labels) == loss(fit(gappy, labels, missing="skip"), scores, labels)


def test_a_forests_honest_zeros_are_scores():
    forest = np.where(COLUMNS["lgb"] < 0.15, 0, COLUMNS["lgb"].round(2))
    assert fit(COLUMNS | {"lgb": forest}).warnings == []


def test_a_row_of_zeros_at_prediction_is_not_a_vote_for_the_first_class():
    votes = np.eye(3)[THREE.argmax(axis=2)]
    combiner = fit(votes, THREE_LABELS, method="vote").combiner
    with pytest.warns(UserWarning, match="empty_scores"):
        assert combiner.predict([[[0, 0, 0], [0, 0, 0], [0, 0, 1]]]).tolist() == [2]


@pytest.mark.parametrize("mark", [-9999, 999, -1e6])
@pytest.mark.parametrize("scale", [logit, np.asarray])
def test_one_wild_value_does_not_cost_a_model_its_weight(mark, scale):
    clean = COLUMNS | {"lgb": scale(COLUMNS["lgb"])}
    row = int(np.argmax((mark < 0) == LABELS))
    result = fit(clean | {"lgb": np.where(np.arange(600) == row, mark, clean["lgb"])})
    (warning,) = result.warnings
    assert f"'lgb' has {int(mark)}" in warning.message
    assert f"row {row}" in warning.message
    assert loss(result, clean) == pytest.approx(loss(fit(clean), clean), rel=0.003)


@pytest.mark.parametrize("size", [1e-4, 1e-8])
def test_tiny_margins_are_margins(size):
    clean, tiny = (COLUMNS | {"lgb": factor * logit(COLUMNS["lgb"])} for factor in (1, size))
    assert loss(fit(tiny), tiny) == pytest.approx(loss(fit(clean), clean), rel=1e-6)


def test_models_that_are_all_perfect_are_doubted():
    scores = np.abs(LABELS[:, None] - np.random.default_rng(0).uniform(0, 0.3, (600, 3)))
    assert "in_sample_scores" in messages(fit(scores))


def test_a_stray_value_among_votes_points_to_abstain():
    is_silent = np.random.default_rng(0).random((600, 3)) < 0.3
    assert (
        "'abstain'"
        in messages(fit(np.where(is_silent, -1, SCORES.argmax(2))))["score_type_uncertain"]
    )
    with pytest.raises(InputError, match="'abstain'"):
        fit(np.where(is_silent, -1, THREE.argmax(axis=2)), THREE_LABELS)


def test_numbers_as_text_are_numbers():
    text = {name: [repr(value) for value in column.tolist()] for name, column in COLUMNS.items()}
    assert fit(text).combiner == fit(COLUMNS).combiner
    assert (
        fit(THREE.astype(str).tolist(), THREE_LABELS).combiner == fit(THREE, THREE_LABELS).combiner
    )


def test_two_flat_columns_for_each_model_point_to_layout():
    assert "'layout'" in messages(fit(SCORES.reshape(600, 6)))["layout_uncertain"]
    assert fit(SCORES.reshape(600, 6), layout="sample_flat").warnings == []


@pytest.mark.parametrize(
    ("layout", "axes"), [("model_sample_class", (1, 0, 2)), ("sample_class_model", (0, 2, 1))]
)
def test_a_combiner_uses_its_layout_where_the_default_does_not_fit(layout, axes):
    combiner = Combiner.from_dict(fit(SCORES.transpose(axes), layout=layout).combiner.to_dict())
    expected = combiner.predict_proba(SCORES[:50])
    np.testing.assert_allclose(combiner.predict_proba(SCORES[:50].transpose(axes)), expected)


def at_another_base_rate():
    rows = (LABELS == 0) | (np.arange(600) % 4 == 0)
    return expit(logit(SCORES[rows, :, 1]) + 1), LABELS[rows]


@pytest.mark.parametrize("method", ["greedy", "best_single"])
def test_the_label_is_the_most_probable_class(method):
    scores, labels = at_another_base_rate()
    called, probabilities = fit(scores, labels, method=method).combiner.predict_with_proba(scores)
    np.testing.assert_array_equal(called, probabilities.argmax(axis=1))


@pytest.mark.parametrize("options", [{"method": "type1"}, {"metric": "balanced_accuracy"}])
def test_another_rule_gets_a_warning_with_the_share_of_rows_that_differ(options):
    scores, labels = at_another_base_rate()
    result = fit(scores, labels, **options)
    called, probabilities = result.combiner.predict_with_proba(scores)
    share = np.mean(called != probabilities.argmax(axis=1))
    assert f"On {share:.0%} of the rows" in messages(result)["label_not_most_probable"]
