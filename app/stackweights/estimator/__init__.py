"""scikit-learn classifiers."""

from stackweights.estimator.combining import CombinerClassifier
from stackweights.estimator.stacked import StackedClassifier

__all__ = ["CombinerClassifier", "StackedClassifier"]
