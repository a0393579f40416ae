"""The mean precision at the positive rows' thresholds."""

import numpy as np

from stackweights.core.dataset import Floats
from stackweights.metrics.confusion import ratio
from stackweights.metrics.metric import METRICS
from stackweights.metrics.ranking import MeanOfStandings, Standing


@METRICS.add
class AveragePrecision(MeanOfStandings):
    name = "average_precision"
    title = "average precision"
    aliases: tuple[str, ...] = ("ap", "pr_auc", "auprc", "aucpr", "average_precision_score")
    is_for_positive_class = True

    def score_counts(self, hits: Floats, false_alarms: Floats) -> float:
        return float(np.diff(hits / hits[-1]) @ ratio(hits, hits + false_alarms)[1:])

    def luck_of_guessing(self, n_rows: float) -> float:
        return float(2 * np.log(n_rows) / n_rows)

    def score_standing(self, standing: Standing) -> Floats:
        return standing.hits / (standing.hits + standing.false_alarms)
