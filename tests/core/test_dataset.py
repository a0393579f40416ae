import numpy as np
import pytest

from stackweights.core.dataset import Dataset
from stackweights.core.target import Target

N_ROWS = 30_000


@pytest.mark.parametrize(
    "labels",
    [
        *(np.random.default_rng(seed).random(N_ROWS) < 0.3 for seed in (0, 1, 42)),
        *(np.arange(N_ROWS) % period == 0 for period in (2, 5, 13)),
        np.arange(N_ROWS) > 0.99 * N_ROWS,
    ],
)
def test_a_sample_keeps_the_shares_of_the_classes_however_the_rows_were_made(labels):
    scores, weights = np.zeros((N_ROWS, 1, 2)), np.full(N_ROWS, 1 / N_ROWS)
    data = Dataset(scores, 1 * labels, weights, ("a",), ("margin",), Target.numbered(2))
    sample = data.thinned(4_000)
    assert sample.n_rows < N_ROWS / 10
    np.testing.assert_allclose(sample.class_shares, data.class_shares, rtol=0.1)
