import numpy as np
import pytest

from stackweights.core.probabilities import softmax
from stackweights.solvers import confusions
from stackweights.solvers.confusions import Tally, evidence, infer_classes
from support.voters import Crowd


def tally(votes, labels):
    return Tally.of(np.nan_to_num(votes), np.eye(votes.shape[2])[labels])


def test_with_many_rows_a_voters_own_table_gives_bayes_rule():
    crowd = Crowd(4, 3, coverage=0.7)
    votes, labels = crowd.draw(60_000)
    table = tally(votes, labels).levels()[-1]
    found = softmax(evidence(np.nan_to_num(votes[:200]), table))
    np.testing.assert_allclose(found, crowd.ideal(votes[:200]), atol=0.04)


def test_a_skill_is_the_odds_ratio_of_a_symmetric_voter():
    crowd = Crowd(2, 4)
    crowd.tables[:] = 0.1 + 0.6 * np.eye(4)
    np.testing.assert_allclose(tally(*crowd.draw(40_000)).skills(), 7, rtol=0.03)


def test_a_voter_who_never_voted_is_taken_for_a_typical_one():
    votes, labels = Crowd(5, 3).draw(600)
    votes[:, 0] = np.nan
    skills = tally(votes, labels).skills()
    assert skills[1:].min() < skills[0] < skills[1:].max()


def test_silence_speaks_for_the_classes_that_a_rule_does_not_fire_on():
    labels = np.arange(20_000) % 2
    votes = np.zeros((20_000, 1, 2))
    votes[:16_000:][labels[:16_000] == 1, 0, 1] = 1
    silence = tally(votes, labels).absence()[0]
    assert silence[1] - silence[0] == pytest.approx(np.log(0.2), abs=0.01)


def test_tallies_add_up_and_the_short_form_agrees(monkeypatch):
    votes, labels = Crowd(5, 4, coverage=0.5).draw(300)
    whole = tally(votes, labels)
    halves = tally(votes[:99], labels[:99]) + tally(votes[99:], labels[99:])
    np.testing.assert_allclose(halves.levels(), whole.levels())
    monkeypatch.setattr(confusions, "_MOST_ENTRIES", 0)
    short = tally(votes, labels)
    np.testing.assert_allclose(short.levels(), np.log(whole.skills())[None])
    np.testing.assert_allclose(short.absence(), whole.absence())


def test_skills_are_found_without_labels():
    votes, labels = Crowd(9, 3).draw(5_000)
    guessed = infer_classes(votes, tally(votes[:0], labels[:0]))
    expected = np.log(tally(votes, labels).skills())
    np.testing.assert_allclose(np.log(guessed.skills()), expected, atol=0.15)
