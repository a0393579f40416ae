"""One error shape from every layer; request ids, logs and metrics."""

import json
import socket

import httpx
import pytest

from support.http import NPZ, error_of, fit_body, metric, submit, wait_for_job


@pytest.mark.parametrize(
    ("method", "path", "request_parts", "status", "code"),
    [
        ("GET", "/nowhere", {}, 404, "not_found"),
        ("GET", "/docs/static/nothing.js", {}, 404, "not_found"),
        ("GET", "/fit-weights", {}, 405, "method_not_allowed"),
        ("GET", "/combiners?limit=0", {}, 422, "invalid_value"),
        ("GET", "/combiners/%00", {}, 404, "combiner_not_found"),
        ("GET", "/jobs/%ff", {}, 404, "job_not_found"),
        ("POST", "/fit-weights", {}, 422, "invalid_json"),
        ("POST", "/fit-weights", {"content": b"\xff\xfa\x01"}, 422, "invalid_json"),
        ("POST", "/fit-weights", {"json": [1, 2]}, 422, "invalid_value"),
        ("POST", "/fit-weights", {"content": rb'{"\ud800": 1}'}, 422, "unknown_field"),
        ("POST", "/fit-weights", {"json": {"x" * 100_000: 1}}, 422, "unknown_field"),
        (
            "POST",
            "/fit-weights",
            {"headers": {"Content-Encoding": "br"}},
            415,
            "unsupported_encoding",
        ),
        (
            "POST",
            "/predict",
            {"headers": {"Content-Type": "multipart/form-data"}},
            422,
            "invalid_multipart",
        ),
        ("POST", "/predict", {"json": {"scores": [1]}}, 422, "missing_field"),
        ("POST", "/predict", {"json": {"combiner": 5, "scores": [1]}}, 422, "invalid_value"),
    ],
)
def test_every_refusal_has_the_one_shape(server, method, path, request_parts, status, code):
    assert error_of(server.client.request(method, path, **request_parts), status)["code"] == code


def test_a_file_that_is_no_npz_is_refused(server):
    error_of(server.client.post("/fit-weights", content=b"id,target\n", headers=NPZ), 422)


def test_malformed_http_has_the_one_shape_too(server):
    with socket.create_connection(("127.0.0.1", httpx.URL(server.url).port)) as connection:
        connection.sendall(b"NOT HTTP\r\n\r\n")
        head, _, body = connection.makefile("rb").read().partition(b"\r\n\r\n")
    assert head.startswith(b"HTTP/1.1 400")
    assert json.loads(body)["error"]["code"] == "bad_request"


def test_logs_are_json_with_the_request_id_and_nothing_that_was_sent(server):
    body = fit_body(models=["secret_a", "secret_b", "secret_c"])
    sent = server.client.post("/fit-weights", json=body, headers={"X-Request-ID": "trace-1"})
    wait_for_job(server, submit(server, body))
    server.client.post("/fit-weights", json=body | {"method": "secret_method"})
    server.client.get("/tasks/secret_task?secret_query=1")
    replaced = server.client.get("/secret_path", headers={"X-Request-ID": "secret id"})
    assert sent.headers["x-request-id"] == "trace-1"
    assert len(replaced.headers["x-request-id"]) == 32
    (line,) = (line for line in server.events("request") if line["request_id"] == "trace-1")
    assert (line["route"], line["status"]) == ("/fit-weights", 200)
    assert "secret" not in server.log()
    assert all(json.loads(line)["level"] for line in server.log().splitlines())


def test_metrics_count_requests_by_route_and_jobs_by_status(server):
    def counts():
        misses = metric(
            server, "stackweights_requests_total", route="/combiners/{id}", status="404"
        )
        return misses, metric(server, "stackweights_jobs", status="succeeded")

    misses, jobs = counts()
    server.client.get("/combiners/abc")
    wait_for_job(server, submit(server, fit_body()))
    assert counts() == (misses + 1, jobs + 1)
    assert metric(server, "stackweights_database_up") == 1
