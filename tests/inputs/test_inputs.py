"""What users bring: an ordinary input gives the clean result, and an odd one gets a warning."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

import stackweights
from support.simulated import simulate

SCORES, LABELS = simulate(200, 3, 2)
MANY, MANY_LABELS = simulate(210, 2, 3)
NAMES = ["a", "b", "c"]


def fit(scores=SCORES, labels=LABELS, **fields):
    return stackweights.fit(scores, labels, **{"evaluate": False, **fields})


def warning(result, code):
    return next(notice.message for notice in result.warnings if notice.code == code)


def by_name(scores):
    return {name: scores[:, j] for j, name in enumerate(NAMES[: scores.shape[1]])}


def wide(scores):
    return {f"{m}_{k}": part[:, k] for m, part in by_name(scores).items() for k in range(3)}


FORMS = {
    "lists": lambda s: (s.tolist(), None),
    "classes before models": lambda s: (s.transpose(0, 2, 1), "sample_class_model"),
    "models first": lambda s: (s.transpose(1, 0, 2).tolist(), "model_sample_class"),
    "flat": lambda s: (s.reshape(len(s), -1), "sample_flat"),
    "predict_proba outputs": lambda s: (list(by_name(s).values()), None),
    "by name": lambda s: (by_name(s), None),
    "frames by name": lambda s: ({m: pd.DataFrame(p) for m, p in by_name(s).items()}, None),
    "class columns in another order": lambda s: (
        {m: {str(k): p[:, k] for k in (2, 0, 1)} for m, p in by_name(s).items()},
        None,
    ),
    "wide pandas": lambda s: (pd.DataFrame(wide(s)), None),
    "wide polars": lambda s: (pl.DataFrame(wide(s)), None),
    "two-level columns": lambda s: (
        pd.concat({m: pd.DataFrame(p) for m, p in by_name(s).items()}, axis=1),
        None,
    ),
    "records of lists": lambda s: ([dict(zip("ab", row, strict=True)) for row in s.tolist()], None),
}
ONE_COLUMN_FORMS = {
    "array": lambda p: p,
    "lists": lambda p: p.tolist(),
    "list of vectors": lambda p: list(p.T),
    "by name": by_name,
    "pandas": lambda p: pd.DataFrame(by_name(p)),
    "polars": lambda p: pl.DataFrame(by_name(p)),
    "R's records": lambda p: [{**row, "_row": "x"} for row in pl.DataFrame(by_name(p)).to_dicts()],
    "R's matrices": lambda p: {m: column[:, None].tolist() for m, column in by_name(p).items()},
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_scores_fits_and_predicts_as_the_array_does(form):
    clean = fit(MANY, MANY_LABELS, method="type2").combiner
    scores, layout = FORMS[form](MANY)
    combiner = fit(scores, MANY_LABELS, method="type2", layout=layout).combiner
    np.testing.assert_allclose(combiner.weights, clean.weights)
    np.testing.assert_allclose(
        combiner.predict_proba(scores, layout=layout), clean.predict_proba(MANY)
    )


@pytest.mark.parametrize("form", ONE_COLUMN_FORMS)
def test_one_column_for_each_model_is_the_positive_class(form):
    scores = ONE_COLUMN_FORMS[form](SCORES[:, :, 1])
    expected = fit().combiner.predict_proba(SCORES)
    np.testing.assert_allclose(fit(scores).combiner.predict_proba(scores), expected, atol=1e-7)


def test_models_called_m_0_and_m_1_are_not_taken_for_class_columns():
    result = fit({"m_0": SCORES[:, 0, 1], "m_1": SCORES[:, 1, 1]})
    assert result.combiner.models == ("m_0", "m_1")


def test_the_positive_class_may_come_first():
    combiner = fit(SCORES[:, :, 0], positive_class=0).combiner
    expected = fit().combiner.predict_proba(SCORES)
    np.testing.assert_allclose(combiner.predict_proba(SCORES[:, :, 0]), expected, atol=1e-7)


def test_single_values_may_come_boxed_as_r_writes_them():
    boxed = {"name": ["linear"], "type": [1], "lambda": [0.01]}
    result = fit(method=boxed, seed=[0], evaluate=[False], metric=["f1"], meta={}, costs=[])
    assert result.combiner == fit(method={"name": "type1", "lambda": 0.01}, metric="f1").combiner


@pytest.mark.parametrize("scores", [SCORES[:, :1], SCORES[:, 0, 1], {"only": SCORES[:, 0]}])
def test_one_model_has_importance_one(scores):
    assert list(fit(scores, evaluate=True).report["importance"].values()) == [1.0]


def test_identical_models_are_named_and_auto_predicts_as_with_one():
    doubled = {**by_name(SCORES), "copy": SCORES[:, 0]}
    result = fit(doubled)
    assert "'a', 'copy'" in warning(result, "duplicate_models")
    assert result.report["models"]["copy"]["unused"]["reason"] == "duplicate"
    expected = fit(by_name(SCORES)).combiner.predict_proba(SCORES)
    np.testing.assert_allclose(result.combiner.predict_proba(doubled), expected)


@pytest.mark.parametrize("method", ["auto", "type1", "type2", "lpboost", "greedy"])
def test_noise_gives_a_usable_combiner_that_claims_nothing(method):
    scores, labels = simulate(50, 30, 2, signal=0)
    result = fit(scores, labels, method=method, evaluate=True)
    assert sum(result.report["importance"].values()) == pytest.approx(1)
    assert "does not beat the class frequencies" in result.report["verdict"]["message"]
    assert np.isfinite(result.combiner.predict_proba(scores)).all()


@pytest.mark.parametrize(
    "classes", [("a_b", "class"), ("NA", "é"), (-1, 1), (False, True), (0.0, 1.0), ("0", "1")]
)
def test_labels_come_back_as_they_came(classes):
    document = json.dumps(fit(labels=[classes[k] for k in LABELS]).to_dict())
    predicted = stackweights.Combiner.from_dict(json.loads(document)).predict(SCORES).tolist()
    expected = [classes[k] for k in fit().combiner.predict(SCORES)]
    assert json.dumps(predicted) == json.dumps(expected)


@pytest.mark.parametrize(
    ("spelled", "classes"),
    [((False, True), ["False", "True"]), ((0, 1), ["0", "1"]), (("0", "1"), [0, 1])],
)
def test_other_spellings_of_the_classes_are_matched(spelled, classes):
    combiner = fit(labels=[spelled[k] for k in LABELS], classes=classes).combiner
    assert combiner.classes == spelled
    np.testing.assert_allclose(combiner.predict_proba(SCORES), fit().combiner.predict_proba(SCORES))


@pytest.mark.parametrize("method", ["auto", "type3", "lpboost", "greedy"])
@pytest.mark.parametrize(("rows", "code"), [(0, "empty_class"), (1, "rare_class")])
def test_a_class_with_no_row_or_one_fits_with_a_warning(method, rows, code):
    labels = np.where(MANY_LABELS == 1, 0, MANY_LABELS)
    labels[:rows] = 1
    result = fit(MANY, np.array(NAMES)[labels], classes=NAMES, method=method, evaluate=True)
    assert "'b'" in warning(result, code)
    json.dumps(result.to_dict(), allow_nan=False)


def test_labels_that_are_column_indices_need_no_classes():
    assert fit(MANY, MANY_LABELS // 2 * 2).combiner.classes == (0, 1, 2)


def test_a_missing_class_column_scores_zero_for_probabilities():
    lacking = MANY.copy()
    lacking[:, 1, 2] = 0
    lacking /= lacking.sum(axis=2, keepdims=True)
    result = fit({"a": MANY[:, 0], "b": {0: lacking[:, 1, 0], 1: lacking[:, 1, 1]}}, MANY_LABELS)
    assert "'b' has no column for class 2" in warning(result, "missing_class_column")
    expected = fit(lacking, MANY_LABELS).combiner.predict_proba(lacking)
    np.testing.assert_allclose(result.combiner.predict_proba(lacking), expected, atol=1e-7)


def test_votes_logits_and_percentages_work_beside_probabilities():
    scores, labels = simulate(300, 4, 3)
    mixed = {
        "plain": scores[:, 0],
        "logits": 40 * np.log(scores[:, 1]),
        "percent": 100 * scores[:, 2],
        "votes": np.array(NAMES)[scores[:, 3].argmax(axis=1)].tolist(),
    }
    result = fit(mixed, np.array(NAMES)[labels], evaluate=True)
    assert list(result.report["score_types"].values()) == [
        "probability",
        "margin",
        "percent",
        "vote",
    ]
    clean = fit(scores, labels, evaluate=True).report["held_out"]["combiner"]["log_loss"]
    assert result.report["held_out"]["combiner"]["log_loss"] == pytest.approx(clean, abs=0.03)


def test_prediction_keeps_the_score_types_of_the_fit():
    margins = np.log(SCORES[:, :, 1] / SCORES[:, :, 0])
    combiner = fit(margins).combiner
    small = np.array([[0.2, 0.3, 0.1]])
    among_others = combiner.predict_proba(np.vstack([small, margins]))[:1]
    np.testing.assert_allclose(combiner.predict_proba(small), among_others)


def test_a_model_that_voted_may_later_give_shares_of_votes():
    combiner = fit({"tree": SCORES[:, 0].argmax(axis=1)}).combiner
    low, middle, high = combiner.predict_proba({"tree": [0, 0.6, 1]})[:, 1]
    assert low < middle < high


def test_exact_zeros_and_ones_and_float16_are_probabilities():
    scores = MANY.astype(np.float16)
    scores[:20, 0] = np.eye(3)[np.arange(20) % 3]
    report = fit(scores, MANY_LABELS, evaluate=True).report
    assert set(report["score_types"].values()) == {"probability"}
    assert all(np.isfinite(row["log_loss"]) for row in report["held_out"].values())


def test_a_model_that_scores_the_other_class_is_named():
    result = fit({"a": SCORES[:, 0, 1], "b": SCORES[:, 1, 1], "flipped": SCORES[:, 2, 0]})
    assert "'flipped'" in warning(result, "inverted_model")


def test_an_implied_positive_class_is_named_only_where_it_matters():
    labels = np.array(["ham", "spam"])[LABELS]
    assert "'spam'" in warning(fit(SCORES[:, :, 1], labels), "positive_class_implied")
    assert fit(SCORES, labels).warnings == []
    assert fit(SCORES[:, :, 1], labels, positive_class="spam").warnings == []


def test_swapped_axes_of_logits_get_a_warning():
    scores, labels = simulate(300, 3, 3)
    assert "'layout'" in warning(fit(np.log(scores).transpose(0, 2, 1), labels), "axes_swapped")


def test_columns_in_another_class_order_get_a_warning():
    assert "1, 2, 0" in warning(fit(MANY[:, :, [1, 2, 0]], MANY_LABELS), "class_order")


def test_in_sample_scores_get_a_warning():
    result = fit({**by_name(SCORES), "leak": 0.05 + 0.9 * LABELS})
    assert "'leak'" in warning(result, "in_sample_scores")


def test_leading_rows_without_scores_are_skipped_and_counted():
    result = fit([None] * 3 + [[[np.nan] * 2] * 3] * 4 + SCORES[7:].tolist(), time=range(200))
    assert "7 rows" in warning(result, "rows_skipped")
    assert result.combiner == fit(SCORES[7:], LABELS[7:], time=range(193)).combiner


def test_iso_times_order_rows_as_numbers_do():
    hours = np.random.default_rng(0).permutation(200)
    moments = pd.Timestamp("2024-03-01", tz="UTC") + pd.to_timedelta(hours, unit="h")
    zones = [m.tz_convert("Asia/Tokyo" if m.hour % 2 else "UTC").isoformat() for m in moments]
    expected = fit(time=hours, method="equal", evaluate=True).report["held_out"]
    local = moments.tz_localize(None)
    for time in (zones, pd.Series(moments), local.to_numpy(), local.to_period("h")):
        assert fit(time=time, method="equal", evaluate=True).report["held_out"] == expected


@pytest.mark.parametrize("method", ["auto", "type2", "lpboost", "equal"])
def test_a_constant_model_is_left_out(method):
    result = fit({"flat": np.full(200, 0.5), **by_name(SCORES)}, method=method)
    assert "'flat'" in warning(result, "constant_model")
    assert result.report["importance"]["flat"] == 0
    expected = fit(by_name(SCORES), method=method).combiner.predict_proba(SCORES)
    np.testing.assert_allclose(result.combiner.predict_proba(by_name(SCORES)), expected)


def test_rows_of_weight_zero_change_nothing():
    weights = np.arange(200) < 150
    assert fit(sample_weight=weights).combiner == fit(SCORES[:150], LABELS[:150]).combiner


def test_weights_may_be_a_range_and_their_scale_does_not_matter():
    expected = fit(sample_weight=np.arange(1, 201) / 8).combiner.predict_proba(SCORES)
    np.testing.assert_allclose(
        fit(sample_weight=range(1, 201)).combiner.predict_proba(SCORES), expected
    )


def test_accuracy_on_uneven_classes_gets_a_warning():
    assert "95.0%" in warning(fit(labels=np.arange(200) < 10, method="type1"), "uneven_classes")


def test_rare_positives_from_rebalanced_models_are_calibrated_and_thresholded():
    rng = np.random.default_rng(0)
    labels = rng.random(40_000) < 0.005
    evidence = (
        3 * labels[:, None] + rng.normal(size=(40_000, 1)) + 0.4 * rng.normal(size=(40_000, 3))
    )
    scores = 1 / (1 + np.exp(-3 * (evidence - 1.5)))
    combiner = fit(scores[:20_000], labels[:20_000], metric="f1").combiner
    called, probabilities = combiner.predict_with_proba(scores[20_000:])
    assert probabilities[:, 1].mean() == pytest.approx(0.005, rel=0.3)
    assert 2 * (called & labels[20_000:]).sum() / (called.sum() + labels[20_000:].sum()) > 0.45


def test_prediction_matches_models_by_name_and_ignores_unused_ones():
    combiner = fit(by_name(SCORES), method="best_single").combiner
    expected = combiner.predict_proba(SCORES)
    holed = SCORES.copy()
    holed[5, 1:] = np.nan
    for scores in (
        {"c": SCORES[:, 2], "b": None, "a": SCORES[:, 0]},
        {"a": SCORES[:, 0, 1]},
        holed,
        [[row[0], None, None] for row in SCORES.tolist()],
    ):
        np.testing.assert_allclose(combiner.predict_proba(scores), expected)


def test_skipped_rows_need_no_fold_or_weight():
    scores, folds = [None] * 5 + SCORES[5:].tolist(), [None] * 5 + [0, 1, 2] * 65
    result = fit(scores, folds=folds, sample_weight=[None] * 5 + [1] * 195)
    assert result.combiner == fit(SCORES[5:], LABELS[5:], folds=folds[5:]).combiner


@pytest.mark.parametrize(
    ("odd", "words"),
    [(np.append(SCORES[1:, 0, 1], -999), "-999"), (np.arange(200), "as an id")],
)
def test_a_stray_value_or_an_id_column_gets_a_warning_until_confirmed(odd, words):
    scores = {"a": SCORES[:, 1, 1], "odd": odd}
    assert words in warning(fit(scores), "score_type_uncertain")
    assert fit(scores, score_types={"odd": "margin"}).warnings == []


def test_prediction_refuses_rows_that_could_be_paired_two_ways():
    combiner = fit(by_name(SCORES)).combiner
    with pytest.raises(stackweights.InputError, match="'layout'"):
        combiner.predict(list(SCORES[:3]))
    columns = {name: pd.Series(part[:, 1]) for name, part in by_name(SCORES).items()}
    with pytest.raises(stackweights.InputError, match="index"):
        combiner.predict(columns | {"b": columns["b"][::-1]})
