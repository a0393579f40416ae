from typing import ClassVar

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from joblib import parallel_config
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import (
    LinearRegression,
    LogisticRegression,
    RidgeClassifier,
    SGDClassifier,
)
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    RepeatedKFold,
    ShuffleSplit,
    StratifiedKFold,
    TimeSeriesSplit,
    cross_val_predict,
)
from sklearn.multiclass import OneVsRestClassifier, OutputCodeClassifier
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

import stackweights
from stackweights import Client, InputError, StackedClassifier
from stackweights.estimator.members import algorithm_of

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def task(n_classes=2, n_rows=120):
    return make_classification(n_rows, 6, n_informative=4, n_classes=n_classes, random_state=1)


def members():
    return [("a", GaussianNB()), ("b", DecisionTreeClassifier(max_depth=3, random_state=0))]


class Spy(ClassifierMixin, BaseEstimator):
    """Records the rows of every fit and prediction. Column 0 of X is the row's number."""

    calls: ClassVar[list] = []

    def fit(self, X, y, sample_weight=None):
        self.rows_, self.weights_ = X[:, 0].astype(int), sample_weight
        self.model_ = GaussianNB().fit(X[:, 1:], y)
        self.classes_ = self.model_.classes_
        return self

    def predict(self, X):
        return self.model_.predict(X[:, 1:])

    def predict_proba(self, X):
        Spy.calls.append((self.rows_, X[:, 0].astype(int), self.weights_))
        return self.model_.predict_proba(X[:, 1:])


def spy_on(cv, **params):
    X, y = task()
    Spy.calls.clear()
    numbered = np.column_stack([np.arange(len(y)), X])
    fitted = StackedClassifier([("spy", Spy())], "equal", cv=cv).fit(numbered, y, **params)
    assert len(Spy.calls) > 1
    return fitted.report_, list(Spy.calls)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_stack_is_a_fit_on_scikit_learns_out_of_fold_scores(n_classes):
    X, y = task(n_classes)
    y = np.array(["cat", "dog", "é"])[y]
    models = {
        "nb": (GaussianNB(), "predict_proba"),
        "ridge": (RidgeClassifier(), "decision_function"),
    }
    cv = StratifiedKFold(4)
    folds = np.empty(len(y), int)
    for number, (_, test) in enumerate(cv.split(X, y)):
        folds[test] = number
    scores = {name: cross_val_predict(m, X, y, cv=cv, method=f) for name, (m, f) in models.items()}
    expected = stackweights.fit(scores, y, folds=folds, prior=False).combiner
    refitted = {name: getattr(clone(m).fit(X, y), f)(X) for name, (m, f) in models.items()}

    pairs = [(name, model) for name, (model, _) in models.items()]
    stack = StackedClassifier(pairs, cv=cv, prior=False).fit(X, y)
    assert stack.report_["score_types"] == {"nb": "probability", "ridge": "margin"}
    np.testing.assert_allclose(stack.predict_proba(X), expected.predict_proba(refitted), atol=1e-9)
    np.testing.assert_array_equal(stack.predict(X), expected.predict(refitted))


@pytest.mark.parametrize("cv", [3, GroupKFold(3)])
def test_groups_stay_whole(cv):
    groups = np.array([f"patient {i % 15}" for i in range(120)])
    report, calls = spy_on(cv, groups=groups)
    assert not any(set(groups[train]) & set(groups[test]) for train, test, _ in calls)
    assert report["validation"]["scheme"] == "by_folds_and_groups"


