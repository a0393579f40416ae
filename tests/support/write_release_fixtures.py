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

import numpy as np

import stackweights
from stackweights.service.storage import jobs
from stackweights.service.storage.database import Database
from stackweights.service.storage.schema import RELEASE
from support.http import fit_body
from support.postgres import Postgres, postgres_program
from support.processes import Server
from support.simulated import simulate

FOLDER = Path(__file__).parents[1] / "releases" / RELEASE
CLASSES = np.array(["cat", "dog", "é"])
# Each kind of combiner, shape of weights and rule of decision: classes, and the fit's fields.
FITS = {
    "blend": (3, {}),
    "blend_threshold": (2, {"metric": "f1"}),
    "blend_offsets": (3, {"metric": "balanced_accuracy"}),
    "blend_off_centre": (3, {}),
    "rule_off_centre": (3, {"method": "equal"}),
    "linear_type1": (2, {"method": "type1"}),
    "linear_type2": (3, {"method": "type2"}),
    "linear_type3": (3, {"method": "type3"}),
    "ensemsp": (2, {"method": "ensemsp"}),
    "greedy": (3, {"method": "greedy"}),
    **{
        f"rule_{rule}": (3, {"method": rule})
        for rule in ("equal", "product", "max", "min", "median", "vote", "weighted_vote")
    },
}


def mixed_scores(n_rows, n_classes, seed, is_off_centre=False):
    """One model of each score type, and the labels."""
    scores, labels = simulate(n_rows, 4, n_classes, seed=seed)
    by_model = {
        "random_forest": scores[:, 0].round(4),
        "svm": (np.log(scores[:, 1]) + 1).round(4),
        "mlp": (100 * scores[:, 2]).round(2),
        "decision_tree": CLASSES[scores[:, 3].argmax(axis=1)],
    }
    if is_off_centre:
        by_model["svm"][:, 0] += 30
        by_model["mlp"][:, 1:] /= 10_000
    return {name: part.tolist() for name, part in by_model.items()}, CLASSES[labels].tolist()


def prediction_case(combiner, is_off_centre=False):
    scores = mixed_scores(6, len(combiner.classes), 1, is_off_centre)[0]
    labels, probabilities = combiner.predict_with_proba(scores)
    return {"scores": scores, "labels": labels.tolist(), "probabilities": probabilities.tolist()}


def write_combiners():
    expected = {}
    for name, (n_classes, fields) in FITS.items():
        is_off_centre = name.endswith("off_centre")
        data = mixed_scores(300, n_classes, 0, is_off_centre)
        types = {"mlp": "percent"}
        combiner = stackweights.fit(*data, evaluate=False, score_types=types, **fields).combiner
        combiner.save(FOLDER / "combiners" / f"{name}.json")
        expected[name] = prediction_case(combiner, is_off_centre)
    return expected


def fill(url, folder):
    """Use a real server: a stored fit, a task, a key, and a job that is still queued."""
    server = Server(folder, database_url=url)
    try:
        client = server.wait().client
        scores, labels = mixed_scores(300, 3, seed=0)
        fit = {"json": {"scores": scores, "labels": labels}, "headers": {"Idempotency-Key": "1"}}
        answer = client.post("/fit-weights", **fit).raise_for_status().json()
        task = {"name": "our_task", "results": {"random_forest": 0.9, "decision_tree": 0.8}}
        client.post("/tasks", json=task).raise_for_status()
        key = server.create_key("read")
    finally:
        server.stop()
    given = jobs.JobInput("application/json", "", [json.dumps(fit_body()).encode()])
    with contextlib.closing(Database(url)) as database:
        job = jobs.submit_job(database, given, idempotency=None, max_queued=1)
    case = prediction_case(stackweights.FitResult.from_dict(answer).combiner)
    return {"combiner_id": answer["id"], "case": case, "key": key, "queued_job": job.id}


def write_dump(name, lines):
    (FOLDER / f"{name}.sql.gz").write_bytes(gzip.compress("\n".join(lines).encode(), mtime=0))


def main():
    (FOLDER / "combiners").mkdir(parents=True)
    expected = {"combiners": write_combiners()}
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
