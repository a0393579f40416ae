"""The F1 of all rows' labels taken together."""

import numpy as np

from stackweights.core.dataset import Floats
from stackweights.metrics.metric import METRICS
from stackweights.metrics.multilabel.f1 import LabelF1


@METRICS.add
class MicroF1(LabelF1):
    name = "f1_micro"
    title = "micro F1"
    aliases = ("micro_f1",)

    def by_label(self, hits: Floats, true: Floats, called: Floats) -> Floats:
        return super().by_label(*(np.full(len(hits), part.sum()) for part in (hits, true, called)))
