import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax

from stackweights.solvers.temperatures import fit_temperatures
from support.simulated import simulate


@pytest.mark.parametrize("n_classes", [2, 5, 40])
@pytest.mark.parametrize("signal", [-1, 0, 1.5, 30])
def test_each_model_gets_what_scipy_finds_for_it_alone(n_classes, signal):
    scores, labels = simulate(160, 3, n_classes, signal=signal)
    logits = np.log(scores + 1e-9) * np.array([1, 30, 0.02])[:, None]
    weights = np.random.default_rng(0).dirichlet(np.full(160, 5))
    found = fit_temperatures(logits.transpose(1, 2, 0), labels, weights, 100)
    smoothing = 0.5 / 101
    targets = (1 - smoothing) * np.eye(n_classes)[labels] + smoothing / n_classes

    for j in range(3):
        standard = logits[:, j] / logits[:, j].std()

        def logs(point, own=standard):
            return log_softmax(point[0] * own + point[1:], axis=1)

        def objective(point):
            return -weights @ (targets * logs(point)).sum(axis=1) + point[1:] @ point[1:] / 200

        bounds = [(0, None)] + [(None, None)] * n_classes
        best = minimize(objective, np.zeros(n_classes + 1), bounds=bounds, tol=1e-11)
        ours = np.append(found.scales[j] * logits[:, j].std(), found.offsets[j])
        assert found.scales[j] > 0
        assert objective(ours) == pytest.approx(best.fun, rel=2e-4)
        loss = -weights @ logs(ours)[np.arange(160), labels]
        assert found.losses[j] == pytest.approx(loss, abs=0.005)
