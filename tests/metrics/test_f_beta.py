import json

import numpy as np
import pytest
from sklearn.metrics import fbeta_score

import stackweights
from stackweights.core.target import Target, Truth
from stackweights.metrics.choosing import read_metric
from support.simulated import simulate

F2 = {"name": "f_beta", "beta": 2}
SCORES, LABELS = simulate(400, 3, 2, signal=1)


@pytest.mark.parametrize(("n_classes", "average"), [(2, "binary"), (4, "macro")])
@pytest.mark.parametrize("beta", [0.5, 2])
def test_it_is_scikit_learns(n_classes, average, beta):
    scores, labels = simulate(100, 1, n_classes)
    weights = np.random.default_rng(0).dirichlet(np.ones(100))
    truth, called = Truth(labels, weights, Target.numbered(n_classes)), scores[:, 0].argmax(axis=1)
    expected = fbeta_score(labels, called, beta=beta, average=average, sample_weight=weights)
    assert read_metric(F2 | {"beta": beta}).score(truth, scores[:, 0]) == pytest.approx(expected)


def test_the_more_recall_counts_the_lower_the_threshold():
    fits = (stackweights.fit(SCORES, LABELS, metric=F2 | {"beta": beta}) for beta in (0.5, 1, 3))
    thresholds = [result.combiner.threshold for result in fits]
    assert thresholds[0] > thresholds[1] > thresholds[2]


@pytest.mark.parametrize("metric", ["f_beta", F2 | {"beta": 0}, F2 | {"beta": "two"}])
def test_it_needs_a_beta_above_zero(metric):
    with pytest.raises(stackweights.InputError) as caught:
        stackweights.fit(SCORES, LABELS, metric=metric)
    assert caught.value.field == "metric.beta"


def test_every_entrance_has_it(server, run, tmp_path):
    expected = stackweights.fit(SCORES, LABELS, metric=F2).report["held_out"]["combiner"]["f_beta"]
    body = {"scores": SCORES.tolist(), "labels": LABELS.tolist(), "metric": F2}
    answer = server.client.post("/fit-weights", json=body).json()
    np.savez(tmp_path / "oof.npz", scores=SCORES, labels=LABELS)
    printed = run(f"fit {tmp_path}/oof.npz --metric f_beta --metric-set beta=2 --json").out
    for report in (answer["report"], json.loads(printed)["report"]):
        assert report["held_out"]["combiner"]["f_beta"] == pytest.approx(expected)
        assert report["metric_parameters"] == {"beta": 2}
    assert "F-beta" in server.client.get(f"/combiners/{answer['id']}/report").text
    schemas = server.client.get("/openapi.json").json()["components"]["schemas"]
    assert "f_beta" in schemas["Metric"]["properties"]["name"]["enum"]
    assert schemas["Metric"]["properties"]["beta"]["exclusiveMinimum"] == 0
