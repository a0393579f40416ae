import io
import json
from urllib.parse import quote

import numpy as np
import pytest

from stackweights.prior import compute_meta, shipped_prior, soi
from stackweights.prior.meta.names import FEATURES_OF
from stackweights.service.storage.corpus_tasks import delete_tasks
from support.corpus import codes, signed_reliability, task_fields

EXAMPLE = (
    "/soi?meta=n_samples:1000,n_features:24,n_classes:2"
    "&algorithms=random_forest,svm_rbf,decision_tree"
)
SIZES = {"n_samples": 1000, "n_features": 24, "n_classes": 2}
FEATURES = [[1.5, "a"], [2.5, "b"], [None, "a"], [4.0, "c"], [0.5, "c"], [7.0, "b"]]
LABELS = ["x", "x", "y", "y", "x", "y"]


def ok(response, status=200):
    assert response.status_code == status, response.text
    return response.json()


def test_changes_to_the_corpus_change_the_answer(start_server, database_url, database):
    client = start_server(database_url=database_url).client

    def forest_over_tree():
        return signed_reliability(ok(client.get(EXAMPLE)), "random_forest", "decision_tree")

    fresh = ok(client.get(EXAMPLE))
    assert fresh == soi(SIZES, ["random_forest", "svm_rbf", "decision_tree"])
    assert (fresh["ranking"][-1], fresh["warnings"]) == ("decision_tree", [])
    assert fresh["similarity"] == {"name": "mlpu", "version": 1}
    before = forest_over_tree()
    assert before > 0.5

    ok(client.post("/tasks", json=task_fields()), 201)
    assert forest_over_tree() < before
    assert ok(client.get(EXAMPLE))["neighbours"][0]["task"] == "mine"
    own = ok(client.post("/soi", json={"meta": SIZES, "algorithms": ["house_net", "rf"]}))
    assert own["ranking"] == ["house_net", "random_forest"]

    ok(client.put("/tasks/mine", json={"orderings": [{"better": "rf", "worse": "tree"}]}))
    assert forest_over_tree() > before
    delete_tasks(database, ["mine"])  # from another process than the server's
    assert ok(client.get(EXAMPLE)) == fresh

    trained = ok(client.post("/similarity-models", json={"seed": 1}), 201)
    assert (trained["version"], trained["active"]) == (2, False)
    assert ok(client.get(EXAMPLE)) == fresh
    ok(client.post("/similarity-models/2/activate"))
    assert ok(client.get(EXAMPLE))["similarity"]["version"] == 2
    assert forest_over_tree() != before
    assert ok(client.get("/similarity-models/2")) == trained | {"active": True}


def test_tasks_move_between_services_and_into_fits(start_server):
    client = start_server().client
    name = "tâche/1 ?#%"
    added = client.post("/tasks", json=task_fields(name, domain="moved"))
    assert added.headers["location"] == f"/tasks/{quote(name, safe='')}"
    stored = ok(client.get(added.headers["location"]))
    assert ok(added, 201) == stored | {"warnings": []}
    assert ok(client.post("/tasks", json=task_fields(name)), 409)["error"]["code"] == "task_exists"
    assert ok(client.get("/tasks?domain=moved")) == {"items": [stored], "total": 1}

    export = client.get("/tasks/export").content
    assert client.delete(added.headers["location"]).status_code == 204
    broken = {"tasks": [task_fields("first"), task_fields("second", meta={"rows": 1})]}
    error = ok(client.post("/tasks/import", json=broken), 422)["error"]
    assert (error["field"], client.get("/tasks/first").status_code) == ("tasks[1].meta.rows", 404)
    counts = ok(client.post("/tasks/import", content=export))
    assert (counts["added"], counts["unchanged"]) == (1, len(shipped_prior().tasks))
    assert client.get("/tasks/export").content == export

    labels = np.arange(60) % 2
    scores = 0.3 * labels[:, None] + np.random.default_rng(0).uniform(0, 0.7, size=(60, 2))
    fields = {"scores": scores.tolist(), "labels": labels.tolist(), "models": ["rf", "house_net"]}
    fit = ok(client.post("/fit-weights", json=fields | {"method": "ensemsp", "evaluate": False}))
    assert [one["better"] for one in fit["report"]["orderings"]] == ["house_net"]
    assert fit["report"]["prior"]["state"] == ok(client.get(EXAMPLE))["state"]

    for task in json.loads(export)["tasks"]:
        client.delete(f"/tasks/{quote(task['name'], safe='')}")
    assert codes(ok(client.get(EXAMPLE))) == ["empty_corpus"]
    assert ok(client.post("/similarity-models"), 422)["error"]["code"] == "empty_corpus"


def test_raw_data_as_json_an_upload_or_npz(server):
    client, meta = server.client, compute_meta(FEATURES, LABELS)
    table = {"features": FEATURES, "labels": LABELS}
    lines = (
        f"{y},{'' if a is None else a},{b}\n" for (a, b), y in zip(FEATURES, LABELS, strict=True)
    )
    upload = {"file": ("data.csv", "kind,size,colour\n" + "".join(lines))}
    assert ok(client.post("/meta-features", json=table))["meta"] == meta
    form = {"label_column": "kind"}
    assert ok(client.post("/meta-features", files=upload, data=form))["meta"] == meta

    expected = ok(client.post("/soi", json={"meta": meta, "algorithms": ["rf", "knn"]}))
    assert ok(client.post("/soi", json=table | {"algorithms": ["rf", "knn"]})) == expected
    assert ok(client.post("/soi", files=upload, data=form | {"algorithms": "rf,knn"})) == expected
    query = {"meta": json.dumps(meta), "algorithms": ["rf", "knn"], "meta_version": 1, "metric": ""}
    assert ok(client.get("/soi", params=query)) == expected

    packed = io.BytesIO()
    np.savez(packed, features=np.eye(6), labels=LABELS)
    answer = ok(client.post("/meta-features", content=packed.getvalue()))
    assert answer["meta"] == compute_meta(np.eye(6), LABELS)


