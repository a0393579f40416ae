import numpy as np
import pytest
from scipy.stats import rankdata

import stackweights
from stackweights import Combiner, InputError
from support.simulated import simulate

PLAIN = {"name": "rank_mean", "calibrate": False}


def fit(scores, labels, method=PLAIN, **fields):
    return stackweights.fit(scores, labels, method=method, evaluate=False, **fields).combiner


def test_it_gives_the_mean_of_scipys_ranks_whatever_the_scales():
    scores, labels = simulate(3_000, 3, 2)
    own = scores[:, :, 1]
    own[:, 2] = own[:, 2].round(1)
    expected = ((rankdata(own, axis=0) - 0.5) / 3_000).mean(axis=1)
    for given in (own, np.column_stack([own[:, 0] ** 6, 1e4 * own[:, 1] - 9e3, own[:, 2]])):
        np.testing.assert_allclose(
            fit(given, labels).predict_proba(given)[:, 1], expected, atol=3e-3
        )


def test_a_gap_has_no_rank_and_takes_none_from_the_others():
    scores, labels = simulate(1_000, 2, 2)
    own = scores[:, :, 1]
    own[400:, 0] = np.nan
    found = fit(own, labels, missing="skip").predict_proba(own)[:, 1]
    ranks = (rankdata(own, axis=0, nan_policy="omit") - 0.5) / [400, 1_000]
    np.testing.assert_allclose(found, np.nanmean(ranks, axis=1), atol=0.01)


def test_calibration_keeps_the_order_and_finds_a_rare_class_rare():
    scores, labels = simulate(2_000, 3, 2)
    rows = (labels == 0) | (np.arange(2_000) < 200)
    own, labels = scores[rows, :, 1], labels[rows]
    plain, sure = (fit(own, labels, m).predict_proba(own)[:, 1] for m in (PLAIN, "rank_mean"))
    assert (np.diff(sure[plain.argsort()]) >= -1e-12).all()
    assert sure.mean() == pytest.approx(labels.mean(), abs=0.01)


@pytest.mark.parametrize("field", ["knots", "ranks"])
def test_a_document_whose_ranks_could_fall_is_refused(field):
    document = fit(*simulate(100, 2, 2)).to_dict()
    document[field][0][0].reverse()
    with pytest.raises(InputError, match=field):
        Combiner.from_dict(document)
