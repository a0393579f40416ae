"""The mean average precision of the labels that have a positive row."""

from stackweights.metrics.classification.average_precision import AveragePrecision
from stackweights.metrics.metric import METRICS


@METRICS.add
class LabelAveragePrecision(AveragePrecision):
    problem = "multilabel"
