"""The service's history of fits."""

import json

import numpy as np
import pytest

import stackweights
from stackweights.cli import main
from support.simulated import simulate

MODELS = ["alpha", "beta", "gamma"]


def ok(response):
    assert response.status_code in (200, 201), response.text
    return response.json()


@pytest.fixture
def client(start_server, database_url):
    return start_server(database_url=database_url).client


def fit(client, seed, n_rows=30, **fields):
    scores, labels = simulate(n_rows, 3, seed=seed)
    body = {"scores": scores.tolist(), "labels": labels.tolist(), "models": MODELS}
    return ok(client.post("/fit-weights", json=body | {"evaluate": False, **fields}))


def lenders(answer):
    borrowed = (answer["report"]["prior"] or {}).get("borrowed", {"lenders": []})
    return [lender["combiner"] for lender in borrowed["lenders"]]


def test_named_fits_are_learned_and_lent(client):
    def names(query):
        return [task["name"] for task in ok(client.get(f"/tasks?{query}"))["items"]]

    def released():
        return [ok(client.get(path)) for path in ("/soi?meta=n_samples:400", "/algorithms")]

    before = released()
    first = fit(client, 0, 400, name="churn", meta={"n_features": 7})
    task = ok(client.get("/tasks/churn@1"))
    assert (task["family"], task["learned"], task["meta"]["n_features"]) == ("churn", True, 7)
    losses = {name: model["score"] for name, model in first["report"]["models"].items()}
    assert task["other_metrics"][0]["results"] == losses
    assert released() == before
    for query in ("family=churn", "learned=true&algorithms=gamma,beta,alpha"):
        assert ok(client.get(f"/soi?{query}"))["ranking"] == MODELS

    # Who borrows from whom.
    assert lenders(fit(client, 1)) == lenders(fit(client, 1, name="x", prior=False)) == []
    ok(client.get("/tasks/x@1"))
    assert lenders(fit(client, 2, name="market", learn=False)) == ["x@1", "churn@1"]
    second = fit(client, 3, name="churn")
    assert lenders(second) == second["report"]["prior"]["learned_fits"] == ["churn@1", "x@1"]
    assert lenders(fit(client, 4, related=["market@latest"])) == ["market@1"]
    assert lenders(fit(client, 4, name="churn", related=[], learn=False)) == []
    assert names("family=market") == []
    assert names("family=churn") == ["churn@1", "churn@2"]

    # Generated names mean the same models only under one name.
    fit(client, 5, 400, name="bare", models=None)
    assert lenders(fit(client, 6, name="bare", models=None)) == ["bare@1"]
    assert lenders(fit(client, 7, name="other", models=None)) == []

    # A combiner that borrowed outlives its lender, whose task goes with it.
    assert client.delete("/combiners/churn@1").status_code == 204
    assert names("family=churn") == ["churn@2"]
    assert second["combiner"]["kind"] == "mixture"
    ok(client.post("/predict", json={"combiner": "churn@2", "scores": [[0.2, 0.6, 0.9]]}))
    missing = client.post(
        "/fit-weights", json={"scores": [[0.1], [0.9]], "labels": [0, 1], "related": ["churn@1"]}
    )
    assert (missing.status_code, missing.json()["error"]["field"]) == (404, "related[0]")

    # A learned fit replaces no task, and an export with it imports again.
    mine = {"name": "x@2", "results": {"rf": 0.9, "svm": 0.8}}
    ok(client.post("/tasks", json=mine))
    fit(client, 8, name="x")
    assert ok(client.get("/tasks/x@2"))["results"] == mine["results"]
    export = client.get("/tasks/export").content
    assert ok(client.post("/tasks/import", content=export))["unchanged"] == len(
        json.loads(export)["tasks"]
    )
    assert client.delete("/tasks/churn@2").status_code == 204
    assert "churn@2" not in lenders(fit(client, 9, name="churn"))
    ok(client.get("/combiners/churn@2"))


def test_related_fits_through_the_client_and_the_command(server, tmp_path, monkeypatch, capsys):
    earlier = stackweights.fit(*simulate(400, 3), models=MODELS, evaluate=False)
    scores, labels = simulate(30, 3, seed=1)
    fields = {"models": MODELS, "evaluate": False, "store": False, "related": [earlier]}
    expected = stackweights.fit(scores, labels, **fields).report["prior"]["borrowed"]["trust"]
    with stackweights.Client(server.url) as client:
        found = client.fit(scores, labels, **fields).report["prior"]["borrowed"]["trust"]
    assert found == pytest.approx(expected) != 0

    monkeypatch.chdir(tmp_path)
    earlier.save("earlier.json")
    table = np.column_stack([scores[:, :, 1], labels])
    np.savetxt("new.csv", table, "%.17g", ",", header=",".join([*MODELS, "label"]), comments="")
    assert main(["fit", "new.csv", "--related", "earlier.json", "--json"]) == 0
    answer = json.loads(capsys.readouterr().out)
    assert answer["report"]["prior"]["borrowed"]["trust"] == pytest.approx(expected, abs=1e-4)
