"""Requests and checks that the tests of the service share."""

import io
import json

import numpy as np
from prometheus_client.parser import text_string_to_metric_families

from support.processes import wait_until
from support.simulated import simulate

ASYNC = {"Prefer": "respond-async"}
NPZ = {"Content-Type": "application/x-npz"}


def fit_body(seed=0, shape=(60, 3, 2), **fields):
    """A fit of milliseconds, whose weights depend on `seed`."""
    scores, labels = simulate(*shape, seed=seed)
    method = {"name": "type1", "loss": "least_squares", "lambda": 0.01}
    body = {"scores": scores.tolist(), "labels": labels.tolist(), "method": method}
    return body | {"evaluate": False} | fields


def endless_body():
    """A small request that takes the general solver many minutes."""
    method = {"name": "type3", "penalty": "lp", "p": 1.5}
    return fit_body(shape=(600, 8, 8), method=method, evaluate=True)


def as_npz(options=None, **arrays):
    buffer = io.BytesIO()
    np.savez(buffer, **arrays, options=json.dumps(options or {}))
    return buffer.getvalue()


def error_of(response, status):
    """The error's details, once its status and shape are checked."""
    assert response.status_code == status, response.text[:500]
    assert response.headers["content-type"] == "application/json"
    assert set(response.json()) == {"error"}
    error = response.json()["error"]
    assert set(error) == {"code", "message", "field"}
    assert len(response.content) < 1_000
    return error


def submit(server, body, **headers):
    """Queue a fit; returns the path of its job."""
    response = server.client.post("/fit-weights", json=body, headers=ASYNC | headers)
    assert response.status_code == 202, response.text
    return response.headers["location"]


def wait_for_job(server, path, *statuses):
    """The job, once it has one of `statuses`; by default, once it has ended."""

    def reached():
        job = server.client.get(path).json()
        return job.get("status") in (statuses or ("succeeded", "failed", "cancelled")) and job

    return wait_until(reached, pause=0.1)


def metric(server, name, /, **labels):
    families = text_string_to_metric_families(server.client.get("/metrics").text)
    samples = (sample for family in families for sample in family.samples)
    return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())
