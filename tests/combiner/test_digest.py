import json

import numpy as np
import pytest

from stackweights.combiner.digest import RowDigest
from stackweights.core.errors import InputError
from stackweights.core.fields import Fields
from support.simulated import simulate

USED = np.array([True, False, True, True])
SCORES = simulate(8_000, 4, 3, seed=0)[0]
FITTED, FRESH = SCORES[:4_000], SCORES[4_000:]


def stored(scores, present=None, used=USED):
    text = json.dumps(RowDigest.of(scores, present, used).to_dict())
    assert len(text) < 1_500
    return RowDigest.from_fields(Fields(json.loads(text), "digest"))


@pytest.mark.parametrize("share", [0, 0.05, 0.5, 1])
def test_it_estimates_the_share_of_the_fits_rows_among_others(share):
    rows = np.concatenate([FRESH, FITTED[: int(share * len(FITTED))]])[::-1]
    assert stored(FITTED).share_seen(rows, None, USED) == pytest.approx(share, rel=0.4)


@pytest.mark.parametrize("saved", [lambda x: x.astype("f4").astype("f8"), lambda x: x.round(6)])
def test_rows_are_recognised_after_a_file_has_rounded_them(saved):
    assert stored(FITTED).share_seen(saved(FITTED), None, USED) > 0.8


def test_unused_models_and_what_fills_a_gap_do_not_count():
    present = np.random.default_rng(0).random((4_000, 4)) > 0.2
    again = np.where((present & USED)[:, :, None], FITTED, np.nan)
    assert stored(FITTED, present).share_seen(again, present, USED) == 1


@pytest.mark.parametrize("n_models", [2, 5, 8, 12])
def test_fresh_votes_that_repeat_the_fits_by_chance_are_not_taken_for_them(n_models):
    used = np.ones(n_models, dtype=bool)
    for seed in range(20):
        votes = np.eye(3)[simulate(3_000, n_models, 3, seed=seed)[0].argmax(axis=2)]
        digest = stored(votes[:500], used=used)
        assert digest.share_seen(votes[500:], None, used) == 0
        assert digest.share_seen(votes[499::-1], None, used) == 1


@pytest.mark.parametrize("damage", [{"fingerprints": "abc"}, {"checksum": "?"}, {"chance": 2}])
def test_a_damaged_digest_is_refused(damage):
    with pytest.raises(InputError, match=f"digest.{next(iter(damage))}"):
        RowDigest.from_fields(Fields(stored(FITTED).to_dict() | damage, "digest"))
