"""Quadratic weighted kappa, which every report of ordered classes has."""

from stackweights.metrics.classification.qwk import QuadraticKappa
from stackweights.metrics.metric import METRICS


@METRICS.add
class OrdinalKappa(QuadraticKappa):
    problem = "ordinal"
    is_always_reported = True
