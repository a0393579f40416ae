"""scikit-learn classifiers and regressors."""

from stackweights.estimator.combining import CombinerClassifier
from stackweights.estimator.regressors import CombinerRegressor, StackedRegressor
from stackweights.estimator.stacked import StackedClassifier

__all__ = ["CombinerClassifier", "CombinerRegressor", "StackedClassifier", "StackedRegressor"]
