import json

import numpy as np
import pytest

from stackweights import Combiner, InputError, fit
from stackweights.core.probabilities import softmax
from stackweights.exports import export_combiner
from support import runtimes
from support.problems import PROBLEMS, example

MODELS = ["good", "fair", "vague", "noise", "wild"]


def pool(n_rows, seed, models=MODELS):
    """Three classes. The models differ much in skill and confidence, which few rows cannot show."""
    rng = np.random.default_rng(seed)
    labels = np.arange(n_rows) % 3
    skill, confidence = np.array([[1.3, 1.0, 0.9, 0.0, 0.3], [1.0, 3.0, 0.2, 1.0, 4.0]])[..., None]
    logits = skill * np.eye(3)[labels][:, None] + rng.normal(size=(n_rows, 5, 3))
    scores = softmax(confidence * logits)
    return {name: scores[:, MODELS.index(name)] for name in models}, labels


def loss(result, models=MODELS):
    scores, labels = pool(2_000, 99, models)
    return -np.log(result.combiner.predict_proba(scores)[np.arange(2_000), labels]).mean()


def borrowed(result):
    return result.report["prior"]["borrowed"]


def codes(result):
    return [warning.code for warning in result.warnings]


@pytest.fixture(scope="module")
def earlier():
    return fit(*pool(1_500, 0), evaluate=False)


def test_a_few_rows_gain_from_an_earlier_fit_and_the_report_says_so(earlier):
    alone, helped = fit(*pool(24, 1)), fit(*pool(24, 1), related=[earlier])
    assert loss(helped) < 0.95 * loss(alone)
    [lender] = borrowed(helped)["lenders"]
    assert (lender["shared_models"], lender["unused"]) == (MODELS, None)
    assert borrowed(helped)["trust"] == pytest.approx(lender["trust"])
    gain = borrowed(helped)["gain"]
    assert gain["with_loan"] < gain["without_loan"]
    assert gain["without_loan"] == pytest.approx(alone.report["held_out"]["combiner"]["log_loss"])
    assert sum(helped.report["importance"].values()) == pytest.approx(1)


def test_held_out_scores_never_include_the_loan(earlier):
    alone, helped = fit(*pool(24, 1)), fit(*pool(24, 1), related=[earlier])
    assert helped.report["held_out"] == alone.report["held_out"]
    unvalidated = fit(*pool(24, 1), related=[earlier], evaluate=False)
    assert unvalidated.combiner.to_dict()["parts"] == helped.combiner.to_dict()["parts"]


def test_a_lender_that_the_rows_disagree_with_gets_no_trust(earlier):
    wrong = earlier.combiner.to_dict() | {"models": MODELS[::-1]}
    result = fit(*pool(150, 1), related=[wrong], evaluate=False)
    assert borrowed(result)["lenders"][0]["unused"] == "rows_disagree"
    assert result.combiner == fit(*pool(150, 1), evaluate=False).combiner


def test_models_match_by_name_and_shared_ones_stand_in_for_the_rest(earlier):
    some = ["wild", "vague", "noise", "good"]
    alone, helped = (fit(*pool(24, 1, some), related=r, evaluate=False) for r in ([], [earlier]))
    assert borrowed(helped)["lenders"][0]["shared_models"] == ["good", "vague", "noise", "wild"]
    assert loss(helped, some) < loss(alone, some)


def test_the_mixture_is_the_mean_of_its_combiners(earlier):
    alone, helped = (fit(*pool(24, 1), related=r, evaluate=False) for r in ([], [earlier]))
    scores, trust = pool(20, 2)[0], borrowed(helped)["trust"]
    own, lent = (one.combiner.predict_proba(scores) for one in (alone, earlier))
    np.testing.assert_allclose(helped.combiner.predict_proba(scores), own + trust * (lent - own))


