"""Every method, fitted by the service: its exports against `/predict`."""

import numpy as np
import pytest

from support import runtimes
from support.registered import METHOD_NAMES
from support.simulated import simulate

CLASSES = ["$x^2$", "<script>", "=1+1"]
MODELS = ["a'; --", "svm", "percent", "votes", "constant"]
REQUESTS = [
    *({"method": name} for name in METHOD_NAMES if name != "linear"),
    {"method": {"name": "linear", "type": 3, "loss": "logistic", "lambda": 0.01}},
    {"method": "auto", "metric": "balanced_accuracy"},
    {"method": "auto", "metric": "f1", "max_models": 2},
]


def mixed_scores(n_rows, n_classes, seed):
    """One model of each score type, and one that no fit can use."""
    scores, labels = simulate(n_rows, len(MODELS), n_classes, seed)
    scores[:, 1] = np.log(scores[:, 1]) - np.log(scores[:, 1]).mean(axis=1, keepdims=True)
    scores[:, 2] *= 100
    scores[:, 3] = np.eye(n_classes)[scores[:, 3].argmax(axis=1)]
    scores[:, 4] = 1 / n_classes
    return scores, labels


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("fields", REQUESTS, ids=str)
def test_exports_match_predict(server, export_database, fields, n_classes):
    scores, labels = mixed_scores(300, n_classes, seed=0)
    # A rare class gives the label metrics a reason to move the decision rule.
    kept = (labels > 0) | (np.arange(300) < 60)
    body = {"scores": scores[kept].tolist(), "labels": [CLASSES[k] for k in labels[kept]]}
    body |= {"models": MODELS, "positive_class": CLASSES[1], "evaluate": False, **fields}
    answer = server.client.post("/fit-weights", json=body).raise_for_status().json()
    new = mixed_scores(200, n_classes, seed=1)[0]
    request = {"combiner": answer["id"], "scores": new.tolist()}
    expected = server.client.post("/predict", json=request).raise_for_status().json()

    def export(format):
        path = f"/combiners/{answer['id']}/export?format={format}"
        return server.client.get(path).raise_for_status().content

    assert "constant" not in answer["combiner"]["required_models"]
    new[:, 4] = np.nan
    query, columns = export("sql"), runtimes.score_columns(answer["combiner"], new)
    for found_labels, probabilities in (
        runtimes.run_onnx(export("onnx"), new),
        runtimes.run_python(export("python"), new),
        runtimes.predictions(runtimes.query_sqlite(query, columns)),
        runtimes.predictions(runtimes.query_postgres(export_database, query, columns)),
    ):
        np.testing.assert_allclose(probabilities, expected["probabilities"], rtol=0, atol=1e-9)
        assert found_labels == expected["labels"]
