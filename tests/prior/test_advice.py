import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from sklearn import datasets

from stackweights import fit
from stackweights.core.limits import Limits
from stackweights.fitting.guidance import guided, seek_guidance
from stackweights.fitting.request import parse_request
from stackweights.methods.method import FitContext
from stackweights.prior import SIMILARITIES, Prior, advise, compute_meta, shipped_prior, soi
from stackweights.prior.task_fields import parse_task
from support.corpus import planted_tasks, signed_reliability


def advice(models, prior=None, n_rows=500, **options):
    part = (prior or shipped_prior()).about("classification")
    return advise(part, models=models, meta={"n_samples": n_rows, "n_classes": 2}, **options)


def test_the_shipped_corpus_is_whole_and_valid():
    prior = shipped_prior()
    assert len(prior.tasks) >= 150
    assert prior.model.similarities == list(SIMILARITIES)
    assert prior.model.regression.similarities == list(SIMILARITIES)
    for metric, n_tasks in {"accuracy": 150, "log_loss": 150, "roc_auc": 80, "rmse": 40}.items():
        assert sum(count >= n_tasks for count in prior.history(metric).counts.values()) >= 17
    for task in prior.tasks:
        assert parse_task(json.loads(task.to_json()))[0].digest == task.digest


def test_the_shipped_model_was_trained_on_the_shipped_tasks():
    shipped, again = shipped_prior().model, Prior.train(shipped_prior().tasks).model
    assert shipped.mlpu.training["status"] == "optimal"
    assert shipped.scaler.mean == pytest.approx(again.scaler.mean)
    assert shipped.mlpu.gamma == pytest.approx(again.mlpu.gamma, abs=1e-3)
    for problem in ("classification", "regression"):
        gammas = (model.about(problem).taught_mlpu.gamma for model in (shipped, again))
        assert next(gammas) == pytest.approx(next(gammas), abs=0.05)


def test_raw_data_finds_its_own_task():
    features, labels = datasets.load_breast_cancer(return_X_y=True)
    answer = soi(features=features, labels=labels, similarity="forest")
    assert answer == soi(compute_meta(features, labels), similarity="forest")
    assert answer["neighbours"][0]["task"] == "wdbc"
    assert signed_reliability(answer, "logistic_regression", "decision_tree") > 0.5


def test_an_ordering_holds_for_every_pair_of_models():
    found = advice(
        ["rf_1", "rf_2", "mine", "other"], algorithms={"mine": "rpart"}, similarity="mlpu"
    )
    answer = soi({"n_samples": 500, "n_classes": 2}, ["rf", "rpart"])
    q = signed_reliability(answer, "random_forest", "decision_tree")
    pairs = [(one.better, one.worse, one.reliability) for one in found.orderings]
    assert pairs == [("rf_1", "mine", q), ("rf_2", "mine", q)]
    assert found.strengths == {"rf_1": q, "rf_2": q, "mine": -q}
    assert found.report == {key: answer[key] for key in found.report}
    assert [warning.code for warning in found.warnings] == ["unknown_algorithm"]


def two_models(n_rows, first=0.3, second=0.3, names=("knn", "lda")):
    rng = np.random.default_rng(0)
    labels = np.arange(n_rows) % 2
    leads = dict(zip(names, (first, second), strict=True))
    return {name: s * labels + rng.uniform(0, 1 - s, n_rows) for name, s in leads.items()}, labels


def test_the_sizes_of_the_fit_count_unless_meta_says_otherwise():
    prior = Prior.train(planted_tasks())

    def best(n_rows, **fields):
        scores, labels = two_models(n_rows)
        fields["method"] = "ensemsp"
        request = parse_request({"scores": scores, "labels": labels, **fields}, Limits())
        return seek_guidance(request, lambda: prior).report["orderings"][0]["better"]

    assert (best(150), best(20_000)) == ("lda", "knn")
    assert best(150, meta={"n_samples": 20_000}) == "knn"


