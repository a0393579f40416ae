"""Queue many jobs, kill what runs them, and check that each ended once and right."""

import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import psutil
import sqlalchemy as sa

import stackweights
from support.http import ASYNC, fit_body
from support.processes import wait_until

SETTINGS = {"job_lease_seconds": 2, "max_job_attempts": 50}


def submit_all(url, number, give_up):
    """As a careful caller would: repeat each request, under one key, until it is accepted."""

    def try_once(seed):
        assert not give_up.is_set()
        headers = ASYNC | {"Idempotency-Key": str(seed)}
        with contextlib.suppress(httpx.TransportError):
            response = client.post("/fit-weights", json=fit_body(seed), headers=headers)
            assert response.status_code in (202, 429, 503), response.text
            return response.headers.get("location")

    with httpx.Client(base_url=url, timeout=120, trust_env=False) as client:
        return [wait_until(lambda seed=seed: try_once(seed), pause=0.2) for seed in range(number)]


@contextlib.contextmanager
def submitting(url, number):
    give_up = threading.Event()
    with ThreadPoolExecutor(1) as threads:
        try:
            yield threads.submit(submit_all, url, number, give_up)
        finally:
            give_up.set()


def count(database, rows):
    with database.read() as connection:
        return connection.scalar(sa.text(f"SELECT count(*) FROM {rows}"))


def wait_for_successes(database, number):
    wait_until(lambda: count(database, "jobs WHERE status = 'succeeded'") >= number, seconds=300)


def kill_during_a_job(process, database):
    """Freeze it to look, so that the job cannot end between the look and the kill."""

    def is_running(event):
        # A job's end is stored a moment before it is logged.
        return count(database, f"jobs WHERE status = 'running' AND id = '{event['request_id']}'")

    def frozen_in_a_job():
        handle.suspend()
        wait_until(lambda: handle.status() == psutil.STATUS_STOPPED, pause=0.001)
        if any(map(is_running, process.events("job_started")[-1:])):
            return True
        return handle.resume()

    handle = psutil.Process(process.process.pid)
    wait_until(frozen_in_a_job, pause=0.02)
    process.kill()


def check_each_ended_once(server, database, paths):
    wait_for_successes(database, len(paths))
    jobs = [server.client.get(path).json() for path in paths]
    for seed, job in enumerate(jobs):
        assert job["result"]["combiner"] == stackweights.fit(**fit_body(seed)).combiner.to_dict()
    assert len({job["result"]["id"] for job in jobs}) == len(paths)
    counts = [count(database, table) for table in ("jobs", "combiners", "job_inputs")]
    assert counts == [len(paths), len(paths), 0]
    assert max(job["attempts"] for job in jobs) > 1, "No job was interrupted."
    database.close()
    return jobs
