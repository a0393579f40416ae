"""The names in `stackweights.__all__` that need no service."""

import json

import numpy as np
import pandas as pd
import pytest

import stackweights
from stackweights import Combiner, FitResult, Notice

NAMES = """AuthError BusyError Client Combiner CombinerClassifier ConflictError FitResult
    ForbiddenError InputError Job LimitError NotFoundError Notice SolverError StackedClassifier
    StackweightsError TimeLimitError UnavailableError fit meta_features soi"""
METRICS = "log_loss brier accuracy balanced_accuracy f1 mcc roc_auc average_precision"
VERDICTS = """not_evaluated no_better_than_base_rate worse_than_best_single
    no_better_than_best_single no_better_than_equal better"""
RULES = "best_single weighted_vote equal product max min median vote"
ORDERING = {"better": "rf", "worse": "knn", "reliability": 0.9}


def quick_fit(scores, labels, **fields):
    return stackweights.fit(scores, labels, **{"method": "equal", "evaluate": False, **fields})


def test_names(has):
    has(stackweights.__all__, NAMES)
    assert all(getattr(stackweights, name) for name in NAMES.split())
    assert isinstance(stackweights.__version__, str)


@pytest.mark.parametrize("name", [name for name in NAMES.split() if name.endswith("Error")])
def test_errors_are_one_family(name):
    error = getattr(stackweights, name)(code="some_code", message="Mend it.", field="scores")
    assert isinstance(error, stackweights.StackweightsError)
    assert (error.code, error.message, error.field) == ("some_code", "Mend it.", "scores")
    assert str(error) == "Mend it."
    assert error.to_dict()["error"].items() >= {"code": "some_code", "field": "scores"}.items()
    assert isinstance(error, ValueError) or name not in ("InputError", "LimitError")
    assert isinstance(error, stackweights.InputError) or name != "LimitError"


def test_notice():
    notice = Notice(code="some_code", message="Know this.")
    assert notice == Notice("some_code", "Know this.")
    assert notice.to_dict().items() >= {"code": "some_code", "message": "Know this."}.items()


def test_result(fitted, has, tmp_path):
    assert fitted.id is None
    assert isinstance(fitted.combiner, Combiner)
    assert isinstance(fitted.report, dict)
    assert isinstance(fitted.warnings, list)
    assert fitted.report["verdict"]["message"].split()[0] in repr(fitted)
    assert "<table" in fitted._repr_html_()
    document = json.loads(json.dumps(fitted.to_dict(), allow_nan=False))
    has(document, "id combiner report warnings")
    assert FitResult.from_dict(document=document).combiner == fitted.combiner
    fitted.save(path=tmp_path / "fit.json")
    assert FitResult.load(path=tmp_path / "fit.json").report == fitted.report
    assert Combiner.load(path=str(tmp_path / "fit.json")) == fitted.combiner


def test_report(fitted, has):
    report = fitted.report
    has(report, "prior score_types release importance_intervals error_correlation calibration")
    assert (report["metric"], report["rows"], report["effective_rows"]) == ("log_loss", 120, 120)
    assert report["verdict"]["code"] in [*VERDICTS.split(), "calibration_only"]
    for baseline in ("best_single", "equal", "base_rate"):
        has(report["held_out"][baseline], METRICS)
        gain = report["gain"][baseline]
        has(gain, "claimed verdict")
        assert gain["interval"][0] <= gain["estimate"] <= gain["interval"][1]
    has(report["held_out"]["combiner"], METRICS)
    assert report["gain"]["base_rate"]["claimed"] is True
    has(report["validation"], "scheme splits rows_scored curve_method")
    has(report["solver"], "status objective gap iterations seconds")
    has(report["models"][report["best_model"]], "score loss_without algorithm unused")
    has(report["importance_intervals"], "rf svm knn")
    has(report["model_curve"][0], "models score cost")
    assert sum(report["importance"].values()) == pytest.approx(1)