def test_no_model_learns_from_the_future_whatever_the_order_of_the_rows():
    days = np.random.default_rng(0).permutation(120) // 2
    report, calls = spy_on(4, time=pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D"))
    assert all(days[train].max() < days[test].min() for train, test, _ in calls)
    assert report["validation"]["scheme"] == "by_folds_and_time"


def test_a_time_series_splitter_makes_the_combiners_validation_look_forward_too():
    report, _ = spy_on(TimeSeriesSplit(5))
    assert report["rows"] == 100
    assert report["validation"]["scheme"] == "by_folds_and_time"


@pytest.mark.parametrize(
    "cv", [ShuffleSplit(3, test_size=0.3, random_state=0), RepeatedKFold(n_splits=3, n_repeats=2)]
)
def test_splitters_may_test_a_row_twice_or_never(cv):
    report, calls = spy_on(cv)
    assert report["rows"] == len(np.unique(np.concatenate([test for _, test, _ in calls])))
    assert report["held_out"]["combiner"]["accuracy"] > 0.6


def test_weights_reach_each_fold_and_the_combiner():
    weights = np.linspace(0.1, 3, 120)
    report, calls = spy_on(3, sample_weight=weights)
    assert all(np.array_equal(seen, weights[train]) for train, _, seen in calls)
    assert report["effective_rows"] == pytest.approx(weights.sum() ** 2 / (weights**2).sum())


def test_weights_enter_pipelines_and_a_model_without_them_is_named():
    X, y = task()
    pairs = [("nb", make_pipeline(StandardScaler(), GaussianNB())), ("knn", KNeighborsClassifier())]
    with pytest.warns(UserWarning, match="'knn' cannot take 'sample_weight'"):
        stack = StackedClassifier(pairs, "equal").fit(X, y, sample_weight=np.where(y, 9, 1))
    assert stack.named_estimators_.nb[-1].class_prior_[1] > 0.85


def test_parallel_work_changes_nothing():
    X, y = task(3)
    serial, parallel = (StackedClassifier(members(), n_jobs=n, evaluate=False) for n in (1, 2))
    with parallel_config("threading"):  # processes would spend seconds on their imports
        assert serial.fit(X, y).combiner_ == parallel.fit(X, y).combiner_


def test_prefitted_models_are_used_as_they_are_even_if_one_lacks_a_class():
    X, y = task(3, 240)
    full = GaussianNB().fit(X[:120], y[:120])
    known = np.flatnonzero(y[:120] != 0)
    partial = LogisticRegression().fit(X[known], y[known])
    stack = StackedClassifier([("full", full), ("partial", partial)], "equal", cv="prefit")
    stack.fit(X[120:], y[120:])
    assert stack.estimators_[0] is full
    padded = np.column_stack([np.zeros(240), partial.predict_proba(X)])
    np.testing.assert_allclose(stack.predict_proba(X), (full.predict_proba(X) + padded) / 2)


def test_a_frozen_model_sits_beside_ones_that_are_trained():
    X, y = task(2, 240)
    frozen = FrozenEstimator(GaussianNB().fit(X[:120], y[:120]))
    stack = StackedClassifier([("old", frozen), ("new", GaussianNB())], "equal").fit(
        X[120:], y[120:]
    )
    assert [model.class_count_.tolist() for model in stack.estimators_] == [
        np.bincount(part).tolist() for part in (y[:120], y[120:])
    ]


def test_a_class_with_one_row_and_a_model_with_only_labels():
    X, y = task()
    y[0] = 7
    voter = OutputCodeClassifier(GaussianNB(), code_size=4, random_state=0)
    stack = StackedClassifier([("ridge", RidgeClassifier()), ("voter", voter)]).fit(X, y)
    assert stack.report_["score_types"] == {"ridge": "margin", "voter": "vote"}
    assert stack.predict_proba(X).shape == (120, 3)
    assert stack.score(X, y) > 0.7


def test_an_unused_model_is_neither_refitted_nor_asked():
    X, y = task()
    X = np.column_stack([np.arange(len(y)), X])
    pairs = [("spy", Spy()), ("cheap", LinearDiscriminantAnalysis())]
    stack = StackedClassifier(pairs, costs={"spy": 9, "cheap": 1}, max_cost=2).fit(X, y)
    Spy.calls.clear()
    assert stack.score(X, y) > 0.7
    assert Spy.calls == []
    assert stack.named_estimators_.spy == "drop"
    assert stack.estimators_ == [stack.named_estimators_.cheap]


def test_the_metric_moves_the_threshold():
    X, y = make_classification(400, 6, weights=[0.9], class_sep=0.5, random_state=0)
    stack = StackedClassifier(members(), metric="balanced_accuracy", evaluate=False).fit(X, y == 1)
    assert stack.predict(X).dtype == bool
    assert stack.predict(X).sum() > stack.predict_proba(X).argmax(axis=1).sum()


def test_members_see_the_users_labels():
    X, y = task()
    model = LogisticRegression(class_weight={"yes": 50, "no": 1})
    stack = StackedClassifier([("lr", model)], "equal").fit(X, np.where(y, "yes", "no"))
    assert np.mean(stack.predict(X) == "yes") > 0.7


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_with_text_columns_reach_the_pipelines_and_the_prior(frame):
    X, y = task()
    table = frame({"size": X[:, 0], "colour": np.where(X[:, 1] > 0, "red", "blue").tolist()})
    encode = make_column_transformer((OneHotEncoder(), ["colour"]), remainder="passthrough")
    pairs = [(name, make_pipeline(encode, model)) for name, model in members()]
    stack = StackedClassifier(pairs, "equal").fit(table, y)
    assert stack.feature_names_in_.tolist() == ["size", "colour"]
    assert stack.meta_ == stackweights.meta_features(table, y)
    assert stack.predict(table).shape == y.shape


def test_a_list_of_texts():
    texts, y = ["good fine film", "bad dull film", "fine plot", "dull plot"] * 10, [1, 0] * 20
    pairs = [("nb", MultinomialNB()), ("svm", LinearSVC())]
    stack = StackedClassifier([(n, make_pipeline(CountVectorizer(), m)) for n, m in pairs])
    assert stack.fit(texts, y).predict(["good", "bad"]).tolist() == [1, 0]
    assert stack.meta_ == {"n_samples": 40, "n_classes": 2}


@pytest.mark.parametrize(
    ("estimator", "algorithm"),
    [
        (RandomForestClassifier(), "random_forest"),
        (HistGradientBoostingClassifier(), "gradient_boosting"),
        (make_pipeline(StandardScaler(), SVC()), "svm_rbf"),
        (CalibratedClassifierCV(SVC(kernel="linear")), "svm_linear"),
        (SVC(kernel="poly"), None),
        (OneVsRestClassifier(LinearSVC()), "svm_linear"),
        (GridSearchCV(KNeighborsClassifier(), {}), "knn"),
        (AdaBoostClassifier(DecisionTreeClassifier()), "adaboost"),
        (BaggingClassifier(DecisionTreeClassifier()), "bagging"),
        (SGDClassifier(loss="log_loss"), "logistic_regression"),
        (Spy(), None),
    ],
)
def test_algorithms_are_recognised_from_the_estimator(estimator, algorithm):
    assert algorithm_of(estimator) == algorithm


def test_ensemsp_needs_nothing_more():
    X, y = task()
    pairs = [("a", RandomForestClassifier(10, random_state=0)), ("b", DecisionTreeClassifier())]
    report = StackedClassifier(pairs, "ensemsp", evaluate=False).fit(X, y).report_
    asked = stackweights.soi(features=X, labels=y, algorithms=["random_forest", "decision_tree"])
    [ordering] = report["orderings"]
    assert (ordering["better"], ordering["worse"]) == ("a", "b")
    assert ordering["reliability"] == pytest.approx(asked["orderings"][0]["reliability"])


def test_a_stack_adds_its_results_to_a_corpus_that_later_stacks_use(server):
    url = server.url
    X, y = task()
    names = {"a": "house blend", "b": "house special"}
    cv = StratifiedKFold(4)
    stack = StackedClassifier(members(), "ensemsp", cv=cv, algorithms=names, url=url).fit(X, y)
    assert stack.report_["orderings"] == []
    stack.add_to_corpus("house task", domain="finance")

    with Client(url) as client:
        stored, later = client.tasks.get("house task"), clone(stack).fit(X, y)
        client.tasks.delete("house task")
        assert client.combiners.get(stack.result_.id).combiner == stack.combiner_
    right = {names[n]: np.mean(cross_val_predict(m, X, y, cv=cv) == y) for n, m in members()}
    assert stored["results"] == pytest.approx(right)
    assert stored["meta"] == stack.meta_
    [ordering] = later.report_["orderings"]
    assert names[ordering["better"]] == max(right, key=right.get)


@pytest.mark.parametrize(
    ("options", "field", "message"),
    [
        ({"estimators": []}, "estimators", "a list of 0, with no named model"),
        ({"estimators": [GaussianNB()]}, "estimators", "Give a list of named models"),
        ({"estimators": [("a", GaussianNB)]}, "estimators", "an instance"),
        ({"estimators": [("a", GaussianNB())] * 2}, "estimators", "'a' is repeated"),
        ({"estimators": [("cv", GaussianNB())]}, "estimators", "Rename it"),
        ({"estimators": [("a", LinearRegression())]}, "estimators", "Give a classifier"),
        ({"estimators": [("a", SVC(decision_function_shape="ovo"))]}, "estimators", "'ovr'"),
        ({"cv": "prefit"}, "estimators", "fitted if 'cv' is prefit"),
        ({"cv": "five"}, "cv", "a splitter"),
        ({"cv": 1}, "cv", "from 2"),
        ({"cv": [(np.arange(60), np.arange(59, 120))]}, "cv", "row 59 on both sides"),
        ({"algorithms": {"c": "rf"}}, "algorithms", "not a model"),
    ],
)
def test_bad_options_are_named(options, field, message):
    with pytest.raises(InputError, match=message) as refusal:
        StackedClassifier(**{"estimators": members(), **options}).fit(*task(3))
    assert refusal.value.field == field


def test_a_misspelt_option_is_refused_before_any_training_and_leaves_no_old_fit():
    X, y = task()
    stack = StackedClassifier([("spy", Spy())], "equal").fit(X, y)
    Spy.calls.clear()
    with pytest.raises(InputError, match="Did you mean 'greedy'"):
        stack.set_params(method="gredy").fit(X, y)
    assert Spy.calls == []
    assert not hasattr(stack, "combiner_")
    with pytest.raises(InputError, match="Did you mean 'sample_weight'"):
        stack.fit(X, y, sample_weights=np.ones(120))


@pytest.mark.parametrize(
    "table",
    [
        np.ndarray.tolist,
        sparse.coo_matrix,
        sparse.csc_array,
        pl.DataFrame,
        lambda X: pd.DataFrame(X, index=np.arange(len(X))[::-1]),
        lambda X: pa.table(list(X.T), names=list("abc")),
    ],
)
def test_every_kind_of_table_is_split_by_position(table):
    rng = np.random.default_rng(0)
    y = np.arange(60) % 2
    X = y[:, None] + rng.normal(size=(60, 3))
    stack = StackedClassifier([("lr", LogisticRegression())], "equal", prior=False, evaluate=False)
    expected = stack.set_params(metric="log_loss").fit(X, y).report_["models"]["lr"]["score"]
    assert stack.fit(table(X), y).report_["models"]["lr"]["score"] == pytest.approx(expected)
