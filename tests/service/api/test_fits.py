"""Fitting, storing and predicting over real HTTP."""

import gzip
import json
import uuid

import numpy as np
import pytest

import stackweights
from support.http import ASYNC, NPZ, as_npz, error_of, fit_body, submit, wait_for_job

# Long enough for the decoder's fast path.
BODY = fit_body(shape=(300, 4, 3), models=["rf", "svm", "knn", "mlp"])
SCORES, LABELS = np.array(BODY["scores"]), np.array(BODY["labels"])
OPTIONS = {name: value for name, value in BODY.items() if name not in ("scores", "labels")}
BY_NAME = {name: SCORES[:, j].tolist() for j, name in enumerate(BODY["models"])}


def rearranged(layout, array):
    return {"json": BODY | {"layout": layout, "scores": array.tolist()}}


FORMS = {
    "json": {"json": BODY},
    "by name": {"json": BODY | {"scores": dict(reversed(BY_NAME.items()))}},
    "paper's order": rearranged("sample_class_model", SCORES.transpose(0, 2, 1)),
    "models first": rearranged("model_sample_class", SCORES.transpose(1, 0, 2)),
    "flat": rearranged("sample_flat", SCORES.reshape(300, 12)),
    "R": {
        "json": BODY | {"evaluate": [False], "method": {k: [v] for k, v in BODY["method"].items()}}
    },
    "curl -d": {
        "content": json.dumps(BODY),
        "headers": {"Content-Type": "application/x-www-form-urlencoded"},
    },
    "gzip": {
        "content": gzip.compress(json.dumps(BODY).encode()),
        "headers": {"Content-Encoding": "gzip"},
    },
    "npz": {"content": as_npz(OPTIONS, scores=SCORES, labels=LABELS), "headers": NPZ},
    "npz without its type": {"content": as_npz(OPTIONS, scores=SCORES, labels=LABELS)},
}


def table(header, *columns):
    rows = zip(*(np.asarray(column).tolist() for column in columns), strict=True)
    return "\n".join([header, *(",".join(map(str, row)) for row in rows)]).encode()


def score_files(prefix):
    ids = np.arange(300) + 1_000
    return [
        ("files", (f"{prefix}_{name}.csv", table("id,0,1,2", ids, *SCORES[:, j].T)))
        for j, name in enumerate(BODY["models"])
    ]


@pytest.fixture(scope="module")
def expected():
    return stackweights.fit(**BODY).combiner


@pytest.fixture(scope="module")
def stored(server):
    return server.client.post("/fit-weights", json=BODY).json()


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_request_gives_the_library_s_combiner(server, expected, form):
    response = server.client.post("/fit-weights", **FORMS[form])
    assert response.status_code == 200, response.text
    combiner = response.json()["combiner"]
    assert combiner.pop("layout", None) == FORMS[form].get("json", {}).get("layout")
    assert combiner == expected.to_dict()


def test_uploaded_files_fit_and_predict(server, expected):
    labels = ("labels", ("y.csv", table("id,target", np.arange(300)[::-1] + 1_000, LABELS[::-1])))
    options = {"method": json.dumps(BODY["method"]), "evaluate": "false"}
    fit = server.client.post("/fit-weights", files=[*score_files("oof"), labels], data=options)
    assert fit.status_code == 200, fit.text
    np.testing.assert_allclose(fit.json()["combiner"]["weights"], expected.weights)
    assert {column["role"] for column in fit.json()["report"]["columns"]} >= {"id", "label"}
    form = {"files": score_files("test")[::-1], "data": {"combiner": fit.json()["id"]}}
    prediction = server.client.post("/predict", **form).json()
    np.testing.assert_allclose(prediction["probabilities"], expected.predict_proba(SCORES))
    assert [int(row) for row in prediction["ids"]] == list(range(1_000, 1_300))


@pytest.mark.parametrize("copies", [1, 10], ids=["in a thread", "in a process"])
def test_predictions_are_the_library_s(server, stored, expected, copies):
    scores = np.tile(SCORES, (copies, 1, 1))
    by_id = {"combiner": stored["id"]}
    for request, served_by in (
        ({"json": by_id | {"scores": scores.tolist()}}, stored["id"]),
        ({"json": {"combiner": stored["combiner"], "scores": scores.tolist()}}, None),
        ({"content": as_npz(by_id, scores=scores), "headers": NPZ}, stored["id"]),
    ):
        assert server.client.post("/predict", **request).json() == {
            "labels": expected.predict(scores).tolist(),
            "probabilities": expected.predict_proba(scores).tolist(),
            "classes": [0, 1, 2],
            "warnings": [],
            "id": served_by,
        }


def test_a_fit_is_listed_fetched_and_deleted(server):
    fit = server.client.post("/fit-weights", json=fit_body(evaluate=True))
    path = f"/combiners/{fit.json()['id']}"
    assert server.client.get(path).content == fit.content
    (newest,) = server.client.get("/combiners?limit=1").json()["items"]
    assert (newest["id"], newest["n_rows"], newest["n_models"]) == (fit.json()["id"], 60, 3)
    assert newest["score"] == fit.json()["report"]["held_out"]["combiner"]["accuracy"]
    assert server.client.delete(path).status_code == 204
    assert error_of(server.client.get(path), 404)["code"] == "combiner_not_found"
    error_of(server.client.post("/predict", json={"combiner": newest["id"], "scores": [1]}), 404)


@pytest.mark.parametrize("headers", [{}, ASYNC], ids=["direct", "queued"])
@pytest.mark.parametrize("token", ["NaN", "-Infinity", "null", '"NA"', "1e999"])
def test_a_score_that_is_no_number_is_named_and_nothing_is_stored(server, token, headers):
    before = server.client.get("/combiners").json()["total"]
    text = json.dumps(BODY).replace(repr(BODY["scores"][17][1][0]), token)
    error = error_of(server.client.post("/fit-weights", content=text, headers=headers), 422)
    assert (error["code"], error["field"]) == ("non_finite_score", "scores")
    assert "'svm'" in error["message"]
    assert "row 17" in error["message"]
    assert server.client.get("/combiners").json()["total"] == before


def test_store_false_keeps_nothing(server):
    before = server.client.get("/combiners").json()["total"]
    assert server.client.post("/fit-weights", json=fit_body(store=False)).json()["id"] is None
    assert server.client.get("/combiners").json()["total"] == before


def test_a_repeat_with_the_same_idempotency_key_gets_the_same_answer(server):
    headers = {"Idempotency-Key": uuid.uuid4().hex}
    first, again = (server.client.post("/fit-weights", json=BODY, headers=headers) for _ in "12")
    assert (first.status_code, first.content) == (200, again.content)
    assert wait_for_job(server, submit(server, BODY, **headers))["result"] == first.json()
    other = server.client.post("/fit-weights", json=fit_body(), headers=headers)
    assert error_of(other, 409)["code"] == "idempotency_key_reused"


def test_fits_use_the_stored_history(start_server):
    server = start_server()
    body = fit_body(method="ensemsp", models=["random_forest", "svm", "decision_tree"])

    def state():
        return server.client.post("/fit-weights", json=body).json()["report"]["prior"]["state"]

    before = state()
    task = {"name": "ours", "results": {"decision_tree": 0.9, "random_forest": 0.6}}
    assert server.client.post("/tasks", json=task).status_code == 201
    assert state() != before