def test_report_without_evaluation(binary):
    report = quick_fit(binary.scores, binary.labels).report
    assert report["verdict"]["code"] == "not_evaluated"
    assert all(report[key] is None for key in ("held_out", "gain", "validation", "model_curve"))


def test_combiner(fitted, binary, has, tmp_path):
    combiner = fitted.combiner
    assert (combiner.models, combiner.classes) == (("rf", "svm", "knn"), (0, 1))
    assert (combiner.positive_class, combiner.threshold) == (1, None)
    assert combiner.score_types == ("probability",) * 3
    assert combiner.method["name"] == "auto"
    document = combiner.to_dict()
    has(document, "method models classes positive_class score_types required_models decision")
    assert (document["format"], document["kind"]) == (1, combiner.kind)
    assert Combiner.from_dict(document=document) == combiner
    combiner.save(path=tmp_path / "combiner.json")
    assert json.loads((tmp_path / "combiner.json").read_text()) == document

    needed = {name: binary.scores[name] for name in combiner.required_models}
    labels, probabilities = combiner.predict_with_proba(scores=needed, threshold=None, layout=None)
    assert probabilities.shape == (120, 2)
    assert (labels == binary.labels).mean() > 0.8
    assert (combiner.predict_proba(scores=binary.array, layout=None) == probabilities).all()
    strict = combiner.predict(scores=binary.array, threshold=0.9, layout=None)
    assert (strict == (probabilities[:, 1] >= 0.9)).all()


@pytest.mark.parametrize(
    ("method", "kind", "shape"),
    [
        *((rule, "rule", (2,)) for rule in RULES.split()),
        ({"name": "greedy", "rounds": 5}, "rule", (2,)),
        ("type1", "linear", (2,)),
        ("type2", "linear", (2, 3)),
        ({"name": "type3", "lambda": 0.01}, "linear", (3, 2, 3)),
        ({"name": "linear", "type": 2, "loss": "squared_hinge"}, "linear", (2, 3)),
        ({"name": "linear", "loss": "logistic", "lambda": 0.01}, "linear", (2, 3)),
        ({"name": "linear", "loss": "least_squares", "penalty": "l2"}, "linear", (2, 3)),
        ({"name": "lpboost", "lambda1": 2}, "linear", (2,)),
        ({"name": "ensemsp", "lambda1": 2, "lambda2": 1, "similarity": "cosine"}, "linear", (2,)),
        ({"name": "ensemsp", "lambda1": 2, "exclude": ["iris"]}, "linear", (2,)),
    ],
    ids=str,
)
def test_methods(multiclass, method, kind, shape):
    combiner = quick_fit(multiclass.scores, multiclass.labels, method=method).combiner
    assert (combiner.kind, combiner.weights.shape) == (kind, shape)
    assert (combiner.predict(multiclass.scores) == multiclass.labels).mean() > 0.75


@pytest.mark.parametrize(
    "options",
    [
        {"penalty": "l1", "constraint": "none"},
        {"penalty": "lp", "p": 1.5},
        {"penalty": "elastic_net", "l1_ratio": 0.3},
        {"penalty": "group", "constraint": "nonnegative"},
        {"type": 1, "constraint": "simplex"},
        {"tying": {"A": {"shape": [12, 1], "rows": [0, 7], "cols": [0, 0], "values": [1, 1]}}},
    ],
    ids=str,
)
def test_options_of_linear(binary, options):
    method = {"name": "linear", "loss": "least_squares", "lambda": 0.001, **options}
    result = quick_fit(binary.scores, binary.labels, method=method)
    assert result.report["solver"]["status"] == "optimal"
    assert result.combiner.method["lambda"] == 0.001


def test_what_the_papers_methods_add_to_the_report(binary, has):
    searched = quick_fit(binary.scores, binary.labels, method="type1")
    assert searched.report["metric"] == "accuracy"
    has(searched.report["lambda_search"][0], "lambda score")
    ordered = quick_fit(binary.scores, binary.labels, method="ensemsp", orderings=[ORDERING])
    has(ordered.combiner.method, "lambda1 lambda2")
    has(ordered.report["orderings"][0], "better worse reliability kept")


