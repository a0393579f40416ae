"""The two scikit-learn classifiers."""

import numpy as np
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB

from stackweights import Client, CombinerClassifier, FitResult, StackedClassifier

ESTIMATORS = [("lr", LogisticRegression()), ("nb", GaussianNB())]
ROWS = np.arange(120)
SHARED = {
    "metric": "brier",
    "positive_class": 1,
    "max_models": 2,
    "max_cost": 5,
    "prior": False,
    "evaluate": False,
    "random_state": 1,
}


def check_fitted(classifier, features, labels):
    assert isinstance(classifier.result_, FitResult)
    assert classifier.combiner_ == classifier.result_.combiner
    assert classifier.report_["metric"] == "brier"
    assert classifier.classes_.tolist() == [0, 1]
    assert classifier.n_features_in_ == features.shape[1]
    assert classifier.predict_proba(X=features).shape == (120, 2)
    assert (classifier.predict(X=features) == labels).mean() == classifier.score(features, labels)
    assert classifier.score(features, labels) > 0.7


def test_stacked_classifier(raw_data, has):
    features, labels = raw_data
    stack = StackedClassifier(
        ESTIMATORS,
        "greedy",
        cv=3,
        costs={"lr": 1, "nb": 2},
        algorithms={"nb": "naive_bayes"},
        orderings=None,
        url=None,
        n_jobs=1,
        **SHARED,
    )
    stack = clone(stack).set_params(lr__C=0.5)
    stack.fit(X=features, y=labels, sample_weight=1 + ROWS % 3, groups=ROWS // 2, time=ROWS)
    check_fitted(stack, features, labels)
    has(stack.named_estimators_, "lr nb")
    has(dir(stack), "set_fit_request set_score_request get_metadata_routing")
    assert len(stack.estimators_) == len(stack.combiner_.required_models)
    assert stack.meta_["n_classes"] == 2


def test_stacked_classifier_on_a_service(raw_data, url):
    stack = StackedClassifier(estimators=ESTIMATORS, method="equal", url=url, evaluate=False)
    stack.fit(*raw_data)
    with Client(url) as client:
        assert client.combiners.get(stack.result_.id).combiner == stack.combiner_
        task = stack.add_to_corpus(name="stacked", client=client, family="stacks", domain="other")
        assert task["family"] == client.tasks.get("stacked")["family"] == "stacks"


def test_combiner_classifier(binary):
    final = CombinerClassifier(
        "auto",
        models=["rf", "svm", "knn"],
        score_types={"rf": "probability"},
        costs={"rf": 1, "svm": 2, "knn": 3},
        algorithms={"svm": "svm_rbf"},
        orderings=[{"better": "rf", "worse": "knn"}],
        **SHARED,
    )
    rows = {"sample_weight": 1 + ROWS % 3, "folds": ROWS // 30, "groups": ROWS // 2, "time": ROWS}
    final = clone(final).fit(X=binary.array, y=binary.labels, **rows)
    check_fitted(final, binary.array, binary.labels)
    assert final.combiner_.models == ("rf", "svm", "knn")


def test_defaults():
    shared = {"method": "auto", "metric": None, "prior": True, "evaluate": True, "random_state": 0}
    assert CombinerClassifier().get_params().items() >= shared.items()
    assert StackedClassifier(ESTIMATORS).get_params().items() >= (shared | {"cv": 5}).items()
