import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.ensemble import StackingClassifier
from sklearn.linear_model import LinearRegression, RidgeClassifier
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.multiclass import OutputCodeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import stackweights
from stackweights import CombinerClassifier, InputError
from support.simulated import simulate

CV = StratifiedKFold(3)
MODELS = {
    "ridge": (RidgeClassifier(), "decision_function"),
    "svm": (SVC(), "decision_function"),
    "nb": (GaussianNB(), "predict_proba"),
    "voter": (OutputCodeClassifier(GaussianNB(), code_size=4, random_state=0), "predict"),
    "tree": (DecisionTreeClassifier(max_depth=3, random_state=0), "predict_proba"),
}


def task(n_classes):
    return make_classification(150, 6, n_informative=4, n_classes=n_classes, random_state=2)


@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_as_final_estimator_it_reads_each_models_own_columns(n_classes, named):
    X, y = task(n_classes)
    scores = {n: cross_val_predict(m, X, y, cv=CV, method=f) for n, (m, f) in MODELS.items()}
    expected = stackweights.fit(scores, y, prior=False, evaluate=False).combiner

    final = CombinerClassifier(models=list(MODELS) if named else None, prior=False, evaluate=False)
    pairs = [(name, model) for name, (model, _) in MODELS.items()]
    stack = StackingClassifier(pairs, final, cv=CV).fit(X, np.array(["a", "b", "c"])[y])
    types = stack.final_estimator_.combiner_.score_types
    assert types == ("margin", "margin", "probability", "vote", "probability")
    new = {n: getattr(stack.named_estimators_[n], f)(X) for n, (_, f) in MODELS.items()}
    np.testing.assert_allclose(stack.predict_proba(X), expected.predict_proba(new), atol=1e-6)
    assert stack.predict(X).tolist() == ["abc"[k] for k in expected.predict(new)]


def test_two_models_with_two_classes_are_not_taken_for_one():
    scores, labels = simulate(n_models=2)
    final = CombinerClassifier("equal").fit(scores[:, :, 1], labels)
    np.testing.assert_allclose(final.predict_proba(scores[:, :, 1]), scores.mean(axis=1))


def test_a_regressor_can_vote_on_ordered_classes():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 3))
    y = np.digitize(X.sum(axis=1) + 0.2 * rng.normal(size=300), [-0.7, 0.7])
    pairs = [("line", LinearRegression()), ("stump", DecisionTreeClassifier(max_depth=1))]
    with pytest.warns(UserWarning, match="'model_0' are neither class scores nor labels"):
        stack = StackingClassifier(pairs, CombinerClassifier(evaluate=False)).fit(X, y)
    assert stack.final_estimator_.report_["importance"]["model_0"] > 0.8
    assert stack.score(X, y) > 0.88


@pytest.mark.parametrize("n_classes", [2, 3])
def test_passthrough_is_refused_when_the_models_are_named(n_classes):
    final = CombinerClassifier(models=["nb"])
    with pytest.raises(InputError, match="leave 'passthrough' off"):
        StackingClassifier([("nb", GaussianNB())], final, passthrough=True).fit(*task(n_classes))


def test_weights_arrive_through_the_stack():
    X, y = task(2)
    weights = np.linspace(0.1, 2, len(y))
    stack = StackingClassifier([("nb", GaussianNB())], CombinerClassifier("equal"))
    report = stack.fit(X, y, sample_weight=weights).final_estimator_.report_
    assert report["effective_rows"] == pytest.approx(weights.sum() ** 2 / (weights**2).sum())


def test_the_fits_warnings_become_python_warnings():
    scores, labels = simulate(n_models=1)
    with pytest.warns(UserWarning, match="duplicate_models"):
        CombinerClassifier(evaluate=False).fit(scores[:, [0, 0], 1], labels)
