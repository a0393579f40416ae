"""Databases that are pooled, far away, frozen, read-only or full."""

import contextlib
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import psycopg
import pytest

from stackweights.core.errors import UnavailableError
from stackweights.service.storage import attempts, jobs
from stackweights.service.storage.combiners import Answer
from stackweights.service.storage.database import Database
from stackweights.service.storage.schema import check_usable, open_database
from support.http import ASYNC, error_of, fit_body, submit, wait_for_job
from support.namespaces import after
from support.pgbouncer import pooled
from support.postgres import Postgres, free_port
from support.processes import wait_until


def run_a_job(database):
    given = jobs.JobInput("", "", [b"one", b"two"])
    jobs.submit_job(database, given, idempotency=None, max_queued=100)
    attempt = wait_until(lambda: attempts.claim_next_job(database))
    assert list(attempt.read_input().pieces) == [b"one", b"two"]
    attempt.succeed(Answer(b"{}", None))
    return jobs.load_job(database, attempt.job_id).status


def test_jobs_run_behind_pgbouncer_in_transaction_mode(postgres):
    with (
        pooled(postgres) as url,
        contextlib.closing(open_database(url)) as database,
        ThreadPoolExecutor(4) as threads,
    ):
        assert list(threads.map(run_a_job, [database] * 40)) == ["succeeded"] * 40
        check_usable(database)


@pytest.mark.parametrize(
    "place",
    [
        "127.0.0.1:{closed},127.0.0.1:{port}/{name}?target_session_attrs=read-write",
        "/{name}?host=127.0.0.1:{closed}&host=127.0.0.1:{port}",
        "/{name}?host=localhost,127.0.0.1&port={port}",
        "/{name}?host={socket}&port={port}",
        "{socket}:{port}/{name}",
    ],
)
def test_jobs_run_on_the_first_of_several_hosts_and_over_a_socket(postgres, postgres_url, place):
    name, socket = postgres_url.rpartition("/")[2], quote(str(postgres.folder), safe="")
    place = place.format(closed=free_port(), port=postgres.port, name=name, socket=socket)
    with contextlib.closing(open_database(f"postgres://stackweights:a,b@{place}")) as database:
        assert run_a_job(database) == "succeeded"
        assert name in str(database)
        assert "a,b" not in str(database)


def test_a_frozen_postgres_stops_only_what_needs_it_and_all_recovers(start_server, start_worker):
    with Postgres() as postgres, pooled(postgres) as pooled_url:
        url = pooled_url.replace(
            pooled_url.split("/")[2], f"stackweights@127.0.0.1:{postgres.port}"
        )
        worker = start_worker(wait=False, database_url=pooled_url)
        server = start_server(database_url=url)
        client = server.client
        combiner = wait_for_job(server, submit(server, fit_body()))["result"]["combiner"]
        prediction = {"combiner": combiner, "scores": fit_body()["scores"]}
        with ThreadPoolExecutor(50) as threads, postgres.frozen():
            assert "did not answer" in error_of(client.get("/ready"), 503)["message"]
            waiting = [threads.submit(client.get, "/combiners") for _ in range(50)]
            assert client.post("/predict", json=prediction).status_code == 200
            assert not all(request.done() for request in waiting)
            assert {request.result().status_code for request in waiting} == {503}
        wait_until(lambda: client.get("/ready").status_code == 200)
        assert wait_for_job(server, submit(server, fit_body()))["status"] == "succeeded"
        assert (worker.stop(), server.stop()) == (0, 0)


def test_a_read_only_postgres_is_not_usable_until_that_is_lifted(postgres_url):
    def set_read_only(value):
        server, _, name = postgres_url.rpartition("/")
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"ALTER DATABASE {name} SET default_transaction_read_only = {value}")

    open_database(postgres_url).close()
    set_read_only("on")
    with contextlib.closing(open_database(postgres_url)) as database:
        for use in (run_a_job, check_usable):
            with pytest.raises(UnavailableError, match=r"cannot be written: .*read-only"):
                use(database)
        set_read_only("off")
        check_usable(database)
        assert run_a_job(database) == "succeeded"


def test_sqlite_is_usable_beside_a_long_write_but_not_when_read_only(tmp_path):
    url = f"sqlite:///{tmp_path}/a.db"
    with contextlib.closing(open_database(url)) as database:
        with contextlib.closing(Database(url)) as other, other.write():
            check_usable(database)
        with database.read() as connection:
            connection.exec_driver_sql("PRAGMA query_only = ON")
        with pytest.raises(UnavailableError, match=r"cannot be written: .*readonly"):
            check_usable(database)


def test_a_server_whose_disk_is_full_is_not_ready(start_server, tmp_path):
    (disk := tmp_path / "disk").mkdir()
    prefix = after(f"mount -t tmpfs -o size=6m tmpfs {disk}")
    client = start_server(prefix=prefix, database_url=f"sqlite:///{disk}/a.db").client
    assert client.get("/ready").status_code == 200
    body = fit_body(shape=(60_000, 3, 2))
    for response in (client.post("/fit-weights", json=body, headers=ASYNC), client.get("/ready")):
        assert "disk is full" in error_of(response, 503)["message"]
