"""The weighted interval score of the forecast hubs.

On a median and central intervals it equals twice the mean pinball loss, which defines it for any
other levels too.
"""

from typing import Any

from numpy.typing import NDArray

from stackweights.core.dataset import Floats
from stackweights.core.target import Labelled
from stackweights.metrics.metric import METRICS
from stackweights.metrics.quantile.pinball import Pinball


@METRICS.add
class Wis(Pinball):
    name = "wis"
    title = "weighted interval score"
    aliases = ("weighted_interval_score",)

    def row_scores(
        self, truth: Labelled, values: Floats, decided: NDArray[Any] | None = None
    ) -> Floats:
        return 2 * super().row_scores(truth, values)
