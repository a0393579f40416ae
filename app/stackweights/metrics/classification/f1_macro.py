"""The mean of each class's F1, with two classes as well."""

from stackweights.core.target import Target
from stackweights.metrics.classification.f1 import F1
from stackweights.metrics.metric import METRICS, Metric


@METRICS.add
class MacroF1(F1):
    name = "f1_macro"
    title = "macro F1"
    aliases = ("macro_f1",)
    is_for_positive_class = is_always_reported = False

    def for_target(self, target: Target) -> Metric:
        return F1() if target.width > 2 else self