def test_a_chain_of_versions_stays_small_and_within_the_budget(earlier):
    latest = earlier
    for seed in range(1, 8):
        latest = fit(*pool(15, seed), related=[latest], evaluate=False)
    assert len(latest.combiner.to_dict()["parts"]) == 4
    cheap = fit(*pool(24, 9), related=[latest], max_models=2, evaluate=False)
    assert (len(cheap.combiner.required_models), cheap.combiner.kind) == (2, "mixture")


@pytest.mark.parametrize("problem", PROBLEMS)
def test_every_problem_borrows_and_its_combiner_survives_json(problem):
    lender = fit(**example(problem, 600), evaluate=False)
    result = fit(**example(problem, 24, seed=1), related=[lender.to_dict()])
    assert borrowed(result)["trust"] > 0
    document = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    new = example(problem, 9, seed=2)["scores"]
    assert (
        Combiner.from_dict(document).predict(new).tolist() == result.combiner.predict(new).tolist()
    )


def test_what_cannot_be_borrowed_is_warned_of(earlier):
    scores, labels = pool(24, 1)
    renamed = {name.upper(): values for name, values in scores.items()}
    cases = {
        "no model of the same name": (renamed, labels, {}),
        "other classes": (scores, labels + 5, {}),
        "'prior' is false": (scores, labels, {"prior": False}),
        "only method auto": (scores, labels, {"method": "greedy"}),
    }
    for said, (given, truth, fields) in cases.items():
        result = fit(given, truth, related=[earlier], evaluate=False, **fields)
        [warning] = (one for one in result.warnings if one.code == "related_ignored")
        assert said in warning.message
        assert result.combiner == fit(given, truth, evaluate=False, **fields).combiner


@pytest.mark.parametrize(
    ("related", "field"),
    [
        (["churn@3"], "related[0]"),
        ([{"kind": "blend"}], "related[0]"),
        (7, "related[0]"),
        (["a"] * 17, "related"),
    ],
)
def test_bad_related_fits_are_refused(related, field):
    with pytest.raises(InputError) as caught:
        fit(*pool(24, 1), related=related)
    assert caught.value.field == field


@pytest.mark.parametrize(
    "damage",
    [
        {"columns": [0, 1, 2, 3, 9]},
        {"columns": [-1] * 5},
        {"share": 0.001},
        {"formula": {"kind": "mixture"}},
    ],
)
def test_a_damaged_mixture_is_refused(earlier, damage):
    document = fit(*pool(24, 1), related=[earlier], evaluate=False).combiner.to_dict()
    document["parts"][1] |= damage
    with pytest.raises(InputError, match="parts"):
        Combiner.from_dict(document)


def test_a_lender_that_had_these_rows_is_passed_over(earlier):
    scores, labels = pool(1_500, 0)
    result = fit({name: s[:90] for name, s in scores.items()}, labels[:90], related=[earlier])
    assert borrowed(result)["lenders"][0]["unused"] == "rows_seen_in_fit"
    assert (result.combiner.kind, borrowed(result)["gain"]) == ("blend", None)
    assert "related_ignored" in codes(result)


@pytest.mark.parametrize("missing", ["error", "skip"])
def test_a_mixture_with_a_stand_in_exports(earlier, missing):
    some = ["wild", "vague", "noise", "good"]
    combiner = fit(*pool(24, 1, some), related=[earlier], evaluate=False).combiner
    assert "stand_in" in combiner.to_dict()["parts"][1]
    scores = np.stack(list(pool(40, 2, some)[0].values()), axis=1)
    if missing == "skip":
        scores[np.random.default_rng(0).random((40, 4)) < 0.4] = np.nan
    expected = combiner.predict_proba(scores, missing=missing)
    onnx, python, sql = (export_combiner(combiner, f, missing) for f in ("onnx", "python", "sql"))
    columns = runtimes.score_columns(combiner.to_dict() | {"required_models": some}, scores)
    for _, found in (
        runtimes.run_onnx(onnx, scores),
        runtimes.run_python(python, scores),
        runtimes.predictions(runtimes.query_sqlite(sql, columns)),
    ):
        np.testing.assert_allclose(found, expected, atol=1e-7)
