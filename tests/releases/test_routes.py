"""The routes, with their fields, parameters, headers and answers."""

import gzip
import io
import json
import time

import numpy as np
import pytest

ROUTES = """GET /health, GET /ready, GET /metrics, POST /fit-weights, POST /predict,
    GET /combiners, GET /combiners/{id}, DELETE /combiners/{id}, GET /combiners/{id}/report,
    GET /combiners/{id}/export, GET /jobs/{id}, DELETE /jobs/{id}, GET /soi, POST /soi,
    GET /algorithms, GET /meta-features, POST /meta-features, GET /tasks, POST /tasks,
    GET /tasks/export, POST /tasks/import, GET /tasks/{name}, PUT /tasks/{name},
    DELETE /tasks/{name}, GET /similarity-models, POST /similarity-models, POST /similarity,
    GET /similarity-models/{version}, POST /similarity-models/{version}/activate"""
ANSWER = "id combiner report warnings"
SOI = "orderings ranking triples neighbours algorithms similarity state warnings"
QUICK = {"method": "equal", "evaluate": False}
SIZES = {"n_samples": 500, "n_classes": 2}


def answer_of(response, status=200):
    assert response.status_code == status, response.text
    return response.json()


def test_openapi_lists_every_route(http):
    paths = answer_of(http.get("/openapi.json"))["paths"]
    for method, path in map(str.split, ROUTES.split(",")):
        assert method.lower() in paths[path]


def test_probes_pages_and_metrics(http):
    assert answer_of(http.get("/health"))["status"] == "ok"
    assert answer_of(http.get("/ready"))["status"] == "ok"
    for page in ("/", "/docs"):
        assert http.get(page).raise_for_status().headers["content-type"].startswith("text/html")
    assert http.get("/health", headers={"X-Request-ID": "a-1"}).headers["X-Request-ID"] == "a-1"
    scraped = http.get("/metrics").text
    gauges = "fit_processes fits_running fits_waiting jobs queue_age_seconds database_up"
    for name in ("requests_total", "request_seconds", *gauges.split()):
        assert f"stackweights_{name}" in scraped


