"""Queued fits with real servers and workers, on both back ends."""

from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

import stackweights
from stackweights.service.storage.jobs import load_job
from support.http import (
    ASYNC,
    as_npz,
    endless_body,
    error_of,
    fit_body,
    metric,
    submit,
    wait_for_job,
)
from support.postgres import Postgres
from support.processes import wait_until


@pytest.fixture
def start_service(database_url, start_server, start_worker):
    """Gives a server, and the process that runs its jobs: on SQLite, the same."""

    def start(**settings):
        server = start_server(wait=False, database_url=database_url, **settings)
        if database_url.startswith("sqlite"):
            return server.wait(), server
        worker = start_worker(database_url=database_url, **settings)
        return server.wait(), worker

    return start


def fitting_job(server, path, attempts=1):
    def is_fitting():
        job = server.client.get(path).json()
        return job["attempts"] == attempts and job["stage"] == "fitting"

    wait_until(is_fitting, pause=0.1)


def fit_process(runner):
    """Fits run at a lower priority than the checking of requests."""
    return max(runner.pool_processes(), key=lambda process: process.nice())


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_job_can_be_cancelled_and_the_next_gives_the_library_s_weights(start_service):
    server, runner = start_service()
    endless = submit(server, endless_body())
    fitting_job(server, endless)
    process = fit_process(runner)
    waiting = submit(server, fit_body())
    # More than one stored piece.
    body = fit_body(shape=(30_000, 3, 2))
    options = {"method": body["method"], "evaluate": False}
    content = as_npz(options, scores=body["scores"], labels=body["labels"])
    headers = ASYNC | {"Idempotency-Key": "once"}
    first, again = (
        server.client.post("/fit-weights", content=content, headers=headers) for _ in "12"
    )
    assert (first.json()["status"], first.json()["id"]) == ("queued", again.json()["id"])
    for path in (waiting, endless):
        assert server.client.delete(path).json()["status"] == "cancelled"
    job = wait_for_job(server, first.headers["location"])
    assert job["result"]["combiner"] == stackweights.fit(**body).combiner.to_dict()
    assert server.client.get(f"/combiners/{job['result']['id']}").json() == job["result"]
    assert server.client.get("/combiners").json()["total"] == 1
    assert has_ended(process)
    error_of(server.client.delete(first.headers["location"]), 409)


def test_a_job_that_keeps_killing_its_process_fails_with_a_reason(start_service):
    server, runner = start_service(max_job_attempts=2)
    path = submit(server, endless_body())
    for attempt in (1, 2):
        fitting_job(server, path, attempt)
        fit_process(runner).kill()
    job = wait_for_job(server, path)
    assert (job["status"], job["attempts"], job["error"]["code"]) == ("failed", 2, "worker_died")


def test_shutdown_requeues_what_it_cannot_finish(start_service, database):
    server, runner = start_service()
    path = submit(server, endless_body())
    fitting_job(server, path)
    processes = runner.pool_processes()
    assert runner.stop() == 0
    assert load_job(database, path.rpartition("/")[2]).status == "queued"
    assert all(map(has_ended, processes))


def test_a_job_past_its_time_fails(start_server):
    server = start_server(max_fit_seconds=2)
    error = wait_for_job(server, submit(server, endless_body()))["error"]
    assert (error["code"], error["status"]) == ("time_limit", 422)


def test_shutdown_finishes_a_short_fit_and_turns_away_a_long_one(start_server):
    for body, seconds, status in ((fit_body(), 100, 200), (endless_body(), 1, 503)):
        server = start_server(shutdown_seconds=seconds)
        with ThreadPoolExecutor(1) as threads:
            fit = threads.submit(server.client.post, "/fit-weights", json=body)
            wait_until(server.pool_processes)
            server.process.terminate()
            assert fit.result().status_code == status
        assert server.process.wait(60) == 0


def test_a_killed_server_leaves_no_process_and_no_body_behind(start_server, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    server = start_server()
    fitting_job(server, submit(server, endless_body()))
    processes = server.pool_processes()
    assert list(tmp_path.glob("stackweights-*/*"))
    server.kill()
    wait_until(lambda: all(map(has_ended, processes)), seconds=30)
    assert not list(tmp_path.glob("stackweights-*"))


def test_an_outage_gives_503_only_where_storage_is_needed_and_heals(start_server, start_worker):
    with Postgres() as postgres:
        url = postgres.create_database()
        worker = start_worker(wait=False, database_url=url)
        server = start_server(database_url=url)
        client = server.client
        combiner = client.post("/fit-weights", json=fit_body()).json()["combiner"]
        running = submit(server, endless_body())
        fitting_job(server, running)
        postgres.stop()
        for response in (
            client.get("/ready"),
            client.get("/combiners"),
            client.post("/fit-weights", json=fit_body()),
            client.post("/fit-weights", json=fit_body(), headers=ASYNC),
        ):
            assert error_of(response, 503)["code"] == "database_unavailable"
            assert response.headers["retry-after"]
        for response in (
            client.get("/health"),
            client.post("/fit-weights", json=fit_body(store=False)),
            client.post("/predict", json={"combiner": combiner, "scores": fit_body()["scores"]}),
        ):
            assert response.status_code == 200
        assert metric(server, "stackweights_database_up") == 0
        wait_until(lambda: worker.events("database_unavailable"))
        postgres.start()
        assert client.get("/ready").status_code == 200
        after = submit(server, fit_body())
        assert not worker.events("job_ended")
        assert client.delete(running).json()["attempts"] == 1
        assert wait_for_job(server, after)["status"] == "succeeded"
        assert (worker.stop(), server.stop()) == (0, 0)


def test_a_server_fits_while_it_warms_up_and_then_keeps_its_processes(start_server):
    server = start_server(wait=False, warm_up=True).wait(warm=False)
    assert server.client.get("/ready").status_code == 200
    assert not server.events("warmed_up")
    assert server.client.post("/fit-weights", json=fit_body()).status_code == 200
    processes = server.wait().pool_processes()
    assert wait_for_job(server, submit(server, fit_body()))["status"] == "succeeded"
    assert server.pool_processes() == processes
    assert not server.events("internal_error")
