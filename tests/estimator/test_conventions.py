import pickle

import numpy as np
import pytest
from sklearn import config_context
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.ensemble import StackingClassifier
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils import estimator_checks
from sklearn.utils.estimator_checks import parametrize_with_checks

from stackweights import CombinerClassifier, CombinerRegressor, StackedClassifier, StackedRegressor

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

X, Y = make_classification(150, 6, n_informative=4, n_classes=3, random_state=0)


def members():
    return [("nb", GaussianNB()), ("tree", DecisionTreeClassifier(max_depth=3, random_state=0))]


def stack(**options):
    return StackedClassifier(members(), cv=3, evaluate=False, **options)


def applies_here(estimator, check):
    """The array API check only runs, for any estimator, with SCIPY_ARRAY_API set before import."""
    return "array_api" not in getattr(check, "func", check).__name__


REGRESSORS = [("ridge", Ridge()), ("tree", DecisionTreeRegressor(max_depth=3, random_state=0))]
ESTIMATORS = [
    stack(),
    CombinerClassifier(evaluate=False),
    StackedRegressor(REGRESSORS, cv=3, evaluate=False),
    CombinerRegressor(evaluate=False),
]
CHECKS = parametrize_with_checks(ESTIMATORS)


@pytest.mark.parametrize(
    CHECKS.args[0], [pair for pair in CHECKS.args[1] if applies_here(*pair)], **CHECKS.kwargs
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
@pytest.mark.parametrize(
    "check", ["pandas_series", "not_an_array", "list", "shape", "not_overwritten"]
)
def test_sample_weight_checks(estimator, check):
    """scikit-learn leaves these out when weights come among the keywords, as for its own stack."""
    getattr(estimator_checks, f"check_sample_weights_{check}")(type(estimator).__name__, estimator)


def test_a_weight_of_two_is_a_repeated_row_at_fixed_hyperparameters():
    counts = np.random.default_rng(0).integers(1, 4, len(Y))
    folds = np.arange(len(Y)) % 3

    def weights_of(rows, **params):
        own = folds[rows]
        cv = [(np.flatnonzero(own != k), np.flatnonzero(own == k)) for k in range(3)]
        method = {"name": "type2", "loss": "least_squares", "lambda": 0.01}
        return (
            stack(method=method).set_params(cv=cv).fit(X[rows], Y[rows], **params).combiner_.weights
        )

    every = np.arange(len(Y))
    weighted = weights_of(every, sample_weight=counts)
    np.testing.assert_allclose(weighted, weights_of(every.repeat(counts)), atol=1e-6)
    assert np.abs(weighted - weights_of(every)).max() > 0.01


def test_a_search_tunes_the_stack_and_its_members_in_a_pipeline():
    grid = {
        "stackedclassifier__method": ["equal", "auto"],
        "stackedclassifier__tree__max_depth": [1, 4],
        "stackedclassifier__nb": ["drop"],
    }
    pipeline = make_pipeline(StandardScaler(), stack())
    search = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(X, Y)
    best = search.best_estimator_[-1]
    assert best.named_estimators_["tree"].max_depth == 4
    assert best.combiner_.models == ("tree",)
    assert pipeline[-1].get_params()["tree__max_depth"] == 3


def test_a_search_tunes_the_final_estimator_in_a_pipeline():
    stacking = StackingClassifier(members(), CombinerClassifier(evaluate=False), cv=3)
    key = "stackingclassifier__final_estimator__method"
    search = GridSearchCV(
        make_pipeline(StandardScaler(), stacking), {key: ["equal", "greedy"]}, cv=2
    ).fit(X, Y)
    final = search.best_estimator_[-1].final_estimator_
    assert final.combiner_.method["name"] == search.best_params_[key]
    assert search.cv_results_["mean_test_score"].min() > 0.45


def test_a_fitted_stack_survives_pickling_and_a_clone_forgets_the_fit():
    fitted = stack().fit(X, Y)
    copy = pickle.loads(pickle.dumps(fitted))
    np.testing.assert_array_equal(copy.predict_proba(X), fitted.predict_proba(X))
    assert not hasattr(clone(fitted), "combiner_")


@config_context(enable_metadata_routing=True)
def test_metadata_routing_reaches_the_members_and_the_folds():
    weights, groups = np.where(Y == 0, 9.0, 1.0), np.arange(len(Y)) // 5
    pairs = [
        ("weighted", GaussianNB().set_fit_request(sample_weight=True)),
        ("plain", GaussianNB().set_fit_request(sample_weight=False)),
    ]
    model = StackedClassifier(pairs, "equal", cv=GroupKFold(3)).set_score_request(
        sample_weight=True
    )
    params = {"sample_weight": weights, "groups": groups}
    run = cross_validate(model, X, Y, cv=GroupKFold(2), params=params, return_estimator=True)
    fitted = run["estimator"][0]
    assert fitted.named_estimators_["weighted"].class_prior_[0] > 0.7
    assert fitted.named_estimators_["plain"].class_prior_[0] < 0.5
    assert fitted.report_["validation"]["scheme"] == "by_folds_and_groups"
    with pytest.raises(UnsetMetadataPassedError):
        StackedClassifier([("lr", LogisticRegression())]).fit(X, Y, sample_weight=weights)
