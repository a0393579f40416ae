"""The chance that a positive row outranks a negative one."""

import numpy as np

from stackweights.core.dataset import Floats
from stackweights.metrics.metric import METRICS
from stackweights.metrics.ranking import MeanOfStandings, Standing


@METRICS.add
class RocAuc(MeanOfStandings):
    name = "roc_auc"
    title = "ROC AUC"
    aliases: tuple[str, ...] = ("auc", "auroc", "roc_auc_score", "roc_auc_ovr", "roc_auc_ovr_macro")

    def score_counts(self, hits: Floats, false_alarms: Floats) -> float:
        recall, fpr = hits / hits[-1], false_alarms / false_alarms[-1]
        return float(np.diff(fpr) @ (recall[1:] + recall[:-1]) / 2)

    def score_one_sided(self, has_positives: bool) -> float:
        return 0.5

    def score_standing(self, standing: Standing) -> Floats:
        return 1 - (standing.false_alarms - standing.tied_false_alarms / 2) / standing.negatives
