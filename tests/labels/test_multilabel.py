import numpy as np
import pandas as pd
import pytest
from scipy import optimize, sparse
from scipy.special import expit, logit
from sklearn import metrics as oracle
from sklearn.linear_model import LogisticRegression

import stackweights
from stackweights.core.target import Target, Truth
from stackweights.methods.multilabel import auto
from stackweights.metrics.choosing import read_metric
from stackweights.solvers.related_logistic import Block, RelatedLogistic
from support.problems.multilabel import example

NAMES = ["cat", "dog", "big_dog"]


def fit(scores, labels, **options):
    return stackweights.fit(scores, labels, evaluate=False, **options)


def loss(labels, probabilities):
    return oracle.log_loss(labels.ravel(), probabilities.ravel())


def codes(result):
    return [notice.code for notice in result.warnings]


def test_the_metrics_match_scikit_learn():
    fields, weights = example(80, 0, 4), np.random.default_rng(0).dirichlet(np.ones(80))
    labels, values, by = (
        fields["labels"],
        fields["scores"][:, 0].round(1).clip(0.01, 0.99),
        {"sample_weight": weights},
    )
    truth, called = Truth(labels, weights, Target("multilabel", (0, 1, 2, 3))), values >= 0.5
    cells = labels.ravel(), values.ravel()
    expected = {
        "log_loss": oracle.log_loss(*cells, sample_weight=weights.repeat(4)),
        "brier": oracle.brier_score_loss(*cells, sample_weight=weights.repeat(4)),
        "hamming": oracle.hamming_loss(labels, called, **by),
        "f1": oracle.f1_score(labels, called, average="macro", **by),
        "f1_micro": oracle.f1_score(labels, called, average="micro", **by),
        "roc_auc": oracle.roc_auc_score(labels, values, **by),
        "average_precision": oracle.average_precision_score(labels, values, **by),
    }
    for name, score in expected.items():
        assert read_metric(name, ["multilabel"]).score(truth, values) == pytest.approx(score), name


def test_the_solver_reaches_the_minimum_that_scipy_finds():
    rng = np.random.default_rng(0)
    features, counts = rng.normal(size=(4, 3, 50)), rng.uniform(0.5, 2, (4, 50))
    outcomes = 1.0 * (rng.random((4, 50)) < expit(2 * features[:, 0]))
    problem = RelatedLogistic(features, outcomes, counts, [Block(1, 1, 0.3, 1), Block(2, 0.5, 0.2)])
    _, minimum = problem.solve()

    def objective(flat):
        shared, own = flat[:3], flat[3:].reshape(4, 3)
        logits = np.einsum("ld,ldm->lm", shared + own, features)
        squares = np.array([(shared - [1, 0, 0]) ** 2, (own**2).sum(axis=0)]) / problem.variances
        return np.sum(counts * (np.logaddexp(0, logits) - outcomes * logits)) + squares.sum() / 2

    assert minimum.value == pytest.approx(optimize.minimize(objective, np.zeros(15)).fun, rel=1e-6)


@pytest.mark.parametrize("spread", [0.05, 0.8])
def test_the_solver_learns_how_alike_the_labels_are(spread):
    rng = np.random.default_rng(0)
    features, slopes = rng.normal(size=(60, 1, 400)), 1 + spread * rng.normal(size=(60, 1))
    outcomes = 1.0 * (rng.random((60, 400)) < expit(slopes * features[:, 0]))
    problem = RelatedLogistic(features, outcomes, np.ones((60, 400)), [Block(1, 1, 0.2)])
    problem.solve()
    assert np.sqrt(problem.variances[1, 0]) == pytest.approx(spread, abs=0.12)


def test_sharing_beats_a_stack_for_each_label_on_few_rows():
    old, new = example(60, 0, 30), example(1_000, 1, 30)
    ours = fit(**old).combiner.predict_proba(new["scores"])
    apart = [
        LogisticRegression()
        .fit(logit(old["scores"][:, :, k]), old["labels"][:, k])
        .predict_proba(logit(new["scores"][:, :, k]))[:, 1]
        for k in range(30)
    ]
    assert loss(new["labels"], ours) < 0.95 * loss(new["labels"], np.transpose(apart))


