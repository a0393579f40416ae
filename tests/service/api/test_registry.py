"""Names, aliases and uploads, over HTTP."""

import contextlib
import sqlite3
import uuid
from urllib.parse import quote

import pytest

from support.http import ASYNC, error_of, fit_body, metric, submit, wait_for_job
from support.promotions import predict, upload, weighted


@pytest.fixture
def name():
    return f"churn-{uuid.uuid4().hex[:8]}"


def test_a_reference_is_taken_wherever_an_id_is(server, name):
    name += ' é?#%"<b>'
    client, answer = server.client, server.client.post("/fit-weights", json=fit_body()).json()
    stored = client.post("/combiners", json={"combiner": answer, "name": name}).json()
    assert stored == {"id": stored["id"], "name": name, "version": 1}
    assert stored["id"] != answer["id"]
    client.put(f"/aliases/{quote(name)}@live", json={"combiner": f"{name}@1"}).raise_for_status()
    for tag in ("1", "latest", "live"):
        path = f"/combiners/{quote(name)}@{tag}"
        assert client.get(path).json() == answer | stored
        assert client.get(f"{path}/report").status_code == 200
        export = client.get(f"{path}/export")
        assert export.json() == answer["combiner"]
        assert export.headers["content-disposition"].endswith(f'_{stored["id"]}.json"')
        asked = {"combiner": f"{name}@{tag}", "scores": fit_body()["scores"]}
        assert stored.items() <= client.post("/predict", json=asked).json().items()
    assert error_of(client.delete(path), 409)["code"] == "combiner_in_use"
    assert client.delete(f"/aliases/{quote(name)}@live").json()["combiner"] == stored["id"]
    assert client.delete(f"/combiners/{quote(name)}@1").status_code == 204


def test_a_combiner_without_its_report_is_stored_and_serves(server, name):
    client = server.client
    upload(client, name, 0.9)
    (item,) = client.get("/combiners", params={"name": name}).json()["items"]
    assert (item["version"], item["verdict"], item["score"]) == (1, "not_evaluated", None)
    assert predict(client, f"{name}@1").json()["labels"] == ["yes"]
    assert "stored without its report" in client.get(f"/combiners/{name}@1/report").text


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({}, "combiner"),
        ({"combiner": "churn@1"}, "combiner"),
        ({"combiner": weighted(0.5) | {"weights": [1]}}, "combiner.weights"),
        ({"combiner": weighted(0.5), "name": "a@b"}, "name"),
        ({"combiner": weighted(0.5), "name": 7}, "name"),
        ({"combiner": weighted(0.5), "nme": "a"}, "nme"),
    ],
)
def test_a_bad_upload_is_refused_by_its_field(server, body, field):
    assert error_of(server.client.post("/combiners", json=body), 422)["field"] == field


def test_an_alias_is_moved_rolled_back_and_listed(server, name):
    client, path = server.client, f"/aliases/{name}@production"
    ids = [upload(client, name)["id"] for _ in range(3)]
    for one in ids:
        assert client.put(path, json={"combiner": one}).json()["combiner"] == one
    late = client.put(path, json={"combiner": ids[0], "expected": ids[1]})
    assert f"points to '{name}@3'" in error_of(late, 409)["message"]
    assert client.post(f"{path}/rollback").json()["combiner"] == ids[1]
    last = client.post(f"{path}/rollback", json={"expected": f"{name}@2"}).json()
    assert [move["combiner"] for move in last["history"]] == [*ids, ids[1], ids[0]]
    assert client.get("/aliases", params={"name": name}).json() == {"items": [last], "total": 1}
    assert client.get(path).json() == last


@pytest.mark.parametrize("alias", ["churn", "churn@latest", "churn@3", "a@b@c"])
def test_only_an_alias_can_be_moved(server, alias):
    response = server.client.put(f"/aliases/{alias}", json={"combiner": "churn@1"})
    assert error_of(response, 422)["field"] == "alias"


def test_predictions_are_counted_by_name_and_version(server, name):
    for rows in (2, 3):
        stored = upload(server.client, name)
        asked = {"combiner": stored["id"], "scores": {"rf": [0.5] * rows, "svm": [0.4] * rows}}
        server.client.post("/predict", json=asked).raise_for_status()
        labels = {"name": name, "version": str(stored["version"])}
        assert metric(server, "stackweights_predictions_total", **labels) == rows


def test_an_unknown_query_parameter_is_an_error_on_new_routes_and_a_warning_on_old(server):
    client = server.client
    assert "Did you mean 'name'" in error_of(client.get("/aliases?nme=x"), 422)["message"]
    assert error_of(client.post("/combiners?name=x", json={}), 422)["code"] == "unknown_field"
    assert "warning" not in client.get("/combiners?name=x&limit=1").headers
    for path in ("/combiners", "/tasks", "/health"):
        response = client.get(path, params={'é"\r\nx': 1})
        assert response.status_code == 200
        assert response.headers["warning"].startswith('299 - "The query parameter %C3%A9%22%0D%0Ax')


def test_an_error_has_its_template_for_a_caller_that_asks(server):
    response = server.client.post("/predict", json={}, headers={"Stackweights-Templates": "true"})
    error = response.json()["error"]
    assert error["template"] == "«combiner» is missing. Add it."
    assert error["message"] == "'combiner' is missing. Add it."


def test_a_warning_has_its_template_only_for_a_caller_that_asks(server):
    ordering = {"better": "model_0", "worse": "model_1"}
    client, body = server.client, fit_body(method="equal", orderings=[ordering])
    job = wait_for_job(server, submit(server, body))
    paths = (f"/combiners/{job['result']['id']}", f"/jobs/{job['id']}")
    for headers, count in (({}, 0), ({"Stackweights-Templates": "true"}, 1)):
        answers = [client.get(path, headers=headers) for path in paths]
        for answer in (*answers, client.post("/fit-weights", json=body, headers=headers)):
            assert (answer.text.count("'orderings'"), answer.text.count("«orderings»")) == (
                1,
                count,
            )


@pytest.mark.parametrize("keyed", [False, True])
def test_held_out_predictions_go_to_the_caller_and_are_kept_nowhere(server, name, keyed):
    client, key = server.client, "held_out_predictions"
    body = fit_body(name=name, evaluate=True, return_held_out=True)
    headers = {"Idempotency-Key": name} if keyed else {}
    answer = client.post("/fit-weights", json=body, headers=headers).json()
    assert (answer["version"], len(answer[key]["probabilities"])) == (1, 60)
    client.post("/combiners", json={"combiner": answer, "name": name}).raise_for_status()
    assert client.get(f"/combiners/{name}@1").json() | {key: answer[key]} == answer
    queued = client.post("/fit-weights", json=body, headers=ASYNC)
    assert error_of(queued, 422)["field"] == "return_held_out"
    with contextlib.closing(sqlite3.connect(server.database_url.split("///", 1)[1])) as database:
        answers = "SELECT answer FROM combiners UNION ALL SELECT answer FROM jobs"
        assert not any(key in (text or "") for (text,) in database.execute(answers))
