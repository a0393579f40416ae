"""200 jobs, while processes are killed and Postgres restarts: each ends once, and right."""

from stackweights.service.storage.database import Database
from support.durability import (
    SETTINGS,
    check_each_ended_once,
    count,
    kill_during_a_job,
    submitting,
    wait_for_successes,
)
from support.postgres import Postgres, free_port
from support.processes import wait_until

JOBS = 200


def test_on_postgres(start_server, start_worker):
    with Postgres() as postgres:
        settings = SETTINGS | {"database_url": postgres.create_database()}
        database, port = Database(settings["database_url"]), free_port()
        server = start_server(port=port, **settings)
        with submitting(server.url, JOBS) as submitted:
            wait_until(lambda: count(database, "jobs") >= 60)
            server.kill()
            server = start_server(wait=False, port=port, **settings)
            workers = [start_worker(wait=False, **settings) for _ in range(2)]
            for process in (server, *workers):
                process.wait()
            wait_for_successes(database, 10)
            kill_during_a_job(workers.pop(0), database)
            postgres.stop()
            postgres.start()
            wait_for_successes(database, count(database, "combiners") + 10)
            kill_during_a_job(workers.pop(), database)
            worker = start_worker(**settings)
            paths = submitted.result()
        check_each_ended_once(server, database, paths)
        assert (worker.stop(), server.stop()) == (0, 0)


def test_on_sqlite(start_server, tmp_path):
    settings = SETTINGS | {"database_url": f"sqlite:///{tmp_path}/jobs.db", "port": free_port()}
    database = Database(settings["database_url"])
    server = start_server(**settings)
    with submitting(server.url, JOBS) as submitted:
        for successes in (20, 60):
            wait_for_successes(database, successes)
            kill_during_a_job(server, database)
            server = start_server(**settings)
        paths = submitted.result()
    check_each_ended_once(server, database, paths)