def test_every_field_of_a_fit(http, binary, raw_data, has):
    rows = np.arange(120)
    body = {
        "scores": np.stack([1 - binary.array, binary.array], axis=1).tolist(),
        "labels": binary.labels.tolist(),
        "method": {"name": "greedy", "rounds": 5},
        "metric": {"name": "recall_at_fpr", "fpr": 0.1},
        "models": ["a", "b", "c"],
        "classes": [0, 1],
        "positive_class": 1,
        "score_types": {"a": "probability"},
        "layout": "sample_class_model",
        "sample_weight": (1 + rows % 3).tolist(),
        "folds": (rows // 30).tolist(),
        "groups": (rows // 2).tolist(),
        "time": (np.datetime64("2024-01-01") + rows).astype(str).tolist(),
        "max_models": 2,
        "costs": {"a": 1, "b": 1, "c": 9},
        "max_cost": 5,
        "algorithms": {"a": "rf"},
        "meta": {"n_features": 4},
        "features": raw_data[0].tolist(),
        "orderings": [{"better": "a", "worse": "b", "reliability": 0.5}],
        "prior": False,
        "evaluate": True,
        "store": False,
        "seed": 3,
    }
    answer = answer_of(http.post("/fit-weights", json=body))
    has(answer, ANSWER)
    has(answer["warnings"][0], "code message")
    assert answer["id"] is None
    assert set(answer["combiner"]["required_models"]) <= {"a", "b"}
    new = {"scores": body["scores"], "layout": body["layout"], "threshold": 0.0}
    predicted = answer_of(http.post("/predict", json={"combiner": answer["combiner"], **new}))
    assert (predicted["labels"], predicted["classes"]) == ([1] * 120, [0, 1])
    assert np.shape(predicted["probabilities"]) == (120, 2)


def test_forms_of_a_body(http, binary, has):
    def models_fitted(**request):
        return answer_of(http.post("/fit-weights", **request))["combiner"]["models"]

    packed = gzip.compress(json.dumps(binary.body | QUICK).encode())
    assert models_fitted(content=packed, headers={"Content-Encoding": "gzip"}) == [*binary.scores]
    arrays = {f"scores/{name}": values for name, values in binary.scores.items()}
    np.savez(npz := io.BytesIO(), labels=binary.labels, options=json.dumps(QUICK), **arrays)
    headers = {"Content-Type": "application/x-npz"}
    assert models_fitted(content=npz.getvalue(), headers=headers) == [*binary.scores]

    def table(*columns):
        return binary.frame[["id", *columns]].to_csv(index=False)

    files = {"files": ("rf.csv", table("rf")), "other": ("b.csv", table("svm"))}
    labels = {"labels": ("truth.csv", table("target"))}
    form = {"options": json.dumps(QUICK), "label_column": "target"}
    answer = answer_of(http.post("/fit-weights", files=files | labels, data=form))
    assert sorted(answer["combiner"]["models"]) == ["other", "rf"]
    assert answer["report"]["columns"]
    predicted = answer_of(http.post("/predict", files=files, data={"combiner": answer["id"]}))
    has(predicted, "ids labels probabilities classes warnings")


def test_file_options_of_an_upload(http, binary):
    rows = np.arange(120)
    frame = binary.frame.rename(columns={"id": "a", "target": "b"})
    frame = frame.assign(c=rows // 30, d=rows // 2, e=rows, f=1 + rows % 3)
    options = {
        "id_column": "a",
        "label_column": "b",
        "fold_column": "c",
        "group_column": "d",
        "time_column": "e",
        "weight_column": "f",
        "model_column": None,
        "by_position": False,
        "score_columns": ["rf=forest", "svm"],
        "ignore_columns": ["knn"],
        "decimal": ",",
        "encoding": "cp1252",
    }
    files = {"files": ("oof.csv", frame.to_csv(index=False, sep=";", decimal=","))}
    form = {"options": json.dumps(QUICK | options)}
    answer = answer_of(http.post("/fit-weights", files=files, data=form))
    assert answer["combiner"]["models"] == ["forest", "svm"]
    assert answer["report"]["effective_rows"] < 120


def test_stored_combiners(http, binary, has):
    answer = answer_of(http.post("/fit-weights", json=binary.body | {"method": "equal"}))
    path = f"/combiners/{answer['id']}"
    assert answer_of(http.get(path)) == answer
    page = answer_of(http.get("/combiners?limit=1&offset=0"))
    (newest,) = page["items"]
    has(newest, "created_at method metric score verdict")
    assert (newest["id"], page["total"] >= 1) == (answer["id"], True)
    assert (newest["n_rows"], newest["n_models"], newest["n_classes"]) == (120, 3, 2)
    assert "attachment" in http.get(f"{path}/report?download=true").headers["content-disposition"]
    assert answer_of(http.get(f"{path}/export?format=json")) == answer["combiner"]
    for name, sign in {"onnx": b"probabilities", "python": b"def predict", "sql": b"FROM"}.items():
        assert sign in http.get(f"{path}/export", params={"format": name}).content
    assert http.delete(path).status_code == 204
    assert http.get(path).status_code == 404


def test_queued_fits(http, binary, has):
    headers = {"Prefer": "respond-async", "Idempotency-Key": "nightly"}
    queued = http.post("/fit-weights", json=binary.body | QUICK, headers=headers)
    job = answer_of(queued, 202)
    assert queued.headers["Location"] == f"/jobs/{job['id']}"
    deadline = time.monotonic() + 600
    while job["status"] in ("queued", "running") and time.monotonic() < deadline:
        time.sleep(0.05)
        job = answer_of(http.get(queued.headers["Location"]))
    has(job, "stage created_at finished_at")
    assert (job["status"], job["progress"], job["attempts"]) == ("succeeded", 1, 1)
    has(job["result"], ANSWER)
    again = http.post("/fit-weights", json=binary.body | QUICK, headers=headers)
    assert again.json()["id"] == job["id"]
    other = http.post("/fit-weights", json=binary.body, headers=headers)
    assert answer_of(other, 409)["error"]["code"] == "idempotency_key_reused"
    assert answer_of(http.delete(f"/jobs/{job['id']}"), 409)["error"]["code"] == "job_finished"


def test_soi_and_meta_features(http, raw_data, has):
    listed = answer_of(http.get("/meta-features"))
    assert listed["total"] >= 42
    has(listed["items"][0], "name family description minimum maximum")
    table = {"features": raw_data[0].tolist(), "labels": raw_data[1].tolist()}
    has(answer_of(http.post("/meta-features", json=table)), "meta meta_pca meta_version warnings")
    shared = {"similarity": "mlpu", "metric": "accuracy", "meta_version": listed["meta_version"]}
    query = {"meta": "n_samples:500", "algorithms": "rf,svm,knn", "triples": "rf>svm>knn"}
    has(answer_of(http.get("/soi", params=shared | query | {"exclude": "iris"})), SOI)
    names = ["rf", "svm", "knn"]
    body = {"meta": SIZES, "algorithms": names, "triples": [names], "exclude": ["iris"]}
    has(answer_of(http.post("/soi", json=shared | body | table)), SOI)
    rows = zip(*table.values(), strict=True)
    text = "a,b,target\n" + "".join(f"{x[0]},{x[1]},{label}\n" for x, label in rows)
    has(answer_of(http.post("/soi", files={"file": ("data.csv", text)})), SOI)
    pair = {"a": SIZES, "b": SIZES, "similarity": "forest", "meta_version": listed["meta_version"]}
    has(answer_of(http.post("/similarity", json=pair)), "score similarity warnings")
    has(answer_of(http.get("/algorithms")), "items total")


def test_tasks(http, has):
    task = {
        "name": "routed",
        "family": "routes",
        "domain": "finance",
        "meta": SIZES,
        "meta_pca": SIZES,
        "meta_version": 1,
        "metric": "log_loss",
        "higher_is_better": False,
        "results": {"rf": 0.4, "svm": 0.5},
        "orderings": [{"better": "svm", "worse": "knn"}],
        "other_metrics": [{"metric": "accuracy", "results": {"rf": 0.8, "svm": 0.7}}],
    }
    has(answer_of(http.post("/tasks", json=task), 201), " ".join([*task, "warnings"]))
    assert answer_of(http.post("/tasks", json=task), 409)["error"]["code"] == "task_exists"
    answer_of(http.put("/tasks/routed", json=task))
    stored = answer_of(http.get("/tasks/routed"))
    page = answer_of(http.get("/tasks?family=routes&domain=finance&limit=5&offset=0"))
    assert (page["items"], page["total"]) == ([stored], 1)
    export = answer_of(http.get("/tasks/export?family=routes&domain=finance"))
    assert (export["format"], export["tasks"]) == (1, [stored])
    assert http.delete("/tasks/routed").status_code == 204
    for on_conflict, count in {"error": "added", "replace": "unchanged"}.items():
        counts = answer_of(http.post(f"/tasks/import?on_conflict={on_conflict}", json=export))
        has(counts, "added replaced skipped unchanged warnings")
        assert counts[count] == 1


def test_similarity_models(http, has):
    page = answer_of(http.get("/similarity-models?limit=1&offset=0"))
    path = f"/similarity-models/{page['items'][0]['version']}"
    model = answer_of(http.get(path))
    has(model, "active created_at tasks seed meta_version similarities meta_features warnings")
    has(model["mlpu"], "gamma mu positive_pairs unlabelled_pairs status objective gap iterations")
    has(model["forest"], "trees nodes")
    assert answer_of(http.post(f"{path}/activate"))["active"] is True


@pytest.mark.parametrize(
    ("route", "request_parts", "status", "code"),
    [
        ("GET /nothing", {}, 404, "not_found"),
        ("PUT /predict", {}, 405, "method_not_allowed"),
        ("GET /combiners/none", {}, 404, "combiner_not_found"),
        ("GET /jobs/none", {}, 404, "job_not_found"),
        ("GET /tasks/none", {}, 404, "task_not_found"),
        ("GET /similarity-models/999", {}, 404, "similarity_model_not_found"),
        ("GET /combiners?limit=-1", {}, 422, "invalid_value"),
        ("GET /soi?metric=a&metric=b", {}, 422, "repeated_key"),
        ("GET /soi?colour=red", {}, 422, "unknown_field"),
        ("GET /soi?meta=colour:1", {}, 422, "unknown_meta_feature"),
        ("GET /combiners", {"headers": {"Host": "other.example"}}, 403, "host_not_allowed"),
        ("POST /predict", {"headers": {"Origin": "http://other.example"}}, 403, "cross_origin"),
        ("POST /predict", {"content": "{"}, 422, "invalid_json"),
        ("POST /predict", {"content": '{"scores": 1, "scores": 2}'}, 422, "repeated_key"),
        ("POST /fit-weights", {"json": {"labels": [0, 1]}}, 422, "missing_field"),
        *(
            ("POST /predict", {"content": "plain", "headers": {name: value}}, status, code)
            for name, value, status, code in [
                ("Content-Encoding", "br", 415, "unsupported_encoding"),
                ("Content-Encoding", "gzip", 422, "invalid_gzip"),
                ("Content-Type", "multipart/form-data", 422, "invalid_multipart"),
            ]
        ),
    ],
)
def test_errors(http, has, route, request_parts, status, code):
    error = answer_of(http.request(*route.split(), **request_parts), status)["error"]
    has(error, "code message field")
    assert error["code"] == code