def test_a_fit_heeds_its_own_scores_as_far_as_its_rows_allow():
    def lead_of_knn(*case):
        prior = fit(*two_models(*case), evaluate=False).report["prior"]
        return signed_reliability(prior, "knn", "lda")

    assert lead_of_knn(2_000, 0.35, 0.2) > 0.5 > -0.5 > lead_of_knn(2_000, 0.2, 0.35)
    assert abs(lead_of_knn(10, 0.5, 0.0)) < 0.5


def test_the_strengths_of_a_fold_come_from_its_own_rows():
    class Spy:
        def fit(self, data, context):
            return context.strengths

    scores, labels = two_models(4_000, 0.35, 0.2)
    scores["knn"][2_000:], scores["lda"][2_000:] = scores["lda"][:2_000], scores["knn"][:2_000]
    request = parse_request({"scores": scores, "labels": labels}, Limits())
    found = replace(seek_guidance(request, None), informs=False)
    first, second, whole = (
        guided(Spy(), found).fit(request.data.take(rows), FitContext(request.metric))["knn"]
        for rows in (slice(2_000), slice(2_000, None), slice(None))
    )
    assert first > 0.5 > -0.5 > second
    assert whole == pytest.approx(signed_reliability(found.report, "knn", "lda"))


@pytest.mark.parametrize(
    ("fields", "names", "said"),
    [
        ({"method": "equal"}, ("knn", "lda"), "method equal"),
        ({"prior": False}, ("knn", "lda"), "'prior' is false"),
        ({"orderings": [{"better": "a", "worse": "b"}]}, "ab", "'orderings'"),
        ({}, "ab", "Name their 'algorithms'"),
        ({}, ("knn", "lda"), None),
    ],
)
def test_meta_that_nothing_uses_is_warned_of(fields, names, said):
    result = fit(*two_models(40, names=names), meta={"n_features": 9}, evaluate=False, **fields)
    messages = [one.message for one in result.warnings if one.code == "meta_ignored"]
    assert [said in message for message in messages] == ([True] if said else [])


def test_the_features_of_unlabelled_rows_are_left_out():
    scores, labels = two_models(60)
    features = np.random.default_rng(0).normal(size=(60, 2))
    known = np.arange(60) % 3 > 0
    body = {"scores": scores, "labels": np.where(known, labels, np.nan), "features": features}
    request = parse_request(body | {"missing": "skip"}, Limits())
    assert request.meta == compute_meta(features[known], labels[known])


def test_ensemsp_in_one_call_from_meta_features_or_neither():
    rng = np.random.default_rng(0)
    labels, features = np.arange(80) % 2, rng.normal(size=(80, 3))
    scores = {name: 0.3 * labels + rng.uniform(0, 0.7, 80) for name in ("rf", "rpart")}
    meta = compute_meta(features, labels)

    def used(**fields):
        result = fit(scores, labels, method="ensemsp", evaluate=False, **fields)
        [ordering] = result.report["orderings"]
        return ordering["better"], ordering["reliability"]

    def expected(described):
        return "rf", soi(described, ["rf", "rpart"])["orderings"][0]["reliability"]

    assert used() == expected({"n_samples": 80, "n_classes": 2})
    assert used(features=features) == used(meta=meta) == expected(meta) != used()


def test_a_fit_that_did_not_ask_is_warned_only_of_what_it_said():
    quiet = advice(["model_0", "model_1"])
    assert (quiet.warnings, quiet.report, quiet.orderings) == ((), None, ())
    assert advice(["rf", "svm", "mine"]).warnings == advice(["rf", "svm"], Prior()).warnings == ()
    [warning] = advice(["a", "b", "rf"], algorithms={"a": "xgbost"}).warnings
    assert "for 'xgbost'," in warning.message


def test_advice_loads_nothing_heavy():
    script = (
        "import sys; from stackweights.prior import advise, shipped_prior\n"
        "assert advise(shipped_prior(), models=['rf', 'knn'], meta={'n_classes': 2}).report\n"
        "print(*{'sklearn', 'scipy', 'pandas', 'sqlalchemy'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""
