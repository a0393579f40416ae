import numpy as np
import pytest

import stackweights
from support.simulated import simulate


def probabilities(scores, labels, new, **fields):
    result = stackweights.fit(scores, labels, evaluate=False, prior=False, **fields)
    return result.combiner.predict_proba(new)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_copies_within_a_group_count_once(n_classes):
    scores, labels = simulate(230, 6, n_classes)
    rows, new = np.repeat(np.arange(30), 20), scores[30:]
    once = probabilities(scores[:30], labels[:30], new)
    grouped = probabilities(scores[rows], labels[rows], new, groups=rows)
    ungrouped = probabilities(scores[rows], labels[rows], new)
    assert np.abs(grouped - once).max() < 0.01
    assert np.abs(ungrouped - once).max() > 0.1


@pytest.mark.parametrize("size", [1, 4, 200])
def test_groups_of_unrelated_rows_cost_nothing(size):
    scores, labels = simulate(1_200, 6, 2)
    given = scores[:1_000], labels[:1_000], scores[1_000:]
    grouped = probabilities(*given, groups=np.arange(1_000) // size)
    assert np.abs(grouped - probabilities(*given)).mean() < 0.01
