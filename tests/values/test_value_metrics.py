import numpy as np
import pytest
from scipy.stats import spearmanr
from sklearn import metrics

from stackweights.core.target import Target, Truth
from stackweights.metrics.choosing import read_metric

RNG = np.random.default_rng(0)
LABELS = RNG.poisson(3, 200) + 1.0
PREDICTED = (LABELS * RNG.lognormal(0, 0.4, 200)).round(1)
WEIGHTS = RNG.dirichlet(np.ones(200))


def score(name, labels=LABELS, predicted=PREDICTED, weights=WEIGHTS, levels=()):
    problem = "quantile" if levels else "regression"
    truth = Truth(np.array(labels), np.array(weights), Target(problem, levels=levels))
    return read_metric(name, [problem]).score(truth, np.reshape(predicted, (len(labels), -1)))


@pytest.mark.parametrize(
    "name",
    [
        "root_mean_squared_error",
        "mean_squared_error",
        "mean_absolute_error",
        "r2_score",
        "root_mean_squared_log_error",
        "mean_squared_log_error",
        "mean_absolute_percentage_error",
        "mean_poisson_deviance",
    ],
)
def test_it_is_scikit_learns_metric_of_that_name(name):
    expected = getattr(metrics, name)(LABELS, PREDICTED, sample_weight=WEIGHTS)
    assert score(name) == pytest.approx(expected)


def test_spearman_is_scipys_with_ties_and_0_for_a_constant():
    even = np.full(200, 1 / 200)
    assert score("spearman", weights=even) == pytest.approx(spearmanr(LABELS, PREDICTED)[0])
    assert score("spearman", predicted=np.ones(200)) == 0


def test_smape_counts_an_exact_zero_as_no_error():
    assert score("smape", [0.0, 0, 1], [0.0, 5, 3], [1 / 3] * 3) == pytest.approx((0 + 2 + 1) / 3)


def test_pinball_is_the_mean_over_levels_and_wis_is_the_hubs_formula():
    levels, quantiles = (0.1, 0.5, 0.9), PREDICTED[:, None] * [0.6, 1, 1.5]
    each = [
        metrics.mean_pinball_loss(LABELS, column, alpha=level, sample_weight=WEIGHTS)
        for column, level in zip(quantiles.T, levels, strict=True)
    ]
    assert score("pinball", predicted=quantiles, levels=levels) == pytest.approx(np.mean(each))
    low, middle, high = quantiles.T
    interval = high - low + 2 / 0.2 * (np.maximum(low - LABELS, 0) + np.maximum(LABELS - high, 0))
    wis = WEIGHTS @ (np.abs(LABELS - middle) / 2 + 0.2 / 2 * interval) / 1.5
    assert score("wis", predicted=quantiles, levels=levels) == pytest.approx(wis)
