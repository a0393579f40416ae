"""The mean ROC AUC of the labels that have a positive row."""

from stackweights.metrics.classification.roc_auc import RocAuc
from stackweights.metrics.metric import METRICS


@METRICS.add
class LabelRocAuc(RocAuc):
    problem = "multilabel"
