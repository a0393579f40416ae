"""Write what this release leaves behind, for every later release to open.

Run once for each release, from `tests/`: `python -m support.write_release_fixtures`.
Never rewrite the folder of a release that is out.
"""

import contextlib
import gzip
import json
import sqlite3
import subprocess
import tempfile
from pathlib import Path

import stackweights
from stackweights.service.storage import jobs
from stackweights.service.storage.database import Database
from stackweights.service.storage.schema import RELEASE
from support.http import fit_body
from support.postgres import Postgres, postgres_program
from support.processes import Server
from support.release_combiners import mixed_scores, prediction_case, write_classifiers, write_others

FOLDER = Path(__file__).parents[1] / "releases" / RELEASE


def fill(url, folder):
    """Use a real server: a fit with a name and an alias, a task, a key, and a queued job."""
    server = Server(folder, database_url=url)
    try:
        client = server.wait().client
        scores, labels = mixed_scores(300, 3, seed=0)
        fit = {
            "json": {"scores": scores, "labels": labels, "name": "pets"},
            "headers": {"Idempotency-Key": "1"},
        }
        answer = client.post("/fit-weights", **fit).raise_for_status().json()
        client.put("/aliases/pets@production", json={"combiner": "pets@1"}).raise_for_status()
        task = {
            "name": "our_task",
            "family": "ours",
            "results": {"random_forest": 0.9, "decision_tree": 0.8},
        }
        client.post("/tasks", json=task).raise_for_status()
        exported = client.get("/tasks/export", params={"family": "ours"}).raise_for_status()
        (FOLDER / "tasks.jsonl").write_bytes(exported.content)
        key = server.create_key("read")
    finally:
        server.stop()
    given = jobs.JobInput("application/json", "", [json.dumps(fit_body()).encode()])
    with contextlib.closing(Database(url)) as database:
        job = jobs.submit_job(database, given, idempotency=None, max_queued=1)
    case = prediction_case(stackweights.FitResult.from_dict(answer).combiner)
    return {
        "combiner_id": answer["id"],
        "case": case,
        "key": key,
        "queued_job": job.id,
        "alias": "pets@production",
    }


def write_dump(name, lines):
    (FOLDER / f"{name}.sql.gz").write_bytes(gzip.compress("\n".join(lines).encode(), mtime=0))


def main():
    (FOLDER / "combiners").mkdir(parents=True)
    expected = {
        "combiners": write_classifiers(FOLDER / "combiners") | write_others(FOLDER / "combiners")
    }
    with tempfile.TemporaryDirectory() as name, Postgres() as postgres:
        folder, url = Path(name), postgres.create_database()
        expected["sqlite"] = fill(f"sqlite:///{folder}/release.db", folder)
        with contextlib.closing(sqlite3.connect(folder / "release.db")) as connection:
            write_dump("sqlite", connection.iterdump())
        expected["postgres"] = fill(url, folder)
        command = [postgres_program("pg_dump"), "--no-owner", "--inserts", url]
        dump = subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout
        # Without psql's own commands, any driver can run it.
        own = ("\\restrict", "\\unrestrict")
        write_dump("postgres", (line for line in dump.split("\n") if not line.startswith(own)))
    (FOLDER / "expected.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    main()