def test_a_label_gets_its_own_expert_and_learns_from_a_label_that_implies_it():
    fields, rng = example(3_000, 0, 4), np.random.default_rng(1)
    scores, labels = fields["scores"], fields["labels"]
    scores[:, 3, 0] = expit(4 * labels[:, 0] - 2 + rng.normal(size=3_000))
    labels[:, 3], scores[:, :, 3] = labels[:, 2], rng.uniform(0.2, 0.4, (3_000, 4))
    found = fit(scores[:1_500], labels[:1_500]).combiner.predict_proba(scores[1_500:])
    assert oracle.roc_auc_score(labels[1_500:, 0], found[:, 0]) > 0.98
    assert oracle.roc_auc_score(labels[1_500:, 3], found[:, 3]) > 0.8


def test_a_sample_of_the_cells_loses_little(monkeypatch):
    old, new = example(6_000, 0), example(4_000, 1)
    whole = loss(new["labels"], fit(**old).combiner.predict_proba(new["scores"]))
    monkeypatch.setattr(auto, "_MOST_FEATURE_CELLS", 50_000)
    assert (
        whole
        != loss(new["labels"], fit(**old).combiner.predict_proba(new["scores"]))
        < 1.02 * whole
    )


def test_copies_in_a_group_count_once():
    fields = example(100, 0)
    copied = {name: part.repeat(5, axis=0) for name, part in fields.items()}
    once, grouped, ungrouped = (
        fit(**given).combiner.predict_proba(fields["scores"])
        for given in (fields, copied | {"groups": np.arange(500) // 5}, copied)
    )
    assert np.abs(grouped - once).mean() < 0.3 * np.abs(ungrouped - once).mean()


def test_thresholds_for_f1_beat_one_half():
    old, new = example(500, 0, 12), example(3_000, 1, 12)
    for fields in (old, new):
        fields["labels"] *= np.random.default_rng(2).random(fields["labels"].shape) < 0.4
    combiner = fit(**old, metric="f1").combiner
    tuned, plain = (
        oracle.f1_score(
            new["labels"], combiner.predict(new["scores"], threshold=at), average="macro"
        )
        for at in (None, 0.5)
    )
    assert tuned > plain + 0.1


@pytest.mark.parametrize("method", ["auto", "linear", "greedy"])
def test_a_label_with_no_positive_row_fits_with_a_warning(method):
    fields = example(150, 0)
    fields["labels"][:, 1] = 0
    fields["scores"][:, :, 1] /= 20
    result = stackweights.fit(**fields, classes=NAMES, method=method, metric="f1")
    assert (
        "'dog' has no positive row" in result.warnings[codes(result).index("empty_class")].message
    )
    assert not result.combiner.predict(fields["scores"])[:, 1].any()


def test_every_form_of_scores_and_labels_gives_one_fit():
    fields = example(80, 0)
    scores, labels = fields["scores"], fields["labels"]
    by_model = dict(zip("abcd", scores.swapaxes(0, 1), strict=True))
    clean = fit(scores, labels, classes=NAMES, models=list("abcd")).combiner
    frame = pd.DataFrame(labels, columns=NAMES)
    flat = {
        f"{m}_{name}": part[:, k] for m, part in by_model.items() for k, name in enumerate(NAMES)
    }
    for given in (
        {m: pd.DataFrame(part, columns=NAMES).iloc[:, ::-1] for m, part in by_model.items()},
        {m: [np.column_stack([1 - p, p]) for p in part.T] for m, part in by_model.items()},
        pd.DataFrame(flat),
    ):
        assert fit(given, frame).combiner == clean
        np.testing.assert_array_equal(clean.predict(given), clean.predict(scores))
    for given in (
        frame.iloc[:, ::-1],
        frame.astype(bool).to_dict("records"),
        sparse.csr_array(labels),
    ):
        assert fit(by_model, given, classes=NAMES).combiner == clean


def test_the_best_single_model_is_charged_for_its_gaps():
    fields = example(300, 0)
    fields["scores"][100:, 0] = np.nan
    combiner = fit(**fields, method="best_single", missing="skip").combiner
    assert combiner.required_models == ("model_1",)


def test_votes_are_not_charged_as_certainties_and_keep_their_labels():
    fields = example(200, 0)
    votes = fields["scores"].round()
    equal = stackweights.fit(votes, fields["labels"]).report["held_out"]["equal"]
    assert equal["log_loss"] < 0.6
    assert equal["hamming"] == pytest.approx(np.mean((votes.mean(1) >= 0.5) != fields["labels"]))


def test_gaps_cost_little():
    old, new = example(600, 0), example(2_000, 1)
    whole = fit(**old).combiner
    for fields in (old, new):
        fields["scores"][np.random.default_rng(0).random(fields["scores"].shape[:2]) < 0.3] = np.nan
    for combiner in (whole, fit(**old, missing="skip").combiner):
        found = combiner.predict_proba(new["scores"], missing="skip")
        assert loss(new["labels"], found) < 1.08 * loss(
            new["labels"], whole.predict_proba(example(2_000, 1)["scores"])
        )
        unscored = np.isnan(new["scores"]).all(axis=(1, 2))
        np.testing.assert_allclose(found[unscored][0], old["labels"].mean(axis=0), atol=0.01)


@pytest.mark.parametrize(
    ("spoil", "code"),
    [
        (lambda scores, labels: 1 - scores, "inverted_model"),
        (lambda scores, labels: scores[:, ::-1], "class_order"),
        (lambda scores, labels: 0.01 + 0.98 * labels, "in_sample_scores"),
    ],
)
def test_a_model_that_looks_wrong_is_named(spoil, code):
    fields = example(400, 0)
    assert codes(fit(**fields)) == []
    fields["scores"][:, 2] = spoil(fields["scores"][:, 2], fields["labels"])
    [notice] = fit(**fields).warnings
    assert notice.code == code
    assert "'model_2'" in notice.message


@pytest.mark.parametrize(
    ("change", "field", "words"),
    [
        (
            {"labels": np.eye(3, dtype=int)[np.arange(40) % 3]},
            "labels",
            "set 'problem' to multilabel",
        ),
        ({"labels": np.full((40, 3), 2)}, "labels", "has 2 at row 0, column 0"),
        ({"labels": [["cat", "dog"], ["cat"]] * 20}, "labels", r"\[sample\]\[label\] of 0 and 1"),
        ({"labels": np.ones((40, 3))}, "labels", "Every row"),
        ({"labels": np.arange(40) % 2, "problem": "multilabel"}, "labels", r"shape \[40\]"),
        ({"classes": ["a", "b"]}, "labels", "3 columns, but 'classes' names 2"),
        ({"scores": np.ones((40, 4))}, "scores", "there are 3 labels"),
        ({"scores": {"a": {0: [0.1] * 40, 1: [0.2] * 40}}}, "scores", "no column for label 2"),
        ({"positive_class": 1}, "positive_class", "Remove it"),
        ({"method": "vote"}, "method", "Use 'auto', 'linear'"),
        ({"method": {"name": "linear", "type": 3}}, "method.type", "type 1"),
    ],
)
def test_bad_input_is_refused(change, field, words):
    with pytest.raises(stackweights.InputError, match=words) as caught:
        fit(**example(40, 0) | change)
    assert caught.value.field == field


def test_linear_shares_its_weights_or_not_and_keeps_a_constraint():
    fields = example(200, 0)
    fields["scores"][:, 3] = 1 - fields["scores"][:, 3]
    shared, own = (
        fit(**fields, method={"name": "linear", **options}).combiner.weights
        for options in ({"type": 1, "constraint": "simplex", "lambda": 1e-3}, {})
    )
    assert np.ptp(shared, axis=1).max() == 0 <= shared.min()
    assert np.ptp(own, axis=1).min() > 0 > own[3].mean()
