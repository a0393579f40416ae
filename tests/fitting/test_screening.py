import numpy as np

import stackweights
from support.simulated import simulate
from support.voters import Crowd


def test_a_model_with_no_score_is_told_from_a_constant_one():
    scores, labels = simulate(100, 4, 2)
    scores[:, 0], scores[:, 1] = np.nan, [0.3, 0.7]
    result = stackweights.fit(scores, labels, missing="skip", evaluate=False)
    assert [one.message for one in result.warnings if one.code == "constant_model"] == [
        "Model 'model_0' scored none of the labelled rows. It is left out.",
        "Model 'model_1' gives every row the same scores. It is left out.",
    ]


def test_a_newcomer_to_a_crowd_counts_as_a_typical_voter():
    votes, labels = Crowd(30, 3, coverage=0.2).draw(200)
    votes[:, 0] = np.nan
    combiner = stackweights.fit(votes, labels, missing="skip", evaluate=False).combiner
    alone = np.full((3, 30, 3), np.nan)
    alone[:, 0] = np.eye(3)
    assert combiner.predict(alone).tolist() == [0, 1, 2]