def test_observed_scores_in_a_query_a_body_or_a_form(server):
    client, observed = server.client, {"rf": 0.81, "lr": 0.79}
    asked = {"observed": observed, "domain": "medicine", "learned": True}
    expected = ok(client.post("/soi", json=asked))
    assert expected["try_next"] == soi(**asked)["try_next"] != soi()["try_next"]
    assert ok(client.get("/soi?observed=rf:0.81,lr:0.79&domain=medicine&learned=true")) == expected
    table = "x,target\n" + "".join(f"{i % 7}.5,{i * i / 7}\n" for i in range(60))
    form = {"observed": "rf:3.1,lr:40"}
    uploaded = ok(client.post("/soi", files={"file": ("data.csv", table)}, data=form))
    assert uploaded["orderings"][0]["metric"] == "rmse"
    assert uploaded["algorithms"]["lr"] == "linear_regression"


def test_the_lists_and_the_similarity_of_two_tasks(server):
    client = server.client
    for query, problem in (("", "classification"), ("?problem=regression", "regression")):
        listed = ok(client.get(f"/meta-features{query}"))["items"]
        assert [one["name"] for one in listed] == [one.name for one in FEATURES_OF[problem]]
    algorithms = {one["name"]: one for one in ok(client.get("/algorithms"))["items"]}
    assert "ranger" in algorithms["random_forest"]["aliases"]
    whole = ok(client.get("/tasks"))
    assert len(whole["items"]) == whole["total"]
    first, second = (ok(client.get(f"/tasks?limit=2&offset={i}"))["items"] for i in (0, 1))
    assert first[1] == second[0] != first[0]
    far = {"n_samples": 50, "n_features": 900, "n_classes": 40}
    same, other = (ok(client.post("/similarity", json={"a": SIZES, "b": b})) for b in (SIZES, far))
    assert 1 > same["score"] > other["score"] > 0


@pytest.mark.parametrize(
    ("request_line", "body", "status", "field"),
    [
        ("GET /soi?meta=n_sample:3", None, 422, "meta.n_sample"),
        ("GET /soi?meta=n_samples:inf", None, 422, "meta.n_samples"),
        ("GET /soi?meta=n_samples:3&meta=n_classes:2", None, 422, "meta"),
        ("GET /soi?meta=%00:1", None, 422, "meta.?"),
        ("GET /soi?algoritms=rf,svm", None, 422, "algoritms"),
        ("GET /soi?algorithms=rf,%00", None, 422, "algorithms"),
        ("GET /soi?meta_version=2", None, 422, "meta_version"),
        ("GET /soi?similarity=best", None, 422, "similarity"),
        ("GET /soi?observed=rf", None, 422, "observed"),
        ("GET /soi?observed=rf:high", None, 422, "observed.rf"),
        ("GET /soi?learned=maybe", None, 422, "learned"),
        ("GET /tasks/%00%ED%A0%80", None, 404, "name"),
        ("DELETE /tasks/%00", None, 404, "name"),
        (f"GET /similarity-models/{'9' * 40}", None, 404, "version"),
        ("POST /similarity-models", {"seed": 2**32}, 422, "seed"),
        ("POST /soi", {"features": [[1], [2]]}, 422, "labels"),
        ("POST /soi", {"features": [[1], [2, 3]], "labels": [0, 1]}, 422, "features"),
        ("POST /soi", {"algorithms": [str(i) for i in range(251)]}, 422, "algorithms"),
        ("POST /similarity", {"a": {}, "b": SIZES}, 422, "a"),
        ("POST /tasks", task_fields("a\0"), 422, "name"),
        ("POST /tasks", task_fields(results={"a": 1e299, "b": -1e299}), 422, "results.a"),
        ("POST /tasks/import?on_conflict=merge", {"tasks": []}, 422, "on_conflict"),
        ("PUT /tasks/one", task_fields("another"), 422, "name"),
    ],
)
def test_bad_requests_name_their_field(server, request_line, body, status, field):
    response = server.client.request(*request_line.split(), json=body)
    assert ok(response, status)["error"]["field"] == field


def test_no_odd_value_in_any_field_is_a_server_error(start_server):
    client = start_server().client
    odd = [
        "\ud800",
        "\0",
        "",
        10**400,
        1e299,
        -1,
        float("nan"),
        True,
        [],
        [[]],
        {},
        [{}],
        {"\0": 1},
    ]
    bodies = {
        "/soi": dict.fromkeys(["algorithms", "similarity", "exclude", "metric", "triples"])
        | dict.fromkeys(["family", "domain", "learned", "problem"])
        | {"meta": SIZES, "meta_version": 1, "labels": None, "observed": {"rf": 0.8, "lr": 0.7}},
        "/meta-features": {"features": [[1], [2]], "labels": [0, 1]},
        "/similarity": {"a": SIZES, "b": SIZES, "similarity": "forest"},
        "/tasks": task_fields(**dict.fromkeys(["family", "orderings", "other_metrics"])),
        "/tasks/import": {"format": 1, "tasks": []},
    }
    for path, body in bodies.items():
        for field in body:
            for value in odd:
                shapes = [value]
                if isinstance(body[field], dict):
                    shapes.append(body[field] | {next(iter(body[field])): value})
                elif field in ("algorithms", "triples", "labels", "features", "tasks"):
                    shapes.append([value, value])
                for shaped in shapes:
                    response = client.post(path, content=json.dumps(body | {field: shaped}))
                    assert response.status_code < 500, (path, field, shaped)
