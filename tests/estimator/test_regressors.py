import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_friedman1
from sklearn.ensemble import StackingRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, TimeSeriesSplit, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

import stackweights
from stackweights import CombinerRegressor, InputError, StackedClassifier, StackedRegressor

X, Y = make_friedman1(300, 6, noise=1, random_state=0)
NEW, TRUTH = make_friedman1(1000, 6, noise=1, random_state=1)


def members():
    tree = DecisionTreeRegressor(max_depth=5, random_state=0)
    return [("ridge", Ridge()), ("tree", tree), ("knn", KNeighborsRegressor())]


def test_a_stack_is_a_fit_on_cross_validated_predictions_and_beats_each_member():
    folds = KFold(4)
    stack = StackedRegressor(members(), cv=folds).fit(X, Y)
    held_out = {name: cross_val_predict(model, X, Y, cv=folds) for name, model in members()}
    combiner = stackweights.fit(held_out, Y, folds=np.arange(300) // 75).combiner
    fresh = {name: model.fit(X, Y).predict(NEW) for name, model in members()}
    np.testing.assert_allclose(stack.predict(NEW), combiner.predict(fresh))
    assert stack.score(NEW, TRUTH) > max(m.fit(X, Y).score(NEW, TRUTH) for _, m in members())
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(stack)).predict(NEW), stack.predict(NEW)
    )


def test_a_stacks_intervals_cover_new_rows():
    lower, upper = StackedRegressor(members()).fit(X, Y).predict_interval(NEW, 0.8)
    assert np.mean((lower <= TRUTH) & (upper >= TRUTH)) == pytest.approx(0.82, abs=0.06)


def test_whole_number_labels_are_still_a_regression():
    stack = StackedRegressor(members(), evaluate=False).fit(X, (Y > 15).astype(int))
    assert stack.combiner_.problem == "regression"


def test_a_budget_leaves_members_unfitted_and_time_is_kept():
    stack = StackedRegressor(members(), max_models=2, cv=TimeSeriesSplit(4)).fit(X, Y)
    assert list(stack.named_estimators_.values()).count("drop") == 1
    assert stack.report_["validation"]["scheme"] == "by_folds_and_time"


def test_prefit_members_are_used_as_they_are():
    fitted = [(name, model.fit(X, Y)) for name, model in members()]
    stack = StackedRegressor(fitted, "equal", cv="prefit", evaluate=False).fit(NEW, TRUTH)
    np.testing.assert_allclose(stack.predict(X), np.mean([m.predict(X) for _, m in fitted], axis=0))


def test_a_label_that_the_metric_refuses_is_found_before_any_training():
    broken = [("ridge", Ridge(alpha="not a number"))]
    with pytest.raises(InputError, match="at row 7"):
        StackedRegressor(broken, metric="mape").fit(X, np.where(np.arange(300) == 7, 0, Y))


def test_the_combiner_ends_scikit_learns_stack():
    stack = StackingRegressor(members(), CombinerRegressor(models=["ridge", "tree", "knn"]))
    stack.fit(X, Y)
    assert stack.final_estimator_.report_["gain"]["best_single"]["estimate"] > 0
    assert stack.score(NEW, TRUTH) > 0.75


def test_a_frames_columns_name_the_models():
    frame = pd.DataFrame({name: cross_val_predict(model, X, Y) for name, model in members()})
    assert CombinerRegressor(evaluate=False).fit(frame, Y).combiner_.models == tuple(frame)


def test_a_fit_parameter_reaches_only_its_member_cut_to_the_fold():
    weights = np.linspace(0.01, 5, 300) ** 3
    pair = [("plain", Ridge()), ("pipe", make_pipeline(StandardScaler(), Ridge()))]
    stack = StackedRegressor(pair, "equal", evaluate=False)
    stack.fit(X, Y, pipe__ridge__sample_weight=weights)
    expected = pair[1][1].fit(X, Y, ridge__sample_weight=weights)
    np.testing.assert_allclose(stack.named_estimators_.pipe[-1].coef_, expected[-1].coef_)
    np.testing.assert_allclose(stack.named_estimators_.plain.coef_, Ridge().fit(X, Y).coef_)


def test_a_stack_of_classifiers_passes_fit_parameters_too():
    labels = Y > 15
    stack = StackedClassifier([("nb", GaussianNB()), ("gone", "drop")], evaluate=False, prior=False)
    stack.fit(X, labels, nb__sample_weight=1.0 + labels, gone__sample_weight=labels)
    assert stack.named_estimators_.nb.class_count_[1] == 2 * labels.sum()


@pytest.mark.parametrize(("cv", "words"), [(3, "Did you mean 'ridge'"), ("prefit", "prefit")])
def test_a_fit_parameter_that_no_member_can_take_is_refused(cv, words):
    with pytest.raises(InputError, match=words):
        StackedRegressor(members(), cv=cv).fit(X, Y, rigde__sample_weight=np.ones(300))