@pytest.mark.parametrize("metric", [*METRICS.split(), {"name": "recall_at_fpr", "fpr": 0.1}])
def test_metrics(binary, metric):
    report = quick_fit(binary.scores, binary.labels, metric=metric).report
    name = metric if isinstance(metric, str) else metric["name"]
    assert (report["metric"], report.get("fpr")) == (name, 0.1 if name != metric else None)


def test_every_keyword_of_fit(binary, raw_data):
    rows = np.arange(120)
    result = stackweights.fit(
        scores=binary.array,
        labels=np.array(["yes", "no"])[1 - binary.labels],
        method="auto",
        metric="f1",
        models=["a", "b", "c"],
        classes=["yes", "no"],
        positive_class="yes",
        score_types={"a": "probability"},
        layout=None,
        sample_weight=1 + rows % 3,
        folds=rows // 30,
        groups=rows // 2,
        time=rows,
        max_models=2,
        costs={"a": 1, "b": 1, "c": 9},
        max_cost=5,
        algorithms={"a": "rf", "b": "svm_rbf"},
        meta={"n_features": 4},
        features=raw_data[0],
        orderings=[{"better": "a", "worse": "b"}],
        prior=True,
        evaluate=True,
        store=False,
        seed=3,
    )
    combiner = result.combiner
    assert (combiner.classes, combiner.positive_class) == (("yes", "no"), "yes")
    assert set(combiner.required_models) <= {"a", "b"}
    assert result.report["models"]["c"]["unused"]["reason"] == "over_budget"
    assert result.report["effective_rows"] < 120


def test_forms_of_scores(multiclass):
    array, by_name = multiclass.array, multiclass.scores
    columns = {
        f"{model}_{name}": by_name[model][:, k]
        for model in by_name
        for k, name in enumerate(("cat", "dog", "fox"))
    }
    expected = quick_fit(by_name, multiclass.labels).combiner.predict_proba(by_name)
    for scores, layout in [
        (array.tolist(), None),
        (list(by_name.values()), None),
        (pd.DataFrame(columns), None),
        (pd.DataFrame(columns).to_dict("records"), None),
        (array, "sample_model_class"),
        (array.transpose(0, 2, 1), "sample_class_model"),
        (array.transpose(1, 0, 2), "model_sample_class"),
        (array.reshape(120, 6), "sample_flat"),
    ]:
        combiner = quick_fit(scores, multiclass.labels, layout=layout).combiner
        np.testing.assert_allclose(combiner.predict_proba(scores, layout=layout), expected)


def test_score_types(binary):
    p = binary.scores["rf"]
    scores = {"probability": p, "percent": 100 * p, "margin": np.log(p / (1 - p)), "vote": p > 0.5}
    assert quick_fit(scores, binary.labels).report["score_types"] == {key: key for key in scores}


def test_meta_features_and_soi(raw_data, has):
    features, labels = raw_data
    meta = stackweights.meta_features(features=features, labels=labels)
    assert (meta["n_samples"], meta["n_features"], meta["n_classes"]) == (120, 4, 2)
    names = ["rf", "svm", "knn"]
    answer = stackweights.soi(
        meta={"n_samples": 500},
        algorithms=names,
        features=features,
        labels=labels,
        similarity="forest",
        exclude=["iris"],
        metric="log_loss",
        triples=[names],
    )
    has(answer, "algorithms similarity state warnings")
    has(answer["orderings"][0], "better worse reliability margin metric tasks effective_tasks")
    has(answer["triples"][0], "order reliability tasks")
    has(answer["neighbours"][0], "task similarity")
    assert sorted(answer["ranking"]) == ["knn", "random_forest", "svm_rbf"]
    for similarity in ("mlpu", "cosine", "uniform"):
        used = stackweights.soi(meta, names, similarity=similarity)["similarity"]
        assert used["name"] == similarity
